#include "engine/features.h"

#define DECLARE(name) extern const struct rbp_feature rbp_##name##_feature;
RBP_FEATURES(DECLARE)

#define ADDRESS(name) &rbp_##name##_feature,
const struct rbp_feature *const rbp_features[RBP_FEATURE_COUNT] = { RBP_FEATURES(ADDRESS) };

int rbp_features_check(const struct rbp_engine_options *options, const struct rbp_ruby *ruby, struct rbp_error *err)
{
	int ret = 0;

	for (int id = 0; !ret && id < RBP_FEATURE_COUNT; id++)
		if (rbp_features[id]->check)
			ret = rbp_features[id]->check(options, ruby, err);
	return ret;
}

void rbp_features_diagnose(const struct rbp_ruby *ruby, rbp_diagnosis *say)
{
	for (int id = 0; id < RBP_FEATURE_COUNT; id++)
		if (rbp_features[id]->diagnose)
			rbp_features[id]->diagnose(ruby, say);
}
