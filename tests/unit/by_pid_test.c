#include "proc/by_pid.h"

#include <unistd.h>

#include "support.h"

#define TO_THE_START " S 4 5 6 7 -1 9 10 11 12 13 14 15 16 17 18 -19 20 21 22"

TEST(a_name_cannot_forge_the_fields_after_it)
{
	struct rbp_proc_stat stat;

	assert_true(rbp_proc_stat_parse("1 (a) R 9 (b)" TO_THE_START " 23 24 25 26 27 28 29\n", &stat));
	assert_string_equal(stat.name, "a) R 9 (b");
	assert_int_equal(stat.parent, 4);
	assert_int_equal(stat.start_ticks, 22);
	assert_int_equal(stat.code_end, 27);
	assert_int_equal(stat.stack_start, 28);
}

TEST(a_line_needs_its_name_and_start_time)
{
	static const char *const cases[] = { "", "1 (a", "1 a)" TO_THE_START, "1 )(" TO_THE_START, "1 (a) S 4 5" };
	struct rbp_proc_stat stat;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT(!rbp_proc_stat_parse(cases[i], &stat) && !stat.start_ticks, "accepted '%s'", cases[i]);
	assert_true(rbp_proc_stat_parse("1 ()" TO_THE_START, &stat));
	assert_int_equal(stat.stack_start, 0);
}

TEST(a_thread_is_killed_from_when_the_signal_is_sent)
{
	static const struct {
		const char *flags, *pending;
		bool is_killed;
	} cases[] = { { "4194368", "0", false },
		      { "4194368", "16384", false },
		      { "4194368", "256", true },
		      { "4195392", "0", true } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_free)
		char *text = rbp_format(
			"1 (a) R 4 5 6 7 -1 %s 10 11 12 13 14 15 16 17 18 -19 20 21 22 23 24 25 26 27 28 29 30 %s 32\n",
			cases[i].flags, cases[i].pending);
		struct rbp_proc_stat stat;

		assert_true(rbp_proc_stat_parse(text, &stat));
		assert_int_equal(stat.is_killed, cases[i].is_killed);
	}
}

TEST(it_knows_this_process_and_none_that_is_gone)
{
	char link[64] = "";
	uid_t user;

	assert_int_equal(rbp_proc_stat(getpid()).parent, getppid());
	assert_true(rbp_proc_effective_user(getpid(), &user));
	assert_int_equal(user, geteuid());
	assert_true(readlink("/proc/self/ns/net", link, sizeof(link) - 1) > 0);
	assert_true(rbp_proc_is_in_namespace(getpid(), link));
	assert_false(rbp_proc_is_in_namespace(getpid(), "net:[1]"));

	assert_int_equal(rbp_proc_stat(INT32_MAX).start_ticks, 0);
	assert_false(rbp_proc_effective_user(INT32_MAX, &user));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_cannot_forge_the_fields_after_it),
		cmocka_unit_test(a_line_needs_its_name_and_start_time),
		cmocka_unit_test(a_thread_is_killed_from_when_the_signal_is_sent),
		cmocka_unit_test(it_knows_this_process_and_none_that_is_gone),
	};

	return cmocka_run_group_tests_name("by_pid", tests, NULL, NULL);
}
