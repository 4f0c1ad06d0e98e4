/* Concatenated protobuf messages merge, so each table row goes out as a Profile of its own and memory stays small. */
#include "format/comments.h"
#include "format/gzip.h"
#include "format/pprof.h"
#include "pprof.pb-c.h"

struct writer {
	ProtobufCBuffer buffer; /* first, so that append() can find the rest */
	FILE *out;
	const struct rbp_profile *profile;
	RBP_VEC(uint64_t) location_ids;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
	fwrite_unlocked(data, 1, size, ((struct writer *)buffer)->out);
}

static Pprof__ValueType value_type(struct rbp_value_type type)
{
	Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;

	message.type = type.name;
	message.unit = type.unit;
	return message;
}

static void write_header(struct writer *writer, const struct rbp_comment_list *comments)
{
	const struct rbp_profile *profile = writer->profile;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	Pprof__ValueType types[RBP_MAX_SAMPLE_TYPES], *type_list[RBP_MAX_SAMPLE_TYPES];
	Pprof__ValueType period_type = value_type(profile->period_type);

	for (uint32_t i = 0; i < profile->type_count; i++) {
		types[i] = value_type(profile->types[i]);
		type_list[i] = &types[i];
	}
	piece.n_sample_type = profile->type_count;
	piece.sample_type = type_list;
	piece.default_sample_type = profile->types[profile->default_type].name;
	piece.time_nanos = profile->start_ns;
	piece.duration_nanos = profile->duration_ns;
	piece.period_type = &period_type;
	piece.period = profile->period;
	piece.n_comment = comments->count;
	piece.comment = comments->strings;
	pprof__profile__pack_to_buffer(&piece, &writer->buffer);
}

static void write_sample(struct writer *writer, const struct rbp_sample *sample)
{
	const struct rbp_profile *profile = writer->profile;
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	Pprof__Sample message = PPROF__SAMPLE__INIT, *list = &message;
	Pprof__Label labels[RBP_MAX_LABELS], *label_list[RBP_MAX_LABELS];
	const struct rbp_label *set = rbp_profile_labels_at(profile, sample->key.labels, &message.n_label);

	writer->location_ids.count = 0;
	for (uint32_t stack = sample->key.stack; stack; stack = rbp_profile_stack_at(profile, stack)->parent)
		RBP_VEC_PUSH(&writer->location_ids, rbp_profile_stack_at(profile, stack)->location);
	for (size_t i = 0; i < message.n_label; i++) {
		pprof__label__init(&labels[i]);
		labels[i].key = set[i].key;
		labels[i].str = set[i].text;
		labels[i].num = set[i].number;
		/* Readers drop a label that is all zeros. */
		labels[i].num_unit = set[i].text || set[i].number || set[i].unit ? set[i].unit : set[i].key;
		label_list[i] = &labels[i];
	}
	message.label = label_list;
	message.n_location_id = writer->location_ids.count;
	message.location_id = writer->location_ids.items;
	message.n_value = profile->type_count;
	message.value = (int64_t *)sample->values;
	piece.n_sample = 1;
	piece.sample = &list;
	pprof__profile__pack_to_buffer(&piece, &writer->buffer);
}

/* Ruby frames get the empty mapping. Claiming to be symbolized keeps pprof from looking for a binary. */
static void write_mapping(struct writer *writer, uint32_t id)
{
	const struct rbp_profile_mapping *mapping = rbp_profile_mapping_at(writer->profile, id);
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	Pprof__Mapping message = PPROF__MAPPING__INIT, *list = &message;

	message.id = id + 1;
	message.memory_start = mapping->start;
	message.memory_limit = mapping->limit;
	message.file_offset = mapping->offset;
	message.filename = mapping->file;
	message.build_id = mapping->build_id;
	message.has_functions = message.has_filenames = message.has_line_numbers = true;
	piece.n_mapping = 1;
	piece.mapping = &list;
	pprof__profile__pack_to_buffer(&piece, &writer->buffer);
}

static void write_location(struct writer *writer, uint32_t id)
{
	const struct rbp_location *location = rbp_profile_location_at(writer->profile, id);
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	Pprof__Location message = PPROF__LOCATION__INIT, *list = &message;
	Pprof__Line line = PPROF__LINE__INIT, *lines = &line;

	line.function_id = location->function;
	line.line = location->line;
	message.id = id;
	message.mapping_id = location->mapping + 1;
	message.address = location->address;
	message.n_line = 1;
	message.line = &lines;
	piece.n_location = 1;
	piece.location = &list;
	pprof__profile__pack_to_buffer(&piece, &writer->buffer);
}

/* No system_name: with one, pprof takes `<main>` and `Foo#<=>` for C++ and cuts them. */
static void write_function(struct writer *writer, uint32_t id)
{
	const struct rbp_function *function = rbp_profile_function_at(writer->profile, id);
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	Pprof__Function message = PPROF__FUNCTION__INIT, *list = &message;

	message.id = id;
	message.name = function->name;
	message.filename = function->file;
	message.start_line = function->start_line;
	piece.n_function = 1;
	piece.function = &list;
	pprof__profile__pack_to_buffer(&piece, &writer->buffer);
}

static void write_string(struct writer *writer, const struct rbp_pool_item *string)
{
	Pprof__Profile piece = PPROF__PROFILE__INIT;

	piece.n_string_table = 1;
	piece.string_table = &(ProtobufCBinaryData){ string->size, (uint8_t *)string->bytes };
	pprof__profile__pack_to_buffer(&piece, &writer->buffer);
}

void rbp_pprof_write(const struct rbp_profile *profile, FILE *out)
{
	struct writer writer = { .buffer = { append }, .out = rbp_gzip_open(out), .profile = profile };
	RBP_CLEANUP(rbp_comment_list_clear) struct rbp_comment_list comments = rbp_comment_list_of(profile);

	write_header(&writer, &comments);
	for (uint32_t id = 0; id < profile->mappings.count; id++)
		write_mapping(&writer, id);
	for (uint32_t i = 0; i < profile->samples.count; i++)
		write_sample(&writer, rbp_profile_sample_at(profile, i));
	for (uint32_t id = 1; id < profile->locations.count; id++)
		write_location(&writer, id);
	for (uint32_t id = 1; id < profile->functions.count; id++)
		write_function(&writer, id);
	RBP_VEC_EACH(string, &profile->strings.entries)
		write_string(&writer, string);
	RBP_VEC_EACH(string, &comments.more_strings.entries)
		write_string(&writer, string);
	fclose(writer.out);
	RBP_VEC_FREE(&writer.location_ids);
}
