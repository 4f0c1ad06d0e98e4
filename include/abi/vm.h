/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What user space tells the walker of a Ruby process, and what the walker reads of its collector. */
#pragma once
#include "all_features/abi/walk.h"
#include "cruby/layout.h"

/* The collector's counters lie in one block of this size, with profile.count at RBP_GC_COUNT_AT. */
#define RBP_GC_BYTES 144
#define RBP_GC_COUNT_AT 104

enum {
	RBP_VM_STATES = 1 << 0, /* the GVL's fields passed their check */
	RBP_VM_SCAN_QUEUE = 1 << 1, /* no probe sees threads join the GVL's queue: look at it on each tick */
	RBP_VM_SPAWNING = 1 << 2, /* its forks lately only start programs: they get no copy of this */
};

/* A recognised Ruby process: everything that the walker needs. User space writes it; a fork copies it. */
struct rbp_vm {
	__u64 address; /* of rb_vm_t */
	__s64 current; /* from the thread pointer to the word with the thread's ec (3.0+) or th (2.x) */
	__u64 tls_entry; /* if not 0, that counts from the block of TLS at this offset in the thread's table of them */
	__u64 pthread_bytes; /* from a pthread id up to its thread pointer */
	__u64 leader_pointer; /* see rbp_view_spare_pointer() */
	__u64 gc_flags, gc_block; /* addresses */
	__u8 gc_info, gc_minor, gc_time[2]; /* offsets in the block; 0: absent */
	__u32 flags;
	__u32 thread_bytes; /* how much of rb_thread_t to read */
	__u32 handoffs; /* hits of the GVL probe */
	__u32 generation; /* grows when a feature changes its part, so that walkers copy all this again */
	struct rbp_walker_layout layout;
	__u64 generic_ivars; /* before 4.0, the st_table with the ivars of Fibers and the like; 0 until it is needed */
#define RBP_MEMBER_OF(name) struct rbp_##name##_vm name;
	RBP_FEATURES_WITH_ABI_WALK(RBP_MEMBER_OF)
#undef RBP_MEMBER_OF
};

/* The address of vm->ractor.sync.lock (vm_core.h), from 3.0. The Ractor that holds it comes next. */
RBP_INLINE __u64 rbp_vm_lock(const struct rbp_vm *vm)
{
	return vm->address + vm->layout.vm_main_thread + 8;
}

enum {
	RBP_GC_VALID = 1 << 0,
	RBP_GC_ACTIVE = 1 << 1, /* the collector is running now */
	RBP_GC_MARKING = 1 << 2, /* a collection has begun and has yet to decide what dies */
	RBP_GC_SWEEPING = 1 << 3, /* dead objects may still look whole */
	RBP_GC_MAJOR_MASK = 0xff, /* in `info` */
	RBP_GC_MAJOR_NO_REASON = 0x80, /* a bit of that which Ruby does not use */
};

struct rbp_gc {
	__u64 time_ns; /* GC.total_time; 0 where Ruby has none */
	__u32 count, major_count; /* collections begun */
	__u32 info; /* GC.latest_gc_info's flags */
	__u32 flags;
};

/* An object that is alive now cannot be freed until this number grows. */
RBP_INLINE __u32 rbp_gc_epoch(const struct rbp_gc *gc)
{
	return gc->count - !!(gc->flags & RBP_GC_MARKING);
}

/* Likewise for an object of the old generation. */
RBP_INLINE __u32 rbp_gc_old_epoch(const struct rbp_gc *gc)
{
	return gc->major_count - ((gc->flags & RBP_GC_MARKING) && (gc->info & RBP_GC_MAJOR_MASK));
}

/* Do objects keep their addresses at this moment? A major collection's sweep may be compacting. */
RBP_INLINE bool rbp_gc_is_still(const struct rbp_gc *gc)
{
	return gc->flags &&
	       (!(gc->flags & RBP_GC_ACTIVE) || (gc->flags & RBP_GC_MARKING) || !(gc->info & RBP_GC_MAJOR_MASK));
}
