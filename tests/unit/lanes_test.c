#include "support.h"

#include "analysis/lanes.h"

#define START_NS 1000000

struct event {
	int64_t thread;
	const char *state, *stack;
	int64_t end_ns, ns; /* no timestamp for an end of 0 */
	const char *victim; /* makes it blame */
};

static struct rbp_profile *profile_of(const struct event *events, size_t count)
{
	struct rbp_profile *profile = rbp_profile_new();

	rbp_profile_add_type(profile, "wall", "nanoseconds");
	rbp_profile_add_type(profile, "gvl_blame", "nanoseconds");
	profile->start_ns = START_NS;
	for (const struct event *event = events; event < events + count; event++) {
		struct rbp_labels labels = { .count = 0 };
		uint32_t stack = stack_of(profile, event->stack);

		rbp_labels_number(profile, &labels, "thread_id", event->thread);
		rbp_labels_text(profile, &labels, "thread_name", event->thread == 1 ? "one" : "other");
		rbp_labels_text(profile, &labels, "state", event->state);
		rbp_labels_text(profile, &labels, "victim_thread_name", event->victim ?: "");
		if (event->end_ns)
			rbp_labels_number(profile, &labels, "end_timestamp_ns", START_NS + event->end_ns);
		rbp_profile_sample(profile, stack, rbp_profile_labels(profile, &labels))[event->victim != NULL] =
			event->ns;
	}
	return profile;
}

TEST(a_sample_reaches_back_as_far_as_its_thread_allows)
{
	static const struct {
		const char *what;
		struct event events[2];
		int64_t start_ns; /* of the second */
	} cases[] = {
		{ "a span with room", { { 1, "io", "a", 100, 50, NULL }, { 1, "sleep", "b", 300, 80, NULL } }, 220 },
		{ "a sum of waits", { { 1, "io", "a", 100, 50, NULL }, { 1, "gvl_wait", "a", 120, 90, NULL } }, 100 },
		{ "a wait that woke",
		  { { 1, "runnable", "a", 100, 10, NULL }, { 1, "gvl_wait", "a", 120, 90, NULL } },
		  20 },
		{ "a wait after other work",
		  { { 1, "running", "b", 100, 10, NULL }, { 1, "gvl_wait", "a", 120, 90, NULL } },
		  100 },
		{ "a preempted tick",
		  { { 1, "runnable", "b", 100, 40, NULL }, { 1, "running", "a", 110, 30, NULL } },
		  40 },
		{ "a tick after a sleep",
		  { { 1, "sleep", "a", 100, 40, NULL }, { 1, "running", "a", 110, 30, NULL } },
		  100 },
		{ "the largest value",
		  { { 1, "runnable", "a", 9, 2, NULL }, { 1, "running", "a", 20, INT64_MAX, NULL } },
		  0 },
		{ "no timestamps", { { 1, "io", "a", 0, 70, NULL }, { 1, "io", "b", 0, 5, NULL } }, 70 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = profile_of(cases[i].events, 2);
		RBP_CLEANUP(rbp_lanes_clear) struct rbp_lanes lanes = rbp_lanes_build(profile, 0);
		int64_t start_ns = ((struct rbp_lane *)rbp_table_at(&lanes.threads, 0))->segments.items[1].start_ns;

		EXPECT(start_ns == cases[i].start_ns, "%s starts at %" PRId64, cases[i].what, start_ns);
	}
}

TEST(a_wait_has_the_blame_of_its_own_thread_and_time)
{
	static const struct event events[] = {
		{ 1, "gvl_wait", "a", 200, 100, NULL },	     { 1, "sleep", "a", 300, 100, NULL },
		{ 2, "running", "before", 100, 9, "one" },   { 2, "running", "during", 200, 9, "one" },
		{ 3, "running", "theirs", 200, 9, "other" }, { 2, "running", "after", 250, 9, "one" },
		{ 1, "io", "negative", 400, -5, NULL },
	};
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = profile_of(events, ARRAY_SIZE(events));
	RBP_CLEANUP(rbp_lanes_clear) struct rbp_lanes lanes = rbp_lanes_build(profile, 0);
	const struct rbp_lane_segment *segments = ((struct rbp_lane *)rbp_table_at(&lanes.threads, 0))->segments.items;
	size_t count;
	const struct rbp_charge *charge = rbp_lanes_holders(&lanes, &segments[0], &count);

	assert_int_equal(count, 1);
	assert_int_equal(charge->holder_id, 2);
	assert_string_equal(rbp_profile_leaf_name(profile, rbp_profile_sample_at(profile, charge->sample)->key.stack),
			    "during");
	rbp_lanes_holders(&lanes, &segments[1], &count);
	assert_int_equal(count, 0);
	assert_int_equal(lanes.negative_samples, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_reaches_back_as_far_as_its_thread_allows),
		cmocka_unit_test(a_wait_has_the_blame_of_its_own_thread_and_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
