#include "format/speedscope.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/lanes.h"
#include "format/announce.h"
#include "format/json_stream.h"

struct weighted {
	uint32_t stack;
	uint64_t weight;
};

struct writer {
	struct rbp_json_stream json;
	const struct rbp_profile *profile;
	uint32_t type;
	RBP_VEC(struct weighted) rows; /* of the profile being written */
	uint32_t *row_of; /* by stack: its last row's index + 1, or 0 */
	uint32_t *stack_bytes; /* by stack: the size of its list of frames. Only while the file is measured */
	uint64_t bytes;
};

static const char *unit_of(const struct writer *writer)
{
	static const char *const units[] = { "nanoseconds", "microseconds", "milliseconds", "seconds", "bytes" };
	const char *unit = rbp_profile_text(writer->profile, writer->profile->types[writer->type].unit);

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (strcmp(unit, units[i]) == 0)
			return unit;
	return "none";
}

/* A frame's index is its function's id. */
static void write_frames(struct rbp_json_stream *json, const struct rbp_profile *profile)
{
	rbp_stream_open(json, "frames", '[');
	for (uint32_t id = 0; id < profile->functions.count; id++) {
		const struct rbp_function *function = rbp_profile_function_at(profile, id);

		rbp_stream_open(json, NULL, '{');
		rbp_stream_text(json, "name", rbp_lanes_frame_name(profile, id));
		if (function->file)
			rbp_stream_text(json, "file", rbp_profile_text(profile, function->file));
		if (function->start_line > 0)
			rbp_stream_integer(json, "line", function->start_line);
		rbp_stream_close(json, '}');
	}
	rbp_stream_close(json, ']');
}

/* Equal stacks become one row; with `in_order`, only if they are neighbours. */
static void add_rows(struct writer *writer, const struct rbp_lane *lane, bool in_order)
{
	RBP_VEC_EACH(segment, &lane->segments) {
		const struct rbp_sample *sample = rbp_profile_sample_at(writer->profile, segment->sample);
		uint32_t *row = &writer->row_of[sample->key.stack];

		if (!*row || (in_order && *row != writer->rows.count)) {
			RBP_VEC_PUSH(&writer->rows, (struct weighted){ sample->key.stack, 0 });
			*row = writer->rows.count;
		}
		writer->rows.items[*row - 1].weight += sample->values[writer->type];
	}
}

static void write_stacks(struct writer *writer)
{
	RBP_VEC(uint32_t) frames = { 0 };

	rbp_stream_open(&writer->json, "samples", '[');
	RBP_VEC_EACH(row, &writer->rows) {
		uint32_t stack = row->stack;

		if (ferror_unlocked(writer->json.out))
			break;
		frames.count = 0;
		do
			RBP_VEC_PUSH(&frames, rbp_profile_leaf(writer->profile, stack));
		while ((stack = rbp_profile_stack_at(writer->profile, stack)->parent));
		RBP_STREAM_COLUMN(&writer->json, NULL, integer, i, frames.count, frames.items[frames.count - 1 - i]);
	}
	rbp_stream_close(&writer->json, ']');
	RBP_VEC_FREE(&frames);
}

static uint32_t digits(uint64_t number)
{
	uint32_t count = 1;

	while (number /= 10)
		count++;
	return count;
}

static void flush_rows(struct writer *writer, const char *name)
{
	struct rbp_json_stream *json = &writer->json;
	uint64_t total = 0;

	RBP_VEC_EACH(row, &writer->rows) {
		total += row->weight;
		writer->row_of[row->stack] = 0;
		if (writer->stack_bytes)
			writer->bytes += writer->stack_bytes[row->stack] + digits(row->weight) + strlen("[],");
	}
	if (writer->stack_bytes) {
		writer->rows.count = 0;
		return;
	}
	rbp_stream_open(json, NULL, '{');
	rbp_stream_text(json, "type", "sampled");
	rbp_stream_text(json, "name", name);
	rbp_stream_text(json, "unit", unit_of(writer));
	rbp_stream_integer(json, "startValue", 0);
	rbp_stream_integer(json, "endValue", (int64_t)total);
	write_stacks(writer);
	RBP_STREAM_COLUMN(json, "weights", integer, i, writer->rows.count, (int64_t)writer->rows.items[i].weight);
	rbp_stream_close(json, '}');
	writer->rows.count = 0;
}

static void write_profiles(struct writer *writer, const struct rbp_lanes *lanes)
{
	if (lanes->threads.count != 1) {
		RBP_TABLE_EACH(struct rbp_lane, lane, &lanes->threads)
			add_rows(writer, lane, false);
		flush_rows(writer, "All threads");
	}
	RBP_TABLE_EACH(struct rbp_lane, lane, &lanes->threads) {
		const char *thread = rbp_lanes_thread_name(lanes, lane);
		RBP_CLEANUP(rbp_free)
		char *name = lane->key.thread_id ? rbp_format("%s (PID %" PRId64 ", thread %" PRId64 ")", thread,
							      lane->key.pid, lane->key.thread_id)
						 : rbp_format("%s", thread);

		add_rows(writer, lane, lanes->timed);
		flush_rows(writer, name);
	}
}

/* The samples are nearly all of a large file. */
static uint64_t measure(struct writer *writer, const struct rbp_lanes *lanes)
{
	const struct rbp_profile *profile = writer->profile;

	writer->stack_bytes = rbp_alloc(profile->stacks.count, sizeof(*writer->stack_bytes));
	for (uint32_t id = 1; id < profile->stacks.count; id++)
		writer->stack_bytes[id] = writer->stack_bytes[rbp_profile_stack_at(profile, id)->parent] +
					  digits(rbp_profile_leaf(profile, id)) + 1;
	write_profiles(writer, lanes);
	rbp_free(&writer->stack_bytes);
	return writer->bytes;
}

void rbp_speedscope_write(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	RBP_CLEANUP(rbp_lanes_clear) struct rbp_lanes lanes = rbp_lanes_build(profile, type);
	RBP_CLEANUP(rbp_free) uint32_t *row_of = rbp_alloc(profile->stacks.count, sizeof(*row_of));
	struct writer writer = { .json = { .out = out }, .profile = profile, .type = type, .row_of = row_of };
	struct rbp_json_stream *json = &writer.json;

	rbp_lanes_warn_of_negatives(&lanes);
	rbp_announce_size("speedscope", measure(&writer, &lanes));
	rbp_stream_open(json, NULL, '{');
	rbp_stream_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	rbp_stream_text(json, "exporter", "rbperf " RBP_VERSION);
	rbp_stream_text(json, "name", rbp_profile_text(profile, profile->types[type].name));
	rbp_stream_open(json, "shared", '{');
	write_frames(json, profile);
	rbp_stream_close(json, '}');
	rbp_stream_open(json, "profiles", '[');
	write_profiles(&writer, &lanes);
	rbp_stream_close(json, ']');
	rbp_stream_close(json, '}');
	fputc('\n', out);
	RBP_VEC_FREE(&writer.rows);
}
