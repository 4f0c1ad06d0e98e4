/* When an allocation probe goes into windows. A hit costs 3.5 us, or 9 us where the kernel steps over a store. */
#include "features/memory/probes/pacing.h"

#include <math.h>

#include "unit/support.h"

#define LIMIT 0.02
#define STEP_MS 100

static struct rbp_pacing pacing;
static uint64_t now;

static void begin(void)
{
	pacing = (struct rbp_pacing){ 0 };
	now = RBP_SECOND;
	rbp_pacing_update(&pacing, 0, RBP_JUMP_TRAP_NS, now, LIMIT);
}

static struct rbp_pace hit(double per_second, uint64_t trap_ns, uint32_t ms)
{
	struct rbp_pace pace = { 0 };

	for (uint32_t done = 0; done < ms; done += STEP_MS)
		pace = rbp_pacing_update(&pacing, per_second * STEP_MS / 1000, trap_ns, now += STEP_MS * RBP_MS, LIMIT);
	return pace;
}

static bool is(double value, double expected)
{
	return fabs(value - expected) <= 1e-9 * expected;
}

TEST(traps_over_45_percent_of_the_limit_go_into_windows_that_cost_30_percent)
{
	static const struct {
		double per_second;
		uint64_t trap_ns;
		double duty;
	} cases[] = {
		{ 0, RBP_JUMP_TRAP_NS, 1 },
		{ 2550, RBP_JUMP_TRAP_NS, 1 },
		{ 2600, RBP_JUMP_TRAP_NS, 0.006 / 0.0091 },
		{ 100000, RBP_JUMP_TRAP_NS, 0.006 / 0.35 },
		{ 990, RBP_STEPPED_TRAP_NS, 1 },
		{ 2000, RBP_STEPPED_TRAP_NS, 0.006 / 0.018 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		begin();
		double duty = hit(cases[i].per_second, cases[i].trap_ns, 200000).duty;

		EXPECT(is(duty, cases[i].duty), "%g hits a second: a duty of %g", cases[i].per_second, duty);
	}
}

/* At 6,000 hits a second, each 100 ms costs 1.2 ms more than their share. One second's share is 9 ms. */
TEST(a_burst_may_overdraw_by_one_seconds_share_which_quiet_time_pays_back)
{
	begin();
	for (int burst = 0; burst < 3; burst++) {
		assert_true(hit(6000, RBP_JUMP_TRAP_NS, 700).duty == 1);
		hit(0, RBP_JUMP_TRAP_NS, 1000);
	}
	assert_true(is(hit(6000, RBP_JUMP_TRAP_NS, 800).duty, 0.006 / 0.021));
}

TEST(windows_outlast_a_short_lull_and_end_with_a_long_one)
{
	begin();
	hit(100000, RBP_JUMP_TRAP_NS, 1000);
	assert_true(is(hit(0, RBP_JUMP_TRAP_NS, 500).duty, 0.006 / (0.35 / M_E)));
	assert_true(hit(0, RBP_JUMP_TRAP_NS, 600).duty == 1);
}

/* A window costs 150 us and has 15% of the limit; a walk costs 15 us and has 30%. */
TEST(the_limit_sets_the_rates_of_windows_and_walks_within_bounds)
{
	static const struct {
		double limit, cycle_ms, walk_interval_ms;
		uint64_t most_hits;
	} cases[] = {
		{ 0.02, 50, 2.5, 2829 },
		{ 0.002, 500, 25, 283 },
		{ 1, 20, 0.05, 141429 },
		{ 0.0001, 2000, 100, 15 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rbp_pace pace =
			rbp_pacing_update(&(struct rbp_pacing){ 0 }, 0, RBP_JUMP_TRAP_NS, RBP_SECOND, cases[i].limit);

		assert_in_range(llround(cases[i].cycle_ms * RBP_MS) - pace.cycle_ns, 0, 1);
		assert_in_range(llround(cases[i].walk_interval_ms * RBP_MS) - pace.walk_interval_ns, 0, 1);
		assert_int_equal(pace.most_hits, cases[i].most_hits);
	}
}

TEST(a_probe_needs_the_limit_at_which_it_could_stay_and_no_more_than_all)
{
	begin();
	hit(900, RBP_JUMP_TRAP_NS, 100);
	assert_true(is(rbp_pacing_need(&pacing, LIMIT), 0.007));
	hit(100000, RBP_JUMP_TRAP_NS, 100);
	assert_true(rbp_pacing_need(&pacing, LIMIT) == LIMIT);
}

TEST(in_windows_the_rate_of_refills_comes_from_the_count_of_objects_and_not_from_the_hits)
{
	struct rbp_refill_pacing refills = { .pacing.last_ns = RBP_SECOND };
	struct rbp_alloc_totals totals = { .counts = { 4000000 }, .hits = { 1000, 9000 }, .pages = 100 };
	const struct rbp_allocator allocator = { 0 };

	totals.page_objects = 400 * totals.pages;
	struct rbp_pace pace = rbp_refill_pacing_update(&refills, &allocator, &totals, 2 * RBP_SECOND, LIMIT);

	assert_true(is(pace.duty, 0.006 / 0.035));
	assert_int_equal(pace.busiest_site, 1);

	totals.counts[0] += 400 * 15000;
	totals.counts[2] += 400 * 5000;
	pace = rbp_refill_pacing_update(&refills, &allocator, &totals, 3 * RBP_SECOND, LIMIT);
	assert_true(is(pace.duty, 0.006 / 0.07));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(traps_over_45_percent_of_the_limit_go_into_windows_that_cost_30_percent),
		cmocka_unit_test(a_burst_may_overdraw_by_one_seconds_share_which_quiet_time_pays_back),
		cmocka_unit_test(windows_outlast_a_short_lull_and_end_with_a_long_one),
		cmocka_unit_test(the_limit_sets_the_rates_of_windows_and_walks_within_bounds),
		cmocka_unit_test(a_probe_needs_the_limit_at_which_it_could_stay_and_no_more_than_all),
		cmocka_unit_test(in_windows_the_rate_of_refills_comes_from_the_count_of_objects_and_not_from_the_hits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
