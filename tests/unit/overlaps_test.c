/* Files made of a few periods by merging and filtering, whose samples say where they are from. */
#include "merge/overlaps.h"

#include "merge/merge.h"
#include "profile/statistics.h"
#include "support.h"

#define ROUNDS 1500
#define MAX_INPUTS 5
#define PERIODS 4
#define PIDS 2
#define STATES 2
#define EPOCH_NS (1700000000 * (int64_t)RBP_SECOND)
#define PERIOD_NS (10 * (int64_t)RBP_SECOND)

static const char *const states[STATES] = { "running", "gc" };
static const char *const pids[PIDS] = { "1", "2" };
static const struct rbp_interval all_time = { 0, INT64_MAX };

/* Each period has a bit of the value to itself. */
static struct rbp_profile *period_of(uint64_t recording, uint32_t index)
{
	struct rbp_profile *profile = rbp_profile_new();

	rbp_type_add(profile, RBP_TYPE_CPU);
	rbp_type_add(profile, RBP_TYPE_WALL);
	profile->start_ns = EPOCH_NS + index * PERIOD_NS;
	profile->duration_ns = PERIOD_NS;
	rbp_parts_begin(profile, recording, index * PERIOD_NS);
	for (int i = 0; i < PIDS * STATES; i++) {
		struct rbp_labels labels = { .count = 0 };

		rbp_label_add_number(profile, &labels, RBP_LABEL_PID, 1 + i / STATES);
		rbp_label_add_text(profile, &labels, RBP_LABEL_STATE, states[i % STATES]);
		*rbp_profile_sample(profile, stack_of(profile, "main"), rbp_profile_labels(profile, &labels)) =
			1 << (i * PERIODS + index % PERIODS);
	}
	for (int pid = 1; pid <= PIDS; pid++)
		add_comment(profile, "#process.%d.instance=a%d", pid, pid);
	return profile;
}

static struct rbp_profile *make_input(void *seeds, uint32_t index)
{
	RBP_CLEANUP(rbp_merge_free) struct rbp_merge *merge = rbp_merge_new();
	uint64_t seed = ((const uint64_t *)seeds)[index], recording = 1 + !random_below(&seed, 5);
	uint32_t periods = random_below(&seed, 2) ? 1U << random_below(&seed, PERIODS)
						  : 1 + random_below(&seed, (1 << PERIODS) - 1);
	struct rbp_filter filters[2] = { 0 };
	bool mixed = !random_below(&seed, 4);
	struct rbp_profile *sum = NULL;
	struct rbp_error err;

	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		if (!random_below(&seed, 3))
			RBP_VEC_PUSH(&filters[i].values[RBP_FILTER_PID], pids[random_below(&seed, PIDS)]);
		if (!random_below(&seed, 3))
			RBP_VEC_PUSH(&filters[i].values[RBP_FILTER_STATE], states[random_below(&seed, STATES)]);
	}
	for (uint32_t i = 0; i < PERIODS; i++) {
		struct rbp_profile *period = periods >> i & 1 ? period_of(recording, i) : NULL;

		EXPECT_OK(period ? rbp_merge_add(merge, &period, &filters[mixed && i % 2], "a period", &err) : 0, err);
	}
	EXPECT_OK(rbp_merge_finish(merge, &sum, &err), err);
	rbp_filter_clear(&filters[0]);
	rbp_filter_clear(&filters[1]);
	return sum;
}

/* The bits of the samples that are kept, or 0 if the inputs are refused. */
static int64_t judge(uint64_t *seeds, uint32_t count, uint32_t *left_out)
{
	RBP_CLEANUP(rbp_overlaps_free) struct rbp_overlaps *overlaps = rbp_overlaps_new(count, make_input, seeds);
	int64_t bits[MAX_INPUTS] = { 0 }, all = 0, kept = 0;

	for (uint32_t i = 0; i < count; i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *input = make_input(seeds, i);

		for (uint32_t sample = 0; sample < input->samples.count; sample++)
			all |= bits[i] |= rbp_profile_sample_at(input, sample)->values[0];
		rbp_overlaps_add(overlaps, i, input, false);
	}
	rbp_overlaps_choose(overlaps, all_time);
	for (uint32_t i = 0; i < count; i++) {
		enum rbp_overlap_fate fate = rbp_overlaps_verdict(overlaps, i)->fate;

		if (fate > RBP_REPEATED)
			return 0;
		EXPECT(fate || !(kept & bits[i]), "%" PRIx64 " counts twice", kept & bits[i]);
		kept |= fate ? 0 : bits[i];
		*left_out += fate == RBP_REPEATED;
	}
	EXPECT(kept == all, "%" PRIx64 " is lost", all & ~kept);
	return kept;
}

TEST(each_sample_counts_once_in_any_order_or_the_inputs_are_refused)
{
	uint32_t left_out = 0, refused = 0;

	for (uint64_t round = 0, chance = 1; round < ROUNDS; round++) {
		uint64_t seeds[MAX_INPUTS], reversed[MAX_INPUTS];
		uint32_t count = 2 + random_below(&chance, MAX_INPUTS - 1);

		for (uint32_t i = 0; i < count; i++)
			reversed[count - 1 - i] = seeds[i] = random_next(&chance);
		int64_t kept = judge(seeds, count, &left_out);

		EXPECT(kept == judge(reversed, count, &left_out), "round %" PRIu64 " depends on the order", round);
		refused += !kept;
	}
	EXPECT(left_out > ROUNDS / 2 && refused > ROUNDS / 10 && refused < ROUNDS * 2 / 3, "%u left out, %u refused",
	       left_out, refused);
}

static size_t count_parts(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_parts_clear) struct rbp_parts parts = { 0 };

	rbp_parts_add(&parts, profile);
	return parts.list.count;
}

static struct rbp_profile *sum_of_periods(uint32_t count, uint32_t step)
{
	RBP_CLEANUP(rbp_merge_free) struct rbp_merge *merge = rbp_merge_new();
	struct rbp_profile *sum = NULL;
	struct rbp_error err;

	for (uint32_t i = 0; i < count; i++) {
		struct rbp_profile *period = period_of(1, i * step);

		EXPECT_OK(rbp_merge_add(merge, &period, NULL, "a period", &err), err);
	}
	EXPECT_OK(rbp_merge_finish(merge, &sum, &err), err);
	return sum;
}

TEST(consecutive_periods_are_one_part_and_the_number_of_parts_is_bounded)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *joined = sum_of_periods(100, 1);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *apart = sum_of_periods(RBP_MAX_PARTS + 9, 2);

	assert_int_equal(count_parts(joined), 1);
	assert_int_equal(count_parts(apart), RBP_MAX_PARTS);
	assert_int_equal(rbp_stat_number(apart, RBP_STAT_FORGOTTEN_PARTS), 10);
}

TEST(periods_do_not_overlap_when_the_wall_clock_is_set_back)
{
	RBP_CLEANUP(rbp_overlaps_free) struct rbp_overlaps *overlaps = rbp_overlaps_new(2, NULL, NULL);

	for (uint32_t i = 0; i < 2; i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *period = period_of(1, 0);

		rbp_stats_drop_topic(period, RBP_TOPIC_PARTS);
		rbp_parts_begin(period, 1, i * PERIOD_NS);
		rbp_overlaps_add(overlaps, i, period, true);
	}
	assert_true(rbp_overlaps_choose(overlaps, all_time));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_sample_counts_once_in_any_order_or_the_inputs_are_refused),
		cmocka_unit_test(consecutive_periods_are_one_part_and_the_number_of_parts_is_bounded),
		cmocka_unit_test(periods_do_not_overlap_when_the_wall_clock_is_set_back),
	};

	return cmocka_run_group_tests_name("overlaps", tests, NULL, NULL);
}
