#include "analysis/sections/hot_methods.h"

#include "analysis/methods.h"

struct caller {
	struct caller_key {
		uint32_t callee, location;
	} key;
	int64_t self;
};

/* For each function that has no Ruby source, the responsible line above most of it. The caller frees the array. */
static struct caller *find_callers(const struct rbp_responsible *responsible, uint32_t type)
{
	const struct rbp_profile *profile = responsible->profile;
	RBP_CLEANUP(rbp_table_clear) struct rbp_table callers = RBP_TABLE(struct caller, key);
	struct caller *heaviest = rbp_alloc(profile->functions.count, sizeof(*heaviest));

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		uint32_t leaf = sample->key.stack, site = responsible->frames[leaf];

		if (sample->values[type] <= 0 || site == leaf || rbp_leaf_rank(responsible, leaf) != RBP_RANK_NO_SOURCE)
			continue;
		struct caller_key key = { .callee = rbp_profile_leaf(profile, leaf),
					  .location = rbp_profile_stack_at(profile, site)->location };
		struct caller *caller = rbp_table_get(&callers, &key, NULL);

		rbp_value_add(&caller->self, sample->values[type]);
		if (caller->self > heaviest[key.callee].self)
			heaviest[key.callee] = *caller;
	}
	return heaviest;
}

static struct rbp_hot_method row_of(const struct rbp_profile *profile, const struct rbp_method_total *method,
				    const struct caller *caller)
{
	const struct rbp_function *function = rbp_profile_function_at(profile, method->function);

	return (struct rbp_hot_method){
		.place = { .name = rbp_profile_text(profile, function->name),
			   .file = rbp_profile_text(profile, function->file),
			   .line = method->hottest_line },
		.self = method->self,
		.total = method->total,
		.caller = caller->self ? rbp_place_of(profile, caller->key.location) : (struct rbp_place){ 0 },
		.self_under_caller = caller->self,
	};
}

struct rbp_hot_methods rbp_hot_methods_of(const struct rbp_summary *summary)
{
	const struct rbp_profile *profile = summary->analysis.profile;
	RBP_CLEANUP(rbp_free) struct caller *callers = find_callers(&summary->analysis.responsible, summary->type);
	rbp_method_totals ranked = { 0 };
	struct rbp_hot_methods methods = { .total = rbp_methods_rank(profile, summary->type, &ranked) };

	for (size_t i = 0; i < rbp_summary_rows(summary, ranked.count); i++) {
		const struct rbp_method_total *method = &ranked.items[i];

		if (method->self <= 0 && !summary->is_full)
			break;
		RBP_VEC_PUSH(&methods.rows, row_of(profile, method, &callers[method->function]));
	}
	RBP_VEC_FREE(&ranked);
	return methods;
}

void rbp_hot_methods_clear(struct rbp_hot_methods *methods)
{
	RBP_VEC_FREE(&methods->rows);
}
