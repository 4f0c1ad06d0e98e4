/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * All that a feature may use of the walker: readers of objects (values.h, mail.h) and of the value stack (window.h),
 * and the hooks below. Its walker/hooks.h defines `static const struct rbp_walker_hooks NAME_walker_hooks`, and runs in
 * every walk, in BPF and in user space. Its abi/walk.h has its parts of the VM, of the record and of the walker.
 */
#pragma once
#include "walker/mail.h"
#include "walker/window.h"

/* Any of these may be missing. */
struct rbp_walker_hooks {
	void (*begin)(struct rbp_walker *walker);
	/* A method's frame, the leaf first. One that the last walk found too is passed over, unless this said true. */
	bool (*method)(struct rbp_walker *walker, const struct rbp_cfp *cfp, bool is_leaf);
	/* Fills its part of the record, also after a failed walk. Returns whether user space is needed at once. */
	bool (*finish)(struct rbp_walker *walker, rbp_walker_ref ref);
	/* Only in user space, with no walk: reads its objects afresh, so that the cache of ivars learns of them. */
	void (*learn)(struct rbp_walker *walker, rbp_walker_ref ref);
};
