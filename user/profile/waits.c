#include "profile/waits.h"

#include <string.h>

#include "profile/names.h"
#include "profile/pools.h"

/* A lock that is written in Ruby waits within this many methods of the one that takes it. */
#define LOCK_METHODS 5
/* Frames between a block and its method, such as those of `synchronize` and `loop`. */
#define MAX_YIELDERS 12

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
	{ "PTY", RBP_IO },
	{ "File#flock", RBP_LOCK },
	/* From 3.3 a name is looked up on a thread of its own, while the caller waits on a native condition. */
	{ "Addrinfo", RBP_IO },
	{ "Socket", RBP_IO },
	{ "BasicSocket", RBP_IO },
	{ "IPSocket", RBP_IO },
	{ "TCP", RBP_IO },
	{ "UDP", RBP_IO },
};

static const char *leaf_name(const struct rbp_profile *profile, uint32_t stack)
{
	const char *name = rbp_profile_leaf_name(profile, stack);

	return rbp_starts_with(name, "Thread::") ? name + strlen("Thread::") : name;
}

static uint32_t caller_of(const struct rbp_profile *profile, uint32_t stack)
{
	return rbp_profile_stack_at(profile, stack)->parent;
}

static const char *method_name(const struct rbp_profile *profile, uint32_t stack)
{
	return rbp_name_without_block(rbp_profile_leaf_name(profile, stack));
}

uint32_t rbp_wait_method_of(const struct rbp_profile *profile, uint32_t stack)
{
	const char *method = method_name(profile, stack);
	uint32_t at = stack;

	for (int i = 0; i < MAX_YIELDERS && at && rbp_starts_with(rbp_profile_leaf_name(profile, stack), "block ");
	     i++) {
		at = caller_of(profile, at);
		if (at && strcmp(method_name(profile, at), method) == 0)
			stack = at;
	}
	return stack;
}

uint32_t rbp_wait_condition(const struct rbp_profile *profile, uint32_t stack)
{
	/* A ConditionVariable waits by calling its Mutex's sleep. */
	if (strcmp(leaf_name(profile, stack), "Mutex#sleep") == 0)
		stack = caller_of(profile, stack);
	const char *name = leaf_name(profile, stack);

	return rbp_starts_with(name, "ConditionVariable#") || rbp_starts_with(name, "Monitor#wait") ? stack : 0;
}

static const char *without_class(const char *name)
{
	size_t owner = strcspn(name, "#.");

	return name[owner] ? name + owner + 1 : name;
}

bool rbp_method_has_word(const char *name, const char *word)
{
	name = without_class(name);
	for (const char *at = name; (at = strstr(at, word)); at++)
		if ((at == name || at[-1] == '_') && strchr("_!?", at[strlen(word)]))
			return true;
	return false;
}

static bool names_lock_class(const char *name, size_t length)
{
	static const char *const ends[] = { "Lock", "Interlock", "Spinlock", "Semaphore", "Mutex", "Sync_m" };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		if (length >= strlen(ends[i]) && rbp_starts_with(name + length - strlen(ends[i]), ends[i]))
			return true;
	return false;
}

/*
 * A lock that is built on a ConditionVariable shows in the name of its class or of its method. One that is built on a
 * Queue or a sleep must show in both, since whoever holds a lock may do either for reasons of their own.
 */
static bool names_lock(const char *name, bool on_condition)
{
	size_t owner = strcspn(name, "#.");
	const char *method = without_class(name);
	bool takes = rbp_method_has_word(name, "lock") || strcmp(method, "acquire") == 0 ||
		     rbp_starts_with(method, "try_acquire");

	if (on_condition)
		return takes || names_lock_class(name, owner);
	return names_lock_class(name, owner) &&
	       (takes || rbp_method_has_word(name, "acquire") || rbp_method_has_word(name, "wait"));
}

/* Any method may run inside a `synchronize`, but one of that name which itself waits for a token is the lock. */
static bool waits_as_lock(const char *name, bool on_condition, const char *leaf)
{
	const char *method = without_class(name);

	return (on_condition || rbp_starts_with(leaf, "Queue#pop") || rbp_starts_with(leaf, "SizedQueue#")) &&
	       (strcmp(method, "synchronize") == 0 || strcmp(method, "enter") == 0 || strcmp(method, "acquire") == 0 ||
		rbp_starts_with(method, "exclusive") || rbp_method_has_word(name, "lock"));
}

uint32_t rbp_wait_lock_caller(const struct rbp_profile *profile, uint32_t stack)
{
	uint32_t condition = rbp_wait_condition(profile, stack), at = caller_of(profile, condition ? condition : stack);
	uint32_t lock = 0;

	for (int left = LOCK_METHODS; at && left; at = caller_of(profile, at), left--) {
		const char *name = method_name(profile, at);
		bool is_lock = names_lock(name, condition) ||
			       (left == LOCK_METHODS && waits_as_lock(name, condition, leaf_name(profile, stack)));

		at = rbp_wait_method_of(profile, at);
		if (is_lock)
			lock = at;
		else if (lock)
			break;
	}
	return lock && caller_of(profile, lock) ? caller_of(profile, lock) : lock;
}

static enum rbp_state by_leaf(const struct rbp_profile *profile, uint32_t stack, enum rbp_state state)
{
	const char *leaf = leaf_name(profile, stack);

	if (rbp_wait_condition(profile, stack))
		return RBP_WAIT;
	if (strcmp(leaf, "Mutex#sleep") == 0)
		return RBP_SLEEP;
	/* Up to 3.2, the thread of Process.detach. */
	if (state == RBP_SLEEP && strcmp(leaf, RBP_FRAME_NO_RUBY) == 0)
		return RBP_IO;
	for (size_t i = 0; i < ARRAY_SIZE(by_method); i++)
		if (rbp_starts_with(leaf, by_method[i].prefix))
			return by_method[i].state;
	return state;
}

enum rbp_state rbp_wait_refine(const struct rbp_profile *profile, uint32_t stack, enum rbp_state state)
{
	if (state == RBP_IO && rbp_starts_with(leaf_name(profile, stack), "Ractor"))
		return RBP_WAIT;
	if (state != RBP_SLEEP && state != RBP_WAIT)
		return state;
	if (rbp_pool_awaited(profile, stack))
		return RBP_LOCK;
	state = by_leaf(profile, stack, state);
	return state != RBP_IO && rbp_wait_lock_caller(profile, stack) ? RBP_LOCK : state;
}
