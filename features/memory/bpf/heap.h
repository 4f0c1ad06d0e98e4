/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * With --heap: which sampled objects are still alive. Mark bits say so exactly, but only between the end of marking
 * and the sweep, after which a dead object's slot soon holds another. So a probe reads them at that moment.
 */
#pragma once
#include "bpf/feature.h"
#include "features/memory/abi/watch.h"

#define PASS_BATCH 64
#define EVICTION_TRIES 16
#define MAX_LEVEL 31

const volatile bool heap = false;

/* By target. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RBP_WITH_RESERVE(RBP_MAX_WATCHES));
	__type(key, __u64);
	__type(value, struct rbp_watch);
} watches SEC(".maps");

/* Without --heap there is no map, and Linux 5.10 verifies even the steps that nothing calls. */
RBP_INLINE struct rbp_watch *watch_of(__u64 target)
{
	return heap ? bpf_map_lookup_elem(&watches, &target) : 0;
}

enum heap_pass {
	PASS_MINOR,
	PASS_MAJOR,
	PASS_FOLLOW, /* after a compaction */
	PASS_DROP_YOUNG,
	PASS_DROP_ALL,
};

RBP_INLINE struct rbp_watched *watched_at(struct rbp_watch *watch, __u64 index)
{
	RBP_OPAQUE(index);
	return &watch->items[index & (RBP_MAX_WATCHED - 1)];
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
RBP_INLINE void evict_for(struct rbp_watch *watch, struct rbp_watched newcomer)
{
	struct rbp_watched *item = watch->items;

	for (int i = 0; i < EVICTION_TRIES; i++) {
		watch->level += !(watch->hand % RBP_MAX_WATCHED) && watch->level < MAX_LEVEL;
		item = watched_at(watch, watch->hand++);
		if (item->level >= watch->level)
			continue;
		if (!one_in_power_of_two(watch->level - item->level)) {
			*item = newcomer;
			return;
		}
		item->level = watch->level;
	}
	if (one_in_power_of_two(1))
		*item = newcomer;
	item->level++;
}

RBP_INLINE void heap_fork(__u64 parent, __u64 child)
{
	const struct rbp_watch *watch = watch_of(parent);

	if (watch)
		bpf_map_update_elem(&watches, &child, watch, BPF_NOEXIST);
}

RBP_INLINE __u64 user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

RBP_INLINE __u64 page_of(const struct rbp_watch *watch, __u64 object)
{
	return user_word(rbp_page_body(&watch->pages, object));
}

RBP_INLINE bool has_bit(const struct rbp_watch *watch, __u64 bitmap, __u64 object)
{
	__u32 bit = rbp_page_bit(&watch->pages, object);

	return user_word(bitmap + 8 * (bit / 64)) >> (bit % 64) & 1;
}

RBP_INLINE void follow_move(struct rbp_watch *watch, struct rbp_watched *item)
{
	if ((user_word(item->object) & RBP_T_MASK) != RBP_T_MOVED)
		return;
	item->object = user_word(item->object + 16);
	watch->followed++;
}

RBP_INLINE bool is_kept(struct rbp_watch *watch, struct rbp_watched *item, enum heap_pass pass)
{
	if (pass == PASS_FOLLOW)
		follow_move(watch, item);
	if (pass == PASS_FOLLOW || (item->old && (pass == PASS_MINOR || pass == PASS_DROP_YOUNG)))
		return true;
	__u64 page = pass == PASS_MINOR || pass == PASS_MAJOR ? page_of(watch, item->object) : 0;

	if (!page) {
		watch->dropped += item->survived;
		watch->dropped_new += !item->survived;
		return false;
	}
	if (!has_bit(watch, page + watch->pages.mark_bits, item->object))
		return false;
	item->survived = true;
	item->old = has_bit(watch, page + watch->pages.old_bits, item->object);
	return true;
}

/* Returns whether the pass has more to do. */
RBP_STEP int rbp_heap_step(__u64 target, __u32 pass)
{
	struct rbp_watch *watch = watch_of(target);

	if (!watch || watch->cursor >= watch->count)
		return false;
	struct rbp_watched *item = watched_at(watch, watch->cursor);

	if (is_kept(watch, item, pass)) {
		watch->cursor++;
	} else {
		*item = *watched_at(watch, watch->count - 1);
		watch->count--;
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
	struct rbp_watch *watch = watch_of(target);

	if (!watch)
		return 0;
	watch->cursor = 0;
	for (int i = 0; i < RBP_MAX_WATCHED / PASS_BATCH; i++)
		if (!rbp_heap_steps(target, pass))
			break;
	return 0;
}

RBP_INLINE void drop_unjudged(struct rbp_watch *watch, __u64 target, const struct rbp_collections *now, bool all)
{
	bool compacted = now->compactions != watch->seen.compactions;

	watch->dropped_in_compactions += compacted ? watch->count : 0;
	rbp_heap_pass(target, all || compacted ? PASS_DROP_ALL : PASS_DROP_YOUNG);
}

/* Collections that came before the probe was in cannot have freed an object that is yet to be sampled. */
RBP_INLINE void catch_up(struct rbp_watch *watch, __u64 target, const struct rbp_gc *gc)
{
	__u32 missed = rbp_gc_epoch(gc) - (__u32)(watch->seen.minor + watch->seen.major);
	struct rbp_collections now = { .minor = rbp_gc_epoch(gc) - rbp_gc_old_epoch(gc),
				       .major = rbp_gc_old_epoch(gc) };

	if (!gc->flags || !missed)
		return;
	if (watch->has_compaction)
		now.compactions =
			user_word(watch->collections + __builtin_offsetof(struct rbp_collections, compactions));
	drop_unjudged(watch, target, &now, now.major != watch->seen.major);
	watch->unseen += missed;
	watch->seen = now;
}

/* For each sampled allocation. Ruby lets one thread at a time take a page, and none while it collects. */
RBP_INLINE void heap_watch(__u64 target, __u64 object, __u64 id, const struct rbp_gc *gc)
{
	struct rbp_watch *watch = watch_of(target);

	if (!watch)
		return;
	catch_up(watch, target, gc);
	struct rbp_watched item = { .id = id, .object = object, .level = watch->level };

	if (one_in_power_of_two(watch->level)) {
		if (watch->count < RBP_MAX_WATCHED)
			*watched_at(watch, watch->count++) = item;
		else
			evict_for(watch, item);
	}
	watch->first_id = watch->first_id ? watch->first_id : id;
	watch->last_id = id;
}

RBP_INLINE void read_marks(struct rbp_watch *watch, __u64 target, const struct rbp_collections *now)
{
	__u64 majors = now->major - watch->seen.major, missed = now->minor - watch->seen.minor + majors - 1;
	__u64 root = user_word(watch->root);
	bool marked = has_bit(watch, page_of(watch, root) + watch->pages.mark_bits, root);

	watch->unseen += missed + !marked;
	/* Which of several collections was the major one is not known. */
	if (!marked || missed || now->compactions != watch->seen.compactions)
		drop_unjudged(watch, target, now, !marked || majors);
	else
		rbp_heap_pass(target, majors ? PASS_MAJOR : PASS_MINOR);
	if (majors)
		watch->last_major = now->minor + now->major;
	if (watch->level && watch->count < RBP_MAX_WATCHED / 4)
		watch->level--;
}

/* Where a sweep is about to begin, and where a compaction has just been counted. */
SEC("uprobe")
int on_sweep_start(struct pt_regs *ctx)
{
	const struct rbp_thread *thread = find_thread(current_task());
	__u64 target = thread ? thread->target : 0, start = bpf_ktime_get_ns();
	struct rbp_watch *watch = watch_of(target);
	struct rbp_collections now;

	/* The mode is in the low bits: 2 for sweeping, 3 for compacting. */
	if (!watch || !(user_word(watch->gc_flags) & 2) ||
	    bpf_probe_read_user(&now, sizeof(now), (const void *)watch->collections))
		return 0;
	if (!watch->has_compaction)
		now.compactions = 0;
	if (now.minor != watch->seen.minor || now.major != watch->seen.major)
		read_marks(watch, target, &now);
	else if (now.compactions != watch->seen.compactions)
		rbp_heap_pass(target, PASS_FOLLOW);
	watch->seen = now;
	watch->judged_ns = start;
	watch->hits++;
	watch->busy_ns += bpf_ktime_get_ns() - start;
	COUNT(probe_hits, 1);
	count_time_since(start);
	return 0;
}
