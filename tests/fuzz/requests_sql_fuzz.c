/* An SQL statement, after one byte that picks its dialect and says if it is cut. */
#include "features/requests/calls/sql.h"
#include "fuzz.h"

#define WORD_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define MAX_OPERATION 80

static void check(const char *result, const char *bytes, size_t most)
{
	REQUIRE(*result && strlen(result) <= most && !result[strspn(result, bytes)]);
	/* A name can have a short number after a letter. Any other was a literal or an id. */
	for (const char *at = result; (at = strpbrk(at, "0123456789")); at += strspn(at, "0123456789"))
		REQUIRE(at > result && strchr(WORD_BYTES, at[-1]) && strspn(at, "0123456789") <= 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const enum rbp_dependency dialects[] = { RBP_POSTGRES, RBP_MYSQL, RBP_SQLITE, RBP_OTHER_DEPENDENCY };

	if (!size)
		return 0;
	struct rbp_sql sql = { (const char *)data + 1, size - 1, *data & 4, dialects[*data & 3] };
	RBP_CLEANUP(rbp_free) char *operation = rbp_sql_operation(&sql);
	RBP_CLEANUP(rbp_free) char *mask = rbp_sql_mask(&sql);

	if (operation)
		check(operation, WORD_BYTES " *", MAX_OPERATION);
	else
		REQUIRE(strcmp(mask, "?") == 0);
	check(mask, WORD_BYTES " \"`[](),.:?@#*=<>+-/%!~^&|", RBP_SQL_MAX_MASK);
	REQUIRE(!operation || !sql.is_cut || rbp_ends_with(mask, " ..."));
	return 0;
}
