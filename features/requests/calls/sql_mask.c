/* Writes a statement again without its data. It reads all the tokens first: a late one can put the rest in doubt. */
#include <string.h>

#include "base/util.h"
#include "features/requests/calls/sql_tokens.h"

#define MAX_DEPTH 64
#define MORE " ..."

/* Other statements can have data in bare words: SET, NOTIFY, PRAGMA, CREATE ROLE and many more. */
#define VERBS_WITH_TEXT "SELECT INSERT UPDATE DELETE REPLACE MERGE WITH VALUES CALL"
#define WORDS_BEFORE_VALUE \
	"SELECT WHERE AND OR NOT BETWEEN CASE WHEN THEN ELSE LIMIT OFFSET BY ON HAVING INTERVAL LIKE IS FROM FOR " \
	"DISTINCT RETURNING DIV MOD"
#define WORDS_AFTER_TABLES "WHERE GROUP ORDER HAVING LIMIT WINDOW RETURNING UNION EXCEPT INTERSECT FOR DO DUPLICATE"
#define COMMON_SCHEMAS "PUBLIC MAIN PG_CATALOG INFORMATION_SCHEMA"

typedef struct rbp_sql_token token;
typedef RBP_VEC(token) token_list;

enum clause {
	EXPRESSION, /* where FROM names no table, as in EXTRACT(year FROM day) */
	QUERY,
	TABLES,
	TARGET, /* of an INSERT */
	COLUMNS, /* of that target */
	ASSIGNMENTS,
	ROWS,
	LIST, /* of IN or ARRAY */
};

/* What is in one pair of brackets. */
struct level {
	enum clause clause;
	const token *first, *item; /* where its first item and its current one start */
};

struct mask {
	const token *at; /* there is always a token before it, and the last one is of a kind that stops the reader */
	struct level levels[MAX_DEPTH];
	size_t depth;
	char text[RBP_SQL_MAX_MASK + 1];
	size_t length;
};

static bool opens(const token *at)
{
	return rbp_sql_is_symbol(at, '(') || rbp_sql_is_symbol(at, '[');
}

static bool closes(const token *at)
{
	return rbp_sql_is_symbol(at, ')') || rbp_sql_is_symbol(at, ']');
}

static bool is_value(const token *at)
{
	return at->kind == RBP_SQL_VALUE || at->kind == RBP_SQL_STRING;
}

/* Is the last token the sign of a number, and no operator? */
static bool ends_with_sign(const token_list *tokens)
{
	const token *last = &tokens->items[tokens->count - 1];

	if (!rbp_sql_is_symbol(last, '-') && !rbp_sql_is_symbol(last, '+'))
		return false;
	return (last[-1].kind == RBP_SQL_SYMBOL && !closes(last - 1)) || rbp_sql_is(last - 1, WORDS_BEFORE_VALUE);
}

/* Gives all literals that are not in quotes one form. */
static void add_token(token_list *tokens, const struct rbp_sql_reader *reader)
{
	token next = reader->token;

	if (rbp_sql_is(&next, "TRUE FALSE") || (rbp_sql_is(&next, "NULL") && !rbp_sql_is(&reader->before, "IS NOT")))
		next.kind = RBP_SQL_VALUE;
	if (next.kind == RBP_SQL_VALUE && !next.is_spaced && ends_with_sign(tokens))
		next.is_spaced = tokens->items[--tokens->count].is_spaced;
	RBP_VEC_PUSH(tokens, next);
}

/* Reads the first statement. Returns how the whole text ends. */
static enum rbp_sql_kind read_tokens(struct rbp_sql_reader *reader, token_list *tokens)
{
	bool has_ended = false, has_more = false;
	ptrdiff_t open = 0;

	RBP_VEC_PUSH(tokens, reader->before);
	for (; !rbp_sql_is_last(&reader->token); rbp_sql_next(reader)) {
		open += opens(&reader->token) - closes(&reader->token);
		if (rbp_sql_is_symbol(&reader->token, ';'))
			has_ended = true;
		else if (has_ended)
			has_more = true;
		else
			add_token(tokens, reader);
	}
	token last = reader->token;

	if (last.kind == RBP_SQL_END && (open || has_more))
		last.kind = RBP_SQL_DOUBT;
	RBP_VEC_PUSH(tokens, last);
	return last.kind;
}

/* Returns the token after an item: a comma, a closing bracket or the last one. */
static const token *end_of_item(const token *at)
{
	for (size_t open = 0; !rbp_sql_is_last(at); at++) {
		if (!open && (closes(at) || rbp_sql_is_symbol(at, ',')))
			break;
		open += opens(at) - closes(at);
	}
	return at;
}

static const token *end_of_brackets(const token *at)
{
	while (!rbp_sql_is_last(at) && !closes(at))
		at = end_of_item(at + 1);
	return at + closes(at);
}

static bool may_be_string(const token *at)
{
	return at->kind == RBP_SQL_STRING || (at->kind == RBP_SQL_NAME_OR_STRING && !rbp_sql_is_symbol(at - 1, '.') &&
					      !rbp_sql_is_symbol(at + 1, '.'));
}

static bool is_alike(const token *a, const token *b)
{
	if (is_value(a) || may_be_string(a))
		return is_value(b) || may_be_string(b);
	return a->kind == b->kind && a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
}

/* Returns the token after the row, or NULL if none starts here. */
static const token *end_of_row(const token *at)
{
	at += rbp_sql_is(at, "ROW");
	return opens(at) || rbp_sql_is_last(at) ? end_of_brackets(at) : NULL;
}

/* At a comma, returns the end of the next item if that adds nothing to the first one; else NULL. */
static const token *find_repeat(const struct level *level, const token *comma)
{
	if (level->clause != LIST)
		return level->clause == ROWS ? end_of_row(comma + 1) : NULL;
	const token *first = level->first, *end = end_of_item(comma + 1);

	for (const token *at = comma + 1; at < end; at++, first++)
		if (!is_alike(first, at))
			return NULL;
	return rbp_sql_is_symbol(first, ',') || rbp_sql_is_last(end) ? end : NULL;
}

static bool starts_item(const token *at)
{
	return rbp_sql_is_symbol(at - 1, ',') || opens(at - 1);
}

static bool is_table_due(enum clause clause, const token *at)
{
	if (clause != TABLES && clause != TARGET)
		return false;
	if (rbp_sql_is(at - 1, "FROM"))
		return !rbp_sql_is(at - 2, "DISTINCT");
	/* These are also functions. */
	if (rbp_sql_is(at - 1, "INSERT REPLACE"))
		return !opens(at);
	return rbp_sql_is(at - 1, "JOIN STRAIGHT_JOIN USING UPDATE " RBP_SQL_WORDS_BEFORE_TABLE) || starts_item(at);
}

static enum clause clause_after_word(enum clause clause, const token *word)
{
	if (rbp_sql_is_symbol(word - 1, '.'))
		return clause;
	if (rbp_sql_is(word, "SELECT DELETE"))
		return QUERY;
	if (rbp_sql_is(word, "VALUES") ||
	    (clause == TARGET && rbp_sql_is(word, "VALUE") && opens(word + 1) && !is_table_due(clause, word)))
		return ROWS;
	if (rbp_sql_is(word, "INTO") || (rbp_sql_is(word, "INSERT REPLACE") && rbp_sql_is_symbol(word - 1, ';')))
		return TARGET;
	if (rbp_sql_is(word, "UPDATE"))
		return rbp_sql_is(word - 1, "KEY") ? ASSIGNMENTS : TABLES;
	if (clause == EXPRESSION || clause == LIST)
		return clause;
	if (rbp_sql_is(word, "SET"))
		return ASSIGNMENTS;
	if (rbp_sql_is(word, "FROM JOIN") && !rbp_sql_is(word - 1, "DISTINCT"))
		return TABLES;
	return rbp_sql_is(word, WORDS_AFTER_TABLES) || (clause == ROWS && !rbp_sql_is(word, "ROW")) ? QUERY : clause;
}

static enum clause clause_in_brackets(enum clause outer, const token *bracket)
{
	if (rbp_sql_is(bracket - 1, "IN ARRAY"))
		return LIST;
	if (outer == TARGET || rbp_sql_is(bracket - 1, "CONFLICT"))
		return COLUMNS;
	return outer == TABLES && is_table_due(outer, bracket) ? TABLES : EXPRESSION;
}

/* Is it at a place where SQLite takes no string? */
static bool is_name_due(enum clause clause, const token *at)
{
	if (is_table_due(clause, at) || rbp_sql_is(at - 1, "AS WITH RECURSIVE"))
		return true;
	if (clause == COLUMNS)
		return starts_item(at) && (rbp_sql_is_symbol(at + 1, ',') || closes(at + 1));
	if (clause == ASSIGNMENTS)
		return (starts_item(at) || rbp_sql_is(at - 1, "SET")) && rbp_sql_is_symbol(at + 1, '=');
	return clause == TABLES && at[-1].kind == RBP_SQL_NAME_OR_STRING; /* an alias */
}

static bool is_string(enum clause clause, const token *at)
{
	return at->kind == RBP_SQL_STRING || (may_be_string(at) && !is_name_due(clause, at));
}

/* Rails names a calculated column after its text: SUM(owner = 'kim') AS sum_owner_kim. */
static bool is_alias_of_string(const struct level *level, const token *at)
{
	if (level->clause != QUERY || !rbp_sql_is(at - 1, "AS") || rbp_sql_is(at, "NOT MATERIALIZED"))
		return false;
	for (const token *earlier = level->item; earlier < at; earlier++)
		if (may_be_string(earlier))
			return true;
	return false;
}

/* A schema is often named after a customer. Before a doubt, the name that would show it to be one may be missing. */
static bool may_be_schema(enum clause clause, const token *at)
{
	token word = rbp_sql_unquoted(at);

	if (!rbp_sql_is_symbol(at + 1, '.') || rbp_sql_is(&word, COMMON_SCHEMAS))
		return false;
	return is_table_due(clause, at) || rbp_sql_is_last(at + 2) || rbp_sql_is_symbol(at + 3, '.') ||
	       rbp_sql_is_symbol(at + 3, '(') || at[3].kind == RBP_SQL_DOUBT;
}

static bool is_hidden(const struct level *level, const token *at)
{
	return at->kind == RBP_SQL_VALUE || is_string(level->clause, at) || is_alias_of_string(level, at) ||
	       may_be_schema(level->clause, at);
}

/* Returns false if it does not fit. */
static bool put_token(struct mask *mask)
{
	const token *at = mask->at;
	char text[1 + RBP_SQL_MAX_NAME + 2] = " ";
	size_t length = at->is_spaced && mask->length;

	if (at->kind == RBP_SQL_SYMBOL) {
		text[length++] = *at->text;
	} else if (is_hidden(&mask->levels[mask->depth], at)) {
		text[length++] = '?';
	} else {
		token word = rbp_sql_unquoted(at);

		if (at->kind != RBP_SQL_WORD)
			text[length++] = *at->text;
		length += rbp_sql_copy_word(text + length, &word, '?');
		if (at->kind != RBP_SQL_WORD)
			text[length++] = at->text[at->size - 1];
	}
	if (mask->length + length > RBP_SQL_MAX_MASK - strlen(MORE))
		return false;
	memcpy(mask->text + mask->length, text, length);
	mask->length += length;
	return true;
}

/* Returns false if the brackets are too deep. */
static bool pass_token(struct mask *mask)
{
	struct level *level = &mask->levels[mask->depth];
	const token *at = mask->at++;

	if (rbp_sql_is_symbol(at, ',') || rbp_sql_is(at, "SELECT"))
		level->item = at + 1;
	if (at->kind == RBP_SQL_WORD) {
		level->clause = clause_after_word(level->clause, at);
	} else if (opens(at)) {
		if (++mask->depth == MAX_DEPTH)
			return false;
		level[1] = (struct level){ clause_in_brackets(level->clause, at), at + 1, at + 1 };
	} else if (closes(at) && mask->depth) {
		mask->depth--;
	}
	return true;
}

/*
 * Returns false if it left something out. Only the end of a text shows that each quote had its pair. So in one that is
 * not certain, any word after the first string may be the rest of that string.
 */
static bool put_tokens(struct mask *mask, bool is_certain)
{
	while (!rbp_sql_is_last(mask->at)) {
		const struct level *level = &mask->levels[mask->depth];
		const token *repeat = rbp_sql_is_symbol(mask->at, ',') ? find_repeat(level, mask->at) : NULL;

		if (repeat && is_certain)
			mask->at = repeat;
		else if (repeat || !put_token(mask) || (!is_certain && is_string(level->clause, mask->at)) ||
			 !pass_token(mask))
			return false;
	}
	return is_certain;
}

char *rbp_sql_mask(const struct rbp_sql *sql)
{
	RBP_CLEANUP(rbp_free) char *operation = rbp_sql_operation(sql);

	if (!operation)
		return rbp_format("?");
	token verb = { .text = operation, .size = strcspn(operation, " "), .kind = RBP_SQL_WORD };
	struct rbp_sql_reader reader = rbp_sql_read(sql);
	token_list tokens = { 0 };
	enum rbp_sql_kind end = read_tokens(&reader, &tokens);
	struct mask mask = { .at = tokens.items + 1, .levels[0] = { .clause = QUERY, .item = tokens.items + 1 } };
	bool is_whole;

	if (end != RBP_SQL_BROKEN && rbp_sql_knows_dialect(sql) && rbp_sql_is(&verb, VERBS_WITH_TEXT)) {
		is_whole = put_tokens(&mask, end == RBP_SQL_END);
	} else {
		memcpy(mask.text, verb.text, verb.size);
		is_whole = end == RBP_SQL_END && rbp_sql_is_last(mask.at + 1);
	}
	RBP_VEC_FREE(&tokens);
	return rbp_format("%s%s", mask.text, is_whole ? "" : MORE);
}
