#include "ruby/waits.h"

#include <string.h>

/* The VM knows only whether a wait has a deadline. By the start of the leaf's name, less any "Thread::". */
static const struct {
	const char *prefix;
	enum rbp_state state;
} by_method[] = {
	{ "Kernel#sleep", RBP_SLEEP },
	{ "Kernel.sleep", RBP_SLEEP },
	{ "Queue#", RBP_WAIT },
	{ "SizedQueue#", RBP_WAIT },
	{ "ConditionVariable#", RBP_WAIT },
	{ "Thread#", RBP_WAIT },
	{ "Thread.stop", RBP_WAIT },
	{ "Monitor#wait", RBP_WAIT },
	{ "Process.wait", RBP_IO },
	{ "Process::Status.wait", RBP_IO },
	{ "Kernel#system", RBP_IO },
	{ "Kernel.system", RBP_IO },
	{ "Kernel#`", RBP_IO },
	{ "Kernel.`", RBP_IO },
	{ "Kernel#select", RBP_IO },
	{ "IO", RBP_IO },
};

static const char *leaf_name(const struct rbp_profile *profile, uint32_t stack)
{
	const char *name = rbp_profile_leaf_name(profile, stack);

	return rbp_starts_with(name, "Thread::") ? name + strlen("Thread::") : name;
}

enum rbp_state rbp_wait_refine(const struct rbp_profile *profile, uint32_t stack, enum rbp_state state)
{
	const char *leaf = leaf_name(profile, stack);

	if (state == RBP_IO && rbp_starts_with(leaf, "Ractor"))
		return RBP_WAIT;
	if (state != RBP_SLEEP && state != RBP_WAIT)
		return state;
	/* A ConditionVariable waits by calling its Mutex's sleep. */
	if (strcmp(leaf, "Mutex#sleep") == 0) {
		leaf = leaf_name(profile, rbp_profile_stack_at(profile, stack)->parent);
		state = RBP_SLEEP;
	}
	for (size_t i = 0; i < ARRAY_SIZE(by_method); i++)
		if (rbp_starts_with(leaf, by_method[i].prefix))
			return by_method[i].state;
	return state;
}
