/*
 * Selection follows changes, in both directions. A Ruby that is followed reports its own (bpf/changes.h), and its part
 * in the recording ends at the first that is refused. One that is not selected is a candidate. It is judged again when
 * the kernel hints at a change, and ever more rarely in any case: it may change and then sleep.
 */
#include <string.h>
#include <unistd.h>

#include "capture/changes.h"
#include "engine/internal.h"

#define FIRST_LOOK_NS (20 * RBP_MS)
#define SLOWEST_LOOK_NS (2 * RBP_SECOND)
#define LOOK_SPACING_NS (250 * RBP_MS) /* among all candidates that are at rest */
#define LOOKS_PER_POLL 32

struct candidate {
	int pid;
	uint64_t since_ns, look_ns;
	bool admitted; /* at a hint, since the last sweep */
};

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

	*(struct candidate *)rbp_table_get(&engine->candidates, &pid, NULL) =
		(struct candidate){ pid, engine->started_ns ? now : 0, now + FIRST_LOOK_NS, false };
}

static struct candidate *find_candidate(const struct rbp_engine *engine, int pid)
{
	return engine->candidates.count ? rbp_table_find(&engine->candidates, &pid) : NULL;
}

static void forget(struct rbp_engine *engine, int pid)
{
	if (find_candidate(engine, pid))
		rbp_table_remove(&engine->candidates, &pid);
}

/* It is soon let go. Should it be selected later, it starts afresh as another target. */
static void set_left_out(struct rbp_engine *engine, struct target *target)
{
	target->left_out = true;
	target->retry_ns = 0;
	rbp_capture_set_vm(engine->capture, target->id, NULL);
}

bool rbp_selection_admits(struct rbp_engine *engine, int pid)
{
	if (!engine->options.discover || !engine->options.watcher.admit ||
	    ask(engine, (struct rbp_applicant){ .pid = pid }))
		return true;
	if (!find_candidate(engine, pid) && engine->options.watcher.selects_by && is_named_ruby(pid))
		add_candidate(engine, pid);
	return false;
}

bool rbp_selection_admits_target(struct rbp_engine *engine, struct target *target)
{
	bool admitted = rbp_selection_admits(engine, target->pid);

	if (admitted)
		forget(engine, target->pid);
	else if (find_candidate(engine, target->pid))
		set_left_out(engine, target);
	return admitted;
}

static void tell_beginning(const struct rbp_engine *engine, int pid, int parent, const struct rbp_change_record *exec)
{
	const struct rbp_watcher *watcher = &engine->options.watcher;

	if (watcher->begin && (watcher->selects_by & RBP_BY_COMMAND))
		watcher->begin(watcher->context, pid, parent, exec);
}

void rbp_selection_announced(struct rbp_engine *engine, struct target *target, const struct target *parent)
{
	tell_beginning(engine, target->pid, (int)rbp_target_pid(target->parent), NULL);
	if (parent && parent->left_out && !target->ruby) {
		add_candidate(engine, target->pid);
		set_left_out(engine, target);
	} else if (target->from_exec && !target->left_out) {
		forget(engine, target->pid);
	}
}

bool rbp_selection_hint(struct rbp_engine *engine, int pid)
{
	struct candidate *candidate = find_candidate(engine, pid);

	if (candidate && ask(engine, (struct rbp_applicant){ .pid = pid })) {
		candidate->admitted = true;
		engine->next_poll_ns = RBP_MIN(engine->next_poll_ns, engine->polled_ns + FIRST_LOOK_NS);
	}
	return candidate;
}

/*
 * The kernel's totals go on past the change, so they are good only for threads that have slept since before it. The
 * time of the others, since the last period, is what their samples stand for.
 */
static void leave_out(struct rbp_engine *engine, struct target *target, uint32_t changed_tid, uint64_t change_ns)
{
	struct rbp_thread_table thread_table = { 0 };

	rbp_debug("PID %d has changed, and is no longer selected", target->pid);
	rbp_capture_thread_table(engine->capture, &thread_table);
	RBP_VEC_EACH(thread, &thread_table.threads)
		if (thread->target == target->id && thread->tid != changed_tid && thread->offcpu.start_ns &&
		    thread->offcpu.start_ns < change_ns && !(thread->offcpu.flags & RBP_OFFCPU_STRETCH) &&
		    !thread->flags)
			rbp_account_thread_end(target->account, thread, change_ns);
	RBP_VEC_FREE(&thread_table.keys);
	RBP_VEC_FREE(&thread_table.threads);
	rbp_target_end_ruby(engine, target);
	add_candidate(engine, target->pid);
	set_left_out(engine, target);
}

static bool judge(struct rbp_engine *engine, struct target *target, const struct rbp_change_record *change)
{
	return ask(engine, (struct rbp_applicant){ target->pid, change, target->tag });
}

bool rbp_selection_holds(struct rbp_engine *engine, struct target *target, uint32_t tid)
{
	if (!engine->options.watcher.selects_by || judge(engine, target, NULL))
		return true;
	if (!rbp_process_is_gone(target->pid))
		leave_out(engine, target, tid, rbp_capture_now(engine->capture));
	return false;
}

static bool is_profiled(const struct rbp_engine *engine, int pid)
{
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
		if (entry->target->pid == pid && entry->target->ruby && !entry->target->ended_ns)
			return true;
	return false;
}

/* Returns whether it stays a candidate. One that is admitted does until its target is admitted too. */
static bool look_at(struct rbp_engine *engine, struct candidate *candidate, uint64_t now, rbp_pids *found)
{
	uint64_t slowest_ns = RBP_MAX(SLOWEST_LOOK_NS, engine->candidates.count * LOOK_SPACING_NS);
	int pid = candidate->pid;

	candidate->admitted = false;
	candidate->look_ns = now + RBP_MIN(rbp_excess(now, candidate->since_ns), slowest_ns);
	if (rbp_process_is_gone(pid))
		return false;
	if (!ask(engine, (struct rbp_applicant){ .pid = pid }))
		return true;
	if (is_profiled(engine, pid) || !rbp_discovery_may_be_ruby(engine, pid, true))
		return false;
	RBP_VEC_PUSH(found, pid);
	return true;
}

void rbp_selection_poll(struct rbp_engine *engine, uint64_t now, rbp_pids *found)
{
	uint32_t count = engine->candidates.count, first = engine->next_candidate, looks = 0;
	rbp_pids gone = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		struct candidate *candidate = rbp_table_at(&engine->candidates, (first + i) % count);

		if (!candidate->admitted && (now < candidate->look_ns || looks == LOOKS_PER_POLL))
			continue;
		/* Those that have ended cost next to nothing, and must go as fast as they come. */
		if (!look_at(engine, candidate, now, found))
			RBP_VEC_PUSH(&gone, candidate->pid);
		else if (looks < LOOKS_PER_POLL && ++looks == LOOKS_PER_POLL)
			engine->next_candidate = (first + i + 1) % count;
	}
	RBP_VEC_EACH(pid, &gone)
		forget(engine, *pid);
	RBP_VEC_FREE(&gone);
	if (engine->lost_moves == rbp_capture_lost_moves(engine->capture))
		return;
	engine->lost_moves = rbp_capture_lost_moves(engine->capture);
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
		if (entry->target->ruby && !entry->target->ended_ns)
			rbp_selection_holds(engine, entry->target, 0);
}

static void take_record(struct rbp_engine *engine, struct target *target, const struct rbp_record *record)
{
	const struct rbp_change_record *change =
		record->kind == RBP_RECORD_CHANGE ? (const struct rbp_change_record *)record : NULL;

	if (record->kind == RBP_RECORD_FORK) {
		int parent = (int)((const struct rbp_fork_record *)record)->parent_pid;

		tell_beginning(engine, target->pid, parent, NULL);
		/* The kernel does not follow it, so nothing else will be heard of this target. */
		target->retry_ns = 0;
		target->ended_ns = record->time_ns;
		if (find_candidate(engine, parent))
			add_candidate(engine, target->pid);
	} else if (change && (change->flags & RBP_CHANGE_EXEC)) {
		tell_beginning(engine, target->pid, 0, change);
	} else if (change && !target->ruby) {
		rbp_selection_hint(engine, target->pid);
	} else if (change && !target->ended_ns && !judge(engine, target, change)) {
		leave_out(engine, target, record->tid, record->time_ns);
	}
}

static void close_selection(struct rbp_engine *engine)
{
	rbp_table_clear(&engine->candidates);
}

void rbp_selection_start(struct rbp_engine *engine)
{
	static const struct feature feature = { .record = take_record, .close = close_selection };

	engine->candidates = RBP_TABLE(struct candidate, pid);
	rbp_capture_select_by(engine->capture, engine->options.watcher.selects_by);
	RBP_VEC_PUSH(&engine->features, &feature);
}
