#include "base/units.h"

#include "support.h"

struct parse_case {
	const char *text;
	int ret;
	uint64_t value;
};

static void check_parser(int (*parse)(const char *, uint64_t *), const struct parse_case *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t value = 0;
		int ret = parse(cases[i].text, &value);

		EXPECT(ret == cases[i].ret && value == cases[i].value, "'%s': got %d and %" PRIu64, cases[i].text, ret,
		       value);
	}
}

TEST(a_duration_is_positive_and_at_most_a_year)
{
	static const struct parse_case cases[] = {
		{ "30", 0, 30 * RBP_SECOND },
		{ "250ms", 0, 250 * RBP_MS },
		{ "1.5m", 0, 90 * RBP_SECOND },
		{ ".25s", 0, 250 * RBP_MS },
		{ "100us", 0, 100 * RBP_US },
		{ "2 H", 0, 7200 * RBP_SECOND },
		{ "4.35ms", 0, 4350 * RBP_US },
		{ "366d", 0, 31622400 * RBP_SECOND },
		{ "367d", -ERANGE, 0 },
		{ "0", -ERANGE, 0 },
		{ "0.0001us", -ERANGE, 0 },
		{ "", -EINVAL, 0 },
		{ ".", -EINVAL, 0 },
		{ "-1s", -EINVAL, 0 },
		{ "1e3", -EINVAL, 0 },
		{ "0x10", -EINVAL, 0 },
		{ "inf", -EINVAL, 0 },
		{ "1.2.3", -EINVAL, 0 },
		{ "1m30s", -EINVAL, 0 },
	};

	check_parser(rbp_duration_parse, cases, ARRAY_SIZE(cases));
}

TEST(sizes_go_by_powers_of_1024)
{
	static const struct parse_case cases[] = {
		{ "4096", 0, 4096 },	     { "64K", 0, 65536 },   { "2mb", 0, 2097152 },
		{ "1.5GiB", 0, 1610612736 }, { "0.5", -ERANGE, 0 }, { "9999999999G", -ERANGE, 0 },
		{ "1T", -EINVAL, 0 },	     { "K", -EINVAL, 0 },
	};

	check_parser(rbp_size_parse, cases, ARRAY_SIZE(cases));
}

static int parse_one_to_99(const char *text, uint64_t *value)
{
	return rbp_integer_parse(text, 1, 99, value);
}

TEST(an_integer_is_only_digits_within_its_bounds)
{
	static const struct parse_case cases[] = {
		{ "1", 0, 1 },	       { "99", 0, 99 },	      { "010", 0, 10 },
		{ "0", -ERANGE, 0 },   { "100", -ERANGE, 0 }, { "18446744073709551617", -ERANGE, 0 },
		{ "", -EINVAL, 0 },    { "+1", -EINVAL, 0 },  { " 1", -EINVAL, 0 },
		{ "1.0", -EINVAL, 0 },
	};

	check_parser(parse_one_to_99, cases, ARRAY_SIZE(cases));
}

static int parse_hundredths(const char *text, uint64_t *value)
{
	double percent = 0;
	int ret = rbp_percent_parse(text, &percent);

	*value = (uint64_t)(100 * percent);
	return ret;
}

TEST(a_percentage_is_above_zero_and_at_most_100)
{
	static const struct parse_case cases[] = {
		{ "2", 0, 200 },	 { "0.5%", 0, 50 },    { "100%", 0, 10000 },
		{ "100.1", -ERANGE, 0 }, { "0%", -ERANGE, 0 }, { "%", -EINVAL, 0 },
	};

	check_parser(parse_hundredths, cases, ARRAY_SIZE(cases));
}

TEST(figures_read_as_people_write_them)
{
	static const struct {
		struct rbp_figure (*spell)(uint64_t);
		uint64_t value;
		const char *text;
	} cases[] = {
		{ rbp_count_text, 0, "0" },
		{ rbp_count_text, 999, "999" },
		{ rbp_count_text, 1000, "1,000" },
		{ rbp_count_text, UINT64_MAX, "18,446,744,073,709,551,615" },
		{ rbp_duration_text, 0, "0 ns" },
		{ rbp_duration_text, 12340, "12.3 us" },
		{ rbp_duration_text, 340 * RBP_MS, "340 ms" },
		{ rbp_duration_text, 1250 * RBP_MS, "1.25 s" },
		{ rbp_duration_text, 3600 * RBP_SECOND, "3600 s" },
		{ rbp_size_text, 999, "999 B" },
		{ rbp_size_text, 31000000, "31.0 MB" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rbp_figure figure = cases[i].spell(cases[i].value);

		assert_string_equal(figure.text, cases[i].text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_duration_is_positive_and_at_most_a_year),
		cmocka_unit_test(sizes_go_by_powers_of_1024),
		cmocka_unit_test(an_integer_is_only_digits_within_its_bounds),
		cmocka_unit_test(a_percentage_is_above_zero_and_at_most_100),
		cmocka_unit_test(figures_read_as_people_write_them),
	};

	return cmocka_run_group_tests_name("units", tests, NULL, NULL);
}
