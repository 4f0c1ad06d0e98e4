#include <math.h>

#include "features/memory/account/weights.h"
#include "support.h"

#define COUNT RBP_WEIGHTS_BATCH

static struct rbp_weighed samples[COUNT];

/* Each weighs the objects up to the next, as at a refill. */
static void take_pages(const uint32_t *slots, size_t kinds)
{
	for (uint64_t i = 0, number = 0; i < COUNT; i++) {
		uint32_t objects = slots[i % kinds];

		samples[i] = (struct rbp_weighed){ .number = number, .weight = objects };
		number += objects;
	}
}

static void correct(size_t count)
{
	rbp_weights_fit(samples, count);
	rbp_weights_even_out(samples, count);
}

static double weight_of(size_t first, size_t end)
{
	double sum = 0;

	for (size_t i = first; i < end; i++)
		sum += samples[i].weight;
	return sum;
}

static double share_of_line(uint32_t line, uint32_t lines)
{
	double sum = 0;

	for (size_t i = 0; i < COUNT; i++)
		sum += samples[i].number % lines == line ? samples[i].weight : 0;
	return sum / weight_of(0, COUNT);
}

TEST(the_lines_of_a_loop_that_keeps_step_get_equal_shares)
{
	take_pages((const uint32_t[]){ 1638, 1638, 1637, 1637, 1637 }, 5);
	double before = weight_of(0, COUNT);

	assert_true(share_of_line(0, 3) > 0.55);
	correct(COUNT);
	for (uint32_t line = 0; line < 3; line++)
		EXPECT(fabs(share_of_line(line, 3) - 1.0 / 3) < 0.001, "line %u has %f", line, share_of_line(line, 3));
	assert_true(fabs(weight_of(0, COUNT) - before) < 1);
}

TEST(remainders_that_come_in_long_runs_keep_their_weights)
{
	take_pages((const uint32_t[]){ 420 }, 1);
	for (size_t i = COUNT - 100; i < COUNT; i++)
		samples[i].number++;
	correct(COUNT);
	assert_true(fabs(weight_of(COUNT - 100, COUNT) - 42000) < 10);
}

TEST(a_phase_of_full_pages_keeps_its_weight_beside_one_of_odd_pages)
{
	for (uint64_t i = 0, number = 0; i < COUNT; i++) {
		uint32_t objects = i < COUNT / 2 ? 1638 : 401;

		samples[i] = (struct rbp_weighed){ .number = number, .weight = objects };
		number += objects;
	}
	correct(COUNT);
	assert_true(fabs(weight_of(0, COUNT / 2) - 1638.0 * COUNT / 2) < 1);
}

TEST(lucky_windows_are_fitted_to_the_count_and_a_missed_burst_is_not)
{
	take_pages((const uint32_t[]){ 409 }, 1);
	for (size_t i = 0; i < COUNT / 4; i++)
		samples[i].weight *= 1.3;
	for (size_t i = COUNT - 10; i < COUNT; i++)
		samples[i].number += 1000000;
	correct(COUNT);
	for (size_t i = 0; i < COUNT; i++)
		EXPECT(fabs(samples[i].weight - 409) < 0.01, "sample %zu weighs %f", i, samples[i].weight);
}

TEST(few_samples_or_none_are_left_alone)
{
	take_pages((const uint32_t[]){ 6, 6, 1 }, 3);
	correct(0);
	correct(9);
	assert_true(samples[0].weight == 6 && samples[2].weight == 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_lines_of_a_loop_that_keeps_step_get_equal_shares),
		cmocka_unit_test(remainders_that_come_in_long_runs_keep_their_weights),
		cmocka_unit_test(a_phase_of_full_pages_keeps_its_weight_beside_one_of_odd_pages),
		cmocka_unit_test(lucky_windows_are_fitted_to_the_count_and_a_missed_burst_is_not),
		cmocka_unit_test(few_samples_or_none_are_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
