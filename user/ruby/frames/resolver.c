#include "ruby/frames/resolver.h"

#include <string.h>

#include "abi/shares.h"
#include "profile/names.h"
#include "ruby/frames/half_built.h"
#include "ruby/frames/iseq.h"
#include "ruby/frames/reader.h"
#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"

#define MAX_CACHED 131072 /* in one process */
#define MAX_KNOWN RBP_KNOWN_WORDS /* beyond this the filter errs too often */
#define MAX_LINE_TABLE_BYTES ((size_t)64 << 20) /* beyond this, new code has no lines */

/* What is known of one frame. The cache of a process has one for each pair of addresses. */
struct name {
	struct name_key {
		uint64_t iseq, method;
	} key;
	struct rbp_anonymous anonymous; /* the class that it lacks */
	uint64_t start; /* of its instructions */
	uint32_t size; /* in words */
	uint32_t identity, function, lines;
	uint32_t epoch, old_epoch; /* in which it was last seen to be right */
	uint32_t last_position, last_location; /* most frames are callers, at the same call as before */
	bool old, is_tagged;
	uint8_t tags[RBP_FEATURE_COUNT];
};

enum outcome {
	FOUND,
	UNREADABLE,
	COLLECTED,
	GONE,
};

/* A stack from its root up to some depth. */
struct step {
	uint32_t stack;
	uint16_t outcomes[GONE + 1]; /* of its frames */
	bool truncated, has_anonymous;
	uint32_t tagged_count;
};

/* The next record of the same walker may start from any of these. */
struct last_stack {
	uint32_t walker;
	uint64_t target;
	uint64_t named_ns; /* when the frames of anonymous classes were last looked up */
	RBP_VEC(struct rbp_frame) frames; /* the root first */
	RBP_VEC(struct step) steps;
	RBP_VEC(struct rbp_tagged_frame) tagged;
};

/* One record on its way to a stack. */
struct job {
	struct rbp_resolver *resolver;
	struct rbp_ruby *ruby;
	struct rbp_table *cache;
	const struct rbp_walk_record *record;
	struct last_stack *last;
	uint32_t epoch, old_epoch;
	bool may_cache;
};

void rbp_resolver_free(struct rbp_resolver *resolver)
{
	RBP_TABLE_EACH(struct last_stack, last, &resolver->last_stacks) {
		RBP_VEC_FREE(&last->frames);
		RBP_VEC_FREE(&last->steps);
		RBP_VEC_FREE(&last->tagged);
	}
	rbp_table_clear(&resolver->last_stacks);
	rbp_pool_clear(&resolver->line_tables);
}

struct rbp_table rbp_resolver_cache(void)
{
	return RBP_TABLE(struct name, key);
}

void rbp_resolver_renew(struct rbp_resolver *resolver, struct rbp_table *const *caches, size_t count,
			struct rbp_copier *copier)
{
	struct rbp_pool line_tables = { 0 };

	for (size_t i = 0; i < count; i++) {
		RBP_TABLE_EACH(struct name, name, caches[i]) {
			struct rbp_function function = *rbp_profile_function_at(copier->from, name->function);
			const struct rbp_pool_item *lines = rbp_pool_at(&resolver->line_tables, name->lines);

			function.name = rbp_copy_string(copier, function.name);
			function.file = rbp_copy_string(copier, function.file);
			name->function = rbp_profile_function(copier->to, function);
			name->lines = rbp_pool_add(&line_tables, lines->bytes, lines->size);
			name->last_location = 0;
		}
	}
	RBP_TABLE_EACH(struct last_stack, last, &resolver->last_stacks) {
		RBP_VEC_EACH(step, &last->steps)
			step->stack = rbp_copy_stack(copier, step->stack);
		RBP_VEC_EACH(frame, &last->tagged)
			frame->name = rbp_copy_string(copier, frame->name);
	}
	rbp_pool_clear(&resolver->line_tables);
	resolver->line_tables = line_tables;
	resolver->profile = copier->to;
}

static void forget_known(struct rbp_resolver *resolver)
{
	if (resolver->known)
		memset(resolver->known, 0, RBP_KNOWN_WORDS * sizeof(*resolver->known));
	resolver->known_count = 0;
}

/* Tells the walker that it need not capture this frame's identity again in this epoch. */
static void publish_known(const struct job *job, const struct name *name)
{
	struct rbp_resolver *resolver = job->resolver;
	uint64_t salt = rbp_known_salt(job->record->header.target, &job->record->gc,
				       name->old && name->old_epoch == job->old_epoch);
	uint64_t hash = rbp_known_hash(salt, name->key.iseq, name->key.method);

	if (!resolver->known || !(rbp_known_bits(hash) & ~resolver->known[rbp_known_word(hash)]))
		return;
	if (++resolver->known_count > MAX_KNOWN)
		forget_known(resolver);
	resolver->known[rbp_known_word(hash)] |= rbp_known_bits(hash);
}

/* Is the name sure to be right for this frame, without a look at the process? */
static bool holds(const struct job *job, const struct name *name, const struct rbp_frame *frame)
{
	if (!job->record->gc.flags || (frame->identity && frame->identity != name->identity))
		return false;
	return name->epoch == job->epoch ||
	       (name->old && name->old_epoch == job->old_epoch && name->epoch < job->epoch);
}

static bool read_code(const struct job *job, const struct rbp_frame *frame, struct rbp_code *code, bool *old)
{
	struct rbp_method_entry method = { .flags = UINT64_MAX };

	if (frame->method && (!rbp_ruby_read(job->ruby, frame->method, &method, sizeof(method)) ||
			      !rbp_is_method_entry(job->ruby, method.flags)))
		return false;
	if (frame->kind == RBP_KIND_C ? !frame->method || !rbp_cfunc_read(job->ruby, &method, code)
				      : !rbp_iseq_read(job->ruby, frame->iseq, frame->method ? &method : NULL, code))
		return false;
	*old = rbp_is_old(job->ruby, method.flags & code->flags);
	return true;
}

static void make_name(const struct job *job, const struct rbp_code *code, struct name *name)
{
	struct rbp_profile *profile = job->resolver->profile;
	struct rbp_pool *tables = &job->resolver->line_tables;
	struct rbp_function function = { .name = rbp_profile_string(profile, code->name),
					 .file = rbp_profile_string(profile, code->file),
					 .start_line = code->first_line };
	bool has_room =
		rbp_share_allows(MAX_LINE_TABLE_BYTES >> 10, tables->bytes >> 10, job->ruby->line_bytes >> 10, 1);
	size_t line_count = has_room ? code->lines.count : 0;

	job->ruby->line_bytes += line_count * sizeof(struct rbp_line);
	name->anonymous = (struct rbp_anonymous){ code->anonymous, code->anonymous ? rbp_now_ns() : 0 };
	name->start = code->start;
	name->size = code->size;
	name->identity = code->identity;
	name->function = rbp_profile_function(profile, function);
	name->lines = rbp_pool_add(tables, code->lines.items, line_count * sizeof(struct rbp_line));
	if (job->resolver->tag)
		job->resolver->tag(job->resolver->tag_context, code, name->tags);
	for (int i = 0; i < RBP_FEATURE_COUNT; i++)
		name->is_tagged |= name->tags[i] != 0;
}

/*
 * Reads the frame's name from the process, which has run on since the sample. `identity` is what the objects were at
 * the sample, or 0.
 *
 * If the epoch after the read is still the sample's, nothing can have been freed. Otherwise the code is read a second
 * time, within one epoch, and believed only if it has the same identity as at the sample.
 */
static enum outcome read_name(const struct job *job, const struct rbp_frame *frame, uint32_t identity,
			      struct name *name)
{
	struct rbp_gc before = job->record->gc;

	for (int attempt = 0; attempt < 2; attempt++) {
		RBP_CLEANUP(rbp_code_free) struct rbp_code code = { 0 };
		bool read = read_code(job, frame, &code, &name->old);
		struct rbp_gc after = rbp_ruby_gc(job->ruby);

		if (!after.flags)
			return GONE;
		if (!before.flags || rbp_gc_epoch(&after) != rbp_gc_epoch(&before)) {
			before = after;
			continue;
		}
		/* Until a sweep ends, dead code looks whole while the strings that it points to may be reused. */
		name->old &= rbp_gc_old_epoch(&after) == job->old_epoch;
		bool may_be_dead = (before.flags & RBP_GC_SWEEPING) && !name->old;

		if (attempt && (!read || code.identity != identity || may_be_dead))
			break;
		if (!read || (frame->identity && frame->identity != code.identity))
			return UNREADABLE;
		make_name(job, &code, name);
		return FOUND;
	}
	return COLLECTED;
}

/* The walker saw the same method at the same addresses in a new epoch. It may have grown old meanwhile. */
static void renew(const struct job *job, struct name *name)
{
	if (!name->old && rbp_is_old(job->ruby, rbp_object_flags(job->ruby, name->key.method)) &&
	    (!name->key.iseq || rbp_is_old(job->ruby, rbp_object_flags(job->ruby, name->key.iseq)))) {
		struct rbp_gc now = rbp_ruby_gc(job->ruby);

		name->old = now.flags && rbp_gc_old_epoch(&now) == job->old_epoch;
	}
	name->epoch = job->epoch;
	name->old_epoch = job->old_epoch;
}

/* If the method is gone before it can be read again, it stays without its class. */
static void add_late_class(const struct job *job, const struct rbp_frame *frame, struct name *name)
{
	if (!job->may_cache || !rbp_anonymous_is_named(job->ruby, &name->anonymous))
		return;
	struct name named = { .key = name->key, .epoch = job->epoch, .old_epoch = job->old_epoch };

	if (read_name(job, frame, name->identity, &named) == FOUND && named.identity == name->identity)
		*name = named;
}

/*
 * The walker's, if it captured one. Else that of the cached name, which may be NULL: what was there before the sample
 * and is there after it was there at the sample. Else 0.
 */
static uint32_t identity_at_sample(const struct job *job, const struct rbp_frame *frame, const struct name *cached)
{
	if (frame->identity)
		return frame->identity;
	return cached && frame->method && cached->epoch <= job->epoch ? cached->identity : 0;
}

/* Sets *found to a name in the cache, or to `spare`. */
static enum outcome find_name(const struct job *job, const struct rbp_frame *frame, struct name *spare,
			      struct name **found)
{
	struct name_key key = { frame->iseq, frame->method };
	struct name *name = *found = rbp_table_find(job->cache, &key);

	if (name && holds(job, name, frame)) {
		add_late_class(job, frame, name);
		return FOUND;
	}
	if (name && frame->method && frame->identity == name->identity) {
		if (job->may_cache)
			renew(job, name);
		add_late_class(job, frame, name);
		return FOUND;
	}

	uint32_t identity = identity_at_sample(job, frame, name);

	*spare = (struct name){ .key = key, .epoch = job->epoch, .old_epoch = job->old_epoch };
	enum outcome outcome = read_name(job, frame, identity, spare);

	*found = spare;
	/* Without a method entry an identity is only likely, so it serves only once the code cannot be read. */
	if (outcome != FOUND && name && !frame->method && frame->identity == name->identity) {
		*found = name;
		return FOUND;
	}
	if (outcome != FOUND || !job->may_cache)
		return outcome;
	if (job->cache->count >= MAX_CACHED) {
		rbp_table_clear(job->cache);
		forget_known(job->resolver);
	}
	*found = memcpy(rbp_table_get(job->cache, &key, NULL), spare, sizeof(*spare));
	return FOUND;
}

/* A position of UINT32_MAX has no line. */
static uint32_t location_at(const struct job *job, struct name *name, uint32_t position)
{
	if (!name->last_location || name->last_position != position) {
		const struct rbp_pool_item *lines = rbp_pool_at(&job->resolver->line_tables, name->lines);
		struct rbp_location location = { .function = name->function };

		if (position != UINT32_MAX)
			location.line = rbp_line_at(lines->bytes, lines->size / sizeof(struct rbp_line), position);
		name->last_position = position;
		name->last_location = rbp_profile_location(job->resolver->profile, location);
	}
	return name->last_location;
}

static void note_tagged(const struct job *job, const struct name *name, struct step *step)
{
	struct rbp_tagged_frame frame = { .iseq = name->key.iseq,
					  .name = rbp_profile_function_at(job->resolver->profile, name->function)->name,
					  .follows_cut = step->truncated };

	memcpy(frame.tags, name->tags, sizeof(frame.tags));
	RBP_VEC_PUSH(&job->last->tagged, frame);
	step->tagged_count++;
}

static enum outcome locate(const struct job *job, const struct rbp_frame *frame, bool leaf, uint32_t *location,
			   struct step *step)
{
	struct name spare, *name;
	enum outcome outcome = frame->kind == RBP_KIND_BROKEN ? UNREADABLE : find_name(job, frame, &spare, &name);

	if (outcome != FOUND)
		return outcome;
	if ((frame->flags & RBP_FRAME_UNSEEN) && name != &spare && holds(job, name, frame))
		publish_known(job, name);

	/* Compiled code leaves the pc of a leaf stale. A caller's is always right, so there it shows a wrong name. */
	bool inside = frame->pc - name->start <= 8ULL * name->size, has_line = frame->kind != RBP_KIND_C;
	if (has_line && !inside && !leaf)
		return UNREADABLE;
	has_line &= inside && !(frame->flags & RBP_FRAME_JIT);
	*location = location_at(job, name, has_line ? (frame->pc - name->start) / 8 : UINT32_MAX);
	step->has_anonymous |= name->anonymous.class != 0;
	/* A rescue clause has its method's name, but is other code. */
	if (name->is_tagged && frame->kind != RBP_KIND_RESCUE)
		note_tagged(job, name, step);
	return FOUND;
}

/* Was the thread stopped at an arbitrary instruction, and outside the collector? */
static bool may_be_pushing_frame(const struct rbp_walk_record *record)
{
	bool interrupted = record->header.kind == RBP_RECORD_TICK || record->offcpu.state == RBP_RUNNABLE;

	return interrupted && !(record->gc.flags & RBP_GC_ACTIVE);
}

/* Adds a frame to the stack in `step`. Unless it is the leaf, the one that it calls follows it. */
static void push_frame(const struct job *job, struct step *step, const struct rbp_frame *frame, bool leaf)
{
	const struct rbp_walk_record *record = job->record;
	struct rbp_profile *profile = job->resolver->profile;
	uint32_t location;

	if (frame->kind == RBP_KIND_TRUNCATED) {
		step->stack = rbp_profile_push_name(profile, step->stack, RBP_FRAME_TRUNCATED);
		step->truncated = true;
		return;
	}
	if (frame->kind == RBP_KIND_HIDDEN)
		return;
	/* The clause is shown in its place. */
	if (!leaf && frame[1].kind == RBP_KIND_RESCUE) {
		locate(job, frame, false, &location, step);
		return;
	}

	enum outcome outcome = leaf && rbp_leaf_is_half_built(job->ruby, record)
				       ? UNREADABLE
				       : locate(job, frame, leaf, &location, step);
	if (outcome == UNREADABLE && leaf && step->stack && may_be_pushing_frame(record)) {
		job->resolver->counts.half_built++;
		return;
	}
	step->outcomes[outcome]++;
	step->stack = outcome == FOUND ? rbp_profile_push(profile, step->stack, location)
				       : rbp_profile_push_name(profile, step->stack, RBP_FRAME_UNKNOWN);
}

/* How many of the shared frames keep their steps. A class can get its name while its method is on the stack. */
static uint32_t steps_to_keep(struct last_stack *last, uint32_t shared)
{
	if (!shared || !last->steps.items[shared - 1].has_anonymous)
		return shared;
	uint64_t now = rbp_now_ns();

	if (now - last->named_ns < RBP_ANONYMOUS_FOR_NS)
		return shared;
	last->named_ns = now;
	while (shared && last->steps.items[shared - 1].has_anonymous)
		shared--;
	return shared;
}

uint32_t rbp_resolve(struct rbp_resolver *resolver, struct rbp_ruby *ruby, struct rbp_table *cache,
		     const struct rbp_walk_record *record, bool *whole)
{
	const struct rbp_gc *gc = &record->gc;
	struct job job = { .resolver = resolver,
			   .ruby = ruby,
			   .cache = cache,
			   .record = record,
			   .epoch = rbp_gc_epoch(gc),
			   .old_epoch = rbp_gc_old_epoch(gc),
			   .may_cache = rbp_gc_is_still(gc) };
	struct rbp_resolver_counts *counts = &resolver->counts;

	resolver->tagged_count = 0;
	if (!resolver->last_stacks.key_size)
		resolver->last_stacks = RBP_TABLE(struct last_stack, walker);
	struct last_stack *last = job.last = rbp_table_get(&resolver->last_stacks, &record->walker, NULL);
	bool has_shared_frames = last->target == record->header.target && record->shared <= last->steps.count;

	if (record->failed || (record->shared && !has_shared_frames)) {
		counts->failed_walks++;
		last->steps.count = 0;
		*whole = false;
		return rbp_profile_push_name(resolver->profile, 0, RBP_FRAME_UNKNOWN);
	}

	last->target = record->header.target;
	last->frames.count = record->shared;
	for (uint32_t i = record->frame_count; i--;)
		RBP_VEC_PUSH(&last->frames, rbp_record_frames(record)[i]);
	last->steps.count = steps_to_keep(last, record->shared);

	struct step step = last->steps.count ? last->steps.items[last->steps.count - 1] : (struct step){ 0 };

	last->tagged.count = step.tagged_count;
	for (size_t depth = last->steps.count; depth < last->frames.count; depth++) {
		push_frame(&job, &step, &last->frames.items[depth], depth + 1 == last->frames.count);
		RBP_VEC_PUSH(&last->steps, step);
	}
	uint32_t unknown = step.outcomes[UNREADABLE] + step.outcomes[COLLECTED] + step.outcomes[GONE];
	counts->frames += step.outcomes[FOUND] + unknown;
	counts->unreadable += step.outcomes[UNREADABLE];
	counts->collected += step.outcomes[COLLECTED];
	counts->gone += step.outcomes[GONE];
	counts->truncated_stacks += step.truncated;
	resolver->tagged = last->tagged.items;
	resolver->tagged_count = step.tagged_count;
	*whole = !unknown;
	return step.stack ? step.stack : rbp_profile_push_name(resolver->profile, 0, RBP_FRAME_NO_RUBY);
}
