/* The parts of the requests feature that need no process: names of paths, the steps of a story, and who is kept. */
#include "features/requests/keeper.h"
#include "features/requests/paths.h"
#include "features/requests/story.h"
#include "support.h"

#define MS ((int64_t)RBP_MS)

static void expect_name(char *name, const char *expected)
{
	assert_string_equal(name, expected);
	free(name);
}

TEST(a_path_keeps_only_its_leading_plain_words)
{
	static const char *const cases[][2] = {
		{ "", "GET /" },
		{ "/orders/7/items", "GET /orders/*" },
		{ "/reset/kim%40example.com", "GET /reset/*" },
		{ "/a/:id/aB3dE5", "GET /a/*" },
		{ "/a/{id}/top10secret", "GET /a/*" },
		{ "/search q", "GET /*" },
		{ "/caf\xc3\xa9", "GET /*" },
		{ "http://kim:secret@example.com/", "GET /*" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_name(rbp_path_name("GET", cases[i][0]), cases[i][1]);
	expect_name(rbp_path_name_shorten("GET /posts/my-trip"), "GET /posts/*");
	expect_name(rbp_path_name_shorten("GET /my-trip"), "GET /*");
}

TEST(a_route_has_the_same_mount_point_while_it_runs_and_afterwards)
{
	static const struct {
		const char *route, *mount, *rest, *name;
	} cases[] = {
		{ "/users/:id", "", "/users/9", "GET /users/:id" },
		{ "/users/:id", "/a/b", "/users/9/", "GET /a/b/users/:id" },
		{ "/", "/admin", "", "GET /admin" },
		{ "/files/*", "/admin", "/files/x/y/z", "GET /admin/files/*" },
		{ "/posts/:id.?:format?", "/blog", "/posts/7.json", "GET /blog/posts/:id.?:format?" },
		{ "/users", "/tenant/42", "/users", "GET /tenant/*/users" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_free) char *whole = rbp_format("%s%s", cases[i].mount, cases[i].rest);

		expect_name(rbp_route_name("GET", cases[i].route, cases[i].mount, cases[i].rest), cases[i].name);
		expect_name(rbp_route_name("GET", cases[i].route, "", whole), cases[i].name);
	}
}

static struct rbp_kept_request tell(struct rbp_story *story, const int64_t state_ns[RBP_STATES],
				    struct rbp_profile *profile)
{
	struct rbp_kept_request request = { 0 };

	for (int state = 0; state < RBP_STATES; state++)
		request.duration_ns += state_ns[state];
	rbp_story_end(story, (struct rbp_moment){ request.duration_ns, state_ns[RBP_RUNNING] + state_ns[RBP_GC] });
	rbp_story_tell(story, state_ns, profile, &request);
	rbp_story_clear(story);
	return request;
}

static void add_wait(struct rbp_story *story, struct rbp_moment at, int64_t ns, uint32_t stack, int scale)
{
	rbp_story_pause(story, at, ns);
	rbp_story_wait(story, (struct rbp_piece){ .start_ns = at.ns,
						  .ns = (double)ns,
						  .unseen_ns = (double)(ns * (scale - 1)),
						  .stack = stack,
						  .state = RBP_IO,
						  .samples = 1 });
}

TEST(ticks_share_the_time_between_two_long_waits_and_no_other)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new();
	struct rbp_story story = { 0 };
	uint32_t unsampled = rbp_profile_push_name(profile, 0, "[unsampled]");

	rbp_story_tick(&story, (struct rbp_moment){ 4 * MS, 4 * MS }, 11, RBP_RUNNING);
	rbp_story_tick(&story, (struct rbp_moment){ 14 * MS, 14 * MS }, 11, RBP_RUNNING);
	rbp_story_tick(&story, (struct rbp_moment){ 24 * MS, 24 * MS }, 12, RBP_RUNNING);
	add_wait(&story, (struct rbp_moment){ 30 * MS, 30 * MS }, 50 * MS, 13, 1);
	add_wait(&story, (struct rbp_moment){ 83 * MS, 33 * MS }, 7 * MS, 14, 1);
	RBP_CLEANUP(rbp_kept_request_clear)
	struct rbp_kept_request request =
		tell(&story, (int64_t[RBP_STATES]){ [RBP_RUNNING] = 33 * MS, [RBP_IO] = 59 * MS }, profile);
	const struct rbp_step expected[] = {
		{ 0, 19 * MS, 11, RBP_RUNNING, 2 },  { 19 * MS, 11 * MS, 12, RBP_RUNNING, 1 },
		{ 30 * MS, 50 * MS, 13, RBP_IO, 1 }, { 80 * MS, 3 * MS, unsampled, RBP_RUNNING, 0 },
		{ 83 * MS, 7 * MS, 14, RBP_IO, 1 },  { 92 * MS, 2 * MS, unsampled, RBP_IO, 0 },
	};

	assert_int_equal(request.steps.count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_memory_equal(&request.steps.items[i], &expected[i], offsetof(struct rbp_step, samples) + 4);
}

TEST(what_ticks_mistake_of_a_collection_is_made_up_beside_it_and_not_across_a_long_wait)
{
	for (int64_t gc_ms = 5; gc_ms <= 35; gc_ms += 15) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new();
		struct rbp_story story = { 0 };

		rbp_story_tick(&story, (struct rbp_moment){ 50 * MS, 50 * MS }, 11, RBP_RUNNING);
		add_wait(&story, (struct rbp_moment){ 100 * MS, 100 * MS }, 200 * MS, 12, 1);
		rbp_story_tick(&story, (struct rbp_moment){ 370 * MS, 170 * MS }, 13, RBP_RUNNING);
		rbp_story_tick(&story, (struct rbp_moment){ 390 * MS, 190 * MS }, 14, RBP_GC);
		RBP_CLEANUP(rbp_kept_request_clear)
		struct rbp_kept_request request =
			tell(&story,
			     (int64_t[RBP_STATES]){
				     [RBP_RUNNING] = (200 - gc_ms) * MS, [RBP_GC] = gc_ms * MS, [RBP_IO] = 200 * MS },
			     profile);

		assert_int_equal(request.steps.count, 4);
		assert_int_equal(request.steps.items[0].ns, 100 * MS);
		assert_int_equal(request.steps.items[2].ns, (100 - gc_ms) * MS);
		assert_int_equal(request.steps.items[3].ns, gc_ms * MS);
	}
}

TEST(a_sampled_short_wait_stands_only_for_those_that_fit_beside_it)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new();
	struct rbp_story story = { 0 };

	add_wait(&story, (struct rbp_moment){ 0, 0 }, MS, 11, 30);
	add_wait(&story, (struct rbp_moment){ 3 * MS, 0 }, 50 * MS, 12, 1);
	RBP_CLEANUP(rbp_kept_request_clear)
	struct rbp_kept_request request = tell(&story, (int64_t[RBP_STATES]){ [RBP_IO] = 80 * MS }, profile);

	assert_int_equal(request.steps.count, 3);
	assert_int_equal(request.steps.items[0].ns, 3 * MS);
	assert_int_equal(request.steps.items[2].ns, 27 * MS);
}

/* An hour, in which one stack has a third of the ticks. A short wait is sampled every second, and one wait is long. */
TEST(a_long_story_is_thinned_and_keeps_its_shares_its_sums_and_its_long_wait)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new();
	struct rbp_story story = { 0 };
	struct rbp_moment at = { 0 };
	int64_t sums[RBP_STATES] = { 0 }, third_ns = 0, long_ns = 0;

	for (int tick = 1; tick <= 360000; tick++) {
		at.ns += 10 * MS;
		at.running_ns += 10 * MS;
		rbp_story_tick(&story, at, tick % 3 ? 100 + tick % 1000 : 7, RBP_RUNNING);
		if (tick % 100)
			continue;
		add_wait(&story, at, tick == 1000 ? 60000 * MS : MS, tick == 1000 ? 9 : 8, tick == 1000 ? 1 : 10);
		at.ns += tick == 1000 ? 60000 * MS : 10 * MS;
		assert_in_range(story.steps.capacity, 1, 2048);
	}
	int64_t state_ns[RBP_STATES] = {
		[RBP_RUNNING] = (int64_t)at.running_ns, [RBP_IO] = at.ns - (int64_t)at.running_ns
	};
	RBP_CLEANUP(rbp_kept_request_clear) struct rbp_kept_request request = tell(&story, state_ns, profile);

	assert_in_range(request.steps.count, RBP_MAX_STEPS / 3, RBP_MAX_STEPS);
	RBP_VEC_EACH(step, &request.steps) {
		sums[step->state] += step->ns;
		third_ns += step->stack == 7 ? step->ns : 0;
		long_ns += step->stack == 9 ? step->ns : 0;
	}
	assert_memory_equal(sums, state_ns, sizeof(sums));
	assert_int_equal(long_ns, 60000 * MS);
	/* Three standard errors of a hundred steps. */
	assert_in_range(100 * third_ns / state_ns[RBP_RUNNING], 33 - 14, 33 + 14);
}

TEST(the_slowest_and_those_with_the_lowest_ids_are_kept)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new();
	RBP_CLEANUP(rbp_table_clear) struct rbp_table roots = rbp_roots_new();
	struct rbp_keeper keeper = rbp_keeper_new();
	struct rbp_offer offer = { .names.own = rbp_profile_string(profile, "GET /") };
	struct rbp_sink sink = { .to = profile, .names = profile, .roots = &roots };

	rbp_request_types_add(profile);
	/* Two forks take turns. Both sequences are permutations of 1 to 1008. */
	for (int64_t i = 1; i < 1009; i++) {
		offer.target = i % 2;
		rbp_keeper_offer(&keeper, &offer,
				 &(struct rbp_kept_request){ .id = i * 357 % 1009, .duration_ns = i * 500 % 1009 });
	}
	rbp_keeper_flush(&keeper, 0, &sink);
	rbp_keeper_flush(&keeper, 1, &sink);
	RBP_CLEANUP(rbp_kept_free) rbp_kept_requests kept = rbp_kept_read(profile);
	int slowest = 0, ordinary = 0;

	RBP_VEC_EACH(request, &kept) {
		assert_int_equal(request->is_slowest, request->duration_ns > 1008 - RBP_KEPT_SLOWEST);
		assert_int_equal(request->is_ordinary, request->id <= RBP_KEPT_ORDINARY);
		slowest += request->is_slowest;
		ordinary += request->is_ordinary;
	}
	assert_int_equal(slowest, RBP_KEPT_SLOWEST);
	assert_int_equal(ordinary, RBP_KEPT_ORDINARY);
	assert_int_equal(keeper.count + keeper.shelves.count, 0);
	rbp_table_clear(&keeper.shelves);
}

TEST(a_bucket_is_within_its_stated_error_of_every_duration)
{
	for (uint64_t ns = 1000; ns < 100000 * RBP_SECOND; ns += ns / 997)
		assert_in_range(rbp_latency_bucket(ns), ns - ns / 90, ns + ns / 86);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_path_keeps_only_its_leading_plain_words),
		cmocka_unit_test(a_route_has_the_same_mount_point_while_it_runs_and_afterwards),
		cmocka_unit_test(ticks_share_the_time_between_two_long_waits_and_no_other),
		cmocka_unit_test(what_ticks_mistake_of_a_collection_is_made_up_beside_it_and_not_across_a_long_wait),
		cmocka_unit_test(a_sampled_short_wait_stands_only_for_those_that_fit_beside_it),
		cmocka_unit_test(a_long_story_is_thinned_and_keeps_its_shares_its_sums_and_its_long_wait),
		cmocka_unit_test(the_slowest_and_those_with_the_lowest_ids_are_kept),
		cmocka_unit_test(a_bucket_is_within_its_stated_error_of_every_duration),
	};

	return cmocka_run_group_tests_name("requests_feature", tests, NULL, NULL);
}
