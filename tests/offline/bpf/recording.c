#include "recording.h"

void start_recording(void)
{
	kernel_reset();
	KERNEL_GLOBAL(__u64, wake_at_bytes) = KERNEL_RING_BYTES / 4;
	KERNEL_GLOBAL(__u64, long_offcpu_ns) = LONG_OFFCPU_NS;
	KERNEL_GLOBAL(__u64, jiffy_ns) = KERNEL_JIFFY_NS;
	KERNEL_GLOBAL(__u64, tick_ns) = TICK_NS;
	for (uint32_t cpu = 0; cpu < KERNEL_CPUS; cpu++)
		kernel_map_update(kernel_map("periods"), &cpu, &(uint64_t){ TICK_NS }, 0);
	kernel_list_tasks(NULL);
}

const void *list_tasks(enum rbp_listing purpose, size_t *size)
{
	uint32_t *listing = kernel_global("listing", sizeof(*listing));

	*listing = purpose;
	const void *listed = kernel_list_tasks(size);

	*listing = RBP_LIST_NOTHING;
	return listed;
}

void follow(const struct kernel_task *task)
{
	assert_int_equal(kernel_map_update(kernel_map("wanted"), &task->process->pid, &(bool){ true }, 0), 0);
	list_tasks(RBP_LIST_ADOPT, NULL);
}

void recognise(const struct kernel_task *task, const struct vm *vm)
{
	assert_int_equal(kernel_map_update(kernel_map("vms"), &(uint64_t){ target_of(task) }, &vm->settings, 0), 0);
}

struct kernel_task *start_ruby(uint32_t ruby)
{
	struct kernel_task *task = kernel_spawn(0, "ruby");
	struct vm *vm = vm_new(ruby);

	vm_call(vm_thread_new(vm, task), 0);
	kernel_run(task);
	follow(task);
	recognise(task, vm);
	return task;
}

struct kernel_task *start_thread(struct kernel_task *parent)
{
	struct kernel_task *task = kernel_clone(parent, 0);

	vm_call(vm_thread_new(ruby_of(parent)->vm, task), 0);
	kernel_run(task);
	return task;
}

struct vm_thread *ruby_of(const struct kernel_task *task)
{
	return task->context;
}

void block(struct kernel_task *task, enum rbp_state state)
{
	if (state == RBP_RUNNABLE || state == RBP_STOPPED) {
		kernel_leave(task, state == RBP_RUNNABLE ? KERNEL_RUNNABLE : KERNEL_STOPPED);
		return;
	}
	vm_set_state(ruby_of(task), state);
	kernel_leave(task, KERNEL_ASLEEP);
}

void resume(struct kernel_task *task)
{
	kernel_run(task);
	vm_set_state(ruby_of(task), RBP_RUNNING);
}

struct rbp_thread *thread_of(const struct kernel_task *task)
{
	return kernel_map_lookup(kernel_map("threads"), &task->key);
}

uint64_t target_of(const struct kernel_task *task)
{
	EXPECT(thread_of(task), "task %d is not followed", task->tid);
	return thread_of(task)->target;
}

struct rbp_counters counters(void)
{
	const __u64 *words = kernel_map_lookup(kernel_map("counters"), &(uint32_t){ 0 });
	__u64 sums[sizeof(struct rbp_counters) / sizeof(__u64)] = { 0 };
	struct rbp_counters total;

	for (size_t i = 0; i < KERNEL_CPUS * ARRAY_SIZE(sums); i++)
		sums[i % ARRAY_SIZE(sums)] += words[i];
	memcpy(&total, sums, sizeof(total));
	return total;
}

static uint32_t kind_of(const struct kernel_record *record)
{
	return ((const struct rbp_record *)record->data)->kind;
}

const struct kernel_record *next_in_ring(uint32_t kind)
{
	const struct kernel_record *record = kernel_ring_next();

	EXPECT(record, "there is no record, where one of kind %d is due", kind);
	EXPECT(kind_of(record) == kind, "the next record is of kind %u, not %d", kind_of(record), kind);
	return record;
}

const void *next_record(uint32_t kind)
{
	return next_in_ring(kind)->data;
}

void expect_no_record(void)
{
	const struct kernel_record *record = kernel_ring_next();

	EXPECT(!record, "there is a record of kind %u, where none is due", kind_of(record));
}

size_t count_records(uint32_t kind)
{
	size_t count = 0;

	for (const struct kernel_record *record; (record = kernel_ring_next());)
		count += kind_of(record) == kind;
	return count;
}

void skip_records(void)
{
	while (kernel_ring_next())
		;
}
