#include "analysis/findings/call_habits.h"

#include <string.h>

#include "analysis/app_line.h"
#include "analysis/habits.h"
#include "profile/waits.h"

#define MAX_DEPTH 512 /* of a stack's frames that are looked at */
#define LEAST_BATCH 10 /* commands in a pipeline */

bool rbp_call_has_verb(const struct rbp_profile *profile, const struct rbp_call *call, const char *const *verbs)
{
	const char *operation = rbp_profile_text(profile, call->operation);
	size_t length = strcspn(operation, " ");

	for (; *verbs; verbs++)
		if (strlen(*verbs) == length && strncmp(operation, *verbs, length) == 0)
			return true;
	return false;
}

bool rbp_call_awaits_work(const struct rbp_profile *profile, const struct rbp_call *call)
{
	return rbp_operation_awaits_work(rbp_profile_text(profile, call->operation));
}

static uint32_t caller_of(const struct rbp_profile *profile, uint32_t frame)
{
	return rbp_profile_stack_at(profile, frame)->parent;
}

static bool is_iterator(const struct rbp_responsible *responsible, uint32_t frame)
{
	const char *name = rbp_profile_leaf_name(responsible->profile, frame);

	if (rbp_leaf_rank(responsible, frame) == RBP_RANK_APP)
		return false;
	/* Nearly any method of a collection that calls back does so for each item. */
	if (rbp_starts_with(name, "Array#") || rbp_starts_with(name, "Enumera") || rbp_starts_with(name, "Hash#"))
		return !rbp_ends_with(name, "#fetch") && !rbp_ends_with(name, "#[]");
	return rbp_method_has_word(name, "each") || rbp_method_has_word(name, "foreach") ||
	       rbp_method_has_word(name, "map") || strcmp(name, "Integer#times") == 0 ||
	       strcmp(name, "Integer#upto") == 0 || rbp_starts_with(name, "String#gsub") ||
	       strcmp(name, "String#scan") == 0;
}

static bool makes_batches(const char *name)
{
	static const char *const parts[] = { "ActiveRecord::Batches", "#each_slice", "#each_batch", "#paged_each" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strstr(name, parts[i]))
			return true;
	return false;
}

/* The nearest loop decides. find_each gets its rows in batches, but yields them one by one. */
static bool is_in_batching_loop(const struct rbp_responsible *responsible, uint32_t stack)
{
	const struct rbp_profile *profile = responsible->profile;
	bool is_outside = false;

	for (uint32_t at = stack, depth = 0; at && depth < MAX_DEPTH; at = caller_of(profile, at), depth++) {
		const char *name = rbp_profile_leaf_name(profile, at);

		if (rbp_ends_with(name, "#find_each") || (is_outside && rbp_ends_with(name, "#paged_each")))
			return false;
		if (makes_batches(name))
			return true;
		if (is_outside && is_iterator(responsible, at))
			return rbp_ends_with(rbp_profile_leaf_name(profile, caller_of(profile, at)), "#each_slice");
		is_outside |= at == responsible->frames[stack];
	}
	return false;
}

bool rbp_call_is_batch(const struct rbp_responsible *responsible, const struct rbp_call *call)
{
	static const char *const cursor_verbs[] = { "SCAN", "HSCAN", "SSCAN", "ZSCAN", "FETCH", NULL };

	return call->batch >= LEAST_BATCH || rbp_call_has_verb(responsible->profile, call, cursor_verbs) ||
	       is_in_batching_loop(responsible, call->stack);
}

/* Gems also iterate over routes and callbacks. So of their own loops, only those over the application's items count. */
static bool is_loop(const struct rbp_responsible *responsible, uint32_t frame)
{
	const struct rbp_profile *profile = responsible->profile;
	const char *name = rbp_profile_leaf_name(profile, frame);
	uint32_t caller = caller_of(profile, frame);

	if (rbp_ends_with(name, "Renderer#render_collection") || strcmp(name, "Array#as_json") == 0 ||
	    rbp_ends_with(name, "CollectionSerializer#serializable_hash"))
		return true;
	if (strcmp(rbp_profile_leaf_name(profile, caller), "Class#new") == 0) /* Array.new(100) { ... } */
		caller = caller_of(profile, caller);
	return (rbp_leaf_rank(responsible, caller) == RBP_RANK_APP || *rbp_profile_leaf_name(profile, caller) == '<') &&
	       is_iterator(responsible, frame);
}

/* The frame of the innermost loop; or 0. */
static uint32_t loop_of(const struct rbp_responsible *responsible, uint32_t stack)
{
	for (uint32_t at = stack, depth = 0; at && depth < MAX_DEPTH; at = caller_of(responsible->profile, at), depth++)
		if (is_loop(responsible, at))
			return at;
	return 0;
}

bool rbp_call_is_iterated(const struct rbp_responsible *responsible, const struct rbp_call *call)
{
	/* A `while` has no frame. But a file's top level runs once, so only a loop can repeat its lines. */
	return *rbp_profile_leaf_name(responsible->profile, responsible->frames[call->stack]) == '<' ||
	       loop_of(responsible, call->stack);
}

uint32_t rbp_call_loop_line(const struct rbp_responsible *responsible, const struct rbp_call *call)
{
	uint32_t frame = responsible->frames[loop_of(responsible, responsible->frames[call->stack])];

	return rbp_leaf_rank(responsible, frame) == RBP_RANK_APP ? rbp_app_line_of(responsible, frame).location : 0;
}

bool rbp_call_is_of_transaction(const struct rbp_profile *profile, const struct rbp_call *call)
{
	static const char *const verbs[] = { "BEGIN", "START", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", NULL };

	return rbp_call_has_verb(profile, call, verbs);
}
