#include "ui/story_json.h"

#include "profile/states.h"
#include "ui/json/calls.h"
#include "ui/json/parts.h"
#include "ui/json/requests.h"

static json_t *line_json(const struct rbp_profile *profile, struct rbp_app_line line, enum rbp_state state, int64_t ns)
{
	struct rbp_place place = rbp_place_of(profile, line.location);

	return json_pack("{sI ss ss ss si ss?}", "ns", (json_int_t)ns, "state", rbp_state_names[state], "method",
			 place.name, "file", place.file, "line", place.line, "call", rbp_app_line_call(profile, line));
}

static void set_dependency(json_t *object, enum rbp_dependency dependency)
{
	rbp_json_set_text_or_null(object, "dependency",
				  dependency == RBP_NO_DEPENDENCY ? NULL : rbp_dependency_names[dependency]);
}

static json_t *part_json(const struct rbp_profile *profile, const struct rbp_phase_part *part)
{
	json_t *object = line_json(profile, part->line, part->state, part->ns);

	set_dependency(object, part->dependency);
	return object;
}

static json_t *holder_json(const struct rbp_profile *profile, const struct rbp_phase_holder *holder)
{
	json_t *object = line_json(profile, holder->key.line, holder->key.state, holder->ns);

	rbp_json_set_text_or_null(object, "endpoint", rbp_profile_text(profile, holder->key.endpoint));
	rbp_json_set_text_or_null(object, "thread", rbp_profile_text(profile, holder->key.thread_name));
	return object;
}

static json_t *phase_json(const struct rbp_profile *profile, const struct rbp_phase *phase)
{
	json_t *object = json_pack("{sI}", "start_ns", (json_int_t)phase->start_ns);
	json_t *holders = json_array(), *parts = json_array();

	json_object_update_new(object, line_json(profile, phase->line, phase->state, phase->ns));
	set_dependency(object, phase->dependency);
	rbp_json_set_integer(object, "samples", (int64_t)phase->samples);
	RBP_VEC_EACH(holder, &phase->holders)
		json_array_append_new(holders, holder_json(profile, holder));
	RBP_VEC_EACH(part, &phase->parts)
		json_array_append_new(parts, part_json(profile, part));
	json_object_set_new(object, "holders", holders);
	json_object_set_new(object, "parts", parts);
	return object;
}

static json_t *story_json(const struct rbp_profile *profile, const struct rbp_chosen_request *request)
{
	json_t *object = rbp_kept_request_json(profile, request->kept, request->may_lack_calls), *steps = json_array();

	json_object_set_new(object, "median_ns",
			    request->peers ? json_integer(rbp_requests_percentile(request->peers, 50)) : json_null());
	rbp_json_set_integer(object, "samples", (int64_t)request->phases.samples);
	rbp_json_set_integer(object, "stackless_ns", request->phases.stackless_ns);
	RBP_VEC_EACH(phase, &request->phases.list)
		json_array_append_new(steps, phase_json(profile, phase));
	json_object_set_new(object, "steps", steps);
	json_object_set_new(object, "calls", rbp_kept_calls_json(profile, &request->calls));
	return object;
}

static json_t *list_json(const struct rbp_chosen_requests *chosen)
{
	json_t *rows = json_array();

	RBP_VEC_EACH(request, &chosen->list) {
		const struct rbp_phase *longest = rbp_longest_phase(&request->phases);
		json_t *row = rbp_kept_request_json(chosen->profile, request->kept, request->may_lack_calls);

		json_object_set_new(row, "largest_step", longest ? phase_json(chosen->profile, longest) : json_null());
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *count_json(const struct rbp_chosen_requests *chosen)
{
	json_t *object = json_object();

	rbp_json_set_integer(object, "ns", chosen->choice.slower_than_ns);
	rbp_json_set_integer(object, "count", chosen->slow_count);
	if (chosen->slow_quality != RBP_COUNT_EXACT)
		json_object_set_new(object, "count_is", json_string(rbp_count_quality_names[chosen->slow_quality]));
	rbp_json_set_integer(object, "kept", (int64_t)chosen->list.count);
	return object;
}

json_t *rbp_chosen_requests_json(const struct rbp_chosen_requests *chosen)
{
	if (chosen->choice.by_id)
		return json_pack("{so}", "request", story_json(chosen->profile, &chosen->list.items[0]));
	return json_pack("{so so}", "slowest_requests", list_json(chosen), "slower_than", count_json(chosen));
}
