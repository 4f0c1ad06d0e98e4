#include "ui/json/findings.h"

#include "ui/json/parts.h"

#define MAX_GROUPS 20 /* of one culprit */

static const char *name_if(const struct rbp_group *group, enum rbp_group_kind kind)
{
	return group && group->key.kind == kind ? group->name : NULL;
}

/* With a NULL group, no key has a value. */
static void set_group(json_t *object, const struct rbp_group *group)
{
	rbp_json_set_text_or_null(object, "endpoint", name_if(group, RBP_GROUP_ENDPOINT));
	rbp_json_set_text_or_null(object, "thread", name_if(group, RBP_GROUP_THREAD));
	json_object_set_new(object, "outside_actions",
			    json_false()); /* a released key: that time is now its threads' */
}

static json_t *details_json(const struct rbp_finding *finding)
{
	json_t *rows = json_array();

	RBP_VEC_EACH(detail, &finding->details)
		json_array_append_new(rows,
				      json_pack("{ss ss}", "role", rbp_role_names[detail->role], "text", detail->text));
	return rows;
}

static json_t *culprit_json(const struct rbp_culprit *culprit)
{
	json_t *object = rbp_place_json(&culprit->place), *groups = json_array();

	for (size_t i = 0; i < RBP_MIN(culprit->groups.count, MAX_GROUPS); i++) {
		json_t *row = json_object();

		rbp_json_set_integer(row, "ns", culprit->groups.items[i].ns);
		set_group(row, culprit->groups.items[i].group);
		json_array_append_new(groups, row);
	}
	set_group(object, culprit->sole_group);
	rbp_json_set_text_or_null(object, "call", culprit->call);
	rbp_json_set_integer(object, "ns", culprit->ns);
	json_object_set_new(object, "parties", groups);
	return object;
}

static json_t *culprits_json(const struct rbp_profile *profile, const struct rbp_finding *finding)
{
	json_t *rows = json_array();

	RBP_VEC_EACH(culprit, &finding->culprits)
		json_array_append_new(rows, culprit_json(culprit));
	if (finding->memory_culprit)
		json_array_append_new(rows, rbp_memory_site_json(profile, finding->memory_culprit));
	return rows;
}

static json_t *victims_json(const struct rbp_finding *finding)
{
	json_t *rows = json_array();

	RBP_VEC_EACH(victim, &finding->victims) {
		json_t *row = json_object();

		rbp_json_set_integer(row, "lost_ns", victim->ns);
		rbp_json_set_integer(row, "busy_ns", victim->group->busy.total_ns);
		set_group(row, victim->group);
		json_array_append_new(rows, row);
	}
	return rows;
}

static void set_call(json_t *object, const struct rbp_profile *profile, const struct rbp_call *call)
{
	json_object_set_new(object, "dependency", json_string(rbp_dependency_names[call->dependency]));
	rbp_json_set_text_or_null(object, "peer", call->peer ? rbp_profile_text(profile, call->peer) : NULL);
	rbp_json_set_text_or_null(object, "operation",
				  call->operation ? rbp_profile_text(profile, call->operation) : NULL);
	if (call->statement)
		rbp_json_set_text_or_null(object, "statement", rbp_profile_text(profile, call->statement));
}

static json_t *finding_json(const struct rbp_summary *summary, const struct rbp_finding *finding)
{
	RBP_CLEANUP(rbp_free) char *next = rbp_summary_command(summary, finding->arguments);
	json_t *object = json_object();

	json_object_set_new(object, "kind", json_string(rbp_finding_schemas[finding->kind].name));
	rbp_json_set_integer(object, "lost_ns", finding->lost_ns);
	json_object_set_new(object, "title", json_string(finding->title));
	json_object_set_new(object, "details", details_json(finding));
	json_object_set_new(object, "culprits", culprits_json(summary->analysis.profile, finding));
	json_object_set_new(object, "victims", victims_json(finding));
	rbp_json_set_text_or_null(object, "next", next);
	if (finding->site.name)
		json_object_set_new(object, "site", rbp_place_json(&finding->site));
	if (finding->call)
		set_call(object, summary->analysis.profile, finding->call);
	RBP_VEC_EACH(figure, &finding->figures)
		rbp_json_set_integer(object, figure->key, figure->value);
	return object;
}

json_t *rbp_findings_json(const struct rbp_summary *summary)
{
	json_t *rows = json_array();

	RBP_VEC_EACH(finding, &summary->findings)
		json_array_append_new(rows, finding_json(summary, finding));
	return rows;
}
