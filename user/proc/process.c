#include "proc/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "proc/by_pid.h"

#define MAX_PROC_FILE_BYTES ((size_t)64 << 20)

static int open_directory(int pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Takes over the descriptor. */
static void list_numbers(int fd, rbp_pids *numbers)
{
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (atoi(entry->d_name) > 0)
			RBP_VEC_PUSH(numbers, atoi(entry->d_name));
	if (directory)
		closedir(directory);
	else
		rbp_close(&fd);
}

void rbp_process_threads(const struct rbp_process *process, rbp_pids *tids)
{
	list_numbers(openat(process->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC), tids);
}

/* Once a thread has ended, its folder shows no program, memory or root. */
static bool lacks_memory(int directory)
{
	return readlinkat(directory, "exe", &(char){ 0 }, 1) < 0 && errno == ENOENT;
}

bool rbp_process_is_gone(int pid)
{
	return getpgid(pid) < 0 && errno == ESRCH;
}

int rbp_process_live_directory(const struct rbp_process *process)
{
	rbp_pids tids = { 0 };
	int found = -1;

	if (!lacks_memory(process->directory))
		return fcntl(process->directory, F_DUPFD_CLOEXEC, 0);
	rbp_process_threads(process, &tids);
	/* A thread's map_files is not in task/TID, but only in /proc/TID, which exists though it is not listed. */
	for (size_t i = 0; i < tids.count && found < 0; i++) {
		found = open_directory(tids.items[i]);
		if (lacks_memory(found))
			rbp_close(&found);
	}
	RBP_VEC_FREE(&tids);
	if (found < 0)
		errno = ESRCH;
	return found;
}

bool rbp_process_program(const struct rbp_process *process, char *path, size_t size)
{
	RBP_CLEANUP(rbp_close) int directory = rbp_process_live_directory(process);
	ssize_t length = readlinkat(directory, "exe", path, size - 1);

	path[RBP_MAX(length, 0)] = 0;
	return length >= 0;
}

int rbp_process_open(struct rbp_process *process, int pid, struct rbp_error *err)
{
	*process = RBP_PROCESS_INIT;
	process->pid = pid;
	process->directory = open_directory(pid);
	RBP_CLEANUP(rbp_close) int live = process->directory < 0 ? -1 : rbp_process_live_directory(process);

	if (live >= 0)
		process->memory = openat(live, "mem", O_RDONLY | O_CLOEXEC);
	if (process->memory >= 0)
		return 0;

	int code = errno;
	rbp_process_close(process);
	if (code == ENOENT || code == ESRCH)
		return rbp_fail(err, -ESRCH, "pass the PID of a running Ruby process; `pgrep -a ruby` lists some",
				"no such process: PID %d is not running", pid);
	return rbp_fail(err, -code,
			code == EMFILE ? "raise the limit on open files"
				       : "rerun with sudo, or add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
			"cannot read the memory of PID %d: %s", pid, strerror(code));
}

void rbp_process_close(struct rbp_process *process)
{
	rbp_close(&process->memory);
	rbp_close(&process->directory);
}

bool rbp_process_read(const struct rbp_process *process, uint64_t address, void *to, size_t size)
{
	return (int64_t)address > 0 && pread(process->memory, to, size, (off_t)address) == (ssize_t)size;
}

uint64_t rbp_process_word(const struct rbp_process *process, uint64_t address)
{
	uint64_t word;

	return rbp_process_read(process, address, &word, sizeof(word)) ? word : 0;
}

static int read_file(int directory, const char *name, struct rbp_bytes *out)
{
	RBP_CLEANUP(rbp_close) int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -ESRCH : rbp_read_all(fd, MAX_PROC_FILE_BYTES, out);
}

int rbp_process_file(const struct rbp_process *process, const char *name, struct rbp_bytes *out)
{
	int ret = read_file(process->directory, name, out);

	if ((!ret && out->size) || !lacks_memory(process->directory))
		return ret;
	RBP_CLEANUP(rbp_close) int live = rbp_process_live_directory(process);

	if (live < 0)
		return ret;
	rbp_bytes_free(out);
	return read_file(live, name, out);
}

static bool is_killed_or_gone(int directory)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	struct rbp_proc_stat stat;

	return read_file(directory, "stat", &text) || !text.size || !rbp_proc_stat_parse(text.data, &stat) ||
	       stat.is_killed;
}

bool rbp_process_is_leaderless(const struct rbp_process *process)
{
	if (!lacks_memory(process->directory) || is_killed_or_gone(process->directory))
		return false;
	RBP_CLEANUP(rbp_close) int live = rbp_process_live_directory(process);

	/* A thread can take its SIGKILL just as its file is being made, which then shows it neither pending nor taken.
	 */
	for (int look = 0; look < 2; look++)
		if (is_killed_or_gone(live))
			return false;
	return true;
}

static int parse_stat(const char *text, struct rbp_process_status *status)
{
	struct rbp_proc_stat stat;

	if (!rbp_proc_stat_parse(text, &stat))
		return -EINVAL;
	snprintf(status->name, sizeof(status->name), "%s", stat.name);
	status->parent = stat.parent;
	status->age_ns =
		rbp_excess(rbp_clock_ns(CLOCK_BOOTTIME), stat.start_ticks * (RBP_SECOND / sysconf(_SC_CLK_TCK)));
	return 0;
}

static int read_status(int pid, bool with_group, struct rbp_process_status *status)
{
	RBP_CLEANUP(rbp_process_close)
	struct rbp_process process = { .pid = pid, .directory = open_directory(pid), .memory = -1 };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes stat = { 0 };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes more = { 0 };

	*status = (struct rbp_process_status){ .pid = pid, .group = pid };
	if (rbp_process_file(&process, "stat", &stat))
		return -ESRCH;
	if (with_group && !rbp_process_file(&process, "status", &more))
		status->group = (int)rbp_bytes_number(&more, "\nTgid:");
	return parse_stat(stat.data, status);
}

int rbp_process_status(int pid, struct rbp_process_status *status)
{
	return read_status(pid, true, status);
}

void rbp_process_list(rbp_pids *pids)
{
	list_numbers(open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC), pids);
}

void rbp_process_descendants(int pid, rbp_pids *pids)
{
	RBP_VEC(struct rbp_process_status) all = { 0 };
	struct rbp_process_status status;
	rbp_pids listed = { 0 };

	rbp_process_list(&listed);
	RBP_VEC_EACH(other, &listed)
		if (!read_status(*other, false, &status))
			RBP_VEC_PUSH(&all, status);
	RBP_VEC_FREE(&listed);

	/* Breadth first, with the result as the queue. */
	for (size_t next = pids->count;; pid = pids->items[next++]) {
		RBP_VEC_EACH(candidate, &all) {
			if (candidate->parent != pid)
				continue;
			RBP_VEC_PUSH(pids, candidate->pid);
			candidate->parent = -1; /* so that reused PIDs cannot make a cycle */
		}
		if (next == pids->count)
			break;
	}
	RBP_VEC_FREE(&all);
}
