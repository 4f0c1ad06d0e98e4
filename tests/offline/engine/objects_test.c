/* From refills to `alloc_objects` and `alloc_space`. */
#include <math.h>

#include "offline/engine/allocating.h"

static void begin(void)
{
	prepare();
	host_record(maker.ruby);
}

TEST(each_site_has_its_pages_with_their_class_their_slots_and_their_small_buffers)
{
	prepare();
	struct site text = maker_site(&maker, 0, "String.new(capacity: 1000)");
	struct site long_text = maker_site(&maker, IN_FEW, "String.new(capacity: 5000)");

	host_record(maker.ruby);
	make_pages(&maker, 3, &many, 1);
	make_pages(&maker, 2, &text, 1);
	make_pages(&maker, 1, &long_text, 1);
	profile = host_finish();
	EXPECT_SUM(profile, 6 * PAGE, OBJECTS, .thread = "maker", .pid = maker.ruby->pid);
	EXPECT_SUM(profile, 3 * PAGE, OBJECTS, .leaf = MANY,
		   .labels = { "allocation_class=Small", "vm_type=T_OBJECT" });
	EXPECT_SUM(profile, 3 * PAGE, OBJECTS, .under = FEW,
		   .labels = { "allocation_class=String", "vm_type=T_STRING" });
	EXPECT_SUM(profile, 3 * PAGE * 40, SPACE, .leaf = MANY);
	EXPECT_SUM(profile, 2 * PAGE * (40 + 1001), SPACE, .leaf = "Kernel#sleep");
	EXPECT_SUM(profile, PAGE * 40, SPACE, .leaf = FEW);
	assert_int_equal(STATISTIC(ALLOC_SAMPLES), 6);
	assert_int_equal(STATISTIC(ALLOC_PROBE_HITS), 6);
	assert_int_equal(STATISTIC(ALLOC_PROCESSES_WITHOUT_BUFFERS), 0);
	assert_string_equal(host_log(), "");
}

TEST(each_period_has_its_own_objects_and_a_class_that_gets_a_name_goes_by_it)
{
	prepare();
	struct site later = maker_site(&maker, IN_FEW, "($later = Class.new(Other)).new");

	host_record(maker.ruby);
	make_pages(&maker, 2, &many, 1);
	make_pages(&maker, 2, &later, 1);
	profile = host_cut();
	EXPECT_SUM(profile, 4 * PAGE, OBJECTS);
	EXPECT_SUM(profile, 2 * PAGE, OBJECTS, .leaf = FEW, .labels = { "allocation_class=Other" });

	make_pages(&maker, 2, &later, 1);
	make_pages(&maker, 1, &many, 1);
	host_pass(HOST_POLL_NS);
	maker_run(&maker, "Invoice = $later");
	make_pages(&maker, 2, &later, 1);
	profile = host_finish();
	EXPECT_SUM(profile, 2 * PAGE, OBJECTS, .leaf = FEW, .labels = { "allocation_class=Invoice" });
	EXPECT_SUM(profile, 2 * PAGE, OBJECTS, .leaf = FEW, .labels = { "allocation_class=Other" });
	EXPECT_SUM(profile, PAGE, OBJECTS, .leaf = MANY, .labels = { "allocation_class=Small" });
	assert_int_equal(STATISTIC(ALLOC_SAMPLES), 5);
	assert_int_equal(STATISTIC(ALLOC_PROBE_HITS), 5);
}

static int64_t objects_at_checkpoint(void)
{
	return SUM(rbp_engine_checkpoint(host.engine).sheet, OBJECTS);
}

TEST(checkpoints_add_up_to_the_count_and_leave_the_recording_as_it_was)
{
	prepare();
	host.options.checkpoints = true;
	host_record(maker.ruby);
	make_pages(&maker, 3, &many, 1);
	assert_int_equal(objects_at_checkpoint(), 3 * PAGE);
	make_pages(&maker, 2, &few, 1);
	assert_int_equal(objects_at_checkpoint(), 2 * PAGE);
	profile = host_finish();
	EXPECT_SUM(profile, 3 * PAGE, OBJECTS, .leaf = MANY);
	EXPECT_SUM(profile, 2 * PAGE, OBJECTS, .leaf = FEW);
}

TEST(lost_samples_are_lost_and_a_page_that_could_not_be_read_has_no_class)
{
	begin();
	make_pages(&maker, 2, &many, 1);
	make_collection(&maker, IN_MANY);
	host.stalled = true;
	kernel_ring_fill(0);
	make_pages(&maker, 5, &many, 1);
	host.stalled = false;
	host_pass(HOST_POLL_NS);
	make_pages(&maker, 1, &few, 1);
	maker_add(&maker, ((const struct rbp_vm *)maker_settings(&maker, "vms"))->gc_block + RBP_GC_COUNT_AT, 2);
	profile = host_finish();
	EXPECT_SUM(profile, 2 * PAGE, OBJECTS, .leaf = MANY, .labels = { "allocation_class=Small" });
	EXPECT_SUM(profile, 5 * PAGE, OBJECTS, .leaf = "[lost]");
	EXPECT_SUM(profile, PAGE, OBJECTS, .labels = { "allocation_class=[unknown]" });
	assert_int_equal(STATISTIC(ALLOC_OBJECTS_UNKNOWN_CLASS), PAGE);
}

/* Up to two pages' worth between two refills could be the sampled page's, and a batch of Ruby 4.0. */
TEST(objects_that_no_page_shows_are_unsampled_with_a_warning)
{
	begin();
	make_pages(&maker, 2, &many, 1);
	make_unseen(&maker, 1000000);
	int64_t batch = maker.ruby->version >= RBP_RUBY(4, 0, 0) ? 1024 : 0;

	make_pages(&maker, 2, &many, 1);
	profile = host_finish();
	EXPECT_SUM(profile, 1000000 + 4 * PAGE, OBJECTS);
	EXPECT_SUM(profile, 3 * PAGE + 2 * maker.page_bytes / 40 + batch, OBJECTS, .leaf = MANY);
	assert_int_equal(host_logged("of the objects were allocated where no sample fell"), 1);
}

TEST(what_runs_first_after_a_collection_is_charged_only_for_a_class_that_nothing_else_makes)
{
	begin();
	struct site first = { IN_FEW, many.object };

	make_pages(&maker, 1, &many, 1);
	make_collection(&maker, IN_FEW);
	make_pages(&maker, 1, &first, 1);
	make_pages(&maker, 3, &many, 1);
	profile = host_cut();
	EXPECT_SUM(profile, 5 * PAGE, OBJECTS, .leaf = MANY);
	assert_int_equal(STATISTIC(ALLOC_OBJECTS_FIRST_PAGES), PAGE);

	int64_t pages = 100000 / PAGE + 1;

	for (int page = 0; page < pages; page++) {
		make_collection(&maker, IN_FEW);
		make_pages(&maker, 1, &few, 1);
	}
	profile = host_finish();
	EXPECT_SUM(profile, pages * PAGE, OBJECTS, .leaf = FEW);
	assert_int_equal(STATISTIC(ALLOC_OBJECTS_AFTER_GC), pages * PAGE);
	assert_int_equal(host_logged("100% of the objects are of classes that were sampled only just after"), 1);
}

TEST(a_fork_has_none_of_its_parents_objects_and_gets_probes_only_if_it_lasts)
{
	begin();
	make_pages(&maker, 18, &many, 1);
	struct maker child = maker_start(puppet_fork(maker.ruby), "few");

	/* At the first sweep it is 10 ms old. */
	host_pass(HOST_POLL_NS / 2);
	assert_int_equal(host_probe_count("on_refill", child.ruby->pid), 0);
	host_pass(2 * HOST_POLL_NS);
	assert_int_equal(host_probe_count("on_buffer", child.ruby->pid),
			 host_probe_count("on_buffer", maker.ruby->pid));
	profile = host_cut();
	/* It has made some to start its thread, and Ruby 4.0 has added a batch or two. */
	assert_in_range(SUM(profile, OBJECTS, .pid = child.ruby->pid), 1, 2 * PAGE);

	make_pages(&child, 3, &few, 1);
	make_pages(&maker, 2, &many, 1);
	profile = host_finish();
	EXPECT_SUM(profile, 3 * PAGE, OBJECTS, .pid = child.ruby->pid, .leaf = FEW);
	EXPECT_SUM(profile, 2 * PAGE, OBJECTS, .pid = maker.ruby->pid);
}

TEST(a_new_program_has_every_object_since_its_start)
{
	begin();
	host_pass(RBP_MS);
	puppet_exec_ruby(maker.ruby, "");
	host_pass(2 * HOST_POLL_NS);
	assert_int_not_equal(host_probe_count("on_refill", maker.ruby->pid), 0);
	int64_t count = puppet_number(maker.ruby, "GC.stat[:total_allocated_objects]");

	/* It takes the puppet some objects to tell. */
	assert_in_range(SUM(host_finish(), OBJECTS), count, count + 50);
}

TEST(a_process_that_ends_has_the_count_of_its_last_tick_and_what_was_read_of_its_open_page)
{
	static const char *const maps[] = { "allocators", "alloc_states", "buffer_settings", "buffer_states",
					    "windows" };

	begin();
	make_pages(&maker, 3, &many, 1);
	kernel_tick(maker.task);
	host_pass(2 * HOST_POLL_NS);
	puppet_exit(maker.ruby, 0);
	host_pass(3 * HOST_POLL_NS);
	assert_int_equal(host_probe_count("on_refill", 0) + host_probe_count("on_buffer", 0), 0);
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		assert_int_equal(kernel_map(maps[i])->count, 0);
	EXPECT_SUM(host_finish(), 3 * PAGE, OBJECTS, .leaf = MANY, .labels = { "allocation_class=Small" });
}

/* Every refill falls on the first of three sites. They make one class, so that only a run can tell their shares. */
TEST(a_run_gives_each_line_of_a_loop_that_keeps_step_its_share)
{
	for (int has_watchpoint = !RBP_ARM64; has_watchpoint >= 0; has_watchpoint--) {
		begin();
		const struct site loop[] = { many, many, { IN_FEW, many.object } };
		uint32_t pages = has_watchpoint ? 360 : 90; /* rbperf looks for a loop after 64 and 320 */

		host.watchpoint_error = has_watchpoint ? 0 : ENOSPC;
		maker.page_ns = 3 * RBP_MS;
		make_pages(&maker, pages, loop, ARRAY_SIZE(loop));
		profile = host_finish();
		EXPECT_SUM(profile, pages * PAGE, OBJECTS, .thread = "maker", .labels = { "allocation_class=Small" });
		EXPECT_SUM(profile, has_watchpoint ? pages * PAGE / 3 : 0, OBJECTS, .leaf = FEW);
		assert_int_equal(maker.watchpoint_hits, has_watchpoint * 128);
		assert_string_equal(host_log(), "");
	}
}

/* A run of 128 is paid for in 0.9 s and one of 768 in 5.4 s, and they may be 4 s ahead. */
TEST(sites_in_random_order_have_their_shares_and_runs_that_show_no_loop_stop_at_their_cost)
{
	static struct site sites[100003];
	double fews = 0, share = 0.25;
	uint64_t seed = 1;

	begin();
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
		sites[i] = random_below(&seed, 4) ? many : few;
	for (int64_t i = 0; i < 640 * PAGE; i++)
		fews += sites[i % ARRAY_SIZE(sites)].frame == IN_FEW;
	maker.page_ns = 2 * RBP_MS;
	make_pages(&maker, 640, sites, ARRAY_SIZE(sites));
	profile = host_finish();
	EXPECT_SUM(profile, 640 * PAGE, OBJECTS, .thread = "maker");
	EXPECT_SUM(profile, 0, OBJECTS, .leaf = MANY, .labels = { "allocation_class=Other" });
	/* Four deviations for the checked slots: the samples alone would be four times as far off. */
	assert_true(fabs((double)SUM(profile, OBJECTS, .leaf = FEW) - fews) <
		    4 * sqrt(share * (1 - share) / (640 * RBP_CHECKED_SLOTS)) * 640 * PAGE);
	assert_int_equal(maker.watchpoint_hits, RBP_ARM64 ? 0 : 128 + 768);
}

static int64_t sum_on_line(const char *type, int line)
{
	int64_t sum = 0;

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		const struct rbp_stack *leaf = rbp_profile_stack_at(profile, sample->key.stack);

		if (strcmp(rbp_profile_leaf_name(profile, sample->key.stack), "[GC]") == 0)
			leaf = rbp_profile_stack_at(profile, leaf->parent);
		if (rbp_profile_location_at(profile, leaf->location)->line == line)
			sum += sample->values[rbp_profile_find_type(profile, type)];
	}
	return sum;
}

/* A call can make an Array or a Hash. The pc of each method is between a call and a literal. */
TEST(up_to_ruby_3_2_an_object_is_on_the_line_of_the_instruction_that_can_make_its_type)
{
	host_reset();
	host.options.memory.alloc = true;
	maker = maker_start(puppet_start("def text = [sleep,\n 'text']\n"
					 "def list = [text,\n []]\n"
					 "def other = (list\n 'text')"),
			    "other");
	if (maker.ruby->version >= RBP_RUBY(3, 3, 0))
		skip();
	struct site string = maker_site(&maker, 1, "+''"), array = maker_site(&maker, 1, "[]");
	struct site either = { 2, array.object };

	/* Past the instruction that drops the call's value. */
	maker_add(&maker, maker.leaf + 3ULL * maker.frame_bytes + offsetof(struct rbp_cfp, pc), 8);
	host_record(maker.ruby);
	make_pages(&maker, 1, &string, 1);
	make_pages(&maker, 2, &array, 1);
	make_pages(&maker, 4, &either, 1);
	make_buffer(&maker, 3, 0, 100000);
	make_collection(&maker, 3);
	profile = host_finish();
	assert_int_equal(sum_on_line(OBJECTS, 2), PAGE);
	assert_int_equal(sum_on_line(OBJECTS, 1), 2 * PAGE);
	assert_int_equal(sum_on_line(OBJECTS, 0), 4 * PAGE);
	assert_int_equal(sum_on_line(SPACE, 6), 100000);
	assert_int_equal(sum_on_line("gc_count", 6), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_site_has_its_pages_with_their_class_their_slots_and_their_small_buffers),
		cmocka_unit_test(each_period_has_its_own_objects_and_a_class_that_gets_a_name_goes_by_it),
		cmocka_unit_test(checkpoints_add_up_to_the_count_and_leave_the_recording_as_it_was),
		cmocka_unit_test(lost_samples_are_lost_and_a_page_that_could_not_be_read_has_no_class),
		cmocka_unit_test(objects_that_no_page_shows_are_unsampled_with_a_warning),
		cmocka_unit_test(
			what_runs_first_after_a_collection_is_charged_only_for_a_class_that_nothing_else_makes),
		cmocka_unit_test(a_fork_has_none_of_its_parents_objects_and_gets_probes_only_if_it_lasts),
		cmocka_unit_test(a_new_program_has_every_object_since_its_start),
		cmocka_unit_test(a_process_that_ends_has_the_count_of_its_last_tick_and_what_was_read_of_its_open_page),
		cmocka_unit_test(a_run_gives_each_line_of_a_loop_that_keeps_step_its_share),
		cmocka_unit_test(sites_in_random_order_have_their_shares_and_runs_that_show_no_loop_stop_at_their_cost),
		cmocka_unit_test(up_to_ruby_3_2_an_object_is_on_the_line_of_the_instruction_that_can_make_its_type),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
