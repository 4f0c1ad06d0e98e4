#include "analysis/tally.h"

#include <string.h>

#include "profile/profile.h"

#define SHARE_KEYS_SIZE offsetof(struct rbp_share, value)

struct rbp_tally rbp_tally_new(void)
{
	return (struct rbp_tally){ .entries = RBP_TABLE(struct rbp_tally_entry, key) };
}

void rbp_tally_clear(struct rbp_tally *tally)
{
	rbp_table_clear(&tally->entries);
}

void rbp_tally_add(struct rbp_tally *tally, const uint32_t key[RBP_ASPECTS], int64_t value)
{
	struct rbp_tally_entry *entry = rbp_table_get(&tally->entries, key, NULL);

	rbp_value_add(&entry->value, value);
}

int64_t rbp_tally_total(const struct rbp_tally *tally)
{
	int64_t total = 0;

	RBP_TABLE_EACH(struct rbp_tally_entry, entry, &tally->entries)
		rbp_value_add(&total, entry->value);
	return total;
}

int64_t rbp_tally_sum(const struct rbp_tally *tally, enum rbp_aspect aspect, uint32_t key)
{
	int64_t sum = 0;

	RBP_TABLE_EACH(struct rbp_tally_entry, entry, &tally->entries)
		if (entry->key[aspect] == key)
			rbp_value_add(&sum, entry->value);
	return sum;
}

struct rbp_tally rbp_tally_where(const struct rbp_tally *tally, enum rbp_aspect aspect, uint32_t key)
{
	struct rbp_tally chosen = rbp_tally_new();

	RBP_TABLE_EACH(struct rbp_tally_entry, entry, &tally->entries)
		if (entry->key[aspect] == key)
			rbp_tally_add(&chosen, entry->key, entry->value);
	return chosen;
}

static int compare_shares(const void *left, const void *right)
{
	const struct rbp_share *a = left, *b = right;

	if (a->value != b->value)
		return a->value < b->value ? 1 : -1;
	return memcmp(a, b, SHARE_KEYS_SIZE);
}

rbp_shares rbp_tally_rank_pairs(const struct rbp_tally *tally, enum rbp_aspect first, enum rbp_aspect second)
{
	RBP_CLEANUP(rbp_table_clear)
	struct rbp_table sums = { .key_size = SHARE_KEYS_SIZE, .entry_size = sizeof(struct rbp_share) };
	rbp_shares shares = { 0 };

	RBP_TABLE_EACH(struct rbp_tally_entry, entry, &tally->entries) {
		struct rbp_share keys = { .key = entry->key[first], .second_key = entry->key[second] };
		struct rbp_share *sum = rbp_table_get(&sums, &keys, NULL);

		rbp_value_add(&sum->value, entry->value);
	}
	RBP_TABLE_EACH(struct rbp_share, sum, &sums)
		RBP_VEC_PUSH(&shares, *sum);
	if (shares.count)
		qsort(shares.items, shares.count, sizeof(*shares.items), compare_shares);
	return shares;
}

rbp_shares rbp_tally_rank(const struct rbp_tally *tally, enum rbp_aspect aspect)
{
	return rbp_tally_rank_pairs(tally, aspect, aspect);
}

void rbp_shares_free(rbp_shares *shares)
{
	RBP_VEC_FREE(shares);
}

struct rbp_share rbp_tally_heaviest(const struct rbp_tally *tally, enum rbp_aspect aspect)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares shares = rbp_tally_rank(tally, aspect);

	return shares.count ? shares.items[0] : (struct rbp_share){ 0 };
}
