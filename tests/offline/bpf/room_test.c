/* What happens when the table of threads or the ring buffer has no room, or none for one process. */
#include "abi/shares.h"
#include "totals.h"

#define RUBY RBP_RUBY(3, 4, 0)

static struct kernel_task *start(void)
{
	start_recording();
	return start_ruby(RUBY);
}

/* As if other processes had all of the table of threads but for so many places before its reserve. */
static void leave_places(uint32_t places)
{
	KERNEL_GLOBAL(struct rbp_shares, shares).threads = RBP_MAX_THREADS - places;
}

static void use_up_the_reserve(void)
{
	KERNEL_GLOBAL(struct rbp_shares, shares).threads = 2 * RBP_MAX_THREADS;
}

static void expect_left_out(const struct kernel_task *task, uint32_t threads, uint32_t ended)
{
	const struct rbp_left_out *own = kernel_map_lookup(kernel_map("left_out"), &task->process->pid);

	EXPECT(own, "nothing of process %d is left out", task->process->pid);
	assert_int_equal(own->threads, threads);
	assert_int_equal(own->ended, ended);
	assert_int_equal(counters().untracked_threads, threads);
}

TEST(one_process_gets_the_limit_and_another_still_gets_its_threads)
{
	struct kernel_task *greedy = start(), *modest = start_ruby(RUBY);

	for (int i = 0; i < RBP_MAX_THREADS; i++)
		kernel_clone(greedy, 0);
	assert_int_equal(kernel_map("threads")->count, RBP_MAX_THREADS);
	for (int i = 0; i < 100; i++)
		assert_non_null(thread_of(kernel_clone(modest, 0)));
	assert_null(thread_of(kernel_clone(greedy, 0)));
	expect_left_out(greedy, 3, 0);
}

TEST(what_a_thread_that_was_left_out_starts_is_counted_too)
{
	struct kernel_task *leader = start();

	use_up_the_reserve();
	struct kernel_task *extra = kernel_clone(leader, 0);

	expect_left_out(leader, 1, 0);
	kernel_clone(extra, 0);
	expect_left_out(leader, 2, 0);
	/* The end of a fork will not be seen. */
	kernel_fork(extra, 0);
	kernel_fork(leader, 0);
	expect_left_out(leader, 4, 2);
	kernel_exit(extra);
	expect_left_out(leader, 4, 3);
	expect_no_record();
}

TEST(an_target_has_its_end_though_its_last_thread_was_left_out)
{
	for (int execs = 0; execs <= 1; execs++) {
		struct kernel_task *leader = start();
		uint64_t target = target_of(leader);

		use_up_the_reserve();
		struct kernel_task *extra = kernel_clone(leader, 0);

		kernel_exit(leader);
		skip_records();
		if (execs)
			kernel_exec(extra, "sh");
		else
			kernel_exit(extra);
		const struct rbp_thread_record *end = next_record(RBP_RECORD_THREAD_END);

		assert_int_equal(end->header.target, target);
		assert_true(end->thread.flags & RBP_THREAD_LAST);
		assert_int_equal(kernel_map("vms")->count, 0);
		/* There is no room for the next program either. */
		assert_int_equal(counters().untracked_threads, 1 + execs);
	}
}

TEST(listings_count_a_thread_that_is_left_out_once_and_adopt_it_when_there_is_room)
{
	struct kernel_task *leader = start();

	kernel.detached = true;
	for (int i = 0; i < 3; i++)
		kernel_clone(leader, 0);
	use_up_the_reserve();
	follow(leader);
	follow(leader);
	expect_left_out(leader, 3, 0);
	leave_places(3);
	follow(leader);
	expect_left_out(leader, 3, 3);
	assert_int_equal(kernel_map("threads")->count, 4);
}

TEST(last_totals_that_find_the_ring_buffer_full_stay_in_the_table)
{
	struct kernel_task *leader = start(), *first = start_thread(leader), *second = start_thread(leader);
	struct kernel_map *threads = kernel_map("threads");
	uint64_t tids = 0;

	kernel_advance(2 * MS);
	kernel_ring_fill(0);
	kernel_exit(first);
	kernel_exit(second);
	assert_false(thread_of(first) || thread_of(second));
	for (uint64_t key = 0; !kernel_map_next_key(threads, &key, &key);) {
		const struct rbp_thread *thread = kernel_map_lookup(threads, &key);

		if (thread->flags != RBP_THREAD_ENDED)
			continue;
		EXPECT_TIMES("a thread that has ended", thread->wall_ns, [RBP_RUNNING] = 2 * MS);
		tids += thread->tid;
	}
	assert_int_equal(tids, first->tid + second->tid);
	assert_int_equal(counters().lost_records, 2);
	assert_int_equal(KERNEL_GLOBAL(struct rbp_shares, shares).threads, 3);
}

TEST(past_its_share_a_process_keeps_only_the_totals_that_end_its_target)
{
	struct kernel_task *leader = start(), *other = start_thread(leader);

	use_up_the_reserve();
	kernel_ring_fill(0);
	kernel_exit(other);
	assert_int_equal(kernel_map("threads")->count, 1);
	kernel_exit(leader);
	assert_null(thread_of(leader));
	assert_int_equal(kernel_map("threads")->count, 1);
	expect_left_out(leader, 1, 1);
}

static void tick_until_one_is_lost(struct kernel_task *task)
{
	for (uint32_t lost = thread_of(task)->lost_ticks; thread_of(task)->lost_ticks == lost;)
		kernel_tick(task);
}

TEST(one_process_leaves_a_fifth_of_the_ring_buffer_to_the_others)
{
	const size_t limit = KERNEL_RING_BYTES / 5 * 4, reserve = KERNEL_RING_BYTES - limit;
	struct kernel_task *greedy = start(), *modest = start_ruby(RUBY);

	/* Again once user space has caught up, with the roles changed. */
	for (int round = 0; round < 2; round++) {
		tick_until_one_is_lost(round ? modest : greedy);
		assert_in_range(kernel_ring_unread_bytes(), limit - 1024, limit + 1024);
		tick_until_one_is_lost(round ? greedy : modest);
		assert_in_range(kernel_ring_unread_bytes(), limit + reserve / 4, limit + reserve / 2);
		skip_records();
	}
	assert_int_equal(counters().lost_records, 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_process_gets_the_limit_and_another_still_gets_its_threads),
		cmocka_unit_test(what_a_thread_that_was_left_out_starts_is_counted_too),
		cmocka_unit_test(an_target_has_its_end_though_its_last_thread_was_left_out),
		cmocka_unit_test(listings_count_a_thread_that_is_left_out_once_and_adopt_it_when_there_is_room),
		cmocka_unit_test(last_totals_that_find_the_ring_buffer_full_stay_in_the_table),
		cmocka_unit_test(past_its_share_a_process_keeps_only_the_totals_that_end_its_target),
		cmocka_unit_test(one_process_leaves_a_fifth_of_the_ring_buffer_to_the_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
