/* The operation and the mask of SQL statements: real ones from a file, and one for each rule. */
#include "features/requests/calls/sql.h"
#include "support.h"

#define PG RBP_POSTGRES
#define MY RBP_MYSQL
#define LITE RBP_SQLITE
#define OTHER RBP_OTHER_DEPENDENCY
#define CUT "<cut>"

struct row {
	enum rbp_dependency dialect;
	const char *text; /* ends with CUT if it is cut */
	const char *expected;
};

/* The text is copied without a NUL, so that ASan sees a read past its end. */
static void expect(char *(*convert)(const struct rbp_sql *), struct row row)
{
	bool is_cut = rbp_ends_with(row.text, CUT);
	size_t size = strlen(row.text) - (is_cut ? strlen(CUT) : 0);
	RBP_CLEANUP(rbp_free) char *text = memcpy(rbp_alloc(RBP_MAX(size, 1), 1), row.text, size);
	RBP_CLEANUP(rbp_free) char *result = convert(&(struct rbp_sql){ text, size, is_cut, row.dialect });
	const char *got = result ? result : "(none)";

	EXPECT(strcmp(got, row.expected) == 0, "%s\n gives %s\n   not %s", row.text, got, row.expected);
}

#define EXPECT_EACH(convert, rows) \
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) \
	expect(convert, (rows)[i])

TEST(real_statements_have_their_operations_and_masks)
{
	RBP_CLEANUP(rbp_fclose) FILE *file = fopen("tests/unit/requests_sql_statements.txt", "re");
	char statement[1024], operation[128], mask[1024];
	size_t count = 0;

	assert_non_null(file);
	while (fscanf(file, " %1023[^\n]", statement) == 1) {
		if (*statement == '#')
			continue;
		char *text = statement;
		enum rbp_dependency dialect = rbp_dependency_named(strsep(&text, " "));

		assert_int_equal(fscanf(file, " %127[^\n] %1023[^\n]", operation, mask), 2);
		expect(rbp_sql_operation, (struct row){ dialect, text, operation });
		expect(rbp_sql_mask, (struct row){ dialect, text, mask });
		count++;
	}
	assert_true(count > 60);
}

TEST(an_operation_is_a_verb_and_the_first_table)
{
	static const struct row rows[] = {
		{ PG, " /* from a */ -- from b\n select\t*\nfrom\r\nUsers;", "SELECT Users" },
		{ MY, "# from a\nSELECT * FROM users", "SELECT users" },
		{ PG, "(SELECT 1 FROM a) UNION (SELECT 1 FROM b)", "SELECT a" },
		{ PG, "SELECT EXTRACT(year FROM day), (SELECT max(id) FROM b) FROM a", "SELECT a" },
		{ PG, "SELECT x IS DISTINCT FROM y, a.from, 1 AS from FROM a", "SELECT a" },
		{ PG, "SELECT 'x FROM b', $$ FROM c$$ FROM a", "SELECT a" },
		{ PG, "SELECT EXISTS (SELECT 1 FROM a)", "SELECT a" },
		{ PG, "SELECT * FROM ((a JOIN b ON true) JOIN c ON true)", "SELECT a" },
		{ PG, "SELECT * FROM ONLY a", "SELECT a" },
		{ PG, "SELECT * FROM generate_series(1, 9)", "SELECT" },
		{ PG, "SELECT * FROM (VALUES (1)) v", "SELECT" },
		{ PG, "SELECT 1; SELECT 1 FROM b", "SELECT" },
		{ PG, "WITH x AS (SELECT 1 FROM b) SELECT * FROM a, x", "SELECT a" },
		{ PG, "WITH RECURSIVE x(n) AS (SELECT 1 FROM a), y AS MATERIALIZED (SELECT 1 FROM x) SELECT 1 FROM Y",
		  "SELECT a" },
		{ PG, "WITH x AS (DELETE FROM b RETURNING *) INSERT INTO a SELECT * FROM x", "INSERT a" },
		{ PG, "MERGE INTO a USING b ON true", "MERGE a" },
		{ PG, "COPY a (x) FROM '/secret'", "COPY a" },
		{ MY, "INSERT LOW_PRIORITY IGNORE a(x) VALUES (1)", "INSERT a" },
		{ MY, "DELETE x FROM a x JOIN b", "DELETE a" },
		{ LITE, "INSERT OR REPLACE INTO [a] VALUES (1)", "INSERT a" },
		{ LITE, "UPDATE OR IGNORE \"a\" SET x = 1", "UPDATE a" },
		{ OTHER, "SELECT \"a\".* FROM \"a\" WHERE x = 'secret'", "SELECT a" },
		{ PG, "ROLLBACK TO SAVEPOINT secret", "ROLLBACK" },
		{ PG, "secret FROM a", "(none)" },
		{ PG, "SELECTED 1", "(none)" },
		{ PG, ";", "(none)" },
		{ PG, "", "(none)" },
	};

	EXPECT_EACH(rbp_sql_operation, rows);
}

TEST(a_table_has_no_schema_and_no_id)
{
	static const struct row rows[] = {
		{ PG, "SELECT * FROM \"acme\".\"users\"", "SELECT users" },
		{ PG, "SELECT * FROM shop . \"acme-corp\" . users", "SELECT users" },
		{ PG, "INSERT INTO events_2024_01_31 VALUES (1)", "INSERT events_*" },
		{ PG, "INSERT INTO events_p20240131 VALUES (1)", "INSERT events_p*" },
		{ PG, "INSERT INTO events_y2024m01 VALUES (1)", "INSERT events_*" },
		{ MY, "UPDATE `wp_12_posts` SET x = 1", "UPDATE wp_*_posts" },
		{ PG, "DELETE FROM import_550e8400_e29b_abcd_a716_446655440000", "DELETE import_*" },
		{ PG, "DELETE FROM tmp_k3x9qz7w", "DELETE tmp_*" },
		{ PG, "DELETE FROM oauth2_s3_i18n_keys", "DELETE oauth2_s3_i18n_keys" },
		{ PG, "DELETE FROM \"12345\"", "DELETE" },
		{ PG, "DELETE FROM \"kim@example.com\"", "DELETE" },
		{ PG, "DELETE FROM caf\xc3\xa9", "DELETE" },
		{ PG, "DELETE FROM this_name_is_longer_than_any_that_one_of_these_databases_would_keep", "DELETE" },
	};

	EXPECT_EACH(rbp_sql_operation, rows);
}

TEST(a_table_is_never_taken_from_a_literal_or_from_after_a_doubt)
{
	static const struct row rows[] = {
		{ MY, "SELECT TRIM(LEADING \"x\" FROM \"secret\")", "SELECT" },
		{ MY, "SELECT * FROM \"secret\"", "SELECT" },
		{ LITE, "SELECT x IS NOT DISTINCT FROM \"secret\"", "SELECT" },
		{ LITE, "SELECT * FROM 'secret'", "SELECT" },
		{ MY, "SELECT 'x\\' FROM secret -- ' FROM a", "SELECT" },
		{ PG, "SELECT 'the dogs' from secret street' FROM a", "SELECT" },
		{ PG, "SELECT 'the dogs' from secret street" CUT, "SELECT" },
		{ OTHER, "SELECT 'x' FROM a", "SELECT" },
		{ MY, "/*!40101 SELECT 1 FROM secret */", "(none)" },
		{ PG, "SELECT * FROM use" CUT, "SELECT" },
		{ PG, "SELECT * FROM \"secret\" " CUT, "SELECT" },
		{ PG, "SELECT * FROM users WHERE x = 'sec" CUT, "SELECT users" },
		{ PG, "SELECT DISTINCT \"issues\".\"id\" AS t0_r0, \"users\".\"id\" AS t1" CUT, "SELECT issues" },
		{ MY, "SELECT `secret`.`issues`.`id`, `secret`.`iss" CUT, "SELECT issues" },
		{ PG, "SELECT \"secret\".\"issues\"" CUT, "SELECT" },
		{ PG, "SELECT \"secret\".\"total\"(x), y::\"secret\".\"mood\", z" CUT, "SELECT" },
		{ PG, "WITH x AS (SELECT \"issues\".* FROM \"issues\" WHERE id IN (1, 2" CUT, "WITH issues" },
	};

	EXPECT_EACH(rbp_sql_operation, rows);
}

TEST(each_kind_of_literal_is_masked)
{
	static const struct row rows[] = {
		{ PG, "SELECT '', 'a''b', 'a\\\\', 'a\\b', E'a\\'b', e'\\\\', N'a', x'1F', B'01'",
		  "SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?" },
		{ PG, "SELECT U&'\\0041', U&'!0041' UESCAPE '!', U&\"a\"", "SELECT ?, ? UESCAPE ?, ?" },
		{ PG, "SELECT $$a'b$$, $x$a$$b$y$c$x$, $1, 'a'\n'b'", "SELECT ?, ?, ?, ? ?" },
		{ PG, "SELECT 1, 1., .5, 1.5e-3, 1E+3, 0x1F, 0b1, 1_000", "SELECT ?, ?, ?, ?, ?, ?, ?, ?" },
		{ PG, "SELECT -1, a-1, (a)-1, a - -1, a=+1 AND -2 < a", "SELECT ?, a-?, (a)-?, a - ?, a=? AND ? < a" },
		{ PG, "SELECT true, FALSE, NULL, a IS NULL, a IS NOT NULL",
		  "SELECT ?, ?, ?, a IS NULL, a IS NOT NULL" },
		{ PG, "SELECT DATE '2024-01-31', '1'::int, a #>> '{b}', a ?| c",
		  "SELECT DATE ?, ?::int, a #>> ?, a ?| c" },
		{ MY, "SELECT \"a\", \"a\"\"b\", 'a\\\"b', _utf8mb4'a', _binary 0x1F, b'1'",
		  "SELECT ?, ?, ?, ?, _binary ?, ?" },
		{ MY, "SELECT @@version, INTERVAL '1' DAY, '\xe8\xa1\xa8'", "SELECT @@version, INTERVAL ? DAY, ?" },
		{ LITE, "SELECT 'a\\', X'1F', ?1, :a, @a, $a, `a b`, [a b], [c]",
		  "SELECT ?, ?, ?, ?, ?, ?, ?, ?, [c]" },
		{ PG, "/*a*/SELECT/* b /* c */ d */*--e\n\tFROM  a -- it's\r\n;", "SELECT * FROM a" },
		{ MY, "SELECT 1 # a\n-- b\n/*+ c */ FROM a", "SELECT ? FROM a" },
	};

	EXPECT_EACH(rbp_sql_mask, rows);
}

TEST(lists_of_any_length_have_one_mask)
{
	static const struct row rows[] = {
		{ PG, "SELECT a IN (1), a NOT IN ($1, -2, 'b', NULL)", "SELECT a IN (?), a NOT IN (?)" },
		{ PG, "SELECT (a, b) IN ((1, 'a'), (2, 'b'))", "SELECT (a, b) IN ((?, ?))" },
		{ PG, "SELECT a = ANY(ARRAY['a'::uuid, 'b'::uuid])", "SELECT a = ANY(ARRAY[?::uuid])" },
		{ PG, "SELECT a IN (b + 1, b, c), f(1, 2), a IN (SELECT 1, 1)",
		  "SELECT a IN (b + ?, b, c), f(?, ?), a IN (SELECT ?, ?)" },
		{ PG, "INSERT INTO a VALUES (1, f(2, 3)), (DEFAULT, 4), (5, 6) RETURNING b, (c)",
		  "INSERT INTO a VALUES (?, f(?, ?)) RETURNING b, (c)" },
		{ MY, "INSERT a VALUE (1), (2)", "INSERT a VALUE (?)" },
		{ MY, "VALUES ROW(1), ROW(2)", "VALUES ROW(?)" },
		{ LITE, "SELECT a IN (\"b\", \"c\", 1)", "SELECT a IN (?)" },
		{ PG, "SELECT a IN (1, 2, 3" CUT, "SELECT a IN (? ..." },
		{ PG, "SELECT a IN (1, 2, " CUT, "SELECT a IN (? ..." },
		{ PG, "INSERT INTO a VALUES (1, 2), (3" CUT, "INSERT INTO a VALUES (?, ?) ..." },
	};

	EXPECT_EACH(rbp_sql_mask, rows);
}

TEST(a_mask_has_no_name_that_may_be_data)
{
	static const struct row rows[] = {
		{ PG, "SELECT acme.a.x, acme.f(), a.x FROM acme.a, \"acme\".b JOIN public.c USING (x)",
		  "SELECT ?.a.x, ?.f(), a.x FROM ?.a, ?.b JOIN public.c USING (x)" },
		{ MY, "REPLACE acme.a SET x = EXTRACT(DAY FROM a.x)", "REPLACE ?.a SET x = EXTRACT(DAY FROM a.x)" },
		{ PG, "SELECT \"a_2024\".t0_r12, \"kim b\" FROM a_2024", "SELECT \"a_?\".t0_r12, ? FROM a_?" },
		{ PG, "SELECT sum(a = 'kim') AS sum_a_kim, CAST('1' AS int), 1 AS one",
		  "SELECT sum(a = ?) AS ?, CAST(? AS int), ? AS one" },
		{ LITE, "SELECT \"kim\", \"a\".\"x\" AS \"y\" FROM \"a\" \"b\", \"c\" WHERE \"x\" = \"kim\"",
		  "SELECT ?, \"a\".\"x\" AS \"y\" FROM \"a\" \"b\", \"c\" WHERE ? = ?" },
		{ LITE, "SELECT 1 FROM a JOIN f(\"kim\") ON (\"kim\" = replace(\"kim\", \"kim\", 1))",
		  "SELECT ? FROM a JOIN f(?) ON (? = replace(?, ?, ?))" },
		{ LITE, "SELECT 1 FROM a JOIN b ON replace(\"kim\", \"kim\", 1) IS DISTINCT FROM \"kim\"",
		  "SELECT ? FROM a JOIN b ON replace(?, ?, ?) IS DISTINCT FROM ?" },
		{ LITE, "SELECT 1 FROM (VALUES (\"kim\")) ORDER BY 1, \"kim\"",
		  "SELECT ? FROM (VALUES (?)) ORDER BY ?, ?" },
		{ LITE, "UPDATE a SET \"x\" = \"kim\", \"y\" = f(1, \"kim\" = 1) RETURNING 1, \"kim\" = x",
		  "UPDATE a SET \"x\" = ?, \"y\" = f(?, ? = ?) RETURNING ?, ? = x" },
		{ PG, "SET ROLE secret", "SET ..." },
		{ PG, "CREATE ROLE secret PASSWORD 'secret'", "CREATE ..." },
		{ PG, "NOTIFY secret, 'secret'", "NOTIFY ..." },
		{ PG, "LISTEN \"secret\"", "LISTEN ..." },
		{ PG, "COPY a FROM stdin;\nsecret\n\\.", "COPY ..." },
		{ PG, "DO $$ secret $$", "DO ..." },
		{ MY, "USE secret", "USE ..." },
		{ LITE, "PRAGMA key = secret", "PRAGMA ..." },
		{ PG, "SELECT 1; SET ROLE secret", "SELECT ? ..." },
		{ PG, "COMMIT; -- secret", "COMMIT" },
		{ PG, "secret", "?" },
	};

	EXPECT_EACH(rbp_sql_mask, rows);
}

TEST(a_mask_ends_at_a_doubt_or_at_the_first_string_before_it)
{
	static const struct row rows[] = {
		{ MY, "SELECT a, 'b\\', secret, \\'c'", "SELECT a, ..." },
		{ PG, "SELECT a, 'b\\', secret, \\'c'", "SELECT a, ..." },
		{ MY, "SELECT a, \"b\\\", secret, \\\"c\"", "SELECT a, ..." },
		{ PG, "SELECT a, E'\x95\\', secret, '\x95\\'", "SELECT a, ..." },
		{ MY, "SELECT a, `\x95`, secret, `b`", "SELECT a, ..." },
		{ MY, "SELECT a /*!50000 , 'b*/ secret' */", "SELECT a ..." },
		{ MY, "SELECT a /*M! , 'b*/ secret' */", "SELECT a ..." },
		{ MY, "SELECT a /* /* */ secret */", "SELECT a ..." },
		{ MY, "SELECT a --secret", "SELECT a ..." },
		{ PG, "SELECT a -- b\rsecret", "SELECT a ..." },
		{ PG, "SELECT a # secret", "SELECT a ..." },
		{ MY, "SELECT a, $$ secret $$", "SELECT a, ..." },
		{ LITE, "SELECT a, $b$ secret $b$", "SELECT a, ..." },
		{ PG, "SELECT a, \x01 secret", "SELECT a, ..." },
		{ PG, "SELECT a, secret\xc3\xa9", "SELECT a, ..." },
		{ PG, "SELECT a, 1, 'b', secret, \x01", "SELECT a, ?, ? ..." },
		{ PG, "SELECT a, 'b') or secret or 'c'", "SELECT a, ? ..." },
		{ PG, "SELECT a, 'dogs' or secret or so" CUT, "SELECT a, ? ..." },
		{ PG, "SELECT a, 'secret" CUT, "SELECT a, ..." },
		{ PG, "SELECT a /* secret" CUT, "SELECT a ..." },
		{ PG, "SELECT a FROM secret" CUT, "SELECT a FROM ..." },
		{ PG, "SELECT secret.a" CUT, "SELECT ?. ..." },
		{ OTHER, "SELECT a FROM b", "SELECT ..." },
	};

	EXPECT_EACH(rbp_sql_mask, rows);
}

TEST(only_the_verb_stays_if_a_quote_has_no_pair)
{
	static const char *const texts[] = {
		"SELECT a, 'it's secret'",
		"SELECT a, 'it's secret, isn't it'",
		"SELECT a, 'dogs', secret, 'b''",
		"SELECT a, 'dogs' secret 'b'",
		"SELECT a, 'dogs' or secret -- b'",
		"SELECT a, secret b'",
		"SELECT a, secret \xc3\xa9'",
		"SELECT a, secret, \"b",
		"SELECT a, secret /* b",
		"SELECT a, secret */",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		for (enum rbp_dependency dialect = PG; dialect <= LITE; dialect++)
			expect(rbp_sql_mask, (struct row){ dialect, texts[i], "SELECT ..." });
}

static char *repeated(const char *start, const char *part, size_t times)
{
	char *text = rbp_alloc(strlen(start) + times * strlen(part) + 1, 1), *end = stpcpy(text, start);

	while (times--)
		end = stpcpy(end, part);
	return text;
}

TEST(a_long_or_deep_statement_has_a_short_mask)
{
	static const char *const parts[] = {
		"a, ", "(", "(SELECT ", "* FROM (SELECT ", "* FROM SELECT ", "(WITH a AS "
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		RBP_CLEANUP(rbp_free) char *text = repeated("(SELECT ", parts[i], 100000);
		RBP_CLEANUP(rbp_free) char *mask = rbp_sql_mask(&(struct rbp_sql){ text, strlen(text), true, PG });

		assert_in_range(strlen(mask), 64, RBP_SQL_MAX_MASK);
		assert_true(rbp_ends_with(mask, " ..."));
		assert_memory_equal(mask, text, strlen(mask) - strlen(" ..."));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(real_statements_have_their_operations_and_masks),
		cmocka_unit_test(an_operation_is_a_verb_and_the_first_table),
		cmocka_unit_test(a_table_has_no_schema_and_no_id),
		cmocka_unit_test(a_table_is_never_taken_from_a_literal_or_from_after_a_doubt),
		cmocka_unit_test(each_kind_of_literal_is_masked),
		cmocka_unit_test(lists_of_any_length_have_one_mask),
		cmocka_unit_test(a_mask_has_no_name_that_may_be_data),
		cmocka_unit_test(a_mask_ends_at_a_doubt_or_at_the_first_string_before_it),
		cmocka_unit_test(only_the_verb_stays_if_a_quote_has_no_pair),
		cmocka_unit_test(a_long_or_deep_statement_has_a_short_mask),
	};

	return cmocka_run_group_tests_name("requests_sql", tests, NULL, NULL);
}
