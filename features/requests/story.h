/*
 * What one request did, in order: its steps, made of its ticks and its waits.
 *
 * A wait has its exact start and end. So does the time on a CPU between two long waits, which is shared out among the
 * ticks in it: each gets the time that is nearer to it than to any other. Short waits are only sampled. What the
 * kernel's exact totals have beyond the known ones goes to those samples, or else to a last step with no stack.
 */
#pragma once
#include "profile/copy.h"
#include "profile/kept.h"

#define RBP_MAX_STEPS 200

/* As a holder's endpoint, with its thread's id: it stands for the name that the holder's request has yet to get. */
#define RBP_NAME_TO_COME (1U << 31)

/* A step in the making, or a holder's part in one. */
struct rbp_piece {
	int64_t start_ns; /* from the request's start */
	double ns;
	double unseen_ns; /* of the waits like it that were not sampled */
	uint32_t stack; /* 0 for none */
	enum rbp_state state;
	uint32_t samples;
	uint32_t endpoint, thread_name; /* of a holder */
};

typedef RBP_VEC(struct rbp_piece) rbp_pieces;

/* A zeroed one is empty. */
struct rbp_story {
	rbp_pieces steps, holders;
	struct rbp_piece tick; /* the latest, which may yet grow; it has no samples if a long wait has come since */
	uint64_t given_ns; /* of the request's time on a CPU, how much the steps have */
	double gc_ns; /* by its ticks */
};

/* A point in a request: how long after its start, and how much of that time it was on a CPU. */
struct rbp_moment {
	int64_t ns;
	uint64_t running_ns;
};

/* These take the request's events in their order. */
void rbp_story_tick(struct rbp_story *story, struct rbp_moment at, uint32_t stack, enum rbp_state state);
/* The thread blocks for this long. */
void rbp_story_pause(struct rbp_story *story, struct rbp_moment at, uint64_t ns);
/* One part of that time, which is in one state. */
void rbp_story_wait(struct rbp_story *story, struct rbp_piece wait);
void rbp_story_holder(struct rbp_story *story, struct rbp_piece holder);
void rbp_story_name_holder(struct rbp_story *story, uint32_t stand_in, uint32_t endpoint);
void rbp_story_end(struct rbp_story *story, struct rbp_moment at);

/* After that: gives the request its steps and holders, which add up to these times. */
void rbp_story_tell(struct rbp_story *story, const int64_t state_ns[RBP_STATES], struct rbp_profile *profile,
		    struct rbp_kept_request *request);
void rbp_story_renew(struct rbp_story *story, struct rbp_copier *copier);
void rbp_story_clear(struct rbp_story *story);
