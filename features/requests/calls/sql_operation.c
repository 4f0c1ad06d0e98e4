/* Finds a statement's verb and its first table. It runs for each new text, so it reads no more than it needs. */
#include <string.h>

#include "base/util.h"
#include "features/requests/calls/sql_tokens.h"

#define MAX_DEPTH 16
#define MAX_CTES 16

enum table_place {
	NOWHERE,
	AFTER_VERB,
	AFTER_FROM,
	AFTER_CTES,
};

static const struct verb {
	const char *name;
	enum table_place table;
} verbs[] = {
	{ "SELECT", AFTER_FROM }, { "INSERT", AFTER_VERB }, { "UPDATE", AFTER_VERB },
	{ "DELETE", AFTER_FROM }, { "WITH", AFTER_CTES },   { "REPLACE", AFTER_VERB },
	{ "MERGE", AFTER_VERB },  { "COPY", AFTER_VERB },   { "TRUNCATE", AFTER_VERB },
};

static const char *const verbs_without_table[] = {
	"BEGIN",    "COMMIT",  "SAVEPOINT",  "RELEASE", "ROLLBACK", "SET",    "SHOW",	    "PRAGMA", "EXECUTE",
	"PREPARE",  "ABORT",   "ALTER",	     "ANALYZE", "ATTACH",   "CALL",   "CHECKPOINT", "CLOSE",  "CLUSTER",
	"COMMENT",  "CREATE",  "DEALLOCATE", "DECLARE", "DESCRIBE", "DETACH", "DISCARD",    "DO",     "DROP",
	"END",	    "EXPLAIN", "FETCH",	     "FLUSH",	"GRANT",    "KILL",   "LISTEN",	    "LOAD",   "LOCK",
	"MOVE",	    "NOTIFY",  "OPTIMIZE",   "REFRESH", "REINDEX",  "RENAME", "RESET",	    "REVOKE", "START",
	"UNLISTEN", "UNLOCK",  "USE",	     "VACUUM",	"VALUES",   "XA",
};

/* A word, without its quotes or its schema. It is empty if there is none. */
typedef struct rbp_sql_token name;

struct operation {
	const char *verb;
	name table;
};

struct search {
	struct rbp_sql_reader reader;
	size_t open; /* parentheses before the reader's token */
	name qualifier; /* `issues`, if the first column that has a quoted table is "issues"."id" */
	struct {
		name name, table;
	} ctes[MAX_CTES];
	size_t cte_count;
};

static struct operation read_statement(struct search *search);

/* Its name is NULL if the token is no verb. */
static struct verb verb_of(const struct rbp_sql_token *token)
{
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		if (rbp_sql_is(token, verbs[i].name))
			return verbs[i];
	for (size_t i = 0; i < ARRAY_SIZE(verbs_without_table); i++)
		if (rbp_sql_is(token, verbs_without_table[i]))
			return (struct verb){ verbs_without_table[i], NOWHERE };
	/* Sequel logs these words for MySQL's prepared statements. */
	if (rbp_sql_is(token, "PREPARING"))
		return (struct verb){ "PREPARE", NOWHERE };
	return (struct verb){ rbp_sql_is(token, "EXECUTING") ? "EXECUTE" : NULL, NOWHERE };
}

static bool is_at(const struct search *search, char symbol)
{
	return rbp_sql_is_symbol(&search->reader.token, symbol);
}

static bool is_at_word(const struct search *search, const char *words)
{
	return rbp_sql_is(&search->reader.token, words);
}

static void advance(struct search *search)
{
	search->open += is_at(search, '(');
	search->open -= search->open && is_at(search, ')');
	rbp_sql_next(&search->reader);
}

/* Is the reader still in the statement that began inside so many parentheses? */
static bool is_within(const struct search *search, size_t open)
{
	return !rbp_sql_is_last(&search->reader.token) && !is_at(search, ';') &&
	       search->open >= open + is_at(search, ')');
}

/* Reads `a.b.c`. Returns `c`, and gives `b` as it is written. Before a doubt, either might be a schema. */
static name read_path(struct search *search, struct rbp_sql_token *parent)
{
	struct rbp_sql_token last = { 0 };

	do {
		if (is_at(search, '.'))
			advance(search);
		*parent = last;
		last = search->reader.token;
		if (!rbp_sql_may_be_name(&last) && last.kind != RBP_SQL_STRING && !is_at(search, '*'))
			break;
		advance(search);
	} while (is_at(search, '.'));
	if (search->reader.token.kind > RBP_SQL_END)
		return *parent = (name){ 0 };
	return rbp_sql_may_be_name(&last) && last.size ? rbp_sql_unquoted(&last) : (name){ 0 };
}

static name read_table(struct search *search, enum table_place place)
{
	struct rbp_sql_token schema;

	while (is_at_word(search, RBP_SQL_WORDS_BEFORE_TABLE) || (is_at(search, '(') && search->open < MAX_DEPTH))
		advance(search);
	if (is_at_word(search, "SELECT WITH VALUES"))
		return rbp_sql_is_symbol(&search->reader.before, '(') ? read_statement(search).table : (name){ 0 };
	name table = read_path(search, &schema);

	if (place == AFTER_FROM && is_at(search, '('))
		return (name){ 0 }; /* a function */
	for (size_t i = search->cte_count; i-- && table.size && !schema.size;)
		if (search->ctes[i].name.size == table.size &&
		    strncasecmp(search->ctes[i].name.text, table.text, table.size) == 0)
			return search->ctes[i].table;
	return table;
}

static bool is_at_from(const struct search *search)
{
	const struct rbp_sql_token *before = &search->reader.before;

	return search->reader.token.size == strlen("FROM") && is_at_word(search, "FROM") &&
	       !rbp_sql_is(before, "DISTINCT AS") && !rbp_sql_is_symbol(before, '.') && !rbp_sql_is_symbol(before, '@');
}

static bool is_at_subquery(const struct search *search)
{
	return rbp_sql_is_symbol(&search->reader.before, '(') && search->open < MAX_DEPTH &&
	       is_at_word(search, "SELECT WITH");
}

/* Passes a quoted name. If it is a column's, keeps its table; that of a type or a function would be a schema. */
static void read_qualifier(struct search *search)
{
	bool is_type =
		rbp_sql_is_symbol(&search->reader.before, ':') || rbp_sql_is(&search->reader.before, "AS COLLATE");
	enum rbp_sql_kind kind = search->reader.token.kind;
	struct rbp_sql_token parent;

	read_path(search, &parent);
	if (parent.kind == kind && !is_type && !is_at(search, '('))
		search->qualifier = rbp_sql_unquoted(&parent);
}

/* A statement with no FROM of its own, such as SELECT EXISTS (SELECT ...), has the table of its first subquery. */
static name find_from(struct search *search)
{
	size_t open = search->open;
	name inner = { 0 };

	while (is_within(search, open)) {
		enum rbp_sql_kind kind = search->reader.token.kind;

		if (search->open == open && is_at_from(search)) {
			advance(search);
			return read_table(search, AFTER_FROM);
		}
		if (!inner.size && search->open > open && is_at_subquery(search)) {
			inner = read_statement(search).table;
		} else if (!search->qualifier.size && !search->reader.has_passed_string &&
			   (kind == RBP_SQL_NAME || kind == RBP_SQL_NAME_OR_STRING)) {
			read_qualifier(search);
		} else {
			advance(search);
		}
	}
	return search->reader.token.kind > RBP_SQL_END ? (name){ 0 } : inner;
}

/* Reads `name (columns) AS (statement), ...` up to the main statement. A CTE stands for its own first table. */
static void read_ctes(struct search *search)
{
	size_t open = search->open;
	name cte = { 0 };

	while (is_within(search, open)) {
		const struct rbp_sql_token *token = &search->reader.token, *before = &search->reader.before;

		if (search->open > open) {
			advance(search);
		} else if (is_at_word(search, "SELECT INSERT UPDATE DELETE REPLACE MERGE VALUES") ||
			   (is_at(search, '(') && rbp_sql_is_symbol(before, ')'))) {
			return;
		} else if (is_at(search, '(') && rbp_sql_is(before, "AS MATERIALIZED") && open < MAX_DEPTH) {
			name table = read_statement(search).table;

			if (search->cte_count < MAX_CTES) {
				search->ctes[search->cte_count].name = cte;
				search->ctes[search->cte_count++].table = table;
			}
		} else {
			if (rbp_sql_may_be_name(token) &&
			    (rbp_sql_is(before, "WITH RECURSIVE") || rbp_sql_is_symbol(before, ',')))
				cte = rbp_sql_unquoted(token);
			advance(search);
		}
	}
}

/* Each call of itself is inside one more parenthesis, so MAX_DEPTH bounds the recursion. */
static struct operation read_statement(struct search *search)
{
	while (is_at(search, '('))
		advance(search);
	struct verb verb = verb_of(&search->reader.token);
	struct operation operation = { .verb = verb.name };

	if (verb.table == NOWHERE || search->open > MAX_DEPTH)
		return operation;
	advance(search);
	if (verb.table == AFTER_CTES) {
		read_ctes(search);
		struct operation body = read_statement(search);

		return body.verb ? body : operation;
	}
	/* SQLite's INSERT OR IGNORE */
	if (verb.table == AFTER_VERB && is_at_word(search, "OR")) {
		advance(search);
		advance(search);
	}
	operation.table = verb.table == AFTER_FROM ? find_from(search) : read_table(search, AFTER_VERB);
	return operation;
}

static name check_table(struct search *search, name table)
{
	struct rbp_sql_reader *reader = &search->reader;

	/* After a string, only the statement's end shows that each quote had its pair. */
	while (reader->has_passed_string && !rbp_sql_is_last(&reader->token))
		rbp_sql_next(reader);
	if (reader->token.kind == RBP_SQL_BROKEN)
		return (name){ 0 };
	if (reader->token.kind == RBP_SQL_DOUBT)
		return search->qualifier;
	return table.size <= RBP_SQL_MAX_NAME ? table : (name){ 0 };
}

char *rbp_sql_operation(const struct rbp_sql *sql)
{
	struct search search; /* its CTEs are too large to clear each time */

	search.reader = rbp_sql_read(sql);
	search.open = search.cte_count = 0;
	search.qualifier = (name){ 0 };
	struct operation operation = read_statement(&search);

	if (!operation.verb)
		return NULL;
	name table = check_table(&search, operation.table);
	char *text = rbp_alloc(strlen(operation.verb) + 1 + table.size + 1, 1);
	char *end = stpcpy(text, operation.verb);

	if (table.size && rbp_sql_copy_word(end + 1, &table, '*') && strcmp(end + 1, "*") != 0)
		*end = ' ';
	return text;
}
