#include "snapshot/snapshot.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/redact.h"
#include "proc/tasks.h"
#include "profile/waits.h"
#include "ruby/frames/reader.h"
#include "ruby/frames/thread_names.h"
#include "ruby/vm/threads.h"
#include "snapshot/blockers.h"

#define MAX_PASSES 8
#define PATIENCE_NS RBP_SECOND /* after this, nothing is read again in the hope of a better result */
#define CONFIRM_US 50000
#define MAX_FRAMES_IN_ALL 4000000

/* One reading of all the threads. */
struct pass {
	struct rbp_ruby *ruby;
	struct rbp_steady *steady;
	struct rbp_snapshot *snapshot;
	uint64_t deadline_ns;
	struct rbp_tasks tasks;
	size_t frames;
	bool has_ractors;
};

static void forget_threads(struct rbp_snapshot *snapshot)
{
	RBP_VEC_FREE(&snapshot->threads);
	RBP_VEC_FREE(&snapshot->deadlocks);
	rbp_table_clear(&snapshot->gvls);
}

void rbp_snapshot_free(struct rbp_snapshot *snapshot)
{
	forget_threads(snapshot);
	RBP_VEC_FREE(&snapshot->sorted);
	RBP_VEC_FREE(&snapshot->groups);
	rbp_profile_free(&snapshot->profile);
}

static uint32_t name_of(const struct pass *pass, const struct rbp_steady_look *look)
{
	RBP_CLEANUP(rbp_free) char *name = NULL;

	if (rbp_is_pointer(look->view.name))
		name = rbp_thread_name(pass->ruby, &look->view, &look->gc);
	else if (look->view.thread == rbp_threads_main(pass->ruby))
		name = rbp_format("main");
	else
		name = rbp_thread_origin(pass->ruby, &look->view, &look->gc);
	return rbp_profile_string(pass->snapshot->profile, name ? name : "(Unnamed thread)");
}

static int tid_of(const struct pass *pass, uint64_t thread)
{
	int inner_tid = rbp_thread_inner_tid(pass->ruby, thread, pass->tasks.inner_pid);
	const struct rbp_task *task = rbp_table_find(&pass->tasks.by_inner_tid, &inner_tid);

	return task ? task->tid : 0;
}

/* The VM says why a thread would be blocked. Where that is native code, only the kernel knows whether it is. */
static enum rbp_state state_of(const struct pass *pass, struct rbp_steady_look *look, int tid)
{
	struct rbp_view *view = &look->view;
	bool holder = view->flags & RBP_VIEW_HOLDS_GVL, parked = view->flags & RBP_VIEW_PARKED;
	bool may_be_running = look->moved || holder || view->state == RBP_IO || view->state == RBP_UNKNOWN;

	if (!parked && may_be_running) {
		/* With Ractors in parallel, any of the holders could be the one that collects. */
		if (holder && (look->gc.flags & RBP_GC_ACTIVE) && !pass->has_ractors)
			return RBP_GC;
		if (look->moved || (tid ? !rbp_task_is_blocked(&pass->ruby->process, tid) : holder))
			return RBP_RUNNING;
		rbp_ruby_classify_call(pass->ruby, tid, view);
	}
	/* An M:N thread whose turn has come still needs a kernel thread. */
	if (parked && holder)
		return RBP_RUNNABLE;
	/* One that is parked for no reason that the VM notes waits in the VM's own poller. */
	if (parked && view->state == RBP_UNKNOWN && pass->snapshot->has_states)
		return rbp_wait_refine(pass->snapshot->profile, look->stack, RBP_IO);
	return rbp_wait_refine(pass->snapshot->profile, look->stack, view->state);
}

static bool waits_for_ever(const struct pass *pass, const struct rbp_snapshot_thread *thread,
			   const struct rbp_view *view)
{
	return thread->state == RBP_WAIT && view->state == RBP_WAIT &&
	       !(thread->mn && rbp_thread_is_parked_with_timeout(pass->ruby, thread->address));
}

/* Returns false if it has ended. */
static bool read_thread(struct pass *pass, uint64_t address, struct rbp_snapshot_thread *thread)
{
	struct rbp_profile *profile = pass->snapshot->profile;
	RBP_CLEANUP(rbp_free) char *ractor_name = NULL;
	struct rbp_steady_look look;

	if (!rbp_steady_read(pass->steady, address, pass->deadline_ns, &look))
		return false;
	pass->frames += look.depth;
	*thread = (struct rbp_snapshot_thread){ .address = address,
						.tid = tid_of(pass, address),
						.stack = look.stack,
						.endpoint = look.endpoint,
						.complete = look.complete,
						.holds_gvl = look.view.flags & RBP_VIEW_HOLDS_GVL,
						.mn = look.view.flags & RBP_VIEW_MN };
	thread->state = state_of(pass, &look, thread->tid);
	/* One that stood still in Ruby code may have lost its CPU while it pushed a frame. */
	thread->leaf_certain = pass->ruby->layout.frame_push != RBP_PUSH_THEN_FILL || look.moved ||
			       !thread->holds_gvl || thread->state != RBP_RUNNING;
	thread->lock = look.view.lock;
	thread->awaited_lock = thread->state == RBP_LOCK ? look.view.awaited : 0;
	thread->endless = thread->awaited_lock || waits_for_ever(pass, thread, &look.view);
	thread->name = name_of(pass, &look);
	thread->ractor = rbp_thread_ractor(pass->ruby, address, &ractor_name);
	thread->ractor_name = ractor_name ? rbp_profile_string(profile, ractor_name) : 0;
	return true;
}

static bool are_same_threads(const rbp_addresses *before, const rbp_addresses *after)
{
	return before->count && before->count == after->count &&
	       memcmp(before->items, after->items, before->count * sizeof(*before->items)) == 0;
}

static void read_threads(struct pass *pass)
{
	RBP_CLEANUP(rbp_claims_free) struct rbp_claims claims = rbp_claims_new();
	struct rbp_snapshot *snapshot = pass->snapshot;
	rbp_addresses before = { 0 }, after = { 0 };

	forget_threads(snapshot);
	rbp_tasks_free(&pass->tasks);
	rbp_tasks_read(&pass->ruby->process, &pass->tasks);
	pass->frames = 0;
	pass->has_ractors = rbp_threads_have_ractors(pass->ruby);
	snapshot->stopped = pass->tasks.stopped;
	snapshot->time_ns = rbp_clock_ns(CLOCK_REALTIME);
	rbp_threads_list(pass->ruby, &before);
	for (size_t i = 0; i < before.count && pass->frames <= MAX_FRAMES_IN_ALL; i++) {
		struct rbp_snapshot_thread thread;

		if (!read_thread(pass, before.items[i], &thread))
			continue;
		thread.number = snapshot->threads.count + 1;
		rbp_claims_read(&claims, pass->ruby, &thread);
		RBP_VEC_PUSH(&snapshot->threads, thread);
	}
	rbp_threads_list(pass->ruby, &after);
	snapshot->consistent = rbp_blockers_link(snapshot, &claims) && snapshot->threads.count == before.count &&
			       are_same_threads(&before, &after);
	RBP_VEC_FREE(&before);
	RBP_VEC_FREE(&after);
}

static bool is_in_same_wait(struct pass *pass, const struct rbp_snapshot_thread *before)
{
	struct rbp_snapshot_thread now;

	return read_thread(pass, before->address, &now) && now.endless && now.awaited_lock == before->awaited_lock &&
	       now.stack == before->stack;
}

/* The threads were read one after another, so a cycle counts only if its waits are all still there a little later. */
static void confirm_deadlocks(struct pass *pass)
{
	struct rbp_snapshot *snapshot = pass->snapshot;

	rbp_blockers_find_cycles(snapshot);
	if (!snapshot->deadlocks.count)
		return;
	usleep(CONFIRM_US);
	RBP_VEC_EACH(thread, &snapshot->threads) {
		if (thread->deadlock && !is_in_same_wait(pass, thread))
			thread->endless = snapshot->consistent = false;
		thread->deadlock = 0;
	}
	snapshot->deadlocks.count = 0;
	rbp_blockers_find_cycles(snapshot);
}

int rbp_snapshot_take(struct rbp_ruby *ruby, rbp_endpoint_reader *endpoint_of, struct rbp_snapshot *snapshot,
		      struct rbp_error *err)
{
	snapshot->profile = rbp_profile_new();
	snapshot->version = ruby->binary->version;
	snapshot->has_states = ruby->vm.flags & RBP_VM_STATES;

	RBP_CLEANUP(rbp_steady_free) struct rbp_steady *steady = rbp_steady_new(ruby, snapshot->profile, endpoint_of);
	struct pass pass = {
		.ruby = ruby, .steady = steady, .snapshot = snapshot, .deadline_ns = rbp_now_ns() + PATIENCE_NS
	};
	int passes = 0, pid = ruby->process.pid;

	do
		read_threads(&pass);
	while (!snapshot->consistent && ++passes < MAX_PASSES && rbp_now_ns() < pass.deadline_ns);
	bool too_large = pass.frames > MAX_FRAMES_IN_ALL;

	confirm_deadlocks(&pass);
	rbp_tasks_free(&pass.tasks);
	if (!rbp_threads_main(ruby) || rbp_process_status(pid, &snapshot->process))
		return rbp_fail(err, -ESRCH, "pass the PID of a running Ruby process",
				"PID %d ended, or ran another program, while it was being read", pid);
	if (too_large)
		return rbp_fail(err, -E2BIG, "use `rbperf record`, which keeps both ends of a deep stack",
				"the threads of PID %d have over %d frames in all", pid, MAX_FRAMES_IN_ALL);
	if (!snapshot->threads.count)
		return rbp_fail(err, -ENOTSUP, "install this Ruby's debug symbols, or pass --layout",
				"the list of threads of PID %d is not where the layout says", pid);
	RBP_CLEANUP(rbp_free) char *title = rbp_redact_task(snapshot->process.name);

	snprintf(snapshot->process.name, sizeof(snapshot->process.name), "%s", title);
	rbp_blockers_group(snapshot);
	return 0;
}
