/*
 * Gives each process of one input of a merge a name that is the same in every input that has it. A recording's samples
 * and statistics name a process only by its PID. Its instance is in the statistic `instance`; for an agent too old to
 * write that, one is made up from the labels `host`, `container_id` and `runtime_id`.
 */
#pragma once
#include "profile/processes.h"

struct rbp_process_ids {
	struct rbp_table processes; /* of struct rbp_input_process */
	struct rbp_table by_pid, by_location;
};

struct rbp_input_process {
	struct rbp_process_name name; /* without an instance if the input does not say */
	bool has_host; /* its samples have the agent's labels */
	uint64_t host; /* a hash of that label */
};

struct rbp_process_ids rbp_process_ids_new(const struct rbp_profile *input);
void rbp_process_ids_clear(struct rbp_process_ids *ids);
/* For a sample of the input, or of a filtered copy of it. All zeros without a PID. */
struct rbp_process_name rbp_process_ids_of_labels(const struct rbp_process_ids *ids, const struct rbp_profile *profile,
						  uint32_t labels);
/* For the name in one of its statistics. */
struct rbp_process_name rbp_process_ids_resolve(const struct rbp_process_ids *ids, struct rbp_process_name name);

/*
 * How many PIDs may be counted wrongly, as one process or as two. `names` is the set of all inputs' processes, and
 * `repeated` has those without an instance that were in more than one input.
 */
uint32_t rbp_count_ambiguous_pids(const struct rbp_table *names, const struct rbp_table *repeated);
