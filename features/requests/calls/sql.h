/* What may be stored of an SQL statement. Its text is the user's data, and can be anything at all. */
#pragma once
#include "profile/calls.h"

#define RBP_SQL_MAX_MASK 1000 /* bytes */

struct rbp_sql {
	const char *text; /* not terminated, and in any encoding */
	size_t size;
	bool is_cut; /* the statement goes on past `size` */
	enum rbp_dependency dialect; /* RBP_OTHER_DEPENDENCY if the database is not known */
};

/* A verb and a table, such as "SELECT journals", or only a verb; NULL if it has no known verb. The caller frees it. */
char *rbp_sql_operation(const struct rbp_sql *sql);
/*
 * The text without its comments, and with a ? for each literal, in printable ASCII. It ends with " ..." if more was
 * left out, and is "?" if it has no known verb. docs/sql.md has the rules. The caller frees it.
 */
char *rbp_sql_mask(const struct rbp_sql *sql);
