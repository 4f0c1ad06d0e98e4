/*
 * Which process a sample or a statistic is of. A PID says that within one recording, but hosts, namespaces and time
 * reuse PIDs. So each process also has an instance: an opaque id in the statistic `process.PID.instance`. Where a
 * merged profile has several under one PID, their samples have the label `process_instance`, and their statistics are
 * under `process.PID-INSTANCE.`.
 */
#pragma once
#include "profile/profile.h"

#define RBP_PROCESS_SET RBP_SET(struct rbp_process_name)

/* As the labels say. All zeros without a PID. */
struct rbp_process_name rbp_process_of(const struct rbp_profile *profile, uint32_t labels);

/*
 * A merge of files that have no instances may keep several counts of live objects under one PID. To tell them apart, it
 * makes up an instance for each count, which starts with this letter.
 */
#define RBP_HEAP_INSTANCE "h"

static inline bool rbp_process_is_heap(const struct rbp_process_name *name)
{
	return rbp_starts_with(name->instance, RBP_HEAP_INSTANCE);
}

/* The ids of the two labels that rbp_process_key() reads. */
struct rbp_process_labels {
	uint32_t pid, instance;
};

static inline struct rbp_process_labels rbp_process_labels(const struct rbp_profile *profile)
{
	return (struct rbp_process_labels){ rbp_label_key(profile, RBP_LABEL_PID),
					    rbp_label_key(profile, RBP_LABEL_PROCESS_INSTANCE) };
}

/* A number that tells the processes of one profile apart. It is the PID unless several have that. */
static inline int64_t rbp_process_key(const struct rbp_profile *profile, uint32_t labels,
				      struct rbp_process_labels keys)
{
	uint64_t instance = keys.instance == RBP_NO_STRING ? 0 : rbp_profile_label(profile, labels, keys.instance).text;

	return (int64_t)((uint64_t)rbp_profile_label(profile, labels, keys.pid).number ^ instance << 32);
}
