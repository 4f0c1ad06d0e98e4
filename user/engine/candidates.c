#include "engine/candidates.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define FIRST_LOOK_NS (20 * RBP_MS)
#define SLOWEST_LOOK_NS (2 * RBP_SECOND)
#define LOOK_SPACING_NS (250 * RBP_MS) /* among all candidates that are at rest */
#define LOOKS_PER_POLL 32

struct candidate {
	int pid;
	uint64_t since_ns, look_ns;
	bool admitted; /* at a hint, since the last poll */
};

struct rbp_candidates {
	struct rbp_table table; /* struct candidate */
	uint32_t next; /* the index at which the next poll begins */
};

struct rbp_candidates *rbp_candidates_new(void)
{
	struct rbp_candidates *candidates = rbp_alloc(1, sizeof(*candidates));

	candidates->table = RBP_TABLE(struct candidate, pid);
	return candidates;
}

void rbp_candidates_free(struct rbp_candidates **candidates)
{
	if (*candidates)
		rbp_table_clear(&(*candidates)->table);
	rbp_free(candidates);
}

static bool ask(const struct rbp_engine *engine, struct rbp_applicant applicant)
{
	return engine->options.watcher.admit(engine->options.watcher.context, &applicant);
}

static bool is_named_ruby(int pid)
{
	RBP_CLEANUP(rbp_free) char *link = rbp_format("/proc/%d/exe", pid);
	char path[4096] = "";

	return readlink(link, path, sizeof(path) - 1) > 0 && rbp_starts_with(basename(path), "ruby");
}

/* One that was there before the recording is taken to be at rest. */
static void add_candidate(struct rbp_engine *engine, int pid)
{
	uint64_t now = rbp_capture_now(engine->capture);

	*(struct candidate *)rbp_table_get(&engine->candidates->table, &pid, NULL) = (struct candidate){
		.pid = pid, .since_ns = engine->started_ns ? now : 0, .look_ns = now + FIRST_LOOK_NS
	};
}

static struct candidate *find_candidate(const struct rbp_engine *engine, int pid)
{
	return engine->candidates ? rbp_table_find(&engine->candidates->table, &pid) : NULL;
}

static void forget(struct rbp_engine *engine, int pid)
{
	if (find_candidate(engine, pid))
		rbp_table_remove(&engine->candidates->table, &pid);
}

static void set_left_out(struct rbp_engine *engine, struct target *target)
{
	target->left_out = true;
	target->look.next_ns = 0;
	rbp_capture_set_vm(engine->capture, target->base.id, NULL);
}

void rbp_candidates_leave_out(struct rbp_engine *engine, struct target *target)
{
	add_candidate(engine, target->base.pid);
	set_left_out(engine, target);
}

bool rbp_candidates_admit(struct rbp_engine *engine, int pid)
{
	if (!engine->candidates || !engine->options.watcher.admit || ask(engine, (struct rbp_applicant){ .pid = pid }))
		return true;
	if (!find_candidate(engine, pid) && engine->options.watcher.selects_by && is_named_ruby(pid))
		add_candidate(engine, pid);
	return false;
}

bool rbp_candidates_admit_target(struct rbp_engine *engine, struct target *target)
{
	bool admitted = rbp_candidates_admit(engine, target->base.pid);

	if (admitted)
		forget(engine, target->base.pid);
	else if (find_candidate(engine, target->base.pid))
		set_left_out(engine, target);
	return admitted;
}

static void tell_beginning(const struct rbp_engine *engine, int pid, int parent, const struct rbp_change_record *exec)
{
	const struct rbp_watcher *watcher = &engine->options.watcher;

	if (watcher->begin && (watcher->selects_by & RBP_BY_COMMAND))
		watcher->begin(watcher->context, pid, parent, exec);
}

void rbp_candidates_announced(struct rbp_engine *engine, struct target *target, const struct target *parent)
{
	tell_beginning(engine, target->base.pid, (int)rbp_target_pid(target->fork.parent), NULL);
	if (parent && parent->left_out && !target->base.ruby)
		rbp_candidates_leave_out(engine, target);
	else if (target->base.from_exec && !target->left_out)
		forget(engine, target->base.pid);
}

void rbp_candidates_executed(struct rbp_engine *engine, int pid, const struct rbp_change_record *exec)
{
	tell_beginning(engine, pid, 0, exec);
}

void rbp_candidates_forked(struct rbp_engine *engine, int pid, int parent)
{
	tell_beginning(engine, pid, parent, NULL);
	if (find_candidate(engine, parent))
		add_candidate(engine, pid);
}

bool rbp_candidates_hint(struct rbp_engine *engine, int pid)
{
	struct candidate *candidate = find_candidate(engine, pid);

	if (candidate && ask(engine, (struct rbp_applicant){ .pid = pid })) {
		candidate->admitted = true;
		engine->poll.next_ns = RBP_MIN(engine->poll.next_ns, engine->poll.last_ns + FIRST_LOOK_NS);
	}
	return candidate;
}

/* A process younger than this may have yet to load its VM. */
#define YOUNG_NS (2 * RBP_SECOND)

bool rbp_candidates_may_be_ruby(struct rbp_engine *engine, int pid, bool if_young)
{
	RBP_CLEANUP(rbp_process_close) struct rbp_process process = RBP_PROCESS_INIT;
	RBP_CLEANUP(rbp_maps_free) struct rbp_maps maps = { 0 };
	struct rbp_process_status status;
	struct rbp_binary *binary;
	struct rbp_error ignored;
	uint64_t bias;
	int ret = rbp_process_open(&process, pid, &ignored);

	/* One that cannot be read is followed, so that it is reported like any other. */
	if (ret)
		return ret != -ESRCH;
	if (if_young && !rbp_process_status(pid, &status) && status.age_ns < YOUNG_NS)
		return true;
	return !rbp_maps_read(&process, &maps) &&
	       rbp_binaries_find(engine->binaries, &process, &maps, &binary, &bias, &ignored) != -ENOEXEC;
}

static bool is_profiled(const struct rbp_engine *engine, int pid)
{
	EACH_TARGET(target, engine)
		if (target->base.pid == pid && is_live_ruby(target))
			return true;
	return false;
}

/* Returns whether it stays a candidate. One that is admitted does until its target is admitted too. */
static bool look_at(struct rbp_engine *engine, struct candidate *candidate, uint64_t now, rbp_pids *found)
{
	uint64_t slowest_ns = RBP_MAX(SLOWEST_LOOK_NS, engine->candidates->table.count * LOOK_SPACING_NS);
	int pid = candidate->pid;

	candidate->admitted = false;
	candidate->look_ns = now + RBP_MIN(rbp_excess(now, candidate->since_ns), slowest_ns);
	if (rbp_process_is_gone(pid))
		return false;
	if (!ask(engine, (struct rbp_applicant){ .pid = pid }))
		return true;
	if (is_profiled(engine, pid) || !rbp_candidates_may_be_ruby(engine, pid, true))
		return false;
	RBP_VEC_PUSH(found, pid);
	return true;
}

void rbp_candidates_poll(struct rbp_engine *engine, uint64_t now, rbp_pids *found)
{
	uint32_t count = engine->candidates->table.count, first = engine->candidates->next, looks = 0;
	rbp_pids gone = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		struct candidate *candidate = rbp_table_at(&engine->candidates->table, (first + i) % count);

		if (!candidate->admitted && (now < candidate->look_ns || looks == LOOKS_PER_POLL))
			continue;
		/* Those that have ended cost next to nothing, and must go as fast as they come. */
		if (!look_at(engine, candidate, now, found))
			RBP_VEC_PUSH(&gone, candidate->pid);
		else if (looks < LOOKS_PER_POLL && ++looks == LOOKS_PER_POLL)
			engine->candidates->next = (first + i + 1) % count;
	}
	RBP_VEC_EACH(pid, &gone)
		forget(engine, *pid);
	RBP_VEC_FREE(&gone);
}
