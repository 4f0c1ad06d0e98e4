/* Taps on the BPF programs: their records and their maps. A replay has no capture, and drops what is written to one. */
#include <string.h>

#include "capture/check.h"
#include "capture/room.h"
#include "features/memory/heap/trackers.h"
#include "features/memory/probes/maps.h"
#include "tap.h"

#define MAX_WALKERS 16384

static struct {
	struct rbp_capture_options options;
	struct moment coming; /* has the records of a drain, until the drain has its moment */
	uint32_t drained; /* the moments before this one have had their records handled */
	struct rbp_checker checker;
	__u64 known[RBP_KNOWN_WORDS], ivar_cache[RBP_IVAR_CACHE_WORDS]; /* only user space writes these */
} kernel;

static void ignore_record(void *context, const struct rbp_record *record)
{
	(void)context, (void)record;
}

TAP(int, rbp_capture_new, const struct rbp_capture_options *options, struct rbp_rates rates, struct rbp_capture **out,
    struct rbp_error *err)
{
	struct rbp_capture_options tapped = *options;
	int ret = 0;

	memset(&kernel, 0, sizeof(kernel));
	kernel.options = *options;
	kernel.checker = rbp_checker_new(options->max_frames, MAX_WALKERS, kernel.options.checks);
	tapped.on_record = ignore_record;
	LIVE(ret = __real_rbp_capture_new(&tapped, rates, out, err));
	return ret;
}

TAP(void, rbp_capture_free, struct rbp_capture **capture)
{
	rbp_checker_free(&kernel.checker);
	LIVE(__real_rbp_capture_free(capture));
}

/* The last place where a record has its size. */
TAP(bool, rbp_check_record, struct rbp_checker *checker, const void *record, size_t size)
{
	bool good = __real_rbp_check_record(checker, record, size);

	if (good)
		RBP_VEC_PUSH(&kernel.coming.records, copy_of(record, size));
	return good;
}

static void handle_records(const struct moment *moment)
{
	RBP_VEC_EACH(record, &moment->records) {
		if (__real_rbp_check_record(&kernel.checker, record->data, record->size))
			kernel.options.on_record(kernel.options.context, (const struct rbp_record *)record->data);
		else
			note_miss("has a record of %zu bytes that is malformed for this build", record->size);
	}
}

/* The records are read first, so that none is from after its moment. Those of a drain that a replay skips come next. */
TAP(void, rbp_capture_drain, struct rbp_capture *capture)
{
	LIVE(__real_rbp_capture_drain(capture));
	pass_event(EVENT_RECORDS_CAME);
	if (mode == MODE_SAVE)
		tape->moments.items[tape->now].records = kernel.coming.records;
	kernel.coming = (struct moment){ 0 };
	while (kernel.drained <= tape->now)
		handle_records(&tape->moments.items[kernel.drained++]);
	pass_event(EVENT_RECORDS_HANDLED);
}

TAP(uint64_t, rbp_capture_now, const struct rbp_capture *capture)
{
	if (mode == MODE_OFF)
		return __real_rbp_capture_now(capture);
	/* Not LIVE(), which would let the clock run. */
	uint64_t ahead_ns = mode == MODE_SAVE ? __real_rbp_capture_now(capture) - rbp_now_ns() : 0;

	EXCHANGE(ahead_ns, "how far the kernel's clock is ahead");
	return rbp_now_ns() + ahead_ns;
}

TAP(int, rbp_capture_follow, struct rbp_capture *capture, const int *pids, size_t count, struct rbp_error *err)
{
	int ret = 0;

	LIVE(ret = __real_rbp_capture_follow(capture, pids, count, err));
	return ret;
}

#define EXCHANGE_ITEMS(vec, question) \
	do { \
		size_t one_ = sizeof(*(vec)->items); \
		struct rbp_bytes all_ = \
			exchange_bytes((struct rbp_bytes){ (char *)(vec)->items, (vec)->count * one_ }, \
				       question ", of %zu bytes each", one_); \
		RBP_VEC_RESERVE(vec, all_.size / one_); \
		(vec)->count = all_.size / one_; \
		if ((vec)->count) \
			memmove((vec)->items, all_.data, (vec)->count *one_); \
	} while (0)

TAP(void, rbp_capture_thread_table, const struct rbp_capture *capture, struct rbp_thread_table *thread_table)
{
	LIVE(__real_rbp_capture_thread_table(capture, thread_table));
	EXCHANGE_ITEMS(&thread_table->keys, "the threads' keys");
	EXCHANGE_ITEMS(&thread_table->threads, "the threads");
	thread_table->threads.count = RBP_MIN(thread_table->threads.count, thread_table->keys.count);
}

TAP(void, rbp_capture_totals, struct rbp_capture *capture, struct rbp_thread_table *thread_table)
{
	LIVE(__real_rbp_capture_totals(capture, thread_table));
	EXCHANGE_ITEMS(&thread_table->threads, "the threads' totals");
}

TAP(bool, rbp_capture_get_thread, const struct rbp_capture *capture, uint64_t key, struct rbp_thread *thread)
{
	if (!ASK(__real_rbp_capture_get_thread(capture, key, thread), "whether there is a thread %" PRIx64, key))
		return false;
	EXCHANGE(*thread, "thread %" PRIx64, key);
	return true;
}

/* The rest of a VM is as user space wrote it, and is only read to be written back. */
TAP(bool, rbp_capture_get_vm, const struct rbp_capture *capture, uint64_t target, struct rbp_vm *vm)
{
	*vm = (struct rbp_vm){ 0 };
	if (!ASK(__real_rbp_capture_get_vm(capture, target, vm), "whether target %" PRIx64 " has a VM", target))
		return false;
	EXCHANGE(vm->handoffs, "the handoffs of target %" PRIx64, target);
	return true;
}

TAP(void, rbp_capture_alloc_totals, const struct rbp_capture *capture, uint64_t target, struct rbp_alloc_totals *totals)
{
	LIVE(__real_rbp_capture_alloc_totals(capture, target, totals));
	EXCHANGE(*totals, "the allocations of target %" PRIx64, target);
}

TAP(void, rbp_capture_buffer_totals, const struct rbp_capture *capture, uint64_t target,
    struct rbp_buffer_totals totals[RBP_BUFFER_PROBES])
{
	LIVE(__real_rbp_capture_buffer_totals(capture, target, totals));
	exchange(totals, RBP_BUFFER_PROBES * sizeof(*totals), "the buffers of target %" PRIx64, target);
}

/* Most of the table is not in use, and is left out. */
TAP(bool, rbp_trackers_read, const struct rbp_capture *capture, uint64_t target, struct rbp_tracker copies[2])
{
	if (!ASK(__real_rbp_trackers_read(capture, target, copies), "whether target %" PRIx64 " has a tracker", target))
		return false;
	exchange(copies, offsetof(struct rbp_tracker, items), "the tracker of target %" PRIx64, target);
	size_t count = RBP_MIN(copies->count, RBP_MAX_TRACKED);

	exchange(copies->items, count * sizeof(*copies->items), "the tracked objects of target %" PRIx64, target);
	memset(copies->items + count, 0, (RBP_MAX_TRACKED - count) * sizeof(*copies->items));
	copies[1] = copies[0];
	return true;
}

TAP(__u64 *, rbp_capture_known, const struct rbp_capture *capture)
{
	return mode == MODE_REPLAY ? kernel.known : __real_rbp_capture_known(capture);
}

TAP(__u64 *, rbp_capture_ivar_cache, const struct rbp_capture *capture)
{
	return mode == MODE_REPLAY ? kernel.ivar_cache : __real_rbp_capture_ivar_cache(capture);
}

/* clang-format off */
TAP_QUESTION(uint64_t, rbp_capture_stop, (struct rbp_capture *capture), (capture), "the time of the stop")
TAP_QUESTION(uint64_t, rbp_capture_vary, (struct rbp_capture *capture, uint64_t mean_ns), (capture, mean_ns),
	     "the random time until the next poll")
TAP_QUESTION(struct rbp_counters, rbp_capture_counters, (const struct rbp_capture *capture), (capture), "the counters")
TAP_QUESTION(uint64_t, rbp_capture_map_bytes, (const struct rbp_capture *capture), (capture), "the size of the maps")
TAP_QUESTION(bool, rbp_capture_set_vm, (struct rbp_capture *capture, uint64_t target, const struct rbp_vm *vm),
	     (capture, target, vm), "whether the VM of target %" PRIx64 " could be %s", target, vm ? "set" : "removed")
TAP_QUESTION(uint32_t, rbp_capture_family_size, (const struct rbp_capture *capture, uint32_t family), (capture, family),
	     "the size of family %x", family)
TAP_QUESTION(struct rbp_left_out, rbp_capture_left_out, (const struct rbp_capture *capture, uint64_t target),
	     (capture, target), "what is left out of target %" PRIx64, target)
TAP_QUESTION(bool, rbp_capture_alloc_begin,
	     (const struct rbp_capture *capture, uint64_t target, const struct rbp_alloc_state *state),
	     (capture, target, state), "whether the allocations of target %" PRIx64 " have room", target)
TAP_QUESTION(int, rbp_capture_run_program, (const struct rbp_capture *capture), (capture), "the watchpoint's program")
TAP_QUESTION(int, rbp_trackers_add, (struct rbp_capture *capture, uint64_t target, const struct rbp_tracker *tracker),
	     (capture, target, tracker), "the result of adding a tracker for target %" PRIx64, target)
TAP_QUESTION(bool, rbp_capture_has_stopped, (const struct rbp_capture *capture), (capture), "whether it has stopped")

TAP_ORDER(rbp_capture_follow_freezer, (struct rbp_capture *capture), (capture))
TAP_ORDER(rbp_capture_set_rates, (struct rbp_capture *capture, struct rbp_rates rates), (capture, rates))
TAP_ORDER(rbp_capture_remove_thread, (struct rbp_capture *capture, uint64_t key), (capture, key))
TAP_ORDER(rbp_capture_give_back, (struct rbp_capture *capture, const struct rbp_thread *thread), (capture, thread))
TAP_ORDER(rbp_capture_forget_left_out, (struct rbp_capture *capture, uint64_t target), (capture, target))
TAP_ORDER(rbp_capture_alloc_set, (const struct rbp_capture *capture, uint64_t target, const struct rbp_allocator *value),
	  (capture, target, value))
TAP_ORDER(rbp_capture_buffers_set,
	  (const struct rbp_capture *capture, uint64_t target, const struct rbp_buffer_settings *value),
	  (capture, target, value))
TAP_ORDER(rbp_capture_alloc_end, (const struct rbp_capture *capture, uint64_t target), (capture, target))
TAP_ORDER(rbp_trackers_remove, (struct rbp_capture *capture, uint64_t target), (capture, target))
/* clang-format on */
