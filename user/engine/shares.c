#include "engine/shares.h"

#include "capture/limits.h"
#include "capture/room.h"
#include "engine/features.h"
#include "proc/descriptors.h"
#include "profile/statistics.h"

/* A Ruby needs two, and the rest are for the reserve, the probes and the outputs. */
#define DESCRIPTORS_PER_PROCESS 4

bool rbp_shares_allow(const struct rbp_engine *engine, const struct target *target, uint64_t limit, uint64_t used,
		      uint64_t held)
{
	return rbp_share_allows(limit, used, held, rbp_capture_family_size(engine->capture, target->base.family));
}

bool rbp_shares_admit(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	uint64_t limit = rbp_within_descriptors(RBP_MAX_PROCESSES, DESCRIPTORS_PER_PROCESS);

	if (rbp_shares_allow(engine, target, limit, engine->rubies, 0))
		return true;
	/* All at the same moment, as each round passes over every target. */
	target->look.next_ns = now - now % RBP_SECOND + RBP_SECOND;
	if (target->room.awaited)
		return false;
	target->room.awaited = true;
	engine->period.counts.refused += !target->look.refused;
	target->look.refused = true;
	/* A fork has had these since its first moment. */
	rbp_capture_set_vm(engine->capture, target->base.id, NULL);
	EACH_FEATURE(engine, forget, target->base.id);
	if (rbp_is_first_time(&engine->warned.room))
		rbp_warn(limit < RBP_MAX_PROCESSES ? RBP_FIX_DESCRIPTORS : "record fewer processes at once",
			 "more than %d Ruby processes: the rest have no stacks while their family has its share",
			 (int)limit);
	return false;
}

void rbp_shares_poll(struct rbp_engine *engine, struct target *target)
{
	rbp_account_set_family(target->base.account, rbp_capture_family_size(engine->capture, target->base.family));
	/* Forks that have yet to be heard of can fill the kernel's table for a moment. */
	if (target->room.lacks_vm)
		target->room.lacks_vm = !rbp_capture_set_vm(engine->capture, target->base.id, &target->base.ruby->vm);
}

void rbp_shares_note_lack(struct target *target, enum rbp_stat_id statistic)
{
	RBP_VEC_EACH(known, &target->room.lacks)
		if (*known == statistic)
			return;
	RBP_VEC_PUSH(&target->room.lacks, statistic);
}

static void write_lacks(const struct rbp_engine *engine, const struct target *target, struct rbp_profile *profile)
{
	if (!target->base.ruby || target->fork.only_spawned)
		return;
	uint32_t threads = rbp_capture_left_out(engine->capture, target->base.id).threads - target->room.ended_threads;

	if (threads)
		rbp_stat_put(profile, target->base.pid, RBP_STAT_PROCESS_THREADS_WITHOUT_ROOM, threads);
	RBP_VEC_EACH(lack, &target->room.lacks)
		rbp_stat_put(profile, target->base.pid, *lack, 1);
}

void rbp_shares_drop(struct rbp_engine *engine, struct target *target)
{
	engine->period.counts.closed_without_room += target->room.awaited;
	write_lacks(engine, target, engine->accounting.profile);
	RBP_VEC_FREE(&target->room.lacks);
	rbp_capture_forget_left_out(engine->capture, target->base.id);
}

void rbp_shares_describe(const struct rbp_engine *engine, struct rbp_profile *profile)
{
	uint64_t waiting = engine->period.counts.closed_without_room;

	EACH_TARGET(target, engine) {
		waiting += target->room.awaited;
		write_lacks(engine, target, profile);
	}
	rbp_stat_add(profile, RBP_STAT_WAITING_PROCESSES, waiting);
}

void rbp_shares_start_period(struct rbp_engine *engine)
{
	EACH_TARGET(target, engine)
		target->room.ended_threads = rbp_capture_left_out(engine->capture, target->base.id).ended;
}
