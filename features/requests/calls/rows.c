#include "features/requests/calls/rows.h"

#include "features/requests/calls/sqlite.h"
#include "profile/names.h"
#include "profile/requests.h"

#define MAX_ROWS 65536 /* of all processes */

struct row {
	struct row_key {
		struct rbp_calls_key calls; /* without its endpoint, which a root span may yet name */
		struct rbp_request_names names;
	} key;
	struct amount amount;
};

void rbp_amount_add(struct amount *to, const struct amount *amount)
{
	rbp_value_add(&to->count, amount->count);
	for (int state = 0; state < RBP_STATES; state++)
		rbp_value_add(&to->ns[state], amount->ns[state]);
}

int64_t rbp_amount_ns(const struct amount *amount)
{
	int64_t ns = 0;

	for (int state = 0; state < RBP_STATES; state++)
		rbp_value_add(&ns, amount->ns[state]);
	return ns;
}

void rbp_call_rows_init(struct rbp_calls *calls)
{
	calls->rows = RBP_TABLE(struct row, key);
	calls->unsaved = RBP_TABLE(struct row, key);
}

/* Past the limit, calls keep only their dependency and their endpoint, of which there are few. */
static struct row *row_for(struct rbp_calls *calls, struct row_key key)
{
	struct row *row = rbp_table_find(&calls->rows, &key);

	if (row)
		return row;
	if (take_place(calls, SHARED_ROWS, MAX_ROWS, calls->rows.count))
		return rbp_table_get(&calls->rows, &key, NULL);
	bool is_new;

	key.calls = (struct rbp_calls_key){ .call = { .stack = rbp_profile_push_name(profile_of(calls), 0,
										     RBP_FRAME_OTHER_CALLS),
						      .dependency = key.calls.call.dependency },
					    .quality = key.calls.quality };
	row = rbp_table_get(&calls->rows, &key, &is_new);
	calls->all->used[SHARED_ROWS] += is_new;
	return row;
}

void rbp_call_rows_add(struct rbp_calls *calls, struct like_calls *like, struct rbp_call_owner owner)
{
	struct amount news = { .count = like->all.count - like->counted.count };
	int64_t round_trips = RBP_MAX(like->all.count / RBP_MAX(like->call.batch, 1), 1);

	for (int state = 0; state < RBP_STATES; state++)
		news.ns[state] = like->all.ns[state] - like->counted.ns[state];
	like->counted = like->all;
	if (!news.count && !rbp_amount_ns(&news))
		return;
	struct row *row = row_for(
		calls,
		(struct row_key){ .calls = { .call = like->call,
					     .thread_name = owner.thread_name,
					     .repeats = owner.names.own ? rbp_call_repeats(like->round_trips) : 0,
					     .quality = like->is_estimate ? RBP_COUNT_ESTIMATE : RBP_COUNT_EXACT,
					     .each_ns = rbp_call_length(rbp_amount_ns(&like->all) / round_trips) },
				  .names = owner.names });

	rbp_amount_add(&row->amount, &news);
	if (rbp_engine_unsaved(calls->engine)->sheet)
		rbp_amount_add(&((struct row *)rbp_table_get(&calls->unsaved, &row->key, NULL))->amount, &news);
}

static void write_rows(const struct rbp_calls *calls, const struct rbp_table *rows, struct rbp_profile *to)
{
	RBP_TABLE_EACH(struct row, row, rows) {
		struct rbp_calls_row written = { .key = row->key.calls,
						 .pid = calls->target->pid,
						 .count = row->amount.count };

		written.key.endpoint = rbp_roots_endpoint(calls->all->roots, calls->target->family, row->key.names);
		if (written.key.call.dependency == RBP_SQLITE && rbp_sqlite_unseen(calls))
			written.key.quality = RBP_COUNT_LOWER_BOUND;
		memcpy(written.state_ns, row->amount.ns, sizeof(written.state_ns));
		rbp_calls_write(to, profile_of(calls), &written);
	}
}

static void clear_period(struct rbp_calls *calls)
{
	calls->all->used[SHARED_ROWS] -= calls->rows.count;
	rbp_table_clear(&calls->rows);
}

void rbp_call_rows_flush(struct rbp_calls *calls)
{
	write_rows(calls, &calls->rows, profile_of(calls));
	clear_period(calls);
}

void rbp_call_rows_checkpoint(struct rbp_calls *calls)
{
	write_rows(calls, &calls->unsaved, rbp_engine_unsaved(calls->engine)->sheet);
	rbp_table_clear(&calls->unsaved);
}

void rbp_call_rows_clear(struct rbp_calls *calls)
{
	clear_period(calls);
	rbp_table_clear(&calls->unsaved);
}
