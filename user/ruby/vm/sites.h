/*
 * Where in a Ruby binary the probes go. Most builds are stripped, and the functions are inlined anyway, so each place
 * is found by what the code there does: which fields it writes, and in what order. A search may find nothing. Processes
 * of one binary share the result.
 */
#pragma once
#include "ruby/vm/ruby.h"

/* Hit once for each collection, on the thread that starts it, when its count and reason have been stored. */
const struct rbp_sites *rbp_sites_gc(const struct rbp_ruby *ruby);
/* Hit when a thread puts another, its first argument, in the GVL's queue. Searched for only where it is needed. */
const struct rbp_sites *rbp_sites_handoff(const struct rbp_ruby *ruby);

/* Does this Ruby queue threads for the GVL without waking them, so that the scheduler alone misses those waits? */
bool rbp_sites_handoff_needed(const struct rbp_ruby *ruby);
/* Where a sweep is about to begin and, with RBP_COMPACTION_FOLLOWED, where a compaction has just moved its objects. */
const struct rbp_sites *rbp_sites_gc_sweep(const struct rbp_ruby *ruby);
