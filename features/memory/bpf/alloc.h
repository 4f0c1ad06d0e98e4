/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * With --alloc: the probes that sample objects.
 *
 * A probe at every allocation would be far too slow, so on_refill sits where the allocator takes a new page, once for
 * some hundreds of objects. Some refills are chosen for a walk. The page of such a sample stays "open" until its cache
 * takes the next one or a collection begins, and then a few of its slots are read to learn what it was filled with.
 *
 * A loop can keep step with the pages, so that every refill falls on the same one of its lines. User space then starts
 * a "run": a watchpoint (on_object) that has some hundreds of successive objects walked, and so shows the whole loop.
 */
#pragma once
#include "features/memory/bpf/heap.h"
#include "features/memory/bpf/window.h"

#define MAX_SINGLETON_STEPS 8
#define CLEAR_OF_GC 64 /* objects of one size, after which a refill is taken to fall anywhere */
#define RAREST_WALK 4096 /* at least one refill in this many is sampled */
#define WALK_CREDIT_NS 4000000000ULL /* of the walks' share, which a short recording needs at once */
#define PARALLEL_NS 1000000000ULL
#define GC_BY_NEWOBJ 0x100
#define RUN_PAGE RBP_OPEN_PAGES

/* Both by target. User space sets their sizes. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct rbp_allocator);
} allocators SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct rbp_alloc_state);
} alloc_states SEC(".maps");

RBP_INLINE const struct rbp_allocator *allocator_of(const struct rbp_walker *walker)
{
	return bpf_map_lookup_elem(&allocators, &walker->record.header.target);
}

RBP_INLINE struct rbp_alloc_state *alloc_state_of(const struct rbp_walker *walker)
{
	return bpf_map_lookup_elem(&alloc_states, &walker->record.header.target);
}

RBP_INLINE void read_contents(struct rbp_walker *walker, __u64 object, __u32 super, struct rbp_contents_record *record)
{
	struct rbp_class_head head;

	walker_read(walker, &record->slot, sizeof(record->slot), object);
	if ((record->slot.flags & RBP_T_MASK) == RBP_T_HASH)
		record->table = walker_word(walker, rbp_hash_table_at(&walker->vm.layout, object, &record->slot));
	record->klass = record->slot.class;
	/* A singleton class dies with its object, perhaps before user space looks. */
#pragma unroll
	for (int i = 0; i < MAX_SINGLETON_STEPS && walker_read(walker, &head, sizeof(head), record->klass); i++) {
		__u64 type = head.flags & RBP_T_MASK;

		if (type != RBP_T_ICLASS && (type != RBP_T_CLASS || !(head.flags & walker->vm.layout.flag_singleton))) {
			record->class_identity = rbp_class_identity(&head);
			break;
		}
		record->klass = walker_word(walker, record->klass + super);
	}
}

RBP_STEP int rbp_class_key_at(__u64 body, __u64 offset, __u64 imemo_mask)
{
	__u64 words[2] = { 0 };

	if (offset)
		bpf_probe_read_user(words, sizeof(words), (const void *)(body + offset));
	return (int)rbp_class_key(words[0], words[1], imemo_mask);
}

/* Sends what a sampled page holds now. No collection has freed any of that while the epoch is the same. */
RBP_STEP int rbp_close_page(rbp_walker_ref ref, __u64 index)
{
	struct rbp_walker *walker = walker_at(ref);
	const struct rbp_allocator *allocator = walker ? allocator_of(walker) : 0;
	struct rbp_alloc_state *state = allocator ? alloc_state_of(walker) : 0;
	struct rbp_contents_record record;
	__u64 filled = 0;

	RBP_OPAQUE(index);
	if (!state || index > RUN_PAGE || !state->pages[index].time_ns)
		return 0;
	struct rbp_open_page *page = &state->pages[index];

	__builtin_memset(&record, 0, sizeof(record));
	record.header = process_header(RBP_RECORD_CONTENTS, 0, walker->record.header.target, page->time_ns);
	page->time_ns = 0;
	if (walker->record.gc.flags && rbp_gc_epoch(&walker->record.gc) == page->epoch) {
		record.is_read = true;
#pragma unroll
		for (int i = 0; i < RBP_CHECKED_SLOTS; i++) {
			record.checked[i] = rbp_class_key_at(page->object & -(__u64)allocator->page_bytes,
							     page->checked.offsets[i], walker->vm.layout.imemo_mask);
			filled += record.checked[i] & 1;
		}
		state->totals.pages += index != RUN_PAGE;
		state->totals.page_objects += filled * page->slots / RBP_CHECKED_SLOTS;
		read_contents(walker, page->object, allocator->class_super, &record);
	}
	emit(&record, sizeof(record), false);
	return 0;
}

RBP_INLINE __u64 read_count(struct rbp_walker *walker, const struct rbp_allocator *allocator,
			    struct rbp_alloc_state *state, __u32 counter)
{
	__u64 count = walker_word(walker, allocator->counters + (__u64)counter * allocator->counter_stride);

	RBP_OPAQUE(counter);
	if (counter >= RBP_SLOT_SIZES)
		return 0;
	if (rbp_count_follows(state->totals.counts[counter], count))
		state->totals.counts[counter] = count;
	return state->totals.counts[counter];
}

RBP_INLINE void read_counts(struct rbp_walker *walker, const struct rbp_allocator *allocator,
			    struct rbp_alloc_state *state)
{
#pragma unroll
	for (__u32 i = 0; i < RBP_SLOT_SIZES && i == rbp_counter_of(allocator, i); i++)
		read_count(walker, allocator, state, i);
}

/*
 * A counter grows by no more than a page between two refills, unless the probe came late or, from 3.4, a compaction
 * counted the objects that it moved.
 */
RBP_INLINE void note_excess(const struct rbp_allocator *allocator, struct rbp_alloc_state *state, __u64 counter,
			    bool unbroken)
{
	__u64 most = allocator->counter_batch + (2 * allocator->page_bytes / RBP_SMALLEST_SLOT >> (counter & 7));

	RBP_OPAQUE(counter);
	if (counter >= RBP_SLOT_SIZES)
		return;
	__u64 grown = state->totals.counts[counter] - state->refill_counts[counter];

	if (unbroken && grown > most)
		state->totals.excess[counter] += grown - most;
	state->refill_counts[counter] += grown;
}

/* The counter, with what the main Ractor has yet to add to it. */
RBP_INLINE __u64 read_number(struct rbp_walker *walker, const struct rbp_allocator *allocator,
			     struct rbp_alloc_state *state, __u32 counter)
{
	__u64 uncounted = allocator->counter_batch && allocator->caches
				  ? walker_word(walker, rbp_uncounted_at(allocator, counter))
				  : 0;

	return read_count(walker, allocator, state, counter) + (uncounted <= allocator->counter_batch ? uncounted : 0);
}

/* `value` is the site's register. Fills in the sample's object and size, unless it leads to no free slot. */
RBP_INLINE bool read_refill(struct rbp_walker *walker, const struct rbp_allocator *allocator, __u64 value,
			    struct rbp_memory_sample *sample)
{
	__u64 page = value, flags = 1;
	__u16 slot_bytes = RBP_SMALLEST_SLOT;

	sample->object = value;
	if (allocator->at_store)
		sample->object = walker_word(walker, page + allocator->page_freelist);
	else if (allocator->several_sizes)
		page = walker_word(walker, value & -(__u64)allocator->page_bytes);
	if (allocator->several_sizes)
		walker_read(walker, &slot_bytes, sizeof(slot_bytes), page);
	if (!walker_read(walker, &flags, sizeof(flags), sample->object) || flags)
		return false;
#pragma unroll
	for (int size = 0; size < RBP_SLOT_SIZES; size++) {
		sample->size = size;
		if (slot_bytes == RBP_SMALLEST_SLOT << size)
			return true;
	}
	return false;
}

/* Each Ractor has a cache for each slot size. The view says which Ractor. */
RBP_INLINE __u32 cache_of(const struct rbp_walker *walker)
{
	return (__u32)(walker->record.view.gvl * 0x9e3779b97f4a7c15ULL >> 32) + walker->record.sample.memory.size;
}

/*
 * A collection takes every cache's page away, so its next refill falls on whatever runs first, however little that
 * allocates. Only the cache that began the collection had used its page up.
 */
RBP_STEP int rbp_is_after_gc(rbp_walker_ref ref, __u64 window, __u64 open_ns)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_alloc_state *state = walker ? alloc_state_of(walker) : 0;

	if (!state)
		return false;
	const struct rbp_memory_sample *sample = &walker->record.sample.memory;
	__u32 epoch = rbp_gc_epoch(&walker->record.gc), cache = cache_of(walker) % RBP_CACHE_BITS;
	bool unbroken = state->window == window && state->totals.refills;
	bool collected = state->epoch != epoch && (unbroken || state->gc_ns >= open_ns);
	__u64 size = sample->size, bit = 1ULL << cache % 64;

	if (collected || !unbroken)
		for (int i = 0; i < RBP_CACHE_BITS / 64; i++)
			state->refilled[i] = collected ? 0 : ~0ULL;
	state->window = window;
	state->epoch = epoch;
	RBP_OPAQUE(size);
	if (size >= RBP_SLOT_SIZES)
		return false;
	if (!(state->refilled[cache / 64] & bit) && !(collected && (walker->record.gc.info & GC_BY_NEWOBJ)))
		state->clear_of_gc[size] = sample->number + CLEAR_OF_GC;
	state->refilled[cache / 64] |= bit;
	return sample->number < state->clear_of_gc[size];
}

/* Chooses by the time between recent refills. Returns 0, or the weight that makes up for those passed over. */
RBP_INLINE __u64 choose_refill(const struct rbp_window *window, struct rbp_alloc_state *state, __u64 weight, __u64 now)
{
	__u64 interval = window->walk_interval_ns, spacing = state->spacing_ns;
	__u64 since = now - (state->refill_ns > window->open_ns ? state->refill_ns : window->open_ns);

	since = since < 4 * interval ? since * window->scale / RBP_ALLOC_UNIT : 4 * interval;
	state->spacing_ns = spacing - spacing / 16 + (since < 4 * interval ? since : 4 * interval) / 16;
	state->refill_ns = now;
	if (spacing < interval && state->paid_ns > now + WALK_CREDIT_NS) {
		spacing = spacing > interval / RAREST_WALK ? spacing : interval / RAREST_WALK + 1;
		weight = points_passed(&state->stride, spacing * STRIDE / interval) * weight * interval / spacing;
	}
	if (weight && state->paid_ns < now + 2 * WALK_CREDIT_NS)
		state->paid_ns = (state->paid_ns > now ? state->paid_ns : now) + interval;
	return weight;
}

/* A page's body begins with one word, and has slots up to its end. */
RBP_INLINE __u64 first_slot_at(const struct rbp_allocator *allocator, const struct rbp_memory_sample *sample)
{
	return 8 + ((sample->object & (allocator->page_bytes - 1)) - 8) % (RBP_SMALLEST_SLOT << (sample->size & 7));
}

RBP_INLINE __u64 slots_of(const struct rbp_allocator *allocator, const struct rbp_memory_sample *sample)
{
	return (allocator->page_bytes - first_slot_at(allocator, sample)) / (RBP_SMALLEST_SLOT << (sample->size & 7));
}

/* Leaves the sample in the walker's record, and returns whether there is one. */
RBP_STEP int rbp_weigh_refill(rbp_walker_ref ref, __u64 value, __u64 now)
{
	struct rbp_walker *walker = walker_at(ref);
	const struct rbp_allocator *allocator = walker ? allocator_of(walker) : 0;
	struct rbp_alloc_state *state = allocator ? alloc_state_of(walker) : 0;
	const struct rbp_window *window =
		state ? window_at(walker->record.header.target, RBP_PROBE_OF_REFILLS, now) : 0;

	if (!window)
		return false;
	struct rbp_memory_sample *sample = &walker->record.sample.memory;

	*sample = (struct rbp_memory_sample){ .kind = RBP_SAMPLE_PAGE, .in_window = window->scale != RBP_ALLOC_UNIT };
	if (!read_refill(walker, allocator, value, sample)) {
		state->totals.misses++;
		return false;
	}
	if (state->gvl && walker->record.view.gvl && state->gvl != walker->record.view.gvl)
		state->other_gvl_ns = now;
	state->gvl = walker->record.view.gvl;
	sample->parallel = state->other_gvl_ns && now - state->other_gvl_ns < PARALLEL_NS;
	__u64 counter = rbp_counter_of(allocator, sample->size);

	RBP_OPAQUE(counter);
	if (counter >= RBP_SLOT_SIZES)
		return false;
	sample->number = read_number(walker, allocator, state, counter);
	note_excess(allocator, state, counter,
		    state->refill_windows[counter] == window->number + 1 && !sample->parallel);
	state->refill_windows[counter] = window->number + 1;
	sample->number -= state->totals.excess[counter];
	sample->after_gc = rbp_is_after_gc(ref, window->number, window->open_ns);
	state->totals.refills++;
	sample->weight =
		choose_refill(window, state, slots_of(allocator, sample) * window->scale / RBP_ALLOC_UNIT, now);
	return true;
}

/* Picks a slot at random from one of the page's parts. Returns its offset if it is free, and else 0. */
RBP_STEP int rbp_pick_slot(__u64 first, __u64 slots, __u64 slot_bytes, __u64 part, __u64 body)
{
	__u64 offset = first + (part * slots + bpf_get_prandom_u32() % slots) / RBP_CHECKED_SLOTS * slot_bytes, flags;

	return !bpf_probe_read_user(&flags, sizeof(flags), (const void *)(body + offset)) && !flags ? (int)offset : 0;
}

/* Picks the sample's slots to check. Returns how many of them are free. */
RBP_STEP int rbp_pick_slots(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);
	const struct rbp_allocator *allocator = walker ? allocator_of(walker) : 0;

	if (!allocator)
		return 0;
	struct rbp_memory_sample *sample = &walker->record.sample.memory;
	__u64 first = first_slot_at(allocator, sample), slots = slots_of(allocator, sample), free = 0;

#pragma unroll
	for (int i = 0; i < RBP_CHECKED_SLOTS; i++) {
		__u64 offset = (__u16)rbp_pick_slot(first, slots, RBP_SMALLEST_SLOT << (sample->size & 7), i,
						    sample->object & -(__u64)allocator->page_bytes);

		sample->checked.offsets[i] = offset;
		/* Without a branch, which the verifier would follow both ways each time. */
		offset = -offset;
		RBP_OPAQUE(offset);
		free += offset >> 63;
	}
	return (int)free;
}

/* The place of the cache's last page, which is used up; else a free one; else RUN_PAGE. */
RBP_STEP int rbp_place_of_cache(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);
	const struct rbp_alloc_state *state = walker ? alloc_state_of(walker) : 0;

	if (!state)
		return RUN_PAGE;
	__u32 cache = cache_of(walker);

#pragma unroll
	for (int i = 0; i < RBP_OPEN_PAGES; i++)
		if (state->pages[i].time_ns && state->pages[i].cache == cache)
			return i;
#pragma unroll
	for (int i = 0; i < RBP_OPEN_PAGES; i++)
		if (!*(const volatile __u64 *)&state->pages[i].time_ns)
			return i;
	return RUN_PAGE;
}

/* Closes the cache's last page, and opens this one if it is sampled. */
RBP_INLINE void turn_page(struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread,
			  const struct rbp_allocator *allocator, struct rbp_alloc_state *state, __u64 now)
{
	const struct rbp_memory_sample *sample = &walker->record.sample.memory;
	__u32 place = rbp_place_of_cache(ref), cache = cache_of(walker);
	__u64 free = sample->weight ? rbp_pick_slots(ref) : 0;

	if (free && place == RUN_PAGE)
		place = state->hand++ % RBP_OPEN_PAGES;
	if (place != RUN_PAGE)
		rbp_close_page(ref, place);
	if (!free)
		return;
	look_at_current(walker, ref, thread);
	if (walker_send(walker, ref, thread, RBP_RECORD_ALLOCATION, now)) {
		state->pages[place % RBP_OPEN_PAGES] = (struct rbp_open_page){
			.object = sample->object,
			.time_ns = now,
			.epoch = rbp_gc_epoch(&walker->record.gc),
			.cache = cache,
			.slots = slots_of(allocator, sample),
			.checked = sample->checked,
		};
		heap_track(thread->target, sample->object, now, &walker->record.gc);
		return;
	}
	__u64 counter = rbp_counter_of(allocator, sample->size);
	RBP_OPAQUE(counter);
	if (counter < RBP_SLOT_SIZES)
		state->totals.lost[counter] += sample->weight * free / RBP_CHECKED_SLOTS;
}

/* Counts the hit, and gives the value of its site's register. */
RBP_INLINE __u64 site_register(const struct pt_regs *ctx, const struct rbp_allocator *allocator,
			       struct rbp_alloc_state *state)
{
	__u64 ip = ctx->ip, index = 0;

#pragma unroll
	for (int i = 0; i < RBP_REFILL_SITES; i++) {
		if (allocator->sites[i] == ip) {
			state->totals.hits[i]++;
			index = allocator->registers[i];
		}
	}
	return register_value(ctx, index);
}

/* Keeps the counts current while the probe is away: once a process has ended, they cannot be read. */
RBP_STEP int rbp_note_counts(rbp_walker_ref ref, int are_first)
{
	struct rbp_walker *walker = walker_at(ref);
	const struct rbp_allocator *allocator = walker ? allocator_of(walker) : 0;
	struct rbp_alloc_state *state = allocator ? alloc_state_of(walker) : 0;

	if (!state)
		return 0;
	read_counts(walker, allocator, state);
	for (int counter = 0; are_first && counter < RBP_SLOT_SIZES; counter++)
		note_excess(allocator, state, counter, true);
	return 0;
}

/* Only an M:N thread's kernel thread goes from one Ractor to another, so most refills need no look. */
RBP_INLINE void find_ractor(struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread,
			    struct rbp_alloc_state *state)
{
	walker->record.view.gvl = state->gvl;
	if (state->tid == thread->tid)
		return;
	look_at_current(walker, ref, thread);
	state->tid = walker->record.view.flags & RBP_VIEW_MN ? 0 : thread->tid;
}

/* Where the allocator takes a page's list of free slots. */
SEC("uprobe")
int on_refill(struct pt_regs *ctx)
{
	struct rbp_thread *thread = find_thread(current_task());
	const struct rbp_allocator *allocator = thread ? bpf_map_lookup_elem(&allocators, &thread->target) : 0;
	struct rbp_alloc_state *state = allocator ? bpf_map_lookup_elem(&alloc_states, &thread->target) : 0;
	rbp_walker_ref ref = walker_for(true);
	struct rbp_walker *walker = walker_at(ref);

	if (!state || !walker)
		return 0;
	__u64 now = bpf_ktime_get_ns(), value = site_register(ctx, allocator, state);
	const struct rbp_window *window = window_at(thread->target, RBP_PROBE_OF_REFILLS, now);

	if (!value || !window || !walker_acquire(walker, thread, now))
		return 0;
	if (walker_begin(walker, thread)) {
		if (!state->totals.refills)
			rbp_note_counts(ref, true);
		rbp_look_at_gc(ref);
		find_ractor(walker, ref, thread, state);
		if (rbp_weigh_refill(ref, value, now))
			turn_page(walker, ref, thread, allocator, state, now);
	}
	walker_release(walker);
	report_burst(thread, window, &state->rate, now);
	count_time_since(now);
	return 0;
}

/* Leaves the sample in the walker's record, and returns whether there is one. */
RBP_STEP int rbp_follow_run(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);
	const struct rbp_allocator *allocator = walker ? allocator_of(walker) : 0;
	struct rbp_alloc_state *state = allocator ? alloc_state_of(walker) : 0;

	if (!state)
		return false;
	struct rbp_memory_sample *sample = &walker->record.sample.memory;
	__u64 counter = allocator->run_counter, changed = 0;

	RBP_OPAQUE(counter);
	if (counter >= RBP_SLOT_SIZES)
		return false;
	__u64 number = read_number(walker, allocator, state, counter) - state->totals.excess[counter];
	bool follows = number == state->run_number + 1;

	if (number == state->run_number)
		return false;
	*sample = (struct rbp_memory_sample){ .kind = RBP_SAMPLE_RUN, .number = number };
	state->run_number = number;
	/* The object is the slot that a cache had first, unless it had none and took a page. */
#pragma unroll
	for (__u64 size = 0; size < RBP_SLOT_SIZES; size++) {
		if ((size && !allocator->several_sizes) || rbp_counter_of(allocator, size) != counter)
			continue;
		__u64 head = walker_word(walker, allocator->caches + size * allocator->cache_bytes);

		if (head != state->run_heads[size]) {
			sample->object = state->run_heads[size];
			sample->size = size;
			changed++;
		}
		state->run_heads[size] = head;
	}
	if (!follows || changed != 1 || state->pages[RUN_PAGE].epoch != rbp_gc_epoch(&walker->record.gc))
		sample->object = 0;
	return true;
}

/* At a watchpoint on a count of objects. The kernel turns it off after so many hits that return 1. */
SEC("perf_event")
int on_object(struct bpf_perf_event_data *ctx)
{
	struct rbp_thread *thread = find_thread(current_task());
	struct rbp_alloc_state *state = thread ? bpf_map_lookup_elem(&alloc_states, &thread->target) : 0;
	rbp_walker_ref ref = walker_for(true);
	struct rbp_walker *walker = walker_at(ref);
	__u64 now = bpf_ktime_get_ns();

	if (!state || !walker || !walker_acquire(walker, thread, now))
		return 1;
	if (walker_begin(walker, thread)) {
		rbp_look_at_gc(ref);
		if (rbp_follow_run(ref)) {
			__u64 object = walker->record.sample.memory.object;

			rbp_close_page(ref, RUN_PAGE);
			look_at_current(walker, ref, thread);
			if (walker_send(walker, ref, thread, RBP_RECORD_ALLOCATION, now) && object)
				state->pages[RUN_PAGE].time_ns = now;
			state->pages[RUN_PAGE].object = object;
			state->pages[RUN_PAGE].epoch = rbp_gc_epoch(&walker->record.gc);
		}
	}
	walker_release(walker);
	count_time_since(now);
	return 1;
}
