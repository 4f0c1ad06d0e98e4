/* The kernel threads of another process. */
#pragma once
#include "abi/machine.h"
#include "base/table.h"
#include "proc/process.h"

struct rbp_task {
	int inner_tid; /* in the process's own PID namespace */
	int tid;
};

struct rbp_tasks {
	struct rbp_table by_inner_tid; /* of struct rbp_task */
	int inner_pid;
	bool stopped; /* all of them, by a signal, a debugger or a freezer */
};

void rbp_tasks_read(const struct rbp_process *process, struct rbp_tasks *tasks);
void rbp_tasks_free(struct rbp_tasks *tasks);
/* The process's id in its own PID namespace. */
int rbp_tasks_inner_pid(const struct rbp_process *process);

/* Returns false unless it is blocked in one. */
bool rbp_task_system_call(const struct rbp_process *process, int tid, struct rbp_system_call *call);
/* Is it blocked in a system call? One that is stopped or frozen counts as whatever it was before. */
bool rbp_task_is_blocked(const struct rbp_process *process, int tid);
