#include "analysis/call_makers.h"

#include <math.h>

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

int64_t rbp_call_makers_nearest(const struct rbp_call_makers *makers, double estimate)
{
	if (estimate >= (double)makers->seen)
		return makers->seen;
	return estimate > (double)makers->counted ? llround(estimate) : makers->counted;
}
