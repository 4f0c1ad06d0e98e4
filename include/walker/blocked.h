/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Waits that a Ruby thread's struct does not tell apart. To the VM, native code that blocks is all the same, so the
 * system call says whether it waits for a lock. docs/waits.md lists every way to wait.
 */
#pragma once
#include "walker/walker.h"

enum {
	CALL_FUTEX = RBP_ARM64 ? 98 : 202,
	CALL_FLOCK = RBP_ARM64 ? 32 : 73,
	CALL_FCNTL = RBP_ARM64 ? 25 : 72,
	CALL_SEMOP = RBP_ARM64 ? 193 : 65,
	CALL_SEMTIMEDOP = RBP_ARM64 ? 192 : 220,
	FCNTL_SETLKW = 7,
	FCNTL_OFD_SETLKW = 38,
	FUTEX_OPERATION_MASK = 0x7f,
	FUTEX_OPERATION_WAIT = 0,
	FUTEX_OPERATION_LOCK_PI = 6,
	FUTEX_OPERATION_WAIT_BITSET = 9,
	FUTEX_OPERATION_LOCK_PI2 = 13,
};

#define PTHREAD_COND_BYTES 48
#define OWN_STACK_BYTES 4096

/*
 * glibc's read-write locks and timed mutexes wait with the same futex operation as its condition variables and
 * semaphores. Only the words around the futex tell them apart.
 */
RBP_INLINE bool blocked_is_timed_lock(struct rbp_walker *walker, __u64 futex, __u32 expected)
{
	__u32 words[6];

	if ((expected & ~1U) != 2 || !walker_read(walker, words, sizeof(words), (futex & ~7ULL) - 8))
		return false;
	/* A pthread_rwlock_t has the bit of a writer in __readers, then __writers, two futexes, and padding. */
	if ((words[0] & 2) && !(words[4] | words[5]))
		return true;
	/* A pthread_mutex_t has the futex, a count, the id of its owner, and the number of its users. */
	return !(futex & 7) && expected == 2 && words[4] && !(words[4] >> RBP_PID_BITS) && words[5];
}

/* Nothing identifies a futex as a lock's. But a mutex that has waiters is 2 in glibc, and has its top bit set in musl.
 */
RBP_INLINE bool blocked_is_native_lock(struct rbp_walker *walker, const struct rbp_system_call *call)
{
	__u32 operation = call->arguments[1] & FUTEX_OPERATION_MASK, expected = call->arguments[2];

	if (operation == FUTEX_OPERATION_WAIT_BITSET)
		return blocked_is_timed_lock(walker, call->arguments[0], expected);
	/* musl's condition variables wait for a 2 as well, on the waiter's own stack. */
	if (operation == FUTEX_OPERATION_WAIT)
		return (expected == 2 || expected >> 31) && call->arguments[0] - call->sp >= OWN_STACK_BYTES;
	return operation == FUTEX_OPERATION_LOCK_PI || operation == FUTEX_OPERATION_LOCK_PI2;
}

RBP_INLINE bool blocked_is_file_lock(const struct rbp_system_call *call)
{
	__u32 command = call->arguments[1];

	return call->number == CALL_FLOCK ||
	       (call->number == CALL_FCNTL && (command == FCNTL_SETLKW || command == FCNTL_OFD_SETLKW));
}

RBP_INLINE bool blocked_is_within(__u64 address, __u64 start, __u64 size)
{
	return address - start < size;
}

/*
 * Is the futex one of the VM lock's, or of the barrier at which Ractors wait for a collection? rb_vm_t (vm_core.h) has
 * the lock's mutex and a few words. Then it has either the barrier's condition, or the condition on which an ending
 * process awaits its Ractors and then the scheduler. In the first case each Ractor has a condition of the barrier too,
 * just before its threads (ractor_core.h).
 */
RBP_INLINE bool blocked_is_vm_lock(const struct rbp_walker *walker, __u64 futex)
{
	const struct rbp_walker_layout *layout = &walker->vm.layout;
	__u64 lock = rbp_vm_lock(&walker->vm), threads = rbp_view_ractor(walker) + layout->ractor_threads;
	__u64 scheduler = lock + RBP_MUTEX_BYTES + 16 + PTHREAD_COND_BYTES;

	if (layout->barrier == RBP_BARRIER_IN_SCHEDULER)
		return blocked_is_within(futex, lock, RBP_MUTEX_BYTES) ||
		       blocked_is_within(futex, scheduler, RBP_MUTEX_BYTES + layout->vm_scheduler_size);
	return layout->barrier == RBP_BARRIER_BESIDE_VM_LOCK &&
	       (blocked_is_within(futex, lock, RBP_MUTEX_BYTES + 24 + PTHREAD_COND_BYTES) ||
		blocked_is_within(futex, threads - PTHREAD_COND_BYTES, PTHREAD_COND_BYTES));
}

/* Is it that of the mutex which guards the GVL's fields (thread_pthread.h)? */
RBP_INLINE bool blocked_is_gvl_mutex(const struct rbp_walker *walker, __u64 futex)
{
	__u64 owner = walker->record.view.gvl;
	__u64 mutex = walker->vm.layout.gvl_mutex == RBP_GVL_MUTEX_BEFORE_OWNER ? owner - RBP_MUTEX_BYTES : owner + 8;

	return blocked_is_within(futex, mutex, RBP_MUTEX_BYTES);
}

RBP_INLINE void blocked_on_lock(struct rbp_view *view, enum rbp_lock_kind kind, __u64 awaited)
{
	view->state = RBP_LOCK;
	view->lock = kind;
	view->awaited = awaited;
}

/* For a view of which rbp_view_needs_call() holds, given the system call that its thread is blocked in. */
RBP_INLINE void rbp_blocked_in_call(struct rbp_walker *walker, const struct rbp_system_call *call)
{
	struct rbp_view *view = &walker->record.view;
	bool futex = call->number == CALL_FUTEX;

	if (futex && blocked_is_vm_lock(walker, call->arguments[0]))
		blocked_on_lock(view, RBP_LOCK_VM, walker->vm.address);
	else if (view->state != RBP_IO)
		return;
	else if (futex && blocked_is_gvl_mutex(walker, call->arguments[0]))
		view->state = RBP_GVL_WAIT;
	else if (call->number == CALL_SEMOP || call->number == CALL_SEMTIMEDOP ||
		 (futex && blocked_is_native_lock(walker, call)))
		blocked_on_lock(view, RBP_LOCK_NATIVE, 0);
	else if (futex)
		view->state = RBP_WAIT;
	else if (blocked_is_file_lock(call))
		blocked_on_lock(view, RBP_LOCK_FILE, 0);
}

#define ENSURE_ARGUMENT 24 /* rb_ensure_list_t.entry.data2 */
#define AUTOLOAD_CONST_DATA 24 /* autoload_const.ad */
#define AUTOLOAD_DATA_STATE 8 /* autoload_data_i.state */

/* The start of struct autoload_state, which each thread that needs an autoloaded constant has on its stack. */
struct blocked_autoload {
	__u64 constant, result, thread;
};

/*
 * With RBP_AUTOLOAD_SLEEPS, a wait for another thread's autoload looks like any sleep. But it is inside an rb_ensure()
 * whose argument is the waiter's autoload_state (variable.c). The constant there leads to its autoload_data_i, and
 * that to the state of the thread that loads.
 */
RBP_INLINE void rbp_blocked_in_autoload(struct rbp_walker *walker)
{
	const struct rbp_walker_layout *layout = &walker->vm.layout;
	struct rbp_view *view = &walker->record.view;
	struct blocked_autoload state;

	if (view->state != RBP_WAIT || layout->autoload_wait != RBP_AUTOLOAD_SLEEPS || !walker->thread.ensure)
		return;
	if (!walker_read(walker, &state, sizeof(state), walker_word(walker, walker->thread.ensure + ENSURE_ARGUMENT)) ||
	    state.thread != walker->thread.self)
		return;
	__u64 data =
		walker_word(walker, walker_word(walker, state.constant + AUTOLOAD_CONST_DATA) + layout->data_pointer);

	if (!walker_read(walker, &state, sizeof(state), walker_word(walker, data + AUTOLOAD_DATA_STATE)) ||
	    state.thread == walker->thread.self)
		return;
	__u64 loader = walker_word(walker, state.thread + layout->data_pointer);

	if (walker_word(walker, loader + layout->thread_vm) == walker->vm.address)
		blocked_on_lock(view, RBP_LOCK_AUTOLOAD, loader);
}
