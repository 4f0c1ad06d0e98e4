/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * With --heap: which sampled objects are still alive. Mark bits say so exactly, but only between the end of marking
 * and the sweep, after which a dead object's slot soon holds another. So a probe reads them at that moment.
 */
#pragma once
#include "bpf/feature.h"
#include "features/memory/abi/tracker.h"

#define PASS_BATCH 64
#define EVICTION_TRIES 16
#define MAX_LEVEL 31

const volatile bool heap = false;

/* By target. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RBP_WITH_RESERVE(RBP_MAX_TRACKERS));
	__type(key, __u64);
	__type(value, struct rbp_tracker);
} trackers SEC(".maps");

/* Without --heap there is no map, and Linux 5.10 verifies even the steps that nothing calls. */
RBP_INLINE struct rbp_tracker *tracker_of(__u64 target)
{
	return heap ? bpf_map_lookup_elem(&trackers, &target) : 0;
}

enum heap_pass {
	PASS_MINOR,
	PASS_MAJOR,
	PASS_FOLLOW, /* after a compaction */
	PASS_DROP_YOUNG,
	PASS_DROP_ALL,
};

RBP_INLINE struct rbp_tracked *tracked_at(struct rbp_tracker *tracker, __u64 index)
{
	RBP_OPAQUE(index);
	return &tracker->items[index & (RBP_MAX_TRACKED - 1)];
}

RBP_INLINE bool one_in_power_of_two(__u32 level)
{
	return !(bpf_get_prandom_u32() & ((1U << (level & MAX_LEVEL)) - 1));
}

/*
 * Finds a place in a full table without biasing any sum. An object of level L was kept with a chance of one in 2^L, and
 * counts 2^L times. The hand goes round the table and raises each object to the table's level: it either keeps its
 * place and counts double, or gives it to the newcomer. Each round raises the table's level by one.
 */
RBP_INLINE void evict_for(struct rbp_tracker *tracker, struct rbp_tracked newcomer)
{
	struct rbp_tracked *item = tracker->items;

	for (int i = 0; i < EVICTION_TRIES; i++) {
		tracker->level += !(tracker->hand % RBP_MAX_TRACKED) && tracker->level < MAX_LEVEL;
		item = tracked_at(tracker, tracker->hand++);
		if (item->level >= tracker->level)
			continue;
		if (!one_in_power_of_two(tracker->level - item->level)) {
			*item = newcomer;
			return;
		}
		item->level = tracker->level;
	}
	if (one_in_power_of_two(1))
		*item = newcomer;
	item->level++;
}

RBP_INLINE void heap_fork(__u64 parent, __u64 child)
{
	const struct rbp_tracker *tracker = tracker_of(parent);

	if (tracker)
		bpf_map_update_elem(&trackers, &child, tracker, BPF_NOEXIST);
}

RBP_INLINE __u64 page_of(const struct rbp_tracker *tracker, __u64 object)
{
	return user_word(rbp_page_body(&tracker->pages, object));
}

RBP_INLINE bool has_bit(const struct rbp_tracker *tracker, __u64 bitmap, __u64 object)
{
	__u32 bit = rbp_page_bit(&tracker->pages, object);

	return user_word(bitmap + 8 * (bit / 64)) >> (bit % 64) & 1;
}

RBP_INLINE void follow_move(struct rbp_tracker *tracker, struct rbp_tracked *item)
{
	if ((user_word(item->object) & RBP_T_MASK) != RBP_T_MOVED)
		return;
	item->object = user_word(item->object + 16);
	tracker->followed++;
}

RBP_INLINE bool is_kept(struct rbp_tracker *tracker, struct rbp_tracked *item, enum heap_pass pass)
{
	if (pass == PASS_FOLLOW)
		follow_move(tracker, item);
	if (pass == PASS_FOLLOW || (item->old && (pass == PASS_MINOR || pass == PASS_DROP_YOUNG)))
		return true;
	__u64 page = pass == PASS_MINOR || pass == PASS_MAJOR ? page_of(tracker, item->object) : 0;

	if (!page) {
		tracker->dropped += item->survived;
		tracker->dropped_new += !item->survived;
		return false;
	}
	if (!has_bit(tracker, page + tracker->pages.mark_bits, item->object))
		return false;
	item->survived = true;
	item->old = has_bit(tracker, page + tracker->pages.old_bits, item->object);
	return true;
}

/* Returns whether the pass has more to do. */
RBP_STEP int rbp_heap_step(__u64 target, __u32 pass)
{
	struct rbp_tracker *tracker = tracker_of(target);

	if (!tracker || tracker->cursor >= tracker->count)
		return false;
	struct rbp_tracked *item = tracked_at(tracker, tracker->cursor);

	if (is_kept(tracker, item, pass)) {
		tracker->cursor++;
	} else {
		*item = *tracked_at(tracker, tracker->count - 1);
		tracker->count--;
	}
	return true;
}

RBP_STEP int rbp_heap_steps(__u64 target, __u32 pass)
{
	for (int i = 0; i < PASS_BATCH; i++)
		if (!rbp_heap_step(target, pass))
			return false;
	return true;
}

RBP_STEP int rbp_heap_pass(__u64 target, __u32 pass)
{
	struct rbp_tracker *tracker = tracker_of(target);

	if (!tracker)
		return 0;
	tracker->cursor = 0;
	for (int i = 0; i < RBP_MAX_TRACKED / PASS_BATCH; i++)
		if (!rbp_heap_steps(target, pass))
			break;
	return 0;
}

RBP_INLINE void drop_unjudged(struct rbp_tracker *tracker, __u64 target, const struct rbp_collections *now, bool all)
{
	bool compacted = now->compactions != tracker->seen.compactions;

	tracker->dropped_in_compactions += compacted ? tracker->count : 0;
	rbp_heap_pass(target, all || compacted ? PASS_DROP_ALL : PASS_DROP_YOUNG);
}

/* Collections that came before the probe was in cannot have freed an object that is yet to be sampled. */
RBP_INLINE void catch_up(struct rbp_tracker *tracker, __u64 target, const struct rbp_gc *gc)
{
	__u32 missed = rbp_gc_epoch(gc) - (__u32)(tracker->seen.minor + tracker->seen.major);
	struct rbp_collections now = { .minor = rbp_gc_epoch(gc) - rbp_gc_old_epoch(gc),
				       .major = rbp_gc_old_epoch(gc) };

	if (!gc->flags || !missed)
		return;
	if (tracker->has_compaction)
		now.compactions =
			user_word(tracker->collections + __builtin_offsetof(struct rbp_collections, compactions));
	drop_unjudged(tracker, target, &now, now.major != tracker->seen.major);
	tracker->unseen += missed;
	tracker->seen = now;
}

/* For each sampled allocation. Ruby lets one thread at a time take a page, and none while it collects. */
RBP_INLINE void heap_track(__u64 target, __u64 object, __u64 id, const struct rbp_gc *gc)
{
	struct rbp_tracker *tracker = tracker_of(target);

	if (!tracker)
		return;
	catch_up(tracker, target, gc);
	struct rbp_tracked item = { .id = id, .object = object, .level = tracker->level };

	if (one_in_power_of_two(tracker->level)) {
		if (tracker->count < RBP_MAX_TRACKED)
			*tracked_at(tracker, tracker->count++) = item;
		else
			evict_for(tracker, item);
	}
	tracker->first_id = tracker->first_id ? tracker->first_id : id;
	tracker->last_id = id;
}

RBP_INLINE void read_marks(struct rbp_tracker *tracker, __u64 target, const struct rbp_collections *now)
{
	__u64 majors = now->major - tracker->seen.major, missed = now->minor - tracker->seen.minor + majors - 1;
	__u64 root = user_word(tracker->root);
	bool marked = has_bit(tracker, page_of(tracker, root) + tracker->pages.mark_bits, root);

	tracker->unseen += missed + !marked;
	/* Which of several collections was the major one is not known. */
	if (!marked || missed || now->compactions != tracker->seen.compactions)
		drop_unjudged(tracker, target, now, !marked || majors);
	else
		rbp_heap_pass(target, majors ? PASS_MAJOR : PASS_MINOR);
	if (majors)
		tracker->last_major = now->minor + now->major;
	if (tracker->level && tracker->count < RBP_MAX_TRACKED / 4)
		tracker->level--;
}

/* Where a sweep is about to begin, and where a compaction has just been counted. */
SEC("uprobe")
int on_sweep_start(struct pt_regs *ctx)
{
	const struct rbp_thread *thread = find_thread(current_task());
	__u64 target = thread ? thread->target : 0, start = bpf_ktime_get_ns();
	struct rbp_tracker *tracker = tracker_of(target);
	struct rbp_collections now;

	/* The mode is in the low bits: 2 for sweeping, 3 for compacting. */
	if (!tracker || !(user_word(tracker->gc_flags) & 2) ||
	    bpf_probe_read_user(&now, sizeof(now), (const void *)tracker->collections))
		return 0;
	if (!tracker->has_compaction)
		now.compactions = 0;
	if (now.minor != tracker->seen.minor || now.major != tracker->seen.major)
		read_marks(tracker, target, &now);
	else if (now.compactions != tracker->seen.compactions)
		rbp_heap_pass(target, PASS_FOLLOW);
	tracker->seen = now;
	tracker->judged_ns = start;
	tracker->hits++;
	tracker->busy_ns += bpf_ktime_get_ns() - start;
	COUNT(probe_hits, 1);
	count_time_since(start);
	return 0;
}
