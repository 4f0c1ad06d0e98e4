/*
 * Random SQL statements, with secrets in each literal and comment. Only the secrets have a z or a 7, so a result with
 * either has leaked some part of one. Their words are plain letters, which would pass for names if they got out.
 */
#include "features/requests/calls/sql.h"
#include "support.h"

#define STATEMENTS 3000
#define SECRET_BYTES "zZ7"

struct text {
	char bytes[16384];
	size_t size;
};

struct generator {
	enum rbp_dependency dialect;
	uint64_t shape, data; /* seeds: the same shape with other data is a like statement */
	bool is_hard; /* it has text whose meaning depends on the server's settings, or on the encoding */
	bool backslash_escapes; /* that setting */
	bool forgets_to_escape; /* the application's mistake */
	bool has_double_quoted_string;
	struct text sql, mask; /* the mask is right only if it is not hard, and nothing was forgotten */
};

#define PICK(seed, ...) \
	({ \
		static const char *const choices[] = { __VA_ARGS__ }; \
		choices[random_below(seed, ARRAY_SIZE(choices))]; \
	})

static void add(struct text *text, const char *more)
{
	assert_true(text->size + strlen(more) < sizeof(text->bytes));
	text->size = stpcpy(text->bytes + text->size, more) - text->bytes;
}

static bool one_in(uint64_t *seed, uint32_t count)
{
	return random_below(seed, count) == 0;
}

/* Words, and what would start or end another kind of token. It has no quote, backslash, dollar or comment's end. */
static const char *secret_piece(struct generator *g)
{
	return PICK(&g->data, "zz", "zz", "Zz zz", " zz ", " ", ", zz", " and zz ", " or zz = 7", " FROM zz ", "777",
		    "zz@zz.zz", " (zz) ", ") zz", "; zz", " -- zz", " # zz", "?", "%", "\xe2\x82\xac ");
}

static void add_comment_text(struct generator *g, bool has_quotes)
{
	for (uint32_t left = 1 + random_below(&g->data, 3); left; left--)
		add(&g->sql, has_quotes && one_in(&g->data, 5) ? PICK(&g->data, "zz='zz'", "\"zz\"", "$$", "`")
							       : secret_piece(g));
}

static void add_gap(struct generator *g)
{
	add(&g->sql, PICK(&g->data, " ", " ", " ", "  ", "\n\t", "\r\n"));
	if (!one_in(&g->data, 12))
		return;
	if (one_in(&g->data, 3)) {
		add(&g->sql, g->dialect == RBP_MYSQL && one_in(&g->data, 2) ? "#" : "-- ");
		add_comment_text(g, g->is_hard);
		add(&g->sql, "\n");
		return;
	}
	add(&g->sql, "/* ");
	if (g->dialect == RBP_POSTGRES && one_in(&g->data, 3))
		add(&g->sql, "/* zz */");
	add_comment_text(g, true);
	add(&g->sql, " */ ");
	if (g->is_hard && g->dialect == RBP_MYSQL && one_in(&g->data, 3))
		add(&g->sql, "/*!99999 'zz */ /*M!999999 zz' */ ");
}

/* Any space in it may become other white space, or a comment. A name in double quotes gets the dialect's. */
static void add_code(struct generator *g, const char *code)
{
	for (; *code; code++) {
		char byte[2] = { *code == '"' && g->dialect == RBP_MYSQL ? '`' : *code };

		add(&g->mask, byte);
		if (*code == ' ')
			add_gap(g);
		else
			add(&g->sql, byte);
	}
}

static void add_quote_in_string(struct generator *g, const char *quote, bool may_use_backslash)
{
	if (!g->forgets_to_escape || *quote != '\'') {
		add(&g->sql, may_use_backslash && one_in(&g->data, 2) ? "\\" : quote);
		add(&g->sql, quote);
		return;
	}
	/* Two of these could make valid SQL, as in an injection. No reader could tell that from a query. */
	add(&g->sql, PICK(&g->data, "zz'", "zz'z", "zz 'zz"));
	g->forgets_to_escape = false;
}

static void add_string(struct generator *g, const char *prefix, const char *quote)
{
	bool is_sure = *prefix == 'E' || g->dialect == RBP_SQLITE;
	bool escapes = g->dialect != RBP_SQLITE && (is_sure || g->backslash_escapes);

	add(&g->sql, prefix);
	add(&g->sql, quote);
	g->has_double_quoted_string |= *quote == '"';
	for (uint32_t left = random_below(&g->data, 5); left; left--) {
		uint32_t kind = random_below(&g->data, 10);

		if (kind == 0)
			add_quote_in_string(g, quote, escapes && (is_sure || g->is_hard));
		else if (kind == 1)
			add(&g->sql, escapes ? "\\\\" : is_sure || g->is_hard ? "\\" : "\\z");
		else if (kind == 2 && g->is_hard && g->dialect != RBP_SQLITE)
			add(&g->sql, "\x95\\"); /* one character of Shift-JIS */
		else if (kind == 3)
			add(&g->sql, PICK(&g->data, "/*", "*/", "$$", "`", "\n", "]"));
		else if (kind == 4 && *quote == '\'')
			add(&g->sql, "\"");
		else
			add(&g->sql, secret_piece(g));
	}
	add(&g->sql, quote);
}

static void add_literal_of_dialect(struct generator *g)
{
	uint32_t kind = random_below(&g->data, 4);

	if (g->dialect == RBP_POSTGRES && kind == 0) {
		const char *tag = PICK(&g->data, "$$", "$zz$");

		add(&g->sql, tag);
		add(&g->sql, secret_piece(g));
		add(&g->sql, PICK(&g->data, "'zz", "$z$ zz", "\\", "\"", "zz"));
		add(&g->sql, tag);
	} else if (g->dialect == RBP_POSTGRES && kind == 1) {
		add(&g->sql, PICK(&g->data, "U&'zz\\0077'", "B'01'", "$7"));
	} else if (g->dialect == RBP_POSTGRES) {
		add_string(g, kind == 2 ? "E" : "N", "'");
	} else if (g->dialect == RBP_SQLITE && kind == 0) {
		g->has_double_quoted_string = true;
		add(&g->sql, "\"zz\"");
	} else if (kind < 2) {
		add_string(g, "", "\"");
	} else if (g->dialect == RBP_MYSQL && kind == 2) {
		add_string(g, PICK(&g->data, "N", "_utf8mb4", "_binary"), "'");
	} else {
		add(&g->sql, g->dialect == RBP_MYSQL ? PICK(&g->data, "b'01'", "0b01", "0x77")
						     : PICK(&g->data, "?7", ":name", "0x77"));
	}
}

static void add_literal(struct generator *g)
{
	uint32_t kind = random_below(&g->data, 3);

	add(&g->mask, "?");
	if (kind == 0)
		add(&g->sql, PICK(&g->data, "7", "-777", "+7", "7.7", ".7", "7.", "7e7", "-7.7E-7", "x'77'", "TRUE",
				  "false", "NULL"));
	else if (kind == 1)
		add_literal_of_dialect(g);
	else
		add_string(g, "", "'");
}

static void add_pair(struct generator *g)
{
	add_code(g, "(");
	add_literal(g);
	add_code(g, ", ");
	add_literal(g);
	add_code(g, ")");
}

/* The mask has only its first item. */
static void add_list(struct generator *g, void (*add_item)(struct generator *))
{
	add_item(g);
	size_t size = g->mask.size;

	for (uint32_t left = random_below(&g->data, 4); left; left--) {
		add_code(g, ", ");
		add_item(g);
	}
	g->mask.bytes[g->mask.size = size] = 0;
}

static void add_condition(struct generator *g, unsigned int depth)
{
	switch (random_below(&g->shape, depth < 2 ? 7 : 4)) {
	case 0:
		add_code(g, PICK(&g->shape, "\"users\".\"name\" = ", "name LIKE ", "age<", "age - "));
		add_literal(g);
		break;
	case 1:
		add_code(g, "name IN (");
		add_list(g, add_literal);
		add_code(g, ")");
		break;
	case 2:
		add_code(g, "(name, age) IN (");
		add_list(g, add_pair);
		add_code(g, ")");
		break;
	case 3:
		add_code(g, "age BETWEEN ");
		add_literal(g);
		add_code(g, " AND COALESCE");
		add_pair(g);
		break;
	case 4:
		add_code(g, "EXISTS (SELECT * FROM teams WHERE ");
		add_condition(g, depth + 1);
		add_code(g, ")");
		break;
	default:
		add_condition(g, depth + 1);
		add_code(g, PICK(&g->shape, " AND ", " OR "));
		add_condition(g, depth + 1);
	}
}

/* Returns its operation. */
static const char *add_statement(struct generator *g)
{
	switch (random_below(&g->shape, 5)) {
	case 0:
		add_code(g, "INSERT INTO \"users\" (\"name\", age) VALUES ");
		add_list(g, add_pair);
		return "INSERT users";
	case 1:
		add_code(g, "UPDATE \"users\" SET \"name\" = ");
		add_literal(g);
		add_code(g, " WHERE ");
		add_condition(g, 0);
		return "UPDATE users";
	case 2:
		add_code(g, "DELETE FROM users WHERE ");
		add_condition(g, 0);
		return "DELETE users";
	case 3:
		add_code(g, "WITH found AS (SELECT ");
		add_literal(g);
		add_code(g, " FROM users WHERE ");
		add_condition(g, 1);
		add_code(g, ") SELECT * FROM found");
		return "SELECT users";
	default:
		add_code(g, "SELECT ");
		add_literal(g);
		add_code(g, ", ");
		add_condition(g, 1);
		add_code(g, " FROM \"users\" WHERE ");
		add_condition(g, 1);
		return "SELECT users";
	}
}

static const char *generate(struct generator *g, uint32_t number)
{
	g->dialect = RBP_POSTGRES + number % 3;
	g->shape += number / 12; /* so each shape comes four times in each dialect */
	g->data += number;
	g->backslash_escapes = one_in(&g->data, 2);
	add_gap(g);
	const char *operation = add_statement(g);

	add_gap(g);
	return operation;
}

static void expect_no_secret(const struct text *text, size_t size, enum rbp_dependency dialect)
{
	struct rbp_sql sql = { text->bytes, size, size < text->size, dialect };
	RBP_CLEANUP(rbp_free) char *operation = rbp_sql_operation(&sql);
	RBP_CLEANUP(rbp_free) char *mask = rbp_sql_mask(&sql);
	const char *leak = operation && strpbrk(operation, SECRET_BYTES) ? operation : mask;

	EXPECT(!strpbrk(leak, SECRET_BYTES), "%zu of %zu bytes, as %s:\n%s\ngive\n%s", size, text->size,
	       rbp_dependency_names[dialect], text->bytes, leak);
}

static void expect_no_secret_when_cut(struct generator *g, enum rbp_dependency dialect)
{
	expect_no_secret(&g->sql, g->sql.size, dialect);
	for (int cuts = 0; cuts < 8; cuts++)
		expect_no_secret(&g->sql, random_below(&g->data, g->sql.size), dialect);
}

/* The expected mask depends only on the shape, so this also shows that like statements have one text. */
TEST(a_mask_has_all_the_code_and_nothing_else)
{
	for (uint32_t number = 0; number < STATEMENTS; number++) {
		struct generator g = { .shape = 1, .data = 1 };
		const char *expected = generate(&g, number);
		struct rbp_sql sql = { g.sql.bytes, g.sql.size, false, g.dialect };
		RBP_CLEANUP(rbp_free) char *operation = rbp_sql_operation(&sql);
		RBP_CLEANUP(rbp_free) char *mask = rbp_sql_mask(&sql);

		EXPECT(operation && strcmp(operation, expected) == 0, "%s\ngives %s", sql.text, operation);
		EXPECT(strcmp(mask, g.mask.bytes) == 0, "%s\ngives %s\n  not %s", sql.text, mask, g.mask.bytes);
	}
}

TEST(no_secret_gets_out_at_any_cut_in_any_setting_or_encoding)
{
	for (uint32_t number = 0; number < STATEMENTS; number++) {
		struct generator g = { .shape = 2, .data = 2, .is_hard = true };

		generate(&g, number);
		expect_no_secret_when_cut(&g, g.dialect);
		for (size_t size = 0; number % 10 == 0 && size < g.sql.size; size++)
			expect_no_secret(&g.sql, size, g.dialect);
	}
}

TEST(no_secret_gets_out_past_an_apostrophe_that_was_not_escaped)
{
	for (uint32_t number = 0; number < STATEMENTS; number++) {
		struct generator g = { .shape = 3, .data = 3, .is_hard = number % 2, .forgets_to_escape = true };

		generate(&g, number);
		expect_no_secret_when_cut(&g, g.dialect);
	}
}

TEST(no_secret_gets_out_in_the_wrong_dialect)
{
	for (uint32_t number = 0; number < STATEMENTS; number++) {
		struct generator g = { .shape = 4, .data = 4, .is_hard = number % 2 };

		generate(&g, number);
		expect_no_secret_when_cut(&g, RBP_OTHER_DEPENDENCY);
		/* To PostgreSQL, a word in double quotes is a name. */
		for (enum rbp_dependency dialect = RBP_POSTGRES; dialect <= RBP_SQLITE; dialect++)
			if (dialect != g.dialect && (dialect != RBP_POSTGRES || !g.has_double_quoted_string))
				expect_no_secret_when_cut(&g, dialect);
	}
}

TEST(no_secret_gets_out_of_a_corrupted_statement)
{
	for (uint32_t number = 0; number < STATEMENTS; number++) {
		struct generator g = { .shape = 5, .data = 5 };

		generate(&g, number);
		for (int tries = 0; tries < 8; tries++) {
			char *at = g.sql.bytes + random_below(&g.data, g.sql.size), was = *at;

			/* Without one of a comment's marks, the text can be another valid statement. */
			if (strchr("/*\n", was))
				continue;
			*at = *PICK(&g.data, "'", "\"", "\\", "\x01", "\x95", "\xff", "");
			expect_no_secret(&g.sql, g.sql.size, g.dialect);
			*at = was;
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mask_has_all_the_code_and_nothing_else),
		cmocka_unit_test(no_secret_gets_out_at_any_cut_in_any_setting_or_encoding),
		cmocka_unit_test(no_secret_gets_out_past_an_apostrophe_that_was_not_escaped),
		cmocka_unit_test(no_secret_gets_out_in_the_wrong_dialect),
		cmocka_unit_test(no_secret_gets_out_of_a_corrupted_statement),
	};

	return cmocka_run_group_tests_name("requests_sql_property", tests, NULL, NULL);
}
