/* What happens to tasks, and the programs that run when it does. */
#include "tasks.h"

static struct kernel_task *running[KERNEL_CPUS];
static struct current {
	struct kernel_task *task; /* NULL: the idle task */
	int cpu;
} current;
static struct {
	char *items;
	size_t count, capacity;
} listing;

void kernel_reset_events(void)
{
	memset(running, 0, sizeof(running));
}

static struct current as(struct kernel_task *task)
{
	return (struct current){ task, task && task->cpu >= 0 ? task->cpu : 0 };
}

/* `name` is the program's or its section's. An event can come in the middle of another, from kernel.on_record. */
static int run(const char *name, struct current who, const void *context, const void *a, const void *b, const void *c)
{
	const struct program *program = kernel_programs;
	struct current interrupted = current;

	while (program->name && strcmp(program->name, name) != 0 && strcmp(program->section, name) != 0)
		program++;
	EXPECT(program->name, "there is no program %s", name);
	current = who;
	kernel_task_struct(who.task);
	int result = ((int (*)(const void *, const void *, const void *, const void *))program->run)(context, a, b, c);

	current = interrupted;
	return result;
}

static void trace(const char *section, struct current who, const void *a, const void *b, const void *c)
{
	if (!kernel.detached)
		run(section, who, &current, a, b, c);
}

void kernel_trace(const char *section, struct kernel_task *task, const void *argument, uintptr_t number)
{
	trace(section, as(task), argument, (const void *)number, NULL);
}

struct kernel_task *kernel_running(int cpu)
{
	return running[cpu];
}

void kernel_switch(int cpu, enum kernel_state leaving, struct kernel_task *next)
{
	struct kernel_task *last = running[cpu];

	EXPECT(!next || (next->cpu < 0 && next->state != KERNEL_DEAD), "task %d cannot get a CPU", next->tid);
	if (last) {
		last->state = leaving;
		last->cpu_lag_ns = 0;
	}
	if (next)
		next->state = KERNEL_RUNNABLE;
	trace("tp_btf/sched_switch", (struct current){ last, cpu }, (void *)(uintptr_t)(leaving == KERNEL_RUNNABLE),
	      kernel_task_struct(last), kernel_task_struct(next));
	if (last)
		last->cpu = -1;
	if (next)
		next->cpu = cpu;
	running[cpu] = next;
}

void kernel_run(struct kernel_task *task)
{
	int cpu = 0;

	while (cpu < KERNEL_CPUS && running[cpu])
		cpu++;
	EXPECT(cpu < KERNEL_CPUS, "no CPU is idle");
	kernel_switch(cpu, KERNEL_RUNNABLE, task);
}

void kernel_leave(struct kernel_task *task, enum kernel_state state)
{
	EXPECT(task->cpu >= 0, "task %d is on no CPU", task->tid);
	kernel_switch(task->cpu, state, NULL);
}

void kernel_wake(struct kernel_task *task, struct kernel_task *waker)
{
	trace("tp_btf/sched_waking", as(waker), kernel_task_struct(task), NULL, NULL);
	task->state = KERNEL_RUNNABLE;
}

int kernel_hit(const char *program, struct kernel_task *task, const struct rbp_user_registers *registers)
{
	/* A uprobe's context is the start of a perf event's. */
	struct bpf_perf_event_data context = { 0 };

	memcpy(&context.regs, registers ? registers : &task->registers, sizeof(context.regs));
	return run(program, as(task), &context, NULL, NULL, NULL);
}

int kernel_test_run(const char *program, const void *context)
{
	for (size_t i = 0; i < kernel_tasks.count; i++)
		kernel_task_struct(kernel_tasks.items[i]);
	return run(program, as(kernel_own_task()), context, NULL, NULL, NULL);
}

void kernel_tick(struct kernel_task *task)
{
	kernel_hit("on_tick", task, NULL);
}

void kernel_tick_in_kernel(struct kernel_task *task)
{
	struct rbp_user_registers registers = { .ip = 0xffffffff81000000 };

#if RBP_ARM64
	registers.state = 5;
#endif
	kernel_hit("on_tick", task, &registers);
}

static struct kernel_task *forked(struct kernel_task *parent, struct kernel_task *child)
{
	trace("tp_btf/sched_process_fork", as(parent), kernel_task_struct(parent), kernel_task_struct(child), NULL);
	return child;
}

struct kernel_task *kernel_clone(struct kernel_task *parent, int tid)
{
	return forked(parent, kernel_new_thread(parent, tid));
}

struct kernel_task *kernel_fork(struct kernel_task *parent, int pid)
{
	return forked(parent, kernel_new_process(parent, pid, false));
}

struct kernel_task *kernel_vfork(struct kernel_task *parent, int pid)
{
	return forked(parent, kernel_new_process(parent, pid, true));
}

void kernel_begin_exit(struct kernel_task *task, int status)
{
	task->exiting = true;
	task->process->live_threads--;
	kernel_task_struct(task)->exit_code = status;
	trace("tp_btf/sched_process_exit", as(task), kernel_task_struct(task), NULL, NULL);
}

static void exit_with(struct kernel_task *task, int status)
{
	if (task->cpu < 0)
		kernel_run(task);
	if (!task->exiting)
		kernel_begin_exit(task, status);
	kernel_leave(task, KERNEL_DEAD);
}

void kernel_exit(struct kernel_task *task)
{
	exit_with(task, 0);
}

static void exit_others(const struct kernel_task *task, int status)
{
	for (size_t i = 0; i < kernel_tasks.count; i++) {
		struct kernel_task *other = kernel_tasks.items[i];

		if (other == task || other->process != task->process || other->state == KERNEL_DEAD)
			continue;
		other->killed = true;
		exit_with(other, status);
	}
}

void kernel_exit_group(struct kernel_task *task, int status)
{
	kernel_task_struct(task)->signal->flags = SIGNAL_GROUP_EXIT;
	exit_with(task, status);
	exit_others(task, status);
}

void kernel_exec(struct kernel_task *task, const char *file)
{
	exit_others(task, 0);
	task->tid = task->process->pid;
	task->start_ns = task->process->leader->start_ns;
	task->process->leader = task;
	kernel_new_program(task, file);
	trace("tp_btf/sched_process_exec", as(task), kernel_task_struct(task), NULL, NULL);
}

void kernel_move(struct kernel_task *task, uint32_t cgroup)
{
	task->process->cgroup = cgroup;
	trace("tp_btf/cgroup_attach_task", as(NULL), NULL, NULL, kernel_task_struct(task));
}

static int by_id(const void *a, const void *b)
{
	return (*(struct kernel_task *const *)a)->tid - (*(struct kernel_task *const *)b)->tid;
}

static void list_task(struct task_struct *task)
{
	struct bpf_iter__task context = { &(struct bpf_iter_meta){ NULL }, task };

	run("iter/task", as(kernel_own_task()), &context, NULL, NULL, NULL);
}

const void *kernel_list_tasks(size_t *size)
{
	listing.count = 0;
	if (kernel_tasks.count)
		qsort(kernel_tasks.items, kernel_tasks.count, sizeof(*kernel_tasks.items), by_id);
	for (size_t i = 0; i < kernel_tasks.count; i++)
		if (kernel_tasks.items[i]->state != KERNEL_DEAD && !kernel_tasks.items[i]->process->hidden)
			list_task(kernel_task_struct(kernel_tasks.items[i]));
	list_task(NULL);
	if (size)
		*size = listing.count;
	return listing.items;
}

long helper_list(const void *data, uint32_t size)
{
	RBP_VEC_RESERVE(&listing, listing.count + size);
	memcpy(listing.items + listing.count, data, size);
	listing.count += size;
	return 0;
}

const struct kernel_task *kernel_current(void)
{
	return current.task ? current.task : kernel_idle_task();
}

uint32_t helper_cpu(void)
{
	return current.cpu;
}

void *helper_current_task(void)
{
	return (void *)kernel_current()->key;
}

void *helper_current_registers(void)
{
	return (void *)&kernel_current()->registers;
}

long helper_current_comm(void *to, uint32_t size)
{
	strncpy(to, kernel_current()->comm, size);
	return 0;
}

long helper_kernel_stack(void *to, uint32_t size)
{
	const uint64_t frames[] = KERNEL_FRAMES;

	size = RBP_MIN(size, sizeof(frames));
	memcpy(to, frames, size);
	return size;
}
