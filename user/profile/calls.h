/*
 * Calls to dependencies, as a profile stores them. Like calls are one sample of `calls`, and one of `call_time` for
 * each state that their thread was in meanwhile. docs/calls.md says what counts as a call, and how it is timed.
 */
#pragma once
#include "abi/threads.h"
#include "base/vec.h"
#include "profile/profile.h"

enum rbp_dependency {
	RBP_POSTGRES,
	RBP_MYSQL,
	RBP_SQLITE,
	RBP_REDIS,
	RBP_MEMCACHED,
	RBP_HTTP,
	RBP_OTHER_DEPENDENCY,
	RBP_DEPENDENCIES,
};

/* The values of RBP_LABEL_DEPENDENCY. */
extern const char *const rbp_dependency_names[RBP_DEPENDENCIES];
/* RBP_OTHER_DEPENDENCY for any other name. */
enum rbp_dependency rbp_dependency_named(const char *name);

/* What was called, and from where. It has no padding. Texts are strings of the profile, and 0 if they are not known. */
struct rbp_call {
	uint32_t stack; /* ends in the client's method, such as ActiveRecord's `log`, if that is a known one */
	uint32_t dependency;
	uint32_t peer, operation, statement;
	uint32_t batch; /* the commands that each round trip had: 1, but for a pipeline */
};

/* Like calls. It has no padding. */
struct rbp_calls_key {
	struct rbp_call call;
	uint32_t endpoint; /* 0 outside requests, */
	uint32_t thread_name; /* and this is 0 inside them */
	uint32_t repeats; /* about how many such round trips each of their requests made; 0 outside requests */
	uint32_t quality; /* enum rbp_count_quality */
	int64_t each_ns; /* see rbp_call_length() */
};

struct rbp_calls_row {
	struct rbp_calls_key key;
	int64_t pid;
	int64_t count; /* 0 for what is no call of its own, such as connecting */
	int64_t ns, state_ns[RBP_STATES];
};

typedef RBP_VEC(struct rbp_calls_row) rbp_calls_rows;

/* `repeats` for so many round trips: exact up to 16, and within 7% above. */
uint32_t rbp_call_repeats(uint64_t round_trips);
/* `each_ns` for calls of this mean length: 0 below 1 ms, else the greatest of 1, 2, 4, 8... ms that it reaches. */
int64_t rbp_call_length(int64_t ns);

/* `calls` and `call_time`, if the profile has them, with a bit for each index. */
uint32_t rbp_call_types(const struct rbp_profile *profile);
/* Whether its calls cover only some of its time: some of its inputs had none, or lost them to a filter. */
bool rbp_calls_are_partial(const struct rbp_profile *profile);

/* Strings and stacks are those of `names`, which is `to` unless that is a sheet. */
void rbp_call_labels(struct rbp_profile *to, const struct rbp_profile *names, const struct rbp_call *call,
		     struct rbp_labels *labels);
void rbp_calls_write(struct rbp_profile *to, const struct rbp_profile *names, const struct rbp_calls_row *row);

struct rbp_call rbp_call_of(const struct rbp_profile *profile, const struct rbp_sample *sample);
/* One row for each key and process, in the order of the samples. Free it with RBP_VEC_FREE(). */
rbp_calls_rows rbp_calls_read(const struct rbp_profile *profile);
