/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The context feature's part in each walk. A controller or a span can be gone before user space looks. */
#pragma once
#include "features/context/walker/endpoint.h"
#include "features/context/walker/trace.h"

RBP_INLINE void context_begin(struct rbp_walker *walker)
{
	walker->context.frames[0].entry_point = walker->context.frames[1].entry_point = 0;
}

/* The index plus one of the entry point with this iseq; or 0. */
RBP_INLINE __u32 context_entry_point_of(const struct rbp_walker *walker, __u64 iseq)
{
	for (int i = 0; i < RBP_ENTRY_POINTS; i++)
		if (walker->vm.context.entry_points[i].iseq == iseq)
			return i + 1;
	return 0;
}

/* Frames come from the leaf, so the latest is the outermost so far. */
RBP_INLINE bool context_method(struct rbp_walker *walker, const struct rbp_cfp *cfp, bool is_leaf)
{
	__u32 entry_point = context_entry_point_of(walker, cfp->iseq);

	if (!entry_point)
		return false;
	walker->context.frames[1] = walker->context.frames[0];
	walker->context.frames[0] = (struct rbp_entry_frame){
		.self = cfp->self, .ep = cfp->ep, .entry_point = entry_point, .is_leaf = is_leaf
	};
	return true;
}

RBP_INLINE bool context_finish(struct rbp_walker *walker, rbp_walker_ref ref)
{
	rbp_endpoint_read(walker, ref);
	if (walker->record.view.thread && rbp_has_tracer(&walker->vm.context.tracers))
		rbp_trace_read(ref);
	return walker->record.context.flags & (RBP_CONTEXT_SPAN_UNLEARNED | RBP_CONTEXT_JOB_UNLEARNED);
}

RBP_INLINE void context_learn(struct rbp_walker *walker, rbp_walker_ref ref)
{
	rbp_trace_forget(walker);
	rbp_trace_read(ref);
}

static const struct rbp_walker_hooks context_walker_hooks = {
	.begin = context_begin,
	.method = context_method,
	.finish = context_finish,
	.learn = context_learn,
};
