/* Tasks as the programs see them. */
#pragma once
#ifdef __aarch64__
#define __TARGET_ARCH_arm64
#endif
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#include "../../../vmlinux/vmlinux.h"
#include "parts.h"

struct task_list {
	struct kernel_task **items;
	size_t count, capacity;
};

extern struct task_list kernel_tasks;

/* A new thread of the process. */
struct kernel_task *kernel_new_thread(struct kernel_task *parent, int tid);
/* A new process, with a copy of its parent's memory or a share in it. */
struct kernel_task *kernel_new_process(struct kernel_task *parent, int pid, bool shares_memory);
void kernel_new_program(struct kernel_task *task, const char *file);

/* Brings the task's structs up to date with what tests see of it. NULL stands for the idle task. */
struct task_struct *kernel_task_struct(struct kernel_task *task);
struct kernel_task *kernel_own_task(void);
struct kernel_task *kernel_idle_task(void);
void kernel_reset_events(void);
/* Runs the program in this section, with the task, which may be NULL, as the current one. */
void kernel_trace(const char *section, struct kernel_task *task, const void *argument, uintptr_t number);
