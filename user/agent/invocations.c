#include "agent/invocations.h"

#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "proc/by_pid.h"
#include "proc/process.h"

#define MAX_BYTES (32 << 20)
#define MAX_ANCESTORS 16
#define PRUNE_INTERVAL_NS (5 * RBP_SECOND)

/* Tells a process from an earlier one with its PID, and one exec from another. */
struct fingerprint {
	int parent;
	uint64_t start; /* 0: unknown */
	uint64_t program; /* where its code ends and its stack starts, which a fork shares; 0: unknown */
};

struct process {
	int pid;
	bool unchecked; /* an exec of it may have been missed */
	bool gone; /* it stays for one more round, as its forks may have yet to be heard of */
	struct fingerprint fingerprint; /* read when first needed: most forks are gone by then */
	struct rbp_invocation *invocation;
};

static struct fingerprint read_fingerprint(int pid)
{
	struct rbp_proc_stat stat = rbp_proc_stat(pid);

	return (struct fingerprint){ .parent = stat.parent,
				     .start = stat.start_ticks,
				     .program = stat.stack_start ? stat.stack_start ^ stat.code_end << 16 : 0 };
}

bool rbp_command_join(const char *arguments, size_t size, char line[RBP_COMMAND_BYTES + 1])
{
	bool several = false;

	for (size = RBP_MIN(size, RBP_COMMAND_BYTES); size && !arguments[size - 1];)
		size--;
	for (size_t i = 0; i < size; i++) {
		several |= !arguments[i];
		line[i] = (char)(arguments[i] ? arguments[i] : ' ');
	}
	line[size] = 0;
	return several;
}

/* It has no holder yet. */
static struct rbp_invocation *new_invocation(struct rbp_invocations *invocations, const char *arguments, size_t size,
					     bool at_exec)
{
	struct rbp_invocation *invocation = rbp_alloc(1, sizeof(*invocation));
	char line[RBP_COMMAND_BYTES + 1];

	invocation->all = invocations;
	invocation->is_title = !rbp_command_join(arguments, size, line) && !at_exec;
	if (invocations->bytes + strlen(line) <= MAX_BYTES) {
		invocation->command = rbp_format("%s", line);
		invocations->bytes += strlen(line);
	} else if (!invocations->has_warned) {
		invocations->has_warned = true;
		rbp_warn("select by cgroup or user instead",
			 "the command lines of this host take over %d MB: programs that start meanwhile are left out",
			 MAX_BYTES >> 20);
	}
	return invocation;
}

struct rbp_invocation *rbp_invocation_hold(struct rbp_invocation *invocation)
{
	if (invocation)
		invocation->holders++;
	return invocation;
}

void rbp_invocation_release(struct rbp_invocation **pointer)
{
	struct rbp_invocation *invocation = RBP_TAKE(*pointer);

	if (!invocation || --invocation->holders)
		return;
	invocation->all->bytes -= invocation->command ? strlen(invocation->command) : 0;
	free(invocation->command);
	free(invocation->script);
	free(invocation);
}

static void forget(struct rbp_invocations *invocations, int pid)
{
	struct process *process = rbp_table_find(&invocations->processes, &pid);

	if (!process)
		return;
	rbp_invocation_release(&process->invocation);
	rbp_table_remove(&invocations->processes, &pid);
}

static struct rbp_invocation *keep(struct rbp_invocations *invocations, int pid, struct fingerprint fingerprint,
				   struct rbp_invocation *invocation)
{
	struct process *process = rbp_table_get(&invocations->processes, &pid, NULL);
	struct rbp_invocation *earlier = process->invocation;

	*process = (struct process){ .pid = pid,
				     .fingerprint = fingerprint,
				     .invocation = rbp_invocation_hold(invocation) };
	rbp_invocation_release(&earlier);
	return invocation;
}

struct rbp_invocations rbp_invocations_new(void)
{
	return (struct rbp_invocations){ .processes = RBP_TABLE(struct process, pid) };
}

void rbp_invocations_clear(struct rbp_invocations *invocations)
{
	RBP_TABLE_EACH(struct process, process, &invocations->processes)
		rbp_invocation_release(&process->invocation);
	rbp_table_clear(&invocations->processes);
}

void rbp_invocations_begin(struct rbp_invocations *invocations, int pid, int parent,
			   const struct rbp_change_record *exec)
{
	const struct process *original = rbp_table_find(&invocations->processes, &parent);

	if (exec)
		keep(invocations, pid, (struct fingerprint){ 0 },
		     new_invocation(invocations, exec->command, exec->command_bytes, true));
	else if (original)
		keep(invocations, pid, (struct fingerprint){ 0 }, original->invocation);
	else
		forget(invocations, pid);
}

/* NULL also if the one that is kept is of an earlier process with this PID. */
static struct rbp_invocation *find(struct rbp_invocations *invocations, int pid, struct fingerprint now)
{
	struct process *process = rbp_table_find(&invocations->processes, &pid);

	if (!process)
		return NULL;
	if (!process->fingerprint.start)
		process->fingerprint = now;
	bool is_other_process = now.start && now.start != process->fingerprint.start;
	bool is_other_program = process->unchecked && now.program && now.program != process->fingerprint.program;

	if (is_other_process || is_other_program)
		return NULL;
	process->unchecked = false;
	return process->invocation;
}

struct rbp_invocation *rbp_invocations_get(struct rbp_invocations *invocations, int pid)
{
	struct fingerprint own = read_fingerprint(pid), fingerprint = own;
	struct rbp_invocation *invocation = find(invocations, pid, own);
	int first = pid;

	if (invocation)
		return invocation;
	/*
	 * It may be a fork from before the agent, or from the gap of a reload. Its ancestors run the same program up
	 * to the one that made the exec, whose command line is the likeliest to be known or intact.
	 */
	for (int i = 0; !invocation && own.program && i < MAX_ANCESTORS; i++) {
		struct fingerprint above = read_fingerprint(fingerprint.parent);

		if (above.program != own.program)
			break;
		first = fingerprint.parent;
		fingerprint = above;
		invocation = find(invocations, first, fingerprint);
	}
	if (!invocation) {
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes arguments = { 0 };

		rbp_proc_read(first, "cmdline", &arguments);
		invocation = keep(invocations, first, fingerprint,
				  new_invocation(invocations, arguments.data, arguments.size, false));
	}
	return keep(invocations, pid, own, invocation);
}

void rbp_invocations_recheck(struct rbp_invocations *invocations)
{
	RBP_TABLE_EACH(struct process, process, &invocations->processes) {
		if (!process->fingerprint.start)
			process->fingerprint = read_fingerprint(process->pid);
		process->unchecked = true;
	}
}

void rbp_invocations_prune(struct rbp_invocations *invocations, uint64_t now)
{
	if (now < invocations->prune_ns)
		return;
	invocations->prune_ns = now + PRUNE_INTERVAL_NS;
	for (uint32_t i = invocations->processes.count; i--;) {
		struct process *process = rbp_table_at(&invocations->processes, i);
		bool was_gone = process->gone;

		process->gone = rbp_process_is_gone(process->pid);
		if (was_gone && process->gone)
			forget(invocations, process->pid);
		else if (!process->gone && !process->fingerprint.start)
			process->fingerprint = read_fingerprint(process->pid);
	}
}
