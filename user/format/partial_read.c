#include <endian.h>
#include <errno.h>
#include <string.h>

#include "format/comments.h"
#include "format/gzip.h"
#include "format/input_limits.h"
#include "format/partial.h"
#include "partial.pb-c.h"
#include "profile/kept_trim.h"
#include "profile/statistics.h"
#include "profile/types.h"

#define MAX_CHECKPOINT_BYTES (256 << 20)
#define MAX_RATIO 20 /* by which a large file may expand; a real one has about 3 */
#define MAX_NAMES 8000000

typedef RBP_VEC(uint32_t) ids;

/* Functions, mappings, locations and stacks get the ids that the file gives them. The rest are translated. */
struct reader {
	FILE *file;
	struct rbp_profile *profile;
	ids names, strings; /* by the file's id: the profile's */
	ids label_sets; /* by the file's id: its place in the message */
	ids depths; /* of each stack */
	off_t whole_bytes; /* before the checkpoint that was last looked for */
	uint64_t expanded_bytes;
	Partial__Checkpoint *latest; /* which has yet to be added */
	bool bad;
};

static void forget(Partial__Checkpoint **message)
{
	if (*message)
		partial__checkpoint__free_unpacked(RBP_TAKE(*message), NULL);
}

static void close_reader(struct reader *reader)
{
	rbp_profile_free(&reader->profile);
	RBP_VEC_FREE(&reader->names);
	RBP_VEC_FREE(&reader->strings);
	RBP_VEC_FREE(&reader->label_sets);
	RBP_VEC_FREE(&reader->depths);
	forget(&reader->latest);
}

/* The id, if it is below `count`. Otherwise the file is bad, and from then on every id is 0, which is safe to use. */
static uint32_t below(struct reader *reader, int64_t id, size_t count)
{
	reader->bad |= (uint64_t)id >= count;
	return reader->bad ? 0 : (uint32_t)id;
}

static uint32_t translate(struct reader *reader, const ids *list, int64_t id)
{
	return list->items[below(reader, id, list->count)];
}

/* Visits the rows of a field of the message, which are `width` numbers each. */
#define EACH_ROW(row, field, width) \
	reader->bad |= message->n_##field % (width) != 0; \
	for (const int64_t *row = message->field; !reader->bad && row && row < message->field + message->n_##field; \
	     row += (width))

static void add_strings(struct reader *reader, ids *list, const ProtobufCBinaryData *strings, size_t count)
{
	for (size_t i = 0; i < count && !reader->bad; i++) {
		RBP_VEC_PUSH(list, rbp_profile_bytes(reader->profile, strings[i].len ? (char *)strings[i].data : "",
						     strings[i].len));
		reader->bad = list->count > MAX_NAMES || reader->profile->strings.bytes > RBP_INPUT_MAX_BYTES;
	}
}

static void add_code(struct reader *reader, const Partial__Checkpoint *message)
{
	struct rbp_profile *profile = reader->profile;
	const ids *names = &reader->names;

	EACH_ROW(row, functions, 3) {
		struct rbp_function function = { .name = translate(reader, names, row[0]),
						 .file = translate(reader, names, row[1]),
						 .start_line = (int32_t)row[2] };
		uint32_t next = below(reader, profile->functions.count, MAX_NAMES);

		reader->bad |= rbp_profile_function(profile, function) != next;
	}
	EACH_ROW(row, mappings, 5) {
		struct rbp_profile_mapping mapping = { .start = row[0],
						       .limit = row[1],
						       .offset = row[2],
						       .file = translate(reader, names, row[3]),
						       .build_id = translate(reader, names, row[4]) };
		uint32_t next = below(reader, profile->mappings.count, MAX_NAMES);

		reader->bad |= rbp_profile_mapping(profile, mapping) != next;
	}
	EACH_ROW(row, locations, 4) {
		struct rbp_location location = { .function = below(reader, row[0], profile->functions.count),
						 .line = (int32_t)row[1],
						 .mapping = below(reader, row[2], profile->mappings.count),
						 .address = row[3] };
		uint32_t next = below(reader, profile->locations.count, MAX_NAMES);

		reader->bad |= rbp_profile_location(profile, location) != next;
	}
}

static void add_stacks(struct reader *reader, const Partial__Checkpoint *message)
{
	struct rbp_profile *profile = reader->profile;

	EACH_ROW(row, stacks, 2) {
		uint32_t next = below(reader, profile->stacks.count, RBP_INPUT_MAX_NODES);
		uint32_t parent = below(reader, (int64_t)(next - (uint64_t)row[0]), next);
		uint32_t location = below(reader, row[1], profile->locations.count);

		RBP_VEC_PUSH(&reader->depths, below(reader, reader->depths.items[parent], RBP_INPUT_MAX_DEPTH) + 1);
		reader->bad |= !location || rbp_profile_push(profile, parent, location) != next;
	}
}

static void add_types(struct reader *reader, const Partial__Checkpoint *message)
{
	struct rbp_profile *profile = reader->profile;
	uint32_t count = 0;

	EACH_ROW(row, types, 2) {
		struct rbp_value_type type = { translate(reader, &reader->strings, row[0]),
					       translate(reader, &reader->strings, row[1]) };

		if (below(reader, count, RBP_MAX_SAMPLE_TYPES) == profile->type_count && !reader->bad)
			rbp_profile_add_type(profile, rbp_profile_text(profile, type.name),
					     rbp_profile_text(profile, type.unit));
		reader->bad = reader->bad || memcmp(&type, &profile->types[count++], sizeof(type)) != 0;
	}
	reader->bad |= count != profile->type_count;
	profile->default_type = below(reader, message->default_type, count);
	profile->period_type = profile->types[profile->default_type];
}

/* Where each label set starts in the message. Most are never interned, since only the last live objects count. */
static void find_label_sets(struct reader *reader, const Partial__Checkpoint *message)
{
	reader->label_sets.count = 1;
	for (size_t at = 0; at < message->n_label_sets && !reader->bad;) {
		RBP_VEC_PUSH(&reader->label_sets, at + 1);
		at += 1 + 4 * (size_t)below(reader, message->label_sets[at], RBP_MAX_LABELS + 1);
		reader->bad |= at > message->n_label_sets;
	}
}

static uint32_t labels_of(struct reader *reader, const Partial__Checkpoint *message, int64_t id)
{
	uint32_t at = translate(reader, &reader->label_sets, id);
	const ids *strings = &reader->strings;
	struct rbp_labels labels;

	labels.count = at ? message->label_sets[at - 1] : 0;
	for (size_t i = 0; i < labels.count; i++) {
		const int64_t *row = message->label_sets + at + 4 * i;

		labels.items[i] = (struct rbp_label){ .key = translate(reader, strings, row[0]),
						      .text = translate(reader, strings, row[1]),
						      .unit = translate(reader, strings, row[2]),
						      .number = row[3] };
	}
	return rbp_profile_labels(reader->profile, &labels);
}

static void add_samples(struct reader *reader, const Partial__Checkpoint *message, uint32_t types)
{
	struct rbp_profile *profile = reader->profile;

	EACH_ROW(row, samples, 2 + profile->type_count) {
		int64_t *sums = NULL;

		for (uint32_t type = 0; type < profile->type_count; type++) {
			if (!(types >> type & 1) || !row[2 + type])
				continue;
			if (!sums)
				sums = rbp_profile_sample(profile, below(reader, row[0], profile->stacks.count),
							  labels_of(reader, message, row[1]));
			rbp_value_add(&sums[type], row[2 + type]);
		}
		reader->bad |= profile->samples.count > RBP_INPUT_MAX_SAMPLES;
	}
}

static void add_comments(struct reader *reader, const Partial__Checkpoint *message)
{
	ids comments = { 0 };

	EACH_ROW(row, comments, 1)
		RBP_VEC_PUSH(&comments, translate(reader, &reader->strings, *row));
	reader->bad |= !rbp_comments_read(reader->profile, comments.items, comments.count);
	RBP_VEC_FREE(&comments);
}

/* Only the last has the live objects, the statistics and the times that count. */
static void add_checkpoint(struct reader *reader, const Partial__Checkpoint *message, bool last)
{
	struct rbp_profile *profile = reader->profile;

	reader->strings.count = 1;
	add_strings(reader, &reader->names, message->names, message->n_names);
	add_strings(reader, &reader->strings, message->strings, message->n_strings);
	add_code(reader, message);
	add_stacks(reader, message);
	add_types(reader, message);
	find_label_sets(reader, message);
	add_samples(reader, message, last ? UINT32_MAX : ~rbp_live_types(profile));
	if (!last)
		return;
	add_comments(reader, message);
	profile->period = message->period;
	profile->start_ns = message->start_ns;
	profile->duration_ns = message->duration_ns;
	reader->bad |= message->start_ns < 0 || message->duration_ns < 0 ||
		       message->duration_ns > INT64_MAX - message->start_ns;
}

/* The next checkpoint, or NULL if there is none that is whole. */
static Partial__Checkpoint *take_checkpoint(struct reader *reader)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes member = { 0 };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes plain = { 0 };
	uint32_t size;

	reader->whole_bytes = ftello(reader->file);
	if (!fread(&size, sizeof(size), 1, reader->file) || (member.size = le32toh(size)) > MAX_CHECKPOINT_BYTES)
		return NULL;
	member.data = rbp_alloc(member.size + 1, 1);
	if (!fread(member.data, member.size, 1, reader->file) || rbp_gzip_expand(&member, MAX_CHECKPOINT_BYTES, &plain))
		return NULL;
	reader->expanded_bytes += plain.size;
	Partial__Checkpoint *message = partial__checkpoint__unpack(NULL, plain.size, (uint8_t *)plain.data);

	reader->bad |=
		!message || reader->expanded_bytes > RBP_INPUT_MAX_BYTES + MAX_RATIO * (uint64_t)reader->whole_bytes;
	return message;
}

int rbp_partial_read(FILE *file, const char *name, struct rbp_profile **out, struct rbp_error *err)
{
	static const char fix[] = "copy the file again, or record a new one";
	RBP_CLEANUP(close_reader) struct reader reader = { .file = file, .profile = rbp_profile_new() };
	char header[sizeof(RBP_PARTIAL_HEADER)] = "";

	if (fread(header, sizeof(header) - 1, 1, file) && strcmp(header, RBP_PARTIAL_HEADER) != 0)
		return rbp_fail(err, -ENOTSUP, "upgrade rbperf", "%s was written in a newer format", name);
	RBP_VEC_PUSH(&reader.names, 0);
	RBP_VEC_PUSH(&reader.strings, 0);
	RBP_VEC_PUSH(&reader.label_sets, 0);
	RBP_VEC_PUSH(&reader.depths, 0);
	if (!(reader.latest = take_checkpoint(&reader)))
		return rbp_fail(err, -ENODATA, fix, "%s is truncated: it has no checkpoint that is whole", name);
	while (reader.latest && !reader.bad) {
		Partial__Checkpoint *next = take_checkpoint(&reader);

		add_checkpoint(&reader, reader.latest, !next);
		forget(&reader.latest);
		reader.latest = next;
	}
	if (reader.bad)
		return rbp_fail(err, -EBADMSG, fix, "%s is not a valid partial recording, or is past a limit of size",
				name);
	rbp_stat_add(reader.profile, RBP_STAT_PARTIAL_RECORDINGS, 1);
	fseeko(file, 0, SEEK_END);
	rbp_stat_add(reader.profile, RBP_STAT_UNREAD_BYTES, ftello(file) - reader.whole_bytes);
	int ret = rbp_input_check(reader.profile, name, err);

	if (ret)
		return ret;
	/* A checkpoint cannot take back the kept requests that its own have displaced. */
	rbp_kept_trim(reader.profile);
	*out = RBP_TAKE(reader.profile);
	return 0;
}
