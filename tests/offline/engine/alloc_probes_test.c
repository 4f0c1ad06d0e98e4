/* When the probes of --alloc are in a process, and what a recording says when they cannot be. */
#include <math.h>
#include <sys/resource.h>

#include "features/memory/vm/glibc.h"
#include "features/memory/vm/mallocs.h"
#include "features/memory/vm/refills.h"
#include "offline/engine/allocating.h"
#include "offline/host/internal.h"

/* What the puppet's build is to lack. */
static enum lack {
	NOTHING,
	COUNTERS,
	REFILLS,
	MALLOCS,
	GLIBC
} lack;

WRAP(int, rbp_refills_learn_counters, const struct rbp_ruby *ruby, struct rbp_allocator *allocator,
     struct rbp_error *err)
{
	return lack == COUNTERS ? rbp_fail(err, -ENOTSUP, NULL, "no count")
				: __real_rbp_refills_learn_counters(ruby, allocator, err);
}

WRAP(int, rbp_refills_learn_sites, const struct rbp_ruby *ruby, struct rbp_allocator *allocator, struct rbp_error *err)
{
	if (lack != REFILLS)
		return __real_rbp_refills_learn_sites(ruby, allocator, err);
	/* Later tests have the same binary. */
	struct rbp_refill_sites found = ruby->binary->refill_sites;

	ruby->binary->refill_sites = (struct rbp_refill_sites){ .sites.searched = true };
	int ret = __real_rbp_refills_learn_sites(ruby, allocator, err);

	ruby->binary->refill_sites = found;
	return ret;
}

WRAP(struct rbp_mallocs, rbp_mallocs_find, const struct rbp_ruby *ruby)
{
	return lack == MALLOCS ? (struct rbp_mallocs){ 0 } : __real_rbp_mallocs_find(ruby);
}

WRAP(bool, rbp_glibc_find_sites, const struct rbp_elf *elf, uint64_t entry, struct rbp_glibc_sites *sites)
{
	return lack != GLIBC && __real_rbp_glibc_find_sites(elf, entry, sites);
}

static void prepare_without(enum lack lacking)
{
	lack = lacking;
	prepare();
}

static void begin(enum lack lacking)
{
	prepare_without(lacking);
	host_record(maker.ruby);
}

static bool is_in_windows(enum rbp_alloc_probe_kind kind)
{
	return maker_window(&maker, kind)->scale != RBP_ALLOC_UNIT;
}

/*
 * 10,000 refills a second would cost 3.5%, so the probe may stay for 0.6 / 3.5 of each 50 ms. A window stands for the
 * rest of its cycle and 3.5% more, since a real process would be faster there.
 */
TEST(a_probe_that_would_cost_too_much_goes_into_windows_which_are_fair_to_phases_and_then_comes_back)
{
	for (int i = 0; i < 2; i++) {
		prepare_without(NOTHING);
		host.lacks_uprobe_links = i;
		host.watchpoint_error = ENOSPC;
		host_record(maker.ruby);
		maker.page_ns = 100 * RBP_US;
		make_pages(&maker, 6000, &many, 1);
		host_cut();

		make_pages(&maker, 7500, &many, 1);
		make_pages(&maker, 2500, &few, 1);
		profile = host_cut();
		EXPECT_SUM(profile, 10000 * PAGE, OBJECTS);
		assert_in_range(SUM(profile, OBJECTS, .leaf = FEW), (2500 - 100) * PAGE, (2500 + 100) * PAGE);
		assert_in_range(STATISTIC(ALLOC_PROBE_HITS), 20 * 85, 20 * 86);
		assert_in_range(STATISTIC(ALLOC_OBJECTS_IN_WINDOWS), 9900 * PAGE, 10000 * PAGE);
		assert_int_equal(maker_window(&maker, RBP_PROBE_OF_REFILLS)->scale,
				 lround(RBP_ALLOC_UNIT * (1 + 1.035 * (3.5 / 0.6 - 1))));

		host_pass(2 * RBP_SECOND);
		assert_false(is_in_windows(RBP_PROBE_OF_REFILLS));
		assert_int_not_equal(host_probe_count("on_refill", 0), 0);
		assert_string_equal(host_log(), "");
	}
}

/* Its credit and its share of 100 ms pay for 2,829 hits. */
TEST(a_sudden_burst_has_the_probe_taken_out_before_the_next_sweep)
{
	begin(NOTHING);
	host.watchpoint_error = ENOSPC;
	maker.page_ns = RBP_US;
	make_pages(&maker, 5000, &many, 1);
	assert_int_equal(maker.refill_hits, 2829);
	EXPECT_SUM(host_finish(), 5000 * PAGE, OBJECTS);
}

TEST(each_trap_counts_towards_rbperfs_cost)
{
	begin(NOTHING);
	make_buffer(&maker, IN_FEW, 0, 5000);
	make_pages(&maker, 19, &many, 1);
	host_pass(HOST_POLL_NS - 19 * maker.page_ns);
	assert_float_equal(rbp_engine_status(host.engine).cost_percent, 100.0 * 20 * 2500 / HOST_POLL_NS, 1e-6);
}

TEST(while_rbperf_is_over_its_limit_walks_get_rarer_by_up_to_six_times)
{
	begin(NOTHING);
	assert_in_range(maker_window(&maker, RBP_PROBE_OF_REFILLS)->walk_interval_ns, 2500 * RBP_US - 1, 2500 * RBP_US);
	for (int sweep = 0; sweep < 80; sweep++) {
		host.own_cpu_ns += HOST_POLL_NS / 2;
		host_pass(HOST_POLL_NS);
	}
	assert_in_range(maker_window(&maker, RBP_PROBE_OF_REFILLS)->walk_interval_ns, 15 * RBP_MS - 1, 15 * RBP_MS);
}

TEST(without_a_probe_objects_are_counted_but_unsampled_and_one_warning_says_why)
{
	static const struct {
		enum lack lack;
		int error;
		const char *warning;
	} cases[] = {
		{ REFILLS, 0, "has no place for a probe that is sure to be right: its allocations are [unsampled]" },
		{ NOTHING, EPERM, "(Operation not permitted): its allocations are [unsampled]" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		prepare_without(cases[i].lack);
		host.uprobe_error = cases[i].error;
		host.no_ticks = true;
		host_record(maker.ruby);
		make_pages(&maker, 300, &many, 1);
		host_pass(HOST_POLL_NS);
		puppet_exit(maker.ruby, 0);
		profile = host_finish();
		EXPECT_SUM(profile, 300 * PAGE, OBJECTS, .leaf = "[unsampled]");
		assert_int_equal(STATISTIC(ALLOC_PROCESSES_WITHOUT_BUFFERS), 1);
		assert_int_equal(host_logged(cases[i].warning), 1);
		assert_int_equal(host_logged("where no sample fell"), 0);
	}
}

TEST(a_ruby_with_no_known_count_is_left_out_with_a_warning)
{
	begin(COUNTERS);
	puppet_run(maker.ruby, "1000.times { Small.new }");
	host_pass(HOST_POLL_NS);
	EXPECT_SUM(host_finish(), 0, OBJECTS);
	assert_int_equal(host_logged("no count: its allocations are left out"), 1);
}

TEST(a_probe_that_finds_no_free_slots_or_whose_pages_get_no_objects_is_removed)
{
	for (int misses = 0; misses < 2; misses++) {
		begin(NOTHING);
		for (int hit = 0; hit < 66 - misses; hit++) {
			host_pass(HOST_POLL_NS);
			assert_int_not_equal(host_probe_count("on_refill", 0), 0);
			if (misses)
				maker_refill(&maker, maker.leaf_at);
			else
				make_pages(&maker, 1, &(struct site){ 0 }, 1);
		}
		host_pass(HOST_POLL_NS);
		assert_int_equal(host_probe_count("on_refill", 0), 0);
		assert_int_equal(host_logged("does not see what it should"), 1);
	}
}

/* With 512 descriptors there is room for 32 probes, four to a process, and a reserve of 8. */
TEST(forks_that_take_all_the_probes_leave_a_reserve_to_another_program)
{
	struct puppet *forks[9];
	struct rlimit files;

	begin(NOTHING);
	getrlimit(RLIMIT_NOFILE, &files);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 512, files.rlim_max }), 0);
	for (size_t i = 0; i < ARRAY_SIZE(forks); i++) {
		forks[i] = puppet_fork(maker.ruby);
		host_pass(RBP_MS);
		if (i == 8)
			puppet_exec_ruby(forks[i], "");
		host_pass(3 * HOST_POLL_NS);
	}
	setrlimit(RLIMIT_NOFILE, &files);
	for (size_t i = 0; i < ARRAY_SIZE(forks); i++) {
		assert_int_equal(host_probe_count("on_refill", forks[i]->pid) > 0, i != 7);
		assert_int_equal(host_probe_count("on_buffer", forks[i]->pid) > 0, i != 7);
	}
	profile = host_finish();
	assert_string_equal(query_process(profile, forks[7]->pid, "probes_without_room"), "1");
	assert_int_equal(host_logged("(too many probes at once): its allocations are [unsampled]"), 1);
}

TEST(each_buffer_counts_once_on_its_stack_whether_malloc_is_known_or_not)
{
	for (int known = 0; known < 2; known++) {
		begin(known ? NOTHING : GLIBC);
		make_buffer(&maker, IN_FEW, 0, 100);
		make_buffer(&maker, IN_FEW, 0, RBP_MEDIUM_BUFFER - 1);
		make_buffer(&maker, IN_FEW, 0, RBP_MEDIUM_BUFFER);
		make_buffer(&maker, IN_FEW, 0, RBP_LARGE_BUFFER - 1);
		make_buffer(&maker, IN_MANY, 0, RBP_LARGE_BUFFER);
		make_buffer(&maker, IN_MANY, 1 << 20, 1 << 30);
		host.stalled = true;
		kernel_ring_fill(0);
		make_buffer(&maker, IN_MANY, 0, 70000);
		profile = host_finish();
		EXPECT_SUM(profile, RBP_MEDIUM_BUFFER + RBP_LARGE_BUFFER - 1, SPACE, .leaf = FEW,
			   .labels = { "allocation_class=(Buffer)" });
		EXPECT_SUM(profile, RBP_LARGE_BUFFER + (1 << 30) - (1 << 20), SPACE, .leaf = MANY, .thread = "maker");
		EXPECT_SUM(profile, 70000, SPACE, .leaf = "[lost]");
		EXPECT_SUM(profile, 0, OBJECTS);
		assert_int_equal(STATISTIC(ALLOC_BUFFER_SAMPLES), 4);
		/* In glibc the two small ones reach no probe, and the two large ones both. */
		assert_int_equal(STATISTIC(ALLOC_BUFFER_PROBE_HITS), 7);
	}
}

TEST(without_probes_for_buffers_objects_are_still_sampled)
{
	begin(MALLOCS);
	make_pages(&maker, 2, &many, 1);
	assert_int_equal(host_probe_count("on_buffer", 0), 0);
	profile = host_finish();
	EXPECT_SUM(profile, 2 * PAGE, OBJECTS, .leaf = MANY);
	assert_int_equal(STATISTIC(ALLOC_PROCESSES_WITHOUT_BUFFERS), 1);
	assert_int_equal(host_logged("its alloc_space lacks buffers over 3.59 kB"), 1);
}

static void make_buffers(uint32_t count, uint64_t bytes, uint64_t apart_ns)
{
	while (count--) {
		make_buffer(&maker, IN_FEW, 0, bytes);
		host_pass(apart_ns);
	}
}

TEST(common_buffers_go_into_windows_and_leave_the_probe_for_rare_large_ones_in)
{
	begin(NOTHING);
	make_buffers(4000, 5000, 100 * RBP_US);
	host_cut();
	make_buffers(10000, 5000, 100 * RBP_US);
	assert_true(is_in_windows(RBP_PROBE_OF_MEDIUM));
	make_buffer(&maker, IN_MANY, 0, 1 << 20);
	profile = host_finish();
	EXPECT_SUM(profile, 1 << 20, SPACE, .leaf = MANY);
	EXPECT_SUM(profile, STATISTIC(ALLOC_SPACE_IN_WINDOWS), SPACE, .leaf = FEW);
	assert_in_range(SUM(profile, SPACE, .leaf = FEW), 9500 * 5000, 10500 * 5000);
	assert_int_equal(STATISTIC(ALLOC_WINDOWED_PROCESSES) + STATISTIC(ALLOC_CROWDED_PROCESSES), 0);
}

TEST(buffers_whose_traps_would_take_half_the_time_are_left_to_their_objects)
{
	for (int known = 0; known < 2; known++) {
		prepare_without(known ? NOTHING : GLIBC);
		struct site text = maker_site(&maker, IN_MANY, "String.new(capacity: 5000)");

		host_record(maker.ruby);
		make_pages(&maker, 1, &text, 1);
		make_buffers(2900, 5000, RBP_US);
		profile = host_cut();
		EXPECT_SUM(profile, PAGE * 40, SPACE, .leaf = MANY);
		assert_int_equal(STATISTIC(ALLOC_CROWDED_PROCESSES), 1);
		assert_int_equal(STATISTIC(ALLOC_WINDOWED_PROCESSES), !known);

		host_pass(4 * RBP_SECOND);
		make_pages(&maker, 1, &text, 1);
		make_buffer(&maker, IN_MANY, 0, 5001);
		make_buffer(&maker, IN_FEW, 0, RBP_LARGE_BUFFER);
		profile = host_finish();
		EXPECT_SUM(profile, PAGE * (40 + 5001), SPACE, .leaf = MANY);
		EXPECT_SUM(profile, RBP_LARGE_BUFFER, SPACE, .leaf = FEW);
	}
}

TEST(a_huge_buffer_that_a_window_met_brings_a_warning)
{
	begin(GLIBC);
	make_buffers(2900, 5000, RBP_US);
	for (int look = 0; look < 1000 && maker_window(&maker, RBP_PROBE_OF_LARGE)->close_ns <= kernel.now_ns; look++)
		host_pass(100 * RBP_US);
	make_buffer(&maker, IN_MANY, 0, 1 << 30);
	assert_true(SUM(host_finish(), SPACE, .leaf = MANY) > 100LL << 30);
	assert_int_equal(host_logged("a few samples of buffers stand for many: alloc_space may be 100% off"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_probe_that_would_cost_too_much_goes_into_windows_which_are_fair_to_phases_and_then_comes_back),
		cmocka_unit_test(a_sudden_burst_has_the_probe_taken_out_before_the_next_sweep),
		cmocka_unit_test(each_trap_counts_towards_rbperfs_cost),
		cmocka_unit_test(while_rbperf_is_over_its_limit_walks_get_rarer_by_up_to_six_times),
		cmocka_unit_test(without_a_probe_objects_are_counted_but_unsampled_and_one_warning_says_why),
		cmocka_unit_test(a_ruby_with_no_known_count_is_left_out_with_a_warning),
		cmocka_unit_test(a_probe_that_finds_no_free_slots_or_whose_pages_get_no_objects_is_removed),
		cmocka_unit_test(forks_that_take_all_the_probes_leave_a_reserve_to_another_program),
		cmocka_unit_test(each_buffer_counts_once_on_its_stack_whether_malloc_is_known_or_not),
		cmocka_unit_test(without_probes_for_buffers_objects_are_still_sampled),
		cmocka_unit_test(common_buffers_go_into_windows_and_leave_the_probe_for_rare_large_ones_in),
		cmocka_unit_test(buffers_whose_traps_would_take_half_the_time_are_left_to_their_objects),
		cmocka_unit_test(a_huge_buffer_that_a_window_met_brings_a_warning),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
