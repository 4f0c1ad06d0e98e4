#include "ruby/vm/ruby.h"

#include <errno.h>

#include "proc/descriptors.h"

int rbp_ruby_open(struct rbp_ruby *ruby, int pid, struct rbp_error *err)
{
	char purpose[32];

	snprintf(purpose, sizeof(purpose), "read PID %d", pid);
	ruby->process = RBP_PROCESS_INIT;
	ruby->process.pid = pid;
	/* Its folder, its memory and its binary. */
	int ret = rbp_descriptors_check(3, purpose, err);

	return ret ? ret : rbp_process_open(&ruby->process, pid, err);
}

struct rbp_ruby *rbp_ruby_fork(const struct rbp_ruby *parent, int pid)
{
	struct rbp_ruby *ruby = rbp_alloc(1, sizeof(*ruby));
	static bool has_warned;
	struct rbp_error err;

	*ruby = *parent;
	ruby->maps = (struct rbp_maps){ 0 };
	ruby->ivars = NULL;
	if (rbp_ruby_open(ruby, pid, &err) == -EMFILE && !has_warned) {
		has_warned = true;
		rbp_warn(err.fix, "%s; its frames, and those of later forks, may be [unknown]", err.cause);
	}
	return ruby;
}

void rbp_ruby_free(struct rbp_ruby **ruby)
{
	if (!*ruby)
		return;
	rbp_process_close(&(*ruby)->process);
	rbp_maps_free(&(*ruby)->maps);
	rbp_free(ruby);
}
