/*
 * Following every Ruby of a host. The kernel follows each exec, so that a Ruby's time counts from its first
 * instruction. It wakes user space only for a program that is named like Ruby. The others are looked at if they last,
 * and let go. It is looked at again when it maps more code, which may be a libruby.
 */
#include <errno.h>
#include <unistd.h>

#include "capture/changes.h"
#include "engine/internal.h"

/* A process younger than this may have yet to load its VM. */
#define YOUNG_NS (2 * RBP_SECOND)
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

bool rbp_discovery_may_be_ruby(struct rbp_engine *engine, int pid, bool if_young)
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

int rbp_discovery_start(struct rbp_engine *engine, rbp_pids *pids, struct rbp_error *err)
{
	rbp_selection_start(engine);
	/* This teaches the programs which PID namespace is meant. From then on they miss no exec. */
	int ret = rbp_capture_follow(engine->capture, NULL, 0, err);
	size_t count = 0;

	engine->loaders = RBP_TABLE(struct loader, pid);
	if (ret)
		return ret;
	rbp_process_list(pids);
	RBP_VEC_EACH(pid, pids)
		if (*pid != getpid() && rbp_selection_admits(engine, *pid) &&
		    rbp_discovery_may_be_ruby(engine, *pid, true))
			pids->items[count++] = *pid;
	/* The kernel is asked for only so many at once. */
	pids->count = RBP_MIN(count, RBP_MAX_PROCESSES);
	rbp_capture_follow_anew(engine->capture, pids->items + pids->count, count - pids->count);
	return 0;
}

void rbp_discovery_code_changed(struct rbp_engine *engine, int pid)
{
	if (rbp_selection_hint(engine, pid) ||
	    (engine->loaders.count >= MAX_LOADERS && !rbp_table_find(&engine->loaders, &pid)))
		return;
	struct loader *loader = rbp_table_get(&engine->loaders, &pid, NULL);

	loader->changed = true;
	loader->look_ns = loader->look_ns ? loader->look_ns : rbp_capture_now(engine->capture);
}

/* The one that has waited longest, so that a program which keeps starting others cannot take every look. */
static struct loader *next_loader(const struct rbp_engine *engine, uint64_t now)
{
	struct loader *next = NULL;

	RBP_TABLE_EACH(struct loader, loader, &engine->loaders)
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
			rbp_table_remove(&engine->loaders, &pid);
			continue;
		}
		*loader = (struct loader){ pid, false, now + LOADER_INTERVAL_NS };
		looks++;
		if (rbp_selection_admits(engine, pid) && rbp_discovery_may_be_ruby(engine, pid, false))
			RBP_VEC_PUSH(found, pid);
	}
}

static void disown(struct rbp_engine *engine, uint64_t now)
{
	RBP_VEC(uint64_t) unwanted = { 0 };

	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets) {
		struct target *target = entry->target;

		if ((target->ruby && !target->unwanted) || target->retry_ns || target->ended_ns ||
		    unwanted.count == RBP_MAX_PROCESSES)
			continue;
		target->ended_ns = now;
		RBP_VEC_PUSH(&unwanted, target->id);
	}
	if (unwanted.count)
		rbp_capture_disown(engine->capture, unwanted.items, unwanted.count);
	RBP_VEC_FREE(&unwanted);
}

void rbp_discovery_poll(struct rbp_engine *engine, uint64_t now)
{
	bool due = now >= engine->disowned_ns + DISOWN_INTERVAL_NS;
	rbp_pids found = { 0 };

	rbp_selection_poll(engine, now, &found);
	/* One that has come to be selected may still have its old target. */
	if (due || found.count)
		disown(engine, now);
	if (due) {
		look_at_loaders(engine, now, &found);
		engine->disowned_ns = now;
	}
	if (found.count && rbp_capture_follow_anew(engine->capture, found.items, found.count))
		rbp_poll_threads(engine, engine->accounting.long_offcpu_ns);
	RBP_VEC_FREE(&found);
}

static bool is_running(const struct rbp_engine *engine, const struct rbp_binary *binary)
{
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
		if (entry->target->ruby && entry->target->ruby->binary == binary)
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
