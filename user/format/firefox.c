/*
 * The file's strings, functions, frames and stacks begin with the profile's own, under the same ids. The viewer colours
 * a sample by the category of its leaf frame, so each stack gets one more leaf for each state that it is seen in.
 */
#include "format/firefox.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/lanes.h"
#include "base/log.h"
#include "format/json_stream.h"

/* The viewer upgrades older versions and refuses newer ones, so these stay fixed. */
#define GECKO_VERSION 32
#define PROCESSED_VERSION 66

/* The viewer takes a sample for an instant, so a long one is cut up; into about this many pieces in all, at most. */
#define MAX_PIECES 500000
#define LEAST_MARKER_NS RBP_MS
#define INTERVAL_PHASE 1

/* A state's category is its index here. Their names follow the profile's strings, and then RBP_FRAME_UNKNOWN does. */
static const struct {
	const char *name, *color;
} categories[] = { { "Other", "grey" },	      { "running", "green" },	{ "gc", "orange" }, { "runnable", "yellow" },
		   { "gvl_wait", "red" },     { "lock", "purple" },	{ "io", "blue" },   { "sleep", "lightblue" },
		   { "wait", "transparent" }, { "stopped", "darkgray" } };

struct leaf {
	struct leaf_key {
		uint32_t stack, category;
	} key;
};

struct piece {
	uint32_t stack;
	int64_t time_ns, weight;
};

struct marker {
	const struct rbp_lane_segment *wait;
	const struct rbp_sample *holder;
	uint32_t category;
};

struct writer {
	struct rbp_json_stream json;
	const struct rbp_profile *profile;
	const struct rbp_lanes *lanes;
	uint32_t type;
	bool is_time;
	int64_t piece_ns;
	struct rbp_table leaves;
};

static uint32_t category_of(const struct rbp_profile *profile, const struct rbp_sample *sample)
{
	const char *state = rbp_label_text(profile, sample->key.labels, RBP_LABEL_STATE);

	for (uint32_t i = 1; i < ARRAY_SIZE(categories); i++)
		if (strcmp(state, categories[i].name) == 0)
			return i;
	return 0;
}

static uint32_t stack_row(struct writer *writer, const struct rbp_sample *sample)
{
	struct leaf_key key = { sample->key.stack, category_of(writer->profile, sample) };

	if (!key.category)
		return key.stack;
	return writer->profile->stacks.count +
	       rbp_table_index(&writer->leaves, rbp_table_get(&writer->leaves, &key, NULL));
}

static json_t *wait_schema(void)
{
	return json_pack("{ss s[sss] ss ss ss s[{ssssss} {ssssss}]}", "name", "Wait", "display", "marker-chart",
			 "marker-table", "timeline-overview", "chartLabel", "{marker.data.method}", "tableLabel",
			 "held by {marker.data.holder} in {marker.data.method}", "description",
			 "The stack is that of the thread which held the GVL or the lock.", "fields", "key", "holder",
			 "label", "Held by", "format", "string", "key", "method", "label", "In", "format", "string");
}

static void write_meta(struct writer *writer)
{
	struct rbp_json_stream *json = &writer->json;

	rbp_stream_open(json, "meta", '{');
	rbp_stream_integer(json, "version", GECKO_VERSION);
	rbp_stream_integer(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	rbp_stream_text(json, "product", "rbperf");
	rbp_stream_ms(json, "interval", writer->piece_ns);
	rbp_stream_ms(json, "startTime", writer->lanes->start_ns);
	rbp_stream_integer(json, "processType", 0);
	rbp_stream_integer(json, "stackwalk", 0);
	rbp_stream_bool(json, "symbolicated", true);
	rbp_stream_bool(json, "symbolicationNotSupported", true);
	rbp_stream_bool(json, "usesOnlyOneStackType", true);
	rbp_stream_bool(json, "sourceCodeIsNotOnSearchfox", true);
	RBP_STREAM_COLUMN(json, "categories", value, i, ARRAY_SIZE(categories),
			  json_pack("{ss ss s[s]}", "name", categories[i].name, "color", categories[i].color,
				    "subcategories", "Other"));
	RBP_STREAM_COLUMN(json, "markerSchema", value, i, 1, wait_schema());
	rbp_stream_close(json, '}');
}

static int64_t piece_length_ns(const struct rbp_lanes *lanes)
{
	double total_ns = 0;

	RBP_TABLE_EACH(struct rbp_lane, lane, &lanes->threads)
		RBP_VEC_EACH(segment, &lane->segments)
			total_ns += (double)(segment->end_ns - segment->start_ns);
	return (int64_t)RBP_MAX(RBP_MIN(total_ns / MAX_PIECES, 1e18), 10.0 * RBP_MS);
}

static int compare_pieces(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void write_samples(struct writer *writer, const struct rbp_lane *lane)
{
	struct rbp_json_stream *json = &writer->json;
	const char *unit = rbp_profile_text(writer->profile, writer->profile->types[writer->type].unit);
	RBP_VEC(struct piece) pieces = { 0 };

	RBP_VEC_EACH(segment, &lane->segments) {
		const struct rbp_sample *sample = rbp_profile_sample_at(writer->profile, segment->sample);
		int64_t length_ns = segment->end_ns - segment->start_ns, left = sample->values[writer->type];
		int64_t count = writer->is_time ? RBP_MAX(length_ns / writer->piece_ns, 1) : 1;
		uint32_t stack = stack_row(writer, sample);

		for (int64_t i = 0; i < count; i++) {
			int64_t middle_ns = segment->start_ns + length_ns / count * i + length_ns / count / 2;
			int64_t weight = left / (count - i);

			RBP_VEC_PUSH(&pieces, (struct piece){ stack, middle_ns, weight });
			left -= weight;
		}
	}
	if (pieces.count)
		qsort(pieces.items, pieces.count, sizeof(*pieces.items), compare_pieces);
	rbp_stream_open(json, "samples", '{');
	RBP_STREAM_COLUMN(json, "stack", integer, i, pieces.count, pieces.items[i].stack);
	RBP_STREAM_COLUMN(json, "time", ms, i, pieces.count, pieces.items[i].time_ns);
	if (writer->is_time)
		RBP_STREAM_COLUMN(json, "weight", ms, i, pieces.count, pieces.items[i].weight);
	else
		RBP_STREAM_COLUMN(json, "weight", integer, i, pieces.count, pieces.items[i].weight);
	rbp_stream_text(json, "weightType",
			writer->is_time					    ? "tracing-ms"
			: strcmp(unit, rbp_unit_names[RBP_UNIT_BYTES]) == 0 ? unit
									    : "samples");
	rbp_stream_integer(json, "length", (int64_t)pieces.count);
	rbp_stream_close(json, '}');
	RBP_VEC_FREE(&pieces);
}

/* The sample with most of the blame for a wait, or NULL. */
static const struct rbp_sample *main_holder(const struct rbp_lanes *lanes, const struct rbp_lane_segment *wait)
{
	size_t count;
	const struct rbp_charge *charges = rbp_lanes_holders(lanes, wait, &count), *most = charges;

	for (size_t i = 1; i < count; i++)
		if (charges[i].ns > most->ns)
			most = &charges[i];
	return count ? rbp_profile_sample_at(lanes->profile, most->sample) : NULL;
}

static json_t *marker_data(const struct rbp_profile *profile, const struct rbp_sample *holder)
{
	return json_pack("{ss ss ss s{sI}}", "type", "Wait", "holder",
			 rbp_label_text(profile, holder->key.labels, RBP_LABEL_THREAD_NAME), "method",
			 rbp_profile_leaf_name(profile, holder->key.stack), "cause", "stack",
			 (json_int_t)holder->key.stack);
}

static void write_markers(struct writer *writer, const struct rbp_lane *lane)
{
	const struct rbp_profile *profile = writer->profile;
	struct rbp_json_stream *json = &writer->json;
	RBP_VEC(struct marker) markers = { 0 };

	RBP_VEC_EACH(segment, &lane->segments) {
		bool is_long = segment->end_ns - segment->start_ns >= (int64_t)LEAST_MARKER_NS;
		const struct rbp_sample *holder = is_long ? main_holder(writer->lanes, segment) : NULL;

		if (holder)
			RBP_VEC_PUSH(&markers,
				     (struct marker){
					     segment, holder,
					     category_of(profile, rbp_profile_sample_at(profile, segment->sample)) });
	}
	rbp_stream_open(json, "markers", '{');
	RBP_STREAM_COLUMN(json, "name", integer, i, markers.count,
			  profile->strings.entries.count + markers.items[i].category);
	RBP_STREAM_COLUMN(json, "category", integer, i, markers.count, markers.items[i].category);
	RBP_STREAM_COLUMN(json, "startTime", ms, i, markers.count, markers.items[i].wait->start_ns);
	RBP_STREAM_COLUMN(json, "endTime", ms, i, markers.count, markers.items[i].wait->end_ns);
	RBP_STREAM_COLUMN(json, "phase", integer, i, markers.count, INTERVAL_PHASE);
	RBP_STREAM_COLUMN(json, "data", value, i, markers.count, marker_data(profile, markers.items[i].holder));
	rbp_stream_integer(json, "length", (int64_t)markers.count);
	rbp_stream_close(json, '}');
	RBP_VEC_FREE(&markers);
}

static void write_thread(struct writer *writer, const struct rbp_lane *lane)
{
	struct rbp_json_stream *json = &writer->json;
	RBP_CLEANUP(rbp_free)
	char *pid = rbp_format("%" PRId64 "%s%s", lane->key.pid, lane->key.instance ? "-" : "",
			       rbp_profile_text(writer->profile, lane->key.instance));
	int64_t stand_in = -1 - (int64_t)rbp_table_index(&writer->lanes->threads, lane);

	rbp_stream_open(json, NULL, '{');
	rbp_stream_text(json, "name", rbp_lanes_thread_name(writer->lanes, lane));
	rbp_stream_text(json, "pid", pid);
	rbp_stream_integer(json, "tid", lane->key.thread_id ?: stand_in);
	rbp_stream_bool(json, "isMainThread", lane->key.pid && lane->key.thread_id == lane->key.pid);
	rbp_stream_value(json, "processName", json_sprintf("PID %s", pid));
	rbp_stream_text(json, "processType", "default");
	rbp_stream_integer(json, "processStartupTime", 0);
	rbp_stream_integer(json, "processShutdownTime", RBP_STREAM_NULL);
	rbp_stream_integer(json, "registerTime", 0);
	rbp_stream_integer(json, "unregisterTime", RBP_STREAM_NULL);
	rbp_stream_value(json, "pausedRanges", json_array());
	write_samples(writer, lane);
	write_markers(writer, lane);
	rbp_stream_close(json, '}');
}

static void write_constant(struct rbp_json_stream *json, const char *key, size_t count, int64_t value)
{
	RBP_STREAM_COLUMN(json, key, integer, i, count, value);
}

static int64_t or_null(int64_t number)
{
	return number > 0 ? number : RBP_STREAM_NULL;
}

/* `own` is how many rows of a table are the profile's; the rest are for the leaves. */
static const struct leaf_key *leaf_at(const struct writer *writer, size_t row, size_t own)
{
	return rbp_table_at(&writer->leaves, row - own);
}

static size_t prefix_offset(const struct writer *writer, size_t row)
{
	size_t own = writer->profile->stacks.count;
	uint32_t parent =
		rbp_profile_stack_at(writer->profile, row < own ? row : leaf_at(writer, row, own)->stack)->parent;

	return parent ? row - parent : 0;
}

static const struct rbp_location *frame_location(const struct writer *writer, size_t row)
{
	const struct rbp_profile *profile = writer->profile;
	size_t own = profile->locations.count;

	return rbp_profile_location_at(
		profile, row < own ? row : rbp_profile_stack_at(profile, leaf_at(writer, row, own)->stack)->location);
}

static void write_stacks_and_frames(struct writer *writer)
{
	const struct rbp_profile *profile = writer->profile;
	struct rbp_json_stream *json = &writer->json;
	size_t own_stacks = profile->stacks.count, stacks = own_stacks + writer->leaves.count;
	size_t own_frames = profile->locations.count, frames = own_frames + writer->leaves.count;

	rbp_stream_open(json, "stackTable", '{');
	RBP_STREAM_COLUMN(json, "frame", integer, i, stacks,
			  i < own_stacks ? rbp_profile_stack_at(profile, i)->location : own_frames + i - own_stacks);
	RBP_STREAM_COLUMN(json, "prefixOffset", integer, i, stacks, prefix_offset(writer, i));
	rbp_stream_integer(json, "length", (int64_t)stacks);
	rbp_stream_close(json, '}');

	rbp_stream_open(json, "frameTable", '{');
	RBP_STREAM_COLUMN(json, "func", integer, i, frames, frame_location(writer, i)->function);
	RBP_STREAM_COLUMN(json, "line", integer, i, frames, or_null(frame_location(writer, i)->line));
	RBP_STREAM_COLUMN(json, "category", integer, i, frames,
			  i < own_frames ? 0 : leaf_at(writer, i, own_frames)->category);
	write_constant(json, "subcategory", frames, 0);
	write_constant(json, "address", frames, -1);
	write_constant(json, "inlineDepth", frames, 0);
	write_constant(json, "innerWindowID", frames, 0);
	write_constant(json, "nativeSymbol", frames, RBP_STREAM_NULL);
	write_constant(json, "column", frames, RBP_STREAM_NULL);
	write_constant(json, "originalLocation", frames, RBP_STREAM_NULL);
	rbp_stream_integer(json, "length", (int64_t)frames);
	rbp_stream_close(json, '}');
}

static void write_functions_and_sources(struct rbp_json_stream *json, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_free) uint32_t *source_of = rbp_alloc(profile->strings.entries.count, sizeof(*source_of));
	RBP_CLEANUP(rbp_free) uint32_t *files = rbp_alloc(profile->functions.count, sizeof(*files));
	size_t count = profile->functions.count, sources = 0;
	int64_t unknown = (int64_t)(profile->strings.entries.count + ARRAY_SIZE(categories));

	rbp_stream_open(json, "funcTable", '{');
	rbp_stream_open(json, "source", '[');
	for (uint32_t id = 0; id < count; id++) {
		uint32_t file = rbp_profile_function_at(profile, id)->file;

		if (file && !source_of[file]) {
			files[sources++] = file;
			source_of[file] = sources;
		}
		rbp_stream_integer(json, NULL, file ? source_of[file] - 1 : RBP_STREAM_NULL);
	}
	rbp_stream_close(json, ']');
	RBP_STREAM_COLUMN(json, "name", integer, i, count, rbp_profile_function_at(profile, i)->name ?: unknown);
	RBP_STREAM_COLUMN(json, "lineNumber", integer, i, count,
			  or_null(rbp_profile_function_at(profile, i)->start_line));
	RBP_STREAM_COLUMN(json, "isJS", bool, i, count, false);
	RBP_STREAM_COLUMN(json, "relevantForJS", bool, i, count, false);
	write_constant(json, "resource", count, -1);
	write_constant(json, "columnNumber", count, RBP_STREAM_NULL);
	write_constant(json, "originalLocation", count, RBP_STREAM_NULL);
	rbp_stream_integer(json, "length", (int64_t)count);
	rbp_stream_close(json, '}');

	rbp_stream_open(json, "sources", '{');
	RBP_STREAM_COLUMN(json, "filename", integer, i, sources, files[i]);
	write_constant(json, "id", sources, RBP_STREAM_NULL);
	write_constant(json, "startLine", sources, 1);
	write_constant(json, "startColumn", sources, 1);
	write_constant(json, "sourceMapURL", sources, RBP_STREAM_NULL);
	write_constant(json, "content", sources, RBP_STREAM_NULL);
	rbp_stream_integer(json, "length", (int64_t)sources);
	rbp_stream_close(json, '}');
}

static void write_shared(struct writer *writer)
{
	struct rbp_json_stream *json = &writer->json;

	rbp_stream_open(json, "shared", '{');
	rbp_stream_open(json, "stringArray", '[');
	for (uint32_t id = 0; id < writer->profile->strings.entries.count; id++)
		rbp_stream_text(json, NULL, rbp_profile_text(writer->profile, id));
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
		rbp_stream_text(json, NULL, categories[i].name);
	rbp_stream_text(json, NULL, RBP_FRAME_UNKNOWN);
	rbp_stream_close(json, ']');
	write_stacks_and_frames(writer);
	write_functions_and_sources(json, writer->profile);
	rbp_stream_value(json, "resourceTable",
			 json_pack("{s[] s[] s[] s[] si}", "lib", "name", "host", "type", "length", 0));
	rbp_stream_value(json, "nativeSymbols",
			 json_pack("{s[] s[] s[] s[] si}", "libIndex", "address", "name", "functionSize", "length", 0));
	rbp_stream_value(json, "sourceLocationTable",
			 json_pack("{s[] s[] s[] si}", "source", "line", "column", "length", 0));
	rbp_stream_close(json, '}');
}

void rbp_firefox_write(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	RBP_CLEANUP(rbp_lanes_clear) struct rbp_lanes lanes = rbp_lanes_build(profile, type);
	bool is_time = strcmp(rbp_profile_text(profile, profile->types[type].unit), rbp_unit_names[RBP_UNIT_NS]) == 0;
	struct writer writer = {
		.json = { .out = out },
		.profile = profile,
		.lanes = &lanes,
		.type = type,
		.is_time = is_time,
		.piece_ns = piece_length_ns(&lanes),
		.leaves = RBP_TABLE(struct leaf, key),
	};

	rbp_lanes_warn_of_negatives(&lanes);
	if (!lanes.timed && lanes.threads.count)
		rbp_warn(
			"record with --timeline",
			"the profile has no timestamps: the call trees are right, but the order in time means nothing");
	rbp_stream_open(&writer.json, NULL, '{');
	write_meta(&writer);
	rbp_stream_value(&writer.json, "libs", json_array());
	rbp_stream_open(&writer.json, "threads", '[');
	RBP_TABLE_EACH(struct rbp_lane, lane, &lanes.threads)
		write_thread(&writer, lane);
	rbp_stream_close(&writer.json, ']');
	write_shared(&writer);
	rbp_stream_close(&writer.json, '}');
	fputc('\n', out);
	rbp_table_clear(&writer.leaves);
}
