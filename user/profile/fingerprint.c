#include "profile/fingerprint.h"

#include "profile/statistics.h"

/* The hash of each id. */
struct hashes {
	uint64_t *strings, *stacks, *label_sets;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9ULL + word + 1;
	return (hash ^ hash >> 32) * 0x94d049bb133111ebULL;
}

static void hash_stacks(const struct rbp_profile *profile, bool names_only, struct hashes *hashes)
{
	RBP_CLEANUP(rbp_free) uint64_t *locations = rbp_alloc(profile->locations.count, sizeof(*locations));

	for (uint32_t id = 0; id < profile->locations.count; id++) {
		const struct rbp_location *location = rbp_profile_location_at(profile, id);
		const struct rbp_function *function = rbp_profile_function_at(profile, location->function);
		uint64_t code = mix(mix(hashes->strings[function->name], hashes->strings[function->file]),
				    function->start_line);

		locations[id] = names_only ? hashes->strings[function->name]
					   : mix(mix(code, location->line), location->address);
	}
	for (uint32_t id = 1; id < profile->stacks.count; id++) {
		const struct rbp_stack *node = rbp_profile_stack_at(profile, id);

		hashes->stacks[id] = mix(hashes->stacks[node->parent], locations[node->location]);
	}
}

/* Without the labels that a filter or a merge adds or changes. */
static void hash_label_sets(const struct rbp_profile *profile, struct hashes *hashes)
{
	uint32_t activity = rbp_label_key(profile, RBP_LABEL_ACTIVITY);
	uint32_t instance = rbp_label_key(profile, RBP_LABEL_PROCESS_INSTANCE);
	uint32_t timestamp = rbp_label_key(profile, RBP_LABEL_END_TIMESTAMP_NS);

	for (uint32_t id = 0; id < profile->label_sets.entries.count; id++) {
		size_t count;
		const struct rbp_label *labels = rbp_profile_labels_at(profile, id, &count);

		for (const struct rbp_label *label = labels; label < labels + count; label++)
			if (label->key != activity && label->key != instance && label->key != timestamp)
				hashes->label_sets[id] += mix(
					mix(hashes->strings[label->key], hashes->strings[label->text]), label->number);
	}
}

static struct hashes hashes_of(const struct rbp_profile *profile, bool names_only)
{
	struct hashes hashes = { .strings = rbp_alloc(profile->strings.entries.count, sizeof(uint64_t)),
				 .stacks = rbp_alloc(profile->stacks.count, sizeof(uint64_t)),
				 .label_sets = rbp_alloc(profile->label_sets.entries.count, sizeof(uint64_t)) };

	for (uint32_t id = 0; id < profile->strings.entries.count; id++)
		hashes.strings[id] = rbp_stable_hash(0, rbp_profile_text(profile, id));
	hash_stacks(profile, names_only, &hashes);
	hash_label_sets(profile, &hashes);
	return hashes;
}

static void free_hashes(struct hashes *hashes)
{
	free(hashes->strings);
	free(hashes->stacks);
	free(hashes->label_sets);
}

static uint64_t key_of(const struct rbp_profile *profile, const struct hashes *hashes, const struct rbp_sample *sample,
		       uint32_t type)
{
	return mix(mix(hashes->stacks[sample->key.stack], hashes->label_sets[sample->key.labels]),
		   hashes->strings[profile->types[type].name]);
}

/* Ids in stored files were made from the comments' text, so that is what is hashed where there is one. */
static uint64_t hash_of_statistic(const struct rbp_stat *stat)
{
	if (stat->comment)
		return rbp_stable_hash(0, stat->comment);
	return mix(rbp_stable_hash(rbp_stable_hash(stat->process.pid, stat->key ?: ""), stat->text), stat->number);
}

uint64_t rbp_fingerprint(const struct rbp_profile *profile)
{
	RBP_CLEANUP(free_hashes) struct hashes hashes = hashes_of(profile, false);
	uint64_t sum = mix(profile->start_ns, profile->duration_ns);

	for (uint32_t type = 0; type < profile->type_count; type++)
		sum += mix(hashes.strings[profile->types[type].name], hashes.strings[profile->types[type].unit]);
	RBP_STATS_EACH(stat, profile)
		sum += hash_of_statistic(stat);
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		for (uint32_t type = 0; type < profile->type_count; type++)
			if (sample->values[type])
				sum += mix(key_of(profile, &hashes, sample, type), sample->values[type]);
	}
	return sum;
}

uint64_t rbp_fingerprint_of_statistics(const struct rbp_profile *profile)
{
	uint64_t own_ns = rbp_stat_number(profile, RBP_STAT_SELF_CPU_NS);

	return own_ns ? mix(mix(own_ns, rbp_stat_number(profile, RBP_STAT_BPF_NS)),
			    rbp_stat_number(profile, RBP_STAT_FIRST_TICK_NS))
		      : 0;
}

struct rbp_table rbp_sample_keys(const struct rbp_profile *profile, bool names_only)
{
	RBP_CLEANUP(free_hashes) struct hashes hashes = hashes_of(profile, names_only);
	struct rbp_table keys = RBP_SET(uint64_t);

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		for (uint32_t type = 0; type < profile->type_count; type++)
			if (sample->values[type])
				rbp_table_get(&keys, &(uint64_t){ key_of(profile, &hashes, sample, type) }, NULL);
	}
	return keys;
}
