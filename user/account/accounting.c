#include "account/accounting.h"

struct rbp_profile *rbp_accounting_new_profile(void)
{
	struct rbp_profile *profile = rbp_profile_new();

	rbp_type_add(profile, RBP_TYPE_SAMPLES);
	profile->default_type = rbp_type_add(profile, RBP_TYPE_CPU);
	rbp_type_add(profile, RBP_TYPE_WALL);
	rbp_type_add(profile, RBP_TYPE_GVL_BLAME);
	rbp_type_add(profile, RBP_TYPE_LOCK_BLAME);
	rbp_type_add(profile, RBP_TYPE_GC_COUNT);
	profile->period_type = profile->types[profile->default_type];
	return profile;
}
