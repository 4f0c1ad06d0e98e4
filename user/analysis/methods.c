#include "analysis/methods.h"

#include <string.h>

#include "profile/name_clashes.h"

#define PREFETCH_NODES 48

/* Those with no value of their own come last, and go by their totals. */
static int compare_self(const void *left, const void *right)
{
	const struct rbp_method_total *a = left, *b = right;

	if (!a->self != !b->self)
		return a->self ? -1 : 1;
	if (a->self != b->self)
		return a->self < b->self ? 1 : -1;
	if (!a->self && a->total != b->total)
		return a->total < b->total ? 1 : -1;
	return a->function < b->function ? -1 : 1;
}

/*
 * A method's total must count each sample once, however often recursion puts the method on that sample's stack. So a
 * subtree of stacks is added to the method at its top only if that method is not further up as well. In depth-first
 * order a subtree is one run of positions, so it is enough to remember, for each method, where the last run that was
 * added to it ends. Stacks only link to their parents, but each comes after its parent: one pass backwards gives the
 * size of every subtree, and one pass forwards the position of every node.
 */
static void add_totals(const struct rbp_profile *profile, int64_t *by_stack, struct rbp_method_total *totals)
{
	uint32_t count = profile->stacks.count;
	RBP_CLEANUP(rbp_free) uint32_t *sizes = rbp_alloc(count, sizeof(*sizes)); /* without the node itself */
	RBP_CLEANUP(rbp_free) uint32_t *next = rbp_alloc(count, sizeof(*next)); /* the position of its next child */
	RBP_CLEANUP(rbp_free) uint32_t *order = rbp_alloc(count, sizeof(*order));
	RBP_CLEANUP(rbp_free) uint32_t *covered_to = rbp_alloc(profile->functions.count, sizeof(*covered_to));

	for (uint32_t id = count - 1; id; id--) {
		uint32_t parent = rbp_profile_stack_at(profile, id)->parent;

		rbp_value_add(&by_stack[parent], by_stack[id]);
		sizes[parent] += sizes[id] + 1;
	}
	next[0] = 1;
	for (uint32_t id = 1; id < count; id++) {
		uint32_t *position = &next[rbp_profile_stack_at(profile, id)->parent];

		order[*position] = id;
		next[id] = *position + 1;
		*position += sizes[id] + 1;
	}
	for (uint32_t position = 1; position < count; position++) {
		uint32_t id = order[position], function = totals[rbp_profile_leaf(profile, id)].function;
		uint32_t ahead = order[RBP_MIN(position + PREFETCH_NODES, count - 1)];

		__builtin_prefetch(rbp_profile_stack_at(profile, ahead));
		__builtin_prefetch(&by_stack[ahead]);
		__builtin_prefetch(&sizes[ahead]);
		if (position <= covered_to[function])
			continue;
		rbp_value_add(&totals[function].total, by_stack[id]);
		covered_to[function] = position + sizes[id];
	}
}

/* Gives each function whose own value is 0 so far the line with the most of this value. */
static void find_lines(const struct rbp_profile *profile, const int64_t *by_location, struct rbp_method_total *totals)
{
	RBP_CLEANUP(rbp_free) int64_t *hottest = rbp_alloc(profile->functions.count, sizeof(*hottest));

	for (uint32_t id = 1; id < profile->locations.count; id++) {
		const struct rbp_location *location = rbp_profile_location_at(profile, id);
		struct rbp_method_total *total = &totals[location->function];

		if (location->line && by_location[id] > hottest[location->function] && !total->self) {
			hottest[location->function] = by_location[id];
			total->hottest_line = location->line;
		}
	}
}

static void sum_by_location(const struct rbp_profile *profile, const int64_t *by_stack, int64_t *by_location)
{
	memset(by_location, 0, profile->locations.count * sizeof(*by_location));
	for (uint32_t id = 1; id < profile->stacks.count; id++)
		rbp_value_add(&by_location[rbp_profile_stack_at(profile, id)->location], by_stack[id]);
}

struct rbp_method_total *rbp_methods_sum(const struct rbp_profile *profile, uint32_t type, const uint32_t *leaders)
{
	struct rbp_method_total *totals = rbp_alloc(profile->functions.count, sizeof(*totals));
	RBP_CLEANUP(rbp_free) int64_t *by_stack = rbp_alloc(profile->stacks.count, sizeof(*by_stack));
	RBP_CLEANUP(rbp_free) int64_t *by_location = rbp_alloc(profile->locations.count, sizeof(*by_location));

	for (uint32_t id = 1; id < profile->functions.count; id++)
		totals[id].function = leaders ? leaders[id] : id;
	for (uint32_t i = 0; i < profile->samples.count; i++)
		rbp_value_add(&by_stack[rbp_profile_sample_at(profile, i)->key.stack],
			      rbp_profile_sample_at(profile, i)->values[type]);
	sum_by_location(profile, by_stack, by_location);
	find_lines(profile, by_location, totals);
	for (uint32_t id = 1; id < profile->locations.count; id++)
		rbp_value_add(&totals[totals[rbp_profile_location_at(profile, id)->function].function].self,
			      by_location[id]);
	add_totals(profile, by_stack, totals);
	/* by_stack now has each subtree's sum, which gives a method that only calls others its hottest call. */
	sum_by_location(profile, by_stack, by_location);
	find_lines(profile, by_location, totals);
	return totals;
}

int64_t rbp_methods_rank(const struct rbp_profile *profile, uint32_t type, rbp_method_totals *methods)
{
	RBP_CLEANUP(rbp_free) struct rbp_method_total *totals = rbp_methods_sum(profile, type, NULL);
	RBP_CLEANUP(rbp_free) struct rbp_code_name *codes = rbp_code_names_of(profile, NULL);

	for (uint32_t function = 1; function < profile->functions.count; function++) {
		/* A leaf in JIT code has no line, and its first must then tell it from its namesakes. */
		if (!totals[function].hottest_line && codes[function].needs_line)
			totals[function].hottest_line = (int32_t)codes[function].line;
		if (totals[function].self || totals[function].total)
			RBP_VEC_PUSH(methods, totals[function]);
	}
	if (methods->count)
		qsort(methods->items, methods->count, sizeof(*methods->items), compare_self);
	return rbp_profile_sum(profile, type, NULL, NULL);
}

int64_t rbp_profile_sum(const struct rbp_profile *profile, uint32_t type, const char *key, const char *text)
{
	int64_t sum = 0;

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		if (!key || strcmp(rbp_label_text(profile, sample->key.labels, rbp_label_named(key)), text) == 0)
			rbp_value_add(&sum, sample->values[type]);
	}
	return sum;
}
