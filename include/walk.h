/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Walks a Ruby stack. The cost is the number of reads, so control frames and the value stack are copied in bulk, and
 * a frame that user space already knows takes no read of its own. Names and lines are left to user space.
 */
#pragma once
#include "walker.h"

#define WALK_MAX_NESTING 16 /* of blocks in one method */
#define WALK_MAX_IDENTITIES 256 /* in one walk */

RBP_INLINE bool walk_is_known(struct rbp_walker *walker, __u64 iseq, __u64 method)
{
	__u64 hash = rbp_known_hash(walker->salts[0], iseq, method);

	if (!(rbp_known_bits(hash) & ~walker_known(walker, rbp_known_word(hash))))
		return true;
	hash = rbp_known_hash(walker->salts[1], iseq, method);
	return !(rbp_known_bits(hash) & ~walker_known(walker, rbp_known_word(hash)));
}

RBP_INLINE bool walk_in_window(const struct rbp_walker *walker, __u64 ep)
{
	return ep - 16 - walker->window_start < walker->window_size;
}

/* The copy of the environment that ends at `ep`, which must be in the window. */
RBP_INLINE const struct rbp_env *walk_window_env(const struct rbp_walker *walker, __u64 ep)
{
	return (const struct rbp_env *)(walker->window + ((ep - 16 - walker->window_start) & (RBP_WINDOW_BYTES - 8)));
}

/* Loads walker->env. An environment that a Proc has captured is on the heap, and takes a read. */
RBP_INLINE bool walk_load_env(struct rbp_walker *walker, __u64 ep)
{
	if (!walk_in_window(walker, ep))
		return walker_read(walker, &walker->env, sizeof(walker->env), ep - 16);
	walker->env = *walk_window_env(walker, ep);
	return true;
}

/* Frames are walked from the leaf, so those to come have their environments below this one. */
RBP_INLINE void walk_move_window(struct rbp_walker *walker, __u64 ep)
{
	if (ep < walker->stack + 16 || ep >= walker->cfp || walk_in_window(walker, ep))
		return;
	__u64 size = ep + 8 - walker->stack;

	RBP_OPAQUE(size);
	if (size > RBP_WINDOW_BYTES)
		size = RBP_WINDOW_BYTES;
	walker->window_start = ep + 8 - size;
	/* window_size counts the places where a whole environment can start. */
	walker->window_size = walker_read(walker, walker->window, size, walker->window_start) ? size - 23 : 0;
}

enum walk_found {
	WALK_NOTHING,
	WALK_KNOWN,
	WALK_READ, /* and in walker->entry */
	WALK_FAILED,
};

/* Is walker->env.method a method entry? It may be a cref, or an svar that wraps either; an svar is unwrapped. */
RBP_STEP int rbp_walk_check_method(rbp_walker_ref ref, __u64 iseq)
{
	struct rbp_walker *walker = walker_at(ref);

	for (int wraps = 0; walker && wraps < 2 && rbp_is_pointer(walker->env.method); wraps++) {
		if (walk_is_known(walker, iseq, walker->env.method))
			return WALK_KNOWN;
		if (!walker_read(walker, &walker->entry, sizeof(walker->entry), walker->env.method))
			return WALK_FAILED;
		if ((walker->entry.flags & RBP_IMEMO_MASK) == RBP_IMEMO_METHOD)
			return WALK_READ;
		if ((walker->entry.flags & RBP_T_MASK) != RBP_T_IMEMO)
			return WALK_FAILED;
		if ((walker->entry.flags & RBP_IMEMO_MASK) != RBP_IMEMO_SVAR)
			break;
		walker->env.method = walker->entry.defined_class;
	}
	return WALK_NOTHING;
}

/* As rb_vm_frame_method_entry() does (vm_insnhelper.c). Leaves the entry, or 0, in walker->env.method. */
RBP_INLINE int walk_find_method(struct rbp_walker *walker, rbp_walker_ref ref, __u64 iseq)
{
	for (int level = 0; level < WALK_MAX_NESTING; level++) {
		int found = walker->env.method ? rbp_walk_check_method(ref, iseq) : WALK_NOTHING;

		if (found != WALK_NOTHING)
			return found;
		if (walker->env.flags & RBP_ENV_LOCAL)
			break;
		if (!walk_load_env(walker, walker->env.previous & ~3ULL))
			return WALK_FAILED;
	}
	walker->env.method = 0;
	walker->entry = (struct rbp_method_entry){ 0 };
	return walk_is_known(walker, iseq, 0) ? WALK_KNOWN : WALK_READ;
}

/* For an unseen frame whose method entry has been read. By the time user space looks, its objects may be gone. */
RBP_INLINE __u32 walk_identity(struct rbp_walker *walker, __u64 iseq)
{
	const struct rbp_layout *layout = &walker->vm.layout;

	if (++walker->unseen > WALK_MAX_IDENTITIES)
		return 0;
	if (!iseq)
		return rbp_identity(&walker->entry, 0, 0, 0);
	__u64 body = walker_word(walker, iseq + __builtin_offsetof(struct rbp_iseq, body));
	if (!walker_read(walker, walker->block, RBP_ISEQ_BYTES, body))
		return 0;
	return rbp_identity(&walker->entry, body, walker_field(walker, layout->iseq_path),
			    walker_field(walker, layout->iseq_label));
}

/* The next frame of the record, or NULL when it is full. */
RBP_INLINE struct rbp_frame *walk_append(struct rbp_walker *walker)
{
	__u64 index = walker->record.frame_count;

	RBP_OPAQUE(index);
	if (index > walker_max_frames(walker))
		return 0;
	walker->record.frame_count = index + 1;
	return &walker->record.frames[index];
}

RBP_INLINE const struct rbp_cfp *walk_cfp(const struct rbp_walker *walker, __u64 offset)
{
	return (const struct rbp_cfp *)(walker->cfps + (offset & (RBP_CHUNK_FRAMES * RBP_CFP_BYTES - 8)));
}

RBP_INLINE enum rbp_frame_kind walk_kind(__u64 magic, __u64 iseq)
{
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
RBP_STEP int rbp_walk_frame(rbp_walker_ref ref, __u64 offset)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	const struct rbp_cfp *cfp = walk_cfp(walker, offset);

	walk_move_window(walker, cfp->ep);
	__u64 magic = walk_load_env(walker, cfp->ep) ? walker->env.flags & RBP_MAGIC_MASK : 0;
	/* Blocks written in C and the VM's placeholders are not in Ruby's backtraces either. */
	struct rbp_frame *frame = magic == RBP_MAGIC_IFUNC || magic == RBP_MAGIC_DUMMY ? 0 : walk_append(walker);
	if (!frame)
		return 0;
	*frame = (struct rbp_frame){ .iseq = cfp->iseq, .pc = cfp->pc, .kind = walk_kind(magic, cfp->iseq) };
	if (frame->kind == RBP_KIND_BROKEN)
		return 0;

	int found = walk_find_method(walker, ref, cfp->iseq);
	frame->method = walker->env.method;
	if (found == WALK_FAILED) {
		frame->kind = RBP_KIND_BROKEN;
	} else if (found == WALK_READ) {
		frame->flags = RBP_FRAME_UNSEEN;
		frame->identity = walk_identity(walker, cfp->iseq);
	}
	return 0;
}

/* The common case of the above, without its calls: a known method with its environment in the window. */
RBP_INLINE bool walk_plain_frame(struct rbp_walker *walker, __u64 offset)
{
	const struct rbp_cfp *cfp = walk_cfp(walker, offset);
	const struct rbp_env *env = walk_window_env(walker, cfp->ep);
	__u64 iseq = cfp->iseq;

	if (!walk_in_window(walker, cfp->ep) ||
	    (env->flags & RBP_MAGIC_MASK) != (iseq ? RBP_MAGIC_METHOD : RBP_MAGIC_CFUNC) ||
	    !walk_is_known(walker, iseq, env->method))
		return false;
	struct rbp_frame *frame = walk_append(walker);
	if (frame)
		*frame = (struct rbp_frame){ iseq, env->method, cfp->pc, 0, iseq ? RBP_KIND_RUBY : RBP_KIND_C, 0 };
	return true;
}

/* Walks up to RBP_CHUNK_FRAMES more. Returns whether any are left. */
RBP_STEP int rbp_walk_chunk(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	if (walker->next_cfp == walker->skip_at) {
		struct rbp_frame *marker = walk_append(walker);

		if (marker)
			*marker = (struct rbp_frame){ .kind = RBP_KIND_TRUNCATED };
		walker->next_cfp = walker->skip_to;
	}
	__u64 step = walker->vm.layout.cfp_size, first = walker->next_cfp;
	__u64 size = (first < walker->skip_at ? walker->skip_at : walker->last_cfp) - first;

	if (size > RBP_CHUNK_FRAMES * step)
		size = RBP_CHUNK_FRAMES * step;
	RBP_OPAQUE(size);
	if (size > RBP_CHUNK_FRAMES * RBP_CFP_BYTES || !walker_read(walker, walker->cfps, size, first)) {
		walker->record.failed = true;
		return 0;
	}
	walker->next_cfp = first + size;

	/* The position is kept in memory, where the verifier sees every pass as the same and checks the body once. */
	walker->offset = 0;
	for (int i = 0; i < RBP_CHUNK_FRAMES; i++) {
		__u64 offset = *(volatile __u64 *)&walker->offset;

		if (first + offset >= walker->next_cfp)
			break;
		walker->offset = offset + walker->vm.layout.cfp_size;
		if (!walk_plain_frame(walker, offset))
			rbp_walk_frame(ref, offset);
		RBP_OPAQUE(first);
	}
	if (first == walker->cfp && walker->vm.layout.cfp_jit_return && walker->record.frame_count &&
	    walk_cfp(walker, walker->vm.layout.cfp_jit_return)->pc)
		walker->record.frames[0].flags |= RBP_FRAME_JIT;
	return walker->next_cfp < walker->last_cfp;
}

/* Fills the record's frames. Its header, view and gc must be filled already. */
RBP_STEP int rbp_walk(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	struct rbp_walk_record *record = &walker->record;
	__u64 step = walker->vm.layout.cfp_size, limit = walker_max_frames(walker);

	walker->unseen = record->frame_count = record->failed = 0;
	record->leaf = walker->cfp;
	/* A thread has no stack while it starts and ends. The root frame is a placeholder. */
	walker->last_cfp = walker->stack_end - step;
	if (!record->view.thread || !walker->stack || walker->cfp >= walker->last_cfp)
		return 0;
	if (!step || walker->cfp < walker->stack || (walker->last_cfp - walker->cfp) % step) {
		record->failed = true;
		return 0;
	}

	/* Past the limit both ends are kept: the leaf has the cost, and the root says what it was for. */
	walker->skip_at = 0;
	if (walker->last_cfp - walker->cfp > limit * step) {
		walker->skip_to = walker->last_cfp - limit / 4 * step;
		walker->skip_at = walker->cfp + (limit - limit / 4) * step;
	}
	walker->next_cfp = walker->cfp;
	walker->window_size = 0;
	walker->salts[0] = rbp_known_salt(record->header.image, &record->gc, true);
	walker->salts[1] = rbp_known_salt(record->header.image, &record->gc, false);
	for (int i = 0; i < RBP_MAX_FRAMES / RBP_CHUNK_FRAMES + 2 && rbp_walk_chunk(ref); i++)
		;
	return 0;
}
