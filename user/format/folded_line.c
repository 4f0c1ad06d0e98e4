#include "format/folded_line.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define BOM "\xef\xbb\xbf"
#define LOG_BYTES 200

static bool is_blank(char character)
{
	return character == ' ' || character == '\t';
}

static const char *trim_end(const char *start, const char *end)
{
	while (end > start && is_blank(end[-1]))
		end--;
	return end;
}

/* Empty unless another word comes before it. */
static struct rbp_substring last_word(struct rbp_substring text)
{
	const char *word = text.end;

	while (word > text.start && !is_blank(word[-1]))
		word--;
	return (struct rbp_substring){ word > text.start ? word : text.end, text.end };
}

/* 42, 2.5, .5 or 1e-05. */
static bool is_count(struct rbp_substring word)
{
	size_t whole = strspn(word.start, "0123456789"), fraction = 0;
	const char *at = word.start + whole;

	if (*at == '.')
		at += 1 + (fraction = strspn(at + 1, "0123456789"));
	if (at < word.end && tolower((unsigned char)*at) == 'e') {
		const char *exponent = at + 1 + (at[1] == '-' || at[1] == '+');

		at = isdigit((unsigned char)*exponent) ? exponent + strspn(exponent, "0123456789") : at;
	}
	return (whole || fraction) && at == word.end;
}

bool rbp_name_ends_in_count(const char *name)
{
	return is_count(last_word((struct rbp_substring){ name, trim_end(name, name + strlen(name)) }));
}

bool rbp_substring_has_frames(struct rbp_substring text)
{
	for (const char *at = text.start; (at = memchr(at, ';', text.end - at)); at++)
		if (at + 1 < text.end && !is_blank(at[1]))
			return true;
	return false;
}

/* Whether it looks like a line of a log. Those get into redirected output, and may well end in a number. */
static bool is_of_a_log(struct rbp_substring text)
{
	static const char *const patterns[] = { "?(*[[ ])@(DEBUG|INFO|WARN|WARNING|ERROR|FATAL)[]: ]*",
						"?(* )@([Ww]arning|[Ee]rror): *",
						"?([[])[0-9][0-9][0-9][0-9][-/][0-9][0-9][-/][0-9][0-9][ T]*" };
	char start[LOG_BYTES];

	if (rbp_substring_has_frames(text) || last_word(text).start == text.end)
		return false;
	snprintf(start, sizeof(start), "%.*s", (int)RBP_MIN(text.end - text.start, LOG_BYTES - 1), text.start);
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], start, FNM_EXTMATCH) == 0)
			return true;
	return false;
}

static enum rbp_line_kind classify(struct rbp_folded_line *line)
{
	struct rbp_substring text = line->text;
	bool counted = is_count(line->count = last_word(text));

	line->stack = (struct rbp_substring){ text.start + strspn(text.start, " \t"),
					      trim_end(text.start, line->count.start) };
	line->stack.end = RBP_MAX(line->stack.start, line->stack.end);
	line->earlier_count = last_word(line->stack);
	if (!is_count(line->earlier_count))
		line->earlier_count.start = line->earlier_count.end;
	if (counted && rbp_starts_with(text.start, RBP_FOLDED_TRAILER))
		return RBP_LINE_TRAILER;
	/* A name may start with '#' too, as `#<Class:0x1>#new` does. */
	if (text.start == text.end || (*text.start == '#' && (!counted || is_blank(text.start[1]))))
		return RBP_LINE_NOTHING;
	if (counted)
		return is_of_a_log(line->stack) ? RBP_LINE_STRAY : RBP_LINE_STACK;
	bool ends_like_a_count = line->count.start < text.end && strchr("0123456789+-", *line->count.start);

	return ends_like_a_count && rbp_substring_has_frames(text) ? RBP_LINE_BAD_COUNT : RBP_LINE_STRAY;
}

bool rbp_folded_next_line(const struct rbp_bytes *text, struct rbp_folded_line *line)
{
	const char *start = line->next ? line->next : text->data;

	if (start >= text->data + text->size)
		return false;
	const char *stop = start + strcspn(start, "\r\n");

	/* Files that were joined may have a byte-order mark in the middle. */
	start += rbp_starts_with(start, BOM) ? strlen(BOM) : 0;
	line->text = (struct rbp_substring){ start, trim_end(start, stop) };
	line->next = stop + (rbp_starts_with(stop, "\r\n") ? 2 : 1);
	line->number++;
	line->kind = classify(line);
	return true;
}
