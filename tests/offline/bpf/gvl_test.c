/* Waits for the GVL: their histogram, their pieces up to Ruby 3.2, and their starts from 3.3. */
#include "abi/shares.h"
#include "totals.h"

static struct kernel_task *waiter, *holder;
static struct vm *vm;

static void start(uint32_t ruby)
{
	start_recording();
	waiter = start_ruby(ruby);
	holder = start_thread(waiter);
	vm = ruby_of(waiter)->vm;
}

/* A digit for each bucket of the waiter's histogram. */
static void expect_waits(const char *title, const char *counts)
{
	char found[RBP_WAIT_BUCKETS + 1] = "";

	for (int i = 0; i < RBP_WAIT_BUCKETS; i++)
		found[i] = '0' + thread_of(waiter)->gvl_waits[i];
	EXPECT(!strcmp(found, counts), "%s: the histogram is %s, not %s", title, found, counts);
}

/* The waiter waits in the queue until the holder lets go. */
static void wait_for_turn(uint64_t ns)
{
	block(waiter, RBP_GVL_WAIT);
	kernel_advance(ns);
	vm_give_gvl(vm, NULL);
	kernel_wake(waiter, holder);
	kernel_run(waiter);
}

TEST(each_wait_is_in_the_bucket_of_its_power_of_ten)
{
	static const struct {
		uint64_t ns;
		const char *counts;
	} cases[] = { { 0, "1000000" },		  { 10 * US - 1, "1000000" },	{ 10 * US, "0100000" },
		      { MS, "0001000" },	  { 1000 * MS - 1, "0000010" }, { 1000 * MS, "0000001" },
		      { 3600000 * MS, "0000001" } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start(RBP_RUBY(3, 1, 0));
		wait_for_turn(cases[i].ns);
		expect_waits("one wait", cases[i].counts);
	}
}

enum first_piece {
	TIMER, /* it wakes to keep time */
	SIGNALLED, /* by the holder, which keeps the GVL */
	YIELDED, /* and waits outside the queue */
	TURN, /* which a newcomer then takes */
	TURN_STILL_FREE, /* but the GVL's own lock is taken */
};

static void wait_in_first_piece(enum first_piece piece, uint64_t ns)
{
	if (piece == YIELDED)
		kernel_leave(waiter, KERNEL_ASLEEP);
	else
		block(waiter, RBP_GVL_WAIT);
	kernel_advance(ns);
	vm_give_gvl(vm, piece == TIMER || piece == SIGNALLED ? ruby_of(holder) : NULL);
	kernel_wake(waiter, piece == TIMER ? NULL : holder);
	kernel_run(waiter);
	vm_give_gvl(vm, piece == TURN_STILL_FREE ? NULL : ruby_of(holder));
}

static void be_preempted(void)
{
	block(waiter, RBP_RUNNABLE);
	kernel_run(waiter);
}

static void call_a_method(void)
{
	vm_call(ruby_of(waiter), 1);
}

static void wait_for_io(void)
{
	block(waiter, RBP_IO);
	kernel_run(waiter);
}

TEST(the_pieces_of_one_wait_are_one_entry_in_the_histogram)
{
	/* The second piece takes 6 ms. */
	static const struct {
		const char *title;
		enum first_piece first;
		uint64_t first_ns, between_ns;
		void (*between)(void);
		const char *counts;
	} cases[] = {
		{ "a timer", TIMER, 6 * MS, 10 * US, NULL, "0000100" },
		{ "a wake-up that is no turn", SIGNALLED, 6 * MS, 10 * US, NULL, "0000100" },
		{ "a yield", YIELDED, 6 * MS, 10 * US, NULL, "0000100" },
		{ "a turn that waits for the lock", TURN_STILL_FREE, 6 * MS, 10 * US, NULL, "0000100" },
		{ "a first piece of no length", YIELDED, 0, 10 * US, NULL, "0001000" },
		{ "a slow wake-up", TIMER, 6 * MS, 499 * US, NULL, "0000100" },
		{ "a preemption between", TIMER, 6 * MS, 10 * US, be_preempted, "0000100" },
		{ "a turn that was lost", TURN, 6 * MS, 10 * US, NULL, "0002000" },
		{ "work between", TIMER, 6 * MS, 500 * US, NULL, "0002000" },
		{ "another stack", TIMER, 6 * MS, 10 * US, call_a_method, "0002000" },
		{ "another wait between", TURN_STILL_FREE, 6 * MS, 10 * US, wait_for_io, "0002000" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start(RBP_RUBY(3, 1, 0));
		wait_in_first_piece(cases[i].first, cases[i].first_ns);
		kernel_advance(cases[i].between_ns);
		if (cases[i].between)
			cases[i].between();
		wait_for_turn(6 * MS);
		expect_waits(cases[i].title, cases[i].counts);
		EXPECT_TIMES(cases[i].title, thread_of(waiter)->wall_ns, [RBP_RUNNING] = cases[i].between_ns,
			     [RBP_GVL_WAIT] = cases[i].first_ns + 6 * MS);
	}
}

TEST(a_wait_whose_waker_was_quicker_than_the_switch_can_go_on)
{
	start(RBP_RUBY(3, 1, 0));
	kernel_wake(waiter, holder);
	kernel_advance(US);
	kernel_leave(waiter, KERNEL_ASLEEP);
	kernel_advance(30 * US);
	kernel_run(waiter);
	wait_for_turn(6 * MS);
	expect_waits("a yield", "0001000");
}

TEST(a_wait_is_split_where_its_waker_put_it_in_the_queue)
{
	/* It blocks at 1 ms, is woken at 11 ms, and has a core at 12 ms. */
	static const struct {
		const char *title;
		enum rbp_state state;
		uint64_t queued_ns, gvl_wait_ns;
	} cases[] = {
		{ "a Queue", RBP_WAIT, 5 * MS, 6 * MS },
		{ "a Mutex", RBP_LOCK, 5 * MS, 6 * MS },
		{ "a sleep", RBP_SLEEP, 5 * MS, 6 * MS },
		{ "I/O, whose thread joins the queue itself", RBP_IO, 5 * MS, 0 },
		{ "just before it blocks", RBP_WAIT, MS - 49 * US, 10 * MS },
		{ "for an earlier wait", RBP_WAIT, MS - 50 * US, 0 },
		{ "for a wait before a sleep", RBP_SLEEP, MS - US, 0 },
		{ "after it was woken", RBP_WAIT, 11 * MS + US, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__u64 expected[RBP_GROUPS] = {
			[RBP_RUNNING] = MS, [RBP_RUNNABLE] = MS, [RBP_GVL_WAIT] = cases[i].gvl_wait_ns
		};

		start(RBP_RUBY(3, 4, 0));
		for (uint64_t ns = 0; ns < 12 * MS; ns += US, kernel_advance(US)) {
			if (ns == MS)
				block(waiter, cases[i].state);
			if (ns == cases[i].queued_ns)
				hand_off(holder, waiter);
			if (ns == 11 * MS)
				kernel_wake(waiter, holder);
		}
		resume(waiter);
		expected[cases[i].state] = 10 * MS - cases[i].gvl_wait_ns;
		expect_times(cases[i].title, thread_of(waiter)->wall_ns, expected);
		expect_waits(cases[i].title, !cases[i].gvl_wait_ns	      ? "0000000"
					     : cases[i].gvl_wait_ns < 10 * MS ? "0001000"
									      : "0000100");
		assert_int_equal(kernel_map("queued_times")->count, 0);
		assert_int_equal(counters().probe_hits, 1);
		assert_int_equal(
			((struct rbp_vm *)kernel_map_lookup(kernel_map("vms"), &thread_of(waiter)->target))->handoffs,
			1);
	}
}

TEST(a_thread_asleep_since_before_the_recording_has_its_wait_and_a_listing_shows_it)
{
	start_recording();
	holder = kernel_spawn(0, "ruby");
	waiter = kernel_clone(holder, 0);
	waiter->state = KERNEL_ASLEEP;
	vm_thread_new(vm = vm_new(RBP_RUBY(3, 4, 0)), waiter);
	follow(holder);
	recognise(holder, vm);
	kernel_advance(4 * MS);
	hand_off(holder, waiter);
	kernel_advance(6 * MS);

	const struct rbp_thread *listed = list_tasks(RBP_LIST_TOTALS, NULL);
	assert_int_equal(listed[1].offcpu.ready_ns, KERNEL_BOOT_NS + 4 * MS);
	resume(waiter);
	EXPECT_TIMES("the sleeper", thread_of(waiter)->wall_ns, [RBP_EARLY] = 4 * MS, [RBP_GVL_WAIT] = 6 * MS);
}

static void start_without_probe(void)
{
	start(RBP_RUBY(3, 4, 0));
	vm->settings.flags |= RBP_VM_SCAN_QUEUE;
	recognise(waiter, vm);
}

TEST(without_the_probe_a_wait_counts_from_the_first_tick_of_the_holder_that_sees_it)
{
	start_without_probe();
	struct kernel_task *outsider = start_thread(holder);

	vm_give_gvl(vm, ruby_of(holder));
	block(waiter, RBP_WAIT);
	for (int ms = 0; ms < 10; ms++, kernel_advance(MS)) {
		if (ms == 2)
			vm_set_state(ruby_of(waiter), RBP_GVL_WAIT);
		kernel_tick(ms % 3 ? outsider : holder);
	}
	resume(waiter);
	EXPECT_TIMES("the waiter", thread_of(waiter)->wall_ns, [RBP_WAIT] = 3 * MS, [RBP_GVL_WAIT] = 7 * MS);
	assert_int_equal(counters().lost_queued_times, 0);
}

TEST(a_tick_looks_at_no_more_than_16_of_the_queue)
{
	start_without_probe();
	for (int i = 0; i < 20; i++)
		block(start_thread(holder), RBP_GVL_WAIT);
	vm_give_gvl(vm, ruby_of(holder));
	kernel_tick(holder);
	assert_int_equal(kernel_map("queued_times")->count, 16);
}

TEST(a_stamp_goes_with_its_thread)
{
	start(RBP_RUBY(3, 4, 0));
	hand_off(holder, waiter);
	assert_int_equal(kernel_map("queued_times")->count, 1);
	kernel_exit(waiter);
	assert_int_equal(kernel_map("queued_times")->count, 0);
}

TEST(a_stamp_that_finds_no_room_is_counted_and_its_wait_keeps_its_state)
{
	start(RBP_RUBY(3, 4, 0));
	for (uint64_t key = 0; key < RBP_WITH_RESERVE(RBP_MAX_THREADS); key++)
		kernel_map_update(kernel_map("queued_times"), &key, &key, 0);
	block(waiter, RBP_WAIT);
	kernel_advance(MS);
	hand_off(holder, waiter);
	kernel_advance(MS);
	resume(waiter);
	assert_int_equal(counters().lost_queued_times, 1);
	EXPECT_TIMES("the waiter", thread_of(waiter)->wall_ns, [RBP_WAIT] = 2 * MS);
}

TEST(a_process_with_threads_that_are_not_followed_gets_no_stamps)
{
	start(RBP_RUBY(3, 4, 0));
	kernel_map("threads")->max_entries = 2;
	struct kernel_task *extra = start_thread(holder);

	hand_off(holder, extra);
	assert_int_equal(kernel_map("queued_times")->count, 0);
	assert_int_equal(counters().lost_queued_times, 1);
	kernel_exit(extra);
	hand_off(holder, waiter);
	assert_int_equal(kernel_map("queued_times")->count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_wait_is_in_the_bucket_of_its_power_of_ten),
		cmocka_unit_test(the_pieces_of_one_wait_are_one_entry_in_the_histogram),
		cmocka_unit_test(a_wait_whose_waker_was_quicker_than_the_switch_can_go_on),
		cmocka_unit_test(a_wait_is_split_where_its_waker_put_it_in_the_queue),
		cmocka_unit_test(a_thread_asleep_since_before_the_recording_has_its_wait_and_a_listing_shows_it),
		cmocka_unit_test(without_the_probe_a_wait_counts_from_the_first_tick_of_the_holder_that_sees_it),
		cmocka_unit_test(a_tick_looks_at_no_more_than_16_of_the_queue),
		cmocka_unit_test(a_stamp_goes_with_its_thread),
		cmocka_unit_test(a_stamp_that_finds_no_room_is_counted_and_its_wait_keeps_its_state),
		cmocka_unit_test(a_process_with_threads_that_are_not_followed_gets_no_stamps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
