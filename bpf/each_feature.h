/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Takes in the BPF code of every feature in features/list. */
#pragma once
#include "all_features/bpf/hooks.h"
#include "feature.h"

#define CALL_FEATURE_HOOK(name, hook, ...) \
	if (name##_bpf_hooks.hook) \
		name##_bpf_hooks.hook(__VA_ARGS__);

/* Calls one hook of struct rbp_bpf_hooks for each feature that has it. */
#define EACH_FEATURE(hook, ...) \
	do { \
		RBP_FEATURES_WITH_BPF_HOOKS(CALL_FEATURE_HOOK, hook, __VA_ARGS__) \
	} while (0)

RBP_INLINE void features_see_walk(struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread)
{
	EACH_FEATURE(walk, walker, ref, thread);
}
