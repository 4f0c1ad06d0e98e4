/*
 * Samples are nearly all of a file, and protobuf-c would allocate for each of them and their labels. So it decodes only
 * the tables, and the samples are then decoded by hand, one at a time. Two things make that quicker, and each matters
 * to `make bench ONLY=report`: a cache of pieces of stacks (10 to 20% of a report's time), and prefetching (about 10%).
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "format/comments.h"
#include "format/gzip.h"
#include "format/input_limits.h"
#include "format/pprof.h"
#include "format/pprof_wire.h"
#include "pprof.pb-c.h"
#include "profile/names.h"

#define MAX_TABLE_ROWS 8000000
#define MAX_VARINT_BYTES 10
#define RUN_BYTES 32
#define PREFETCH_BYTES 4096
#define BATCH 8
#define MAX_RUNS 65536
#define FILE_BYTES_A_RUN 1024

/* As in pprof.proto. */
enum {
	PROFILE_SAMPLE = 2
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT,
	LABEL_NUMBER,
	LABEL_UNIT,
	LABEL_FIELDS
};

/* From a file's id to `count` of our ids, root first: a location may have inlined frames. */
struct translation {
	uint64_t id;
	uint32_t first, count;
};

/*
 * An entry of the cache: up to RUN_BYTES of a sample's location ids, still encoded, and the stack that they lead to
 * from `parent`. Samples mostly share the root ends of their stacks, so a sample is read from its root in such runs,
 * and only a run that is not in the cache is decoded and pushed frame by frame.
 */
struct run {
	uint64_t window[RUN_BYTES / 8]; /* its last `size` bytes are the ids */
	uint32_t parent, size, stack, depth;
};

/*
 * The profile's hash tables outgrow the processor's cache, so each lookup would wait for memory. Samples are therefore
 * added in batches: their slots are all prefetched first, so that the waits overlap.
 */
struct pending {
	struct rbp_sample_key key;
	struct rbp_labels labels;
	uint64_t values[RBP_MAX_SAMPLE_TYPES];
};

struct reader {
	struct rbp_profile *profile;
	Pprof__Profile *tables;
	RBP_VEC(uint32_t) strings, frames;
	struct rbp_table functions, mappings, locations;
	RBP_VEC(uint8_t) path; /* RUN_BYTES zeros, then the location ids of the sample being read, as varints */
	struct run *runs; /* the cache. A run has one slot, and evicts whatever is there */
	size_t run_count; /* a power of two */
	const char *fault; /* the first thing found wrong */
};

static const char too_deep[] = "a stack is deeper than the limit of 65,536 frames";
static const char corrupt_sample[] = "a sample is corrupt";
static const char wrong_values[] = "a sample does not have one value for each sample type";

static bool fault(struct reader *reader, const char *what)
{
	if (!reader->fault)
		reader->fault = what;
	return false;
}

/* Reads a field of the whole file, and prefetches: skipping from length to length defeats the processor's own. */
static bool next_field(const uint8_t *at, const uint8_t *end, struct rbp_wire_field *field)
{
	if (!rbp_wire_field(at, end, field))
		return false;
	for (; at < field->end && end - at > PREFETCH_BYTES; at += 64)
		__builtin_prefetch(at + PREFETCH_BYTES);
	return true;
}

static bool unpack_tables(struct reader *reader, const uint8_t *data, size_t size)
{
	RBP_CLEANUP(rbp_free) uint8_t *rest = rbp_alloc(size, 1);
	size_t rest_size = 0, rows = 0;
	struct rbp_wire_field field;

	for (const uint8_t *at = data; at < data + size; at = field.end) {
		if (!next_field(at, data + size, &field))
			return fault(reader, "it is cut short, or not protobuf");
		if (field.number == PROFILE_SAMPLE)
			continue;
		if (++rows > MAX_TABLE_ROWS)
			return fault(reader,
				     "it has more than the limit of 8,000,000 strings, functions and locations");
		memcpy(rest + rest_size, field.start, field.end - field.start);
		rest_size += field.end - field.start;
	}
	reader->tables = pprof__profile__unpack(NULL, rest_size, rest);
	return reader->tables || fault(reader, "its fields are not pprof's");
}

static uint32_t string(struct reader *reader, int64_t index)
{
	if (index >= 0 && (uint64_t)index < reader->strings.count)
		return reader->strings.items[index];
	return fault(reader, "it refers to a string that it does not have");
}

static bool read_comments(struct reader *reader)
{
	size_t count = reader->tables->n_comment;
	RBP_CLEANUP(rbp_free) uint32_t *comments = rbp_alloc(count, sizeof(*comments));

	for (size_t i = 0; i < count; i++)
		comments[i] = string(reader, reader->tables->comment[i]);
	return rbp_comments_read(reader->profile, comments, count) ||
	       fault(reader, "its comments are past the limit of 8,000,000, or of 1 GB");
}

static bool read_header(struct reader *reader)
{
	const Pprof__Profile *tables = reader->tables;
	struct rbp_profile *profile = reader->profile;

	if (!tables->n_string_table || tables->string_table[0].len)
		return fault(reader, "it has no string table");
	for (size_t i = 0; i < tables->n_string_table; i++)
		RBP_VEC_PUSH(&reader->strings, rbp_profile_bytes(profile, (const char *)tables->string_table[i].data,
								 tables->string_table[i].len));
	if (!tables->n_sample_type || tables->n_sample_type > RBP_MAX_SAMPLE_TYPES)
		return fault(reader, "it must have 1 to 32 sample types");
	for (size_t i = 0; i < tables->n_sample_type; i++)
		rbp_profile_add_type(profile, rbp_profile_text(profile, string(reader, tables->sample_type[i]->type)),
				     rbp_profile_text(profile, string(reader, tables->sample_type[i]->unit)));

	int type =
		rbp_profile_find_type(profile, rbp_profile_text(profile, string(reader, tables->default_sample_type)));
	profile->default_type = type < 0 ? profile->type_count - 1 : (uint32_t)type;
	if (tables->period_type)
		profile->period_type = (struct rbp_value_type){ string(reader, tables->period_type->type),
								string(reader, tables->period_type->unit) };
	profile->period = tables->period;
	profile->start_ns = tables->time_nanos;
	profile->duration_ns = tables->duration_nanos;
	return read_comments(reader) && !reader->fault;
}

static bool translate(struct reader *reader, struct rbp_table *table, struct translation translation)
{
	bool added;

	*(struct translation *)rbp_table_get(table, &translation.id, &added) = translation;
	return (added && translation.id) || fault(reader, "an id in it is zero or repeated");
}

static bool read_function(struct reader *reader, const Pprof__Function *message)
{
	struct rbp_function function = { .name = string(reader, message->name),
					 .file = string(reader, message->filename),
					 .start_line = (int32_t)message->start_line };

	if (!function.name)
		function.name = string(reader, message->system_name);
	/* Datadog's placeholders, such as "Garbage Collection", have only a file. */
	if (!function.name)
		function.name = function.file ? function.file : rbp_profile_string(reader->profile, RBP_FRAME_UNKNOWN);
	return translate(reader, &reader->functions,
			 (struct translation){ .id = message->id,
					       .first = rbp_profile_function(reader->profile, function),
					       .count = 1 });
}

static bool read_mapping(struct reader *reader, const Pprof__Mapping *message)
{
	struct rbp_profile_mapping mapping = { .start = message->memory_start,
					       .limit = message->memory_limit,
					       .offset = message->file_offset,
					       .file = string(reader, message->filename),
					       .build_id = string(reader, message->build_id) };

	return translate(reader, &reader->mappings,
			 (struct translation){ .id = message->id,
					       .first = rbp_profile_mapping(reader->profile, mapping),
					       .count = 1 });
}

static bool read_location(struct reader *reader, const Pprof__Location *message)
{
	struct rbp_profile *profile = reader->profile;
	const struct translation *mapping = rbp_table_find(&reader->mappings, &message->mapping_id);
	struct rbp_location location = { .mapping = mapping ? mapping->first : 0, .address = message->address };
	uint32_t first = reader->frames.count;

	for (size_t i = message->n_line; i--;) {
		const struct translation *function = rbp_table_find(&reader->functions, &message->line[i]->function_id);

		if (!function)
			return fault(reader, "it refers to a function that it does not have");
		location.function = function->first;
		location.line = (int32_t)message->line[i]->line;
		RBP_VEC_PUSH(&reader->frames, rbp_profile_location(profile, location));
	}
	if (!message->n_line) {
		RBP_CLEANUP(rbp_free) char *address = rbp_format("0x%" PRIx64, message->address);

		location.function = rbp_profile_function(
			profile, (struct rbp_function){ .name = rbp_profile_string(profile, address) });
		RBP_VEC_PUSH(&reader->frames, rbp_profile_location(profile, location));
	}
	return translate(
		reader, &reader->locations,
		(struct translation){ .id = message->id, .first = first, .count = reader->frames.count - first });
}

/* Writers mostly number the locations in order, which spares the hash. */
static const struct translation *find_location(const struct reader *reader, uint64_t id)
{
	const struct translation *guess =
		id - 1 < reader->locations.count ? rbp_table_at(&reader->locations, id - 1) : NULL;

	return guess && guess->id == id ? guess : rbp_table_find(&reader->locations, &id);
}

/* Fills in where the run leads. */
static bool follow_run(struct reader *reader, struct run *run)
{
	const uint8_t *end = (const uint8_t *)run->window + RUN_BYTES, *at = end - run->size;
	uint64_t ids[RUN_BYTES];
	size_t count = 0;

	while (at < end)
		if (!rbp_wire_varint(&at, end, &ids[count++]))
			return fault(reader, corrupt_sample);
	run->stack = run->parent;
	run->depth = 0;
	while (count--) {
		const struct translation *location = find_location(reader, ids[count]);

		if (!location)
			return fault(reader, "it refers to a location that it does not have");
		if (location->count > RBP_INPUT_MAX_DEPTH - run->depth)
			return fault(reader, too_deep);
		run->depth += location->count;
		for (uint32_t i = 0; i < location->count; i++)
			run->stack = rbp_profile_push(reader->profile, run->stack,
						      reader->frames.items[location->first + i]);
	}
	return true;
}

/* How many of the bytes before `end` are whole varints. One begins after a byte below 128. */
static uint32_t run_size(const uint8_t *path, size_t end)
{
	uint32_t size = RBP_MIN(end - RUN_BYTES, RUN_BYTES);

	while (size && path[end - size - 1] >= 0x80)
		size--;
	return size;
}

static bool read_stack(struct reader *reader, uint32_t *stack)
{
	const uint8_t *path = reader->path.items;
	uint64_t hash = 0; /* of the bytes so far, not of the stack, so that no lookup waits for the one before */
	size_t depth = 0;

	for (size_t end = reader->path.count; end > RUN_BYTES;) {
		struct run wanted = { .parent = *stack, .size = run_size(path, end) };

		if (!wanted.size)
			return fault(reader, corrupt_sample);
		memcpy(wanted.window, path + end - RUN_BYTES, RUN_BYTES);
		for (size_t i = 0; i < ARRAY_SIZE(wanted.window); i++)
			hash = (hash ^ hash >> 32 ^ wanted.window[i]) * 0x9e3779b97f4a7c15;
		struct run *run = &reader->runs[hash >> 40 & (reader->run_count - 1)];

		if (run->parent != wanted.parent || run->size != wanted.size ||
		    memcmp(run->window, wanted.window, RUN_BYTES) != 0) {
			*run = wanted;
			if (!follow_run(reader, run))
				return false;
		}
		end -= wanted.size;
		*stack = run->stack;
		depth += run->depth;
		if (depth > RBP_INPUT_MAX_DEPTH)
			return fault(reader, too_deep);
	}
	return reader->profile->stacks.count <= RBP_INPUT_MAX_NODES ||
	       fault(reader, "its stacks have more than the limit of 30,000,000 distinct frames");
}

static bool read_path(struct reader *reader, const struct rbp_wire_field *field)
{
	size_t size = field->end - field->payload, count = reader->path.count + size;

	if (count > RUN_BYTES + (size_t)RBP_INPUT_MAX_DEPTH * MAX_VARINT_BYTES)
		return fault(reader, too_deep);
	if (size && field->end[-1] >= 0x80)
		return fault(reader, corrupt_sample);
	RBP_VEC_RESERVE(&reader->path, count);
	memcpy(reader->path.items + reader->path.count, field->payload, size);
	reader->path.count = count;
	return true;
}

static bool read_values(struct reader *reader, const struct rbp_wire_field *field, uint64_t *values, size_t *count)
{
	for (const uint8_t *at = field->payload; at < field->end; ++*count) {
		if (*count == reader->profile->type_count)
			return fault(reader, wrong_values);
		if (!rbp_wire_varint(&at, field->end, &values[*count]))
			return fault(reader, corrupt_sample);
	}
	return true;
}

static bool read_label(struct reader *reader, const struct rbp_wire_field *message, struct rbp_labels *labels)
{
	uint64_t values[LABEL_FIELDS] = { 0 };
	struct rbp_wire_field field;

	if (labels->count == RBP_MAX_LABELS)
		return fault(reader, "a sample has more than the limit of 32 labels");
	for (const uint8_t *at = message->payload; at < message->end; at = field.end) {
		if (!rbp_wire_field(at, message->end, &field))
			return fault(reader, corrupt_sample);
		if (field.number < LABEL_FIELDS)
			values[field.number] = field.value;
	}
	labels->items[labels->count++] = (struct rbp_label){
		.key = string(reader, (int64_t)values[LABEL_KEY]),
		.text = string(reader, (int64_t)values[LABEL_TEXT]),
		.unit = values[LABEL_UNIT] == values[LABEL_KEY] ? 0 : string(reader, (int64_t)values[LABEL_UNIT]),
		.number = (int64_t)values[LABEL_NUMBER],
	};
	return !reader->fault;
}

static bool read_sample(struct reader *reader, const struct rbp_wire_field *message, struct pending *sample)
{
	struct rbp_wire_field field;
	size_t value_count = 0;

	sample->key.stack = sample->labels.count = 0;
	reader->path.count = RUN_BYTES;
	for (const uint8_t *at = message->payload; at < message->end; at = field.end) {
		if (!rbp_wire_field(at, message->end, &field))
			return fault(reader, corrupt_sample);
		if ((field.number == SAMPLE_LOCATION && !read_path(reader, &field)) ||
		    (field.number == SAMPLE_VALUE && !read_values(reader, &field, sample->values, &value_count)) ||
		    (field.number == SAMPLE_LABEL && !read_label(reader, &field, &sample->labels)))
			return false;
	}
	if (value_count != reader->profile->type_count)
		return fault(reader, wrong_values);
	rbp_profile_prefetch_labels(reader->profile, &sample->labels);
	return read_stack(reader, &sample->key.stack);
}

static bool add_samples(struct reader *reader, struct pending *samples, size_t count)
{
	struct rbp_profile *profile = reader->profile;

	for (struct pending *sample = samples; sample < samples + count; sample++) {
		sample->key.labels = rbp_profile_labels(profile, &sample->labels);
		rbp_table_prefetch(&profile->samples, &sample->key);
	}
	for (const struct pending *sample = samples; sample < samples + count; sample++) {
		int64_t *sums = rbp_profile_sample(profile, sample->key.stack, sample->key.labels);

		for (size_t i = 0; i < profile->type_count; i++)
			if (__builtin_add_overflow(sums[i], (int64_t)sample->values[i], &sums[i]))
				return fault(reader, "its values overflow");
	}
	return profile->samples.count <= RBP_INPUT_MAX_SAMPLES ||
	       fault(reader, "it has more than the limit of 16,000,000 distinct samples");
}

static bool read_samples(struct reader *reader, const uint8_t *data, size_t size)
{
	struct pending batch[BATCH] = { 0 };
	struct rbp_wire_field field;
	size_t count = 0;

	for (reader->run_count = 1; reader->run_count < RBP_MIN(size / FILE_BYTES_A_RUN, MAX_RUNS);)
		reader->run_count *= 2;
	reader->runs = rbp_alloc(reader->run_count, sizeof(*reader->runs));
	while (reader->path.count < RUN_BYTES)
		RBP_VEC_PUSH(&reader->path, 0);
	for (const uint8_t *at = data; next_field(at, data + size, &field); at = field.end) {
		if (field.number != PROFILE_SAMPLE)
			continue;
		if (!read_sample(reader, &field, &batch[count++]) ||
		    (count == BATCH && !add_samples(reader, batch, count)))
			return false;
		count %= BATCH;
	}
	return add_samples(reader, batch, count) && !reader->fault;
}

static bool read_profile(struct reader *reader, const struct rbp_bytes *bytes)
{
	const uint8_t *data = (const uint8_t *)bytes->data;

	if (!unpack_tables(reader, data, bytes->size) || !read_header(reader))
		return false;
	for (size_t i = 0; i < reader->tables->n_function; i++)
		if (!read_function(reader, reader->tables->function[i]))
			return false;
	for (size_t i = 0; i < reader->tables->n_mapping; i++)
		if (!read_mapping(reader, reader->tables->mapping[i]))
			return false;
	for (size_t i = 0; i < reader->tables->n_location; i++)
		if (!read_location(reader, reader->tables->location[i]))
			return false;
	return read_samples(reader, data, bytes->size);
}

static void close_reader(struct reader *reader)
{
	rbp_profile_free(&reader->profile);
	if (reader->tables)
		pprof__profile__free_unpacked(reader->tables, NULL);
	RBP_VEC_FREE(&reader->strings);
	RBP_VEC_FREE(&reader->frames);
	RBP_VEC_FREE(&reader->path);
	free(reader->runs);
	rbp_table_clear(&reader->functions);
	rbp_table_clear(&reader->mappings);
	rbp_table_clear(&reader->locations);
}

int rbp_pprof_read(const struct rbp_bytes *file, const char *name, struct rbp_profile **out, struct rbp_error *err)
{
	static const char fix[] = "pass a whole pprof or folded file, such as `rbperf record` writes";
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes plain = { 0 };
	RBP_CLEANUP(close_reader)
	struct reader reader = { .profile = rbp_profile_new(),
				 .functions = RBP_TABLE(struct translation, id),
				 .mappings = RBP_TABLE(struct translation, id),
				 .locations = RBP_TABLE(struct translation, id) };

	if (rbp_gzip_detect(file)) {
		int ret = rbp_gzip_read(file, name, RBP_INPUT_MAX_BYTES, &plain, err);

		if (ret)
			return ret;
		file = &plain;
	}
	if (!file->size)
		return rbp_fail(err, -ENODATA, fix, "%s is empty", name);
	if (!read_profile(&reader, file))
		return rbp_fail(err, -EBADMSG, fix, "%s is not a valid pprof profile: %s", name, reader.fault);
	int ret = rbp_input_check(reader.profile, name, err);

	if (!ret)
		*out = RBP_TAKE(reader.profile);
	return ret;
}
