/* With --native, each sample gets the machine's frames of the same moment, or a marker that says why not. */
#include "features/native/locations.h"
#include "offline/host/host.h"
#include "profile/names.h"

#define MS RBP_MS
#define ENTRY 0xffffffff81001000
#define READ 0xffffffff81002000
#define SCHEDULE 0xffffffff81003000

static bool hides_addresses;
static uint64_t kernel_frames[RBP_KERNEL_FRAMES]; /* innermost first, up to a 0 */
static void (*host_on_record)(const struct kernel_record *record);
static struct kernel_task *restless;

bool __wrap_rbp_kernel_read(struct rbp_kernel *symbols);
void __wrap_rbp_kernel_stack(const struct rbp_process *process, int tid, struct rbp_bytes *text,
			     rbp_kernel_names *names);

bool __wrap_rbp_kernel_read(struct rbp_kernel *symbols)
{
	static char text[] = "ffffffff81000000 T _stext\n"
			     "ffffffff81001000 T entry\n"
			     "ffffffff81002000 T pipe_read\n"
			     "ffffffff81003000 T __sched_text_start\n"
			     "ffffffff81003000 T schedule\n"
			     "ffffffff81004000 T __sched_text_end\n"
			     "ffffffff81004000 T _etext\n";
	RBP_CLEANUP(rbp_fclose) FILE *kallsyms = fmemopen(text, strlen(text), "r");

	return !hides_addresses && rbp_kernel_parse(symbols, kallsyms);
}

/* Only root may read a task's `stack`. */
void __wrap_rbp_kernel_stack(const struct rbp_process *process, int tid, struct rbp_bytes *text,
			     rbp_kernel_names *names)
{
	(void)process, (void)text;
	RBP_VEC_PUSH(names, (char *)"pipe_read");
	RBP_VEC_PUSH(names, (char *)"entry");
	if (restless && restless->tid == tid) {
		kernel_advance(1);
		host_wake(RBP_TAKE(restless));
	}
}

static void add_kernel_frames(const struct kernel_record *record)
{
	struct rbp_native_record *native = record->data;

	if (native->header.kind == RBP_RECORD_NATIVE) {
		memcpy(native->kernel, kernel_frames, sizeof(kernel_frames));
		for (native->kernel_count = 0;
		     native->kernel_count < RBP_KERNEL_FRAMES && kernel_frames[native->kernel_count];)
			native->kernel_count++;
	}
	host_on_record(record);
}

#define SET_KERNEL_FRAMES(...) \
	memcpy(kernel_frames, (uint64_t[RBP_KERNEL_FRAMES]){ __VA_ARGS__ }, sizeof(kernel_frames))

static struct puppet *start(const char *code)
{
	host_reset();
	host.options.native.enabled = true;
	host.options.probes = false;
	SET_KERNEL_FRAMES(0);
	return puppet_start(code);
}

static void record(const struct puppet *ruby)
{
	host_record(ruby);
	host_on_record = kernel.on_record;
	kernel.on_record = add_kernel_frames;
}

/* The main thread is in libc's syscall(), under Kernel#syscall, and on a CPU. A period has just begun. */
static struct puppet *record_running(void)
{
	struct puppet *ruby = start("pause");

	record(ruby);
	host_wake(ruby->main);
	host_cut();
	return ruby;
}

/* The sum of the samples whose stacks end in these frames. */
static int64_t sum_ending_in(const struct rbp_profile *profile, const char *type, const char *frames)
{
	RBP_CLEANUP(rbp_free) char *folded = folded_text(profile, rbp_profile_find_type(profile, type));
	RBP_CLEANUP(rbp_free) char *end = rbp_format(";%s ", frames);
	int64_t sum = 0;

	for (const char *at = folded; (at = strstr(at, end)); at++)
		sum += strtoll(at + strlen(end), NULL, 10);
	return sum;
}

TEST(a_tick_has_the_librarys_frames_and_then_the_kernels_below_its_ruby_leaf)
{
	record_running();
	host_pass(20 * MS);
	/* A call can be the last instruction of its function. */
	SET_KERNEL_FRAMES(SCHEDULE, SCHEDULE, ENTRY + 8);
	host_pass(30 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 20 * MS, "cpu", .under = "Kernel#syscall", .leaf = "syscall");
	assert_int_equal(sum_ending_in(profile, "samples", "syscall;entry;pipe_read;schedule"), 3);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_NATIVE_STACKS), 5);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_NATIVE_LOST), 0);
}

TEST(a_wait_ends_where_it_called_the_scheduler)
{
	struct puppet *ruby = start("");

	record(ruby);
	SET_KERNEL_FRAMES(ENTRY + 16, SCHEDULE + 8, SCHEDULE + 16, READ + 8, ENTRY + 8);
	host_run(ruby->main, 0);
	host_cut();
	host_pass(50 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 50 * MS, "wall", .state = "io", .under = "entry", .leaf = "pipe_read");
	EXPECT_SUM(profile, 0, "wall", .under = "schedule");
}

TEST(a_sleeper_from_before_the_recording_has_kernel_frames_only_in_io)
{
	struct puppet *ruby = start("thread('worker') { sleep }");

	record(ruby);
	host_pass(50 * MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 50 * MS, "wall", .thread = "main", .under = "entry", .leaf = "pipe_read");
	EXPECT_SUM(profile, 50 * MS, "wall", .thread = "worker", .under = "rb_thread_sleep_forever");
	EXPECT_SUM(profile, 0, "wall", .thread = "worker", .under = "entry");
}

TEST(a_sleeper_that_runs_while_it_is_read_has_no_native_frames)
{
	struct puppet *ruby = start("");

	restless = ruby->main;
	record(ruby);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, "wall", .thread = "main");
	EXPECT_SUM(profile, 0, "wall", .thread = "main", .under = "pipe_read");
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_NATIVE_LOST_THREAD_RAN), 1);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_NATIVE_LOST), 1);
}

TEST(a_walk_that_comes_alone_does_not_take_an_earlier_copy_and_over_5_percent_of_those_are_warned_of_once)
{
	static const struct {
		int ticks;
		size_t warnings;
	} periods[] = { { 20, 0 }, { 19, 1 }, { 2, 1 } };

	record_running();
	for (size_t i = 0; i < ARRAY_SIZE(periods); i++) {
		host_pass((periods[i].ticks - 1) * HOST_TICK_NS);
		kernel_ring_fill(1 << 20);
		host_pass(HOST_TICK_NS);
		const struct rbp_profile *profile = host_cut();

		EXPECT_SUM(profile, periods[i].ticks - 1, "samples", .leaf = "syscall");
		assert_int_equal(sum_ending_in(profile, "samples", "Kernel#syscall;" RBP_FRAME_NATIVE_LOST), 1);
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_NATIVE_LOST_NO_ROOM), 1);
		assert_int_equal(host_logged("native stacks were lost"), periods[i].warnings);
	}
	assert_int_equal(host_logged("1 of 19 native stacks"), 1);
}

TEST(an_unwinding_that_fails_or_is_cut_is_marked_and_counted)
{
	struct puppet *ruby = record_running();
	struct rbp_user_registers *registers = &ruby->main->registers, right = *registers;

	registers->ip = 4096;
	host_pass(10 * MS);
	*registers = right;
	registers->sp = 4096;
	host_pass(20 * MS);
	*registers = right;
	for (size_t i = 0; i < RBP_KERNEL_FRAMES; i++)
		kernel_frames[i] = READ + 8;
	host_pass(40 * MS);
	const struct rbp_profile *profile = host_finish();

	assert_int_equal(sum_ending_in(profile, "samples", "Kernel#syscall;" RBP_FRAME_UNWIND_FAILED), 1);
	assert_int_equal(sum_ending_in(profile, "samples", "Kernel#syscall;" RBP_FRAME_UNWIND_CUT ";syscall"), 2);
	EXPECT_SUM(profile, 4, "samples", .under = RBP_FRAME_UNWIND_CUT, .leaf = "pipe_read");
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_NATIVE_FAILED), 1);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_NATIVE_CUT), 6);
	assert_int_equal(host_logged("1 of 7 native stacks could not be unwound"), 1);
}

TEST(the_start_of_a_collection_has_no_native_frames)
{
	struct puppet *ruby = record_running();

	puppet_resume(ruby);
	puppet_run(ruby, "GC.start; pause");
	kernel_hit("on_gc_start", ruby->main, NULL);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 1, "gc_count", .under = "Kernel#syscall", .leaf = RBP_FRAME_GC);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_NATIVE_STACKS), 0);
}

TEST(without_the_kernels_addresses_it_is_one_frame)
{
	hides_addresses = true;
	record_running();
	hides_addresses = false;
	SET_KERNEL_FRAMES(READ + 8, ENTRY + 8);
	host_pass(50 * MS);
	assert_int_equal(sum_ending_in(host_finish(), "samples", "syscall;" RBP_FILE_KERNEL), 5);
	assert_int_equal(host_logged("hides the kernel's addresses"), 1);
}

TEST(a_fork_that_ends_before_rbperf_looks_has_its_parents_libraries)
{
	struct puppet *ruby = start("");

	record(ruby);
	host.stalled = true;
	struct puppet *child = puppet_fork(ruby);

	puppet_run(child, "pause");
	host_wake(child->main);
	host_pass(50 * MS);
	puppet_exit(child, 0);
	EXPECT_SUM(host_finish(), 50 * MS, "cpu", .pid = child->pid, .leaf = "syscall");
}

TEST(a_library_that_is_loaded_is_opened_at_the_next_tick_while_the_process_is_still_there)
{
	struct puppet *ruby = start("");

	record(ruby);
	host_wake(ruby->main);
	host_pass(10 * MS);
	uint64_t code =
		puppet_number(ruby, "require 'etc'; ($line = IO.read('/proc/self/maps')[/.*r-xp.*etc.so/]).hex");
	RBP_CLEANUP(rbp_free) char *library = rbp_format("%s", puppet_run(ruby, "say $line.split.last"));

	ruby->main->process->code_pages++;
	host_pass(10 * MS);
	host.stalled = true;
	ruby->main->registers.ip = code;
	host_pass(10 * MS);
	puppet_exit(ruby, 0);
	assert_int_not_equal(rbp_profile_find_string(host_finish(), library), RBP_NO_STRING);
}

TEST(frames_keep_their_names_when_the_table_of_names_is_renewed)
{
	struct puppet *ruby = record_running();

	host_pass(10 * MS);
	puppet_resume(ruby);
	/* Enough of names for a renewal at the next cut. */
	puppet_run(ruby, "names = Array.new(80) { |i| \"m#{i}\".ljust(4000, 'x') } << 'pause';"
			 "names.each_cons(2) { |name, callee| eval(\"def #{name} = #{callee}\") }; send(names[0])");
	host_pass(10 * MS);
	puppet_resume(ruby);
	puppet_run(ruby, "pause");
	host_cut();
	host_pass(50 * MS);
	EXPECT_SUM(host_finish(), 50 * MS, "cpu", .under = "Kernel#syscall", .leaf = "syscall");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tick_has_the_librarys_frames_and_then_the_kernels_below_its_ruby_leaf),
		cmocka_unit_test(a_wait_ends_where_it_called_the_scheduler),
		cmocka_unit_test(a_sleeper_from_before_the_recording_has_kernel_frames_only_in_io),
		cmocka_unit_test(a_sleeper_that_runs_while_it_is_read_has_no_native_frames),
		cmocka_unit_test(
			a_walk_that_comes_alone_does_not_take_an_earlier_copy_and_over_5_percent_of_those_are_warned_of_once),
		cmocka_unit_test(an_unwinding_that_fails_or_is_cut_is_marked_and_counted),
		cmocka_unit_test(the_start_of_a_collection_has_no_native_frames),
		cmocka_unit_test(without_the_kernels_addresses_it_is_one_frame),
		cmocka_unit_test(a_fork_that_ends_before_rbperf_looks_has_its_parents_libraries),
		cmocka_unit_test(a_library_that_is_loaded_is_opened_at_the_next_tick_while_the_process_is_still_there),
		cmocka_unit_test(frames_keep_their_names_when_the_table_of_names_is_renewed),
	};

	return cmocka_run_group_tests_name("native", tests, NULL, host_teardown);
}
