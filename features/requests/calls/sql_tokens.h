/* Splits an SQL statement into tokens, for as far as its text can be read for certain. */
#pragma once
#include "features/requests/calls/sql.h"

#define RBP_SQL_MAX_NAME 64 /* bytes: MySQL's limit, and one more than PostgreSQL's */
#define RBP_SQL_WORDS_BEFORE_TABLE "INTO ONLY TABLE LATERAL IGNORE LOW_PRIORITY HIGH_PRIORITY DELAYED"

enum rbp_sql_kind {
	RBP_SQL_WORD, /* a keyword, or a name without quotes */
	RBP_SQL_NAME, /* letters, digits and underscores, in quotes */
	RBP_SQL_NAME_OR_STRING, /* likewise in SQLite's double quotes: it is a string if no column has that name */
	RBP_SQL_STRING, /* anything else in quotes */
	RBP_SQL_VALUE, /* a number or a parameter */
	RBP_SQL_SYMBOL, /* one byte of punctuation, or of an operator */
	/* The reader stays at each of the rest. */
	RBP_SQL_END,
	RBP_SQL_DOUBT, /* the cut, or text that a server may read in another way */
	RBP_SQL_BROKEN, /* a quote or a comment's mark is missing, so even the tokens before may be parts of a literal
			 */
};

struct rbp_sql_token {
	const char *text; /* with its quotes */
	size_t size;
	enum rbp_sql_kind kind;
	bool is_spaced; /* white space or a comment comes before it */
};

/* A copy of it reads ahead. */
struct rbp_sql_reader {
	struct rbp_sql_token token, before;
	const struct rbp_sql *sql;
	const char *at, *end;
	bool has_passed_string, has_passed_name_or_string;
};

static inline bool rbp_sql_knows_dialect(const struct rbp_sql *sql)
{
	return sql->dialect == RBP_POSTGRES || sql->dialect == RBP_MYSQL || sql->dialect == RBP_SQLITE;
}

/* Reads the first token. The one before it is a semicolon. */
struct rbp_sql_reader rbp_sql_read(const struct rbp_sql *sql);
void rbp_sql_next(struct rbp_sql_reader *reader);

static inline bool rbp_sql_is_last(const struct rbp_sql_token *token)
{
	return token->kind >= RBP_SQL_END;
}

static inline bool rbp_sql_may_be_name(const struct rbp_sql_token *token)
{
	return token->kind <= RBP_SQL_NAME_OR_STRING;
}

static inline bool rbp_sql_is_symbol(const struct rbp_sql_token *token, char symbol)
{
	return token->kind == RBP_SQL_SYMBOL && *token->text == symbol;
}

/* Is it one of these words, in any case? They are in capitals, with one space between them. */
bool rbp_sql_is(const struct rbp_sql_token *token, const char *words);

/* A token that may be a name, as a word: without its quotes. */
struct rbp_sql_token rbp_sql_unquoted(const struct rbp_sql_token *name);
/* Copies a word with `mark` for each id in it, as in `events_*`, and a NUL. Returns its length, at most the word's. */
size_t rbp_sql_copy_word(char *to, const struct rbp_sql_token *word, char mark);
