/*
 * Reads the stack of a thread that may be running, without stopping it.
 *
 * One walk takes several reads, and a running thread can make them disagree: one moment's caller over another's
 * callee. So the thread is walked ten times in a row, and only the frames that all ten have, from the root up, are
 * believed. A mixture of two moments would have to come out the same way every time.
 *
 * Its endpoint is read after the first walk. If the thread has moved by the last, the endpoint is read again, and is
 * believed only if it is the same.
 */
#pragma once
#include "ruby/frames/resolver.h"

/* Ends a stack whose inner frames would not hold still. */
#define RBP_FRAME_CHANGING "[changing]"

struct rbp_steady;

/* As a feature's endpoint_of(). */
typedef char *rbp_endpoint_reader(struct rbp_ruby *ruby, void **cache, uint64_t ec);

struct rbp_steady_look {
	struct rbp_view view;
	struct rbp_gc gc;
	uint32_t stack, depth;
	uint32_t endpoint; /* a string, or 0 */
	bool complete; /* the stack has no RBP_FRAME_CHANGING */
	bool moved; /* the thread ran meanwhile */
};

/* Borrows the first two. Stacks and names go into the profile. `endpoint_of` may be NULL. */
struct rbp_steady *rbp_steady_new(struct rbp_ruby *ruby, struct rbp_profile *profile, rbp_endpoint_reader *endpoint_of);
void rbp_steady_free(struct rbp_steady **steady);

/* Tries for a complete stack a few times, and only once after the deadline. Returns false if the thread has ended. */
bool rbp_steady_read(struct rbp_steady *steady, uint64_t thread, uint64_t deadline_ns, struct rbp_steady_look *look);
