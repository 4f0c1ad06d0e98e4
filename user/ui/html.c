/* Fills the page's data element. ui/page/data.js describes what goes there. */
#include "ui/html.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/lanes.h"
#include "analysis/notes.h"
#include "analysis/origin.h"
#include "analysis/summary.h"
#include "base/text.h"
#include "format/json_stream.h"
#include "profile/name_clashes.h"
#include "profile/types.h"
#include "ui/json/findings.h"
#include "ui/summary.h"

#define DATA_MARK "@DATA@"

static const unsigned char page[] = {
#include "page.inc"
	0
};

static void write_printable(struct rbp_json_stream *json, const char *key, const char *text)
{
	RBP_CLEANUP(rbp_free) char *printable = rbp_text_printable(text);

	rbp_stream_text(json, key, printable);
}

/* For each function that shares its name, its id and the place that tells it apart. */
static void write_namesakes(struct rbp_json_stream *json, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_free) struct rbp_code_name *codes = rbp_code_names_of(profile, NULL);

	rbp_stream_open(json, "namesakes", '[');
	for (uint32_t id = 0; id < profile->functions.count; id++) {
		if (!codes[id].tail)
			continue;
		RBP_CLEANUP(rbp_free)
		char *place = rbp_code_name_place(&codes[id], codes[id].needs_line ? codes[id].line : 0);

		rbp_stream_open(json, NULL, '[');
		rbp_stream_integer(json, NULL, id);
		write_printable(json, NULL, place);
		rbp_stream_close(json, ']');
	}
	rbp_stream_close(json, ']');
}

static void write_notes(struct rbp_json_stream *json, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_notes_free) rbp_notes notes = rbp_notes_of(profile);

	rbp_stream_open(json, "notes", '[');
	RBP_VEC_EACH(note, &notes)
		write_printable(json, NULL, note->text);
	rbp_stream_close(json, ']');
}

static void write_code(struct rbp_json_stream *json, const struct rbp_profile *profile, const uint32_t *matches)
{
	size_t functions = profile->functions.count, locations = profile->locations.count;

	rbp_stream_open(json, "strings", '[');
	for (uint32_t id = 0; id < profile->strings.entries.count; id++)
		write_printable(json, NULL, rbp_profile_text(profile, id));
	rbp_stream_close(json, ']');

	rbp_stream_open(json, "functions", '{');
	RBP_STREAM_COLUMN(json, "name", integer, i, functions, rbp_profile_function_at(profile, i)->name);
	RBP_STREAM_COLUMN(json, "file", integer, i, functions, rbp_profile_function_at(profile, i)->file);
	RBP_STREAM_COLUMN(json, "line", integer, i, functions, rbp_profile_function_at(profile, i)->start_line);
	if (matches)
		RBP_STREAM_COLUMN(json, "match", integer, i, functions, matches[i]);
	rbp_stream_close(json, '}');
	write_namesakes(json, profile);

	rbp_stream_open(json, "locations", '{');
	RBP_STREAM_COLUMN(json, "function", integer, i, locations, rbp_profile_location_at(profile, i)->function);
	RBP_STREAM_COLUMN(json, "line", integer, i, locations, rbp_profile_location_at(profile, i)->line);
	RBP_STREAM_COLUMN(json, "origin", integer, i, locations, rbp_location_origin(profile, i));
	rbp_stream_close(json, '}');

	rbp_stream_open(json, "stacks", '{');
	RBP_STREAM_COLUMN(json, "up", integer, i, profile->stacks.count, i - rbp_profile_stack_at(profile, i)->parent);
	RBP_STREAM_COLUMN(json, "location", integer, i, profile->stacks.count,
			  rbp_profile_stack_at(profile, i)->location);
	rbp_stream_close(json, '}');
}

struct choice {
	uint32_t key, text;
	int64_t pid;
};

/* A label set without the numbers that would make each sample's its own, such as timestamps. */
static uint32_t choices_of(const struct rbp_profile *profile, uint32_t set, struct rbp_pool *sets)
{
	struct choice choices[RBP_MAX_LABELS];
	size_t count, kept = 0;
	const struct rbp_label *labels = rbp_profile_labels_at(profile, set, &count);

	for (const struct rbp_label *label = labels; label < labels + count; label++)
		if (label->text || strcmp(rbp_profile_text(profile, label->key), rbp_label_name(RBP_LABEL_PID)) == 0)
			choices[kept++] =
				(struct choice){ .key = label->key, .text = label->text, .pid = label->number };
	return rbp_pool_add(sets, choices, kept * sizeof(*choices));
}

static void write_choices(struct rbp_json_stream *json, const struct rbp_pool_item *set)
{
	const struct choice *choices = set->bytes;

	rbp_stream_open(json, NULL, '[');
	for (size_t i = 0; i < set->size / sizeof(*choices); i++) {
		rbp_stream_integer(json, NULL, choices[i].key);
		if (choices[i].text)
			rbp_stream_integer(json, NULL, choices[i].text);
		else
			rbp_stream_value(json, NULL, json_sprintf("%" PRId64, choices[i].pid));
	}
	rbp_stream_close(json, ']');
}

/* The page's index of a type. Here and below, `types` has a bit for each that the page has. */
static int index_among(uint32_t types, uint32_t type)
{
	return __builtin_popcount(types & ((1U << type) - 1));
}

static void write_samples(struct rbp_json_stream *json, const struct rbp_profile *profile, uint32_t types)
{
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool sets = { 0 };
	size_t count = profile->samples.count;

	rbp_stream_open(json, "samples", '{');
	RBP_STREAM_COLUMN(json, "stack", integer, i, count, rbp_profile_sample_at(profile, i)->key.stack);
	RBP_STREAM_COLUMN(json, "labels", integer, i, count,
			  choices_of(profile, rbp_profile_sample_at(profile, i)->key.labels, &sets));
	rbp_stream_close(json, '}');

	rbp_stream_open(json, "labelSets", '[');
	RBP_VEC_EACH(set, &sets.entries)
		write_choices(json, set);
	rbp_stream_close(json, ']');

	rbp_stream_open(json, "types", '[');
	for (uint32_t type = 0; type < profile->type_count; type++) {
		if (!(types >> type & 1))
			continue;
		rbp_stream_open(json, NULL, '{');
		write_printable(json, "name", rbp_profile_text(profile, profile->types[type].name));
		write_printable(json, "unit", rbp_profile_text(profile, profile->types[type].unit));
		RBP_STREAM_COLUMN(json, "values", integer, i, count, rbp_profile_sample_at(profile, i)->values[type]);
		rbp_stream_close(json, '}');
	}
	rbp_stream_close(json, ']');
}

static void write_lane(struct rbp_json_stream *json, const struct rbp_lanes *lanes, const struct rbp_lane *lane)
{
	const struct rbp_lane_segment *segments = lane->segments.items;
	size_t count = lane->segments.count;

	rbp_stream_open(json, NULL, '{');
	write_printable(json, "name", rbp_lanes_thread_name(lanes, lane));
	rbp_stream_integer(json, "pid", lane->key.pid);
	rbp_stream_integer(json, "instance", lane->key.instance);
	rbp_stream_integer(json, "id", lane->key.thread_id);
	RBP_STREAM_COLUMN(json, "sample", integer, i, count, segments[i].sample);
	RBP_STREAM_COLUMN(json, "end", integer, i, count, segments[i].end_ns);
	RBP_STREAM_COLUMN(json, "length", integer, i, count, segments[i].end_ns - segments[i].start_ns);
	rbp_stream_open(json, "blamed", '[');
	for (size_t i = 0; i < count; i++) {
		size_t holders;
		const struct rbp_charge *first = rbp_lanes_holders(lanes, &segments[i], &holders);
		const int64_t row[] = { (int64_t)i, holders ? first - lanes->charges.items : 0, (int64_t)holders };

		if (holders)
			RBP_STREAM_COLUMN(json, NULL, integer, column, ARRAY_SIZE(row), row[column]);
	}
	rbp_stream_close(json, ']');
	rbp_stream_close(json, '}');
}

static void write_timeline(struct rbp_json_stream *json, const struct rbp_profile *profile, uint32_t type,
			   uint32_t types)
{
	int wall = rbp_type_index(profile, RBP_TYPE_WALL);
	uint32_t shown = wall < 0 ? type : (uint32_t)wall;
	RBP_CLEANUP(rbp_lanes_clear) struct rbp_lanes lanes = rbp_lanes_build(profile, shown);

	if (!lanes.timed)
		return;
	rbp_stream_open(json, "timeline", '{');
	rbp_stream_integer(json, "type", index_among(types, shown));
	rbp_stream_open(json, "lanes", '[');
	RBP_TABLE_EACH(struct rbp_lane, lane, &lanes.threads)
		write_lane(json, &lanes, lane);
	rbp_stream_close(json, ']');
	RBP_STREAM_COLUMN(json, "chargeSample", integer, i, lanes.charges.count, lanes.charges.items[i].sample);
	RBP_STREAM_COLUMN(json, "chargeHolder", integer, i, lanes.charges.count, lanes.charges.items[i].holder_id);
	RBP_STREAM_COLUMN(json, "chargeNs", integer, i, lanes.charges.count, lanes.charges.items[i].ns);
	rbp_stream_close(json, '}');
}

static void write_side(struct rbp_json_stream *json, const struct rbp_html_side *side, uint32_t types)
{
	const struct rbp_profile *profile = side->profile;

	rbp_stream_open(json, NULL, '{');
	write_printable(json, "name", side->name);
	rbp_stream_value(json, "scale", json_real(side->scale) ?: json_integer(1));
	rbp_stream_ms(json, "startMs", profile->start_ns);
	rbp_stream_integer(json, "durationNs", profile->duration_ns);
	write_notes(json, profile);
	write_code(json, profile, side->matches);
	write_samples(json, profile, types);
	rbp_stream_close(json, '}');
}

static void begin_page(struct rbp_json_stream *json, const char *summary)
{
	RBP_CLEANUP(rbp_free) char *valid = rbp_text_utf8(summary, strlen(summary));

	fwrite(page, 1, strstr((const char *)page, DATA_MARK) - (const char *)page, json->out);
	rbp_stream_open(json, NULL, '{');
	rbp_stream_text(json, "summary", valid);
}

static void end_page(struct rbp_json_stream *json)
{
	rbp_stream_close(json, '}');
	fputs(strstr((const char *)page, DATA_MARK) + strlen(DATA_MARK), json->out);
}

/* For each kind of finding, what the flame graph must show for its cause to be seen. */
static void write_flame_views(struct rbp_json_stream *json)
{
	rbp_stream_open(json, "flameViews", '{');
	for (size_t kind = 0; kind < RBP_FINDING_KINDS; kind++) {
		const struct rbp_finding_schema *schema = &rbp_finding_schemas[kind];

		rbp_stream_open(json, schema->name, '{');
		rbp_stream_text(json, "type", rbp_sample_type_name(schema->flame_type));
		if (schema->flame_state != RBP_ANY_STATE)
			rbp_stream_text(json, "state", rbp_state_names[schema->flame_state]);
		rbp_stream_close(json, '}');
	}
	rbp_stream_close(json, '}');
}

void rbp_html_write(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	struct rbp_json_stream json = { .out = out };
	RBP_CLEANUP(rbp_summary_free) struct rbp_summary *summary = rbp_summary_new(profile, type, false);
	RBP_CLEANUP(rbp_free) char *text = rbp_summary_plain_text(summary);
	uint32_t types = rbp_used_types(profile) | 1U << type;

	begin_page(&json, text);
	rbp_stream_value(&json, "findings", rbp_findings_json(summary));
	rbp_summary_free(&summary); /* a large profile needs the memory for its timeline */
	write_flame_views(&json);
	rbp_stream_integer(&json, "type", index_among(types, type));
	rbp_stream_open(&json, "profiles", '[');
	write_side(&json, &(struct rbp_html_side){ .name = "", .profile = profile, .type = type, .scale = 1 }, types);
	rbp_stream_close(&json, ']');
	write_timeline(&json, profile, type, types);
	end_page(&json);
}

void rbp_html_write_diff(const struct rbp_html_diff *diff, FILE *out)
{
	struct rbp_json_stream json = { .out = out };

	begin_page(&json, diff->text);
	rbp_stream_value(&json, "findings", json_array());
	rbp_stream_integer(&json, "type", 0);
	rbp_stream_open(&json, "profiles", '[');
	write_side(&json, &diff->before, 1U << diff->before.type);
	write_side(&json, &diff->after, 1U << diff->after.type);
	rbp_stream_close(&json, ']');
	end_page(&json);
}
