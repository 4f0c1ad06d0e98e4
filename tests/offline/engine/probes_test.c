/* The GC and GVL probes: when they are there, what they give, and what is left without them. */
#include "offline/host/host.h"
#include "ruby/vm/sites.h"

#define GC_PROBE "on_gc_start"
#define GVL_PROBE "on_gvl_handoff"
#define COLLECTOR "GC.start; def collect(full) = (GC.start(full_mark: full); pause)"
/* In one poll, at 1.5 us each, for half of the limit of 2%. */
#define AFFORDABLE_HITS 666

/* Any Ruby needs the GVL probe here, as those from 3.3 do. */
static const struct rbp_sites handoff_site = { .count = 1 }, *handoff_sites = &handoff_site;

WRAP(bool, rbp_sites_handoff_needed, const struct rbp_ruby *ruby)
{
	return ruby;
}

WRAP(const struct rbp_sites *, rbp_sites_handoff, const struct rbp_ruby *ruby)
{
	(void)ruby;
	return handoff_sites;
}

static void collect(struct puppet *ruby, bool full)
{
	puppet_run(ruby, "collect(%s)", full ? "true" : "false");
	host_hit(GC_PROBE, 0, ruby->main, NULL);
	host_pass(HOST_POLL_NS);
	puppet_resume(ruby);
}

static void expect_collections(const struct rbp_profile *profile, const struct puppet *ruby, const char *frame)
{
	EXPECT_SUM(profile, 2, "gc_count", .under = frame, .labels = { "gc_type=minor" });
	EXPECT_SUM(profile, 1, "gc_count", .under = frame, .labels = { "gc_type=major" });
	EXPECT_SUM(profile, 3, "gc_count");
	assert_string_equal(query_process(profile, ruby->pid, "gc_minor"), "2");
	assert_string_equal(query_process(profile, ruby->pid, "gc_major"), "1");
}

static const struct rbp_profile *record_collections(struct puppet *ruby)
{
	host_pass(HOST_POLL_NS);
	collect(ruby, false);
	collect(ruby, true);
	collect(ruby, false);
	return host_finish();
}

TEST(each_collection_has_its_stack_by_a_link_and_by_a_perf_event)
{
	for (int i = 0; i < 2; i++) {
		host_reset();
		host.lacks_uprobe_links = i;
		struct puppet *ruby = host_record_code(COLLECTOR);
		bool is_usdt = host_probe(GC_PROBE, ruby->pid, 0)->semaphore;
		const struct rbp_profile *profile = record_collections(ruby);

		expect_collections(profile, ruby, "Object#collect");
		assert_string_equal(query_process(profile, ruby->pid, "gc_method"), is_usdt ? "usdt" : "uprobe");
		assert_string_equal(query_process(profile, ruby->pid, "gvl_method"), "scheduler+uprobe");
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_PROBE_HITS), 3);
		rbp_engine_free(&host.engine);
		assert_int_equal(host_probe_count(GC_PROBE, 0) + host_probe_count(GVL_PROBE, 0), 0);
	}
}

TEST(a_new_program_gets_its_probes_at_once_in_a_time_namespace_that_is_a_little_behind)
{
	host.namespace_ns = -900 * RBP_MS;
	struct puppet *ruby = host_record_code("");

	host_pass(HOST_POLL_NS);
	puppet_exec_ruby(ruby, "pause");
	host_pass(3 * HOST_POLL_NS);
	assert_int_not_equal(host_probe_count(GC_PROBE, ruby->pid), 0);
}

TEST(without_probes_collections_are_counted_and_gvl_wait_is_a_lower_bound)
{
	static const struct {
		bool probes;
		int error;
		const char *gc_message, *gvl_message;
	} cases[] = {
		{ false, 0, NULL, "With --no-probes, GVL wait" },
		{ true, EACCES, "(Permission denied): collections are counted", "(Permission denied): GVL wait" },
		{ true, EMFILE, "(ulimit -n is too low): collections are counted", "(ulimit -n is too low): GVL wait" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		host_reset();
		host.options.probes = cases[i].probes;
		host.uprobe_error = cases[i].error;
		struct puppet *ruby = host_record_code(COLLECTOR);

		/* A second process brings no second message. */
		puppet_fork(ruby);
		const struct rbp_profile *profile = record_collections(ruby);

		expect_collections(profile, ruby, "[unsampled]");
		assert_string_equal(query_process(profile, ruby->pid, "gc_method"), "counted");
		assert_string_equal(query_process(profile, ruby->pid, "gvl_method"), "lower-bound");
		assert_int_equal(host_logged(cases[i].gc_message ?: "no GC probe"), cases[i].gc_message != NULL);
		assert_int_equal(host_logged(cases[i].gvl_message), 1);
	}
}

TEST(a_probe_that_has_no_place_costs_only_itself)
{
	handoff_sites = &(struct rbp_sites){ 0 };
	struct puppet *ruby = host_record_code(COLLECTOR);

	handoff_sites = &handoff_site;
	const struct rbp_profile *profile = record_collections(ruby);

	expect_collections(profile, ruby, "Object#collect");
	assert_string_equal(query_process(profile, ruby->pid, "gvl_method"), "lower-bound");
	assert_int_equal(host_logged("its code has no place that is sure to be right"), 1);
}

TEST(a_fork_gets_probes_at_the_first_poll_after_20_ms_and_loses_them_at_its_end)
{
	struct puppet *parent = host_record_code("");

	host_pass(HOST_POLL_NS - 20 * RBP_MS);
	struct puppet *older = puppet_fork(parent);

	host_pass(1);
	struct puppet *younger = puppet_fork(parent);

	host_pass(20 * RBP_MS);
	assert_int_equal(host_probe_count(GVL_PROBE, older->pid), 1);
	assert_int_equal(host_probe_count(GVL_PROBE, younger->pid), 0);
	host_pass(HOST_POLL_NS);
	assert_int_equal(host_probe_count(GVL_PROBE, younger->pid), 1);
	puppet_exit(older, 0);
	host_pass(0);
	assert_int_equal(host_probe_count(GVL_PROBE, older->pid), 0);
}

/* Returns whether the probe is still there after a poll with so many hits. */
static bool survives(const struct puppet *ruby, int hits)
{
	for (int i = 0; i < hits; i++)
		assert_true(host_hit(GVL_PROBE, 0, ruby->main, NULL));
	host_pass(HOST_POLL_NS);
	return host_probe_count(GVL_PROBE, ruby->pid);
}

static bool ticks_scan_the_queue(void)
{
	uint64_t target;

	assert_int_equal(kernel_map_next_key(kernel_map("vms"), NULL, &target), 0);
	return ((const struct rbp_vm *)kernel_map_lookup(kernel_map("vms"), &target))->flags & RBP_VM_SCAN_QUEUE;
}

TEST(the_gvl_probe_is_removed_while_its_hits_cost_too_much_and_tried_at_doubling_intervals)
{
	struct puppet *ruby = host_record_code("");

	for (uint64_t pause_ns = 10 * RBP_SECOND; pause_ns <= 40 * RBP_SECOND; pause_ns *= 2) {
		host_pass(HOST_POLL_NS);
		assert_false(ticks_scan_the_queue());
		assert_true(survives(ruby, AFFORDABLE_HITS));
		assert_true(survives(ruby, AFFORDABLE_HITS));
		assert_false(survives(ruby, AFFORDABLE_HITS + 1));
		assert_true(ticks_scan_the_queue());
		assert_int_not_equal(host_probe_count(GC_PROBE, ruby->pid), 0);
		host_pass(pause_ns - 1);
		assert_int_equal(host_probe_count(GVL_PROBE, ruby->pid), 0);
		host_pass(1);
		assert_int_equal(host_probe_count(GVL_PROBE, ruby->pid), 1);
	}
	assert_string_equal(query_process(host_finish(), ruby->pid, "gvl_method"), "lower-bound");
	assert_int_equal(host_logged("and its GVL wait is a lower bound"), 1);
}

TEST(a_burst_of_hits_after_a_quiet_time_is_judged_by_its_own_rate)
{
	struct puppet *ruby = host_record_code("");

	host_pass(60 * RBP_SECOND);
	/* The first poll may not know how long the burst has lasted. */
	assert_false(survives(ruby, 10 * AFFORDABLE_HITS) && survives(ruby, 10 * AFFORDABLE_HITS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(each_collection_has_its_stack_by_a_link_and_by_a_perf_event),
		HOST_TEST(a_new_program_gets_its_probes_at_once_in_a_time_namespace_that_is_a_little_behind),
		HOST_TEST(without_probes_collections_are_counted_and_gvl_wait_is_a_lower_bound),
		HOST_TEST(a_probe_that_has_no_place_costs_only_itself),
		HOST_TEST(a_fork_gets_probes_at_the_first_poll_after_20_ms_and_loses_them_at_its_end),
		HOST_TEST(the_gvl_probe_is_removed_while_its_hits_cost_too_much_and_tried_at_doubling_intervals),
		HOST_TEST(a_burst_of_hits_after_a_quiet_time_is_judged_by_its_own_rate),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
