#include "config/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>

#include "base/file.h"

#define MAX_FILE_BYTES (1 << 20)
#define MAX_LINE_BYTES 8192
#define BLANKS " \t"

struct parser {
	struct rbp_ini *ini;
	const char *next;
	int line;
	bool failed;
	struct rbp_error *err;
};

/* What text that was copied from a page has in place of ASCII. */
static size_t plain_character(const char *at, char *plain)
{
	static const struct {
		const char *fancy;
		char plain;
	} forms[] = { { "\u00a0", ' ' }, { "\u202f", ' ' }, { "\u200b", ' ' },	{ "\ufeff", ' ' },
		      { "\u201c", '"' }, { "\u201d", '"' }, { "\u2018", '\'' }, { "\u2019", '\'' } };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		if (rbp_starts_with(at, forms[i].fancy)) {
			*plain = forms[i].plain;
			return strlen(forms[i].fancy);
		}
	}
	*plain = *at;
	return 1;
}

static int reject(struct parser *parser, const char *fix, const char *cause)
{
	rbp_error_set(parser->err, fix, "%s", cause);
	parser->failed = true;
	return 0;
}

static char *trimmed(const char *text, size_t length)
{
	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	return rbp_format("%.*s", (int)length, text);
}

static char *name_of(const char *text, size_t length)
{
	char *name = trimmed(text, length), *to = name;

	for (const char *at = name; *at; at++)
		if (!isblank((unsigned char)*at) || (to > name && to[-1] != ' '))
			*to++ = (char)(*at == '\t' ? ' ' : tolower((unsigned char)*at));
	*to = 0;
	return name;
}

static bool is_comment_or_blank(const char *text)
{
	return strchr("#;", text[strspn(text, BLANKS)]);
}

/* libinih says nothing of a section without keys, and passes over whatever follows its bracket. */
static bool take_section(struct parser *parser, const char *line)
{
	const char *start = line + strspn(line, BLANKS), *end = strchr(start, ']');

	if (*start != '[' || !end)
		return true;
	if (!is_comment_or_blank(end + 1))
		return reject(parser, "move it to a line of its own", "there is more on the line of this section");
	RBP_VEC_PUSH(&parser->ini->settings,
		     (struct rbp_ini_setting){ .section = name_of(start + 1, end - start - 1), .line = parser->line });
	return true;
}

static char *next_line(char *line, int room, void *context)
{
	struct parser *parser = context;
	const char *at = parser->next, *end = at + strcspn(at, "\r\n");
	char *to = line;

	if (!*at)
		return NULL;
	parser->line++;
	if (end - at >= room - 1) {
		reject(parser, "shorten it", "the line is too long");
		return NULL;
	}
	while (at < end)
		at += plain_character(at, to++);
	*to = 0;
	parser->next = end + (rbp_starts_with(end, "\r\n") ? 2 : *end != 0);
	return take_section(parser, line) ? line : NULL;
}

/* A comment starts with # or ; after a blank. Returns NULL for quotes that do not enclose the value. */
static char *value_of(const char *text)
{
	size_t length = 0;

	if (*text == '"' || *text == '\'') {
		const char *end = strchr(text + 1, *text);

		return end && is_comment_or_blank(end + 1) ? rbp_format("%.*s", (int)(end - text - 1), text + 1) : NULL;
	}
	while (text[length] && !(strchr("#;", text[length]) && (!length || strchr(BLANKS, text[length - 1]))))
		length++;
	return trimmed(text, length);
}

static int take_setting(void *context, const char *section, const char *key, const char *text)
{
	struct parser *parser = context;
	RBP_CLEANUP(rbp_free) char *value = value_of(text);

	(void)section;
	if (!parser->ini->settings.count)
		return reject(parser, "put a line such as [agent] above it", "this key is in no section");
	if (!value)
		return reject(parser, "close the quote at the end of the value", "the value is only partly in quotes");
	if (!*value)
		return reject(parser, "give it one, or remove the line to get the default", "this key has no value");
	const struct rbp_ini_setting *before = &parser->ini->settings.items[parser->ini->settings.count - 1];
	struct rbp_ini_setting setting = { rbp_format("%s", before->section), name_of(key, strlen(key)),
					   RBP_TAKE(value), parser->line };

	for (char *dash = setting.key; (dash = strchr(dash, '-'));)
		*dash = '_';
	RBP_VEC_PUSH(&parser->ini->settings, setting);
	return 1;
}

int rbp_ini_read(const char *path, struct rbp_ini *ini, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes bytes = { 0 };
	int ret = rbp_file_read(path, MAX_FILE_BYTES, &bytes, err);

	*ini = (struct rbp_ini){ .path = path };
	if (ret)
		return ret;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes converted = { 0 };

	if (rbp_bytes_from_utf16(&bytes, &converted)) {
		rbp_bytes_free(&bytes);
		bytes = (struct rbp_bytes){ RBP_TAKE(converted.data), converted.size };
	}
	if (strlen(bytes.data) != bytes.size)
		return rbp_fail(err, -EINVAL, "pass an INI file, saved as UTF-8", "%s is not text", path);

	struct parser parser = { .ini = ini, .next = bytes.data, .err = err };

	ini_max_line = MAX_LINE_BYTES;
	ini_allow_multiline = ini_allow_inline_comments = false;
	ini_stop_on_first_error = true;
	if (ini_parse_stream(next_line, &parser, take_setting, &parser) && !parser.failed)
		reject(&parser, "write `key = value` or `[section]`, or start a comment with #",
		       "this line is neither a setting nor a section");
	return parser.failed ? rbp_ini_blame(ini, parser.line, err) : 0;
}

void rbp_ini_clear(struct rbp_ini *ini)
{
	RBP_VEC_EACH(setting, &ini->settings) {
		free(setting->section);
		free(setting->key);
		free(setting->value);
	}
	RBP_VEC_FREE(&ini->settings);
}

int rbp_ini_blame(const struct rbp_ini *ini, int line, struct rbp_error *err)
{
	struct rbp_error bare = *err;

	if (!line)
		return rbp_fail(err, -EINVAL, bare.fix, "%s: %s", ini->path, bare.cause);
	return rbp_fail(err, -EINVAL, bare.fix, "%s:%d: %s", ini->path, line, bare.cause);
}
