#include "profile/waits.h"

#include "support.h"

#define CONDITION "Thread::ConditionVariable#wait;Thread::Mutex#sleep"

TEST(the_method_tells_waits_apart)
{
	static const struct {
		const char *stack;
		enum rbp_state seen, state;
	} cases[] = {
		{ "<main>;Kernel#sleep", RBP_SLEEP, RBP_SLEEP },
		{ "<main>;Kernel#sleep", RBP_WAIT, RBP_SLEEP },
		{ "<main>;Thread::Queue#pop", RBP_SLEEP, RBP_WAIT },
		{ "<main>;Thread::SizedQueue#push", RBP_SLEEP, RBP_WAIT },
		{ "<main>;Thread#join", RBP_SLEEP, RBP_WAIT },
		{ "<main>;Thread::ConditionVariable#wait;Thread::Mutex#sleep", RBP_SLEEP, RBP_WAIT },
		{ "<main>;Thread::ConditionVariable#wait;Mutex#sleep", RBP_WAIT, RBP_WAIT },
		{ "<main>;Monitor#wait_for_cond;Thread::Mutex#sleep", RBP_SLEEP, RBP_WAIT },
		{ "<main>;Thread::Mutex#sleep", RBP_WAIT, RBP_SLEEP },
		{ "Thread::Mutex#sleep", RBP_WAIT, RBP_SLEEP },
		{ "<main>;Process.wait", RBP_SLEEP, RBP_IO },
		{ "<main>;Kernel#system", RBP_WAIT, RBP_IO },
		{ "<main>;IO.select", RBP_SLEEP, RBP_IO },
		{ "<main>;Ractor#take", RBP_IO, RBP_WAIT },
		{ "<main>;Native#nap", RBP_SLEEP, RBP_SLEEP },
		{ "<main>;Addrinfo.getaddrinfo", RBP_WAIT, RBP_IO },
		{ "<main>;File#flock", RBP_SLEEP, RBP_LOCK },
		{ "[no Ruby frames]", RBP_SLEEP, RBP_IO },
		/* Locks that are written in Ruby. */
		{ "<main>;Gate#read_lock;Monitor#synchronize;block in Gate#read_lock;" CONDITION, RBP_WAIT, RBP_LOCK },
		{ "<main>;ShareLock#start_sharing;ShareLock#wait_for;Cond#wait_while;" CONDITION, RBP_SLEEP, RBP_LOCK },
		{ "<main>;Semaphore#acquire;Thread::Queue#pop", RBP_WAIT, RBP_LOCK },
		{ "<main>;RedisLock#lock;Kernel#sleep", RBP_SLEEP, RBP_LOCK },
		{ "<main>;Latch#synchronize;Thread::Queue#pop", RBP_WAIT, RBP_LOCK },
		{ "<main>;Gate#enter;Mutex#synchronize;block in Gate#enter;" CONDITION, RBP_WAIT, RBP_LOCK },
		/* And what is no wait for one, though a lock is near. */
		{ "<main>;Jobs#pop;Jobs#with_lock;Mutex#synchronize;block in Jobs#pop;" CONDITION, RBP_WAIT, RBP_WAIT },
		{ "<main>;Latch#synchronize;block in <main>;Jobs#pop;Thread::Queue#pop", RBP_WAIT, RBP_WAIT },
		{ "<main>;Clock#blocking_pop;MutexLockableObject#ns_wait;" CONDITION, RBP_WAIT, RBP_WAIT },
		{ "<main>;Owner#hold_lock;Mutex#synchronize;block in Owner#hold_lock;Kernel#sleep", RBP_SLEEP,
		  RBP_SLEEP },
		{ "<main>;FileLock#lock;Mutex#synchronize;block in <main>;Kernel#sleep", RBP_SLEEP, RBP_SLEEP },
		/* What the VM is sure of stands, whatever the method. */
		{ "<main>;Kernel#sleep", RBP_GVL_WAIT, RBP_GVL_WAIT },
		{ "<main>;Thread::Queue#pop", RBP_RUNNABLE, RBP_RUNNABLE },
		{ "<main>;IO#write", RBP_LOCK, RBP_LOCK },
		{ "<main>;Kernel#sleep", RBP_UNKNOWN, RBP_UNKNOWN },
	};
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		enum rbp_state refined = rbp_wait_refine(profile, stack_of(profile, cases[i].stack), cases[i].seen);

		EXPECT(refined == cases[i].state, "%s in state %d: got %d", cases[i].stack, cases[i].seen, refined);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_method_tells_waits_apart),
	};

	return cmocka_run_group_tests_name("waits", tests, NULL, NULL);
}
