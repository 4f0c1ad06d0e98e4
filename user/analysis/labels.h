/* Quick reading of the labels that say whose time a sample is, and when. */
#pragma once
#include "profile/processes.h"
#include "profile/states.h"

/* In a table of which samples to take. */
#define RBP_ANY_STATE RBP_STATES

/* The ids of their keys and values in one profile. */
struct rbp_label_keys {
	const struct rbp_profile *profile;
	int wall; /* the type; -1 if the profile has no time by state */
	uint32_t pid, instance, thread_id, thread_name, state, endpoint, victim_thread_name, victim_endpoint;
	uint32_t end_timestamp;
	uint32_t states[RBP_STATES];
};

/* Means the same in every profile. So it has the PID alone: where hosts share one, they mostly run the same program. */
struct rbp_thread_key {
	uint64_t process, thread;
};

struct rbp_label_keys rbp_label_keys_of(const struct rbp_profile *profile);
enum rbp_state rbp_state_of(const struct rbp_label_keys *keys, uint32_t labels);
/* For all of a process's threads with the name in this label. */
struct rbp_thread_key rbp_named_key_of(const struct rbp_label_keys *keys, uint32_t labels, uint32_t name_key);
/* For one thread; or for those of one name that were summed, and have no id. */
struct rbp_thread_key rbp_thread_key_of(const struct rbp_label_keys *keys, uint32_t labels);
uint64_t rbp_string_hash(const struct rbp_profile *profile, uint32_t string);
/* Is this the name of a frame that stands for a stack that was not read? */
bool rbp_stands_for_stack(const char *name);
/* Is the stack only such a frame? */
bool rbp_is_stackless(const struct rbp_profile *profile, uint32_t stack);
