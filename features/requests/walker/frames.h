/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the frame of a marker on a fiber's stack, and checks later whether it is still there. Neither needs a walk. */
#pragma once
#include "features/requests/abi/records.h"
#include "walker/feature.h"

#define FRAMES_IN_CHUNK 32
#define FRAMES_CALLER_WORDS 24
#define FRAMES_CHUNKS 8 /* from the root; a server's frame is never deeper */

enum rbp_sight {
	RBP_NO_NEWS, /* a read failed, or the frame is the leaf, whose locals compiled code may keep in registers */
	RBP_NOT_THERE,
	RBP_THERE, /* walker->requests.frame has it */
};

RBP_INLINE const struct rbp_marker *frames_marker(const struct rbp_walker *walker, __u32 index)
{
	return &walker->vm.requests.markers[index & (RBP_MARKERS - 1)];
}

RBP_INLINE bool frames_runs(const struct rbp_marker *marker, __u64 pc)
{
	return pc - marker->code < marker->code_bytes;
}

/*
 * YJIT stores no pc for a C method, and none for Ruby code until that makes a call. So a pc may be an earlier frame's.
 */
RBP_INLINE bool frames_is_marker(struct rbp_walker *walker, const struct rbp_cfp *cfp, __u64 slot, __u32 index)
{
	const struct rbp_marker *marker = frames_marker(walker, index);

	return cfp->iseq && frames_runs(marker, cfp->pc) &&
	       (slot != walker->requests.cfp ||
		walker_word(walker, cfp->iseq + walker->vm.layout.iseq_body) == marker->body);
}

RBP_INLINE bool frames_load_fiber(struct rbp_walker *walker, __u64 ec)
{
	if (!rbp_is_pointer(ec) || !walker_read(walker, walker->block, RBP_EC_BYTES, ec))
		return false;
	walker->requests.frame.ec = ec;
	walker->requests.stack = walker_field(walker, RBP_EC_STACK);
	walker->requests.stack_end = walker->requests.stack + 8 * walker_field(walker, RBP_EC_STACK_WORDS);
	walker->requests.cfp = walker_field(walker, walker->vm.layout.ec_cfp);
	walker->requests.thread = walker_field(walker, walker->vm.layout.ec_thread);
	return true;
}

/*
 * Nothing is known of the locals of a user's method, and it may change them. But its receiver, and its callers' values
 * below that, stay as they are until it returns, and a loop's variable is usually among them. Only a block that it was
 * given could change those. Returns 0 if they cannot be read.
 */
RBP_STEP __u64 rbp_frames_call_identity(rbp_walker_ref ref, __u64 slot, __u64 ep)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	__u64 end = 8 + walker_word(walker, slot + walker->vm.layout.cfp_size + __builtin_offsetof(struct rbp_cfp, sp));
	__u64 *words = walker->values.more_fields, hash = 0;
	__u64 size = walker_word(walker, ep - 8) ? 8 : end - walker->requests.stack;

	RBP_OPAQUE(size);
	if (size > 8ULL * FRAMES_CALLER_WORDS)
		size = 8ULL * FRAMES_CALLER_WORDS;
	__builtin_memset(words, 0, 8ULL * FRAMES_CALLER_WORDS);
	if (!walker_read(walker, words, size, end - size))
		return 0;
	for (int i = 0; i < FRAMES_CALLER_WORDS; i++)
		hash = rbp_salted_hash(hash, words[i]);
	return hash | 1;
}

/* For the loaded fiber's frame at `slot`, which runs the marker. */
RBP_STEP int rbp_frames_read_locals(rbp_walker_ref ref, __u64 slot, __u64 ep, __u32 index)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || slot == walker->requests.cfp)
		return RBP_NO_NEWS;
	const struct rbp_marker *marker = frames_marker(walker, index);
	struct rbp_request_frame *frame = &walker->requests.frame;

	frame->slot = slot;
	frame->marker = index;
	frame->identity = frame->subject = marker->kind == RBP_MARKS_CALL ? rbp_frames_call_identity(ref, slot, ep)
									  : walker_word(walker, ep - marker->identity);
	if (marker->subject != marker->identity)
		frame->subject = walker_word(walker, ep - marker->subject);
	return frame->identity ? RBP_THERE : RBP_NO_NEWS;
}

/* The index plus one of the marker with this pc; or 0. */
RBP_STEP int rbp_frames_marker_at(rbp_walker_ref ref, __u64 pc)
{
	const struct rbp_walker *walker = walker_at(ref);

	for (__u32 i = 0; walker && i < RBP_MARKERS && i < walker->vm.requests.marker_count; i++)
		if (frames_runs(&walker->vm.requests.markers[i], pc))
			return i + 1;
	return 0;
}

/* Looks at the next frames below `top`, the outermost first. */
RBP_STEP int rbp_frames_search_chunk(rbp_walker_ref ref, __u64 top)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return RBP_NO_NEWS;
	__u64 step = walker->vm.layout.cfp_size, size = top - walker->requests.cfp;

	size = size < FRAMES_IN_CHUNK * step ? size : FRAMES_IN_CHUNK * step;
	RBP_OPAQUE(size);
	if (size > FRAMES_IN_CHUNK * RBP_CFP_BYTES || !walker_read(walker, walker->cfps, size, top - size))
		return RBP_NO_NEWS;
	__u64 bottom = top - size, slot = top;

	for (int i = 0; i < FRAMES_IN_CHUNK && slot > bottom; i++) {
		slot -= walker->vm.layout.cfp_size;
		const struct rbp_cfp *cfp = rbp_copied_cfp(walker, slot - bottom);
		__u32 found = cfp->iseq ? rbp_frames_marker_at(ref, cfp->pc) : 0;

		if (found)
			return frames_is_marker(walker, cfp, slot, found - 1)
				       ? rbp_frames_read_locals(ref, slot, cfp->ep, found - 1)
				       : RBP_NOT_THERE;
	}
	return RBP_NOT_THERE;
}

/*
 * Looks for the outermost frame of any marker in the fiber with this ec. Unless `thread` is 0, it must be that one's.
 */
RBP_STEP int rbp_frames_search(rbp_walker_ref ref, __u64 ec, __u64 thread)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || !frames_load_fiber(walker, ec))
		return RBP_NO_NEWS;
	/* A fiber that has ended has no stack, and its memory may be another's by now. */
	if (!walker->requests.cfp || (thread && walker->requests.thread != thread))
		return RBP_NOT_THERE;
	__u64 top = walker->requests.stack_end;

	for (int i = 0; i < FRAMES_CHUNKS && top > walker->requests.cfp; i++) {
		int sight = rbp_frames_search_chunk(ref, top);

		if (sight != RBP_NOT_THERE)
			return sight;
		top -= FRAMES_IN_CHUNK * walker->vm.layout.cfp_size;
	}
	return RBP_NOT_THERE;
}

/* Does a frame that was found before still run the same marker? It may be another activation. */
RBP_STEP int rbp_frames_check(rbp_walker_ref ref, __u64 ec, __u64 slot, __u32 index)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_cfp cfp;

	if (!walker || !frames_load_fiber(walker, ec))
		return RBP_NO_NEWS;
	if (!walker->requests.cfp || walker->requests.cfp > slot || slot >= walker->requests.stack_end)
		return RBP_NOT_THERE;
	if (!walker_read(walker, &cfp, sizeof(cfp), slot))
		return RBP_NO_NEWS;
	if (!frames_is_marker(walker, &cfp, slot, index))
		return RBP_NOT_THERE;
	return rbp_frames_read_locals(ref, slot, cfp.ep, index);
}
