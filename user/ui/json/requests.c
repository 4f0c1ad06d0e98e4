#include "ui/json/requests.h"

#include "ui/json/parts.h"

static const char *const kind_names[RBP_REQUEST_KINDS] = {
	[RBP_WEB_REQUEST] = "request",
	[RBP_JOB] = "job",
	[RBP_CALL] = "call",
};

static json_t *endpoint_json(const struct rbp_profile *profile, const struct rbp_endpoint_requests *requests)
{
	json_t *object = json_pack("{ss ss}", "name", rbp_profile_text(profile, requests->name), "kind",
				   kind_names[requests->kind]);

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
	json_t *rows = json_array();

	RBP_VEC_EACH(requests, &analysis->requests)
		json_array_append_new(rows, endpoint_json(analysis->profile, requests));
	return rows;
}

json_t *rbp_kept_request_json(const struct rbp_profile *profile, const struct rbp_kept_request *request)
{
	json_t *object = json_object();
	int64_t state_ns[RBP_STATES] = { 0 };

	RBP_VEC_EACH(step, &request->steps)
		rbp_value_add(&state_ns[step->state], step->ns);
	rbp_json_set_integer(object, "id", request->id);
	json_object_set_new(object, "endpoint", json_string(rbp_profile_text(profile, request->endpoint)));
	rbp_json_set_integer(object, "pid", request->pid);
	rbp_json_set_integer(object, "start_ns", request->start_ns);
	rbp_json_set_integer(object, "duration_ns", request->duration_ns);
	json_object_set_new(object, "queue_ns", request->queue_ns >= 0 ? json_integer(request->queue_ns) : json_null());
	json_object_set_new(object, "states", rbp_states_json(state_ns));
	if (request->trace_id)
		json_object_set_new(object, "trace_id", json_string(rbp_profile_text(profile, request->trace_id)));
	return object;
}

json_t *rbp_slowest_requests_json(const struct rbp_analysis *analysis)
{
	json_t *rows = json_array();

	RBP_VEC_EACH(request, &analysis->kept)
		if (request->is_slowest)
			json_array_append_new(rows, rbp_kept_request_json(analysis->profile, request));
	return rows;
}
