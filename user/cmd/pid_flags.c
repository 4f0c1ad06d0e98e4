#include "cmd/pid_flags.h"

#include <errno.h>
#include <string.h>

#include "base/units.h"

#define SEPARATORS ", \t\r\n"

static int parse_pid(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	uint64_t number;

	if (rbp_integer_parse(given->text, 1, INT32_MAX, &number))
		return rbp_bad_value(given, "a process ID", err);
	*(int *)member = (int)number;
	return 0;
}

const struct rbp_value_kind rbp_pid_value = { .size = sizeof(int), .parse = parse_pid };

static void add_once(rbp_pids *pids, int pid)
{
	RBP_VEC_EACH(known, pids)
		if (*known == pid)
			return;
	RBP_VEC_PUSH(pids, pid);
}

/* `-p "$(pgrep puma)"` and `-p 1,2` give several at once. */
static int add_pids(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *list = rbp_format("%s", given->text);
	struct rbp_given one = *given;
	char *rest = NULL;

	one.text = strtok_r(list, SEPARATORS, &rest) ?: given->text;
	for (; one.text; one.text = strtok_r(NULL, SEPARATORS, &rest)) {
		int pid = 0;

		if (parse_pid(&one, &pid, err))
			return -EINVAL;
		add_once(member, pid);
	}
	return 0;
}

static void clear_pids(void *member)
{
	RBP_VEC_FREE((rbp_pids *)member);
}

static const struct rbp_value_kind pids_value = { .size = sizeof(rbp_pids), .parse = add_pids, .clear = clear_pids };

static const struct rbp_setting rows[] = {
	{ RBP_PID_FLAG, .kind = &pids_value, .size = sizeof(rbp_pids),
	  .help = "a Ruby process, or a parent of some; repeatable" },
};

const struct rbp_settings rbp_pids_settings = { RBP_ROWS(rows) };
