/* Merging and filtering neither make nor lose any of a total. */
#include "merge/merge.h"
#include "profile/filter.h"
#include "support.h"

#define SEEDS 50
#define TYPES 3

struct totals {
	int64_t values[TYPES];
};

static void add_totals(struct totals *totals, const struct rbp_profile *profile)
{
	static const char *const names[TYPES] = { "samples", "cpu", "wall" };

	for (size_t type = 0; type < TYPES; type++) {
		int column = rbp_profile_find_type(profile, names[type]);

		EXPECT(column >= 0, "%s is gone", names[type]);
		for (uint32_t i = 0; i < profile->samples.count; i++)
			totals->values[type] += rbp_profile_sample_at(profile, i)->values[column];
	}
}

TEST(a_merge_has_the_sum_of_its_inputs)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		RBP_CLEANUP(rbp_merge_free) struct rbp_merge *merge = rbp_merge_new();
		struct totals inputs = { 0 }, merged = { 0 };
		struct rbp_error err;

		for (uint64_t part = 0; part <= seed % 5; part++) {
			struct rbp_profile *input = random_profile(5 * seed + part / 2, 7 * seed);

			add_totals(&inputs, input);
			EXPECT_OK(rbp_merge_add(merge, &input, NULL, "input", &err), err);
		}
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *sum = NULL;

		EXPECT_OK(rbp_merge_finish(merge, &sum, &err), err);
		add_totals(&merged, sum);
		EXPECT(memcmp(&inputs, &merged, sizeof(inputs)) == 0, "seed %" PRIu64, seed);
	}
}

static void add_filtered(struct totals *totals, const struct rbp_filter *filter, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *part = rbp_filter_apply(filter, profile);

	add_totals(totals, part);
}

/* Each sample is on one of three threads, and lasts a while within the first 2,000 ns. */
static struct rbp_profile *timed_profile(uint64_t seed)
{
	struct rbp_profile *profile = random_profile(seed, 0);

	profile->start_ns = 1;
	profile->duration_ns = 2000;
	for (uint32_t left = 5 * seed; left; left--) {
		struct rbp_labels labels = { .count = 0 };
		uint32_t stack = stack_of(profile, random_below(&seed, 2) ? "main;work" : "main;rest");

		rbp_labels_number(profile, &labels, "thread_id", 1 + random_below(&seed, 3));
		rbp_labels_number(profile, &labels, "end_timestamp_ns", 1000 + random_below(&seed, 1000));
		int64_t *values = rbp_profile_sample(profile, stack, rbp_profile_labels(profile, &labels));
		for (size_t type = 0; type < TYPES; type++)
			values[type] += random_below(&seed, 300);
	}
	return profile;
}

TEST(the_threads_add_up_to_the_whole)
{
	static const char *const threads[] = { "1", "2", "3" };

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = timed_profile(seed);
		struct totals whole = { 0 }, parts = { 0 };

		add_totals(&whole, profile);
		for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
			RBP_CLEANUP(rbp_filter_clear) struct rbp_filter filter = { 0 };

			RBP_VEC_PUSH(&filter.values[RBP_FILTER_THREAD], threads[i]);
			add_filtered(&parts, &filter, profile);
		}
		EXPECT(memcmp(&whole, &parts, sizeof(whole)) == 0, "seed %" PRIu64, seed);
	}
}

TEST(adjoining_stretches_of_time_add_up_to_the_whole)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = timed_profile(seed);
		struct totals whole = { 0 }, parts = { 0 };

		add_totals(&whole, profile);
		for (int64_t start = 1, step = 97 + 13 * (int64_t)seed; start < 2000; start += step)
			add_filtered(&parts, &(struct rbp_filter){ .range = { start, start + step } }, profile);
		for (size_t type = 0; type < TYPES; type++)
			EXPECT(whole.values[type] == parts.values[type],
			       "seed %" PRIu64 ", type %zu: %" PRId64 " of %" PRId64, seed, type, parts.values[type],
			       whole.values[type]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_merge_has_the_sum_of_its_inputs),
		cmocka_unit_test(the_threads_add_up_to_the_whole),
		cmocka_unit_test(adjoining_stretches_of_time_add_up_to_the_whole),
	};

	return cmocka_run_group_tests_name("conservation", tests, NULL, NULL);
}
