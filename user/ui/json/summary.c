#include "ui/json/summary.h"

#include "analysis/sections/groups.h"
#include "analysis/sections/hot_methods.h"
#include "analysis/sections/recording.h"
#include "analysis/sections/waits.h"
#include "ui/json/calls.h"
#include "ui/json/findings.h"
#include "ui/json/parts.h"
#include "ui/json/requests.h"

#define FORMAT 1

static void add_heading(json_t *root, const struct rbp_summary *summary)
{
	rbp_json_set_integer(root, "format", FORMAT);
	rbp_json_set_integer(root, "start_ns", summary->analysis.profile->start_ns);
	rbp_json_set_integer(root, "duration_ns", summary->analysis.profile->duration_ns);
	rbp_json_set_text_or_null(root, "filter", summary->analysis.filter);
}

static json_t *recording_json(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_recording_figures_clear)
	struct rbp_recording_figures figures = rbp_recording_figures_of(profile);
	json_t *object = json_object(), *rubies = json_array();

	RBP_VEC_EACH(version, &figures.rubies)
		json_array_append_new(rubies, json_string(*version));
	json_object_set_new(object, "rubies", rubies);
	rbp_json_set_integer(object, "processes", figures.processes);
	rbp_json_set_integer(object, "frequency_hz", figures.frequency_hz);
	rbp_json_set_integer(object, "lowest_frequency_hz", figures.lowest_frequency_hz);
	rbp_json_set_integer(object, "ticks", figures.ticks);
	rbp_json_set_integer(object, "lost_records", figures.lost_records);
	rbp_json_set_integer(object, "truncated_stacks", figures.truncated_stacks);
	rbp_json_set_integer(object, "unknown_frames", figures.unknown_frames);
	rbp_json_set_integer(object, "frames", figures.frames);
	rbp_json_set_integer(object, "self_cpu_ns", figures.self_cpu_ns);
	rbp_json_set_integer(object, "bpf_ns", figures.bpf_ns);
	rbp_json_set_integer(object, "max_rss_bytes", figures.max_rss_bytes);
	rbp_json_set_integer(object, "map_bytes", figures.map_bytes);
	rbp_json_set_integer(object, "unknown_endpoints", figures.unknown_endpoints);
	rbp_json_set_integer(object, "unknown_spans", figures.unknown_spans);
	return object;
}

static void add_recording(json_t *root, const struct rbp_summary *summary)
{
	const struct rbp_analysis *analysis = &summary->analysis;

	json_object_set_new(root, "recording", analysis->by_rbperf ? recording_json(analysis->profile) : json_null());
}

static void add_requests(json_t *root, const struct rbp_summary *summary)
{
	json_object_set_new(root, "requests", rbp_requests_json(&summary->analysis));
	json_object_set_new(root, "slowest_requests", rbp_slowest_requests_json(&summary->analysis));
	json_object_set_new(root, "calls", rbp_calls_json(&summary->analysis));
	json_object_set_new(root, "capacity", rbp_capacities_json(&summary->analysis));
}

static json_t *threads_json(const struct rbp_breakdown *breakdown)
{
	json_t *object = json_object();

	rbp_json_set_integer(object, "count", breakdown->threads);
	rbp_json_set_integer(object, "idle_count", breakdown->idle_threads);
	rbp_json_set_integer(object, "busy_ns", breakdown->busy.total_ns);
	rbp_json_set_integer(object, "idle_ns", breakdown->idle.total_ns);
	json_object_set_new(object, "states", rbp_states_json(breakdown->busy.ns));
	json_object_set_new(object, "idle_states", rbp_states_json(breakdown->idle.ns));
	return object;
}

static void add_threads(json_t *root, const struct rbp_summary *summary)
{
	const struct rbp_breakdown *breakdown = &summary->analysis.breakdown;

	json_object_set_new(root, "threads",
			    rbp_breakdown_has_states(breakdown) ? threads_json(breakdown) : json_null());
}

static json_t *group_json(const struct rbp_group *group)
{
	json_t *object = json_object();

	if (group->key.kind != RBP_GROUP_STACKLESS)
		json_object_set_new(object, "name", json_string(group->name));
	rbp_json_set_integer(object, "busy_ns", group->busy.total_ns);
	json_object_set_new(object, "states", rbp_states_json(group->busy.ns));
	return object;
}

static json_t *groups_json(const rbp_group_list *groups)
{
	json_t *rows = json_array();

	RBP_VEC_EACH(group, groups)
		json_array_append_new(rows, group_json(*group));
	return rows;
}

static void add_groups(json_t *root, const struct rbp_summary *summary)
{
	RBP_CLEANUP(rbp_busy_groups_clear)
	struct rbp_busy_groups groups = rbp_busy_groups_of(&summary->analysis.breakdown);

	json_object_set_new(root, "endpoints", groups_json(&groups.endpoints));
	json_object_set_new(root, "other_threads", groups_json(&groups.threads));
	json_object_set_new(root, "stackless", groups.stackless ? group_json(groups.stackless) : json_null());
}

static void add_waits(json_t *root, const struct rbp_summary *summary)
{
	RBP_CLEANUP(rbp_wait_sites_free) rbp_wait_sites sites = rbp_wait_sites_of(summary);
	json_t *rows = json_array();

	RBP_VEC_EACH(site, &sites) {
		json_t *row = rbp_place_json(&site->place);

		json_object_set_new(row, "state", json_string(rbp_state_names[site->state]));
		rbp_json_set_integer(row, "ns", site->ns);
		json_array_append_new(rows, row);
	}
	json_object_set_new(root, "waits", rows);
}

static json_t *method_json(const struct rbp_hot_method *method)
{
	json_t *object = rbp_place_json(&method->place), *caller = json_null();

	if (method->self_under_caller) {
		caller = rbp_place_json(&method->caller);
		rbp_json_set_integer(caller, "self", method->self_under_caller);
	}
	rbp_json_set_integer(object, "self", method->self);
	rbp_json_set_integer(object, "total", method->total);
	json_object_set_new(object, "caller", caller);
	return object;
}

static void add_methods(json_t *root, const struct rbp_summary *summary)
{
	RBP_CLEANUP(rbp_hot_methods_clear) struct rbp_hot_methods methods = rbp_hot_methods_of(summary);
	json_t *object = json_pack("{ss ss}", "type", summary->type_name, "unit", summary->unit), *rows = json_array();

	RBP_VEC_EACH(method, &methods.rows)
		json_array_append_new(rows, method_json(method));
	rbp_json_set_integer(object, "total", methods.total);
	json_object_set_new(object, "rows", rows);
	json_object_set_new(root, "methods", object);
}

static json_t *sites_json(const struct rbp_summary *summary, const rbp_memory_sites *sites)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < rbp_summary_rows(summary, sites->count); i++)
		json_array_append_new(rows, rbp_memory_site_json(summary->analysis.profile, &sites->items[i]));
	return rows;
}

static json_t *classes_json(const struct rbp_summary *summary, const rbp_memory_classes *classes)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < rbp_summary_rows(summary, classes->count); i++) {
		json_t *row = json_pack("{ss}", "name", classes->items[i].name);

		rbp_json_set_integer(row, "objects", classes->items[i].objects);
		rbp_json_set_integer(row, "bytes", classes->items[i].bytes);
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *totals_json(const struct rbp_summary *summary, const struct rbp_memory_totals *totals)
{
	json_t *object = json_object();

	rbp_json_set_integer(object, "objects", totals->objects);
	rbp_json_set_integer(object, "bytes", totals->bytes);
	json_object_set_new(object, "sites", sites_json(summary, &totals->sites));
	json_object_set_new(object, "classes", classes_json(summary, &totals->classes));
	return object;
}

static json_t *memory_json(const struct rbp_summary *summary, const struct rbp_memory *memory)
{
	const struct rbp_growth *growth = &memory->growth;
	json_t *object = json_object();

	json_object_set_new(object, "allocated",
			    memory->has_allocated ? totals_json(summary, &memory->allocated) : json_null());
	json_object_set_new(object, "live", memory->has_live ? totals_json(summary, &memory->live) : json_null());
	json_object_set_new(object, "growing", sites_json(summary, &growth->sites));
	json_object_set_new(object, "too_few_collections", json_boolean(growth->too_few_collections));
	json_object_set_new(object, "grown_classes",
			    growth->has_census ? classes_json(summary, &growth->classes) : json_null());
	return object;
}

static void add_memory(json_t *root, const struct rbp_summary *summary)
{
	const struct rbp_memory *memory = &summary->analysis.memory;
	bool has_any = memory->has_allocated || memory->has_live;

	json_object_set_new(root, "memory", has_any ? memory_json(summary, memory) : json_null());
}

static void add_findings(json_t *root, const struct rbp_summary *summary)
{
	RBP_CLEANUP(rbp_free) char *next = rbp_summary_command(summary, summary->next_arguments);
	json_t *notes = json_array();

	RBP_VEC_EACH(note, &summary->notes)
		json_array_append_new(notes, json_string(note->text));
	json_object_set_new(root, "findings", rbp_findings_json(summary));
	rbp_json_set_text_or_null(root, "verdict", summary->verdict);
	json_object_set_new(root, "notes", notes);
	rbp_json_set_text_or_null(root, "next", next);
}

/* In the order of their keys. */
static void (*const sections[])(json_t *root, const struct rbp_summary *summary) = {
	add_heading, add_recording, add_requests, add_threads,	add_groups,
	add_waits,   add_methods,   add_memory,	  add_findings,
};

/* In ASCII, so that no name can reach a terminal as a control character. */
void rbp_summary_write_json_with(const struct rbp_profile *profile, uint32_t type, bool is_full, json_t *more,
				 FILE *out)
{
	RBP_CLEANUP(rbp_summary_free) struct rbp_summary *summary = rbp_summary_new(profile, type, is_full);
	json_auto_t *root = rbp_allocated(json_object());

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		sections[i](root, summary);
	if (more)
		json_object_update_new(root, more);
	json_dumpf(root, out, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	fputc('\n', out);
}

void rbp_summary_write_json(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	rbp_summary_write_json_with(profile, type, false, NULL, out);
}

void rbp_summary_write_full_json(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	rbp_summary_write_json_with(profile, type, true, NULL, out);
}
