/* Temporary: the typed calls over the comments' text, until every user has moved to them. */
#include <string.h>

#include "format/comments.h"
#include "profile/class_growth.h"
#include "profile/comments.h"
#include "profile/copy.h"
#include "profile/gains.h"
#include "profile/heaps.h"
#include "profile/periods.h"
#include "profile/statistics.h"

const struct rbp_stats *rbp_stats_of(const struct rbp_profile *constant)
{
	struct rbp_profile *profile = (struct rbp_profile *)constant;
	uint64_t hash = profile->comments.count
				? rbp_hash(profile->comments.items, profile->comments.count * sizeof(uint32_t))
				: 0;

	if (hash != profile->stats_hash) {
		profile->stats.list.count = 0;
		RBP_VEC_EACH(comment, &profile->comments)
			rbp_comment_read(&profile->stats, rbp_profile_text(profile, *comment));
		profile->stats_hash = hash;
	}
	return &profile->stats;
}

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
	const struct rbp_stats *stats = after ? &profile->stats : rbp_stats_of(profile);

	for (size_t i = after ? after - stats->list.items + 1 : 0; i < stats->list.count; i++)
		if (stats->list.items[i].id == id && !stats->list.items[i].malformed)
			return &stats->list.items[i];
	return NULL;
}

static uint32_t spell(struct rbp_profile *profile, const struct rbp_stat *stat)
{
	RBP_CLEANUP(rbp_stats_clear) struct rbp_stats scratch = { 0 };
	struct rbp_stat whole = rbp_stats_intern(&scratch, stat);
	RBP_CLEANUP(rbp_free) char *text = rbp_comment_of(&whole);

	return rbp_profile_string(profile, text);
}

void rbp_stat_append(struct rbp_profile *profile, const struct rbp_stat *stat)
{
	RBP_VEC_PUSH(&profile->comments, spell(profile, stat));
}

static void set(struct rbp_profile *profile, const struct rbp_stat *stat)
{
	RBP_VEC_EACH(comment, &profile->comments) {
		if (rbp_comment_value(rbp_profile_text(profile, *comment), rbp_stat_rows[stat->id].key)) {
			*comment = spell(profile, stat);
			return;
		}
	}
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
	rbp_comments_count(profile, rbp_stat_rows[id].key, count);
}

void rbp_stat_put(struct rbp_profile *profile, int64_t pid, enum rbp_stat_id id, uint64_t number)
{
	rbp_stat_append(profile, &(struct rbp_stat){ .id = id, .process.pid = pid, .number = number });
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
	rbp_profile_copy_comments(to, from);
}

void rbp_stats_copy_of_processes(struct rbp_profile *to, const struct rbp_profile *from)
{
	RBP_VEC_EACH(comment, &from->comments)
		if (rbp_starts_with(rbp_profile_text(from, *comment), "#process."))
			rbp_profile_comment(to, "%s", rbp_profile_text(from, *comment));
}

void rbp_stats_drop_all(struct rbp_profile *profile)
{
	profile->comments.count = 0;
}

void rbp_stats_drop_absent(struct rbp_profile *profile)
{
	rbp_comments_drop_absent(profile);
}

void rbp_stats_combine(struct rbp_profile *profile)
{
	rbp_comments_combine(profile);
}

static bool is_of_growth(const char *comment)
{
	struct rbp_process_name name;
	const char *statistic = rbp_process_statistic(comment, &name);

	return statistic && rbp_gains_take(statistic);
}

void rbp_stats_add_period(struct rbp_profile *to, const struct rbp_profile *next)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *empty = rbp_profile_new();
	RBP_CLEANUP(rbp_roster_clear) struct rbp_roster nobody = rbp_roster_new(empty);
	RBP_CLEANUP(rbp_gains_clear) struct rbp_gains gains = rbp_gains_new();

	rbp_gains_add(&gains, &nobody, to);
	rbp_gains_add(&gains, &nobody, next);
	rbp_comments_drop(to, rbp_comment_is_of_count);
	rbp_profile_copy_comments(to, next);
	rbp_comments_drop(to, is_of_growth);
	rbp_comments_combine(to);
	rbp_gains_finish(&gains, to);
}

bool rbp_class_growth_of(const struct rbp_stat *stat, struct rbp_class_growth *growth)
{
	if (stat->row->type != RBP_DATA_CLASS_GROWTH || stat->malformed)
		return false;
	*growth = (struct rbp_class_growth){ .class_name = stat->text,
					     .objects = stat->growth->objects,
					     .bytes = stat->growth->bytes };
	return stat->id == RBP_STAT_PROCESS_HEAP_CHANGE || growth->objects > 0;
}

void rbp_class_growth_write(struct rbp_profile *profile, const struct rbp_process_name *process,
			    struct rbp_class_growth *classes, size_t count, int64_t unlisted_loss)
{
	rbp_gains_write(profile, process, (struct rbp_gain *)classes, count, unlisted_loss);
}
