/*
 * Where a Ruby refills its lists of free slots, and where it counts the objects that it has allocated.
 *
 * A probe on each allocation would cost too much, so it goes where the allocator takes the free slots of another page.
 * That code is inlined and has no symbol. It is found by what it does: it reads a page's list, and then clears that and
 * the page's count of free slots.
 */
#pragma once
#include "features/memory/abi/allocator.h"
#include "ruby/vm/ruby.h"

/* Learns and checks the counters. Returns -ENOTSUP if they are not what they should be. */
int rbp_refills_learn_counters(const struct rbp_ruby *ruby, struct rbp_allocator *allocator, struct rbp_error *err);
/* After that: fills in the sites, which are then the binary's refill_sites. Returns -ENOTSUP when in doubt. */
int rbp_refills_learn_sites(const struct rbp_ruby *ruby, struct rbp_allocator *allocator, struct rbp_error *err);
/* Both, to tell before a recording whether it can sample allocations. */
int rbp_refills_check(const struct rbp_ruby *ruby, struct rbp_error *err);
/* Looks for the caches, if they are not yet known. They show only while one holds a page. */
void rbp_refills_learn_caches(const struct rbp_ruby *ruby, struct rbp_allocator *allocator);

/* Raises each count to the VM's own, if that can still be read. */
void rbp_refills_read_counts(const struct rbp_ruby *ruby, const struct rbp_allocator *allocator,
			     __u64 counts[RBP_SLOT_SIZES]);
