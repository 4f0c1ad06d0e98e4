/* What each process may have of the tables that all share, by the rule in shares.h, and the count of what it lacks. */
#include "capture/room.h"
#include "engine/internal.h"
#include "features/memory/heap/watches.h"
#include "proc/descriptors.h"
#include "profile/comments.h"

/* A Ruby needs two, and the rest are for the reserve, the probes and the outputs. */
#define DESCRIPTORS_PER_PROCESS 4

bool rbp_shares_allow(const struct rbp_engine *engine, const struct target *target, uint64_t limit, uint64_t used,
		      uint64_t held)
{
	return rbp_share_allows(limit, used, held, rbp_capture_family_size(engine->capture, target->family));
}

bool rbp_shares_admit(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	uint64_t limit = rbp_within_descriptors(RBP_MAX_PROCESSES, DESCRIPTORS_PER_PROCESS);

	if (rbp_shares_allow(engine, target, limit, engine->rubies, 0))
		return true;
	/* All at the same moment, as each round passes over every target. */
	target->retry_ns = now - now % RBP_SECOND + RBP_SECOND;
	if (target->crowded_out)
		return false;
	target->crowded_out = true;
	engine->refused += !target->refused;
	target->refused = true;
	/* A fork has had these since its first moment. */
	rbp_capture_set_vm(engine->capture, target->id, NULL);
	if (engine->options.memory.heap)
		rbp_watches_remove(engine->capture, target->id);
	if (first_warning(engine, WARNED_ROOM))
		rbp_warn(limit < RBP_MAX_PROCESSES ? RBP_FIX_DESCRIPTORS : "record fewer processes at once",
			 "more than %d Ruby processes: the rest have no stacks while their family has its share",
			 (int)limit);
	return false;
}

static void poll(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	(void)now;
	rbp_account_set_family(target->account, rbp_capture_family_size(engine->capture, target->family));
	/* Forks that have yet to be heard of can fill the kernel's table for a moment. */
	if (target->lacks.vm)
		target->lacks.vm = !rbp_capture_set_vm(engine->capture, target->id, &target->ruby->vm);
}

static void write_lack(struct rbp_profile *profile, const struct target *target, const char *key, uint32_t count)
{
	if (count)
		rbp_profile_comment(profile, "#process.%d.%s=%u", target->pid, key, count);
}

static void write_lacks(const struct rbp_engine *engine, const struct target *target, struct rbp_profile *profile)
{
	if (!target->ruby || target->only_spawned)
		return;
	write_lack(profile, target, "threads_without_room",
		   rbp_capture_left_out(engine->capture, target->id).threads - target->lacks.ended_threads);
	write_lack(profile, target, "probes_without_room", target->lacks.probes);
	write_lack(profile, target, "watch_without_room", target->lacks.heap);
}

static void drop(struct rbp_engine *engine, struct target *target)
{
	engine->crowded_out += target->crowded_out;
	write_lacks(engine, target, engine->accounting.profile);
	rbp_capture_forget_left_out(engine->capture, target->id);
}

static void describe(const struct rbp_engine *engine, struct rbp_profile *profile)
{
	uint64_t waiting = engine->crowded_out;

	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets) {
		waiting += entry->target->crowded_out;
		write_lacks(engine, entry->target, profile);
	}
	rbp_comments_count(profile, "waiting_processes", waiting);
}

static void report(struct rbp_engine *engine)
{
	engine->crowded_out = 0;
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
		entry->target->lacks.ended_threads = rbp_capture_left_out(engine->capture, entry->target->id).ended;
}

const struct feature rbp_shares_feature = { .poll = poll, .drop = drop, .describe = describe, .report = report };
