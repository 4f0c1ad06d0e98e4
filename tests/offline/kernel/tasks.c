#include "tasks.h"

#define STACK_BYTES 16384
#define FIRST_ID 4000000 /* the engine looks ids up in the real /proc, where few hosts ever get so high */
#define CGROUPS 256
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_DEAD 0x80

struct process {
	struct kernel_process shown;
	struct mm_struct *mm;
	struct signal_struct signal;
	struct cred cred;
	struct file file;
	struct dentry dentry;
};

struct task {
	struct kernel_task shown;
	struct task_struct real;
	struct pid pid;
	/* Twice as large, so that a program which tries other sizes finds zeros. */
	_Alignas(16) char stack[2 * STACK_BYTES];
};

struct task_list kernel_tasks;

static struct {
	struct kernel_task *idle, *own, *reusable;
	struct css_set *sets; /* two for each cgroup: thawed and frozen */
	uint64_t programs;
	int last_id;
} host;

static struct kernel_task *new_task(struct kernel_process *process, int tid, const struct kernel_task *parent)
{
	struct task *task = host.reusable ? memset(host.reusable, 0, sizeof(*task)) : kernel_memory(sizeof(*task));
	struct kernel_task *shown = &task->shown;

	if (parent) {
		memcpy(shown, parent, offsetof(struct kernel_task, state));
	} else {
#if !RBP_ARM64
		shown->registers = (struct rbp_user_registers){ .cs = 0x33, .ss = 0x2b };
#endif
		shown->registers.ip = shown->registers.sp = 8;
		shown->registers.system_call = -1;
	}
	shown->tid = tid ? tid : ++host.last_id;
	shown->cpu = -1;
	shown->key = (uintptr_t)&task->real;
	shown->start_ns = kernel.now_ns;
	shown->process = process;
	process->live_threads++;
	if (!RBP_TAKE(host.reusable))
		RBP_VEC_PUSH(&kernel_tasks, shown);
	return shown;
}

void kernel_reuse(struct kernel_task *dead)
{
	host.reusable = dead;
}

struct kernel_task *kernel_new_thread(struct kernel_task *parent, int tid)
{
	return new_task(parent->process, tid, parent);
}

struct kernel_task *kernel_new_process(struct kernel_task *parent, int pid, bool shares_memory)
{
	struct process *process = kernel_memory(sizeof(*process));
	struct kernel_process *shown = &process->shown;

	if (parent) {
		struct mm_struct *mm = ((struct process *)parent->process)->mm;

		memcpy(shown, parent->process, offsetof(struct kernel_process, pid));
		shown->parent = parent->process;
		process->mm = shares_memory ? mm : memcpy(kernel_memory(sizeof(*mm)), mm, sizeof(*mm));
	}
	shown->leader = new_task(shown, pid, parent);
	shown->pid = shown->leader->tid;
	return shown->leader;
}

void kernel_new_program(struct kernel_task *task, const char *file)
{
	struct process *process = (struct process *)task->process;

	process->mm = kernel_memory(sizeof(*process->mm));
	process->mm->start_stack = 0x7ff000000000 + (++host.programs << 16);
	process->signal.flags = 0;
	process->shown.code_pages = 1;
	snprintf(process->shown.file, sizeof(process->shown.file), "%s", file);
	snprintf(task->comm, sizeof(task->comm), "%s", file);
}

struct kernel_task *kernel_spawn(int pid, const char *file)
{
	struct kernel_task *task = kernel_new_process(NULL, pid, false);

	kernel_new_program(task, file);
	task->state = KERNEL_ASLEEP;
	return task;
}

void kernel_reset_tasks(void)
{
	struct freezer *freezers = kernel_memory(2 * sizeof(*freezers));

	host = (typeof(host)){ .sets = kernel_memory(2 * CGROUPS * sizeof(*host.sets)), .last_id = FIRST_ID };
	freezers[1].state = CGROUP_FREEZING;
	for (int i = 0; i < 2 * CGROUPS; i++)
		host.sets[i].subsys[freezer_cgrp_id] = &freezers[i % 2];
	host.idle = kernel_spawn(0, "swapper");
	host.idle->state = KERNEL_RUNNABLE;
	host.idle->process->code_pages = host.idle->process->pid = host.idle->tid = 0;
	host.own = kernel_spawn(0, "rbperf");
	kernel_tasks.count = 0;
	kernel_reset_events();
}

struct kernel_task *kernel_own_task(void)
{
	return host.own;
}

struct kernel_task *kernel_idle_task(void)
{
	return host.idle;
}

struct kernel_task *kernel_find_task(int tid)
{
	for (size_t i = 0; i < kernel_tasks.count; i++)
		if (kernel_tasks.items[i]->tid == tid && kernel_tasks.items[i]->state != KERNEL_DEAD)
			return kernel_tasks.items[i];
	return NULL;
}

void kernel_set_call(struct kernel_task *task, long number, uint64_t first, uint64_t second, uint64_t third)
{
	struct pt_regs *named = (struct pt_regs *)&task->registers;

	task->registers.system_call = number;
#if RBP_ARM64
	task->registers.first_argument = first;
	memcpy(named->regs, (uint64_t[]){ first, second, third }, 3 * sizeof(first));
#else
	memcpy(&named->dx, (uint64_t[]){ third, second, first }, 3 * sizeof(first));
#endif
}

static void update_process(struct process *process)
{
	const struct kernel_process *shown = &process->shown;

	process->signal.live.counter = shown->live_threads;
	process->cred.euid.val = shown->user;
	process->dentry.d_name.name = (const unsigned char *)shown->file;
	process->file.f_path.dentry = &process->dentry;
	process->mm->exe_file = &process->file;
	process->mm->exec_vm = shown->code_pages;
	process->mm->arg_start = shown->command;
	process->mm->arg_end = shown->command + shown->command_bytes;
}

static void update_task(struct task *task)
{
	static const unsigned int states[] = {
		[KERNEL_ASLEEP] = TASK_INTERRUPTIBLE,	 [KERNEL_STOPPED] = TASK_STOPPED,
		[KERNEL_FROZEN_V1] = TASK_FROZEN,	 [KERNEL_FROZEN_V1_OLD] = TASK_UNINTERRUPTIBLE,
		[KERNEL_FROZEN_V2] = TASK_INTERRUPTIBLE, [KERNEL_DEAD] = TASK_DEAD
	};
	const struct kernel_task *shown = &task->shown;
	const struct kernel_process *group = shown->process, *parent = group->parent;
	struct process *process = (struct process *)group;
	struct task_struct *real = &task->real;
	size_t registers_bytes = RBP_ARM64 ? sizeof(struct pt_regs___kernel) : sizeof(shown->registers);

	/* Any two addresses do for the namespaces. */
	task->pid.numbers[0] = (struct upid){ shown->tid, (void *)&host.sets[group->hidden] };
	*real = (struct task_struct){
		.__state = states[shown->state],
		.flags = (shown->exiting ? PF_EXITING : 0) | (shown->killed ? PF_SIGNALED : 0) |
			 (shown->state == KERNEL_FROZEN_V1_OLD ? PF_FROZEN : 0),
		.tgid = group->pid,
		.on_cpu = shown->cpu >= 0,
		.exit_code = real->exit_code,
		.jobctl = shown->state == KERNEL_FROZEN_V2 ? JOBCTL_TRAP_FREEZE : 0,
		.frozen = shown->state == KERNEL_FROZEN_V2,
		.cgroups = &host.sets[2 * (group->cgroup % CGROUPS) + group->in_freezer],
		.real_cred = &process->cred,
		.stack = task->stack,
		.se.sum_exec_runtime = shown->cpu_ns - shown->cpu_lag_ns,
		.mm = shown->exiting ? NULL : process->mm,
		.files = kernel_files(),
		.real_parent = (void *)(parent ? parent->leader : host.idle)->key,
		.group_leader = (void *)group->leader->key,
		.thread_pid = &task->pid,
		.signal = &process->signal,
		.thread = { shown->thread_pointer, { shown->thread_pointer } },
		.start_time = shown->start_ns,
	};
	memcpy(real->comm, shown->comm, sizeof(real->comm));
	memcpy(task->stack + STACK_BYTES - registers_bytes, &shown->registers, sizeof(shown->registers));
}

struct task_struct *kernel_task_struct(struct kernel_task *task)
{
	task = task ? task : host.idle;
	update_process((struct process *)task->process);
	for (struct kernel_process *process = task->process; process; process = process->parent)
		update_task((struct task *)process->leader);
	if (task != task->process->leader)
		update_task((struct task *)task);
	return (struct task_struct *)task->key;
}
