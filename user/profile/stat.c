#include "profile/stat.h"

#include <string.h>

#include "base/text.h"

/* Of the types that have items. */
static const struct {
	size_t size;
	bool is_list;
} items_of[RBP_DATA_TYPES] = {
	[RBP_DATA_HISTOGRAM] = { .size = sizeof(struct rbp_bucket), .is_list = true },
	[RBP_DATA_INTERVALS] = { .size = sizeof(struct rbp_interval), .is_list = true },
	[RBP_DATA_PART_PROCESSES] = { .size = sizeof(uint64_t), .is_list = true },
	[RBP_DATA_INTERVAL] = { .size = sizeof(struct rbp_interval) },
	[RBP_DATA_PART] = { .size = sizeof(struct rbp_part) },
	[RBP_DATA_CLASS_GROWTH] = { .size = sizeof(struct rbp_growth_amount) },
	[RBP_DATA_COUNTED_IN] = { .size = sizeof(struct rbp_interval) },
	[RBP_DATA_SCOPE_START] = { .size = sizeof(int64_t) },
	[RBP_DATA_AGENT_TIME] = { .size = sizeof(struct rbp_agent_time) },
};

size_t rbp_process_set_instance(struct rbp_process_name *name, const char *text)
{
	size_t length = strspn(text, "0123456789abcdefghijklmnopqrstuvwxyz");

	if (length >= sizeof(name->instance))
		return 0;
	memcpy(name->instance, text, length);
	return length;
}

static const void *keep(struct rbp_stats *stats, const void *bytes, size_t size)
{
	return rbp_pool_at(&stats->storage, rbp_pool_add(&stats->storage, bytes, size))->bytes;
}

static const char *keep_text(struct rbp_stats *stats, const char *text)
{
	static const char empty[] = "";

	if (!*text)
		return empty;
	RBP_CLEANUP(rbp_free) char *valid = rbp_text_utf8(text, strlen(text));

	return keep(stats, valid, strlen(valid));
}

static bool has_own_key(const struct rbp_stat *stat)
{
	return stat->id == RBP_STAT_UNKNOWN || stat->malformed;
}

struct rbp_stat rbp_stat_completed(const struct rbp_stat *stat)
{
	struct rbp_stat copy = *stat;

	copy.row = stat->row ?: &rbp_stat_rows[stat->id];
	copy.key = has_own_key(stat) ? stat->key : copy.row->key;
	copy.text = stat->text ?: "";
	return copy;
}

struct rbp_stat rbp_stats_intern(struct rbp_stats *stats, const struct rbp_stat *stat)
{
	struct rbp_stat copy = rbp_stat_completed(stat);

	if (has_own_key(stat) && stat->key)
		copy.key = keep_text(stats, stat->key);
	copy.text = keep_text(stats, copy.text);
	copy.comment = stat->comment ? keep(stats, stat->comment, strlen(stat->comment)) : NULL;
	if (!items_of[copy.row->type].is_list)
		copy.count = stat->items != NULL;
	copy.items = copy.count ? keep(stats, stat->items, copy.count * items_of[copy.row->type].size) : NULL;
	return copy;
}

void rbp_stats_push(struct rbp_stats *stats, const struct rbp_stat *stat)
{
	RBP_VEC_PUSH(&stats->list, rbp_stats_intern(stats, stat));
}

void rbp_stats_clear(struct rbp_stats *stats)
{
	RBP_VEC_FREE(&stats->list);
	rbp_pool_clear(&stats->storage);
}
