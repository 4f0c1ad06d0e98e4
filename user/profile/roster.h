/* The processes of one input of a merge, each under a name that is the same in every input that has it. */
#pragma once
#include "profile/processes.h"

struct rbp_roster {
	struct rbp_table processes; /* of struct rbp_roster_entry */
	struct rbp_table by_pid, by_origin;
};

struct rbp_roster_entry {
	struct rbp_process_name name; /* without an instance if the input does not say */
	bool has_host; /* its samples have the agent's labels */
	uint64_t host; /* a hash of that label */
};

struct rbp_roster rbp_roster_new(const struct rbp_profile *input);
void rbp_roster_clear(struct rbp_roster *roster);
/* For a sample of the input, or of a part of it. All zeros without a PID. */
struct rbp_process_name rbp_roster_find(const struct rbp_roster *roster, const struct rbp_profile *profile,
					uint32_t labels);
/* For the name in one of its comments. */
struct rbp_process_name rbp_roster_resolve(const struct rbp_roster *roster, struct rbp_process_name name);

/*
 * How many PIDs may be counted wrongly, as one process or as two. The set has the names of all inputs' processes, and
 * `repeated` those without an instance that were in more than one.
 */
uint32_t rbp_roster_count_ambiguous(const struct rbp_table *names, const struct rbp_table *repeated);
