/* One output of an agent: the real spool and sender, between the fake clock, disk and server. */
#pragma once
#include "clock.h"
#include "disk.h"
#include "export/sender.h"
#include "server.h"
#include "unit/support.h"

#define PERIOD_NS (15 * RBP_SECOND)
#define TIMEOUT_NS (10 * RBP_SECOND)
#define RETRY_MIN_NS (500 * RBP_MS)
#define RETRY_MAX_NS (60 * RBP_SECOND)
#define GRACE_NS (5 * RBP_SECOND) /* that the sender gets to end in */
#define SPOOL "spool/out/"

extern struct agent {
	/* Settings. At first: OTLP, each period by itself, one service, and a spool on disk with no limit. */
	struct rbp_output_options options;
	const char *root;
	uint64_t max_bytes;
	int services;

	struct rbp_spool *spool;
	struct rbp_sender *sender;
	int periods; /* so far */
	char log[1 << 15]; /* lines; a warning's fix follows it in brackets */
} agent;

/* Gives a new empty directory, clock, disk, server and agent. The tests of a group each begin with that. */
int start_afresh(void **state);
#define AGENT_TEST(name) cmocka_unit_test_setup(name, start_afresh)
int leave_agent(void **state);
#define RUN_AGENT_TESTS(name, tests) cmocka_run_group_tests_name(name, tests, enter_scratch_directory, leave_agent)

void start_agent(void);
/* Ends it as at an exit if `drain`, else as at a reload. Returns the counts from just before the spool is closed. */
struct rbp_spool_counts stop_agent(bool drain);
void kill_agent(void);

/* A period that ends now. The caller frees it. */
struct rbp_bytes make_period(int number);
/* Gives the output its next periods, and lets it do what is due after each. */
void push(int count);
/* A piece of the next period, whose only part is lettered by `index`. */
void save_piece(uint32_t index);

/* The counts that are not 0, as in "accepted 3, delivered 1, overflow 1, waiting 1". */
const char *counts_text(struct rbp_spool_counts counts);
#define expect_counts(expected) assert_string_equal(counts_text(rbp_spool_counts(agent.spool)), expected)
/* The names in a directory, in order and with spaces between. */
const char *files_in(const char *directory);
int times_logged(const char *text);
