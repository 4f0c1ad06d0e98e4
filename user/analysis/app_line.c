#include "analysis/app_line.h"

#include <string.h>

#include "analysis/labels.h"
#include "analysis/origin.h"
#include "analysis/place.h"
#include "analysis/wording.h"
#include "profile/waits.h"

/* These say nothing of what was called. */
static bool only_forwards(const char *name)
{
	static const char *const names[] = { "Class#new",	   "Kernel#send", "BasicObject#__send__",
					     "Kernel#public_send", "Method#call", "Proc#call" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

/* A native frame, or one such as [GC], is not. */
static bool is_method(const struct rbp_profile *profile, uint32_t stack)
{
	enum rbp_origin_kind origin = rbp_location_origin(profile, rbp_profile_stack_at(profile, stack)->location);

	return origin != RBP_ORIGIN_NATIVE && origin != RBP_ORIGIN_NONE;
}

/* A block that is on the line of the call that it was given to goes by its method's name. */
static uint32_t line_of(const struct rbp_profile *profile, uint32_t frame)
{
	uint32_t own = rbp_profile_stack_at(profile, frame)->location;
	uint32_t outer = rbp_profile_stack_at(profile, rbp_wait_method_of(profile, frame))->location;

	return rbp_place_of(profile, own).line == rbp_place_of(profile, outer).line ? outer : own;
}

struct rbp_app_line rbp_app_line_of(const struct rbp_responsible *responsible, uint32_t stack)
{
	const struct rbp_profile *profile = responsible->profile;
	uint32_t frame = responsible->frames[stack], callee = 0;

	/* From the leaf outwards, so the last one taken is the nearest to the frame. */
	for (uint32_t at = stack; at && at != frame; at = rbp_profile_stack_at(profile, at)->parent)
		if (is_method(profile, at) && !(callee && only_forwards(rbp_profile_leaf_name(profile, at))))
			callee = at;
	return (struct rbp_app_line){ .location = line_of(profile, frame), .call = rbp_profile_leaf(profile, callee) };
}

bool rbp_app_line_is_known(const struct rbp_profile *profile, struct rbp_app_line line)
{
	return line.location && !rbp_stands_for_stack(rbp_place_of(profile, line.location).name);
}

const char *rbp_app_line_call(const struct rbp_profile *profile, struct rbp_app_line line)
{
	return line.call ? rbp_profile_function_name(profile, line.call) : NULL;
}

char *rbp_app_line_text(const struct rbp_profile *profile, struct rbp_app_line line)
{
	char *text = rbp_location_text(profile, line.location);
	RBP_CLEANUP(rbp_free) char *call = line.call ? rbp_name_text(rbp_app_line_call(profile, line)) : NULL;

	if (call)
		rbp_sentence_add(&text, " in %s", call);
	return text;
}
