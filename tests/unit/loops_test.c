#include "features/memory/account/loops.h"

#include <math.h>

#include "support.h"

#define COUNT 300
#define PAGE 1638
#define FEW ((struct rbp_site){ 1, 7 })
#define MANY ((struct rbp_site){ 2, 7 })

static struct rbp_weighed samples[COUNT];
static double missed_weight;

/* Of a loop whose every third object is FEW. */
static struct rbp_site site_of(uint64_t number)
{
	return number % 3 ? MANY : FEW;
}

static struct rbp_loop loop_from(uint64_t number)
{
	struct rbp_loop loop = { .number = number };
	struct rbp_site run[32];

	for (size_t i = 0; i < ARRAY_SIZE(run); i++)
		run[i] = i % 5 == 4 ? (struct rbp_site){ 0 } : site_of(number + i);
	assert_true(rbp_loop_find(run, ARRAY_SIZE(run), &loop));
	return loop;
}

static void take_empty_pages(void)
{
	for (uint64_t i = 0; i < COUNT; i++)
		samples[i] = (struct rbp_weighed){ 1 + i * PAGE, PAGE, site_of(1 + i * PAGE), false };
	missed_weight = 0;
}

static void note_missed(void *loop, size_t turn_index, size_t sample, double weight)
{
	assert_int_equal(((struct rbp_loop *)loop)->sites.items[turn_index].stack, FEW.stack);
	assert_in_range(sample, 0, COUNT - 1);
	missed_weight += weight;
}

static double weight_of(size_t first, size_t end)
{
	double sum = 0;

	for (size_t i = first; i < end; i++)
		sum += samples[i].weight;
	return sum;
}

TEST(refills_at_a_fixed_distance_are_in_step_and_those_at_random_ones_are_not)
{
	uint64_t seed = 1;

	take_empty_pages();
	assert_true(rbp_loops_in_step(samples, COUNT));
	for (size_t i = 1; i < COUNT; i++)
		samples[i].number = samples[i - 1].number + 1 + random_below(&seed, PAGE);
	assert_false(rbp_loops_in_step(samples, COUNT));
	assert_false(rbp_loops_in_step(samples, 0));
}

TEST(a_run_with_gaps_shows_its_loop_and_a_random_one_shows_none)
{
	struct rbp_loop loop = loop_from(1000), none = { 0 };
	struct rbp_site run[128];
	uint64_t seed = 1;

	assert_int_equal(loop.sites.count, 3);
	for (size_t i = 0; i < 3; i++)
		assert_int_equal(loop.sites.items[i].stack, site_of(1000 + i).stack);
	for (size_t i = 0; i < ARRAY_SIZE(run); i++)
		run[i] = site_of(random_below(&seed, 3));
	assert_false(rbp_loop_find(run, ARRAY_SIZE(run), &none));
	RBP_VEC_FREE(&loop.sites);
}

TEST(a_line_that_no_refill_fell_on_gets_its_third)
{
	struct rbp_loop loop = loop_from(1000);

	take_empty_pages();
	rbp_loop_share(&loop, samples, COUNT, note_missed, &loop);
	assert_true(fabs(missed_weight - COUNT * PAGE / 3.0) < 1);
	assert_true(fabs(weight_of(0, COUNT) - COUNT * PAGE * 2 / 3.0) < 1);
	RBP_VEC_FREE(&loop.sites);
}

TEST(other_code_after_the_loop_keeps_its_weight)
{
	struct rbp_loop loop = loop_from(1000);

	take_empty_pages();
	for (size_t i = 200; i < COUNT; i++)
		samples[i].site.stack = 3;
	assert_false(rbp_loop_fits(&loop, samples, COUNT));
	rbp_loop_share(&loop, samples, COUNT, note_missed, &loop);
	assert_true(fabs(missed_weight - 200 * PAGE / 3.0) < 1);
	assert_true(fabs(weight_of(200, COUNT) - 100 * PAGE) < 1);
	RBP_VEC_FREE(&loop.sites);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(refills_at_a_fixed_distance_are_in_step_and_those_at_random_ones_are_not),
		cmocka_unit_test(a_run_with_gaps_shows_its_loop_and_a_random_one_shows_none),
		cmocka_unit_test(a_line_that_no_refill_fell_on_gets_its_third),
		cmocka_unit_test(other_code_after_the_loop_keeps_its_weight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
