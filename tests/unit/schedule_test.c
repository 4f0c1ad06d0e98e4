/* Runs the clocks' schedule against periodic work, with no kernel. */
#include "capture/schedule.h"

#include <math.h>

#include "support.h"

#define POLL_NS (100 * RBP_MS)
#define SEEDS 40

struct machine {
	uint32_t hz, cpus, seconds;
};

/* The first `part` of each cycle is the work in question. */
struct work {
	double hz, part;
};

struct outcome {
	double ticks, weight_ns, hits_ns, restarts;
};

/* What the clock of CPU 0 meets. It starts with a cycle of the work, where a fixed period would keep hitting. */
static struct outcome simulate(uint64_t seed, struct machine machine, struct work work)
{
	struct rbp_schedule schedule = rbp_schedule_new(seed, RBP_SECOND / machine.hz);
	uint64_t period = rbp_schedule_period(&schedule, 0), tick = period, turn = 0;
	struct outcome outcome = { 0 };

	for (uint64_t now = 0; now < machine.seconds * RBP_SECOND; now += rbp_schedule_vary(&schedule, POLL_NS)) {
		for (; tick <= now; tick += period) {
			outcome.ticks++;
			outcome.weight_ns += (double)period;
			outcome.hits_ns +=
				fmod((double)tick / RBP_SECOND * work.hz, 1) < work.part ? (double)period : 0;
		}
		uint32_t due = rbp_schedule_restarts(&schedule, now);

		due = RBP_MIN(due, machine.cpus);
		outcome.restarts += due;
		while (due--) {
			if (turn++ % machine.cpus)
				continue;
			period = rbp_schedule_period(&schedule, period);
			tick = now + period;
		}
	}
	return outcome;
}

TEST(periodic_work_has_its_share_at_any_rate_and_on_any_machine)
{
	static const struct machine machines[] = { { 99, 2, 30 }, { 99, 256, 60 }, { 999, 2, 3 }, { 19, 16, 160 } };
	static const double multiples[] = { 1, 2, 0.5, 1.01, 1.05, 100 / 99.0, 60 / 99.0 };

	for (size_t i = 0; i < ARRAY_SIZE(machines) * ARRAY_SIZE(multiples); i++) {
		struct machine machine = machines[i / ARRAY_SIZE(multiples)];
		struct work work = { machine.hz * multiples[i % ARRAY_SIZE(multiples)], 0.3 };
		double squares = 0;

		for (uint64_t seed = 1; seed <= SEEDS; seed++) {
			struct outcome outcome = simulate(seed, machine, work);

			squares += pow(outcome.hits_ns / outcome.weight_ns - work.part, 2);
		}
		EXPECT(sqrt(squares / SEEDS) < 0.025, "work at %g Hz, ticks at %u Hz on %u CPUs: off by %.3f", work.hz,
		       machine.hz, machine.cpus, sqrt(squares / SEEDS));
	}
}

TEST(brief_work_on_whole_seconds_is_hit_as_often_as_chance_has_it)
{
	for (uint32_t cpus = 2; cpus <= 128; cpus *= 8) {
		for (uint64_t seed = 1; seed <= SEEDS; seed++) {
			struct outcome outcome =
				simulate(seed, (struct machine){ 99, cpus, 600 }, (struct work){ 1, 0.003 });

			EXPECT(fabs(outcome.hits_ns / outcome.weight_ns / 0.003 - 1) < 0.3,
			       "seed %" PRIu64 ", %u CPUs: %g", seed, cpus, outcome.hits_ns / outcome.weight_ns);
		}
	}
}

TEST(the_rate_holds_and_restarts_do_not_grow_with_the_cpus)
{
	static const struct machine machines[] = {
		{ 1, 2, 6000 }, { 99, 2, 60 }, { 99, 512, 600 }, { 9999, 512, 600 }
	};

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		struct outcome outcome = simulate(1, machines[i], (struct work){ 1, 0 });
		double rate = outcome.ticks / machines[i].seconds;

		EXPECT(fabs(rate / machines[i].hz - 1) < 0.02, "%g Hz for %u", rate, machines[i].hz);
		EXPECT(outcome.restarts / machines[i].seconds <= 16, "%g restarts", outcome.restarts);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(periodic_work_has_its_share_at_any_rate_and_on_any_machine),
		cmocka_unit_test(brief_work_on_whole_seconds_is_hit_as_often_as_chance_has_it),
		cmocka_unit_test(the_rate_holds_and_restarts_do_not_grow_with_the_cpus),
	};

	return cmocka_run_group_tests_name("schedule", tests, NULL, NULL);
}
