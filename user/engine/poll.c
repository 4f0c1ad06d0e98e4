#include "engine/poll.h"

#include <math.h>

#include "engine/discovery.h"
#include "engine/features.h"
#include "engine/fibers.h"
#include "engine/probes.h"
#include "engine/shares.h"
#include "engine/sleepers.h"
#include "engine/targets.h"

#define POLL_NS (100 * RBP_MS)
#define MN_POLL_NS (50 * RBP_MS)
#define MAX_POLL_NS RBP_SECOND

/* Polls get rarer with the ticks, whether the cost limit or the user has lowered the rate. */
static double poll_slowdown(const struct rbp_engine *engine)
{
	return sqrt(engine->cost.governor.slowdown *
		    fmax((double)RBP_DEFAULT_FREQUENCY_HZ / engine->options.frequency_hz, 1));
}

void rbp_engine_poll(struct rbp_engine *engine, uint64_t least_ns)
{
	struct rbp_counters before = engine->poll.counters, *counters = &engine->poll.counters;
	uint64_t now = rbp_capture_now(engine->capture), interval_ns = POLL_NS;

	/* The kernel's table is read only while it can have something that no record has told. */
	*counters = rbp_capture_counters(engine->capture);
	if (counters->unwalked_offcpu != before.unwalked_offcpu || counters->storm_offcpu != before.storm_offcpu ||
	    counters->lost_records != before.lost_records || !least_ns)
		ask_for_thread_table(engine);
	rbp_probes_charge(engine, counters->probe_hits - before.probe_hits, now - engine->poll.last_ns);
	if (engine->poll.table_reads_due) {
		engine->poll.table_reads_due--;
		rbp_sleepers_poll(engine, least_ns);
	}
	EACH_TARGET(target, engine) {
		if (!is_live_ruby(target))
			continue;
		rbp_fibers_poll(engine, target, now);
		rbp_account_poll(target->base.account, now);
		rbp_sleepers_poll_parked(engine, target, now);
		rbp_probes_update(engine, target, now);
		rbp_shares_poll(engine, target);
		EACH_FEATURE(target, poll, now);
		/* A look at every process is worth it only when the hits cost as much. */
		if (counters->probe_hits - before.probe_hits >= engine->targets.count)
			rbp_probes_limit(engine, target, now, now - engine->poll.last_ns);
		interval_ns = target->mn.possible ? MN_POLL_NS : interval_ns;
	}
	if (engine->discovery)
		rbp_discovery_poll(engine, now);
	/* Targets that ended before the last poll have had their threads read since, if anything was lost. */
	rbp_targets_reap(engine, engine->poll.last_ns);
	engine->poll.last_ns = now;
	interval_ns = RBP_MIN((uint64_t)((double)interval_ns * poll_slowdown(engine)), MAX_POLL_NS);
	engine->poll.next_ns = now + rbp_capture_vary(engine->capture, interval_ns);
}
