#include "profile/heaps.h"

#include "profile/statistics.h"
#include "profile/types.h"

/* A process whose main thread has this share of the duration is taken to have lasted throughout. */
#define WHOLE_LIFE_SHARE 0.98

bool rbp_heaps_may_have_ended(const struct rbp_profile *profile)
{
	struct life {
		int64_t pid, wall_ns;
		bool has_heap;
	};
	RBP_CLEANUP(rbp_table_clear) struct rbp_table lives = RBP_TABLE(struct life, pid);
	uint32_t types = rbp_live_types(profile), thread = rbp_label_key(profile, RBP_LABEL_THREAD_ID);
	uint32_t pid_key = rbp_label_key(profile, RBP_LABEL_PID), heaps = 0, brief = 0;
	int wall = rbp_type_index(profile, RBP_TYPE_WALL);

	if (!types || rbp_stat_find(profile, RBP_STAT_SCOPE) || rbp_stat_find(profile, RBP_STAT_INPUTS))
		return false;
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		int64_t pid = rbp_profile_label(profile, sample->key.labels, pid_key).number;
		struct life *life = rbp_table_get(&lives, &pid, NULL);

		life->has_heap |= rbp_sample_has(sample, types);
		if (wall >= 0 && rbp_profile_label(profile, sample->key.labels, thread).number == pid)
			rbp_value_add(&life->wall_ns, sample->values[wall]);
	}
	RBP_TABLE_EACH(struct life, life, &lives) {
		heaps += life->has_heap;
		brief += life->has_heap && (double)life->wall_ns < WHOLE_LIFE_SHARE * (double)profile->duration_ns;
	}
	return heaps > 1 && brief;
}
