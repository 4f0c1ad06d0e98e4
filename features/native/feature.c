/* --native: pairs each walk with the copy of the machine's stack that came just before it, and unwinds that. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "engine/internal.h"
#include "features/native/locations.h"
#include "features/native/registers.h"

/* Each native stack under each Ruby stack makes samples of its own. A period has room for this many such pairs. */
#define MAX_PAIRS 250000
#define WARN_PERCENT 5

struct target_native {
	struct rbp_space space;
	uint64_t pairs; /* that it has added in this period */
};

struct counts {
	uint64_t stacks, cut, failed, no_room, moved, too_many;
};

struct engine_native {
	struct rbp_modules modules;
	struct rbp_kernel kernel;
	struct rbp_native_locations locations;
	RBP_VEC(struct rbp_native_record *) copies; /* the last one, by walker; or NULL */
	struct rbp_native_record *sleeper;
	struct rbp_unwound unwound;
	RBP_VEC(uint32_t) stack; /* of the current observation */
	struct rbp_table pairs; /* their hashes */
	struct counts counts;
	bool warned;
};

static void open_native(struct rbp_engine *engine)
{
	struct engine_native *native = engine->native = rbp_alloc(1, sizeof(*native));

	native->locations = rbp_native_locations_new(&native->kernel);
	native->sleeper = rbp_alloc(1, RBP_NATIVE_BYTES(RBP_TICK_PAGES));
	native->pairs = RBP_SET(uint64_t);
	if (!rbp_kernel_read(&native->kernel))
		rbp_warn("add CAP_SYSLOG, and set kernel.kptr_restrict to 1 or 0",
			 "/proc/kallsyms hides the kernel's addresses: its frames will have no names");
}

static void close_native(struct rbp_engine *engine)
{
	struct engine_native *native = engine->native;

	RBP_VEC_EACH(copy, &native->copies)
		free(*copy);
	RBP_VEC_FREE(&native->copies);
	RBP_VEC_FREE(&native->stack);
	free(native->sleeper);
	rbp_table_clear(&native->pairs);
	rbp_table_clear(&native->locations.cache);
	rbp_kernel_free(&native->kernel);
	rbp_modules_free(&native->modules);
	rbp_free(&engine->native);
}

static void adopt(struct rbp_engine *engine, struct target *target, const struct target *parent)
{
	target->native = rbp_alloc(1, sizeof(*target->native));
	rbp_space_open(&target->native->space, &engine->native->modules, &target->ruby->process,
		       parent ? &parent->native->space : NULL, rbp_capture_now(engine->capture));
}

static void drop(struct rbp_engine *engine, struct target *target)
{
	(void)engine;
	if (target->native)
		rbp_space_close(&target->native->space);
	rbp_free(&target->native);
}

static void poll(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	(void)engine;
	rbp_space_update(&target->native->space, now);
}

static void keep_copy(struct rbp_engine *engine, struct target *target, const struct rbp_record *header)
{
	struct engine_native *native = engine->native;
	const struct rbp_native_record *record = (const struct rbp_native_record *)header;

	if (header->kind != RBP_RECORD_NATIVE)
		return;
	while (native->copies.count <= record->walker)
		RBP_VEC_PUSH(&native->copies, NULL);
	struct rbp_native_record **copy = &native->copies.items[record->walker];

	if (!*copy)
		*copy = rbp_alloc(1, RBP_NATIVE_BYTES(RBP_TICK_PAGES));
	memcpy(*copy, record, sizeof(*record) + record->stack_bytes);
	if (record->code_changed && target->native) {
		target->native->space.changed = true;
		rbp_space_update(&target->native->space, rbp_capture_now(engine->capture));
	}
}

static void push_marker(struct engine_native *native, const char *name, uint64_t *count)
{
	RBP_VEC_PUSH(&native->stack, rbp_native_location_marker(&native->locations, name));
	++*count;
}

static void push_user_frames(struct rbp_engine *engine, struct target *target, const struct rbp_walk_record *walk,
			     const struct rbp_native_record *record)
{
	struct engine_native *native = engine->native;
	struct rbp_unwound *unwound = &native->unwound;

	rbp_unwind(&target->native->space, target->ruby, walk, record, rbp_capture_now(engine->capture), unwound);
	if (unwound->end == RBP_UNWIND_CUT)
		push_marker(native, RBP_FRAME_UNWIND_CUT, &native->counts.cut);
	if (unwound->end == RBP_UNWIND_FAILED)
		push_marker(native, RBP_FRAME_UNWIND_FAILED, &native->counts.failed);
	for (size_t i = unwound->count; i--;)
		RBP_VEC_PUSH(&native->stack, rbp_native_location(&native->locations, &unwound->frames[i]));
}

static void observe_walked(struct rbp_engine *engine, struct target *target, const struct rbp_walk_record *walk)
{
	struct engine_native *native = engine->native;
	const struct rbp_native_record *record =
		walk->walker < native->copies.count ? native->copies.items[walk->walker] : NULL;

	if (!record || record->header.time_ns != walk->header.time_ns || record->header.tid != walk->header.tid) {
		push_marker(native, RBP_FRAME_NATIVE_LOST, &native->counts.no_room);
		return;
	}
	const uint64_t *kernel = (const uint64_t *)record->kernel;
	size_t count = RBP_MIN(record->kernel_count, native->kernel.functions.count ? RBP_KERNEL_FRAMES : 1);
	bool is_tick = walk->header.kind == RBP_RECORD_TICK;
	size_t first = is_tick ? 0 : rbp_kernel_switch_frames(&native->kernel, kernel, count);

	push_user_frames(engine, target, walk, record);
	if (count == RBP_KERNEL_FRAMES)
		push_marker(native, RBP_FRAME_UNWIND_CUT, &native->counts.cut);
	/* All but the first are return addresses. */
	for (size_t i = count; i-- > first;)
		RBP_VEC_PUSH(&native->stack, rbp_native_location_kernel(&native->locations, kernel[i] - (i > 0)));
}

/* In the census that the sweep is going through; or NULL. */
static const struct rbp_thread *find_sleeper(const struct rbp_engine *engine, const struct rbp_record *header,
					     uint64_t *key)
{
	RBP_VEC_EACH(thread, &engine->thread_table.threads) {
		if (thread->tid == header->tid && thread->target == header->target) {
			*key = engine->thread_table.keys.items[thread - engine->thread_table.threads.items];
			return thread;
		}
	}
	return NULL;
}

/* Makes the record that the kernel would have sent. */
static void read_sleeper(struct rbp_engine *engine, const struct rbp_process *process, uint64_t key,
			 const struct rbp_record *header)
{
	struct rbp_native_record *record = engine->native->sleeper;

	memset(record, 0, RBP_NATIVE_BYTES(0));
	record->header = *header;
	if (!rbp_capture_registers(engine->capture, key, &record->registers))
		return;
	uint64_t sp = record->registers.sp;
	ssize_t got = pread(process->memory, record->stack + RBP_RED_ZONE_BYTES,
			    (size_t)RBP_TICK_PAGES * RBP_PAGE_BYTES, (off_t)sp);

	record->stack_bytes = RBP_RED_ZONE_BYTES + RBP_MAX(got, 0);
	rbp_process_read(process, sp - RBP_RED_ZONE_BYTES, record->stack, RBP_RED_ZONE_BYTES);
	rbp_process_read(process, rbp_code_block(record->registers.ip), record->code, sizeof(record->code));
}

static void observe_sleeper(struct rbp_engine *engine, struct target *target, const struct rbp_observation *observation)
{
	struct engine_native *native = engine->native;
	const struct rbp_walk_record *walk = observation->record;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	rbp_kernel_names names = { 0 };
	uint64_t key = 0;
	const struct rbp_thread *thread = find_sleeper(engine, &walk->header, &key);

	if (thread)
		read_sleeper(engine, &target->ruby->process, key, &walk->header);
	if (thread && rbp_offcpu_has_kernel_frames(observation->state, &native->sleeper->registers))
		rbp_kernel_stack(&target->ruby->process, (int)walk->header.tid, &text, &names);
	if (thread && rbp_poll_has_slept(engine, key, thread)) {
		push_user_frames(engine, target, walk, native->sleeper);
		for (size_t i = names.count; i--;)
			RBP_VEC_PUSH(&native->stack,
				     rbp_native_location_kernel_name(&native->locations, names.items[i]));
	} else {
		push_marker(native, RBP_FRAME_NATIVE_LOST, &native->counts.moved);
	}
	RBP_VEC_FREE(&names);
}

static void limit_variety(struct rbp_engine *engine, const struct target *target, uint32_t ruby_stack)
{
	struct engine_native *native = engine->native;
	bool added;

	if (!native->stack.count)
		return;
	uint64_t pair = rbp_hash(native->stack.items, native->stack.count * sizeof(uint32_t)) + ruby_stack;

	if (rbp_shares_allow(engine, target, MAX_PAIRS, native->pairs.count, target->native->pairs)) {
		rbp_table_get(&native->pairs, &pair, &added);
		target->native->pairs += added;
	} else if (!rbp_table_find(&native->pairs, &pair)) {
		native->stack.count = 0;
		push_marker(native, RBP_FRAME_NATIVE_LOST, &native->counts.too_many);
	}
}

static void observe(struct rbp_engine *engine, struct target *target, struct rbp_observation *observation)
{
	struct engine_native *native = engine->native;
	const struct rbp_walk_record *walk = observation->record;

	/* A parked M:N thread has no kernel thread, and so no registers. */
	if ((walk->header.kind != RBP_RECORD_TICK && walk->header.kind != RBP_RECORD_OFFCPU_START) || !walk->header.tid)
		return;
	native->locations.profile = engine->accounting.profile;
	native->stack.count = 0;
	native->counts.stacks++;
	if (walk->walker == RBP_NO_WALKER)
		observe_sleeper(engine, target, observation);
	else
		observe_walked(engine, target, walk);
	limit_variety(engine, target, observation->stack);
	observation->native = native->stack.items;
	observation->native_count = native->stack.count;
}

static void renew(struct rbp_engine *engine, struct target *target, struct rbp_copier *copier)
{
	(void)copier;
	if (!target)
		rbp_table_clear(&engine->native->locations.cache);
}

static void warn(struct engine_native *native, uint64_t count, const char *fix, const char *what)
{
	if (native->warned || 100 * count <= WARN_PERCENT * native->counts.stacks)
		return;
	native->warned = true;
	rbp_warn(fix, "%" PRIu64 " of %" PRIu64 " native stacks %s", count, native->counts.stacks, what);
}

static void describe(const struct rbp_engine *engine, struct rbp_profile *profile)
{
	const struct counts *counts = &engine->native->counts;

	rbp_profile_comment(profile, "#native_stacks=%" PRIu64, counts->stacks);
	rbp_profile_comment(profile, "#native_cut=%" PRIu64, counts->cut);
	rbp_profile_comment(profile, "#native_failed=%" PRIu64, counts->failed);
	rbp_profile_comment(profile, "#native_lost=%" PRIu64, counts->no_room + counts->moved + counts->too_many);
	rbp_profile_comment(profile, "#native_lost.no_room=%" PRIu64, counts->no_room);
	rbp_profile_comment(profile, "#native_lost.thread_ran=%" PRIu64, counts->moved);
	rbp_profile_comment(profile, "#native_lost.too_many=%" PRIu64, counts->too_many);
}

static void report(struct rbp_engine *engine)
{
	struct engine_native *native = engine->native;
	const struct counts *counts = &native->counts;

	warn(native, counts->no_room, "raise --buffer, or lower -F", "were lost because the ring buffer was full");
	warn(native, counts->too_many, "record for a shorter time", "were left out to bound memory");
	warn(native, counts->failed, "the frame under " RBP_FRAME_UNWIND_FAILED " is the one that lacks unwind rules",
	     "could not be unwound to their end");
	native->counts = (struct counts){ 0 };
	rbp_table_clear(&native->pairs);
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
		if (entry->target->native)
			entry->target->native->pairs = 0;
}

const struct feature rbp_native_feature = { .open = open_native,
					    .adopt = adopt,
					    .record = keep_copy,
					    .observe = observe,
					    .poll = poll,
					    .renew = renew,
					    .drop = drop,
					    .describe = describe,
					    .report = report,
					    .close = close_native };
