#include "agent/agent.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "agent/subject.h"
#include "base/signals.h"
#include "base/units.h"
#include "capture/host.h"
#include "export/backends.h"
#include "output/stderr_queue.h"
#include "proc/stable_ids.h"
#include "profile/copy.h"
#include "profile/periods.h"
#include "profile/statistics.h"
#include "ruby/frames/script.h"

/* An engine and what it borrows. It outlives a reload that changes nothing for it. */
struct session {
	struct rbp_config *config; /* the agent's own, or an earlier one */
	struct rbp_binaries binaries;
	struct rbp_engine *engine;
};

struct agent {
	struct rbp_config *config;
	struct session *session;
	struct rbp_backends *backends;
	struct rbp_pods *pods; /* NULL outside Kubernetes */
	struct rbp_invocations invocations;
	struct rbp_profile *period; /* the processes that have been delivered so far */
	uint64_t cut_ns; /* when the period began */
	uint32_t reloads_failed, withheld; /* in this period */
	int signals;
	int nice; /* before the engine raised this thread's priority */
};

/* NULL without rules on commands. */
static struct rbp_invocation *invocation_of(struct agent *agent, int pid)
{
	return rbp_rules_have(&agent->config->rules, RBP_RULE_COMMAND) ? rbp_invocations_get(&agent->invocations, pid)
								       : NULL;
}

static void begin(void *context, int pid, int parent, const struct rbp_change_record *exec)
{
	rbp_invocations_begin(&((struct agent *)context)->invocations, pid, parent, exec);
}

static bool admit(void *context, const struct rbp_applicant *applicant)
{
	struct agent *agent = context;
	const struct rbp_subject *subject = applicant->tag;
	const struct rbp_invocation *invocation = subject ? subject->invocation : invocation_of(agent, applicant->pid);

	if (!rbp_rules_admit(&agent->config->rules, applicant, invocation, agent->pods))
		return false;
	bool may_have_moved = !applicant->change || (applicant->change->flags & RBP_CHANGE_MOVED);

	if (applicant->tag && may_have_moved)
		rbp_subject_move(applicant->tag);
	return true;
}

static void *tag(void *context, const struct rbp_ruby *ruby, void *parent)
{
	struct agent *agent = context;
	struct rbp_subject *subject = rbp_subject_new(ruby, parent);

	if (!parent)
		subject->invocation = rbp_invocation_hold(invocation_of(agent, subject->pid));
	if (subject->invocation && !subject->invocation->script)
		subject->invocation->script = rbp_script_read(ruby);
	rbp_subject_find_pod(subject, agent->pods);
	return subject;
}

/* Whether to drop its samples, because its pod is not known yet and may be in an excluded namespace. */
static bool withhold(struct agent *agent, struct rbp_subject *subject)
{
	if (subject->pod || !*subject->placement.pod_uid ||
	    !rbp_rules_have(&agent->session->config->rules, RBP_RULE_NAMESPACE))
		return false;
	if (!subject->withheld)
		rbp_warn("check that the agent can list the pods of this node",
			 "the pod of PID %d is not known, so neither is its namespace: its samples are dropped until "
			 "it is",
			 subject->pid);
	agent->withheld++;
	return subject->withheld = true;
}

/* For a Ruby that was still starting when it was recognised, or was in a fiber. */
static void find_script(struct rbp_invocation *invocation, const struct rbp_profile *profile)
{
	for (uint32_t id = 1; !invocation->script && id < profile->stacks.count; id++) {
		if (rbp_profile_stack_at(profile, id)->parent ||
		    strcmp(rbp_profile_leaf_name(profile, id), RBP_SCRIPT_FRAME) != 0)
			continue;
		uint32_t file = rbp_profile_function_at(profile, rbp_profile_leaf(profile, id))->file;

		invocation->script = rbp_format("%s", rbp_profile_text(profile, file));
	}
}

static bool deliver(void *context, void *tagged, const struct rbp_profile *profile, bool last)
{
	struct agent *agent = context;
	struct rbp_subject *subject = tagged;

	if (subject->invocation)
		find_script(subject->invocation, profile);
	rbp_subject_find_pod(subject, agent->pods);
	struct rbp_identity identity = rbp_subject_identity(subject, agent->config->host, agent->config->environment);
	const struct rbp_rules *rules = &agent->session->config->rules;
	bool namespace_excluded = subject->pod && !rbp_rules_admit_namespace(rules, identity.namespace);
	bool script_excluded = subject->invocation && rbp_rules_exclude_script(rules, subject->invocation->script);
	bool wanted = !namespace_excluded && !script_excluded;

	if (wanted && profile->samples.count && !withhold(agent, subject))
		rbp_period_add(agent->period, profile, &identity);
	if (last)
		rbp_subject_free(&subject);
	return wanted;
}

static int open_session(struct agent *agent, struct rbp_config *config, struct session **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) struct session *session = rbp_alloc(1, sizeof(*session));

	session->config = config;
	session->binaries.given = rbp_overrides_layout(&config->overrides);
	session->binaries.is_standing = true;
	config->engine.watcher = (struct rbp_watcher){ .admit = admit,
						       .tag = tag,
						       .deliver = deliver,
						       .begin = begin,
						       .context = agent,
						       .selects_by = rbp_rules_select_by(&config->rules) };
	int ret = rbp_engine_new(&config->engine, &session->binaries, &session->engine, err);

	*out = ret ? NULL : RBP_TAKE(session);
	return ret;
}

/* Leaves its config alone. */
static void close_session(struct session **session)
{
	if (!*session)
		return;
	rbp_engine_free(&(*session)->engine);
	rbp_binaries_free(&(*session)->binaries);
	rbp_free(session);
}

/* Takes the engine's profile of the period, which has the host's statistics. */
static void submit(struct agent *agent, struct rbp_profile *host, bool early)
{
	struct rbp_profile *period = agent->period;

	if (!period->type_count) {
		rbp_profile_free(&period);
		period = rbp_profile_new_like(host);
	}
	period->start_ns = host->start_ns;
	period->duration_ns = host->duration_ns;
	rbp_stats_copy(period, host);
	rbp_stat_set(period, RBP_STAT_RELOADS_FAILED, agent->reloads_failed);
	rbp_stat_set(period, RBP_STAT_WITHHELD_PROCESSES, agent->withheld);
	rbp_stat_set(period, RBP_STAT_SCOPE, rbp_stable_id_of_host(agent->config->host));
	/* The engine has statistics on the heaps of processes that were withheld too. */
	rbp_stats_drop_absent(period);
	/* One PID can have had several programs. */
	rbp_stats_combine(period);
	rbp_profile_free(&host);
	rbp_backends_submit(agent->backends, period, early);
	agent->period = rbp_profile_new();
	agent->reloads_failed = agent->withheld = 0;
}

static int start_session(struct agent *agent, struct rbp_error *err)
{
	agent->cut_ns = rbp_now_ns();
	return rbp_engine_start(agent->session->engine, NULL, 0, err);
}

static int open_pods(const struct rbp_config *config, struct rbp_pods **pods, struct rbp_error *err)
{
	return config->backends.kubernetes.enabled ? rbp_pods_new(&config->backends.kubernetes, pods, err) : 0;
}

/*
 * A bad config must change nothing, so all that the new one needs is made first, beside what is running, and a failure
 * there is only a warning. If the settings of the capture are the same, the engine goes on, and keeps the config that
 * it borrows from. Otherwise it ends its period and a new one starts. Only a failure of that start is returned.
 */
static int reload(struct agent *agent, const char *path, const char *directory, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_config_free) struct rbp_config *config = NULL;
	RBP_CLEANUP(rbp_config_free) struct rbp_config *retired = NULL;
	RBP_CLEANUP(rbp_pods_free) struct rbp_pods *pods = NULL;
	RBP_CLEANUP(close_session) struct session *session = NULL;

	int engine_nice = getpriority(PRIO_PROCESS, 0);

	/* New threads inherit it, and sending must not outrank the applications. */
	setpriority(PRIO_PROCESS, 0, agent->nice);
	bool failed = rbp_config_load(path, directory, &config, err) || open_pods(config, &pods, err) ||
		      (!rbp_config_same_capture(config, agent->config) && open_session(agent, config, &session, err)) ||
		      rbp_backends_reload(agent->backends, &config->backends, config->period_ns, err);

	setpriority(PRIO_PROCESS, 0, engine_nice);
	if (failed) {
		rbp_warn(err->fix, "%s; the settings stay as they were", err->cause);
		agent->reloads_failed++;
		return 0;
	}
	if (session)
		submit(agent, rbp_engine_finish(agent->session->engine), false);
	rbp_pods_free(&agent->pods);
	agent->pods = RBP_TAKE(pods);
	if (agent->config != agent->session->config)
		rbp_config_free(&agent->config);
	agent->config = RBP_TAKE(config);

	int ret = 0;
	if (session) {
		struct session *old = agent->session;

		agent->session = session;
		session = old;
		retired = old->config; // NOLINT(clang-analyzer-deadcode.DeadStores): freed after its session
		if (rbp_rules_have(&agent->config->rules, RBP_RULE_COMMAND))
			rbp_invocations_recheck(&agent->invocations);
		else
			rbp_invocations_clear(&agent->invocations);
		ret = start_session(agent, err);
	}
	if (!ret)
		rbp_info("Reloaded the settings.");
	return ret;
}

/* Records and cuts until a signal comes, and returns that. */
static uint32_t serve(struct agent *agent)
{
	struct rbp_engine *engine = agent->session->engine;
	struct pollfd sources[] = { { .fd = agent->signals, .events = POLLIN },
				    { .fd = rbp_backends_cut_fd(agent->backends), .events = POLLIN },
				    { .fd = rbp_engine_fd(engine), .events = POLLIN } };
	struct signalfd_siginfo info;

	while (!sources[0].revents) {
		uint64_t wait_ns = rbp_engine_step(engine), now = rbp_now_ns(), period_ns = agent->config->period_ns;
		bool due = now >= agent->cut_ns + period_ns;

		rbp_invocations_prune(&agent->invocations, now);
		if (due || sources[1].revents)
			submit(agent, rbp_engine_cut(engine), !due);
		if (due)
			agent->cut_ns = now - (now - agent->cut_ns) % period_ns;
		wait_ns = RBP_MIN(wait_ns, agent->cut_ns + period_ns - now);
		ppoll(sources, ARRAY_SIZE(sources),
		      &(struct timespec){ .tv_sec = (time_t)(wait_ns / RBP_SECOND),
					  .tv_nsec = (long)(wait_ns % RBP_SECOND) },
		      NULL);
	}
	return read(agent->signals, &info, sizeof(info)) == sizeof(info) ? info.ssi_signo : SIGTERM;
}

static void close_agent(struct agent *agent)
{
	struct rbp_config *earlier =
		agent->session && agent->session->config != agent->config ? agent->session->config : NULL;

	/* A process that is closed is delivered, so the engine goes first. */
	close_session(&agent->session);
	rbp_invocations_clear(&agent->invocations);
	rbp_backends_free(&agent->backends);
	rbp_pods_free(&agent->pods);
	rbp_profile_free(&agent->period);
	rbp_config_free(&earlier);
	rbp_config_free(&agent->config);
	rbp_close(&agent->signals);
}

int rbp_agent_run(struct rbp_config *config, const char *path, const char *directory, struct rbp_error *err)
{
	RBP_CLEANUP(close_agent)
	struct agent agent = { .config = config,
			       .invocations = rbp_invocations_new(),
			       .period = rbp_profile_new(),
			       .signals = -1,
			       .nice = getpriority(PRIO_PROCESS, 0) };
	int ret;

	if ((ret = rbp_host_check(config->overrides.patched_kernel, err)))
		return ret;
	if ((agent.signals = rbp_signals_catch(SIGHUP, err)) < 0)
		return agent.signals;
	if ((ret = rbp_stderr_queue_start(err)) ||
	    (ret = rbp_backends_new(&config->backends, config->period_ns, &agent.backends, err)) ||
	    (ret = open_pods(config, &agent.pods, err)) || (ret = open_session(&agent, config, &agent.session, err)) ||
	    (ret = start_session(&agent, err)))
		return ret;
	uint32_t found = rbp_engine_status(agent.session->engine).processes;

	rbp_info("Profiling %u Ruby process%s and any that start, at %u Hz, in periods of %s.", found,
		 found == 1 ? "" : "es", config->engine.frequency_hz, rbp_duration_text(config->period_ns).text);
	while (serve(&agent) == SIGHUP)
		if ((ret = reload(&agent, path, directory, err)))
			return ret;
	submit(&agent, rbp_engine_finish(agent.session->engine), false);
	return 0;
}
