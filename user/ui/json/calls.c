#include "ui/json/calls.h"

#include "ui/json/parts.h"

static json_t *amount_json(int64_t count, int64_t ns)
{
	return json_pack("{sI sI}", "count", (json_int_t)count, "ns", (json_int_t)ns);
}

static void set_statements(json_t *object, const struct rbp_profile *profile, const struct rbp_call_line *line)
{
	json_t *rows = json_array();

	RBP_VEC_EACH(statement, &line->statements) {
		json_t *row = json_pack("{ss}", "text", rbp_profile_text(profile, statement->text));

		json_object_update_new(row, amount_json(statement->count, statement->ns));
		json_array_append_new(rows, row);
	}
	rbp_json_set_text_or_null(object, "statement",
				  line->statements.count ? rbp_profile_text(profile, line->statements.items[0].text)
							 : NULL);
	json_object_set_new(object, "statements", rows);
}

static json_t *line_json(const struct rbp_profile *profile, const struct rbp_call_line *line)
{
	json_t *object = json_pack("{ss}", "dependency", rbp_dependency_names[line->dependency]);
	struct rbp_place place = rbp_place_of(profile, line->line.location);

	rbp_json_set_text_or_null(object, "peer", rbp_profile_text(profile, line->peer));
	rbp_json_set_text_or_null(object, "operation", rbp_profile_text(profile, line->operation));
	rbp_json_set_text_or_null(object, "endpoint", rbp_profile_text(profile, line->endpoint));
	json_object_set_new(object, "place",
			    rbp_app_line_is_known(profile, line->line) ? rbp_place_json(&place) : json_null());
	rbp_json_set_text_or_null(object, "call", rbp_app_line_call(profile, line->line));
	json_object_update_new(object, amount_json(line->count, line->ns));
	if (line->quality != RBP_COUNT_EXACT)
		json_object_set_new(object, "count_is", json_string(rbp_count_quality_names[line->quality]));
	rbp_json_set_integer(object, "round_trips", line->round_trips);
	set_statements(object, profile, line);
	return object;
}

json_t *rbp_calls_json(const struct rbp_analysis *analysis)
{
	RBP_CLEANUP(rbp_call_lines_free) rbp_call_lines lines = rbp_call_lines_of(analysis, RBP_EACH_ENDPOINT);
	json_t *rows = json_array();

	RBP_VEC_EACH(line, &lines) {
		json_t *row = line_json(analysis->profile, line);

		json_object_set_new(row, "requests", line->requests ? json_integer(line->requests) : json_null());
		json_object_set_new(row, "idle", json_boolean(line->is_idle));
		json_array_append_new(rows, row);
	}
	return rows;
}

json_t *rbp_kept_calls_json(const struct rbp_profile *profile, const rbp_call_lines *lines)
{
	json_t *rows = json_array();

	RBP_VEC_EACH(line, lines) {
		json_t *row = line_json(profile, line);

		rbp_json_set_integer(row, "start_ns", line->start_ns);
		json_array_append_new(rows, row);
	}
	return rows;
}

json_t *rbp_dependencies_json(const struct rbp_dependency_totals *totals, bool is_known)
{
	if (!is_known)
		return json_null();
	json_t *object = json_object();

	for (enum rbp_dependency dependency = 0; dependency < RBP_DEPENDENCIES; dependency++)
		if (totals->count[dependency] || totals->ns[dependency])
			json_object_set_new(object, rbp_dependency_names[dependency],
					    amount_json(totals->count[dependency], totals->ns[dependency]));
	return object;
}
