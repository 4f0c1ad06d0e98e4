#include "analysis/labels.h"

#include <string.h>

#include "profile/names.h"

struct rbp_label_keys rbp_label_keys_of(const struct rbp_profile *profile)
{
	struct rbp_label_keys keys = {
		.profile = profile,
		.wall = rbp_type_index(profile, RBP_TYPE_WALL),
		.pid = rbp_label_key(profile, RBP_LABEL_PID),
		.instance = rbp_label_key(profile, RBP_LABEL_PROCESS_INSTANCE),
		.thread_id = rbp_label_key(profile, RBP_LABEL_THREAD_ID),
		.thread_name = rbp_label_key(profile, RBP_LABEL_THREAD_NAME),
		.state = rbp_label_key(profile, RBP_LABEL_STATE),
		.endpoint = rbp_label_key(profile, RBP_LABEL_ENDPOINT),
		.victim_thread_name = rbp_label_key(profile, RBP_LABEL_VICTIM_THREAD_NAME),
		.victim_endpoint = rbp_label_key(profile, RBP_LABEL_VICTIM_ENDPOINT),
		.end_timestamp = rbp_label_key(profile, RBP_LABEL_END_TIMESTAMP_NS),
	};

	if (keys.state == RBP_NO_STRING)
		keys.wall = -1;
	for (int state = 0; state < RBP_STATES; state++)
		keys.states[state] = rbp_profile_find_string(profile, rbp_state_names[state]);
	return keys;
}

enum rbp_state rbp_state_of(const struct rbp_label_keys *keys, uint32_t labels)
{
	uint32_t text = rbp_profile_label(keys->profile, labels, keys->state).text;
	enum rbp_state state = 0;

	while (state < RBP_UNKNOWN && keys->states[state] != text)
		state++;
	return state;
}

uint64_t rbp_string_hash(const struct rbp_profile *profile, uint32_t string)
{
	const char *text = rbp_profile_text(profile, string);

	return rbp_hash(text, strlen(text));
}

static uint64_t process_of(const struct rbp_label_keys *keys, uint32_t labels)
{
	return rbp_profile_label(keys->profile, labels, keys->pid).number;
}

struct rbp_thread_key rbp_named_key_of(const struct rbp_label_keys *keys, uint32_t labels, uint32_t name_key)
{
	uint32_t name = rbp_profile_label(keys->profile, labels, name_key).text;

	return (struct rbp_thread_key){ .process = process_of(keys, labels),
					.thread = rbp_string_hash(keys->profile, name) };
}

struct rbp_thread_key rbp_thread_key_of(const struct rbp_label_keys *keys, uint32_t labels)
{
	int64_t id = rbp_profile_label(keys->profile, labels, keys->thread_id).number;

	return id ? (struct rbp_thread_key){ .process = process_of(keys, labels), .thread = id }
		  : rbp_named_key_of(keys, labels, keys->thread_name);
}

bool rbp_stands_for_stack(const char *name)
{
	return strcmp(name, RBP_FRAME_UNSAMPLED) == 0 || strcmp(name, RBP_FRAME_LOST) == 0 ||
	       strcmp(name, RBP_FRAME_UNKNOWN) == 0;
}

bool rbp_is_stackless(const struct rbp_profile *profile, uint32_t stack)
{
	return !rbp_profile_stack_at(profile, stack)->parent &&
	       rbp_stands_for_stack(rbp_profile_leaf_name(profile, stack));
}
