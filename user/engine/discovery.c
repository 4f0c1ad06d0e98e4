#include "engine/discovery.h"

#include <unistd.h>

#include "capture/changes.h"
#include "engine/candidates.h"
#include "engine/selection.h"
#include "engine/sleepers.h"

/* Letting go takes a pass over all the host's tasks. */
#define DISOWN_INTERVAL_NS RBP_SECOND
/* A host that builds programs has no end of files that are not Ruby. */
#define MAX_FOREIGN_FILES 2048

/* A JIT compiler maps code all the time. */
#define LOADER_INTERVAL_NS (10 * RBP_SECOND)
#define LOADER_LOOKS 4 /* in each DISOWN_INTERVAL_NS */
#define MAX_LOADERS 1024

/* A process that is not followed, and has lately mapped code. */
struct loader {
	int pid;
	bool changed; /* since the last look */
	uint64_t look_ns; /* the earliest time for the next */
};

struct rbp_discovery {
	struct rbp_table loaders; /* struct loader */
	uint64_t disowned_ns;
	uint32_t lost_moves; /* the kernel's count, when every Ruby was last judged anew */
};

int rbp_discovery_start(struct rbp_engine *engine, rbp_pids *pids, struct rbp_error *err)
{
	engine->discovery = rbp_alloc(1, sizeof(*engine->discovery));
	engine->discovery->loaders = RBP_TABLE(struct loader, pid);
	engine->candidates = rbp_candidates_new();
	rbp_capture_select_by(engine->capture, engine->options.watcher.selects_by);
	/* This teaches the programs which PID namespace is meant. From then on they miss no exec. */
	int ret = rbp_capture_follow(engine->capture, NULL, 0, err);
	size_t count = 0;

	if (ret)
		return ret;
	rbp_process_list(pids);
	RBP_VEC_EACH(pid, pids)
		if (*pid != getpid() && rbp_candidates_admit(engine, *pid) &&
		    rbp_candidates_may_be_ruby(engine, *pid, true))
			pids->items[count++] = *pid;
	/* The kernel is asked for only so many at once. */
	pids->count = RBP_MIN(count, RBP_MAX_PROCESSES);
	rbp_capture_follow_anew(engine->capture, pids->items + pids->count, count - pids->count);
	return 0;
}

void rbp_discovery_free(struct rbp_engine *engine)
{
	if (engine->discovery)
		rbp_table_clear(&engine->discovery->loaders);
	rbp_free(&engine->discovery);
	rbp_candidates_free(&engine->candidates);
}

void rbp_discovery_changed(struct rbp_engine *engine, int pid)
{
	if (rbp_candidates_hint(engine, pid) ||
	    (engine->discovery->loaders.count >= MAX_LOADERS && !rbp_table_find(&engine->discovery->loaders, &pid)))
		return;
	struct loader *loader = rbp_table_get(&engine->discovery->loaders, &pid, NULL);

	loader->changed = true;
	loader->look_ns = loader->look_ns ? loader->look_ns : rbp_capture_now(engine->capture);
}

/* The one that has waited longest, so that a program which keeps starting others cannot take every look. */
static struct loader *next_loader(const struct rbp_engine *engine, uint64_t now)
{
	struct loader *next = NULL;

	RBP_TABLE_EACH(struct loader, loader, &engine->discovery->loaders)
		if (loader->look_ns <= now && (!next || loader->look_ns < next->look_ns))
			next = loader;
	return next;
}

static void look_at_loaders(struct rbp_engine *engine, uint64_t now, rbp_pids *found)
{
	struct loader *loader;

	for (size_t looks = 0; looks < LOADER_LOOKS && (loader = next_loader(engine, now));) {
		int pid = loader->pid;

		if (!loader->changed || rbp_process_is_gone(pid)) {
			rbp_table_remove(&engine->discovery->loaders, &pid);
			continue;
		}
		*loader = (struct loader){ .pid = pid, .look_ns = now + LOADER_INTERVAL_NS };
		looks++;
		if (rbp_candidates_admit(engine, pid) && rbp_candidates_may_be_ruby(engine, pid, false))
			RBP_VEC_PUSH(found, pid);
	}
}

static bool is_of_no_use(const struct target *target)
{
	return (!target->base.ruby || target->unwanted) && !target->look.next_ns && !target->base.ended_ns;
}

static void disown(struct rbp_engine *engine, uint64_t now)
{
	RBP_VEC(uint64_t) unwanted = { 0 };

	EACH_TARGET(target, engine) {
		if (!is_of_no_use(target) || unwanted.count == RBP_MAX_PROCESSES)
			continue;
		target->base.ended_ns = now;
		RBP_VEC_PUSH(&unwanted, target->base.id);
	}
	if (unwanted.count)
		rbp_capture_disown(engine->capture, unwanted.items, unwanted.count);
	RBP_VEC_FREE(&unwanted);
}

/* If the ring buffer had no room to tell of a move between cgroups, it may have been any process's. */
static void make_up_for_lost_moves(struct rbp_engine *engine)
{
	if (engine->discovery->lost_moves == rbp_capture_lost_moves(engine->capture))
		return;
	engine->discovery->lost_moves = rbp_capture_lost_moves(engine->capture);
	EACH_TARGET(target, engine)
		if (is_live_ruby(target))
			rbp_selection_holds(engine, target, 0);
}

void rbp_discovery_poll(struct rbp_engine *engine, uint64_t now)
{
	bool due = now >= engine->discovery->disowned_ns + DISOWN_INTERVAL_NS;
	rbp_pids found = { 0 };

	rbp_candidates_poll(engine, now, &found);
	make_up_for_lost_moves(engine);
	/* One that has come to be selected may still have its old target. */
	if (due || found.count)
		disown(engine, now);
	if (due) {
		look_at_loaders(engine, now, &found);
		engine->discovery->disowned_ns = now;
	}
	if (found.count && rbp_capture_follow_anew(engine->capture, found.items, found.count))
		rbp_sleepers_poll(engine, engine->accounting.long_offcpu_ns);
	RBP_VEC_FREE(&found);
}

static bool is_running(const struct rbp_engine *engine, const struct rbp_binary *binary)
{
	EACH_TARGET(target, engine)
		if (target->base.ruby && target->base.ruby->binary == binary)
			return true;
	return false;
}

void rbp_discovery_prune(struct rbp_engine *engine)
{
	struct rbp_binaries *binaries = engine->binaries;

	if (binaries->foreign.entries.count > MAX_FOREIGN_FILES)
		rbp_pool_clear(&binaries->foreign);
	for (size_t i = binaries->list.count; i--;) {
		if (is_running(engine, binaries->list.items[i]))
			continue;
		/* A probe that is being attached still uses the file. */
		if (engine->prober)
			rbp_prober_wait(engine->prober);
		rbp_binary_free(&binaries->list.items[i]);
		binaries->list.items[i] = binaries->list.items[--binaries->list.count];
	}
}
