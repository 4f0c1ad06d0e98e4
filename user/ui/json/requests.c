#include "ui/json/requests.h"

#include <math.h>

#include "analysis/wording.h"
#include "ui/json/calls.h"
#include "ui/json/parts.h"

static json_t *endpoint_json(const struct rbp_profile *profile, const struct rbp_endpoint_requests *requests)
{
	json_t *object = json_pack("{ss ss}", "name", rbp_profile_text(profile, requests->name), "kind",
				   rbp_request_noun(requests->kind));

	rbp_json_set_integer(object, "count", requests->count);
	if (requests->quality != RBP_COUNT_EXACT)
		json_object_set_new(object, "count_is", json_string(rbp_count_quality_names[requests->quality]));
	rbp_json_set_integer(object, "total_ns", requests->total_ns);
	rbp_json_set_integer(object, "p50_ns", rbp_requests_percentile(requests, 50));
	rbp_json_set_integer(object, "p99_ns", rbp_requests_percentile(requests, 99));
	rbp_json_set_integer(object, "max_ns", requests->max_ns);
	json_object_set_new(object, "queue_ns", requests->queue_count ? json_integer(requests->queue_ns) : json_null());
	rbp_json_set_integer(object, "queue_count", requests->queue_count);
	json_object_set_new(object, "states", rbp_states_json(requests->state_ns));
	return object;
}

json_t *rbp_requests_json(const struct rbp_analysis *analysis)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table calls = rbp_dependencies_by_endpoint(&analysis->calls);
	bool has_calls = rbp_call_types(analysis->profile) && !rbp_calls_are_partial(analysis->profile);
	json_t *rows = json_array();

	RBP_VEC_EACH(requests, &analysis->requests) {
		json_t *row = endpoint_json(analysis->profile, requests);

		json_object_set_new(row, "dependencies",
				    rbp_dependencies_json(rbp_dependencies_find(&calls, requests->name), has_calls));
		json_array_append_new(rows, row);
	}
	return rows;
}

json_t *rbp_kept_request_json(const struct rbp_profile *profile, const struct rbp_kept_request *request,
			      bool may_lack_calls)
{
	json_t *object = json_object();
	int64_t state_ns[RBP_STATES] = { 0 };
	struct rbp_dependency_totals calls = rbp_dependency_totals_of(request);

	RBP_VEC_EACH(step, &request->steps)
		rbp_value_add(&state_ns[step->state], step->ns);
	rbp_json_set_integer(object, "id", request->id);
	json_object_set_new(object, "endpoint", json_string(rbp_profile_text(profile, request->endpoint)));
	rbp_json_set_integer(object, "pid", request->pid);
	rbp_json_set_integer(object, "start_ns", request->start_ns);
	rbp_json_set_integer(object, "duration_ns", request->duration_ns);
	json_object_set_new(object, "queue_ns", request->queue_ns >= 0 ? json_integer(request->queue_ns) : json_null());
	json_object_set_new(object, "states", rbp_states_json(state_ns));
	json_object_set_new(
		object, "dependencies",
		rbp_dependencies_json(&calls, !may_lack_calls && rbp_type_index(profile, RBP_TYPE_KEPT_CALLS) >= 0));
	if (request->trace_id)
		json_object_set_new(object, "trace_id", json_string(rbp_profile_text(profile, request->trace_id)));
	return object;
}

json_t *rbp_slowest_requests_json(const struct rbp_analysis *analysis)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table calls = rbp_dependencies_by_endpoint(&analysis->calls);
	json_t *rows = json_array();

	RBP_VEC_EACH(request, &analysis->kept)
		if (request->is_slowest)
			json_array_append_new(rows,
					      rbp_kept_request_json(analysis->profile, request,
								    rbp_kept_calls_may_be_missing(&calls, request)));
	return rows;
}

static json_t *integer_or_null(int64_t value)
{
	return value ? json_integer(value) : json_null();
}

static json_t *capacity_json(const struct rbp_capacity *capacity)
{
	static const char *const limit_names[RBP_LIMITS] = {
		[RBP_LIMIT_WORKERS] = "workers",
		[RBP_LIMIT_GVL] = "gvl",
		[RBP_LIMIT_CORES] = "cores",
		[RBP_LIMIT_LOCK] = "lock",
	};
	const struct rbp_workers *workers = &capacity->workers;
	json_t *object =
		json_pack("{ss ss}", "server", workers->server->name, "kind", rbp_request_noun(workers->server->kind));

	rbp_json_set_integer(object, "threads", workers->threads);
	rbp_json_set_integer(object, "processes", workers->processes);
	rbp_json_set_integer(object, "percent_in_use", llround(rbp_percent_in_use(workers)));
	rbp_json_set_integer(object, "total_ns", workers->lifetime_ns);
	rbp_json_set_integer(object, "busy_ns", workers->busy.total_ns);
	json_object_set_new(object, "states", rbp_states_json(workers->busy.ns));
	rbp_json_set_text_or_null(object, "limit", limit_names[capacity->limit]);
	json_object_set_new(object, "wanted_threads", integer_or_null(capacity->wanted_threads));
	json_object_set_new(object, "wanted_processes", integer_or_null(capacity->wanted_processes));
	json_object_set_new(object, "advice", json_string(capacity->advice));
	return object;
}

json_t *rbp_capacities_json(const struct rbp_analysis *analysis)
{
	json_t *rows = json_array();

	RBP_VEC_EACH(capacity, &analysis->capacities)
		json_array_append_new(rows, capacity_json(capacity));
	return rows;
}
