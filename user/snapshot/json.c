#include "snapshot/json.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/states.h"
#include "ruby/layout/version.h"

#define SNAPSHOT_FORMAT 1

static json_t *number_of(const struct rbp_snapshot_thread *thread)
{
	return thread ? json_integer(thread->number) : json_null();
}

static const char *text_or_null(const struct rbp_snapshot *snapshot, uint32_t string)
{
	return string ? rbp_profile_text(snapshot->profile, string) : NULL;
}

/* Of a lock that is not a Mutex. "lock" is one that is written in Ruby. */
static const char *const lock_kinds[] = { [RBP_LOCK_MUTEX] = "lock",
					  [RBP_LOCK_AUTOLOAD] = "autoload",
					  [RBP_LOCK_VM] = "vm_lock",
					  [RBP_LOCK_NATIVE] = "native_lock",
					  [RBP_LOCK_FILE] = "file_lock" };

static json_t *wait_of(const struct rbp_snapshot_thread *thread)
{
	if (rbp_snapshot_awaits_mutex(thread))
		return json_pack("{ss so so}", "kind", "mutex", "thread", number_of(thread->blocker), "address",
				 json_sprintf("0x%" PRIx64, thread->awaited_lock));
	if (thread->state == RBP_LOCK)
		return json_pack("{ss so}", "kind", lock_kinds[thread->lock], "thread", number_of(thread->blocker));
	if (thread->state == RBP_GVL_WAIT || thread->blocker)
		return json_pack("{ss so}", "kind", thread->state == RBP_GVL_WAIT ? "gvl" : "join", "thread",
				 number_of(thread->blocker));
	return json_null();
}

static json_t *thread_of(const struct rbp_snapshot *snapshot, const struct rbp_snapshot_thread *thread, size_t stack)
{
	return json_pack("{si ss so ss sI sb sb so sI sb ss?}", "number", (int)thread->number, "name",
			 rbp_profile_text(snapshot->profile, thread->name), "thread_id",
			 thread->tid ? json_integer(thread->tid) : json_null(), "state", rbp_state_names[thread->state],
			 "ractor", (json_int_t)thread->ractor, "mn", thread->mn, "holds_gvl", thread->holds_gvl,
			 "waits_for", wait_of(thread), "stack", (json_int_t)stack, "leaf_certain", thread->leaf_certain,
			 "endpoint", text_or_null(snapshot, thread->endpoint));
}

/* Stacks share the object of each location. */
static json_t *frames_of(const struct rbp_profile *profile, uint32_t stack, json_t *locations)
{
	json_t *frames = json_array();

	for (; stack; stack = rbp_profile_stack_at(profile, stack)->parent)
		json_array_append(frames, json_array_get(locations, rbp_profile_stack_at(profile, stack)->location));
	return frames;
}

static json_t *locations_of(const struct rbp_profile *profile)
{
	json_t *locations = json_array();

	for (uint32_t id = 0; id < profile->locations.count; id++) {
		const struct rbp_location *location = rbp_profile_location_at(profile, id);
		const struct rbp_function *function = rbp_profile_function_at(profile, location->function);

		json_array_append_new(locations,
				      json_pack("{ss ss si}", "name", rbp_profile_text(profile, function->name), "file",
						rbp_profile_text(profile, function->file), "line", location->line));
	}
	return locations;
}

static void add_threads(const struct rbp_snapshot *snapshot, json_t *threads, json_t *stacks)
{
	struct listed {
		uint32_t stack;
	};
	struct rbp_table listed = RBP_TABLE(struct listed, stack);
	json_auto_t *locations = locations_of(snapshot->profile);

	RBP_VEC_EACH(thread, &snapshot->threads) {
		bool added;
		const struct listed *entry = rbp_table_get(&listed, &thread->stack, &added);
		size_t index = rbp_table_index(&listed, entry);

		if (added)
			json_array_append_new(
				stacks, json_pack("{s[] sb so}", "threads", "complete", thread->complete, "frames",
						  frames_of(snapshot->profile, thread->stack, locations)));
		json_array_append_new(json_object_get(json_array_get(stacks, index), "threads"), number_of(thread));
		json_array_append_new(threads, thread_of(snapshot, thread, index));
	}
	rbp_table_clear(&listed);
}

static json_t *gvls_of(const struct rbp_snapshot *snapshot)
{
	json_t *gvls = json_array();

	RBP_TABLE_EACH(struct rbp_snapshot_gvl, gvl, &snapshot->gvls)
		if (snapshot->has_states)
			json_array_append_new(gvls, json_pack("{sI ss? so si}", "ractor", (json_int_t)gvl->ractor,
							      "ractor_name", text_or_null(snapshot, gvl->ractor_name),
							      "holder", number_of(gvl->holder), "waiting",
							      (int)gvl->waiters));
	return gvls;
}

static json_t *deadlocks_of(const struct rbp_snapshot *snapshot)
{
	json_t *deadlocks = json_array();

	RBP_VEC_EACH(first, &snapshot->deadlocks) {
		const struct rbp_snapshot_thread *thread = *first;
		json_t *cycle = json_array();

		do
			json_array_append_new(cycle, number_of(thread));
		while ((thread = thread->blocker) != *first);
		json_array_append_new(deadlocks, cycle);
	}
	return deadlocks;
}

json_t *rbp_snapshot_json(const struct rbp_snapshot *snapshot)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_text_utf8(snapshot->process.name, strlen(snapshot->process.name));
	json_t *threads = json_array(), *stacks = json_array();

	add_threads(snapshot, threads, stacks);
	return rbp_allocated(json_pack(
		"{si si ss ss sI sb sb so so so so}", "format", SNAPSHOT_FORMAT, "pid", snapshot->process.pid, "name",
		name, "ruby", rbp_version_text(snapshot->version).text, "time_ns", (json_int_t)snapshot->time_ns,
		"stopped", snapshot->stopped, "consistent", snapshot->consistent, "gvls", gvls_of(snapshot),
		"deadlocks", deadlocks_of(snapshot), "threads", threads, "stacks", stacks));
}
