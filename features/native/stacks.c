#include "features/native/stacks.h"

#include <string.h>
#include <unistd.h>

#include "features/native/registers.h"

/* Each native stack under each Ruby stack makes samples of its own. A period has room for this many such pairs. */
#define MAX_PAIRS 250000

void rbp_native_keep(struct native *native, const struct rbp_native_record *record)
{
	while (native->copies.count <= record->walker)
		RBP_VEC_PUSH(&native->copies, NULL);
	struct rbp_native_record **copy = &native->copies.items[record->walker];

	if (!*copy)
		*copy = rbp_alloc(1, RBP_NATIVE_BYTES(RBP_TICK_PAGES));
	memcpy(*copy, record, sizeof(*record) + record->stack_bytes);
}

static void push_marker(struct native *native, const char *name, uint64_t *count)
{
	RBP_VEC_PUSH(&native->stack, rbp_native_location_marker(&native->locations, name));
	++*count;
}

static void push_user_frames(struct native_target *own, const struct rbp_walk_record *walk,
			     const struct rbp_native_record *record)
{
	struct native *native = own->shared;
	struct rbp_unwound *unwound = &native->unwound;

	rbp_unwind(&own->space, own->target->ruby, walk, record, rbp_engine_now(own->engine), unwound);
	if (unwound->end == RBP_UNWIND_CUT)
		push_marker(native, RBP_FRAME_UNWIND_CUT, &native->counts.cut);
	if (unwound->end == RBP_UNWIND_FAILED)
		push_marker(native, RBP_FRAME_UNWIND_FAILED, &native->counts.failed);
	for (size_t i = unwound->count; i--;)
		RBP_VEC_PUSH(&native->stack, rbp_native_location(&native->locations, &unwound->frames[i]));
}

static void observe_walked(struct native_target *own, const struct rbp_walk_record *walk)
{
	struct native *native = own->shared;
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

	push_user_frames(own, walk, record);
	if (count == RBP_KERNEL_FRAMES)
		push_marker(native, RBP_FRAME_UNWIND_CUT, &native->counts.cut);
	/* All but the first are return addresses. */
	for (size_t i = count; i-- > first;)
		RBP_VEC_PUSH(&native->stack, rbp_native_location_kernel(&native->locations, kernel[i] - (i > 0)));
}

/* Makes the record that the kernel would have sent. */
static void read_sleeper(struct native *shared, const struct rbp_process *process, uint64_t key,
			 const struct rbp_record *header)
{
	struct rbp_native_record *record = shared->sleeper;

	memset(record, 0, RBP_NATIVE_BYTES(0));
	record->header = *header;
	if (!rbp_capture_registers(rbp_engine_capture(shared->engine), key, &record->registers))
		return;
	uint64_t sp = record->registers.sp;
	ssize_t got = pread(process->memory, record->stack + RBP_RED_ZONE_BYTES,
			    (size_t)RBP_TICK_PAGES * RBP_PAGE_BYTES, (off_t)sp);

	record->stack_bytes = RBP_RED_ZONE_BYTES + RBP_MAX(got, 0);
	rbp_process_read(process, sp - RBP_RED_ZONE_BYTES, record->stack, RBP_RED_ZONE_BYTES);
	rbp_process_read(process, rbp_code_block(record->registers.ip), record->code, sizeof(record->code));
}

static void observe_sleeper(struct native_target *own, const struct rbp_observation *observation)
{
	struct native *native = own->shared;
	const struct rbp_process *process = &own->target->ruby->process;
	const struct rbp_walk_record *walk = observation->record;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	rbp_kernel_names names = { 0 };

	read_sleeper(native, process, rbp_engine_sleeper(own->engine), &walk->header);
	if (rbp_offcpu_has_kernel_frames(observation->state, &native->sleeper->registers))
		rbp_kernel_stack(process, (int)walk->header.tid, &text, &names);
	if (rbp_engine_sleeper_is_still(own->engine)) {
		push_user_frames(own, walk, native->sleeper);
		for (size_t i = names.count; i--;)
			RBP_VEC_PUSH(&native->stack,
				     rbp_native_location_kernel_name(&native->locations, names.items[i]));
	} else {
		push_marker(native, RBP_FRAME_NATIVE_LOST, &native->counts.moved);
	}
	RBP_VEC_FREE(&names);
}

static void limit_variety(struct native_target *own, uint32_t ruby_stack)
{
	struct native *native = own->shared;
	bool added;

	if (!native->stack.count)
		return;
	uint64_t pair = rbp_hash(native->stack.items, native->stack.count * sizeof(uint32_t)) + ruby_stack;

	if (rbp_engine_has_room(own->engine, own->target, MAX_PAIRS, native->pairs.count, own->pairs)) {
		rbp_table_get(&native->pairs, &pair, &added);
		own->pairs += added;
	} else if (!rbp_table_find(&native->pairs, &pair)) {
		native->stack.count = 0;
		push_marker(native, RBP_FRAME_NATIVE_LOST, &native->counts.too_many);
	}
}

void rbp_native_observe(struct native_target *own, struct rbp_observation *observation)
{
	struct native *native = own->shared;
	const struct rbp_walk_record *walk = observation->record;

	/* A parked M:N thread has no kernel thread, and so no registers. */
	if ((walk->header.kind != RBP_RECORD_TICK && walk->header.kind != RBP_RECORD_OFFCPU_START) || !walk->header.tid)
		return;
	native->locations.profile = rbp_engine_profile(own->engine);
	native->stack.count = 0;
	native->counts.stacks++;
	if (walk->walker == RBP_NO_WALKER)
		observe_sleeper(own, observation);
	else
		observe_walked(own, walk);
	limit_variety(own, observation->stack);
	observation->below_leaf = native->stack.items;
	observation->below_leaf_count = native->stack.count;
}
