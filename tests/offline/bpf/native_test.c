/* With --native: the registers, stack and kernel frames that go ahead of a walk. */
#include <sys/syscall.h>

#include "features/native/abi/records.h"
#include "totals.h"

#define STACK_PAGES 16
#define SP_AT (RBP_PAGE_BYTES + 1000) /* in the stack */
#define FIRST_BYTES (2 * RBP_PAGE_BYTES - SP_AT)

static struct kernel_task *task;
static uint8_t *stack, *code;
static uint32_t missing_pages; /* a bit for each, from that of the stack pointer */

static bool read_present_pages(const struct kernel_task *reader, void *to, size_t size, uint64_t from)
{
	uint64_t page = (from - address_of(stack)) / RBP_PAGE_BYTES - 1;

	(void)reader;
	return from >= address_of(ruby_of(task)->vm) && !(page < STACK_PAGES && (missing_pages >> page & 1)) &&
	       memcpy(to, (const void *)from, size);
}

static void start(void)
{
	uint64_t seed = 1;

	start_recording();
	KERNEL_GLOBAL(bool, native) = true;
	task = start_ruby(RBP_RUBY(3, 4, 0));
	stack = kernel_user_memory(STACK_PAGES * RBP_PAGE_BYTES, RBP_PAGE_BYTES);
	for (size_t i = 0; i < STACK_PAGES * RBP_PAGE_BYTES; i++)
		stack[i] = random_next(&seed);
	code = memset(kernel_user_memory(RBP_CODE_BYTES, RBP_CODE_BYTES), 0x90, RBP_CODE_BYTES);
	task->registers.sp = address_of(stack + SP_AT);
	task->registers.ip = address_of(code + 10);
}

TEST(a_tick_has_the_registers_the_code_and_eight_pages_of_stack_ahead_of_its_walk)
{
	start();
	kernel_tick(task);
	const struct rbp_native_record *record = next_record(RBP_RECORD_NATIVE);
	uint32_t walker = record->walker;

	assert_memory_equal(&record->registers, &task->registers, sizeof(task->registers));
	assert_memory_equal(record->code, code, RBP_CODE_BYTES);
	assert_int_equal(record->stack_bytes, RBP_RED_ZONE_BYTES + FIRST_BYTES + 7 * RBP_PAGE_BYTES);
	assert_memory_equal(record->stack, stack + SP_AT - RBP_RED_ZONE_BYTES, record->stack_bytes);
	assert_int_equal(record->kernel_count, 0);
	assert_int_equal(((const struct rbp_walk_record *)next_record(RBP_RECORD_TICK))->walker, walker);
}

TEST(the_copy_of_a_stack_goes_on_past_two_missing_pages_but_not_three)
{
	static const struct {
		uint32_t missing, whole_pages;
	} cases[] = { { 0x06, 7 }, { 0x0e, 0 }, { 0xf8, 2 }, { 0x80, 6 }, { 0x01, 7 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start();
		kernel.read_user = read_present_pages;
		missing_pages = cases[i].missing;
		kernel_tick(task);
		assert_int_equal(((const struct rbp_native_record *)next_record(RBP_RECORD_NATIVE))->stack_bytes,
				 RBP_RED_ZONE_BYTES + FIRST_BYTES + cases[i].whole_pages * RBP_PAGE_BYTES);
	}
}

TEST(kernel_frames_come_only_where_they_tell_something)
{
	static const uint64_t frames[] = KERNEL_FRAMES;
	static const struct {
		const char *title;
		enum rbp_state state;
		int call;
		bool has_frames;
	} cases[] = {
		{ "a tick in the kernel", RBP_RUNNING, SYS_read, true },
		{ "I/O", RBP_IO, SYS_read, true },
		{ "a preempted system call", RBP_RUNNABLE, SYS_read, true },
		{ "preempted user code", RBP_RUNNABLE, -1, false },
		{ "a sleep", RBP_SLEEP, SYS_futex, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		bool ticks = cases[i].state == RBP_RUNNING;

		start();
		kernel_set_call(task, cases[i].call, 0, 0, 0);
		if (ticks)
			kernel_tick_in_kernel(task);
		else
			block(task, cases[i].state);
		const struct rbp_native_record *record = next_record(RBP_RECORD_NATIVE);

		EXPECT(record->kernel_count == (cases[i].has_frames ? ARRAY_SIZE(frames) : 0), "%s has %u frames",
		       cases[i].title, record->kernel_count);
		assert_memory_equal(record->kernel, frames, record->kernel_count * sizeof(frames[0]));
		assert_int_equal(record->stack_bytes,
				 RBP_RED_ZONE_BYTES + FIRST_BYTES + (ticks ? 7 : 3) * RBP_PAGE_BYTES);
	}
}

TEST(only_new_code_wakes_user_space)
{
	start();
	for (int i = 0; i < 4; i++) {
		task->process->code_pages = 100 + i / 2;
		kernel_tick(task);
		const struct kernel_record *record = next_in_ring(RBP_RECORD_NATIVE);

		assert_int_equal(((const struct rbp_native_record *)record->data)->code_changed, i % 2 == 0);
		assert_int_equal(record->wakes, i % 2 == 0);
		skip_records();
	}
}

TEST(the_second_half_of_the_ring_buffer_is_left_to_the_walks)
{
	start();
	kernel_ring_fill(KERNEL_RING_BYTES / 2 + 1);
	kernel_tick(task);
	kernel_tick(task);
	next_record(RBP_RECORD_NATIVE);
	next_record(RBP_RECORD_TICK);
	next_record(RBP_RECORD_TICK);
	assert_int_equal(counters().lost_records, 0);
}

TEST(user_space_can_ask_for_the_registers_of_a_sleeper_if_it_has_any)
{
	start();
	block(task, RBP_IO);
	assert_true(kernel_test_run("read_registers", &task->key));
	assert_memory_equal(&KERNEL_GLOBAL(struct rbp_user_registers, asked_registers), &task->registers,
			    sizeof(task->registers));
	task->registers = (struct rbp_user_registers){ 0 };
	assert_false(kernel_test_run("read_registers", &task->key));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tick_has_the_registers_the_code_and_eight_pages_of_stack_ahead_of_its_walk),
		cmocka_unit_test(the_copy_of_a_stack_goes_on_past_two_missing_pages_but_not_three),
		cmocka_unit_test(kernel_frames_come_only_where_they_tell_something),
		cmocka_unit_test(only_new_code_wakes_user_space),
		cmocka_unit_test(the_second_half_of_the_ring_buffer_is_left_to_the_walks),
		cmocka_unit_test(user_space_can_ask_for_the_registers_of_a_sleeper_if_it_has_any),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
