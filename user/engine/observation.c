#include "engine/observation.h"

#include "engine/features.h"
#include "profile/names.h"
#include "profile/waits.h"
#include "ruby/frames/thread_names.h"
#include "ruby/vm/threads.h"

#define MAX_THREAD_NAMES (2 * RBP_MAX_THREADS)

/* Neither a thread's struct nor its name can be freed and reused within one epoch of the collector. */
struct thread_name {
	uint64_t thread, value;
	uint32_t epoch, name;
	bool named, is_main;
};

struct rbp_table rbp_observation_names(void)
{
	return RBP_TABLE(struct thread_name, thread);
}

/* A name can have a request's number in it, so there may be no end of them. */
static uint32_t intern_name(struct rbp_profile *profile, struct target *target, const char *name)
{
	if (rbp_profile_find_string(profile, name) == RBP_NO_STRING && target->thread_name_count++ >= MAX_THREAD_NAMES)
		name = RBP_OTHER_THREADS;
	return rbp_profile_string(profile, name);
}

/* A program that embeds Ruby may run it on another thread than its first. */
static bool is_main_thread(const struct target *target, const struct rbp_walk_record *record)
{
	uint64_t main = rbp_threads_main(target->base.ruby);

	return main ? record->view.thread == main : (int)record->header.tid == target->base.pid;
}

static const struct thread_name *name_thread(struct rbp_engine *engine, struct target *target,
					     const struct rbp_walk_record *record)
{
	const struct rbp_view *view = &record->view;

	if (target->thread_names.count >= MAX_THREAD_NAMES)
		rbp_table_clear(&target->thread_names);
	struct thread_name *known = rbp_table_get(&target->thread_names, &view->thread, NULL);
	if (known->name && known->value == view->name && known->epoch == rbp_gc_epoch(&record->gc))
		return known;

	RBP_CLEANUP(rbp_free) char *name = NULL;
	known->named = rbp_is_pointer(view->name);
	known->is_main = is_main_thread(target, record);
	if (known->named)
		name = rbp_thread_name(target->base.ruby, view, &record->gc);
	else if (known->is_main)
		name = rbp_format("main");
	else
		name = rbp_thread_origin(target->base.ruby, view, &record->gc);
	known->value = view->name;
	known->epoch = rbp_gc_epoch(&record->gc);
	known->name = name ? intern_name(engine->accounting.profile, target, name) : 0;
	known->named &= known->name != 0;
	return known;
}

struct rbp_observation rbp_observation_make(struct rbp_engine *engine, struct target *target,
					    const struct rbp_walk_record *record, enum rbp_state state)
{
	struct rbp_observation observation = { .record = record };

	observation.stack =
		rbp_resolve(&engine->resolver, target->base.ruby, &target->names, record, &observation.whole);
	observation.tagged = engine->resolver.tagged;
	observation.tagged_count = engine->resolver.tagged_count;
	observation.state = rbp_wait_refine(engine->accounting.profile, observation.stack, state);
	/* These two can hold up any code, so the method does not explain them. */
	if (state == RBP_LOCK && (record->view.lock == RBP_LOCK_VM || record->view.lock == RBP_LOCK_NATIVE))
		observation.stack = rbp_profile_push_name(engine->accounting.profile, observation.stack,
							  record->view.lock == RBP_LOCK_VM ? RBP_FRAME_VM_LOCK
											   : RBP_FRAME_NATIVE_LOCK);
	if (record->view.flags & RBP_VIEW_MN)
		target->mn.check_ns = 0;
	if (record->view.thread) {
		const struct thread_name *name = name_thread(engine, target, record);

		observation.name = name->name;
		observation.named = name->named;
		observation.is_main = name->is_main;
		observation.is_reused = target->base.ruby->layout.reuses_kernel_threads;
	}
	EACH_FEATURE(target, observe, &observation);
	return observation;
}
