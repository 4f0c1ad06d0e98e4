/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Captures the running fiber's span from the datadog tracer or OpenTelemetry. docs/context.md has the paths. */
#pragma once
#include "walker/feature.h"

#define TRACE_MAX_LINKS 16 /* of bridged traces */

_Static_assert(RBP_RESOURCE_BYTES == RBP_TEXT_BYTES, "a resource is a copy of the walker's text");

#define TRACE_CURRENT_SPAN_0 0x2d746e6572727563ULL /* "current-" */
#define TRACE_CURRENT_SPAN_1 0x6e617073U /* "span" */

/* An Integer from 1 to 2**64 - 1, or 0. */
RBP_INLINE __u64 trace_id_of(struct rbp_walker *walker, rbp_walker_ref ref, __u64 value)
{
	return rbp_value_integer(ref, value) && !walker->values.text[1] ? walker->values.text[0] : 0;
}

RBP_INLINE bool trace_read_resource(struct rbp_walker *walker, rbp_walker_ref ref, __u64 value)
{
	struct rbp_context_walk *context = &walker->record.context;

	context->resource_length = rbp_value_text(ref, value);
	__builtin_memcpy(context->resource, walker->values.text, RBP_RESOURCE_BYTES);
	return context->resource_length;
}

/* Inline, as most kernels allow eight calls in depth, and this is on the deepest path. */
RBP_INLINE bool trace_is_span_key(struct rbp_walker *walker, rbp_walker_ref ref, __u64 key)
{
	if (rbp_value_text(ref, rbp_value_ivar(ref, key, RBP_IVAR_NAME)) != 12 ||
	    walker->values.text[0] != TRACE_CURRENT_SPAN_0 || (__u32)walker->values.text[1] != TRACE_CURRENT_SPAN_1)
		return false;
	walker->context.span_key = key;
	walker->context.span_key_salt = walker->salts[1];
	return true;
}

/* The span in an OpenTelemetry context's Hash. Its key is found by name, and then known by address for an epoch. */
RBP_STEP __u64 rbp_trace_span_in(rbp_walker_ref ref, __u64 hash)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	int count = rbp_value_pairs(ref, hash);

	if (walker->salts[1] && walker->context.span_key_salt == walker->salts[1])
		for (int i = 0; i < RBP_SMALL_TABLE && i < count; i++)
			if (walker->values.pairs[i].key == walker->context.span_key)
				return walker->values.pairs[i].value;
	for (int i = 0; i < RBP_SMALL_TABLE && i < count; i++)
		if (trace_is_span_key(walker, ref, walker->values.pairs[i].key))
			return walker->values.pairs[i].value;
	return 0;
}

/* The trace of the OpenTelemetry span that a bridged trace continues, or 0. */
RBP_STEP __u64 rbp_trace_bridged_parent(rbp_walker_ref ref, __u64 trace)
{
	__u64 values = rbp_value_ivar(ref, trace, RBP_IVAR_OTEL_VALUES);
	__u64 parent = rbp_is_pointer(values)
			       ? rbp_value_ivar(ref, rbp_trace_span_in(ref, values), RBP_IVAR_DATADOG_TRACE)
			       : 0;

	return rbp_is_pointer(parent) && parent != trace ? parent : 0;
}

/*
 * Returns the id of the active span, having captured the rest; or 0. With Datadog's bridge from OpenTelemetry each span
 * is a trace of its own that continues its parent's, so the root is in the first of that chain.
 */
RBP_STEP __u64 rbp_trace_datadog(rbp_walker_ref ref, __u64 tracer_context)
{
	struct rbp_walker *walker = walker_at(ref);
	__u64 trace = rbp_value_ivar(ref, tracer_context, RBP_IVAR_ACTIVE_TRACE);

	if (!walker || !rbp_is_pointer(trace))
		return 0;
	struct rbp_context_walk *context = &walker->record.context;
	__u64 span = rbp_value_ivar(ref, trace, RBP_IVAR_ACTIVE_SPAN), id = 0;

	if (!rbp_is_pointer(span) && rbp_is_pointer(rbp_value_ivar(ref, trace, RBP_IVAR_OTEL_VALUES)))
		id = rbp_value_ivar(ref, trace, RBP_IVAR_PARENT_SPAN_ID);
	for (int links = 0;; links++) {
		__u64 parent = rbp_trace_bridged_parent(ref, trace);

		if (!parent)
			break;
		if (links == TRACE_MAX_LINKS)
			return 0;
		trace = parent;
	}

	__u64 root = rbp_value_ivar(ref, trace, RBP_IVAR_ROOT_SPAN);
	__u64 resource = rbp_value_ivar(ref, trace, RBP_IVAR_RESOURCE);
	bool has_id = rbp_value_integer(ref, rbp_value_ivar(ref, trace, RBP_IVAR_ID));

	context->trace_id[0] = has_id ? walker->values.text[1] : 0;
	context->trace_id[1] = has_id ? walker->values.text[0] : 0;
	context->root_span_id = trace_id_of(walker, ref, rbp_value_ivar(ref, root, RBP_IVAR_ID));
	if (!context->root_span_id)
		return 0;

	__u32 length = rbp_value_text(ref, rbp_value_ivar(ref, root, RBP_IVAR_TYPE));
	context->root_kind = length < 8 ? walker->values.text[0] & ((1ULL << 8 * length) - 1) : 0;
	context->resource_length = 0;
	if (context->root_kind)
		trace_read_resource(walker, ref,
				    rbp_is_pointer(resource) ? resource : rbp_value_ivar(ref, root, RBP_IVAR_RESOURCE));
	if (span == root)
		return context->root_span_id;
	return trace_id_of(walker, ref, id ? id : rbp_value_ivar(ref, span, RBP_IVAR_ID));
}

RBP_INLINE __u64 trace_otel_span(rbp_walker_ref ref, __u64 otel_context)
{
	return rbp_trace_span_in(ref, rbp_value_ivar(ref, otel_context, RBP_IVAR_ENTRIES));
}

/* The span's id, or 0 if it is remote or not of the trace of walker->context.top. */
RBP_STEP __u64 rbp_trace_otel_id(rbp_walker_ref ref, __u64 span_context)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	const __u64 *wanted = walker->context.top.trace_id;
	__u64 own = rbp_value_ivar(ref, span_context, RBP_IVAR_TRACE_ID);

	if (own != walker->context.top.trace_string &&
	    (rbp_value_text(ref, own) != 16 || __builtin_bswap64(walker->values.text[0]) != wanted[0] ||
	     __builtin_bswap64(walker->values.text[1]) != wanted[1]))
		return 0;
	if (rbp_value_ivar(ref, span_context, RBP_IVAR_REMOTE) == VALUE_TRUE ||
	    rbp_value_text(ref, rbp_value_ivar(ref, span_context, RBP_IVAR_SPAN_ID)) != 8)
		return 0;
	return __builtin_bswap64(walker->values.text[0]);
}

/* Copies the first of the Array's contexts to walker->context.contexts. Gives the last, and how many come before it. */
RBP_INLINE __u64 trace_load_contexts(struct rbp_walker *walker, __u64 stack, __u64 *before)
{
	if (!value_load(walker, stack) || value_type(walker) != RBP_T_ARRAY)
		return 0;
	__u64 first, count = rbp_array_elements(&walker->vm.layout, stack, &walker->values.slot, &first),
		     copied = count;

	RBP_OPAQUE(copied);
	if (copied > RBP_CONTEXTS)
		copied = RBP_CONTEXTS;
	if (first == stack + 16 && 16 + 8 * copied <= walker->values.slot_bytes)
		__builtin_memcpy(walker->context.contexts, walker->values.slot_words + 2,
				 sizeof(walker->context.contexts));
	else if (!walker_read(walker, walker->context.contexts, 8 * copied, first))
		return 0;
	__u64 last = *before = count - 1;

	RBP_OPAQUE(last);
	if (last < RBP_CONTEXTS)
		return walker->context.contexts[last];
	return count ? walker_word(walker, first + 8 * last) : 0;
}

/* Stays the same as long as the epoch, the trace and so many of the first contexts do. */
RBP_STEP __u64 rbp_trace_fingerprint(rbp_walker_ref ref, __u64 contexts)
{
	const struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	const __u64 *trace_id = walker->context.top.trace_id;
	__u64 hash = rbp_salted_hash(rbp_salted_hash(walker->salts[1], trace_id[0]), trace_id[1]);

	for (__u64 i = 0; i < RBP_CONTEXTS && i < contexts; i++)
		hash = rbp_salted_hash(hash, walker->context.contexts[i]);
	return hash;
}

/* Looks among the first `before` contexts for one of the top's trace, and leaves it in walker->context.root. */
RBP_STEP int rbp_trace_find_root(rbp_walker_ref ref, __u64 before)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return false;
	struct rbp_known_root *root = &walker->context.root;

	if (walker->salts[1] && root->id && root->contexts <= before &&
	    root->fingerprint == rbp_trace_fingerprint(ref, root->contexts))
		return true;
	root->id = 0;
	for (__u64 i = 0; i < RBP_CONTEXTS && i < before && !root->id; i++) {
		root->contexts = i + 1;
		root->span = trace_otel_span(ref, walker->context.contexts[i]);
		root->id = rbp_trace_otel_id(ref, rbp_value_ivar(ref, root->span, RBP_IVAR_CONTEXT));
	}
	root->fingerprint = rbp_trace_fingerprint(ref, root->contexts);
	return root->id != 0;
}

/* Fills walker->context.top. */
RBP_INLINE void trace_read_top(struct rbp_walker *walker, rbp_walker_ref ref, __u64 otel_context)
{
	struct rbp_known_span *top = &walker->context.top;

	if (top->id && top->context == otel_context && top->salt && top->salt == walker->salts[1])
		return;
	*top = (struct rbp_known_span){ .salt = walker->salts[1],
					.context = otel_context,
					.span = trace_otel_span(ref, otel_context) };
	__u64 span_context = rbp_value_ivar(ref, top->span, RBP_IVAR_CONTEXT);

	top->trace_string = rbp_value_ivar(ref, span_context, RBP_IVAR_TRACE_ID);
	if (rbp_value_text(ref, top->trace_string) != 16)
		return;
	top->trace_id[0] = __builtin_bswap64(walker->values.text[0]);
	top->trace_id[1] = __builtin_bswap64(walker->values.text[1]);
	top->id = rbp_trace_otel_id(ref, span_context);
}

/*
 * As rbp_trace_datadog(). `stack` is an Array of contexts. The local root is its first span of the same trace as its
 * last.
 */
RBP_STEP __u64 rbp_trace_otel(rbp_walker_ref ref, __u64 stack)
{
	struct rbp_walker *walker = walker_at(ref);
	__u64 before = 0, last = walker ? trace_load_contexts(walker, stack, &before) : 0;

	if (!walker || !last)
		return 0;
	struct rbp_context_walk *context = &walker->record.context;
	const struct rbp_known_span *top = &walker->context.top;

	trace_read_top(walker, ref, last);
	bool has_parent = top->id && before && rbp_trace_find_root(ref, before);
	__u64 root = has_parent ? walker->context.root.span : top->span;

	if (!top->id || (!has_parent && before > RBP_CONTEXTS))
		return 0;
	context->trace_id[0] = top->trace_id[0];
	context->trace_id[1] = top->trace_id[1];
	context->root_span_id = has_parent ? walker->context.root.id : top->id;
	context->flags |= RBP_CONTEXT_OTEL;
	context->root_kind = rbp_value_ivar(ref, root, RBP_IVAR_KIND);
	trace_read_resource(walker, ref, rbp_value_ivar(ref, root, RBP_IVAR_NAME));
	return top->id;
}

RBP_INLINE __u64 trace_local(struct rbp_walker *walker, rbp_walker_ref ref, __u64 id)
{
	if (!id || !walker->thread.locals)
		return 0;
	return walker->vm.layout.fiber_locals == RBP_LOCALS_IN_ID_TABLE ? rbp_id_lookup(ref, walker->thread.locals, id)
									: rbp_st_lookup(ref, walker->thread.locals, id);
}

/* Makes the next look read every object again. */
RBP_INLINE void rbp_trace_forget(struct rbp_walker *walker)
{
	walker->context.top.id = walker->context.root.id = walker->context.span_key_salt = 0;
}

/* After rbp_endpoint_read(). */
RBP_STEP int rbp_trace_read(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	const struct rbp_tracers *tracers = &walker->vm.context.tracers;
	struct rbp_context_walk *context = &walker->record.context;
	__u64 id = 0;

	walker->values.object.value = 0;
	walker->values.missed = false;
	for (int i = 0; i < RBP_DATADOG_KEYS && tracers->datadog_keys[i] && !id; i++)
		id = rbp_trace_datadog(ref, trace_local(walker, ref, tracers->datadog_keys[i]));
	if (!id && tracers->otel_in_fiber && walker->thread.fiber) {
		__u64 fiber = walker_word(walker, walker->thread.fiber + walker->vm.layout.fiber_self);

		id = rbp_trace_otel(ref, rbp_value_ivar(ref, fiber, RBP_IVAR_OTEL_CONTEXT));
	}
	if (!id)
		id = rbp_trace_otel(ref, trace_local(walker, ref, tracers->otel_key));
	context->span_id = id;
	if (walker->values.missed) {
		context->flags |= RBP_CONTEXT_SPAN_UNLEARNED;
		context->span_id = 0;
		rbp_trace_forget(walker);
	}
	return 0;
}
