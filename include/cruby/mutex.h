/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * rb_mutex_t (thread_sync.c). It has its owner, then perhaps the owner's thread, then the next Mutex that the same
 * thread holds, and then the queue of those who wait. Patch releases differ in this, so no trait can describe it: each
 * function compares a word with what it could be.
 */
#pragma once
#include "abi/types.h"

/* ec->serial (vm_core.h) follows ec->thread_ptr. In a release without it, that word never equals an owner. */
#define RBP_EC_SERIAL_AFTER_THREAD 8

struct rbp_mutex {
	__u64 owner, words[2];
};

/* The owner is the rb_fiber_t, or the serial of that fiber's ec. In the oldest releases it is a thread instead. */
RBP_INLINE bool rbp_mutex_owner_is_fiber(__u64 owner, __u64 fiber, __u64 serial)
{
	return owner == fiber || owner == serial;
}

/* Given the word after the owner. `thread` holds the Mutex, and `self` is its Thread. */
RBP_INLINE bool rbp_mutex_has_thread(__u64 word, __u64 thread, __u64 self)
{
	return word == thread || word == self;
}

RBP_INLINE __u64 rbp_mutex_next(const struct rbp_mutex *mutex, __u64 thread, __u64 self)
{
	return rbp_mutex_has_thread(mutex->words[0], thread, self) ? mutex->words[1] : mutex->words[0];
}

RBP_INLINE __u32 rbp_mutex_queue_offset(bool has_thread)
{
	return has_thread ? 24 : 16;
}
