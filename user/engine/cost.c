#include "engine/cost.h"

#include <math.h>
#include <time.h>

#define STORM_SCALE 512
#define NOTABLE_SLOWDOWN 5 /* of waits, whose rate adapts anyway; long ones are all seen at any rate */

struct rbp_rates rbp_cost_rates(const struct rbp_engine *engine)
{
	double slowdown = engine->cost.governor.wait_slowdown,
	       asked_ns = (double)RBP_SECOND / engine->options.frequency_hz;
	uint64_t interval_ns = (uint64_t)(asked_ns * slowdown);

	/* A timeline wants every interval, for as long as that is affordable. */
	return (struct rbp_rates){
		.tick_ns = RBP_MIN((uint64_t)(asked_ns * engine->cost.governor.tick_slowdown), RBP_SECOND),
		.walk_interval_ns = engine->options.timeline ? interval_ns - (uint64_t)asked_ns : interval_ns,
		.storm_scale = (uint16_t)fmin(STORM_SCALE * slowdown, UINT16_MAX)
	};
}

struct rbp_usage rbp_cost_usage(const struct rbp_engine *engine)
{
	uint64_t own_ns = rbp_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - engine->cost.start_cpu_ns;

	return (struct rbp_usage){ .now_ns = rbp_capture_now(engine->capture),
				   .cost_ns = own_ns + engine->poll.counters.bpf_ns + engine->cost.probe_ns,
				   .target_cpu_ns = engine->accounting.cpu_ns,
				   .records_ns = engine->cost.drain_ns + engine->poll.counters.bpf_ns,
				   .records = engine->cost.records,
				   .ticks = engine->accounting.ticks,
				   .waits = engine->cost.wait_records };
}

uint32_t rbp_cost_frequency(const struct rbp_engine *engine)
{
	return (uint32_t)lround((double)RBP_SECOND / (double)rbp_cost_rates(engine).tick_ns);
}

void rbp_cost_govern(struct rbp_engine *engine)
{
	const char *also = engine->needs.also_slowed;

	if (!rbp_governor_update(&engine->cost.governor, rbp_cost_usage(engine)))
		return;
	rbp_capture_set_rates(engine->capture, rbp_cost_rates(engine));
	engine->accounting.tick_ns = rbp_cost_rates(engine).tick_ns;
	rbp_debug("the cost limit now slows ticks %.1f times, waits %.1f times, and the rest %.1f times",
		  engine->cost.governor.tick_slowdown, engine->cost.governor.wait_slowdown,
		  engine->cost.governor.slowdown);
	engine->period.lowest_hz = RBP_MIN(engine->period.lowest_hz, rbp_cost_frequency(engine));
	if (engine->cost.governor.slowdown >= RBP_MAX_SLOWDOWN && rbp_is_first_time(&engine->warned.floor))
		rbp_warn("raise --overhead, or record fewer processes",
			 "the overhead limit of %g%% cannot be held even at the lowest rate",
			 engine->options.overhead_percent);
	if (rbp_cost_frequency(engine) < engine->options.frequency_hz && rbp_is_first_time(&engine->warned.overhead))
		rbp_warn("raise --overhead to keep the rate; totals are right either way",
			 "lowered the rate from %u to %u Hz to hold the overhead limit of %g%%",
			 engine->options.frequency_hz, rbp_cost_frequency(engine), engine->options.overhead_percent);
	else if (engine->cost.governor.slowdown >= NOTABLE_SLOWDOWN && !engine->warned.overhead &&
		 rbp_is_first_time(&engine->warned.walks))
		rbp_warn("raise --overhead to keep the rate; totals are right either way",
			 "lowered the rate at which waits%s%s are sampled to hold the overhead limit of %g%%",
			 also ? " and " : "", also ? also : "", engine->options.overhead_percent);
}
