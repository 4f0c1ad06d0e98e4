/* Stacks that the kernel did not send, read from user space while their threads sleep. */
#include "capture/room.h"
#include "engine/internal.h"
#include "ruby/vm/threads.h"
#include "ruby/vm/timer_thread.h"

#define MAX_WALKS 3 /* of one span, while its sighting is incomplete */
#define MN_LOOK_NS (200 * RBP_MS)
#define TIMER_SEARCH_NS (3 * RBP_SECOND) /* how long a new thread is checked for being the timer */

static bool runs_in_stretch(const struct rbp_thread *thread)
{
	return (thread->span.flags & RBP_SPAN_STRETCH) && thread->on_cpu;
}

bool rbp_sweep_has_slept(const struct rbp_engine *engine, uint64_t key, const struct rbp_thread *thread)
{
	struct rbp_thread after;

	return rbp_capture_get_thread(engine->capture, key, &after) && after.span.start_ns == thread->span.start_ns &&
	       after.skipped == thread->skipped && !runs_in_stretch(&after);
}

/* From Ruby 3.3 a waker can make a thread the GVL's holder while it still sleeps. That says nothing of its sleep. */
static bool was_handed_gvl(const struct rbp_engine *engine, uint64_t key, const struct rbp_thread *thread,
			   const struct rbp_view *view)
{
	struct rbp_thread after;

	if (!(view->flags & RBP_VIEW_HOLDS_GVL) || thread->span.state == RBP_RUNNABLE || thread->span.state == RBP_IO ||
	    thread->span.state == RBP_STOPPED || view->lock == RBP_LOCK_VM || view->lock == RBP_LOCK_NATIVE)
		return false;
	return thread->span.group < RBP_STATES || !rbp_capture_get_thread(engine->capture, key, &after) ||
	       after.woken_ns;
}

/* Returns whether to try again. */
static bool sweep_thread(struct rbp_engine *engine, struct image *image, uint64_t key, const struct rbp_thread *thread,
			 bool may_retry)
{
	struct rbp_record header = { RBP_RECORD_SPAN_START, thread->tid, thread->image, thread->span.start_ns };
	struct rbp_walk_record *record = rbp_reader_walk_native(engine->reader, image->ruby, header, thread->pointer);

	bool classified = thread->span.group < RBP_STATES || thread->span.state == RBP_RUNNABLE;

	if (!classified || thread->span.state == RBP_LOCK)
		rbp_ruby_classify_call(image->ruby, (int)thread->tid, &record->view);
	/* What was read holds only if the thread did not run meanwhile. */
	if (!record->gc.flags || !rbp_sweep_has_slept(engine, key, thread))
		return false;
	record->span = thread->span;
	if (was_handed_gvl(engine, key, thread, &record->view)) {
		record->view.flags &= ~RBP_VIEW_HOLDS_GVL;
		record->view.state = RBP_UNKNOWN;
	}
	struct rbp_sighting sighting =
		rbp_sighting_make(engine, image, record, classified ? thread->span.state : record->view.state);
	if (sighting.incomplete && may_retry)
		return true;
	rbp_account_span_start(image->account, &sighting, true);
	engine->swept_stacks++;
	return false;
}

static void set_timer(struct image *image, uint32_t tid, uint64_t pointer)
{
	image->timer.tid = tid;
	image->timer.pointer = pointer;
	rbp_account_set_timer(image->account, pointer);
}

static void find_timer(struct rbp_engine *engine, struct image *image, const struct rbp_thread *thread, uint64_t now)
{
	struct rbp_record header = { RBP_RECORD_SPAN_START, thread->tid, thread->image, now };
	bool is_new = RBP_MAX(thread->added_ns, image->timer.sought_ns) + TIMER_SEARCH_NS >= now;

	/* A Ruby thread that is only just starting can pass for it. */
	if (thread->tid == image->timer.tid && thread->ruby_thread)
		set_timer(image, 0, 0);
	if (!image->timer.tid && is_new && !thread->ruby_thread && thread->pointer &&
	    rbp_timer_thread_is(image->ruby, thread->pointer) &&
	    !rbp_reader_walk_native(engine->reader, image->ruby, header, thread->pointer)->view.thread)
		set_timer(image, thread->tid, thread->pointer);
}

void rbp_sweep_threads(struct rbp_engine *engine, uint64_t least_ns)
{
	uint64_t now = rbp_capture_now(engine->capture);

	rbp_capture_census(engine->capture, &engine->census);
	/* Whatever a thread sent before the census must be in its account before this. */
	rbp_capture_drain(engine->capture);
	for (size_t i = 0; i < engine->census.threads.count; i++) {
		const struct rbp_thread *thread = &engine->census.threads.items[i];
		uint64_t key = engine->census.keys.items[i];
		struct image *image = thread->image ? rbp_image_get(engine, thread->image) : NULL;

		if (image)
			image->family = thread->family;
		if (image && image->account)
			find_timer(engine, image, thread, now);
		if (thread->flags & RBP_THREAD_ENDED) {
			rbp_image_thread_ended(engine, thread, thread->since_ns);
			rbp_capture_remove_thread(engine->capture, key);
			rbp_capture_give_back(engine->capture, thread);
		} else if (image && image->account && thread->span.start_ns &&
			   thread->span.start_ns + least_ns <= now && !runs_in_stretch(thread) &&
			   !rbp_account_has_span(image->account, thread)) {
			if ((thread->span.flags & (RBP_SPAN_STRETCH | RBP_SPAN_LOST)) &&
			    !rbp_selection_holds(engine, image, thread->tid))
				continue;
			for (int walks = 1; sweep_thread(engine, image, key, thread, walks < MAX_WALKS);)
				walks++;
		}
	}
}

void rbp_sweep_parked(struct rbp_engine *engine, struct image *image, uint64_t now)
{
	struct rbp_record header = { RBP_RECORD_SPAN_START, 0, image->id, now };
	uint64_t length_ns = now - image->parked_swept_ns;
	rbp_addresses threads = { 0 };

	image->parked_swept_ns = now;
	if (!image->has_mn && now < image->mn_look_ns)
		return;
	image->mn_look_ns = now + (crowding(engine) - 1) * MN_LOOK_NS;
	image->has_mn = rbp_threads_may_be_mn(image->ruby);
	if (image->has_mn)
		rbp_threads_list(image->ruby, &threads);
	RBP_VEC_EACH(thread, &threads) {
		const struct rbp_walk_record *record =
			rbp_reader_walk_thread(engine->reader, image->ruby, header, *thread, RBP_VIEW_PARKED);

		/* One that has a kernel thread now may have changed its stack under the walk. */
		if (!record || rbp_ruby_word(image->ruby, *thread + image->ruby->vm.layout.thread_native))
			continue;
		struct rbp_sighting sighting = rbp_sighting_make(engine, image, record, record->view.state);
		rbp_account_parked(image->account, &sighting, length_ns);
	}
	RBP_VEC_FREE(&threads);
}
