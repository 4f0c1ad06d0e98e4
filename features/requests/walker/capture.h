/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Copies what names a request from its Rack env, or a job from its Hash. Both are soon garbage. */
#pragma once
#include "features/requests/walker/frames.h"
#include "features/requests/walker/keys.h"

#define CAPTURE_ALL_KEYS (~0U)

_Static_assert(RBP_NAME_TEXT_BYTES == RBP_TEXT_BYTES, "a text is a copy of the walker's");

/* Adds a String to the name's texts, in their order. Anything else is an empty one. */
RBP_STEP int rbp_name_add_text(rbp_walker_ref ref, __u64 index, __u64 value)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	struct rbp_request_name *name = &walker->requests.record.name;
	__u64 length = (__u32)rbp_value_text(ref, value), at = name->bytes;

	RBP_OPAQUE(at);
	RBP_OPAQUE(index);
	if (index >= RBP_NAME_TEXTS || at > sizeof(name->texts) - RBP_NAME_TEXT_BYTES)
		return 0;
	__builtin_memcpy(__builtin_assume_aligned(name->texts + at, 8), walker->values.text, RBP_NAME_TEXT_BYTES);
	name->lengths[index] = length;
	name->bytes = at + rbp_name_text_room(length);
	return 0;
}

RBP_INLINE enum rbp_name_source capture_rails(struct rbp_walker *walker, rbp_walker_ref ref)
{
	const __u64 *values = walker->requests.values;

	walker->requests.record.name.object = walker_word(walker, values[RBP_HASH_KEY_CONTROLLER_INSTANCE] + 8);
	rbp_keys_search(ref, values[RBP_HASH_KEY_PATH_PARAMETERS],
			RBP_HASH_KEY_BIT(CONTROLLER) | RBP_HASH_KEY_BIT(ACTION));
	rbp_name_add_text(ref, 0, values[RBP_HASH_KEY_CONTROLLER]);
	rbp_name_add_text(ref, 1, values[RBP_HASH_KEY_ACTION]);
	return RBP_NAME_BY_RAILS;
}

RBP_INLINE enum rbp_name_source capture_rack(struct rbp_walker *walker, rbp_walker_ref ref, __u64 env)
{
	const __u64 *values = walker->requests.values;
	__u32 found =
		rbp_keys_search(ref, env, RBP_HASH_KEY_BIT(CONTROLLER_INSTANCE) | RBP_HASH_KEY_BIT(PATH_PARAMETERS));
	__u32 route = walker->requests.route;

	if (route == RBP_HASH_KEY_CONTROLLER_INSTANCE)
		return capture_rails(walker, ref);
	/* Some servers work that out only after their marker has begun. */
	if (!(found & RBP_HASH_KEY_BIT(PATH_INFO)))
		return RBP_NO_NAME;
	/* After an exception, Rails puts the method and the path of its error page in the env. */
	__u64 method = values[RBP_HASH_KEY_ORIGINAL_METHOD] ?: values[RBP_HASH_KEY_REQUEST_METHOD];

	rbp_name_add_text(ref, 0, route == RBP_HASH_KEY_SINATRA_ROUTE ? values[RBP_HASH_KEY_SINATRA_ROUTE] : method);
	rbp_name_add_text(ref, 1, values[RBP_HASH_KEY_SCRIPT_NAME]);
	rbp_name_add_text(ref, 2, values[RBP_HASH_KEY_ORIGINAL_PATH] ?: values[RBP_HASH_KEY_PATH_INFO]);
	if (route != RBP_HASH_KEY_GRAPE_ARGUMENTS)
		return route == RBP_HASH_KEY_SINATRA_ROUTE ? RBP_NAME_BY_SINATRA : RBP_NAME_BY_PATH;
	rbp_keys_search(ref, values[RBP_HASH_KEY_GRAPE_ARGUMENTS], RBP_HASH_KEY_BIT(ROUTE_INFO));
	walker->requests.record.name.object = values[RBP_HASH_KEY_ROUTE_INFO];
	return RBP_NAME_BY_GRAPE;
}

/* From the Hash that ActiveJob makes of a job, which has been searched. */
RBP_INLINE enum rbp_name_source capture_active_job(struct rbp_walker *walker, rbp_walker_ref ref)
{
	const __u64 *values = walker->requests.values;
	struct rbp_mail mail = { 0 };

	rbp_name_add_text(ref, 0, values[RBP_HASH_KEY_JOB_CLASS]);
	if (rbp_mail_load(walker, values[RBP_HASH_KEY_ARGUMENTS], &mail) && rbp_mail_is_delivery(walker, ref, &mail)) {
		rbp_name_add_text(ref, 1, mail.mailer);
		rbp_name_add_text(ref, 2, mail.action);
	}
	rbp_name_add_text(ref, 3, values[RBP_HASH_KEY_ENQUEUED_AT]);
	rbp_name_add_text(ref, 4, values[RBP_HASH_KEY_SCHEDULED_AT]);
	return RBP_NAME_BY_JOB;
}

/* An ActiveJob that runs on Sidekiq is the first argument of a wrapper. */
RBP_INLINE enum rbp_name_source capture_job(struct rbp_walker *walker, rbp_walker_ref ref, __u64 hash, bool is_sidekiq)
{
	const __u64 *values = walker->requests.values;
	__u32 found = rbp_keys_search(ref, hash, CAPTURE_ALL_KEYS);
	__u64 class = values[RBP_HASH_KEY_CLASS];

	if (is_sidekiq) {
		walker->requests.record.name.enqueued_at = values[RBP_HASH_KEY_ENQUEUED_AT];
		found = found & RBP_HASH_KEY_BIT(WRAPPED)
				? rbp_keys_search(ref, rbp_keys_element(ref, values[RBP_HASH_KEY_ARGS], 0),
						  CAPTURE_ALL_KEYS)
				: 0;
	}
	if (found & RBP_HASH_KEY_BIT(JOB_CLASS))
		return capture_active_job(walker, ref);
	rbp_name_add_text(ref, 0, class);
	return class ? RBP_NAME_BY_JOB : RBP_NO_NAME;
}

/* Fills walker->requests.record.name from the subject of a marker's frame. Returns its source. */
RBP_INLINE int rbp_name_capture(struct rbp_walker *walker, rbp_walker_ref ref, __u32 index, __u64 subject)
{
	const struct rbp_marker *marker = frames_marker(walker, index);
	struct rbp_request_name *name = &walker->requests.record.name;

	__builtin_memset(name, 0, __builtin_offsetof(struct rbp_request_name, texts));
	if (rbp_marks_rack(marker))
		name->source = capture_rack(walker, ref, subject);
	else if (rbp_marks_job(marker))
		name->source = capture_job(walker, ref, subject, marker->kind == RBP_MARKS_SIDEKIQ);
	return name->source;
}
