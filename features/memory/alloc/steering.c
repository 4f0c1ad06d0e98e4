#include "features/memory/alloc/steering.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "features/memory/vm/refills.h"
#include "ruby/vm/sites.h"

#define MOST_SLOWDOWN 6.0
#define BUFFER_SHARE 0.3 /* of the limit, besides what the refill probe leaves */
#define HITS_TO_JUDGE 64

static void give_up(struct rbp_target_allocations *own, const struct rbp_error *why)
{
	rbp_pacer_release(own->shared->pacer, &own->probe);
	if (rbp_is_first_time(&own->shared->warned.no_probe))
		rbp_warn(why->fix, "%s: its allocations are [unsampled]", why->cause);
}

static void give_up_buffers(struct rbp_target_allocations *own, const struct rbp_error *why)
{
	own->has_buffers = false;
	rbp_buffers_release(&own->buffers, own->shared->pacer);
	if (rbp_is_first_time(&own->shared->warned.no_buffers))
		rbp_warn(why->fix, "%s: its alloc_space lacks buffers over %s", why->cause,
			 rbp_size_text(RBP_MEDIUM_BUFFER).text);
}

/* Allocations were asked for, so they give way to the governor more slowly than waits do, and only so far. */
static double limit_of(const struct rbp_engine *engine)
{
	return rbp_engine_options(engine)->overhead_percent / 100 /
	       fmin(sqrt(rbp_engine_slowdown(engine)), MOST_SLOWDOWN);
}

static double buffer_limit_of(const struct rbp_target_allocations *own)
{
	double limit = limit_of(own->engine);

	return fmin((1 + BUFFER_SHARE) * limit - rbp_pacing_need(&own->refills.pacing, limit), limit);
}

static struct rbp_pace pace_of(struct rbp_target_allocations *own, uint64_t now)
{
	return rbp_refill_pacing_update(&own->refills, &own->allocator, &own->totals, now, limit_of(own->engine));
}

void rbp_steering_start(struct rbp_target_allocations *own)
{
	const struct rbp_binary *binary = own->target->ruby->binary;
	struct rbp_uprobe_plan plan = { .program = "on_refill",
					.pid = own->target->pid,
					.family = own->target->family,
					.file = binary->elf->fd,
					.sites = binary->refill_sites.sites };

	own->wants_probes = false;
	own->refills.last = own->totals;
	own->probe =
		rbp_pacer_start(own->shared->pacer, (struct rbp_window_key){ own->target->id, RBP_PROBE_OF_REFILLS },
				&plan, pace_of(own, rbp_engine_now(own->engine)));
	if (own->has_buffers)
		rbp_buffers_start(&own->buffers, rbp_engine_capture(own->engine), own->shared->pacer, own->target->ruby,
				  own->target->family, buffer_limit_of(own));
}

void rbp_steering_learn(struct rbp_target_allocations *own, const struct rbp_target_allocations *parents)
{
	struct rbp_error why;

	own->instructions = parents ? rbp_bytecode_copy(&parents->instructions) : rbp_bytecode_learn(own->target->ruby);
	if (rbp_refills_learn_sites(own->target->ruby, &own->allocator, &why)) {
		give_up(own, &why);
		return;
	}
	rbp_refills_learn_caches(own->target->ruby, &own->allocator);
	own->wants_probes = own->has_buffers = true;
	if (parents && parents->has_buffers)
		own->buffers = rbp_buffers_fork(&parents->buffers, own->target->id);
	else if (rbp_buffers_learn(&own->buffers, own->target->id, own->target->ruby, &own->shared->files, &why))
		give_up_buffers(own, &why);
	/* The heap needs these before the first sample, and objects made during the search would be [unsampled]. */
	if (rbp_engine_options(own->engine)->memory.heap && !parents && !own->target->from_exec) {
		rbp_sites_gc(own->target->ruby);
		rbp_sites_gc_sweep(own->target->ruby);
	}
}

static void read_buffer_totals(struct rbp_target_allocations *own)
{
	struct rbp_buffer_totals before[RBP_BUFFER_PROBES];

	memcpy(before, own->buffers.totals, sizeof(before));
	rbp_capture_buffer_totals(rbp_engine_capture(own->engine), own->target->id, own->buffers.totals);
	for (int kind = 0; kind < RBP_BUFFER_PROBES; kind++) {
		uint64_t hits = own->buffers.totals[kind].hits - before[kind].hits;
		uint64_t lost = own->buffers.totals[kind].lost_bytes - before[kind].lost_bytes;

		own->shared->buffer_hits += hits;
		rbp_engine_add_cost(own->engine, hits * RBP_JUMP_TRAP_NS);
		if (lost)
			rbp_allocated_buffer(&own->objects.allocated, (struct rbp_attribution){ 0 }, 0, lost, NULL);
	}
}

/* The counts may have been read here more lately than in the kernel. */
void rbp_steering_read_totals(struct rbp_target_allocations *own)
{
	struct rbp_alloc_totals before = own->totals;

	rbp_capture_alloc_totals(rbp_engine_capture(own->engine), own->target->id, &own->totals);
	for (int i = 0; i < RBP_SLOT_SIZES; i++)
		own->totals.counts[i] = RBP_MAX(own->totals.counts[i], before.counts[i]);

	uint64_t hits = rbp_refill_hits(&own->totals) - rbp_refill_hits(&before);
	own->shared->hits += hits;
	rbp_engine_add_cost(own->engine, hits * rbp_refill_trap_ns(&own->allocator));
	read_buffer_totals(own);
}

static bool has_failed(int error, const char *probe, const struct rbp_target *target, struct rbp_error *why)
{
	if (!error || error == ESRCH)
		return false;
	if (error == EMFILE)
		rbp_engine_note_lack(target, RBP_STAT_PROCESS_PROBES_WITHOUT_ROOM);
	rbp_error_set(why, "`rbperf doctor -p PID` says more", "no %s probe in PID %d (%s)", probe, target->pid,
		      error == EMFILE ? "too many probes at once" : strerror(error));
	return true;
}

/* Does the probe mostly find no free slot, or do its pages never get an object? */
static bool is_misplaced(const struct rbp_alloc_totals *totals)
{
	return totals->misses > HITS_TO_JUDGE + totals->refills ||
	       (totals->pages > HITS_TO_JUDGE && !totals->page_objects);
}

static void steer_refills(struct rbp_target_allocations *own, uint64_t now)
{
	const struct rbp_alloc_totals *totals = &own->totals;
	struct rbp_error why;

	if (!own->allocator.caches && totals->refills != own->refills.last.refills) {
		rbp_refills_learn_caches(own->target->ruby, &own->allocator);
		rbp_capture_alloc_set(rbp_engine_capture(own->engine), own->target->id, &own->allocator);
	}
	if (has_failed(rbp_pacer_steer(own->shared->pacer, own->probe, pace_of(own, now)), "allocation", own->target,
		       &why)) {
		give_up(own, &why);
	} else if (is_misplaced(totals)) {
		rbp_error_set(&why, "upgrade rbperf", "the allocation probe in PID %d does not see what it should",
			      own->target->pid);
		give_up(own, &why);
	}
}

void rbp_steering_update(struct rbp_target_allocations *own, uint64_t now)
{
	struct rbp_error why;

	rbp_steering_read_totals(own);
	if (own->probe)
		steer_refills(own, now);
	if (has_failed(rbp_buffers_steer(&own->buffers, rbp_engine_capture(own->engine), own->shared->pacer, now,
					 buffer_limit_of(own)),
		       "buffer", own->target, &why))
		give_up_buffers(own, &why);
}
