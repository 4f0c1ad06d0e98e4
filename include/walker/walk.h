/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Walks a Ruby stack. Names and lines are left to user space: a frame here is the addresses of an iseq and a method
 * entry, and a pc.
 *
 * The cost of a walk is its number of reads, and there are three ways to save them:
 *
 * - Control frames are copied in chunks. Their environments lie on the value stack, of which a large part, the window,
 *   is copied at once.
 * - A frame that user space can already name is in a Bloom filter, and takes no read of its own.
 * - Two stacks in a row mostly differ near the leaf. So the last walk's frames are kept, and each new one is first
 *   compared with the one at its depth. The unchanged frames at the root are not sent again.
 */
#pragma once
#include "walker/each_feature.h"
#include "walker/window.h"

#define WALK_MAX_NESTING 16 /* of blocks in one method */
#define WALK_MAX_IDENTITIES 256 /* in one walk */

/* Is the frame in the filter, as an old object or as a young one? */
RBP_INLINE bool walk_is_known(struct rbp_walker *walker, __u64 iseq, __u64 method)
{
	__u64 hash = rbp_known_hash(walker->salts[0], iseq, method);

	if (!(rbp_known_bits(hash) & ~walker_known(walker, rbp_known_word(hash))))
		return true;
	hash = rbp_known_hash(walker->salts[1], iseq, method);
	return !(rbp_known_bits(hash) & ~walker_known(walker, rbp_known_word(hash)));
}

enum walk_found {
	WALK_NOTHING, /* no method entry here */
	WALK_KNOWN, /* one that user space can name */
	WALK_READ, /* another, which is now in walker->walk.entry */
	WALK_FAILED,
};

/* Is walker->walk.env.method a method entry? It may be a cref, or an svar that wraps either; an svar is unwrapped. */
RBP_STEP int rbp_walk_check_method(rbp_walker_ref ref, __u64 iseq)
{
	struct rbp_walker *walker = walker_at(ref);

	for (int wraps = 0; walker && wraps < 2 && rbp_is_pointer(walker->walk.env.method); wraps++) {
		if (walk_is_known(walker, iseq, walker->walk.env.method))
			return WALK_KNOWN;
		if (!walker_read(walker, &walker->walk.entry, sizeof(walker->walk.entry), walker->walk.env.method))
			return WALK_FAILED;
		__u64 kind = walker->walk.entry.flags & walker->vm.layout.imemo_mask;

		if (kind == walker->vm.layout.imemo_method)
			return WALK_READ;
		if ((walker->walk.entry.flags & RBP_T_MASK) != RBP_T_IMEMO)
			return WALK_FAILED;
		if (kind != walker->vm.layout.imemo_svar)
			break;
		walker->walk.env.method = walker->walk.entry.defined_class;
	}
	return WALK_NOTHING;
}

/* As rb_vm_frame_method_entry() does (vm_insnhelper.c). Leaves the entry, or 0, in walker->walk.env.method. */
RBP_INLINE int walk_find_method(struct rbp_walker *walker, rbp_walker_ref ref, __u64 iseq)
{
	for (int level = 0; level < WALK_MAX_NESTING; level++) {
		int found = walker->walk.env.method ? rbp_walk_check_method(ref, iseq) : WALK_NOTHING;

		if (found != WALK_NOTHING)
			return found;
		if (walker->walk.env.flags & RBP_ENV_LOCAL)
			break;
		if (!walk_load_env(walker, walker->walk.env.previous & ~3ULL))
			return WALK_FAILED;
	}
	walker->walk.env.method = 0;
	walker->walk.entry = (struct rbp_method_entry){ 0 };
	return walk_is_known(walker, iseq, 0) ? WALK_KNOWN : WALK_READ;
}

/* For an unseen frame whose method entry has been read. By the time user space looks, its objects may be gone. */
RBP_INLINE __u32 walk_identity(struct rbp_walker *walker, __u64 iseq)
{
	const struct rbp_walker_layout *layout = &walker->vm.layout;

	if (++walker->walk.unseen > WALK_MAX_IDENTITIES)
		return 0;
	if (!iseq)
		return rbp_identity(&walker->walk.entry, 0, 0, 0);
	__u64 body = walker_word(walker, iseq + layout->iseq_body);
	if (!walker_read(walker, walker->block, RBP_ISEQ_BYTES, body))
		return 0;
	return rbp_identity(&walker->walk.entry, body, walker_field(walker, layout->iseq_path),
			    walker_field(walker, layout->iseq_label));
}

/* The slot for the frame at a depth, counted from the root. It holds what the last walk found there. */
RBP_INLINE struct rbp_frame *walk_slot(struct rbp_walker *walker, __u64 depth)
{
	__u64 index = walker_max_frames(walker) - depth;

	RBP_OPAQUE(index);
	if (index > walker_max_frames(walker))
		index = 0;
	return &walker->frames[index];
}

RBP_INLINE void walk_store(struct rbp_walker *walker, __u64 depth, const struct rbp_frame *frame)
{
	struct rbp_frame *slot = walk_slot(walker, depth);

	if (frame->flags || slot->flags || slot->kind != frame->kind || slot->iseq != frame->iseq ||
	    slot->method != frame->method || slot->pc != frame->pc)
		walker->walk.unchanged = depth < walker->walk.unchanged ? depth : walker->walk.unchanged;
	*slot = *frame;
}

RBP_INLINE enum rbp_frame_kind walk_kind(__u64 magic, __u64 iseq)
{
	if (magic == RBP_MAGIC_IFUNC || magic == RBP_MAGIC_DUMMY)
		return RBP_KIND_HIDDEN;
	if (magic == RBP_MAGIC_CFUNC)
		return iseq ? RBP_KIND_BROKEN : RBP_KIND_C;
	if (!rbp_is_pointer(iseq))
		return RBP_KIND_BROKEN;
	if (magic == RBP_MAGIC_METHOD || magic == RBP_MAGIC_BLOCK || magic == RBP_MAGIC_CLASS ||
	    magic == RBP_MAGIC_TOP || magic == RBP_MAGIC_EVAL)
		return RBP_KIND_RUBY;
	return magic == RBP_MAGIC_RESCUE ? RBP_KIND_RESCUE : RBP_KIND_BROKEN;
}

/* Handles any control frame, given its offset in walker->cfps. */
RBP_STEP int rbp_walk_frame(rbp_walker_ref ref, __u64 offset, __u64 depth)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	const struct rbp_cfp *cfp = rbp_copied_cfp(walker, offset);

	walk_move_window(walker, cfp->ep);
	__u64 magic = walk_load_env(walker, cfp->ep) ? walker->walk.env.flags & RBP_MAGIC_MASK : 0;
	struct rbp_frame frame = { .iseq = cfp->iseq, .pc = cfp->pc, .kind = walk_kind(magic, cfp->iseq) };

	if (frame.kind == RBP_KIND_HIDDEN) {
		frame.iseq = frame.pc = 0;
	} else if (frame.kind != RBP_KIND_BROKEN) {
		int found = walk_find_method(walker, ref, cfp->iseq);

		frame.method = walker->walk.env.method;
		frame.kind = found == WALK_FAILED ? RBP_KIND_BROKEN : frame.kind;
		frame.flags = found == WALK_READ ? RBP_FRAME_UNSEEN : 0;
		frame.identity = found == WALK_READ ? walk_identity(walker, cfp->iseq) : 0;
		frame.is_revisited = magic == RBP_MAGIC_METHOD &&
				     WALK_ANY_FEATURE(method, walker, cfp, depth + 1 == walker->walk.depth);
	}
	walk_store(walker, depth, &frame);
	return 0;
}

/*
 * Is this the frame that the last walk found at this depth, and that user space knew? A plain block counts too.
 * One that a feature revisits needs a look each time, though it is not sent again.
 */
RBP_INLINE bool walk_is_unchanged(struct rbp_walker *walker, __u64 offset, __u64 depth)
{
	const struct rbp_cfp *cfp = rbp_copied_cfp(walker, offset);
	const struct rbp_frame *slot = walk_slot(walker, depth);
	const struct rbp_env *env = walk_window_env(walker, cfp->ep);
	/* One test in place of four, as this runs for every frame. */
	__u64 differences = (slot->pc ^ cfp->pc) | (slot->iseq ^ cfp->iseq) | slot->flags | slot->is_revisited;

	if (differences || !walk_in_window(walker, cfp->ep) || !slot->method)
		return false;
	if (env->method)
		return env->method == slot->method;
	__u64 outer = env->previous & ~3ULL;
	return walk_in_window(walker, outer) && walk_window_env(walker, outer)->method == slot->method;
}

/* Walks up to RBP_CHUNK_FRAMES more. Returns whether any are left. */
RBP_STEP int rbp_walk_chunk(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	if (walker->walk.left == walker->walk.cut) {
		walk_store(walker, --walker->walk.left, &(struct rbp_frame){ .kind = RBP_KIND_TRUNCATED });
		walker->walk.next_cfp =
			walker->thread.stack_end - (walker->walk.left + 1ULL) * walker->vm.layout.cfp_size;
	}
	__u64 step = walker->vm.layout.cfp_size, depth = walker->walk.left;
	__u64 count = depth > walker->walk.cut ? depth - walker->walk.cut : depth;

	if (count > RBP_CHUNK_FRAMES)
		count = RBP_CHUNK_FRAMES;
	__u64 size = count * step;
	RBP_OPAQUE(size);
	if (size > RBP_CHUNK_FRAMES * RBP_CFP_BYTES ||
	    !walker_read(walker, walker->cfps, size, walker->walk.next_cfp)) {
		walker->record.failed = true;
		return 0;
	}
	if (walker->walk.next_cfp == walker->thread.cfp)
		walker->walk.leaf_is_jit = walker->vm.layout.cfp_jit_return &&
					   rbp_copied_cfp(walker, walker->vm.layout.cfp_jit_return)->pc;
	walker->walk.next_cfp += size;
	walker->walk.left -= count;

	__u64 offset = 0;
	for (int i = 0; i < RBP_CHUNK_FRAMES && depth > walker->walk.left; i++, offset += walker->vm.layout.cfp_size)
		if (--depth >= walker->walk.reusable || !walk_is_unchanged(walker, offset, depth))
			rbp_walk_frame(ref, offset, depth);
	return walker->walk.left > 0;
}

/* How many frames the stack has, within the limit. Past it both ends are kept: the root says what the leaf was for. */
RBP_INLINE __u32 walk_measure(struct rbp_walker *walker)
{
	/* A thread has no stack while it starts and ends. The root frame is a placeholder. */
	__u64 step = walker->vm.layout.cfp_size, limit = walker_max_frames(walker),
	      end = walker->thread.stack_end - step;

	walker->walk.cut = 0;
	if (!walker->record.view.thread || !walker->thread.stack || walker->thread.cfp >= end)
		return 0;
	if (!step || walker->thread.cfp < walker->thread.stack || (end - walker->thread.cfp) % step) {
		walker->record.failed = true;
		return 0;
	}
	if (end - walker->thread.cfp <= limit * step)
		return (end - walker->thread.cfp) / step;
	walker->walk.cut = limit / 4 + 1;
	return limit + 1;
}

/*
 * An address means the same object only within one process and one epoch, so those are mixed into each hash of it as a
 * salt. The first is for old objects. The second is for young ones, and is 0 while objects may be moving.
 */
RBP_INLINE void rbp_walk_set_salts(struct rbp_walker *walker)
{
	const struct rbp_walk_record *record = &walker->record;

	walker->salts[0] = rbp_known_salt(record->header.target, &record->gc, true);
	walker->salts[1] = rbp_gc_is_still(&record->gc) ? rbp_known_salt(record->header.target, &record->gc, false) : 0;
}

/*
 * Walks the thread of the record's view, whose header and gc must be filled too. With `may_share`, the reader of the
 * record has this walker's last one, and need not be told again of the frames that both have at their root.
 */
RBP_STEP int rbp_walk(rbp_walker_ref ref, int may_share)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	struct rbp_walk_record *record = &walker->record;
	__u64 salt = walker->salts[1];

	rbp_walk_set_salts(walker);
	walker->walk.reusable = may_share && salt && salt == walker->salts[1] ? walker->walk.depth : 0;
	walker->walk.unseen = record->failed = 0;
	walker->walk.window_size = 0;
	WALK_EACH_FEATURE(begin, walker);
	walker->walk.next_cfp = record->leaf = walker->thread.cfp;
	walker->walk.depth = walker->walk.left = walk_measure(walker);
	walker->walk.unchanged =
		walker->walk.depth < walker->walk.reusable ? walker->walk.depth : walker->walk.reusable;
	for (int i = 0; i < RBP_MAX_FRAMES / RBP_CHUNK_FRAMES + 2 && walker->walk.left && rbp_walk_chunk(ref); i++)
		;
	if (record->failed)
		walker->walk.depth = walker->walk.unchanged = 0;
	if (walker->walk.depth && walker->walk.leaf_is_jit)
		walk_slot(walker, walker->walk.depth - 1)->flags |= RBP_FRAME_JIT;

	/* How a frame is shown depends on whether it is the leaf, and on the frame that it calls. */
	record->shared = walker->walk.unchanged ? walker->walk.unchanged - 1 : 0;
	record->frame_count = walker->walk.depth - record->shared;
	return 0;
}

/* After rbp_walk(): has each feature fill its part of the record. Returns whether user space should be woken for it. */
RBP_INLINE bool rbp_walk_finish(struct rbp_walker *walker, rbp_walker_ref ref)
{
	(void)walker, (void)ref; /* for a build in which no feature has the hook */
	return WALK_ANY_FEATURE(finish, walker, ref);
}

/* After that: the record, moved to just before the leaf so that its frames follow it. */
RBP_INLINE struct rbp_walk_record *rbp_walk_result(struct rbp_walker *walker)
{
	struct rbp_walk_record *record =
		(struct rbp_walk_record *)walk_slot(walker, walker->walk.depth ? walker->walk.depth - 1 : 0) - 1;

	*record = walker->record;
	return record;
}
