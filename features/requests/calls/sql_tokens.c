/*
 * The rules are those of PostgreSQL's src/backend/parser/scan.l, MySQL's sql/sql_lex.cc and SQLite's src/tokenize.c.
 * The server's settings and the text's encoding are not known, so the reader stops wherever they would matter.
 */
#include "features/requests/calls/sql_tokens.h"

#include <string.h>

#include "base/util.h"

/* Any other word after a string is more likely the rest of it, after an apostrophe that was not escaped. */
#define WORDS_AFTER_STRING \
	"AND OR AS FROM WHERE THEN ELSE END WHEN ORDER GROUP LIMIT OFFSET HAVING ON IN IS NOT LIKE ILIKE " \
	"BETWEEN ESCAPE UESCAPE COLLATE ASC DESC NULLS UNION EXCEPT INTERSECT RETURNING FOR FETCH LOCK JOIN " \
	"INNER LEFT RIGHT FULL CROSS SET VALUES USING AT WITH DO WINDOW SEPARATOR REGEXP RLIKE GLOB MATCH " \
	"MEMBER PRECEDING FOLLOWING YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND"

enum backslash {
	IS_PLAIN,
	ESCAPES,
	MAY_ESCAPE, /* by NO_BACKSLASH_ESCAPES, ANSI_QUOTES or standard_conforming_strings */
};

static bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

static bool is_letter(char byte)
{
	return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static bool is_word_byte(char byte)
{
	return is_letter(byte) || is_digit(byte) || byte == '_';
}

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r' || byte == '\f';
}

static bool is_quote(char byte)
{
	return byte == '\'' || byte == '"' || byte == '`';
}

/* In Shift-JIS, GBK and Big5, a character that starts with such a byte can end with that of \, ` or ]. */
static bool may_start_character(char byte)
{
	return byte & 0x80;
}

static char peek(const struct rbp_sql_reader *reader, size_t ahead)
{
	return ahead < (size_t)(reader->end - reader->at) ? reader->at[ahead] : 0;
}

static bool is_at(const struct rbp_sql_reader *reader, const char *pair)
{
	return peek(reader, 0) == pair[0] && peek(reader, 1) == pair[1];
}

static bool speaks(const struct rbp_sql_reader *reader, enum rbp_dependency dialect)
{
	return reader->sql->dialect == dialect;
}

static enum rbp_sql_kind unterminated(const struct rbp_sql_reader *reader)
{
	return reader->sql->is_cut ? RBP_SQL_DOUBT : RBP_SQL_BROKEN;
}

/* A word or a quote that touches a closing quote shows that this was none. */
static enum rbp_sql_kind after_quote(const struct rbp_sql_reader *reader, enum rbp_sql_kind kind)
{
	return is_word_byte(peek(reader, 0)) || is_quote(peek(reader, 0)) ? RBP_SQL_BROKEN : kind;
}

static const char *end_of_word(const char *at, const char *end)
{
	while (at < end && is_word_byte(*at))
		at++;
	return at;
}

/* These two return RBP_SQL_END at the comment's end. */
static enum rbp_sql_kind skip_line_comment(struct rbp_sql_reader *reader)
{
	/* To MySQL, `1--2` is a subtraction. */
	if (is_at(reader, "--") && !speaks(reader, RBP_POSTGRES) && !speaks(reader, RBP_SQLITE) &&
	    !is_blank(peek(reader, 2)))
		return RBP_SQL_DOUBT;
	for (; reader->at < reader->end && *reader->at != '\n'; reader->at++)
		/* Some servers end the comment at these. */
		if (!*reader->at || (*reader->at == '\r' && peek(reader, 1) != '\n'))
			return RBP_SQL_DOUBT;
	return RBP_SQL_END;
}

static enum rbp_sql_kind skip_block_comment(struct rbp_sql_reader *reader)
{
	reader->at += 2;
	/* MySQL and MariaDB run what is in these, depending on their version. */
	if (peek(reader, 0) == '!' || is_at(reader, "M!"))
		return RBP_SQL_DOUBT;
	for (size_t depth = 1; depth;) {
		const char *slash = memchr(reader->at, '/', reader->end - reader->at);

		if (!slash)
			return unterminated(reader);
		bool closes = slash > reader->at && slash[-1] == '*';

		reader->at = slash + 1;
		if (closes) {
			depth--;
		} else if (peek(reader, 0) == '*') {
			if (!speaks(reader, RBP_POSTGRES))
				return RBP_SQL_DOUBT;
			reader->at++;
			depth++;
		}
	}
	return RBP_SQL_END;
}

static bool has_odd_count(const char *at, const char *end, char quote, enum backslash backslash)
{
	bool is_odd = false;

	for (bool is_escaped = false; at < end; at++) {
		is_odd ^= *at == quote && !is_escaped;
		is_escaped = *at == '\\' && !is_escaped && backslash != IS_PLAIN;
	}
	return is_odd;
}

static bool has_quote(const char *at, const char *end)
{
	while (at < end && !is_quote(*at))
		at++;
	return at < end;
}

/*
 * After a quote that was not escaped, what reads as a comment can be a part of a string, and swallow the quote that has
 * no pair. Query log tags are block comments with quotes in pairs.
 */
static bool may_hide_quote(const char *comment, const char *end)
{
	if (*comment != '/')
		return has_quote(comment, end);
	return has_odd_count(comment, end, '\'', IS_PLAIN) || has_odd_count(comment, end, '"', IS_PLAIN);
}

/* Skips white space and comments. Returns RBP_SQL_END at their end. */
static enum rbp_sql_kind skip_gap(struct rbp_sql_reader *reader)
{
	while (reader->at < reader->end) {
		const char *start = reader->at;
		enum rbp_sql_kind kind;

		if (is_blank(*start)) {
			reader->at++;
			continue;
		}
		if (is_at(reader, "/*"))
			kind = skip_block_comment(reader);
		else if (is_at(reader, "--") || (*start == '#' && speaks(reader, RBP_MYSQL)))
			kind = skip_line_comment(reader);
		else
			break;
		if (kind != RBP_SQL_END)
			return kind;
		if ((reader->has_passed_string || reader->has_passed_name_or_string) &&
		    may_hide_quote(start, reader->at))
			return RBP_SQL_DOUBT;
	}
	return RBP_SQL_END;
}

/* A backslash matters only in a run of them before a quote: anywhere else, each reading ends the string alike. */
static enum rbp_sql_kind read_quoted(struct rbp_sql_reader *reader, char closer, enum backslash backslash)
{
	for (reader->at++;;) {
		const char *quote = memchr(reader->at, closer, reader->end - reader->at), *run = quote;

		if (!quote)
			return unterminated(reader);
		while (backslash != IS_PLAIN && run[-1] == '\\')
			run--;
		bool is_escaped = (quote - run) % 2;

		if (may_start_character(run[-1]) && (run < quote || closer == '`'))
			return RBP_SQL_DOUBT;
		if (is_escaped && backslash == MAY_ESCAPE)
			return RBP_SQL_DOUBT;
		reader->at = quote + 1;
		if (is_escaped)
			continue;
		if (peek(reader, 0) != closer || closer == ']')
			return after_quote(reader, RBP_SQL_STRING);
		reader->at++;
	}
}

static enum rbp_sql_kind read_string(struct rbp_sql_reader *reader)
{
	if (!rbp_sql_knows_dialect(reader->sql))
		return RBP_SQL_DOUBT;
	return read_quoted(reader, '\'', speaks(reader, RBP_SQLITE) ? IS_PLAIN : MAY_ESCAPE);
}

static enum rbp_sql_kind read_name(struct rbp_sql_reader *reader, char closer, enum rbp_sql_kind kind)
{
	const char *name = reader->at + 1, *end = end_of_word(name, reader->end);
	size_t size = end - name;

	if (size && size <= RBP_SQL_MAX_NAME && peek(reader, size + 1) == closer && peek(reader, size + 2) != closer) {
		reader->at = end + 1;
		return after_quote(reader, kind);
	}
	if (!rbp_sql_knows_dialect(reader->sql))
		return RBP_SQL_DOUBT;
	bool is_name = kind == RBP_SQL_NAME;

	kind = read_quoted(reader, closer, IS_PLAIN);
	/* A name with a quote in it more likely lacks its own closing quote. */
	return kind == RBP_SQL_STRING && is_name && has_quote(name, reader->at - 1) ? RBP_SQL_BROKEN : kind;
}

static enum rbp_sql_kind read_word(struct rbp_sql_reader *reader)
{
	struct rbp_sql_token word = { .text = reader->at, .kind = RBP_SQL_WORD };

	reader->at = end_of_word(reader->at, reader->end);
	word.size = reader->at - word.text;
	char next = peek(reader, 0);

	if (next == '&' && is_quote(peek(reader, 1)) && rbp_sql_is(&word, "U")) {
		reader->at++;
		return speaks(reader, RBP_POSTGRES) ? read_quoted(reader, *reader->at, IS_PLAIN) : RBP_SQL_DOUBT;
	}
	if (!is_quote(next))
		return next == '$' || may_start_character(next) ? RBP_SQL_DOUBT : RBP_SQL_WORD;
	if (next == '\'' && speaks(reader, RBP_POSTGRES) && rbp_sql_is(&word, "E"))
		return read_quoted(reader, next, ESCAPES);
	if (next == '\'' && rbp_sql_is(&word, "N X B"))
		return read_string(reader);
	/* A character set, as in _utf8mb4'text' */
	if (next != '`' && speaks(reader, RBP_MYSQL) && *word.text == '_')
		return read_quoted(reader, next, MAY_ESCAPE);
	return RBP_SQL_BROKEN;
}

/* It takes all that is joined to the number, so 0x1F, 1_000 and 1.5e-3 need no rules of their own. */
static enum rbp_sql_kind read_number(struct rbp_sql_reader *reader)
{
	for (reader->at++; reader->at < reader->end; reader->at++) {
		char byte = *reader->at;
		bool is_exponent = (byte == '-' || byte == '+') && (reader->at[-1] | 0x20) == 'e';

		if (!is_word_byte(byte) && byte != '.' && !(is_exponent && is_digit(peek(reader, 1))))
			break;
	}
	return is_quote(peek(reader, 0)) ? RBP_SQL_BROKEN : RBP_SQL_VALUE;
}

static enum rbp_sql_kind read_parameter(struct rbp_sql_reader *reader)
{
	reader->at = end_of_word(reader->at + 1, reader->end);
	if (is_quote(peek(reader, 0)))
		return RBP_SQL_BROKEN;
	return peek(reader, 0) == '$' || may_start_character(peek(reader, 0)) ? RBP_SQL_DOUBT : RBP_SQL_VALUE;
}

/* $1, SQLite's $name, or PostgreSQL's $tag$text$tag$ */
static enum rbp_sql_kind read_dollar(struct rbp_sql_reader *reader)
{
	const char *tag = reader->at;
	size_t size = end_of_word(tag + 1, reader->end) + 1 - tag;

	if (is_digit(peek(reader, 1)) || speaks(reader, RBP_SQLITE))
		return read_parameter(reader);
	if (!speaks(reader, RBP_POSTGRES) || peek(reader, size - 1) != '$')
		return RBP_SQL_DOUBT;
	const char *closer = memmem(tag + size, reader->end - tag - size, tag, size);

	if (!closer)
		return unterminated(reader);
	reader->at = closer + size;
	return after_quote(reader, RBP_SQL_STRING);
}

static enum rbp_sql_kind read_symbol(struct rbp_sql_reader *reader, bool is_known)
{
	reader->at++;
	return is_known ? RBP_SQL_SYMBOL : RBP_SQL_DOUBT;
}

static enum rbp_sql_kind read_token(struct rbp_sql_reader *reader)
{
	char byte = *reader->at, next = peek(reader, 1);

	if (is_digit(byte))
		return read_number(reader);
	if (is_word_byte(byte))
		return read_word(reader);
	switch (byte) {
	case '\'':
		return read_string(reader);
	case '"':
		if (speaks(reader, RBP_MYSQL))
			return read_quoted(reader, byte, MAY_ESCAPE);
		return read_name(reader, byte, speaks(reader, RBP_POSTGRES) ? RBP_SQL_NAME : RBP_SQL_NAME_OR_STRING);
	case '`':
		return speaks(reader, RBP_POSTGRES) ? RBP_SQL_DOUBT : read_name(reader, byte, RBP_SQL_NAME);
	case '[':
		if (speaks(reader, RBP_SQLITE))
			return read_name(reader, ']', RBP_SQL_NAME);
		return read_symbol(reader, speaks(reader, RBP_POSTGRES));
	case ']':
		return read_symbol(reader, speaks(reader, RBP_POSTGRES));
	case '$':
		return read_dollar(reader);
	case '?': /* in PostgreSQL, an operator of jsonb */
		return speaks(reader, RBP_POSTGRES) && (next == '\'' || next == '|' || next == '&')
			       ? read_symbol(reader, true)
			       : read_parameter(reader);
	case ':':
	case '@':
		return speaks(reader, RBP_SQLITE) ? read_parameter(reader) : read_symbol(reader, true);
	case '.':
		return is_digit(next) ? read_number(reader) : read_symbol(reader, true);
	case '#':
		return read_symbol(reader, speaks(reader, RBP_POSTGRES) && (next == '>' || next == '-'));
	case '*':
		return next == '/' && peek(reader, 2) != '*' ? RBP_SQL_BROKEN : read_symbol(reader, true);
	default:
		return read_symbol(reader, byte == ',' || (byte && strchr("()=<>;+-/%!~^&|", byte)));
	}
}

void rbp_sql_next(struct rbp_sql_reader *reader)
{
	struct rbp_sql_token *token = &reader->token;
	const char *start = reader->at;

	if (rbp_sql_is_last(token))
		return;
	reader->before = *token;
	reader->has_passed_string |= token->kind == RBP_SQL_STRING;
	reader->has_passed_name_or_string |= token->kind == RBP_SQL_NAME_OR_STRING;
	token->kind = skip_gap(reader);
	token->text = reader->at;
	token->is_spaced = reader->at > start;
	if (token->kind == RBP_SQL_END && reader->at < reader->end)
		token->kind = read_token(reader);
	token->size = reader->at - token->text;
	/* A token at the cut may go on. */
	if (reader->at == reader->end && reader->sql->is_cut && token->kind != RBP_SQL_BROKEN)
		token->kind = RBP_SQL_DOUBT;
	if (reader->before.kind == RBP_SQL_STRING && token->kind == RBP_SQL_WORD &&
	    !rbp_sql_is(token, WORDS_AFTER_STRING))
		token->kind = RBP_SQL_BROKEN;
	/* A doubt must not hide that an apostrophe has no pair. */
	if (token->kind == RBP_SQL_DOUBT && !reader->sql->is_cut && has_odd_count(start, reader->end, '\'', ESCAPES))
		token->kind = RBP_SQL_BROKEN;
}

struct rbp_sql_reader rbp_sql_read(const struct rbp_sql *sql)
{
	const char *text = sql->size ? sql->text : "";
	struct rbp_sql_reader reader = {
		.token = { .text = ";", .size = 1, .kind = RBP_SQL_SYMBOL },
		.sql = sql,
		.at = text,
		.end = text + sql->size,
	};

	rbp_sql_next(&reader);
	return reader;
}

bool rbp_sql_is(const struct rbp_sql_token *token, const char *words)
{
	if (token->kind != RBP_SQL_WORD)
		return false;
	for (const char *at = words;; at++) {
		size_t same = 0;

		/* Clearing that bit makes a letter a capital, and leaves an underscore. No list has a digit. */
		while (same < token->size && (token->text[same] & ~0x20) == at[same])
			same++;
		if (same == token->size && (at[same] == ' ' || !at[same]))
			return true;
		for (at += same; *at != ' '; at++)
			if (!*at)
				return false;
	}
}

struct rbp_sql_token rbp_sql_unquoted(const struct rbp_sql_token *name)
{
	size_t quote = name->kind != RBP_SQL_WORD;

	return (struct rbp_sql_token){ name->text + quote, name->size - 2 * quote, RBP_SQL_WORD, name->is_spaced };
}

/* How much stays of a part of a name, between underscores: all of `oauth2` and `i18n`, and the letters of `shard12`. */
static size_t kept_of_part(const char *part, size_t size, bool follows_id)
{
	size_t letters = 0, digits = 0;
	bool is_hex = true;

	for (size_t at = 0; at < size; at++) {
		letters += letters == at && is_letter(part[at]);
		digits += is_digit(part[at]);
		is_hex &= is_digit(part[at]) || (part[at] | 0x20) <= 'f';
	}
	/* A part of a UUID can have no digit. */
	if (is_hex && (size >= 8 || (size >= 4 && (digits || follows_id))))
		return 0;
	if (!digits || (letters && !follows_id && (digits == 1 || (digits == 2 && letters == 1 && size <= 4))))
		return size;
	return letters + digits == size ? letters : 0;
}

size_t rbp_sql_copy_word(char *to, const struct rbp_sql_token *word, char mark)
{
	size_t length = 0;
	bool follows_id = false;

	if (word->size > RBP_SQL_MAX_NAME) {
		to[0] = mark;
		to[1] = 0;
		return 1;
	}
	for (const char *part = word->text, *end = part + word->size; part < end;) {
		const char *underscore = memchr(part, '_', end - part);
		size_t size = (underscore ? underscore : end) - part, kept = kept_of_part(part, size, follows_id);

		memcpy(to + length, part, kept);
		length += kept;
		if (kept < size && !kept && follows_id)
			length--; /* one mark stands for all of 2024_01_31 */
		else if (kept < size)
			to[length++] = mark;
		follows_id = kept < size;
		if (underscore)
			to[length++] = '_';
		part += size + !!underscore;
	}
	to[length] = 0;
	return length;
}
