#include "proc/tasks.h"

#include <ctype.h>
#include <string.h>

static int read_file(const struct rbp_process *process, int tid, const char *name, struct rbp_bytes *out)
{
	char path[64];

	snprintf(path, sizeof(path), "task/%d/%s", tid, name);
	return rbp_process_file(process, path, out);
}

/* The kernel escapes line breaks in the thread's name, so a key cannot be forged. */
static const char *field(const char *status, const char *key)
{
	const char *at = strstr(status, key);

	return at ? at + strlen(key) : "";
}

/* There is one id for each namespace, the innermost last. */
static int inner_id(const char *status, int id)
{
	for (char *at = (char *)field(status, "\nNSpid:"); *at == '\t' && isdigit(at[1]);)
		id = (int)strtol(at, &at, 10);
	return id;
}

int rbp_tasks_inner_pid(const struct rbp_process *process)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes status = { 0 };

	return rbp_process_file(process, "status", &status) ? process->pid : inner_id(status.data, process->pid);
}

/* A frozen thread has the state of any sleeper, and shows only by where it sleeps. */
static bool is_frozen(const struct rbp_process *process, int tid)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes place = { 0 };

	return !read_file(process, tid, "wchan", &place) &&
	       (strstr(place.data, "freezer_trap") || strstr(place.data, "refrigerator") ||
		strstr(place.data, "get_signal"));
}

/* Returns whether the thread lives and is not stopped. */
static bool add_task(const struct rbp_process *process, int tid, struct rbp_tasks *tasks)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes status = { 0 };

	if (read_file(process, tid, "status", &status))
		return false;
	int inner_tid = inner_id(status.data, tid);

	((struct rbp_task *)rbp_table_get(&tasks->by_inner_tid, &inner_tid, NULL))->tid = tid;
	if (tid == process->pid)
		tasks->inner_pid = inner_tid;
	return !strchr("TtZ", *field(status.data, "\nState:\t"));
}

void rbp_tasks_read(const struct rbp_process *process, struct rbp_tasks *tasks)
{
	rbp_pids tids = { 0 };
	bool any_can_run = false, frozen = false;

	*tasks = (struct rbp_tasks){ .by_inner_tid = RBP_TABLE(struct rbp_task, inner_tid), .inner_pid = process->pid };
	rbp_process_threads(process, &tids);
	RBP_VEC_EACH(tid, &tids) {
		any_can_run |= add_task(process, *tid, tasks);
		frozen = frozen || is_frozen(process, *tid);
	}
	tasks->stopped = tids.count && (frozen || !any_can_run);
	RBP_VEC_FREE(&tids);
}

void rbp_tasks_free(struct rbp_tasks *tasks)
{
	rbp_table_clear(&tasks->by_inner_tid);
}

bool rbp_task_system_call(const struct rbp_process *process, int tid, struct rbp_system_call *call)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };

	return !read_file(process, tid, "syscall", &text) &&
	       sscanf(text.data, "%lld %llx %llx %llx %*x %*x %*x %llx", &call->number, &call->arguments[0],
		      &call->arguments[1], &call->arguments[2], &call->sp) == 5;
}

bool rbp_task_is_blocked(const struct rbp_process *process, int tid)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes call = { 0 };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes status = { 0 };

	/* The call's number; or "running"; or -1 outside a call. Only the process's owner may open this one. */
	if (!read_file(process, tid, "syscall", &call))
		return isdigit(call.data[0]);
	return !read_file(process, tid, "status", &status) && *field(status.data, "\nState:\t") != 'R';
}
