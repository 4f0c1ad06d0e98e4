/* Thread time by state and by whom it was spent for, with idle time set apart. docs/report.md has the rules. */
#pragma once
#include "analysis/idle.h"
#include "analysis/labels.h"
#include "analysis/thread_pools.h"

struct rbp_state_times {
	int64_t total_ns, ns[RBP_STATES];
};

/* Each sample is in one group. The JSON calls a group a "party". */
enum rbp_group_kind {
	RBP_GROUP_ENDPOINT,
	RBP_GROUP_STACKLESS, /* the threads that serve endpoints, where no stack says whether they were in one */
	RBP_GROUP_THREAD, /* outside endpoints: the threads of one name, or of one pool that serves them */
};

struct rbp_group {
	struct rbp_group_key {
		uint32_t kind, name;
	} key;
	const char *name; /* of the endpoint or the threads; else "" */
	bool is_pool; /* of threads with several names */
	bool runs_requests, takes_requests_in; /* of threads */
	struct rbp_state_times busy;
};

/* Where one sample's time was counted. */
struct rbp_attribution {
	uint32_t group;
	uint8_t state, activity;
};

struct rbp_breakdown {
	const struct rbp_profile *profile;
	struct rbp_label_keys keys;
	struct rbp_process_labels process_labels;
	struct rbp_habits habits;
	struct rbp_thread_pools pools;
	struct rbp_table groups;
	struct rbp_state_times busy, idle;
	int64_t standby_ns; /* a part of the busy time */
	int64_t stopped_ns; /* the most that any one thread was */
	uint32_t threads, idle_threads, stopped_processes;
	struct rbp_attribution *samples; /* for each of the profile's */
};

struct rbp_breakdown rbp_breakdown_new(const struct rbp_responsible *responsible);
void rbp_breakdown_clear(struct rbp_breakdown *breakdown);
/* The group that waited, for a blame sample. It is added if it is new, which may move the others. */
uint32_t rbp_breakdown_victim(struct rbp_breakdown *breakdown, const struct rbp_sample *sample);

/* If not, as with another tool's file, the breakdown is empty. */
static inline bool rbp_breakdown_has_states(const struct rbp_breakdown *breakdown)
{
	return breakdown->keys.wall >= 0;
}

static inline const struct rbp_group *rbp_group_at(const struct rbp_breakdown *breakdown, uint32_t group)
{
	return rbp_table_at(&breakdown->groups, group);
}

/* NULL if it has no samples. `name` is a string of the profile. */
static inline const struct rbp_group *rbp_endpoint_group(const struct rbp_breakdown *breakdown, uint32_t name)
{
	return rbp_table_find(&breakdown->groups, &(struct rbp_group_key){ .kind = RBP_GROUP_ENDPOINT, .name = name });
}

static inline void rbp_state_times_add(struct rbp_state_times *times, enum rbp_state state, int64_t ns)
{
	rbp_value_add(&times->total_ns, ns);
	rbp_value_add(&times->ns[state], ns);
}

static inline void rbp_state_times_add_all(struct rbp_state_times *sum, const int64_t ns[RBP_STATES])
{
	for (enum rbp_state state = 0; state < RBP_STATES; state++)
		rbp_state_times_add(sum, state, ns[state]);
}

/* The time on a CPU, with the collector's. */
static inline int64_t rbp_cpu_time(const struct rbp_state_times *times)
{
	int64_t sum = times->ns[RBP_RUNNING];

	rbp_value_add(&sum, times->ns[RBP_GC]);
	return sum;
}
