#include "profile/stat_sums.h"

#include <string.h>

#include "profile/statistics.h"

/* Statistics with the same identity become one. Its pointers are interned, so they compare as their contents do. */
struct identity {
	struct rbp_process_name process;
	const char *key;
	uint64_t rule;
	/* The whole value if each different one is kept; a histogram's bounds; a serial number if all are kept. */
	uint64_t number;
	const char *text;
	const void *items;
};

struct entry {
	struct identity identity;
	struct rbp_stat stat;
	struct rbp_bucket *buckets; /* a histogram's own, which are added to in place */
	int64_t when;
};

struct rbp_stat_sums rbp_stat_sums_new(void)
{
	return (struct rbp_stat_sums){ .entries = RBP_TABLE(struct entry, identity) };
}

void rbp_stat_sums_clear(struct rbp_stat_sums *sums)
{
	RBP_TABLE_EACH(struct entry, entry, &sums->entries)
		free(entry->buckets);
	rbp_table_clear(&sums->entries);
	rbp_stats_clear(&sums->storage);
}

/* A malformed value cannot be added or compared, so it is kept like a text. */
static enum rbp_merge_rule rule_of(const struct rbp_stat *stat)
{
	return stat->malformed && stat->row->merge != RBP_MERGE_ALL ? RBP_MERGE_DISTINCT : stat->row->merge;
}

static bool is_histogram(const struct rbp_stat *stat)
{
	return stat->row->type == RBP_DATA_HISTOGRAM && !stat->malformed;
}

bool rbp_stat_adds_up(const struct rbp_stat *stat)
{
	return rule_of(stat) == RBP_MERGE_SUM;
}

static struct identity identity_of(struct rbp_stat_sums *sums, const struct rbp_stat *stat)
{
	enum rbp_merge_rule rule = rule_of(stat);
	struct rbp_stat shared = { .id = stat->id, .malformed = stat->malformed, .row = stat->row, .key = stat->key };
	struct rbp_bucket bounds[RBP_MAX_BUCKETS];

	if (rule == RBP_MERGE_DISTINCT) {
		shared = *stat;
		shared.comment = NULL;
	} else if (rule == RBP_MERGE_ALL) {
		shared.number = sums->entries.count;
	} else if (is_histogram(stat)) {
		for (shared.buckets = bounds; shared.count < stat->count; shared.count++) {
			bounds[shared.count] = stat->buckets[shared.count];
			bounds[shared.count].count = 0;
		}
	}
	shared = rbp_stats_intern(&sums->storage, &shared);
	return (struct identity){ .process = stat->process,
				  .key = shared.key,
				  .rule = rule,
				  .number = shared.number,
				  .text = shared.text,
				  .items = shared.items };
}

/* Returns false at 2^63. */
static bool add_count(uint64_t *sum, uint64_t count)
{
	return !__builtin_add_overflow(*sum, count, sum) && *sum <= INT64_MAX;
}

/* Whether `next` takes the place of the entry's value. Ties go by value, so the order of the inputs does not matter. */
static bool replaces(const struct entry *entry, const struct rbp_stat *next, int64_t when)
{
	const struct rbp_stat *held = &entry->stat;

	switch (rule_of(next)) {
	case RBP_MERGE_LARGEST:
		return next->number > held->number;
	case RBP_MERGE_SMALLEST:
		return next->number < held->number;
	case RBP_MERGE_FIRST:
		return when != entry->when ? when < entry->when : next->number < held->number;
	case RBP_MERGE_LAST:
		return when != entry->when ? when > entry->when : next->number < held->number;
	case RBP_MERGE_WEAKEST:
		return next->number != held->number ? next->number < held->number : strcmp(next->text, held->text) < 0;
	default:
		return false;
	}
}

void rbp_stat_sums_add(struct rbp_stat_sums *sums, const struct rbp_stat *given, int64_t when)
{
	struct rbp_stat stat = rbp_stat_completed(given);
	struct identity identity = identity_of(sums, &stat);
	bool added;
	struct entry *entry = rbp_table_get(&sums->entries, &identity, &added);

	if (added || replaces(entry, &stat, when)) {
		entry->stat = rbp_stats_intern(&sums->storage, &stat);
		entry->when = when;
		if (is_histogram(&stat))
			entry->stat.buckets = entry->buckets = memcpy(rbp_alloc(stat.count, sizeof(*stat.buckets)),
								      stat.buckets, stat.count * sizeof(*stat.buckets));
	} else if (rbp_stat_adds_up(&stat)) {
		entry->stat.comment = NULL;
		sums->overflowed |= !add_count(&entry->stat.number, stat.number);
		for (size_t i = 0; i < stat.count; i++)
			sums->overflowed |= !add_count(&entry->buckets[i].count, stat.buckets[i].count);
	}
}

void rbp_stat_sums_write(const struct rbp_stat_sums *sums, struct rbp_profile *profile)
{
	RBP_TABLE_EACH(struct entry, entry, &sums->entries)
		rbp_stat_append(profile, &entry->stat);
}

bool rbp_stats_fit(const struct rbp_profile *profile)
{
	struct total {
		struct total_key {
			const char *key;
			uint64_t of_process;
		} key;
		uint64_t sum;
	};
	RBP_CLEANUP(rbp_table_clear) struct rbp_table totals = RBP_TABLE(struct total, key);
	bool fits = true;

	RBP_STATS_EACH(stat, profile) {
		if (stat->row->type == RBP_DATA_NUMBER && !stat->malformed)
			fits &= stat->number <= INT64_MAX;
		if (!rbp_stat_adds_up(stat))
			continue;
		struct total *total =
			rbp_table_get(&totals, &(struct total_key){ stat->key, stat->process.pid != 0 }, NULL);

		fits &= add_count(&total->sum, stat->number);
		for (size_t i = 0; i < stat->count; i++)
			fits &= add_count(&total->sum, stat->buckets[i].count);
	}
	return fits;
}
