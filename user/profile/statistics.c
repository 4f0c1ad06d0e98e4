#include "profile/statistics.h"

#include <string.h>

#include "profile/processes.h"

const struct rbp_stat *rbp_stat_find(const struct rbp_profile *profile, enum rbp_stat_id id)
{
	RBP_STATS_EACH(stat, profile)
		if (stat->id == id)
			return stat;
	return NULL;
}

uint64_t rbp_stat_number(const struct rbp_profile *profile, enum rbp_stat_id id)
{
	const struct rbp_stat *stat = rbp_stat_find(profile, id);

	return stat ? stat->number : 0;
}

const char *rbp_stat_text(const struct rbp_profile *profile, enum rbp_stat_id id)
{
	const struct rbp_stat *stat = rbp_stat_find(profile, id);

	return stat ? stat->text : NULL;
}

const struct rbp_stat *rbp_stat_next(const struct rbp_profile *profile, enum rbp_stat_id id,
				     const struct rbp_stat *after)
{
	const struct rbp_stats *stats = &profile->stats;

	for (size_t i = after ? after - stats->list.items + 1 : 0; i < stats->list.count; i++)
		if (stats->list.items[i].id == id && !stats->list.items[i].malformed)
			return &stats->list.items[i];
	return NULL;
}

void rbp_stat_append(struct rbp_profile *profile, const struct rbp_stat *stat)
{
	rbp_stats_push(&profile->stats, stat);
}

/* One that is there already keeps its place in the order. */
static void set(struct rbp_profile *profile, const struct rbp_stat *stat)
{
	struct rbp_stat *old = (struct rbp_stat *)rbp_stat_find(profile, stat->id);

	if (old)
		*old = rbp_stats_intern(&profile->stats, stat);
	else
		rbp_stat_append(profile, stat);
}

void rbp_stat_set(struct rbp_profile *profile, enum rbp_stat_id id, uint64_t number)
{
	set(profile, &(struct rbp_stat){ .id = id, .number = number });
}

void rbp_stat_set_text(struct rbp_profile *profile, enum rbp_stat_id id, const char *text)
{
	set(profile, &(struct rbp_stat){ .id = id, .text = text });
}

void rbp_stat_add(struct rbp_profile *profile, enum rbp_stat_id id, uint64_t count)
{
	if (!count)
		return;
	if (__builtin_add_overflow(count, rbp_stat_number(profile, id), &count))
		count = UINT64_MAX;
	rbp_stat_set(profile, id, count);
}

void rbp_stat_put(struct rbp_profile *profile, int64_t pid, enum rbp_stat_id id, uint64_t number)
{
	rbp_stat_append(profile, &(struct rbp_stat){ .id = id, .process.pid = pid, .number = number });
}

void rbp_stat_put_text(struct rbp_profile *profile, int64_t pid, enum rbp_stat_id id, const char *text)
{
	rbp_stat_append(profile, &(struct rbp_stat){ .id = id, .process.pid = pid, .text = text });
}

void rbp_stat_put_named(struct rbp_profile *profile, const struct rbp_process_name *process, enum rbp_stat_id id,
			uint64_t number)
{
	rbp_stat_append(profile, &(struct rbp_stat){ .id = id, .process = *process, .number = number });
}

void rbp_stats_remark(struct rbp_profile *profile, const char *text)
{
	rbp_stat_append(profile, &(struct rbp_stat){ .id = RBP_STAT_UNKNOWN, .text = text });
}

void rbp_stats_note_filter(struct rbp_profile *profile, const char *words, bool by_time)
{
	const struct rbp_stat *before = rbp_stat_find(profile, RBP_STAT_FILTER);
	RBP_CLEANUP(rbp_free) char *all = before ? rbp_format("%s %s", before->text, words) : NULL;

	set(profile, &(struct rbp_stat){ .id = RBP_STAT_FILTER,
					 .text = all ?: words,
					 .number = by_time || rbp_stats_filtered_by_time(profile) });
}

bool rbp_stats_filtered_by_time(const struct rbp_profile *profile)
{
	return rbp_stat_number(profile, RBP_STAT_FILTER);
}

bool rbp_stats_are_of_agent(const struct rbp_profile *profile)
{
	return rbp_stat_find(profile, RBP_STAT_MISSED_PROCESSES);
}

static const struct rbp_bucket wait_buckets[RBP_WAIT_BUCKETS] = {
	[RBP_WAITS_UNDER_10US] = { .bound = "10us" },	[RBP_WAITS_UNDER_100US] = { .bound = "100us" },
	[RBP_WAITS_UNDER_1MS] = { .bound = "1ms" },	[RBP_WAITS_UNDER_10MS] = { .bound = "10ms" },
	[RBP_WAITS_UNDER_100MS] = { .bound = "100ms" }, [RBP_WAITS_UNDER_1S] = { .bound = "1s" },
	[RBP_WAITS_LONGER] = { .bound = "inf" },
};

void rbp_stat_put_waits(struct rbp_profile *profile, int64_t pid, const uint64_t counts[RBP_WAIT_BUCKETS])
{
	struct rbp_bucket buckets[RBP_WAIT_BUCKETS];

	for (int i = 0; i < RBP_WAIT_BUCKETS; i++) {
		buckets[i] = wait_buckets[i];
		buckets[i].count = counts[i];
	}
	rbp_stat_append(profile, &(struct rbp_stat){ .id = RBP_STAT_PROCESS_GVL_WAIT_HISTOGRAM,
						     .process.pid = pid,
						     .buckets = buckets,
						     .count = RBP_WAIT_BUCKETS });
}

uint64_t rbp_stat_waits(const struct rbp_stat *histogram, enum rbp_wait_bucket bucket)
{
	for (size_t i = 0; i < histogram->count; i++)
		if (strcmp(histogram->buckets[i].bound, wait_buckets[bucket].bound) == 0)
			return histogram->buckets[i].count;
	return 0;
}

void rbp_stats_copy(struct rbp_profile *to, const struct rbp_profile *from)
{
	RBP_STATS_EACH(stat, from)
		rbp_stat_append(to, stat);
}

void rbp_stats_copy_of_processes(struct rbp_profile *to, const struct rbp_profile *from)
{
	RBP_STATS_EACH(stat, from)
		if (stat->process.pid)
			rbp_stat_append(to, stat);
}

void rbp_stats_drop_if(struct rbp_profile *profile, rbp_stat_test *test, void *context)
{
	size_t kept = 0;

	RBP_STATS_EACH(stat, profile)
		if (!test(stat, context))
			profile->stats.list.items[kept++] = *stat;
	profile->stats.list.count = kept;
}

static bool has_id(const struct rbp_stat *stat, void *id)
{
	return stat->id == *(enum rbp_stat_id *)id;
}

void rbp_stats_drop(struct rbp_profile *profile, enum rbp_stat_id id)
{
	rbp_stats_drop_if(profile, has_id, &id);
}

static bool has_topic(const struct rbp_stat *stat, void *topic)
{
	return stat->row->topic == *(enum rbp_topic *)topic;
}

void rbp_stats_drop_topic(struct rbp_profile *profile, enum rbp_topic topic)
{
	rbp_stats_drop_if(profile, has_topic, &topic);
}

void rbp_stats_drop_all(struct rbp_profile *profile)
{
	rbp_stats_clear(&profile->stats);
}

static bool is_of_absent(const struct rbp_stat *stat, void *present)
{
	return stat->process.pid && !rbp_table_find(present, &stat->process);
}

void rbp_stats_drop_absent(struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table present = RBP_PROCESS_SET;

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		struct rbp_process_name name = rbp_process_of(profile, rbp_profile_sample_at(profile, i)->key.labels);

		rbp_table_get(&present, &name, NULL);
		if (rbp_process_is_heap(&name))
			rbp_table_get(&present, &(struct rbp_process_name){ .pid = name.pid }, NULL);
	}
	rbp_stats_drop_if(profile, is_of_absent, &present);
}
