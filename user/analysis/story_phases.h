/* One kept request, told as a few phases in their order. docs/kept-requests.md says how to read them. */
#pragma once
#include "analysis/call_sites.h"

/* The time of a phase at one line and in one state. The line's call is the one that has most of it, if any has. */
struct rbp_phase_part {
	struct rbp_app_line line;
	enum rbp_state state;
	int64_t ns;
	bool has_stack;
	enum rbp_dependency dependency; /* that nearly all of a wait for I/O is for; else RBP_NO_DEPENDENCY */
};

/* Who held the GVL or a lock while the phase waited for it. */
struct rbp_phase_holder {
	struct rbp_holder_key {
		struct rbp_app_line line;
		uint32_t state; /* of the wait */
		uint32_t endpoint, thread_name; /* strings; the second only if there is no first */
	} key;
	int64_t ns;
};

struct rbp_phase {
	int64_t start_ns, ns; /* the first counts from the request's start */
	uint64_t samples;
	bool is_scattered; /* time from all over the request, with no stack. Those come last */
	enum rbp_state state; /* these two have most of its time */
	struct rbp_app_line line;
	enum rbp_dependency dependency; /* as for a part */
	bool is_in_one_state; /* nearly all of it */
	bool is_in_one_method; /* this and the next are of its time that has a stack */
	uint32_t within; /* the location of the innermost application line that nearly all is under, or 0 */
	RBP_VEC(struct rbp_phase_part) parts; /* never empty. Both lists have the longest first */
	RBP_VEC(struct rbp_phase_holder) holders;
};

struct rbp_phases {
	RBP_VEC(struct rbp_phase) list;
	uint64_t samples;
	int64_t stackless_ns, state_ns[RBP_STATES];
};

/* As many as fit on a screen; or with `every_step`, one for each step. */
struct rbp_phases rbp_phases_of(const struct rbp_responsible *responsible, const struct rbp_kept_request *request,
				bool every_step);
void rbp_phases_clear(struct rbp_phases *phases);
/* For qsort(): the longest part first. */
int rbp_phase_part_order(const void *a, const void *b);
/* NULL if there are none. */
const struct rbp_phase *rbp_longest_phase(const struct rbp_phases *phases);

/* Whether so much of a whole is nearly all of it, so that the rest need not be shown. */
static inline bool rbp_is_nearly_all(int64_t part_ns, int64_t whole_ns)
{
	return part_ns >= whole_ns - whole_ns / 10;
}
