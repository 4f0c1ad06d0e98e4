#include "analysis/endpoint_rows.h"

static int by_time(const void *left, const void *right)
{
	const struct rbp_endpoint_row *a = left, *b = right;

	return RBP_COMPARE(b->most_ns, a->most_ns) ?: RBP_COMPARE(a->name, b->name);
}

rbp_endpoint_rows rbp_endpoint_rows_of(const struct rbp_analysis *analysis)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table by_name = RBP_TABLE(struct rbp_endpoint_row, name);
	rbp_endpoint_rows rows = { 0 };

	RBP_VEC_EACH(requests, &analysis->requests) {
		struct rbp_endpoint_row *row = rbp_table_get(&by_name, &requests->name, NULL);

		row->requests = requests;
		rbp_state_times_add_all(&row->time, requests->state_ns);
		row->most_ns = row->time.total_ns;
	}
	RBP_TABLE_EACH(struct rbp_group, group, &analysis->breakdown.groups) {
		if (group->key.kind != RBP_GROUP_ENDPOINT || group->busy.total_ns <= 0)
			continue;
		struct rbp_endpoint_row *row = rbp_table_get(&by_name, &group->key.name, NULL);

		if (!row->requests)
			row->time = group->busy;
		row->most_ns = RBP_MAX(row->most_ns, group->busy.total_ns);
	}
	RBP_TABLE_EACH(struct rbp_endpoint_row, row, &by_name)
		RBP_VEC_PUSH(&rows, *row);
	RBP_VEC_SORT(&rows, by_time);
	return rows;
}

void rbp_endpoint_rows_free(rbp_endpoint_rows *rows)
{
	RBP_VEC_FREE(rows);
}
