#include "analysis/diff.h"

#include <math.h>
#include <string.h>

#include "analysis/methods.h"
#include "profile/types.h"

/* Scaling leaves equal rates unequal in their last digits. */
#define ROUNDING_PERCENT 1e-6

static struct rbp_change *change_of(rbp_changes *changes, struct rbp_pool *names, const char *name)
{
	uint32_t index = rbp_pool_add(names, name, strlen(name));

	if (index >= changes->count)
		RBP_VEC_PUSH(changes, (struct rbp_change){ .code = { .name = name, .file = "" } });
	return &changes->items[index];
}

/* 0 for code that starts on several lines. */
static int32_t line_to_show(const struct rbp_method_total *total, const struct rbp_function *function,
			    bool has_several_starts)
{
	if (has_several_starts)
		return 0;
	return total->hottest_line ?: function->start_line;
}

/*
 * Fills in one side of diff->methods, which go by the number of their match. Several functions of one side may have one
 * match, and are then summed under the first of them, their leader.
 */
static void add_methods(struct rbp_diff *diff, int side)
{
	const struct rbp_profile *profile = diff->sides[side].profile;
	const uint32_t *matches = diff->matching.of[side];
	RBP_CLEANUP(rbp_free) uint32_t *first = rbp_alloc(diff->matching.count, sizeof(*first));
	RBP_CLEANUP(rbp_free) uint32_t *leaders = rbp_alloc(profile->functions.count, sizeof(*leaders));
	RBP_CLEANUP(rbp_free) bool *has_several_starts = rbp_alloc(profile->functions.count, sizeof(bool));

	for (uint32_t id = 1; id < profile->functions.count; id++) {
		if (!first[matches[id]])
			first[matches[id]] = id;
		leaders[id] = first[matches[id]];
		has_several_starts[leaders[id]] |= rbp_profile_function_at(profile, id)->start_line !=
						   rbp_profile_function_at(profile, leaders[id])->start_line;
	}
	RBP_CLEANUP(rbp_free)
	struct rbp_method_total *totals = rbp_methods_sum(profile, diff->sides[side].type, leaders);

	for (uint32_t id = 1; id < profile->functions.count; id++) {
		const struct rbp_function *function = rbp_profile_function_at(profile, id);
		struct rbp_change *change = &diff->methods.items[matches[id]];

		if (!totals[id].total && !totals[id].self)
			continue;
		change->code = (struct rbp_code_name){
			.name = rbp_profile_text(profile, function->name),
			.file = rbp_profile_text(profile, function->file),
			.line = line_to_show(&totals[id], function, has_several_starts[id]),
		};
		change->self[side] = diff->sides[side].scale * (double)totals[id].self;
		change->total[side] = diff->sides[side].scale * (double)totals[id].total;
	}
}

/* Leaves only those that have a value, each with what tells it from its namesakes. */
static void name_methods(rbp_changes *methods)
{
	RBP_CLEANUP(rbp_free) struct rbp_code_name *codes = rbp_alloc(methods->count, sizeof(*codes));
	size_t kept = 0;

	for (size_t i = 0; i < methods->count; i++)
		codes[i] = methods->items[i].code;
	rbp_name_clashes_resolve(codes, methods->count);
	for (size_t i = 0; i < methods->count; i++) {
		methods->items[i].code = codes[i];
		if (codes[i].name)
			methods->items[kept++] = methods->items[i];
	}
	methods->count = kept;
}

static void add_endpoints(struct rbp_diff *diff, int side, struct rbp_pool *names)
{
	const struct rbp_profile *profile = diff->sides[side].profile;
	uint32_t key = rbp_label_key(profile, RBP_LABEL_ENDPOINT);

	for (uint32_t i = 0; key != RBP_NO_STRING && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		uint32_t endpoint = rbp_profile_label(profile, sample->key.labels, key).text;

		if (endpoint)
			change_of(&diff->endpoints, names, rbp_profile_text(profile, endpoint))->self[side] +=
				diff->sides[side].scale * (double)sample->values[diff->sides[side].type];
	}
}

static int compare_growth(const void *left, const void *right)
{
	const struct rbp_change *a = left, *b = right;
	double first = a->self[RBP_AFTER] - a->self[RBP_BEFORE], second = b->self[RBP_AFTER] - b->self[RBP_BEFORE];

	if (first != second)
		return first < second ? 1 : -1;
	int order = strcmp(a->code.name, b->code.name) ?: strcmp(a->code.file, b->code.file);

	return order ?: (a->code.line > b->code.line) - (a->code.line < b->code.line);
}

static void sort(rbp_changes *changes)
{
	if (changes->count)
		qsort(changes->items, changes->count, sizeof(*changes->items), compare_growth);
}

void rbp_diff_compare(struct rbp_diff *diff, bool per_second)
{
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool endpoints = { 0 };

	diff->matching = rbp_matching_find(
		(const struct rbp_profile *[]){ diff->sides[RBP_BEFORE].profile, diff->sides[RBP_AFTER].profile });
	while (diff->methods.count < diff->matching.count)
		RBP_VEC_PUSH(&diff->methods, { .code.name = NULL });
	diff->per_second = per_second;
	for (int i = 0; i < RBP_SIDES; i++)
		diff->per_second &= diff->sides[i].profile->duration_ns > 0 &&
				    !rbp_type_is_live(diff->sides[i].profile, diff->sides[i].type);
	for (int i = 0; i < RBP_SIDES; i++) {
		struct rbp_diff_side *side = &diff->sides[i];

		side->scale = diff->per_second ? RBP_SECOND / (double)side->profile->duration_ns : 1;
		side->total = side->scale * (double)rbp_profile_sum(side->profile, side->type, NULL, NULL);
		add_methods(diff, i);
		add_endpoints(diff, i, &endpoints);
	}
	name_methods(&diff->methods);
	sort(&diff->methods);
	sort(&diff->endpoints);
}

void rbp_diff_clear(struct rbp_diff *diff)
{
	rbp_matching_clear(&diff->matching);
	RBP_VEC_FREE(&diff->methods);
	RBP_VEC_FREE(&diff->endpoints);
}

double rbp_diff_percent(const struct rbp_diff *diff, const double values[RBP_SIDES])
{
	double growth = values[RBP_AFTER] - values[RBP_BEFORE], whole = diff->sides[RBP_BEFORE].total;

	if (growth == 0)
		return 0;
	return whole > 0 ? 100 * growth / whole : copysign(INFINITY, growth);
}

/* `method` is NULL for the whole. */
static bool grew_over(const struct rbp_diff *diff, double limit, const struct rbp_change *method,
		      const double values[RBP_SIDES], struct rbp_regression *found)
{
	*found = (struct rbp_regression){ .method = method, .percent = rbp_diff_percent(diff, values) };
	return found->percent > limit + ROUNDING_PERCENT;
}

bool rbp_diff_exceeds(const struct rbp_diff *diff, double limit, struct rbp_regression *found)
{
	double whole[RBP_SIDES] = { diff->sides[RBP_BEFORE].total, diff->sides[RBP_AFTER].total };
	const struct rbp_change *most_grown = diff->methods.items;

	/* A method's own growth says the most about the cause. */
	if (diff->methods.count && grew_over(diff, limit, most_grown, most_grown->self, found))
		return true;
	if (grew_over(diff, limit, NULL, whole, found))
		return true;
	RBP_VEC_EACH(change, &diff->methods)
		if (grew_over(diff, limit, change, change->total, found))
			return true;
	return false;
}
