/* --native: native and kernel frames below the Ruby leaf. docs/native.md has the method. */
#include <inttypes.h>

#include "features/native/stacks.h"
#include "profile/statistics.h"
#include "rbperf.skel.h"

#define WARN_PERCENT 5

/* A sample has a copy of the machine's stack, so the ring buffer holds only a quarter of a second of them. */
static void ask(const struct rbp_engine_options *options, struct rbp_needs *needs)
{
	if (!options->native.enabled)
		return;
	needs->ring_bytes_per_tick = RBP_MAX(needs->ring_bytes_per_tick, 8192);
	needs->least_ring_bytes = RBP_MAX(needs->least_ring_bytes, 8 << 20);
}

static void prepare(const struct rbp_engine_options *options, struct rbperf_bpf *bpf)
{
	bpf->rodata->native = options->native.enabled;
	bpf_program__set_autoload(bpf->progs.read_registers, options->native.enabled);
}

static bool is_valid(const struct rbp_record *record, size_t size, uint32_t walkers)
{
	const struct rbp_native_record *native = (const struct rbp_native_record *)record;

	if (record->kind != RBP_RECORD_NATIVE ||
	    (size != RBP_NATIVE_BYTES(RBP_TICK_PAGES) && size != RBP_NATIVE_BYTES(RBP_OFFCPU_PAGES)))
		return false;
	return native->stack_bytes <= size - sizeof(*native) && native->kernel_count <= RBP_KERNEL_FRAMES &&
	       native->walker < walkers;
}

static void *open_native(struct rbp_engine *engine)
{
	if (!rbp_engine_options(engine)->native.enabled)
		return NULL;
	struct native *native = rbp_alloc(1, sizeof(*native));

	native->engine = engine;
	native->locations = rbp_native_locations_new(&native->kernel);
	native->sleeper = rbp_alloc(1, RBP_NATIVE_BYTES(RBP_TICK_PAGES));
	native->pairs = RBP_SET(uint64_t);
	if (!rbp_kernel_read(&native->kernel))
		rbp_warn("add CAP_SYSLOG, and set kernel.kptr_restrict to 1 or 0",
			 "/proc/kallsyms hides the kernel's addresses: its frames will have no names");
	return native;
}

static void take_record(void *state, void *adopted, const struct rbp_record *header)
{
	const struct rbp_native_record *record = (const struct rbp_native_record *)header;
	struct native_target *own = adopted;

	rbp_native_keep(state, record);
	if (own && record->code_changed) {
		own->space.changed = true;
		rbp_space_update(&own->space, rbp_engine_now(own->engine));
	}
}

static void describe(void *state, struct rbp_profile *profile)
{
	const struct native_counts *counts = &((const struct native *)state)->counts;

	rbp_stat_set(profile, RBP_STAT_NATIVE_STACKS, counts->stacks);
	rbp_stat_set(profile, RBP_STAT_NATIVE_CUT, counts->cut);
	rbp_stat_set(profile, RBP_STAT_NATIVE_FAILED, counts->failed);
	rbp_stat_set(profile, RBP_STAT_NATIVE_LOST, counts->no_room + counts->moved + counts->too_many);
	rbp_stat_set(profile, RBP_STAT_NATIVE_LOST_NO_ROOM, counts->no_room);
	rbp_stat_set(profile, RBP_STAT_NATIVE_LOST_THREAD_RAN, counts->moved);
	rbp_stat_set(profile, RBP_STAT_NATIVE_LOST_TOO_MANY, counts->too_many);
}

static void warn(struct native *native, uint64_t count, const char *fix, const char *what)
{
	if (native->warned || 100 * count <= WARN_PERCENT * native->counts.stacks)
		return;
	native->warned = true;
	rbp_warn(fix, "%" PRIu64 " of %" PRIu64 " native stacks %s", count, native->counts.stacks, what);
}

static void report(void *state)
{
	struct native *native = state;
	const struct native_counts *counts = &native->counts;

	warn(native, counts->no_room, "raise --buffer, or lower -F", "were lost because the ring buffer was full");
	warn(native, counts->too_many, "record for a shorter time", "were left out to bound memory");
	warn(native, counts->failed, "the frame under " RBP_FRAME_UNWIND_FAILED " is the one that lacks unwind rules",
	     "could not be unwound to their end");
	native->counts = (struct native_counts){ 0 };
	rbp_table_clear(&native->pairs);
}

static void renew(void *state, struct rbp_copier *copier)
{
	(void)copier;
	rbp_table_clear(&((struct native *)state)->locations.cache);
}

static void close_native(void *state)
{
	struct native *native = state;

	RBP_VEC_EACH(copy, &native->copies)
		free(*copy);
	RBP_VEC_FREE(&native->copies);
	RBP_VEC_FREE(&native->stack);
	free(native->sleeper);
	rbp_table_clear(&native->pairs);
	rbp_table_clear(&native->locations.cache);
	rbp_kernel_free(&native->kernel);
	rbp_modules_free(&native->modules);
	free(native);
}

static void *adopt(void *state, const struct rbp_target *target, bool is_fork, void *parent)
{
	struct native *native = state;
	struct native_target *own = rbp_alloc(1, sizeof(*own)), *parents = parent;

	*own = (struct native_target){ .shared = native, .engine = native->engine, .target = target };
	rbp_space_open(&own->space, &native->modules, &target->ruby->process, is_fork ? &parents->space : NULL,
		       rbp_engine_now(native->engine));
	return own;
}

static void observe(void *own, struct rbp_observation *observation)
{
	rbp_native_observe(own, observation);
}

static void poll(void *own, uint64_t now)
{
	rbp_space_update(&((struct native_target *)own)->space, now);
}

static void flush(void *own)
{
	((struct native_target *)own)->pairs = 0;
}

static void drop(void *own)
{
	rbp_space_close(&((struct native_target *)own)->space);
	free(own);
}

const struct rbp_feature rbp_native_feature = {
	.ask = ask,
	.prepare = prepare,
	.checks.record = is_valid,
	.open = open_native,
	.record = take_record,
	.describe = describe,
	.report = report,
	.renew = renew,
	.close = close_native,
	.adopt = adopt,
	.observe = observe,
	.poll = poll,
	.flush = flush,
	.drop = drop,
};
