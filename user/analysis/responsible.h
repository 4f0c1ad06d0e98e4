/*
 * The frame of each stack to hold responsible: the innermost of those that the user is likeliest to own. Frames outside
 * a server's frame do not count, as they only started the server or passed a request on.
 */
#pragma once
#include "analysis/server_frames.h"

/* How likely the user is to be able to change a frame's code. */
enum rbp_rank {
	RBP_RANK_NO_SOURCE,
	RBP_RANK_RUBY,
	RBP_RANK_GEM,
	RBP_RANK_APP,
};

struct rbp_responsible {
	const struct rbp_profile *profile;
	uint8_t *ranks; /* for each location */
	uint32_t *frames; /* for each stack, the part of it that ends in that frame */
	/* For each stack, the number of its outermost frame of a request, or else of its innermost server's frame. */
	uint8_t *server_frames;
};

struct rbp_responsible rbp_responsible_find(const struct rbp_profile *profile);
void rbp_responsible_clear(struct rbp_responsible *responsible);
/* Whether any stack is in a server of this kind. */
bool rbp_responsible_has_server(const struct rbp_responsible *responsible, enum rbp_request_kind kind);

static inline enum rbp_rank rbp_leaf_rank(const struct rbp_responsible *responsible, uint32_t stack)
{
	return responsible->ranks[rbp_profile_stack_at(responsible->profile, stack)->location];
}

/* The server's frame that says what a thread with this stack is doing. */
static inline const struct rbp_server_frame *rbp_server_frame_of(const struct rbp_responsible *responsible,
								 uint32_t stack)
{
	return &rbp_server_frames[responsible->server_frames[stack]];
}
