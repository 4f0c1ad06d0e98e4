/*
 * Following every Ruby of a host. The kernel follows each exec, so that a Ruby's time counts from its first
 * instruction. It wakes user space only for a program that is named like Ruby. The others are looked at if they last,
 * and let go. It is looked at again when it maps more code, which may be a libruby.
 */
#include <errno.h>
#include <unistd.h>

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

bool rbp_discovery_admits(const struct rbp_engine *engine, int pid)
{
	const struct rbp_watcher *watcher = &engine->options.watcher;

	return !engine->options.discover || !watcher->admit || watcher->admit(watcher->context, pid);
}

static bool may_be_ruby(struct rbp_engine *engine, int pid, bool if_young)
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
	/* This teaches the programs which PID namespace is meant. From then on they miss no exec. */
	int ret = rbp_capture_follow(engine->capture, NULL, 0, err);
	size_t count = 0;

	engine->loaders = RBP_TABLE(struct loader, pid);
	if (ret)
		return ret;
	rbp_process_list(pids);
	RBP_VEC_EACH(pid, pids)
		if (count < RBP_MAX_PROCESSES && *pid != getpid() && rbp_discovery_admits(engine, *pid) &&
		    may_be_ruby(engine, *pid, true))
			pids->items[count++] = *pid;
	pids->count = count;
	return 0;
}

void rbp_discovery_code_changed(struct rbp_engine *engine, int pid)
{
	if (engine->loaders.count < MAX_LOADERS || rbp_table_find(&engine->loaders, &pid))
		((struct loader *)rbp_table_get(&engine->loaders, &pid, NULL))->changed = true;
}

static void follow_loaders(struct rbp_engine *engine, uint64_t now)
{
	int found[LOADER_LOOKS];
	size_t looks = 0, count = 0;
	struct rbp_error ignored;

	for (uint32_t i = engine->loaders.count; i-- && looks < LOADER_LOOKS;) {
		struct loader *loader = rbp_table_at(&engine->loaders, i);
		int pid = loader->pid;

		if (now < loader->look_ns)
			continue;
		if (!loader->changed || (getpgid(pid) < 0 && errno == ESRCH)) {
			rbp_table_remove(&engine->loaders, &pid);
			continue;
		}
		*loader = (struct loader){ pid, false, now + LOADER_INTERVAL_NS };
		looks++;
		if (rbp_discovery_admits(engine, pid) && may_be_ruby(engine, pid, false))
			found[count++] = pid;
	}
	if (count && !rbp_capture_follow(engine->capture, found, count, &ignored))
		engine->censuses_due = 2;
}

void rbp_discovery_sweep(struct rbp_engine *engine, uint64_t now)
{
	RBP_VEC(uint64_t) unwanted = { 0 };

	if (now < engine->disowned_ns + DISOWN_INTERVAL_NS)
		return;
	RBP_TABLE_EACH(struct image_entry, entry, &engine->images) {
		struct image *image = entry->image;

		if ((image->ruby && !image->unwanted) || image->retry_ns || image->ended_ns ||
		    unwanted.count == RBP_MAX_PROCESSES)
			continue;
		image->ended_ns = now;
		RBP_VEC_PUSH(&unwanted, image->id);
	}
	if (unwanted.count)
		rbp_capture_disown(engine->capture, unwanted.items, unwanted.count);
	follow_loaders(engine, now);
	engine->disowned_ns = now;
	RBP_VEC_FREE(&unwanted);
}

static bool is_running(const struct rbp_engine *engine, const struct rbp_binary *binary)
{
	RBP_TABLE_EACH(struct image_entry, entry, &engine->images)
		if (entry->image->ruby && entry->image->ruby->binary == binary)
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
			rbp_prober_settle(engine->prober);
		rbp_binary_free(&binaries->list.items[i]);
		binaries->list.items[i] = binaries->list.items[--binaries->list.count];
	}
}
