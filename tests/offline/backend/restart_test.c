/* Whenever the agent is killed, nothing that it had stored is lost, and only the request under way arrives twice. */
#include <unistd.h>

#include "agent.h"

/* The periods of which the server has taken every part. */
static int count_arrived(void)
{
	int count = 0;

	for (int period = 1; period <= agent.periods; period++) {
		int parts = 0;

		for (int part = 0; part < agent.services; part++)
			parts += server.taken[period][part] > 0;
		count += parts == agent.services;
	}
	return count;
}

/* The requests that had a part which the server had taken before. */
static int count_repeats(void)
{
	int repeats = 0;

	for (size_t i = 0; i < server.count; i++)
		repeats += server.requests[i].repeats;
	return repeats;
}

TEST(sending_goes_on_from_the_request_that_was_under_way)
{
	agent.options.kind = RBP_OUTPUT_DATADOG;
	agent.options.interval_ns = 2 * PERIOD_NS;
	agent.services = 3;
	SCRIPT(400, HANG);
	start_agent();
	push(3);
	kill_agent();
	/* The same periods go together, whatever the interval is now. */
	agent.options.interval_ns = 0;
	start_agent();
	expect_requests("1a+2a=400 1b+2b=hang 1b+2b 1c+2c 3a 3b 3c");
	expect_counts("accepted 3, delivered 1, rejected 2");
}

TEST(with_settings_that_make_other_requests_the_periods_are_sent_from_their_start)
{
	agent.options.kind = RBP_OUTPUT_DATADOG;
	agent.services = 2;
	SCRIPT(400, HANG);
	start_agent();
	push(1);
	kill_agent();
	agent.options.kind = RBP_OUTPUT_OTLP;
	start_agent();
	expect_requests("1a=400 1b=hang 1a+1b");
	expect_counts("accepted 1, delivered 1");
}

TEST(a_kill_leaves_the_sum_of_the_pieces_that_can_be_read_and_an_exit_none)
{
	start_agent();
	push(1);
	for (uint32_t i = 0; i < 3; i++)
		save_piece(i);
	kill_agent();
	assert_int_equal(truncate(SPOOL "000000000002-001.piece", 10), 0);
	start_agent();
	expect_requests("1a 2a+2c");
	expect_counts("accepted 2, delivered 2");
	assert_string_equal(agent.log,
			    "output out: 1 of 3 pieces of the last run's unfinished period are damaged or gone\n");

	save_piece(0);
	stop_agent(false);
	assert_string_equal(files_in(SPOOL), "ledger");
}

struct scenario {
	const char *name;
	int periods_an_interval;
	bool backlog, no_unnamed_files;
};

/* Returns whether the kill came before the scenario's end. */
static bool kill_at(int step, const struct scenario *scenario)
{
	int stored = 0;

	start_afresh(NULL);
	agent.options.kind = RBP_OUTPUT_DATADOG;
	agent.options.interval_ns = scenario->periods_an_interval * PERIOD_NS;
	agent.services = 2;
	disk.no_unnamed_files = scenario->no_unnamed_files;
	if (scenario->backlog)
		SCRIPT(RESET);
	start_agent();
	for (; scenario->backlog && stored < 5; stored++)
		push(1);
	disk.steps_left = step;
	for (; !disk.killed && stored < 2; stored += !disk.killed)
		push(1);
	pass_time(RETRY_MIN_NS);
	bool killed = disk.killed;

	kill_agent();
	start_agent();
	struct rbp_spool_counters counters = stop_agent(true).counters;
	uint64_t arrived = count_arrived();
	int lost = counters.fates[RBP_DROPPED_LOST];

	/* Only the period that was being written may be missing, and it is counted if the counters had heard of it. */
	EXPECT(arrived >= (uint64_t)stored && counters.fates[RBP_DELIVERED] == arrived &&
		       counters.accepted == arrived + lost && arrived + lost <= (uint64_t)agent.periods &&
		       count_repeats() <= 1,
	       "%s, step %d: of %d periods %" PRIu64 " are counted as delivered and %d as lost, after: %s",
	       scenario->name, step, agent.periods, counters.fates[RBP_DELIVERED], lost, requests());
	/* The next write removes what was left of this one. */
	if (scenario->no_unnamed_files)
		remove(SPOOL ".rbperf-new");
	assert_string_equal(files_in(SPOOL), "ledger");
	return killed;
}

TEST(a_kill_at_any_step_of_storing_and_sending_loses_nothing_and_repeats_one_request_at_most)
{
	static const struct scenario scenarios[] = {
		{ "a backlog of intervals", 2, true, false },
		{ "as periods come", 1, false, false },
		{ "without unnamed files", 1, false, true },
		{ "a backlog", 1, true, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
		int step = 1;

		while (kill_at(step, &scenarios[i]))
			step++;
		assert_in_range(step, 15, 200);
	}
}

/* Two pieces are saved, and then the period ends. It also has a third part. */
static bool kill_twice(int first_step, int second_step)
{
	int saved = 0;

	start_afresh(NULL);
	agent.services = 3;
	SCRIPT(RESET);
	start_agent();
	save_piece(saved++);
	disk.steps_left = first_step;
	save_piece(saved);
	saved += !disk.killed;
	push(1);
	bool finished = !disk.killed;

	kill_agent();
	disk.steps_left = second_step;
	if (second_step && !rbp_spool_open(agent.root, agent.options.name, &agent.spool, &(struct rbp_error){ 0 }))
		rbp_spool_free(&agent.spool);
	bool killed = second_step ? disk.killed : !finished;

	kill_agent();
	server.script[0] = 0;
	start_agent();
	const int *taken = server.taken[1];

	EXPECT(taken[0] == 1 && taken[1] == (saved == 2) && taken[2] >= finished && taken[2] <= 1,
	       "steps %d and %d: %s", first_step, second_step, requests());
	expect_counts("accepted 1, delivered 1");
	assert_string_equal(files_in(SPOOL), "ledger");
	return killed;
}

TEST(a_period_counts_once_whether_a_kill_leaves_it_whole_or_in_pieces_or_comes_again_as_those_are_summed)
{
	int step = 1;

	while (kill_twice(step, 0))
		step++;
	assert_in_range(step, 10, 100);
	/* The first kill leaves one piece, and then both. */
	for (int first = 1; first < step; first += step / 2)
		for (int second = 1; kill_twice(first, second); second++)
			;
}

static uint64_t seed;

static int answer_by_chance(const char *parts)
{
	static const int answers[] = { 200, 200, 200, 200, 200, 200, 202, 400, 401, 429, 500, 503, RESET, HANG };

	/* One period in nine makes the server fail every time. */
	return strtol(parts, NULL, 10) % 9 == 0 ? 500 : answers[random_below(&seed, ARRAY_SIZE(answers))];
}

static void expect_all_accounted_for(struct rbp_spool_counts counts, uint64_t first_seed)
{
	uint64_t known = counts.waiting, arrived = count_arrived();

	for (int fate = 0; fate < RBP_FATES; fate++)
		known += counts.counters.fates[fate];
	EXPECT(counts.counters.accepted == (uint64_t)agent.periods && known == counts.counters.accepted &&
		       counts.counters.fates[RBP_DELIVERED] <= arrived && !counts.counters.fates[RBP_DROPPED_DAMAGED],
	       "seed %" PRIu64 ": %d periods, of which %" PRIu64 " arrived, but: %s", first_seed, agent.periods,
	       arrived, counts_text(counts));
}

static void run_by_chance(uint64_t first_seed)
{
	bool has_limit = first_seed % 2, disk_fails = first_seed % 3 == 0;
	int restarts = 0;

	start_afresh(NULL);
	seed = first_seed;
	agent.options.kind = RBP_OUTPUT_PYROSCOPE + random_below(&seed, 3);
	agent.options.interval_ns = random_below(&seed, 4) * PERIOD_NS;
	agent.services = 1 + (int)random_below(&seed, MAX_PARTS);
	agent.max_bytes = has_limit ? 2000 : UINT64_MAX;
	server.choose = answer_by_chance;
	server.retry_after_ns = random_below(&seed, 900) * RBP_SECOND;
	server.latency_ns = random_below(&seed, 2) * RBP_SECOND;
	start_agent();
	while (agent.periods < 25) {
		uint32_t event = random_below(&seed, 20);

		if (event < 10) {
			push(1);
		} else if (event < 16) {
			pass_time(random_below(&seed, 200) * RBP_SECOND);
		} else if (event < 18) {
			disk.error = disk_fails && !disk.error ? ENOSPC : 0;
		} else {
			if (event == 18)
				kill_agent();
			else
				stop_agent(random_below(&seed, 2));
			restarts++;
			start_agent();
		}
		expect_all_accounted_for(rbp_spool_counts(agent.spool), first_seed);
	}
	server.choose = NULL;
	server.latency_ns = 0;
	pass_time(server.retry_after_ns + 2 * RETRY_MAX_NS);
	struct rbp_spool_counts counts = stop_agent(true);
	const uint64_t *fates = counts.counters.fates;

	expect_all_accounted_for(counts, first_seed);
	EXPECT(!counts.waiting && (has_limit || !fates[RBP_DROPPED_OVERFLOW]) &&
		       (disk_fails || !fates[RBP_DROPPED_LOST]) && (disk_fails || count_repeats() <= 2 * restarts),
	       "seed %" PRIu64 ": %s, and %d requests again after %d restarts", first_seed, counts_text(counts),
	       count_repeats(), restarts);
	assert_string_equal(files_in(SPOOL), "ledger");
}

TEST(whatever_happens_every_period_is_delivered_or_waiting_or_counted_as_dropped)
{
	for (uint64_t first_seed = 1; first_seed <= 24; first_seed++)
		run_by_chance(first_seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		AGENT_TEST(sending_goes_on_from_the_request_that_was_under_way),
		AGENT_TEST(with_settings_that_make_other_requests_the_periods_are_sent_from_their_start),
		AGENT_TEST(a_kill_leaves_the_sum_of_the_pieces_that_can_be_read_and_an_exit_none),
		AGENT_TEST(a_kill_at_any_step_of_storing_and_sending_loses_nothing_and_repeats_one_request_at_most),
		AGENT_TEST(
			a_period_counts_once_whether_a_kill_leaves_it_whole_or_in_pieces_or_comes_again_as_those_are_summed),
		AGENT_TEST(whatever_happens_every_period_is_delivered_or_waiting_or_counted_as_dropped),
	};

	return RUN_AGENT_TESTS("restart", tests);
}
