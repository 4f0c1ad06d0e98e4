/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The walker copies the value stack in bulk, one window at a time. These read from that copy where they can. */
#pragma once
#include "walker/walker.h"

/* The control frame at an offset in walker->cfps. */
RBP_INLINE const struct rbp_cfp *rbp_copied_cfp(const struct rbp_walker *walker, __u64 offset)
{
	return (const struct rbp_cfp *)(walker->cfps + (offset & (RBP_CHUNK_FRAMES * RBP_CFP_BYTES - 8)));
}

RBP_INLINE bool walk_in_window(const struct rbp_walker *walker, __u64 ep)
{
	return ep - 16 - walker->walk.window_start < walker->walk.window_size;
}

/* The copy of the environment that ends at `ep`, which must be in the window. */
RBP_INLINE const struct rbp_env *walk_window_env(const struct rbp_walker *walker, __u64 ep)
{
	return (const struct rbp_env *)(walker->window +
					((ep - 16 - walker->walk.window_start) & (RBP_WINDOW_BYTES - 8)));
}

/* After a walk, the window holds the values nearest the root. */
RBP_INLINE __u64 walk_stack_word(struct rbp_walker *walker, __u64 address)
{
	return walk_in_window(walker, address + 16) ? *(const __u64 *)walk_window_env(walker, address + 16)
						    : walker_word(walker, address);
}

/* Loads walker->walk.env. An environment that a Proc has captured is on the heap, and takes a read. */
RBP_INLINE bool walk_load_env(struct rbp_walker *walker, __u64 ep)
{
	if (!walk_in_window(walker, ep))
		return walker_read(walker, &walker->walk.env, sizeof(walker->walk.env), ep - 16);
	walker->walk.env = *walk_window_env(walker, ep);
	return true;
}

/* Frames are walked from the leaf, so those to come have their environments below this one. */
RBP_INLINE void walk_move_window(struct rbp_walker *walker, __u64 ep)
{
	if (ep < walker->thread.stack + 16 || ep >= walker->thread.cfp || walk_in_window(walker, ep))
		return;
	__u64 size = ep + 8 - walker->thread.stack;

	RBP_OPAQUE(size);
	if (size > RBP_WINDOW_BYTES)
		size = RBP_WINDOW_BYTES;
	walker->walk.window_start = ep + 8 - size;
	/* window_size counts the places where a whole environment can start. */
	walker->walk.window_size = walker_read(walker, walker->window, size, walker->walk.window_start) ? size - 23 : 0;
}
