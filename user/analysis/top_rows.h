/* A profile's time by method, thread, endpoint or process: the tables of `rbperf top`. */
#pragma once
#include "profile/profile.h"

enum rbp_top_view {
	RBP_TOP_METHODS,
	RBP_TOP_THREADS,
	RBP_TOP_ENDPOINTS,
	RBP_TOP_PROCESSES,
	RBP_TOP_REQUESTS, /* its rows are those of top_requests.h */
	RBP_TOP_CALLS, /* and these are those of top_calls.h */
	RBP_TOP_VIEWS,
};

enum rbp_top_measure {
	RBP_TOP_CPU, /* for a method, as the leaf or in a collection that it needed */
	RBP_TOP_TOTAL, /* CPU time with the method anywhere on the stack */
	RBP_TOP_GC, /* the part of RBP_TOP_CPU in the collector */
	RBP_TOP_WALL,
	RBP_TOP_RUNNABLE,
	RBP_TOP_GVL_WAIT,
	RBP_TOP_LOCK_WAIT,
	RBP_TOP_IO,
	RBP_TOP_GVL_BLAME,
	RBP_TOP_LOCK_BLAME,
	RBP_TOP_MEASURES,
};

struct rbp_top_row {
	struct rbp_top_key {
		uint32_t name, file; /* strings */
		int32_t line; /* where a method starts */
		uint32_t pid, tid;
	} key;
	const char *tail; /* of a method that shares its name: the end of its path that tells it apart */
	uint32_t last_sample; /* counted in RBP_TOP_TOTAL, plus one */
	int64_t ns[RBP_TOP_MEASURES];
};

struct rbp_top_rows {
	RBP_VEC(struct rbp_top_row) list;
	int64_t ns[RBP_TOP_MEASURES]; /* of the whole profile */
};

/* Replaces the rows with those of a profile that the engine made, the largest by `order` first. */
void rbp_top_rows_build(struct rbp_top_rows *rows, const struct rbp_profile *profile, enum rbp_top_view view,
			enum rbp_top_measure order);
