#include "analysis/memory.h"

static struct rbp_memory_sums sum_samples(const struct rbp_profile *profile, enum rbp_type_id objects,
					  enum rbp_type_id bytes)
{
	struct rbp_memory_sums sums =
		rbp_memory_sums_new(profile, rbp_type_index(profile, objects), rbp_type_index(profile, bytes));

	for (uint32_t i = 0; sums.objects_type >= 0 && i < profile->samples.count; i++)
		rbp_memory_sums_add(&sums, rbp_profile_sample_at(profile, i));
	return sums;
}

struct rbp_memory rbp_memory_analyse(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_memory_sums_clear)
	struct rbp_memory_sums allocated = sum_samples(profile, RBP_TYPE_ALLOC_OBJECTS, RBP_TYPE_ALLOC_SPACE);
	RBP_CLEANUP(rbp_memory_sums_clear)
	struct rbp_memory_sums live = sum_samples(profile, RBP_TYPE_INUSE_OBJECTS, RBP_TYPE_INUSE_SPACE);

	return (struct rbp_memory){
		.has_allocated = allocated.objects_type >= 0,
		.has_live = live.objects_type >= 0,
		.allocated = rbp_memory_sums_rank(&allocated),
		.live = rbp_memory_sums_rank(&live),
		.growth = rbp_growth_find(&allocated, &live),
	};
}

void rbp_memory_clear(struct rbp_memory *memory)
{
	rbp_memory_totals_clear(&memory->allocated);
	rbp_memory_totals_clear(&memory->live);
	rbp_growth_clear(&memory->growth);
}
