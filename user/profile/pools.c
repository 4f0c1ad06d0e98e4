#include "profile/pools.h"

#include "profile/names.h"

/* Between a pool's method and the leaf of its wait are at most the layers of a condition variable. */
#define WAIT_FRAMES 6
/* And between the gem's `checkout` and that method, its blocks and what yields to them. */
#define CHECKOUT_FRAMES 10

const char *const rbp_pool_library_names[RBP_POOL_LIBRARIES] = {
	[RBP_NO_POOL] = "",
	[RBP_POOL_OF_ACTIVE_RECORD] = "ActiveRecord",
	[RBP_POOL_OF_GEM] = "connection_pool",
	[RBP_POOL_OF_SEQUEL] = "Sequel",
};

/* The methods that wait, by the start of their class and by their end. */
static const struct {
	const char *start, *end;
	enum rbp_pool_library library;
} waiters[] = {
	{ "ActiveRecord::ConnectionAdapters::ConnectionPool::", "Queue#wait_poll", RBP_POOL_OF_ACTIVE_RECORD },
	{ "ConnectionPool::", "TimedStack#pop", RBP_POOL_OF_GEM },
	{ "Sequel::", "ConnectionPool#acquire", RBP_POOL_OF_SEQUEL },
	{ "Sequel::", "ConnectionPool#acquire_available", RBP_POOL_OF_SEQUEL },
	{ "Sequel::", "ConnectionPool#wait_until_available", RBP_POOL_OF_SEQUEL },
};

enum rbp_pool_library rbp_pool_library_of(const char *label)
{
	size_t length = strcspn(label, " ");

	for (enum rbp_pool_library library = RBP_NO_POOL + 1; library < RBP_POOL_LIBRARIES; library++)
		if (strlen(rbp_pool_library_names[library]) == length &&
		    rbp_starts_with(label, rbp_pool_library_names[library]))
			return library;
	return RBP_NO_POOL;
}

/* Is this a frame of a condition variable, or of a Queue that is being emptied? */
static bool only_waits(const char *name)
{
	static const char *const ends[] = {
		"Mutex#sleep",		 "ConditionVariable#wait", "Monitor#wait",
		"Monitor#wait_for_cond", "Thread::Queue#pop",	   "Thread.handle_interrupt"
	};

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		if (rbp_ends_with(name, ends[i]))
			return true;
	return false;
}

/* Sidekiq's scheduler sleeps by waiting on a TimedStack that is no pool's. */
static bool is_in_checkout(const struct rbp_profile *profile, uint32_t stack)
{
	for (int i = 0; stack && i < CHECKOUT_FRAMES; stack = rbp_profile_stack_at(profile, stack)->parent, i++)
		if (rbp_ends_with(rbp_profile_leaf_name(profile, stack), "#checkout"))
			return true;
	return false;
}

/* A pool's methods also call the code that connects, whose waits are not for the pool. */
enum rbp_pool_library rbp_pool_awaited(const struct rbp_profile *profile, uint32_t stack)
{
	const char *name = "";
	int depth = 0;

	for (; stack && depth < WAIT_FRAMES; stack = rbp_profile_stack_at(profile, stack)->parent, depth++) {
		name = rbp_name_without_block(rbp_profile_leaf_name(profile, stack));
		if (!only_waits(name))
			break;
	}
	for (size_t i = 0; depth && i < ARRAY_SIZE(waiters); i++)
		if (rbp_starts_with(name, waiters[i].start) && rbp_ends_with(name, waiters[i].end) &&
		    (waiters[i].library != RBP_POOL_OF_GEM || is_in_checkout(profile, stack)))
			return waiters[i].library;
	return RBP_NO_POOL;
}
