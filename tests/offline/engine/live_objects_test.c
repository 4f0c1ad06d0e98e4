/* With --heap: which objects a profile has as alive, and what it says of them. See docs/heap.md. */
#include <stdlib.h>

#include "analysis/notes.h"
#include "features/memory/abi/tracker.h"
#include "offline/engine/filler.h"

#define SLOT 40
#define SITES "def keep(pages) = fill(pages) { Item.new }; def churn(pages) = fill(pages) { Item.new }\n"
#define LIVE "inuse_objects"

static void collect_times(struct filler *ruby, int times)
{
	while (times--)
		filler_collect(ruby, FILLER_MINOR);
}

TEST(live_objects_are_those_that_the_last_collection_marked)
{
	struct filler ruby = filler_record(SITES "def late = fill(1) { Item.new }");

	filler_make(&ruby, "keep(2)");
	filler_make(&ruby, "churn(1)")->is_garbage = true;
	filler_collect(&ruby, FILLER_MINOR);
	host_pass(200 * RBP_MS);
	filler_make(&ruby, "keep(1)");
	filler_collect(&ruby, FILLER_MINOR);
	filler_make(&ruby, "late");
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 5 * PAGE, "alloc_objects", .labels = { "allocation_class=Item" });
	EXPECT_SUM(profile, 3 * PAGE, LIVE);
	EXPECT_SUM(profile, 3 * PAGE * SLOT, "inuse_space");
	EXPECT_SUM(profile, 3 * PAGE, LIVE, .under = "Object#keep", .thread = "main", .pid = ruby.pid,
		   .labels = { "allocation_class=Item", "vm_type=T_OBJECT" });
	EXPECT_SUM(profile, PAGE, LIVE, .labels = { "gc_age=2", "born_ms=0" });
	EXPECT_SUM(profile, PAGE, LIVE, .labels = { "gc_age=2", "born_ms=1" });
	EXPECT_SUM(profile, PAGE, LIVE, .labels = { "gc_age=1", "born_ms=203" });
	assert_int_equal(filler_statistic(&ruby, profile, "heap_samples"), 4);
	assert_int_equal(filler_statistic(&ruby, profile, "heap_collections"), 2);
	assert_int_equal(filler_statistic(&ruby, profile, "heap_judged_ms"), 204);
	assert_int_equal(filler_statistic(&ruby, profile, "heap_watched_ms"), 205);
	assert_int_equal(filler_statistic(&ruby, profile, "heap_major_age"), -1);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_HEAP_DROPPED_SAMPLES), 0);
	assert_int_equal(host_logged("live objects") + host_logged("no collection"), 0);
}

TEST(old_garbage_counts_until_a_major_collection)
{
	struct filler ruby = filler_record(SITES);
	struct filled_page *hoard = filler_make(&ruby, "churn(1)");

	filler_make(&ruby, "keep(1)");
	filler_collect(&ruby, FILLER_MAJOR);
	filler_collect(&ruby, FILLER_MAJOR);
	filler_collect(&ruby, FILLER_MAJOR);
	hoard->is_garbage = true;
	filler_collect(&ruby, FILLER_MINOR);
	const struct rbp_profile *profile = host_cut();

	EXPECT_SUM(profile, 2 * PAGE, LIVE, .labels = { "gc_age=4" });
	assert_int_equal(filler_statistic(&ruby, profile, "heap_major_age"), 2);
	filler_collect(&ruby, FILLER_MAJOR);
	profile = host_finish();
	EXPECT_SUM(profile, PAGE, LIVE);
	EXPECT_SUM(profile, PAGE, LIVE, .under = "Object#keep", .labels = { "gc_age=5" });
	assert_int_equal(filler_statistic(&ruby, profile, "heap_major_age"), 1);
}

TEST(without_a_collection_nothing_is_known_to_be_alive)
{
	struct filler ruby = filler_record(SITES);

	filler_make(&ruby, "keep(1)");
	EXPECT_SUM(host_finish(), 0, LIVE);
	assert_int_equal(host_logged("no collection ran during the recording"), 1);
}

TEST(a_sample_that_outlasted_halvings_of_the_table_weighs_more)
{
	struct filler ruby = filler_record(SITES);

	filler_make(&ruby, "keep(2)");
	((struct rbp_tracker *)filler_entry(&ruby, "trackers"))->items[0].level = 3;
	filler_collect(&ruby, FILLER_MINOR);
	EXPECT_SUM(host_finish(), (8 + 1) * PAGE, LIVE);
}

TEST(sizes_include_buffers_as_they_are_at_the_end)
{
	struct filler ruby = filler_record("require 'objspace'\n"
					   "def texts = fill(1) { 'x'.freeze * 700 }\n"
					   "def lists = fill(1) { Array.new(90) }");

	filler_make(&ruby, "texts");
	filler_make(&ruby, "lists");
	filler_collect(&ruby, FILLER_MINOR);
	host_pass(HOST_POLL_NS);
	int64_t text = atoi(filler_run(&ruby, "say ObjectSpace.memsize_of($pages[0][0])"));
	int64_t list = atoi(filler_run(&ruby, "say ObjectSpace.memsize_of($pages[1][0].fill(0, 0, 500))"));
	const struct rbp_profile *profile = host_finish();

	assert_true(text > 700 && list > 4000);
	EXPECT_SUM(profile, PAGE * text, "inuse_space", .labels = { "allocation_class=String" });
	EXPECT_SUM(profile, PAGE * list, "inuse_space", .labels = { "allocation_class=Array" });
}

TEST(a_size_is_not_read_after_a_collection_that_could_have_freed_the_object)
{
	struct filler ruby = filler_record("def lists = fill(1) { Array.new(90) }");

	filler_make(&ruby, "lists");
	filler_collect(&ruby, FILLER_MINOR);
	filler_collect_unseen(&ruby, FILLER_MINOR);
	EXPECT_SUM(host_finish(), PAGE * SLOT, "inuse_space");
}

TEST(a_huge_buffer_does_not_stand_for_more_than_fit_in_the_process)
{
	struct filler ruby = filler_record(SITES "def texts = fill(1) { String.new }");

	filler_make(&ruby, "keep(1)");
	filler_make(&ruby, "texts");
	filler_run(&ruby, "$pages[1][0].send(:initialize, capacity: 1 << 28)");
	filler_collect(&ruby, FILLER_MINOR);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, LIVE, .under = "Object#texts");
	EXPECT_SUM(profile, SLOT + (1 << 28) + 1, "inuse_space", .under = "Object#texts");
	EXPECT_SUM(profile, PAGE, LIVE, .under = "Object#keep");
}

/* There is one old sample and one young one when the collection comes. */
TEST(samples_that_an_unseen_collection_could_have_freed_are_dropped_with_a_warning)
{
	static const struct {
		const char *code;
		bool is_last; /* else the probe learns of it at the next */
		int dropped;
		const char *warning;
	} cases[] = {
		{ "GC.start(full_mark: false)", true, 1, "dropped 1 samples of live objects after a collection" },
		{ "GC.start", true, 2, "dropped 2 samples of live objects after a collection" },
		{ "GC.start", false, 2, "dropped 2 samples of live objects after a collection" },
		{ "GC.compact", true, 2, "dropped 2 samples of live objects after a compaction" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		host_reset();
		struct filler ruby = filler_record(SITES);

		filler_make(&ruby, "keep(1)");
		collect_times(&ruby, 2);
		filler_make(&ruby, "churn(1)");
		filler_collect(&ruby, FILLER_MAJOR);
		filler_run(&ruby, cases[i].code);
		if (!cases[i].is_last)
			filler_collect(&ruby, FILLER_MINOR);
		host_pass(2 * HOST_POLL_NS);
		const struct rbp_profile *profile = host_finish();

		EXPECT_SUM(profile, (2 - cases[i].dropped) * PAGE, LIVE, .under = "Object#keep");
		EXPECT_SUM(profile, 0, LIVE, .under = "Object#churn");
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_HEAP_DROPPED_SAMPLES), cases[i].dropped);
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_HEAP_UNSEEN_COLLECTIONS), !cases[i].is_last);
		EXPECT_CONTAINS(host_log(), cases[i].warning);
	}
}

TEST(a_sample_whose_object_has_moved_is_measured_at_its_new_place)
{
	struct filler ruby = filler_record(SITES "def lists = fill(1) { Array.new(90) }");
	struct filled_page *from = filler_make(&ruby, "keep(1)"), *to = filler_fill(&ruby, "lists");

	filler_resume(&ruby);
	filler_collect(&ruby, FILLER_MAJOR);
	filler_move(&ruby, from, to);
	int64_t bytes = atoi(filler_run(&ruby, "require 'objspace'; say ObjectSpace.memsize_of($pages[1][0])"));
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, PAGE * bytes, "inuse_space", .under = "Object#keep");
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_HEAP_MOVED_SAMPLES), 1);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_HEAP_DROPPED_SAMPLES), 0);
}

/* Two pages, taken in turn. */
static void refill_times(struct filler *ruby, const char *code, int times, uint64_t pause_ns)
{
	const struct filled_page *pages = filler_fill(ruby, code);

	for (int i = 0; i < times; i++) {
		filler_refill(ruby, &pages[i % 2]);
		host_pass(pause_ns);
	}
	filler_resume(ruby);
}

TEST(dropped_samples_that_had_met_no_collection_bring_a_warning_if_there_are_over_32)
{
	struct filler ruby = filler_record(SITES);

	for (int samples = 32; samples <= 33; samples++) {
		refill_times(&ruby, "churn(2)", samples, 0);
		filler_collect_unseen(&ruby, FILLER_MINOR);
		filler_collect(&ruby, FILLER_MINOR);
		assert_int_equal(rbp_stat_number(host_cut(), RBP_STAT_HEAP_DROPPED_NEW_SAMPLES), samples);
		assert_int_equal(host_logged("warning: dropped"), samples > 32);
	}
	EXPECT_CONTAINS(host_log(), "dropped 33 samples");
}

/* A limit of 0.1% pays for 128 hits a second. Each sample's objects are rounded to a whole number. */
TEST(live_objects_add_up_whether_or_not_the_probe_is_in_for_windows_only)
{
	for (int is_fast = 0; is_fast <= 1; is_fast++) {
		int refills = is_fast ? 2000 : 200;

		host_reset();
		host.options.overhead_percent = 0.1;
		struct filler ruby = filler_record(SITES);

		/* The same pages serve again and again, but the objects must fit in the process. */
		puppet_run(ruby.puppet, "$room = 'x' * %" PRId64, refills * PAGE * SLOT);
		refill_times(&ruby, "keep(2)", refills, is_fast ? 0 : 9 * RBP_MS);
		filler_collect(&ruby, FILLER_MINOR);
		const struct rbp_profile *profile = host_finish();
		int64_t samples = filler_statistic(&ruby, profile, "heap_samples");

		assert_int_equal(rbp_stat_number(profile, RBP_STAT_ALLOC_OBJECTS_IN_WINDOWS) > 0, is_fast);
		assert_in_range(samples, 1, refills - 1);
		assert_in_range(SUM(profile, LIVE, .under = "Object#keep"), refills * PAGE - samples / 2,
				refills * PAGE + samples / 2);
	}
}

TEST(a_note_says_when_many_objects_were_made_where_no_sample_fell)
{
	for (int is_many = 0; is_many <= 1; is_many++) {
		int noted = 0;

		host_reset();
		struct filler ruby = filler_record(SITES);

		filler_make(&ruby, "keep(2)");
		ruby.count += is_many ? 1000000 : 9000;
		filler_make(&ruby, "keep(2)");
		filler_collect(&ruby, FILLER_MINOR);
		RBP_CLEANUP(rbp_notes_free) rbp_notes notes = rbp_notes_of(host_finish());

		RBP_VEC_EACH(note, &notes)
			noted += strstr(note->text, "no sample fell, so that live memory may be too low: 99") != NULL;
		assert_int_equal(notes.count, is_many);
		assert_int_equal(noted, is_many);
	}
}

/* A hit costs 8 us. */
TEST(the_probe_at_each_collection_stays_and_says_when_it_is_over_the_limit)
{
	host.options.overhead_percent = 0.1;
	struct filler ruby = filler_record("");

	for (int hits = 125; hits <= 250; hits += 125) {
		for (int i = 0; i < hits; i++)
			filler_hit_gc_sweep(&ruby);
		host_pass(RBP_SECOND);
		assert_int_equal(rbp_stat_number(host_cut(), RBP_STAT_HEAP_PROBE_NS), hits * 8 * RBP_US);
		assert_int_equal(host_logged("--heap alone took"), hits > 125);
	}
	EXPECT_CONTAINS(host_log(), "took 0.20% of the time");
	assert_int_not_equal(host_probe_count("on_sweep_start", ruby.pid), 0);
}

TEST(a_checkpoint_has_the_live_objects_and_leaves_the_recording_as_it_was)
{
	host.options.checkpoints = true;
	struct filler ruby = filler_record(SITES);
	struct filled_page *hoard = filler_make(&ruby, "churn(1)");

	filler_make(&ruby, "keep(2)");
	filler_collect(&ruby, FILLER_MINOR);
	host_pass(HOST_POLL_NS);
	for (int i = 0; i < 2; i++)
		EXPECT_SUM(rbp_engine_checkpoint(host.engine).sheet, 3 * PAGE, LIVE, .thread = "main");
	hoard->is_garbage = true;
	filler_collect(&ruby, FILLER_MINOR);
	EXPECT_SUM(host_finish(), 2 * PAGE, LIVE);
}

TEST(live_objects_keep_their_names_when_a_period_discards_the_unused_ones)
{
	struct filler ruby =
		filler_record(SITES "def long(n) = \"m#{n}_#{'x' * 4000}\"\n"
				    "80.times { |n| eval(\"def #{long(n)} = #{n < 79 ? long(n + 1) : 'churn(1)'}\") }");

	filler_make(&ruby, "send(long(0))")->is_garbage = true;
	filler_make(&ruby, "keep(1)");
	filler_collect(&ruby, FILLER_MINOR);
	host_cut();
	const struct rbp_profile *profile = host_finish();

	assert_in_range(profile->stacks.count, 0, 80);
	EXPECT_SUM(profile, PAGE, LIVE, .under = "Object#keep", .thread = "main",
		   .labels = { "allocation_class=Item", "vm_type=T_OBJECT" });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(live_objects_are_those_that_the_last_collection_marked),
		HOST_TEST(old_garbage_counts_until_a_major_collection),
		HOST_TEST(without_a_collection_nothing_is_known_to_be_alive),
		HOST_TEST(a_sample_that_outlasted_halvings_of_the_table_weighs_more),
		HOST_TEST(sizes_include_buffers_as_they_are_at_the_end),
		HOST_TEST(a_size_is_not_read_after_a_collection_that_could_have_freed_the_object),
		HOST_TEST(a_huge_buffer_does_not_stand_for_more_than_fit_in_the_process),
		HOST_TEST(samples_that_an_unseen_collection_could_have_freed_are_dropped_with_a_warning),
		HOST_TEST(a_sample_whose_object_has_moved_is_measured_at_its_new_place),
		HOST_TEST(dropped_samples_that_had_met_no_collection_bring_a_warning_if_there_are_over_32),
		HOST_TEST(live_objects_add_up_whether_or_not_the_probe_is_in_for_windows_only),
		HOST_TEST(a_note_says_when_many_objects_were_made_where_no_sample_fell),
		HOST_TEST(the_probe_at_each_collection_stays_and_says_when_it_is_over_the_limit),
		HOST_TEST(a_checkpoint_has_the_live_objects_and_leaves_the_recording_as_it_was),
		HOST_TEST(live_objects_keep_their_names_when_a_period_discards_the_unused_ones),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
