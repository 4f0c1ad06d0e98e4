/* The features of features/list, taken together. */
#pragma once
#include "engine/feature.h"

/* By enum rbp_feature_id. */
extern const struct rbp_feature *const rbp_features[RBP_FEATURE_COUNT];

/* The first failure of any feature's check(). */
int rbp_features_check(const struct rbp_engine_options *options, const struct rbp_ruby *ruby, struct rbp_error *err);
void rbp_features_diagnose(const struct rbp_ruby *ruby, rbp_diagnosis *say);

/* Calls a hook of each feature that has a state in `owner`, which is the engine or a target, with that state. */
#define EACH_FEATURE(owner, hook, ...) \
	do { \
		for (int id_ = 0; id_ < RBP_FEATURE_COUNT; id_++) \
			if ((owner)->features[id_] && rbp_features[id_]->hook) \
				rbp_features[id_]->hook((owner)->features[id_], ##__VA_ARGS__); \
	} while (0)
