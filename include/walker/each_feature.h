/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Calls the hooks of feature.h, for every feature that has them. */
#pragma once
#include "all_features/walker/hooks.h"
#include "walker/feature.h"

#define WALK_CALL_HOOK(name, hook, ...) \
	if (name##_walker_hooks.hook) \
		name##_walker_hooks.hook(__VA_ARGS__);

#define WALK_ASK_HOOK(name, hook, ...) | (name##_walker_hooks.hook && name##_walker_hooks.hook(__VA_ARGS__))

#define WALK_EACH_FEATURE(hook, ...) \
	do { \
		RBP_FEATURES_WITH_WALKER_HOOKS(WALK_CALL_HOOK, hook, __VA_ARGS__) \
	} while (0)

/* Calls each, and is true if any of them is. */
#define WALK_ANY_FEATURE(hook, ...) (0 RBP_FEATURES_WITH_WALKER_HOOKS(WALK_ASK_HOOK, hook, __VA_ARGS__))
