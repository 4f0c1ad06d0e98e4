#include "watcher.h"

#include "ruby/vm/ruby.h"

static struct watched processes[2048];
static size_t process_count;

struct watched *watched(int pid)
{
	for (size_t i = process_count; i--;)
		if (processes[i].pid == pid)
			return &processes[i];
	EXPECT(process_count < ARRAY_SIZE(processes), "too many processes");
	processes[process_count] = (struct watched){ .pid = pid };
	return &processes[process_count++];
}

static bool is_excluded(const char *title, size_t size)
{
	return memmem(title, size, EXCLUDED_TITLE, strlen(EXCLUDED_TITLE));
}

/* A change is judged by its record, but for a move. All else is as /proc would show it now. */
static bool admit(void *context, const struct rbp_applicant *applicant)
{
	const struct rbp_change_record *change = applicant->change;
	const struct kernel_task *task = kernel_find_task(applicant->pid);
	char title[64] = "";

	(void)context;
	watched(applicant->pid)->asks++;
	if (change && !(change->flags & RBP_CHANGE_MOVED))
		return change->user != EXCLUDED_USER && !is_excluded(change->command, change->command_bytes);
	if (!task)
		return false;
	if (task->process->command)
		kernel.read_user(task, title, task->process->command_bytes, task->process->command);
	return task->process->user != EXCLUDED_USER && task->process->cgroup != EXCLUDED_CGROUP &&
	       !is_excluded(title, sizeof(title));
}

static void *tag(void *context, const struct rbp_ruby *ruby, void *parent)
{
	struct watched *process = watched(ruby->process.pid);

	(void)context;
	process->tags++;
	process->parent = parent;
	return process;
}

static bool deliver(void *context, void *tag, const struct rbp_profile *profile, bool last)
{
	struct watched *process = tag;

	(void)context;
	EXPECT_SUM(profile, SUM(profile, "wall"), "wall", .pid = process->pid);
	process->cpu_ns += SUM(profile, "cpu");
	process->named_ns += SUM(profile, "cpu", .under = "Puppet.serve");
	process->wall_ns += SUM(profile, "wall");
	process->ends += last;
	return !process->unwanted;
}

static void begin(void *context, int pid, int parent, const struct rbp_change_record *exec)
{
	struct watched *process = watched(pid);

	(void)context;
	process->beginnings++;
	process->forked_by = parent;
	snprintf(process->command, sizeof(process->command), "%.*s", exec ? (int)exec->command_bytes : 0,
		 exec ? exec->command : "");
}

void watcher_start(uint32_t selects_by)
{
	process_count = 0;
	host.options.discover = true;
	host.options.probes = false;
	host.options.watcher = (struct rbp_watcher){ admit, tag, deliver, begin, .selects_by = selects_by };
	host_start(NULL, 0);
}

bool is_followed(const struct kernel_task *task)
{
	return kernel_map_lookup(kernel_map("threads"), &task->key);
}

uint32_t watcher_rubies(void)
{
	return rbp_engine_status(host.engine).processes;
}
