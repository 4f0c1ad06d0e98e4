#include "base/text.h"

#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#define ELLIPSIS "..."
#define LEAST_FIT 5

/* The length of the well-formed character at `at`, or 0. */
static size_t decode(const char *at, size_t available, ucs4_t *code)
{
	int size = u8_mbtoucr(code, (const uint8_t *)at, available);

	return RBP_MAX(size, 0);
}

/* C0, DEL and C1; the separators of lines and paragraphs; and what overrides the direction of text. */
static bool is_control(ucs4_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static char *escape(const char *bytes, size_t length, bool controls)
{
	const unsigned char *in = (const unsigned char *)bytes;
	char *result = rbp_alloc(length + 1, 4), *out = result;

	for (size_t i = 0; i < length;) {
		/* Nearly every name is plain ASCII, and a profile can have millions. */
		if (in[i] >= ' ' && in[i] <= '~') {
			*out++ = bytes[i++];
			continue;
		}
		ucs4_t code;
		size_t size = decode(bytes + i, length - i, &code);

		if (size && code && !(controls && is_control(code))) {
			out = mempcpy(out, in + i, size);
			i += size;
		} else if (in[i] == '\n' || in[i] == '\t') {
			out = stpcpy(out, in[i++] == '\n' ? "\\n" : "\\t");
		} else {
			out += sprintf(out, "\\x%02X", in[i++]);
		}
	}
	return result;
}

char *rbp_text_utf8(const char *bytes, size_t length)
{
	return escape(bytes, length, false);
}

char *rbp_text_printable(const char *text)
{
	return escape(text, strlen(text), true);
}

struct character {
	size_t bytes, columns;
};

/* libunistring's widths, unlike those of wcwidth(), need no locale. What has none counts as one column. */
static struct character character_at(const char *text)
{
	ucs4_t code;
	size_t bytes = decode(text, strnlen(text, sizeof(code)), &code);
	int columns = bytes > 1 ? uc_width(code, "UTF-8") : 1;

	return (struct character){ .bytes = RBP_MAX(bytes, 1), .columns = columns < 0 ? 1 : columns };
}

size_t rbp_text_width(const char *text)
{
	size_t width = 0;

	while (*text) {
		struct character character = character_at(text);

		width += character.columns;
		text += character.bytes;
	}
	return width;
}

char *rbp_text_fit(const char *text, size_t width)
{
	RBP_CLEANUP(rbp_free) char *safe = rbp_text_printable(text);
	size_t whole = rbp_text_width(safe);

	width = RBP_MAX(width, LEAST_FIT);
	if (whole <= width)
		return RBP_TAKE(safe);
	size_t room = width - strlen(ELLIPSIS), head_room = room / 3, tail_room = room - head_room;
	const char *head_end = safe, *at = safe;

	/* The tail starts at the first character from which the rest fits, but never at an accent without its letter.
	 */
	for (size_t column = 0; *at;) {
		struct character character = character_at(at);

		if (character.columns && whole - column <= tail_room)
			break;
		at += character.bytes;
		column += character.columns;
		if (column <= head_room)
			head_end = at;
	}
	return rbp_format("%.*s" ELLIPSIS "%s", (int)(head_end - safe), safe, at);
}

static bool is_continuation_byte(char byte)
{
	return (byte & 0xc0) == 0x80;
}

size_t rbp_whole_characters(const char *text, size_t most)
{
	size_t length = strnlen(text, most);

	while (length && is_continuation_byte(text[length]))
		length--;
	return length;
}
