#include "analysis/call_makers.h"

#include <math.h>
#include <string.h>

/* Of `repeats`: see rbp_call_repeats(). */
#define MOST_EXACT_REPEATS 16
#define REPEATS_ERROR 0.07

/* Calls that their request made just once: there were as many requests as there are of these. */
struct lone_calls {
	struct lone_key {
		struct rbp_call call;
		uint32_t endpoint;
	} key;
	int64_t round_trips;
};

struct rbp_table rbp_call_makers_of(const rbp_calls_rows *calls, const rbp_requests *requests)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table lone = RBP_TABLE(struct lone_calls, key);
	struct rbp_table table = RBP_TABLE(struct rbp_call_makers, endpoint);

	RBP_VEC_EACH(endpoint, requests) {
		if (endpoint->quality == RBP_COUNT_LOWER_BOUND)
			continue;
		struct rbp_call_makers *makers = rbp_table_get(&table, &endpoint->name, NULL);

		makers->counted = makers->seen = endpoint->count;
	}
	RBP_VEC_EACH(row, calls) {
		struct rbp_call_makers *makers = rbp_table_find(&table, &row->key.endpoint);

		if (!makers || row->key.repeats != 1 || row->key.quality == RBP_COUNT_ESTIMATE)
			continue;
		struct lone_calls *own =
			rbp_table_get(&lone, &(struct lone_key){ row->key.call, row->key.endpoint }, NULL);

		rbp_value_add(&own->round_trips, row->count / row->key.call.batch);
		makers->seen = RBP_MAX(makers->seen, own->round_trips);
	}
	return table;
}

static int call_order(const struct rbp_calls_key *a, const struct rbp_calls_key *b)
{
	return RBP_COMPARE(a->endpoint, b->endpoint) ?: memcmp(&a->call, &b->call, sizeof(a->call));
}

static int most_repeats_first(const void *left, const void *right)
{
	const struct rbp_calls_row *a = *(const struct rbp_calls_row *const *)left;
	const struct rbp_calls_row *b = *(const struct rbp_calls_row *const *)right;

	return call_order(&a->key, &b->key) ?: RBP_COMPARE(b->key.repeats, a->key.repeats);
}

/* 0 if it does not tell. */
static double least_requests_of(const struct rbp_calls_row *row)
{
	if (!row->key.repeats || row->count <= 0 || row->key.quality == RBP_COUNT_ESTIMATE)
		return 0;
	double repeats = row->key.repeats * (row->key.repeats > MOST_EXACT_REPEATS ? 1 + REPEATS_ERROR : 1);

	return (double)row->count / row->key.call.batch / repeats;
}

/* If more requests made a call than were counted, those that made it least often are taken to have been cut off. */
void rbp_call_makers_count_calls(struct rbp_table *table, const rbp_calls_rows *calls, double *row_calls)
{
	RBP_VEC(const struct rbp_calls_row *) rows = { 0 };
	double left = 0;

	RBP_VEC_EACH(row, calls)
		if (rbp_table_find(table, &row->key.endpoint))
			RBP_VEC_PUSH(&rows, row);
	RBP_VEC_SORT(&rows, most_repeats_first);
	for (size_t i = 0; i < rows.count; i++) {
		const struct rbp_calls_row *row = rows.items[i];
		struct rbp_call_makers *makers = rbp_table_find(table, &row->key.endpoint);
		double requests = least_requests_of(row);

		if (!i || call_order(&rows.items[i - 1]->key, &row->key))
			left = (double)makers->counted;
		double own = (double)row->count * (requests > left ? left / requests : 1);

		left = fmax(left - requests, 0);
		makers->calls += own;
		if (row_calls)
			row_calls[row - calls->items] = own;
	}
	RBP_VEC_FREE(&rows);
}

int64_t rbp_call_makers_nearest(const struct rbp_call_makers *makers, double estimate)
{
	if (estimate >= (double)makers->seen)
		return makers->seen;
	return estimate > (double)makers->counted ? llround(estimate) : makers->counted;
}
