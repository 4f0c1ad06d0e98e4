/*
 * Only a call outside requests can be idle. It is if its command exists to wait, if a server's own loop makes it, or if
 * the waits for I/O at the same place are idle.
 */
#include "analysis/idle_calls.h"

/* The waits for I/O outside endpoints, at one stack and in all that it calls. */
struct waits {
	int64_t idle_ns, busy_ns;
};

/* For each stack. The caller frees them. */
static struct waits *find_waits(const struct rbp_breakdown *breakdown)
{
	const struct rbp_profile *profile = breakdown->profile;
	struct waits *waits = rbp_alloc(profile->stacks.count, sizeof(*waits));

	for (uint32_t i = 0; breakdown->samples && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		struct rbp_attribution to = breakdown->samples[i];
		struct waits *own = &waits[sample->key.stack];

		if (to.state == RBP_IO && rbp_group_at(breakdown, to.group)->key.kind != RBP_GROUP_ENDPOINT)
			rbp_value_add(to.activity == RBP_IDLE ? &own->idle_ns : &own->busy_ns,
				      RBP_MAX(sample->values[breakdown->keys.wall], 0));
	}
	for (uint32_t stack = profile->stacks.count; stack-- > 1;) {
		struct waits *caller = &waits[rbp_profile_stack_at(profile, stack)->parent];

		rbp_value_add(&caller->idle_ns, waits[stack].idle_ns);
		rbp_value_add(&caller->busy_ns, waits[stack].busy_ns);
	}
	return waits;
}

/*
 * A call has the stack of its send, and its wait that of the read. So this looks outwards for the nearest frame that
 * has waits under it, as far as the application's line.
 */
static bool has_idle_waits(const struct rbp_responsible *responsible, const struct waits *waits, uint32_t stack)
{
	uint32_t own = responsible->frames[stack];
	uint32_t last = rbp_leaf_rank(responsible, own) == RBP_RANK_APP ? own : 0;

	while (stack != last && !waits[stack].idle_ns && !waits[stack].busy_ns)
		stack = rbp_profile_stack_at(responsible->profile, stack)->parent;
	return stack && waits[stack].idle_ns > waits[stack].busy_ns;
}

static bool is_idle(const struct rbp_responsible *responsible, const struct waits *waits,
		    const struct rbp_calls_key *key)
{
	uint32_t stack = key->call.stack;
	const struct rbp_server_frame *server_frame = rbp_server_frame_of(responsible, stack);

	if (rbp_server_frame_is_in_request(server_frame))
		return false;
	/* A tracer may give a server's polling an endpoint, which does not make it a request. */
	if (rbp_server_frame_is_loop(server_frame) &&
	    rbp_leaf_rank(responsible, responsible->frames[stack]) != RBP_RANK_APP)
		return true;
	return !key->endpoint &&
	       (rbp_operation_awaits_work(rbp_profile_text(responsible->profile, key->call.operation)) ||
		has_idle_waits(responsible, waits, stack));
}

bool *rbp_idle_calls_find(const rbp_calls_rows *calls, const struct rbp_breakdown *breakdown,
			  const struct rbp_responsible *responsible)
{
	RBP_CLEANUP(rbp_free) struct waits *waits = calls->count ? find_waits(breakdown) : NULL;
	bool *idle = rbp_alloc(calls->count, sizeof(*idle));

	for (size_t i = 0; i < calls->count; i++)
		idle[i] = is_idle(responsible, waits, &calls->items[i].key);
	return idle;
}
