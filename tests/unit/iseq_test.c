#include "ruby/frames/iseq.h"

#include "support.h"

TEST(a_pc_is_on_the_line_of_the_instruction_before_it)
{
	static const struct rbp_line lines[] = { { 0, 10 }, { 4, 12 }, { 5, 11 }, { 60, -1 } };
	static const int32_t cases[][2] = { { 0, 10 }, { 1, 10 },  { 4, 10 },  { 5, 12 },
					    { 6, 11 }, { 60, 11 }, { 61, -1 }, { 9999, -1 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(rbp_line_at(lines, ARRAY_SIZE(lines), cases[i][0]), cases[i][1]);
	assert_int_equal(rbp_line_at(lines, 1, 61), 10);
	assert_int_equal(rbp_line_at(NULL, 0, 61), 0);
}

TEST(only_a_templates_generated_suffix_is_cut)
{
	static const char *const cases[][3] = {
		{ "_app_views_index_html_erb__123_456", "index.html.erb", "_app_views_index_html_erb" },
		{ "_app_views_index_html_erb___123_456", "index.html.erb", "_app_views_index_html_erb" },
		{ "_app_views_404_html_haml__1_2", "404.html.haml", "_app_views_404_html_haml" },
		{ "step__1_2", "shop.rb", "step__1_2" },
		{ "step_1_2", "index.erb", "step_1_2" },
		{ "step__12", "index.erb", "step__12" },
		{ "step__1_", "index.erb", "step__1_" },
		{ "__1_2", "index.erb", "__1_2" },
		{ "123", "index.erb", "123" },
		{ "", "index.erb", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_free) char *label = rbp_format("%s", cases[i][0]);

		rbp_trim_template_suffix(label, cases[i][1]);
		assert_string_equal(label, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pc_is_on_the_line_of_the_instruction_before_it),
		cmocka_unit_test(only_a_templates_generated_suffix_is_cut),
	};

	return cmocka_run_group_tests_name("iseq", tests, NULL, NULL);
}
