#include "proc/by_pid.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_FILE_BYTES (8 << 20)
#define PF_SIGNALED 0x400 /* the thread has taken a fatal signal */

/* As proc(5) numbers them. */
enum stat_field {
	NAME = 2,
	PARENT = 4,
	FLAGS = 9,
	START_TIME = 22,
	CODE_END = 27,
	STACK_START = 28,
	PENDING_SIGNALS = 31,
};

int rbp_proc_read(int pid, const char *name, struct rbp_bytes *out)
{
	RBP_CLEANUP(rbp_free) char *path = rbp_format("/proc/%d/%s", pid, name);
	struct rbp_error ignored;

	return rbp_file_read(path, MAX_FILE_BYTES, out, &ignored);
}

/* The name may hold any character, so the fields are counted from the last parenthesis. */
bool rbp_proc_stat_parse(const char *text, struct rbp_proc_stat *stat)
{
	const char *open = strchr(text, '('), *close = open ? strrchr(open, ')') : NULL;
	uint64_t fields[PENDING_SIGNALS + 1] = { 0 };
	int last = NAME;

	for (const char *at = close; at && last < PENDING_SIGNALS && (at = strchr(at + 1, ' '));)
		fields[++last] = strtoull(at, NULL, 10);
	*stat = (struct rbp_proc_stat){ .parent = (int)fields[PARENT],
					.start_ticks = fields[START_TIME],
					.code_end = fields[CODE_END],
					.stack_start = fields[STACK_START] };
	stat->is_killed = (fields[FLAGS] & PF_SIGNALED) || (fields[PENDING_SIGNALS] & 1 << (SIGKILL - 1));
	if (close)
		snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(close - open - 1), open + 1);
	return last >= START_TIME;
}

struct rbp_proc_stat rbp_proc_stat(int pid)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	struct rbp_proc_stat stat = { 0 };

	if (!rbp_proc_read(pid, "stat", &text) && text.size)
		rbp_proc_stat_parse(text.data, &stat);
	return stat;
}

bool rbp_proc_effective_user(int pid, uid_t *user)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes status = { 0 };
	const char *line = rbp_proc_read(pid, "status", &status) ? NULL : strstr(status.data, "\nUid:");

	return line && sscanf(line, "\nUid: %*u %u", user) == 1;
}

bool rbp_proc_is_in_namespace(int pid, const char *link)
{
	RBP_CLEANUP(rbp_free) char *path = rbp_format("/proc/%d/ns/%.*s", pid, (int)strcspn(link, ":"), link);
	char found[64] = "";

	return readlink(path, found, sizeof(found) - 1) > 0 && strcmp(found, link) == 0;
}
