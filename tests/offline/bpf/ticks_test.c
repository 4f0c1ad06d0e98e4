/* Walks of the running thread, at a tick or a collection, and when they wake user space. */
#include "totals.h"

static struct kernel_task *task;
static struct vm *vm;

static void start_on(uint32_t ruby)
{
	start_recording();
	task = start_ruby(ruby);
	vm = ruby_of(task)->vm;
}

static void start(void)
{
	start_on(RBP_RUBY(3, 4, 0));
}

static const struct rbp_walk_record *tick(void)
{
	kernel_tick(task);
	return next_record(RBP_RECORD_TICK);
}

static bool tick_wakes(void)
{
	kernel_tick(task);
	return next_in_ring(RBP_RECORD_TICK)->wakes;
}

/* As user space does once it has the method's name. */
static void make_known(int method)
{
	uint64_t salt = rbp_known_salt(target_of(task), &tick()->gc, false);
	uint64_t hash = rbp_known_hash(salt, address_of(&vm->iseqs[method]), address_of(&vm->methods[method]));

	KERNEL_GLOBAL(__u64[RBP_KNOWN_WORDS], known)[rbp_known_word(hash)] |= rbp_known_bits(hash);
}

TEST(a_tick_has_the_stack_and_weighs_the_period_of_its_own_cpu)
{
	start();
	task = start_thread(task);
	vm_call(ruby_of(task), 3);
	kernel_map_update(kernel_map("periods"), &task->cpu, &(uint64_t){ 9 * MS }, 0);

	const struct rbp_walk_record *walk = tick();
	assert_int_equal(walk->header.tid, task->tid);
	assert_int_equal(walk->period_ns, 9 * MS);
	assert_int_equal(walk->view.flags, RBP_VIEW_HOLDS_GVL);
	assert_int_equal(walk->frame_count, 2);
	assert_int_equal(rbp_record_frames(walk)[0].method, address_of(&vm->methods[3]));
	assert_int_equal(rbp_record_frames(walk)[1].method, address_of(&vm->methods[0]));
}

TEST(a_tick_of_an_exiting_thread_is_no_sample_and_no_loss)
{
	start();
	task = start_thread(task);
	kernel_begin_exit(task, 0);
	kernel_tick(task);
	expect_no_record();
	assert_int_equal(thread_of(task)->lost_ticks, 0);
	assert_int_equal(thread_of(task)->early_ticks_ns, 0);
}

TEST(a_tick_without_a_vm_or_without_room_leaves_its_weight)
{
	start();
	kernel_ring_fill(0);
	kernel_tick(task);
	kernel_tick(task);
	kernel_map_delete(kernel_map("vms"), &(uint64_t){ target_of(task) });
	kernel_tick(task);
	EXPECT_TIMES("lost", thread_of(task)->lost_ns, [RBP_RUNNING] = 2 * TICK_NS);
	assert_int_equal(thread_of(task)->lost_ticks, 2);
	assert_int_equal(counters().lost_records, 2);
	assert_int_equal(thread_of(task)->early_ticks_ns, TICK_NS);
}

TEST(a_walk_wakes_user_space_only_for_what_it_has_yet_to_read_or_when_it_is_behind)
{
	start();
	assert_true(tick_wakes());
	make_known(0);
	assert_false(tick_wakes());

	ruby_of(task)->words[vm->settings.layout.thread_name / 8] = address_of(vm->body);
	assert_true(tick_wakes());
	assert_false(tick_wakes());

	kernel_ring_fill(KERNEL_RING_BYTES * 3 / 4 + 1);
	assert_false(tick_wakes());
	kernel_ring_fill(KERNEL_RING_BYTES * 3 / 4);
	assert_true(tick_wakes());

	vm_collect(vm, false);
	assert_true(tick_wakes());
}

static void start_with_known_frames(void)
{
	start();
	make_known(0);
	for (int i = 1; i < 5; i++)
		vm_call(ruby_of(task), 0);
	tick();
	assert_int_equal(tick()->shared, 4);
}

TEST(a_stack_is_sent_whole_once_in_64_records)
{
	int whole = 0;

	start_with_known_frames();
	for (int i = 0; i < 3 * 64; i++)
		whole += tick()->frame_count == 5;
	assert_int_equal(whole, 3);
}

TEST(a_stack_is_sent_whole_after_a_loss_and_after_the_vm_has_changed)
{
	start_with_known_frames();
	kernel_ring_fill(0);
	kernel_tick(task);
	skip_records();
	assert_int_equal(tick()->frame_count, 5);
	assert_int_equal(tick()->frame_count, 1);

	vm->settings.generation++;
	recognise(task, vm);
	assert_int_equal(tick()->frame_count, 5);
}

TEST(before_ruby_3_4_a_walk_has_the_registers_of_the_interrupted_user_code)
{
	for (int minor = 3; minor <= 4; minor++) {
		uint64_t ip = minor < 4 ? 0x401000 : 0;

		start_on(RBP_RUBY(3, minor, 0));
		task->registers.ip = 0x401000;
		task->registers.values[3] = 33;
		assert_int_equal(tick()->registers.ip, ip);
		kernel_tick_in_kernel(task);
		wait_for(task, RBP_RUNNABLE, MS);
		block(task, RBP_IO);

		const struct rbp_walk_record *walk = next_record(RBP_RECORD_TICK);
		assert_int_equal(walk->registers.ip, ip);
		assert_int_equal(walk->registers.values[3], ip ? 33 : 0);
		walk = next_record(RBP_RECORD_OFFCPU_START);
		assert_int_equal(walk->registers.ip, ip);
		next_record(RBP_RECORD_OFFCPU_END);
		walk = next_record(RBP_RECORD_OFFCPU_START);
		assert_int_equal(walk->registers.ip, 0);
	}
}

static size_t walks_of_collections(int count)
{
	for (int i = 0; i < count; i++)
		kernel_hit("on_gc_start", task, NULL);
	return count_records(RBP_RECORD_GC);
}

TEST(on_a_whole_host_collections_past_a_burst_are_walked_at_the_sampling_rate)
{
	start();
	assert_int_equal(walks_of_collections(100), 100);
	KERNEL_GLOBAL(bool, discover) = true;
	assert_int_equal(walks_of_collections(100), 16);
	kernel_advance(3 * TICK_NS);
	assert_int_equal(walks_of_collections(100), 3);
	KERNEL_GLOBAL(bool, walk_every_collection) = true;
	assert_int_equal(walks_of_collections(100), 100);
	assert_int_equal(counters().probe_hits, 219);
}

static void interrupt_the_probe(const struct kernel_record *record)
{
	(void)record;
	kernel.on_record = NULL;
	kernel_tick(task);
	kernel_hit("on_gc_start", task, NULL);
}

TEST(a_tick_can_interrupt_a_probe_but_another_probe_is_counted_and_left_out)
{
	start();
	kernel.on_record = interrupt_the_probe;
	kernel_hit("on_gc_start", task, NULL);
	uint32_t walker = ((const struct rbp_walk_record *)next_record(RBP_RECORD_GC))->walker;

	assert_int_not_equal(((const struct rbp_walk_record *)next_record(RBP_RECORD_TICK))->walker, walker);
	expect_no_record();
	assert_int_equal(counters().busy_walks, 1);
	assert_int_equal(walks_of_collections(1), 1);
}

static void take_a_microsecond(const struct kernel_record *record)
{
	(void)record;
	kernel_advance(US);
}

TEST(the_time_that_the_programs_take_is_counted)
{
	start();
	kernel.on_record = take_a_microsecond;
	kernel_tick(task);
	kernel_hit("on_gc_start", task, NULL);
	wait_for(task, RBP_IO, MS);
	assert_int_equal(counters().bpf_ns, 4 * US);
}

TEST(a_program_that_lasts_5_ms_tells_of_each_change_in_its_code)
{
	start_recording();
	task = kernel_spawn(0, "sh");
	kernel_run(task);
	follow(task);
	kernel_advance(5 * MS - 1);
	kernel_tick(task);
	expect_no_record();

	kernel_advance(1);
	for (int change = 0; change < 2; change++, task->process->code_pages++) {
		kernel_ring_fill(0);
		kernel_tick(task);
		skip_records();
		kernel_tick(task);
		kernel_tick(task);
		assert_true(next_in_ring(RBP_RECORD_CODE)->wakes);
		expect_no_record();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_tick_has_the_stack_and_weighs_the_period_of_its_own_cpu),
		cmocka_unit_test(a_tick_of_an_exiting_thread_is_no_sample_and_no_loss),
		cmocka_unit_test(a_tick_without_a_vm_or_without_room_leaves_its_weight),
		cmocka_unit_test(a_walk_wakes_user_space_only_for_what_it_has_yet_to_read_or_when_it_is_behind),
		cmocka_unit_test(a_stack_is_sent_whole_once_in_64_records),
		cmocka_unit_test(a_stack_is_sent_whole_after_a_loss_and_after_the_vm_has_changed),
		cmocka_unit_test(before_ruby_3_4_a_walk_has_the_registers_of_the_interrupted_user_code),
		cmocka_unit_test(on_a_whole_host_collections_past_a_burst_are_walked_at_the_sampling_rate),
		cmocka_unit_test(a_tick_can_interrupt_a_probe_but_another_probe_is_counted_and_left_out),
		cmocka_unit_test(the_time_that_the_programs_take_is_counted),
		cmocka_unit_test(a_program_that_lasts_5_ms_tells_of_each_change_in_its_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
