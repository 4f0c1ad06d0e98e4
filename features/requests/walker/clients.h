/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tells one call's stack from another's without a walk, and copies what the call asks for from its client's frame. */
#pragma once
#include "features/requests/walker/keys.h"

#define CLIENTS_DEPTH 48 /* from the leaf; a client's frame is never further */
#define CLIENTS_CHUNKS 16
#define CLIENTS_METHOD_BYTES 16

/* Takes the frame at this offset in walker->cfps, if it runs a client. Returns whether the search is over. */
RBP_STEP int rbp_clients_try(rbp_walker_ref ref, __u64 offset)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return false;
	const struct rbp_calls_vm *vm = &walker->vm.requests.calls;
	const struct rbp_cfp *cfp = rbp_copied_cfp(walker, offset);
	struct rbp_call_scratch *call = &walker->requests.call;

	for (__u32 i = 0; i < RBP_CLIENTS && i < vm->client_count; i++) {
		if (cfp->pc - vm->clients[i].code >= vm->clients[i].code_bytes)
			continue;
		if (call->record.kind == RBP_CLIENT_INNER_SQL && vm->clients[i].kind > RBP_CLIENT_SQL)
			return true;
		if (!walker_read(walker, call->arguments, sizeof(call->arguments), cfp->ep - vm->clients[i].argument))
			return false;
		call->slot = walker->requests.cfp + offset;
		call->pc = cfp->pc;
		call->self = cfp->self;
		call->record.kind = vm->clients[i].kind;
		return call->record.kind != RBP_CLIENT_INNER_SQL;
	}
	return false;
}

/* Copies the loaded fiber's frames from `from` on to walker->cfps. Returns how many bytes those were. */
RBP_INLINE __u64 clients_copy_chunk(struct rbp_walker *walker, __u64 from)
{
	__u64 step = walker->vm.layout.cfp_size, size = walker->requests.stack_end - from;

	size = size < RBP_CHUNK_FRAMES * step ? size : RBP_CHUNK_FRAMES * step;
	RBP_OPAQUE(size);
	return size <= RBP_CHUNK_FRAMES * RBP_CFP_BYTES && walker_read(walker, walker->cfps, size, from) ? size : 0;
}

/* Adds them to the hash, and returns the same. */
RBP_STEP int rbp_clients_hash_chunk(rbp_walker_ref ref, __u64 from)
{
	struct rbp_walker *walker = walker_at(ref);
	__u64 size = walker ? clients_copy_chunk(walker, from) : 0;

	if (!walker || !size)
		return 0;
	__u64 step = walker->vm.layout.cfp_size, hash = walker->requests.call.hash;
	__u64 left = walker->requests.stack_end - from, offset = 0;

	for (int i = 0; i < RBP_CHUNK_FRAMES && offset < left; i++, offset += step) {
		const struct rbp_cfp *cfp = rbp_copied_cfp(walker, offset);

		/* YJIT stores no pc for a C method. This leaves that out with no branch for the verifier to follow. */
		hash = (hash + (cfp->pc & (__u64)((__s64)-cfp->iseq >> 63))) * 0x9e3779b97f4a7c15ULL;
	}
	walker->requests.call.hash = hash;
	return size;
}

/* For the loaded fiber: fills the site of walker->requests.call.record, and its kind if the stack has a client. */
RBP_STEP int rbp_clients_look(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	struct rbp_call_scratch *call = &walker->requests.call;
	__u64 from = walker->requests.cfp, step = walker->vm.layout.cfp_size, offset = step;

	call->hash = walker->requests.stack_end - from;
	from += (__u32)rbp_clients_hash_chunk(ref, from);
	for (int i = 1; i < CLIENTS_DEPTH && walker->requests.cfp + offset < from; i++, offset += step)
		if (rbp_copied_cfp(walker, offset)->iseq && rbp_clients_try(ref, offset))
			break;
	for (int i = 1; i < CLIENTS_CHUNKS && from < walker->requests.stack_end; i++)
		from += (__u32)rbp_clients_hash_chunk(ref, from);
	call->record.site = rbp_salted_hash(0, call->hash) | 1;
	return 0;
}

/* The frame at this offset in walker->cfps. A block that is written in C has no pc, and no code to collect. */
RBP_STEP int rbp_clients_frame_is_old(rbp_walker_ref ref, __u64 offset)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return false;
	const struct rbp_cfp *cfp = rbp_copied_cfp(walker, offset);
	__u64 old = walker->vm.requests.calls.old;

	return !cfp->iseq || !cfp->pc || (walker_word(walker, cfp->iseq) & old) == old;
}

RBP_STEP int rbp_clients_chunk_is_old(rbp_walker_ref ref, __u64 from)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || !clients_copy_chunk(walker, from))
		return false;
	__u64 left = walker->requests.stack_end - from, step = walker->vm.layout.cfp_size, offset = 0;

	for (int i = 0; i < RBP_CHUNK_FRAMES && offset < left; i++, offset += step)
		if (!rbp_clients_frame_is_old(ref, offset))
			return false;
	return true;
}

/* Has all the code on the loaded fiber's stack outlived some collections? */
RBP_STEP int rbp_clients_code_is_old(rbp_walker_ref ref)
{
	const struct rbp_walker *walker = walker_at(ref);
	__u64 from = walker ? walker->requests.cfp : 0;

	for (int i = 0; walker && from && i < CLIENTS_CHUNKS && from < walker->requests.stack_end; i++) {
		if (!rbp_clients_chunk_is_old(ref, from))
			return false;
		from += (__u64)RBP_CHUNK_FRAMES * walker->vm.layout.cfp_size;
	}
	return true;
}

/* Adds up to `most` bytes of a String to the record's text. Returns how many. */
RBP_STEP int rbp_clients_add_text(rbp_walker_ref ref, __u64 value, __u64 most)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || !value_load(walker, value))
		return 0;
	if (value_type(walker) == RBP_T_SYMBOL && !value_load(walker, value = walker->values.slot.words[1]))
		return 0;
	if (value_type(walker) != RBP_T_STRING)
		return 0;
	struct rbp_call_record *record = &walker->requests.call.record;
	__u64 address, length = rbp_string_bytes(&walker->vm.layout, value, &walker->values.slot, &address);
	__u64 size = length < most ? length : most, at = record->bytes;

	RBP_OPAQUE(size);
	RBP_OPAQUE(at);
	if (at > CLIENTS_METHOD_BYTES || size > RBP_CALL_TEXT_BYTES - CLIENTS_METHOD_BYTES ||
	    !walker_read(walker, record->text + at, size, address))
		return 0;
	record->bytes = at + size;
	record->flags |= size < length ? RBP_CALL_TEXT_IS_CUT : 0;
	return size;
}

/* The method and the host, or nothing. The path and the rest of the request are never read. */
RBP_INLINE bool rbp_clients_capture_http(struct rbp_walker *walker, rbp_walker_ref ref, __u64 request, __u64 http)
{
	struct rbp_call_record *record = &walker->requests.call.record;

	walker->values.object.value = 0;
	record->method_bytes =
		rbp_clients_add_text(ref, rbp_value_ivar(ref, request, RBP_IVAR_METHOD), CLIENTS_METHOD_BYTES);
	if (!rbp_clients_add_text(ref, rbp_value_ivar(ref, http, RBP_IVAR_ADDRESS), RBP_TEXT_BYTES) ||
	    !record->method_bytes)
		record->bytes = record->method_bytes = 0;
	return record->bytes;
}

/* Of a command only the name is read, and never a key or a value. */
RBP_INLINE void rbp_clients_capture(struct rbp_walker *walker, rbp_walker_ref ref)
{
	struct rbp_call_record *record = &walker->requests.call.record;
	__u64 value = walker->requests.call.arguments[0], first;

	if (rbp_client_has_sql(record->kind)) {
		rbp_clients_add_text(ref, value, RBP_CALL_TEXT_BYTES - CLIENTS_METHOD_BYTES);
		return;
	}
	if (record->kind == RBP_CLIENT_PIPELINE) {
		if (!value_load(walker, value) || value_type(walker) != RBP_T_ARRAY)
			return;
		record->batch = rbp_array_elements(&walker->vm.layout, value, &walker->values.slot, &first);
		value = record->batch == 1 ? walker_word(walker, first) : 0;
	}
	if (record->kind != RBP_CLIENT_VERB)
		value = rbp_keys_element(ref, value, 0);
	if ((value & 0xff) == RBP_STATIC_SYMBOL)
		record->objects[0] = value;
	else
		rbp_clients_add_text(ref, value, RBP_TEXT_BYTES);
}
