/*
 * libinih finds the comment lines, splits each `key = value` and trims both. Three things are left to this file. The
 * library tells its handler no line number, so the lines are counted as it is given them. It says nothing of a section
 * without keys and cuts a long name short, so a section is taken from its line. And it knows no quotes, so the comment
 * after a value is found here.
 */
#include "config/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>

#include "base/text_file.h"

#define MAX_FILE_BYTES (1 << 20)
#define MAX_LINE_BYTES 8192
#define BLANKS " \t"

struct parser {
	struct rbp_ini *ini;
	const char *rest; /* of the file */
	char *line; /* the current one */
	int line_number;
	bool failed;
	struct rbp_error *err;
};

/* Text that was copied from a page has these in place of ASCII. Taken literally, they would change a setting unseen. */
static bool has_lookalike(struct parser *parser, const char *text)
{
	static const struct {
		const char *character, *name, *fix;
	} lookalikes[] = {
		{ "\u201c", "a curly quote, \u201c (U+201C)", "type a plain \" in its place" },
		{ "\u201d", "a curly quote, \u201d (U+201D)", "type a plain \" in its place" },
		{ "\u2018", "a curly quote, \u2018 (U+2018)", "type a plain ' in its place" },
		{ "\u2019", "a curly quote, \u2019 (U+2019)", "type a plain ' in its place" },
		{ "\u00a0", "a no-break space (U+00A0)", "type a plain space in its place" },
		{ "\u202f", "a narrow no-break space (U+202F)", "type a plain space in its place" },
		{ "\u200b", "a zero-width space (U+200B)", "type the line again" },
		{ "\ufeff", "a stray byte-order mark (U+FEFF)", "type the line again" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(lookalikes); i++) {
		if (strstr(text, lookalikes[i].character)) {
			rbp_error_set(parser->err, lookalikes[i].fix, "this line has %s", lookalikes[i].name);
			return parser->failed = true;
		}
	}
	return false;
}

/* Returns false, which stops libinih. */
static bool reject(struct parser *parser, const char *fix, const char *cause)
{
	rbp_error_set(parser->err, fix, "%s", cause);
	parser->failed = true;
	return false;
}

/* A character that only looks right is the likelier cause. */
static bool reject_syntax(struct parser *parser, const char *fix, const char *cause)
{
	return !has_lookalike(parser, parser->line) && reject(parser, fix, cause);
}

static char *trimmed(const char *text, size_t length)
{
	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	return rbp_format("%.*s", (int)length, text);
}

/* In lower case, with one space between its words. */
static char *name_of(const char *text, size_t length)
{
	char *name = trimmed(text, length), *to = name;

	for (const char *at = name; *at; at++) {
		if (!isblank((unsigned char)*at))
			*to++ = (char)tolower((unsigned char)*at);
		else if (to > name && to[-1] != ' ')
			*to++ = ' ';
	}
	*to = 0;
	return name;
}

static bool is_comment_or_blank(const char *text)
{
	return strchr("#;", text[strspn(text, BLANKS)]);
}

static bool take_section(struct parser *parser)
{
	const char *start = parser->line + strspn(parser->line, BLANKS), *end = strchr(start, ']');

	if (*start != '[' || !end)
		return true;
	if (!is_comment_or_blank(end + 1))
		return reject_syntax(parser, "move it to a line of its own",
				     "there is more on the line of this section");
	char *name = name_of(start + 1, end - start - 1);

	RBP_VEC_PUSH(&parser->ini->entries, (struct rbp_ini_entry){ .section = name, .line = parser->line_number });
	return !has_lookalike(parser, name);
}

/* As fgets(). A line ends with LF, CRLF or CR. */
static char *next_line(char *line, int room, void *context)
{
	struct parser *parser = context;
	size_t length = strcspn(parser->rest, "\r\n");

	if (!*parser->rest)
		return NULL;
	free(parser->line);
	parser->line = rbp_format("%.*s", (int)length, parser->rest);
	parser->line_number++;
	parser->rest += length;
	parser->rest += rbp_starts_with(parser->rest, "\r\n") ? 2 : *parser->rest != 0;
	if (length + 1 >= (size_t)room) {
		reject(parser, "shorten it", "the line is too long");
		return NULL;
	}
	return take_section(parser) ? memcpy(line, parser->line, length + 1) : NULL;
}

static bool starts_comment(const char *text, size_t at)
{
	return strchr("#;", text[at]) && (!at || strchr(BLANKS, text[at - 1]));
}

/* Returns NULL for quotes that do not enclose the value. */
static char *value_of(const char *text)
{
	size_t length = 0;

	if (*text == '"' || *text == '\'') {
		const char *end = strchr(text + 1, *text);

		return end && is_comment_or_blank(end + 1) ? rbp_format("%.*s", (int)(end - text - 1), text + 1) : NULL;
	}
	while (text[length] && !starts_comment(text, length))
		length++;
	return trimmed(text, length);
}

static int take_setting(void *context, const char *section, const char *key, const char *text)
{
	struct parser *parser = context;
	struct rbp_ini *ini = parser->ini;
	RBP_CLEANUP(rbp_free) char *value = value_of(text);

	(void)section;
	if (!value)
		return reject_syntax(parser, "close the quote at the end of the value",
				     "the value is only partly in quotes");
	if (has_lookalike(parser, key) || has_lookalike(parser, value))
		return false;
	if (!ini->entries.count)
		return reject(parser, "put a line such as [agent] above it", "this key is in no section");
	if (!*value)
		return reject(parser, "give it one, or remove the line to get the default", "this key has no value");
	struct rbp_ini_entry entry = { .section = rbp_format("%s", ini->entries.items[ini->entries.count - 1].section),
				       .key = name_of(key, strlen(key)),
				       .value = RBP_TAKE(value),
				       .line = parser->line_number };

	for (char *dash = entry.key; (dash = strchr(dash, '-'));)
		*dash = '_';
	RBP_VEC_PUSH(&ini->entries, entry);
	return true;
}

int rbp_ini_read(const char *path, struct rbp_ini *ini, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes bytes = { 0 };
	int ret = rbp_text_file_read(path, MAX_FILE_BYTES, &bytes, err);

	*ini = (struct rbp_ini){ .path = path };
	if (ret)
		return ret;
	struct parser parser = { .ini = ini, .rest = bytes.data, .err = err };

	ini_max_line = MAX_LINE_BYTES;
	ini_allow_multiline = ini_allow_inline_comments = ini_allow_bom = false;
	ini_stop_on_first_error = true;
	if (ini_parse_stream(next_line, &parser, take_setting, &parser) && !parser.failed)
		reject_syntax(&parser, "write `key = value` or `[section]`, or start a comment with #",
			      "this line is neither a setting nor a section");
	free(parser.line);
	return parser.failed ? rbp_ini_blame(ini, parser.line_number, err) : 0;
}

void rbp_ini_clear(struct rbp_ini *ini)
{
	RBP_VEC_EACH(entry, &ini->entries) {
		free(entry->section);
		free(entry->key);
		free(entry->value);
	}
	RBP_VEC_FREE(&ini->entries);
}

int rbp_ini_line(const struct rbp_ini *ini, const char *section, const char *key)
{
	RBP_VEC_EACH(entry, &ini->entries) {
		bool has_key = !key || (entry->key && strcmp(entry->key, key) == 0);

		if (has_key && strcmp(entry->section, section) == 0)
			return entry->line;
	}
	return 0;
}

int rbp_ini_blame(const struct rbp_ini *ini, int line, struct rbp_error *err)
{
	struct rbp_error bare = *err;

	if (!ini->path)
		return -EINVAL;
	if (!line)
		return rbp_fail(err, -EINVAL, bare.fix, "%s: %s", ini->path, bare.cause);
	return rbp_fail(err, -EINVAL, bare.fix, "%s:%d: %s", ini->path, line, bare.cause);
}
