#include "support.h"
#include "ui/summary.h"

static void add(struct rbp_profile *profile, const char *thread, int64_t ms)
{
	struct rbp_labels labels = { .count = 0 };

	rbp_label_add_text(profile, &labels, RBP_LABEL_STATE, rbp_state_names[RBP_RUNNING]);
	rbp_label_add_text(profile, &labels, RBP_LABEL_THREAD_NAME, thread);
	int64_t *values = rbp_profile_sample(profile, stack_of(profile, "work"), rbp_profile_labels(profile, &labels));

	values[0] = ms * (int64_t)RBP_MS;
	values[1] = ms;
}

TEST(tables_line_up_whatever_the_width_of_a_character)
{
	static const char *const tables[] = {
		"thread                  busy s    cpu\n"
		"注文を処理するワーカー   0.300  0.300\n"
		"cafe\u0301                     0.200  0.200\n"
		"plain                    0.100  0.100\n",

		"    個数   self  total  method\n"
		"     600 100.0% 100.0%  work\n",
	};
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new();

	rbp_type_add(profile, RBP_TYPE_WALL);
	rbp_profile_add_type(profile, "個数", "count");
	add(profile, "注文を処理するワーカー", 300);
	add(profile, "cafe\u0301", 200);
	add(profile, "plain", 100);
	RBP_CLEANUP(rbp_summary_free) struct rbp_summary *summary = rbp_summary_new(profile, 1, false);
	RBP_CLEANUP(rbp_free) char *text = rbp_summary_plain_text(summary);

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		EXPECT_CONTAINS(text, tables[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_line_up_whatever_the_width_of_a_character),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
