#include "analysis/call_lines.h"

#include <math.h>
#include <string.h>

#include "analysis/call_makers.h"
#include "profile/names.h"

struct line_key {
	uint32_t location, dependency, peer, operation;
	uint32_t endpoint; /* or any number but 0, for all of them together */
	uint32_t is_idle;
};

struct line {
	struct line_key key;
	struct rbp_call_line sum;
	int64_t call_ns; /* of the library call that it has */
	bool has_plain_endpoint; /* one that is no stray */
	double counted_requests, counted_calls; /* of its endpoints, and of those requests */
};

/* The calls of one line that have the same library call, statement or endpoint. */
struct share {
	struct share_key {
		uint32_t line, id;
	} key;
	int64_t count, ns;
	double requests; /* about how many made them */
	double counted_calls; /* at most, those of requests that were counted */
};

struct summer {
	const struct rbp_responsible *responsible;
	struct rbp_table lines, library_calls, statements, endpoints;
};

static struct summer summer_new(const struct rbp_responsible *responsible)
{
	return (struct summer){ .responsible = responsible,
				.lines = RBP_TABLE(struct line, key),
				.library_calls = RBP_TABLE(struct share, key),
				.statements = RBP_TABLE(struct share, key),
				.endpoints = RBP_TABLE(struct share, key) };
}

static void summer_clear(struct summer *summer)
{
	rbp_table_clear(&summer->lines);
	rbp_table_clear(&summer->library_calls);
	rbp_table_clear(&summer->statements);
	rbp_table_clear(&summer->endpoints);
}

/* The result is good until the next call. */
static struct share *add_share(struct rbp_table *shares, struct share_key key, const struct rbp_calls_row *row)
{
	struct share *share = rbp_table_get(shares, &key, NULL);

	rbp_value_add(&share->count, row->count);
	rbp_value_add(&share->ns, row->ns);
	if (row->key.repeats)
		share->requests += (double)row->count / row->key.call.batch / row->key.repeats;
	return share;
}

/* The result is good until the next call. */
static struct rbp_call_line *add_row(struct summer *summer, const struct rbp_calls_row *row, uint32_t endpoint_key,
				     bool is_idle, double counted_calls)
{
	const struct rbp_call *call = &row->key.call;
	struct rbp_app_line app_line = rbp_app_line_of(summer->responsible, call->stack);
	struct line_key key = {
		app_line.location, call->dependency, call->peer, call->operation, endpoint_key, is_idle
	};
	bool is_new;
	struct line *line = rbp_table_get(&summer->lines, &key, &is_new);
	uint32_t index = rbp_table_index(&summer->lines, line);
	int64_t call_ns = add_share(&summer->library_calls, (struct share_key){ index, app_line.call }, row)->ns;

	if (is_new)
		line->sum = (struct rbp_call_line){ .dependency = call->dependency,
						    .peer = call->peer,
						    .operation = call->operation,
						    .is_idle = is_idle,
						    .start_ns = INT64_MAX };
	if (is_new || call_ns > line->call_ns) {
		line->sum.line = app_line;
		line->call_ns = call_ns;
	}
	line->sum.quality = RBP_MAX(line->sum.quality, (enum rbp_count_quality)row->key.quality);
	rbp_value_add(&line->sum.count, row->count);
	rbp_value_add(&line->sum.round_trips, row->count / call->batch + (row->count % call->batch != 0));
	rbp_value_add(&line->sum.ns, row->ns);
	if (call->statement)
		add_share(&summer->statements, (struct share_key){ index, call->statement }, row);
	if (row->key.endpoint)
		add_share(&summer->endpoints, (struct share_key){ index, row->key.endpoint }, row)->counted_calls +=
			counted_calls;
	return &line->sum;
}

static struct line *line_at(struct summer *summer, const struct share *share)
{
	return rbp_table_at(&summer->lines, share->key.line);
}

static const struct rbp_call_makers *makers_of(const struct rbp_table *endpoints, const struct share *share)
{
	return endpoints ? rbp_table_find(endpoints, &share->key.id) : NULL;
}

/* What is left of a request that an end of the recording cut off: time without a call, or calls without a name. */
static bool is_stray(const struct summer *summer, const struct rbp_table *endpoints, const struct share *share)
{
	const char *name = rbp_profile_text(summer->responsible->profile, share->key.id);

	return !share->count || (!makers_of(endpoints, share) && strcmp(name, RBP_OTHER_ENDPOINTS) == 0);
}

static void add_requests(struct line *line, const struct rbp_call_makers *makers, const struct share *share)
{
	int64_t requests = rbp_call_makers_nearest(makers, share->requests);
	double counted = (double)makers->counted;

	rbp_value_add(&line->sum.requests, requests);
	line->counted_requests += counted;
	line->counted_calls += fmin((double)share->count * counted / (double)requests, share->counted_calls);
	line->sum.per_request = line->counted_calls / line->counted_requests;
}

/* A line's requests are known only if those of each of its endpoints are. */
static void count_requests(struct summer *summer, const struct rbp_table *endpoints)
{
	RBP_TABLE_EACH(struct share, share, &summer->endpoints)
		line_at(summer, share)->has_plain_endpoint |= !is_stray(summer, endpoints, share);
	RBP_TABLE_EACH(struct share, share, &summer->endpoints) {
		const struct rbp_call_makers *makers = makers_of(endpoints, share);
		struct line *line = line_at(summer, share);

		if (line->has_plain_endpoint && is_stray(summer, endpoints, share))
			continue;
		if (makers && (line->sum.requests || !line->sum.endpoints))
			add_requests(line, makers, share);
		else
			line->sum.requests = 0;
		if (!line->sum.endpoints++)
			line->sum.endpoint = share->key.id;
	}
}

static int statement_order(const void *left, const void *right)
{
	const struct rbp_statement_calls *a = left, *b = right;

	return RBP_COMPARE(b->ns, a->ns) ?: RBP_COMPARE(b->count, a->count) ?: RBP_COMPARE(a->text, b->text);
}

static int text_order(const struct rbp_profile *profile, uint32_t a, uint32_t b)
{
	return strcmp(rbp_profile_text(profile, a), rbp_profile_text(profile, b));
}

static int line_order(const void *left, const void *right, void *profile)
{
	const struct rbp_call_line *a = left, *b = right;
	const int orders[] = { RBP_COMPARE(b->ns, a->ns),
			       RBP_COMPARE(b->count, a->count),
			       RBP_COMPARE(a->dependency, b->dependency),
			       text_order(profile, a->operation, b->operation),
			       text_order(profile, a->endpoint, b->endpoint),
			       text_order(profile, a->peer, b->peer) };

	for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
		if (orders[i])
			return orders[i];
	return RBP_COMPARE(a->line.location, b->line.location);
}

/* `makers` is NULL if no requests are known. */
static rbp_call_lines finish(struct summer *summer, const struct rbp_table *makers)
{
	rbp_call_lines lines = { 0 };

	count_requests(summer, makers);
	RBP_TABLE_EACH(struct share, share, &summer->statements)
		RBP_VEC_PUSH(&line_at(summer, share)->sum.statements, { share->key.id, share->count, share->ns });
	RBP_TABLE_EACH(struct line, line, &summer->lines) {
		RBP_VEC_SORT(&line->sum.statements, statement_order);
		RBP_VEC_PUSH(&lines, line->sum);
	}
	if (lines.count)
		qsort_r(lines.items, lines.count, sizeof(*lines.items), line_order,
			(void *)summer->responsible->profile);
	return lines;
}

rbp_call_lines rbp_call_lines_of(const struct rbp_analysis *analysis, enum rbp_call_grouping grouping)
{
	RBP_CLEANUP(summer_clear) struct summer summer = summer_new(&analysis->responsible);
	RBP_CLEANUP(rbp_table_clear)
	struct rbp_table makers = rbp_call_makers_of(&analysis->calls, &analysis->requests);
	bool is_partial = rbp_calls_are_partial(analysis->profile);
	RBP_CLEANUP(rbp_free) double *counted_calls = rbp_alloc(analysis->calls.count, sizeof(*counted_calls));

	rbp_call_makers_count_calls(&makers, &analysis->calls, counted_calls);
	for (size_t i = 0; i < analysis->calls.count; i++) {
		const struct rbp_calls_row *row = &analysis->calls.items[i];
		uint32_t endpoint_key = grouping == RBP_EACH_ENDPOINT ? row->key.endpoint : row->key.endpoint != 0;
		struct rbp_call_line *line =
			add_row(&summer, row, endpoint_key, analysis->idle_calls[i], counted_calls[i]);

		if (is_partial)
			line->quality = RBP_COUNT_LOWER_BOUND;
	}
	return finish(&summer, is_partial ? NULL : &makers);
}

rbp_call_lines rbp_call_lines_of_kept(const struct rbp_responsible *responsible, const struct rbp_kept_request *request)
{
	RBP_CLEANUP(summer_clear) struct summer summer = summer_new(responsible);

	RBP_VEC_EACH(calls, &request->calls) {
		struct rbp_calls_row row = { .key = { .call = calls->call, .endpoint = request->endpoint },
					     .count = calls->count,
					     .ns = calls->ns };
		struct rbp_call_line *line = add_row(&summer, &row, 0, false, 0);

		line->start_ns = RBP_MIN(line->start_ns, RBP_MAX(calls->start_ns, 0));
	}
	return finish(&summer, NULL);
}

rbp_call_lines rbp_call_lines_take_idle(rbp_call_lines *lines)
{
	rbp_call_lines idle = { 0 };
	size_t left = 0;

	RBP_VEC_EACH(line, lines) {
		if (line->is_idle)
			RBP_VEC_PUSH(&idle, *line);
		else
			lines->items[left++] = *line;
	}
	lines->count = left;
	return idle;
}

void rbp_call_lines_free(rbp_call_lines *lines)
{
	RBP_VEC_EACH(line, lines)
		RBP_VEC_FREE(&line->statements);
	RBP_VEC_FREE(lines);
}

void rbp_call_lines_drop_idle(rbp_call_lines *lines)
{
	rbp_call_lines idle = rbp_call_lines_take_idle(lines);

	rbp_call_lines_free(&idle);
}
