#include "profile/statistics.h"
#include "profile/window.h"
#include "support.h"

#define PERIODS 400

/* Period n has n in a stack that all share, and 1 in a stack of its own. */
static struct rbp_profile *period_of(int64_t n)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_format("own %d", (int)n);
	struct rbp_profile *period = rbp_profile_new();

	rbp_type_add(period, RBP_TYPE_CPU);
	period->start_ns = 10 * n;
	period->duration_ns = 10;
	*rbp_profile_sample(period, rbp_profile_push_name(period, 0, "shared"), 0) = n;
	*rbp_profile_sample(period, rbp_profile_push_name(period, 0, name), 0) = 1;
	add_comment(period, "#ticks=%d", (int)n);
	return period;
}

static void check_sum(const struct rbp_profile *sum, int64_t first, int64_t last)
{
	int64_t count = last - first + 1, shared = 0, own = 0;

	for (uint32_t i = 0; i < sum->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(sum, i);
		const char *name = rbp_profile_leaf_name(sum, sample->key.stack);

		if (rbp_starts_with(name, "own "))
			assert_int_equal(sample->values[0], atoi(name + 4) >= first);
		*(rbp_starts_with(name, "own ") ? &own : &shared) += sample->values[0];
	}
	assert_int_equal(own, count);
	assert_int_equal(shared, (first + last) * count / 2);
	assert_int_equal(rbp_stat_number(sum, RBP_STAT_TICKS), shared);
	assert_int_equal(sum->start_ns, 10 * first);
	assert_int_equal(sum->duration_ns, 10 * count);
	assert_in_range(sum->samples.count, 1, 2 * count + 1);
}

static void the_sum_is_of_the_last_periods_through_pauses_and_new_lengths(void **state)
{
	RBP_CLEANUP(rbp_window_clear) struct rbp_window window = { 0 };

	(void)state;
	assert_null(rbp_window_sum(&window, 10));
	for (int64_t n = 1; n <= PERIODS; n++) {
		int64_t length = n < 40 ? 10 : n < 300 ? RBP_MAX_WINDOW : n < 310 ? 1 : 10;
		bool paused = (n > 24 && n < 28) || (n > 170 && n < 175) || (n > 320 && n < 390);

		rbp_window_add(&window, period_of(n));
		if (!paused)
			check_sum(rbp_window_sum(&window, length), RBP_MAX(n - length + 1, 1), n);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_sum_is_of_the_last_periods_through_pauses_and_new_lengths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
