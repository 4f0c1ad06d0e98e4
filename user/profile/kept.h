/*
 * The requests that keep their stacks: for each endpoint its slowest, and some ordinary ones to compare them with.
 *
 * An id is as good as random. So the ordinary ones, which are those with the lowest ids, are a fair sample of all, and
 * the same rule picks a fair sample from the kept requests of several profiles.
 */
#pragma once
#include "profile/calls.h"
#include "profile/requests.h"

#define RBP_KEPT_SLOWEST 10
#define RBP_KEPT_ORDINARY 10

/* A part of a request, at one stack and in one state. The steps of a request add up to its duration. */
struct rbp_step {
	int64_t start_ns; /* from the request's start. A step with no stack may stand for time from all over it */
	int64_t ns;
	uint32_t stack;
	enum rbp_state state;
	uint32_t samples;
};

/* What held the GVL or the lock during a step that waited for it. */
struct rbp_step_holder {
	int64_t start_ns; /* that of the step */
	int64_t ns;
	uint32_t stack;
	enum rbp_state state; /* of the step */
	uint32_t endpoint, thread_name; /* strings, or 0 */
};

/* The like calls that a request made. */
struct rbp_kept_calls {
	struct rbp_call call;
	int64_t start_ns; /* of the first, from the request's start */
	int64_t count, ns; /* of all. The count is at least 1 */
};

/* Names are strings of the profile, and stacks are its stacks. */
struct rbp_kept_request {
	int64_t id, pid, thread_id;
	int64_t start_ns; /* since the Unix epoch */
	int64_t duration_ns, queue_ns; /* the latter is negative if it is not known */
	uint32_t endpoint, thread_name, trace_id;
	enum rbp_request_kind kind;
	bool is_slowest, is_ordinary;
	RBP_VEC(struct rbp_step) steps; /* these three are in the order of time */
	RBP_VEC(struct rbp_step_holder) holders;
	RBP_VEC(struct rbp_kept_calls) calls;
};

typedef RBP_VEC(struct rbp_kept_request) rbp_kept_requests;

/* Which request a sample of kept.h's types is of. An id alone can come twice in a merge. */
struct rbp_kept_identity {
	int64_t id, start_ns;
};

struct rbp_kept_identity rbp_kept_identity_of(const struct rbp_profile *profile, uint32_t labels);
/* The request of a sample of `kept_requests`, without its steps, holders and calls. */
struct rbp_kept_request rbp_kept_heading(const struct rbp_profile *profile, const struct rbp_sample *sample);
/* The labels of such a sample, changed to say why `request` is kept. */
uint32_t rbp_kept_relabel(struct rbp_profile *profile, uint32_t labels, const struct rbp_kept_request *request);

/* Adds its samples to `to`. Its strings and stacks are those of `names`, which is `to` unless that is a sheet. */
void rbp_kept_write(struct rbp_profile *to, struct rbp_profile *names, const struct rbp_kept_request *request);
/* The slowest first. */
rbp_kept_requests rbp_kept_read(const struct rbp_profile *profile);
void rbp_kept_request_clear(struct rbp_kept_request *request);
void rbp_kept_free(rbp_kept_requests *requests);
