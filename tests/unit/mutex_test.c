/* The three forms of rb_mutex_t, in this process's own memory. */
#include <unistd.h>

#include "ruby/layout/file.h"
#include "ruby/vm/fibers.h"
#include "ruby/vm/threads.h"
#include "support.h"

#define SELF 0x5e1f0
#define OWNER 0x70000

static uint64_t thread[RBP_THREAD_BYTES / 8];

/* `between` is what lies between the owner and the next Mutex, or 0 for nothing. */
static void expect_list_and_queues(const struct rbp_ruby *ruby, uint64_t between)
{
	uint64_t inner[5] = { OWNER, between }, outer[5] = { OWNER, between };
	size_t next = between ? 2 : 1;
	rbp_addresses held = { 0 };

	inner[next] = (uintptr_t)outer;
	inner[next + 1] = (uintptr_t)&inner[next + 1]; /* an empty queue points to itself */
	outer[next + 1] = (uintptr_t)thread;
	thread[ruby->layout.thread_self / 8] = SELF;
	thread[ruby->layout.thread_keeping_mutexes / 8] = (uintptr_t)inner;

	rbp_thread_mutexes(ruby, (uintptr_t)thread, 10, &held);
	assert_int_equal(held.count, 2);
	assert_int_equal(held.items[0], (uintptr_t)inner);
	assert_int_equal(held.items[1], (uintptr_t)outer);
	assert_false(rbp_mutex_is_awaited(ruby, (uintptr_t)inner, (uintptr_t)thread));
	assert_true(rbp_mutex_is_awaited(ruby, (uintptr_t)outer, (uintptr_t)thread));
	RBP_VEC_FREE(&held);
}

TEST(the_next_mutex_and_the_queue_are_found_with_or_without_the_owners_thread)
{
	struct rbp_ruby ruby = { 0 };
	struct rbp_error err;

	EXPECT_OK(rbp_process_open(&ruby.process, getpid(), &err), err);
	rbp_layout_builtin(RBP_RUBY(3, 4, 0), &ruby.layout);
	expect_list_and_queues(&ruby, 0);
	expect_list_and_queues(&ruby, (uintptr_t)thread);
	expect_list_and_queues(&ruby, SELF);
	rbp_process_close(&ruby.process);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_next_mutex_and_the_queue_are_found_with_or_without_the_owners_thread),
	};

	return cmocka_run_group_tests_name("mutex", tests, NULL, NULL);
}
