/*
 * Reads the stack of a thread that may be running, without stopping it.
 *
 * One walk takes several reads, and a running thread can make them disagree: one moment's caller over another's
 * callee. So the thread is walked ten times in a row, and only the frames that all ten have, from the root up, are
 * believed. A mixture of two moments would have to come out the same way every time.
 */
#pragma once
#include "ruby/frames/resolver.h"

/* Ends a stack whose inner frames would not hold still. */
#define RBP_FRAME_CHANGING "[changing]"

struct rbp_steady;

struct rbp_steady_look {
	struct rbp_view view;
	struct rbp_gc gc;
	uint32_t stack, depth;
	bool complete; /* the stack has no RBP_FRAME_CHANGING */
	bool moved; /* the thread ran meanwhile */
};

/* Borrows both. Stacks go into the profile. */
struct rbp_steady *rbp_steady_new(struct rbp_ruby *ruby, struct rbp_profile *profile);
void rbp_steady_free(struct rbp_steady **steady);

/* Tries for a complete stack a few times, and only once after the deadline. Returns false if the thread has ended. */
bool rbp_steady_read(struct rbp_steady *steady, uint64_t thread, uint64_t deadline_ns, struct rbp_steady_look *look);
