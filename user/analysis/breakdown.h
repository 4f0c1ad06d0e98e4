/* Thread time by state and by whom it was spent for, with idle time set apart. docs/report.md has the rules. */
#pragma once
#include "analysis/idle.h"
#include "analysis/labels.h"

enum rbp_party_kind {
	RBP_PARTY_ENDPOINT,
	RBP_PARTY_OUTSIDE, /* the threads that serve endpoints, while they are in none */
	RBP_PARTY_STACKLESS, /* the same threads, where no stack says whether they were */
	RBP_PARTY_THREAD, /* any other threads of one name */
};

struct rbp_party {
	struct rbp_party_key {
		uint32_t kind, name;
	} key;
	int64_t busy_ns, states[RBP_STATES];
};

struct rbp_breakdown {
	const struct rbp_profile *profile;
	struct rbp_label_keys keys; /* if their `wall` is -1, the rest is empty */
	struct rbp_process_labels process_labels;
	struct rbp_habits habits;
	struct rbp_table parties;
	int64_t busy_ns, idle_ns, busy[RBP_STATES], idle[RBP_STATES];
	int64_t standby_ns; /* a part of busy_ns */
	int64_t stopped_ns; /* the most that any one thread was */
	uint32_t threads, idle_threads, stopped_processes;
	struct rbp_attribution {
		uint32_t party;
		uint8_t state, activity;
	} * samples; /* for each of the profile's */
};

struct rbp_breakdown rbp_breakdown_new(const struct rbp_responsible *responsible);
void rbp_breakdown_clear(struct rbp_breakdown *breakdown);
/* The party that waited, for a blame sample. */
uint32_t rbp_breakdown_victim(struct rbp_breakdown *breakdown, const struct rbp_sample *sample);

static inline const struct rbp_party *rbp_party_at(const struct rbp_breakdown *breakdown, uint32_t party)
{
	return rbp_table_at(&breakdown->parties, party);
}
