/* With --heap: forks, exits and refusals, growth by class, and the classes of samples. See docs/heap.md. */
#include "offline/engine/filler.h"

#define LIVE "inuse_objects"
#define SITES "def early = fill(1) { Item.new }; def late = fill(1) { Item.new }\n"

/* Its probes are in on return. */
static struct filler start_worker(struct filler *parent)
{
	struct filler worker = filler_fork(parent);

	host_run(worker.puppet->main, 0);
	host_pass(3 * HOST_POLL_NS);
	return worker;
}

static void keep(struct filler *ruby, const char *code)
{
	filler_make(ruby, code);
	filler_collect(ruby, FILLER_MINOR);
}

TEST(a_fork_starts_with_its_parents_objects_and_keeps_only_its_own_once_it_exits)
{
	struct filler parent = filler_record(SITES);

	keep(&parent, "early");
	struct filler worker = start_worker(&parent), job = start_worker(&parent);

	keep(&worker, "late");
	keep(&job, "late");
	filler_exit(&job);
	parent.pages[0].is_garbage = true;
	keep(&parent, "late");
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 4 * PAGE, LIVE);
	EXPECT_SUM(profile, PAGE, LIVE, .pid = worker.pid, .under = "Object#early", .thread = "main",
		   .labels = { "gc_age=2", "allocation_class=Item" });
	EXPECT_SUM(profile, PAGE, LIVE, .pid = worker.pid, .under = "Object#late");
	EXPECT_SUM(profile, PAGE, LIVE, .pid = job.pid, .under = "Object#late");
	EXPECT_SUM(profile, PAGE, LIVE, .pid = parent.pid, .under = "Object#late");
	assert_int_equal(filler_statistic(&worker, profile, "heap_collections"), 2);
	assert_int_equal(filler_statistic(&worker, profile, "heap_ended"), -1);
	assert_int_equal(filler_statistic(&job, profile, "heap_ended"), 1);
	assert_string_equal(host_log(), "");
}

TEST(a_worker_that_was_replaced_has_no_live_objects)
{
	struct filler parent = filler_record(SITES), first = start_worker(&parent);

	keep(&first, "early");
	filler_exit(&first);
	struct filler second = start_worker(&parent);

	keep(&second, "late");
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, PAGE, LIVE);
	EXPECT_SUM(profile, PAGE, LIVE, .pid = second.pid);
	assert_int_equal(filler_statistic(&first, profile, "heap_left_out"), 1);
}

static bool count_delivered(void *objects, void *tag, const struct rbp_profile *profile, bool last)
{
	(void)tag, (void)last;
	*(int64_t *)objects = SUM(profile, LIVE);
	return true;
}

TEST(an_agents_period_has_the_heaps_of_the_processes_that_are_alive_at_its_end)
{
	static int64_t objects;

	host.options.watcher = (struct rbp_watcher){ .deliver = count_delivered, .context = &objects };
	struct filler ruby = filler_record(SITES);

	keep(&ruby, "early");
	for (int period = 0; period < 2; period++) {
		objects = 0;
		host_cut();
		assert_int_equal(objects, PAGE);
	}
	filler_exit(&ruby);
	assert_int_equal(filler_statistic(&ruby, host_finish(), "heap_left_out"), 1);
	assert_int_equal(objects, 0);
}

TEST(a_process_with_no_room_for_its_table_is_counted_and_warned_of_once)
{
	struct filler parent = filler_record(SITES);

	keep(&parent, "early");
	kernel_map("trackers")->max_entries = 1;
	struct filler worker = start_worker(&parent);

	start_worker(&parent);
	keep(&worker, "late");
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, PAGE, "alloc_objects", .pid = worker.pid, .under = "Object#late");
	EXPECT_SUM(profile, PAGE, LIVE);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_HEAP_REFUSED_PROCESSES), 2);
	assert_int_equal(host_logged("there is no room for another process"), 1);
}

TEST(a_fork_whose_probe_fails_has_no_live_objects_and_says_so)
{
	struct filler parent = filler_record(SITES);

	keep(&parent, "early");
	host.uprobe_error = EPERM;
	struct filler worker = start_worker(&parent);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 0, LIVE, .pid = worker.pid);
	EXPECT_SUM(profile, PAGE, LIVE, .pid = parent.pid);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_HEAP_REFUSED_PROCESSES), 1);
	assert_int_equal(host_logged("it has no live objects in the profile"), 1);
}

/* A collection keeps what a stale word on a machine stack points to, so these are made in a thread that ends. */
#define CLASSES \
	"class Gained; end; class Lost; end; class Young; end\n" \
	"def grow(type, count) = Thread.new { ($held[type] ||= []).concat(Array.new(count) { type.new }); nil " \
	"}.join\n" \
	"$held = {}; grow(Lost, 2000)\n"

static void age(struct filler *ruby)
{
	for (int i = 0; i < 3; i++)
		filler_collect(ruby, FILLER_MAJOR);
}

static void expect_comment(const struct rbp_profile *profile, const char *ending)
{
	RBP_CLEANUP(rbp_free) char *comments = comments_text(profile, "\n");
	RBP_CLEANUP(rbp_free) char *line_end = rbp_format("%s\n", ending);

	if (strstr(comments, line_end) || rbp_ends_with(comments, ending))
		return;
	query_print(profile);
	fail_msg("no comment ends in '%s'", ending);
}

TEST(growth_by_class_is_that_of_old_objects_between_the_ends_of_each_period)
{
	struct filler ruby = filler_record(CLASSES);

	host_pass(HOST_POLL_NS);
	filler_run(&ruby, "grow(Gained, 3000); $held[Lost].fill(nil)");
	age(&ruby);
	filler_run(&ruby, "grow(Young, 5000)");
	host_pass(2 * RBP_SECOND);
	const struct rbp_profile *first = host_cut();

	assert_string_equal(query_process(first, ruby.pid, "heap_growth.0"), "3000 120000 Gained");
	expect_comment(first, "=-2000 -80000 Lost");
	age(&ruby);
	host_pass(RBP_MS);
	const struct rbp_profile *second = host_finish();

	assert_string_equal(query_process(second, ruby.pid, "heap_growth.0"), "5000 200000 Young");
	assert_int_equal(filler_statistic(&ruby, second, "heap_first_old_objects"),
			 filler_statistic(&ruby, first, "heap_last_old_objects"));
	assert_int_equal(filler_statistic(&ruby, first, "heap_growth_ns") +
				 filler_statistic(&ruby, second, "heap_growth_ns"),
			 first->duration_ns + second->duration_ns);
}

TEST(a_process_that_exits_has_the_growth_up_to_its_latest_census)
{
	struct filler ruby = filler_record(CLASSES);

	filler_run(&ruby, "grow(Gained, 3000)");
	age(&ruby);
	host_pass(RBP_SECOND);
	filler_run(&ruby, "grow(Gained, 1000)");
	age(&ruby);
	host_pass(RBP_SECOND / 2);
	filler_exit(&ruby);
	const struct rbp_profile *profile = host_finish();

	assert_string_equal(query_process(profile, ruby.pid, "heap_growth.0"), "3000 120000 Gained");
	assert_int_equal(filler_statistic(&ruby, profile, "heap_growth_ns"), RBP_SECOND);
}

static void read_slowly(uint64_t address, size_t size)
{
	(void)address;
	if (size < 8192) /* not a page's slots */
		return;
	kernel_advance(RBP_MS);
	host.own_cpu_ns += RBP_MS;
}

/* A tenth of the default limit is 0.2%, so a census is followed by a pause of 500 times its length. */
TEST(censuses_come_in_slices_and_within_a_tenth_of_the_limit)
{
	struct filler ruby = filler_start("$held = []; $held << Object.new until GC.stat(:heap_allocated_pages) > 21");
	int64_t pages = puppet_number(ruby.puppet, "GC.stat(:heap_allocated_pages)");

	host.on_read = read_slowly;
	host_record(ruby.puppet);
	host_pass(RBP_SECOND);
	assert_int_equal(rbp_stat_number(host_cut(), RBP_STAT_HEAP_CENSUS_NS), pages * RBP_MS);
	filler_collect(&ruby, FILLER_MINOR);
	host_pass(500 * pages * RBP_MS - 2 * RBP_SECOND);
	assert_int_equal(rbp_stat_number(host_cut(), RBP_STAT_HEAP_CENSUS_NS), 0);
	kernel_advance(2 * RBP_SECOND);
	/* A cut is one sweep. The page that takes the census over 20 ms is its last. */
	assert_int_equal(rbp_stat_number(host_cut(), RBP_STAT_HEAP_CENSUS_NS), 21 * RBP_MS);
}

TEST(a_sample_has_the_nearest_class_with_a_name_at_that_time)
{
	struct filler ruby = filler_record("$type = Class.new(Item)\n"
					   "def early = fill(2) { $type.new }; def late = fill(2) { $type.new }");

	keep(&ruby, "early");
	host_pass(HOST_POLL_NS);
	filler_run(&ruby, "Named = $type");
	keep(&ruby, "late");
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 2 * PAGE, LIVE, .under = "Object#early", .labels = { "allocation_class=Item" });
	EXPECT_SUM(profile, 2 * PAGE, LIVE, .under = "Object#late", .labels = { "allocation_class=Named" });
}

/* Its page is still open, so the kernel has not told the class. */
TEST(the_class_of_the_last_sample_is_read_unless_a_collection_has_come_first)
{
	static const struct {
		uint64_t wait_ns;
		const char *code; /* NULL: the process exits */
		const char *label;
	} cases[] = {
		{ 0, "", "allocation_class=Item" },
		{ 0, "GC.start", "allocation_class=[unknown]" },
		{ HOST_POLL_NS, "GC.start", "allocation_class=Item" },
		{ HOST_POLL_NS, NULL, "allocation_class=Item" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		host_reset();
		struct filler ruby = filler_record(SITES);

		filler_make(&ruby, "late");
		host_pass(cases[i].wait_ns);
		if (cases[i].code)
			filler_run(&ruby, cases[i].code);
		else
			filler_exit(&ruby);
		const struct rbp_profile *profile = host_finish();

		EXPECT_SUM(profile, PAGE, "alloc_objects", .labels = { cases[i].label });
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_fork_starts_with_its_parents_objects_and_keeps_only_its_own_once_it_exits),
		HOST_TEST(a_worker_that_was_replaced_has_no_live_objects),
		HOST_TEST(an_agents_period_has_the_heaps_of_the_processes_that_are_alive_at_its_end),
		HOST_TEST(a_process_with_no_room_for_its_table_is_counted_and_warned_of_once),
		HOST_TEST(a_fork_whose_probe_fails_has_no_live_objects_and_says_so),
		HOST_TEST(growth_by_class_is_that_of_old_objects_between_the_ends_of_each_period),
		HOST_TEST(a_process_that_exits_has_the_growth_up_to_its_latest_census),
		HOST_TEST(censuses_come_in_slices_and_within_a_tenth_of_the_limit),
		HOST_TEST(a_sample_has_the_nearest_class_with_a_name_at_that_time),
		HOST_TEST(the_class_of_the_last_sample_is_read_unless_a_collection_has_come_first),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
