#include "ruby/attach/locate.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "ruby/attach/attach.h"

/* A process younger than this may still be on its way to being Ruby. */
#define STARTING_NS (700 * RBP_MS)
#define BOOTING_NS (5 * RBP_SECOND)
#define RETRY_US 5000
#define MIN_ATTEMPTS 5

static const char *other_implementation(int pid)
{
	RBP_CLEANUP(rbp_process_close) struct rbp_process process = RBP_PROCESS_INIT;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes command = { 0 };
	struct rbp_error ignored;

	if (rbp_process_open(&process, pid, &ignored) || rbp_process_file(&process, "cmdline", &command))
		return NULL;
	if (memmem(command.data, command.size, "org.jruby.", strlen("org.jruby.")) ||
	    memmem(command.data, command.size, "-Djruby.home", strlen("-Djruby.home")))
		return "JRuby";
	return strstr(command.data, "truffleruby") ? "TruffleRuby" : NULL;
}

static int explain_not_ruby(const struct rbp_process_status *status, bool children, struct rbp_error *err)
{
	const char *other = other_implementation(status->pid);

	if (other)
		return rbp_fail(err, -ENOEXEC, "use a profiler for the JVM, such as async-profiler",
				"PID %d (%s) runs %s, and rbperf reads only CRuby", status->pid, status->name, other);
	return rbp_fail(err, -ENOEXEC, "pass the PID of a Ruby process; `pgrep -a 'ruby|puma|sidekiq'` lists some",
			"PID %d (%s) is not a CRuby process%s", status->pid, status->name,
			children ? ", and none of its children is" : "");
}

/* Sets *age_ns to that of the process whose failure is reported, or of the youngest. */
static int try_descendants(int pid, struct rbp_binaries *binaries, struct rbp_ruby **out, uint64_t *age_ns,
			   struct rbp_error *err)
{
	rbp_pids pids = { 0 };
	int result = -ENOEXEC;

	rbp_process_descendants(pid, &pids);
	for (size_t i = 0; i < pids.count && result; i++) {
		struct rbp_process_status status;
		struct rbp_error failure;

		if (pids.items[i] == getpid() || rbp_process_status(pids.items[i], &status))
			continue;
		int ret = rbp_ruby_attach(status.pid, binaries, out, &failure);
		bool is_refused_ruby = ret && ret != -ENOEXEC && ret != -ESRCH;

		if (!ret || (is_refused_ruby && result == -ENOEXEC)) {
			result = ret;
			*err = failure;
			*age_ns = status.age_ns;
		} else if (result == -ENOEXEC) {
			*age_ns = RBP_MIN(*age_ns, status.age_ns);
		}
	}
	RBP_VEC_FREE(&pids);
	return result;
}

int rbp_ruby_locate(int pid, bool children, struct rbp_binaries *binaries, struct rbp_ruby **out, struct rbp_error *err)
{
	uint64_t started = rbp_now_ns();

	for (int attempt = 1;; attempt++) {
		struct rbp_process_status status;

		if (!rbp_process_status(pid, &status) && status.group != pid) {
			RBP_CLEANUP(rbp_free) char *fix = rbp_format("pass -p %d", status.group);

			return rbp_fail(err, -EINVAL, fix, "%d is a thread of PID %d, not a process", pid,
					status.group);
		}
		int ret = rbp_ruby_attach(pid, binaries, out, err);
		uint64_t age_ns = status.age_ns, waited_ns = rbp_now_ns() - started;

		if (ret == -ENOEXEC && children)
			ret = try_descendants(pid, binaries, out, &age_ns, err);
		if (ret == -ENOEXEC && RBP_MAX(age_ns, waited_ns) >= STARTING_NS)
			return explain_not_ruby(&status, children, err);
		bool may_be_booting = attempt < MIN_ATTEMPTS || (age_ns < BOOTING_NS && waited_ns < RBP_SECOND);

		if (ret != -ENOEXEC && (ret != -EAGAIN || !may_be_booting))
			return ret;
		usleep(RETRY_US);
	}
}
