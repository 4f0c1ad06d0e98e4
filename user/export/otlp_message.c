/*
 * An OTLP request has one dictionary of stacks, locations, attributes and strings, to which samples refer by index. The
 * samples are built first, and intern what they use; the dictionary then holds just that. Every protobuf message comes
 * from the builder's blocks, which are freed together once the request is packed.
 */
#include "export/otlp_message.h"

#include <string.h>

#include "export/identity.h"
#include "otlp.pb-c.h"
#include "profile/names.h"

#define BLOCK_BYTES 65536

/* A message, which lasts as long as the builder. */
#define NEW(builder, Type, prefix) \
	({ \
		Otlp__##Type *new_ = allocate(builder, sizeof(*new_)); \
		otlp__##prefix##__init(new_); \
		new_; \
	})
/* Room for `count` items in a repeated field. */
#define RESERVE(builder, field, count) ((field) = allocate(builder, (count) * sizeof(*(field))))
#define APPEND(message, field, item) ((message)->field[(message)->n_##field++] = (item))

struct link {
	uint8_t trace_id[16], span_id[8];
};

/* A label set, as an OTLP sample has it. */
struct sample_labels {
	uint32_t labels;
	int32_t link, attribute_count, *attributes;
	uint64_t *timestamp;
};

struct builder {
	const struct rbp_profile *period;
	struct rbp_profile *names; /* only for its strings, functions, mappings and locations */
	struct rbp_copier copier;
	struct rbp_pool values; /* the texts of attributes, which are written in place */
	struct rbp_table stacks, attributes, links, label_sets; /* the first three in the dictionary's order */
	RBP_VEC(void *) blocks;
	char *spare;
	size_t spare_size;
};

static void *allocate(struct builder *builder, size_t size)
{
	size = (size + 7) & ~7UL;
	if (size > builder->spare_size || !builder->spare) {
		builder->spare_size = RBP_MAX(size, BLOCK_BYTES);
		builder->spare = rbp_alloc(builder->spare_size, 1);
		RBP_VEC_PUSH(&builder->blocks, builder->spare);
	}
	builder->spare += size;
	builder->spare_size -= size;
	return builder->spare - size;
}

static int32_t intern(struct rbp_table *table, const void *key)
{
	return (int32_t)rbp_table_index(table, rbp_table_get(table, key, NULL));
}

static int32_t attribute(struct builder *builder, const char *key, const char *text, int64_t number)
{
	struct rbp_label label = { .key = rbp_profile_string(builder->names, key), .number = number };

	label.text = rbp_pool_add(&builder->values, text, strlen(text));
	return intern(&builder->attributes, &label);
}

static Otlp__Value *value_of(struct builder *builder, const char *text, int64_t number)
{
	Otlp__Value *value = NEW(builder, Value, value);

	value->kind_case = *text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_NUMBER;
	if (*text)
		value->text = (char *)text;
	else
		value->number = number;
	return value;
}

static bool read_hex(const char *text, uint8_t *bytes, size_t size)
{
	if (strlen(text) != 2 * size)
		return false;
	for (size_t i = 0; i < size; i++)
		if (sscanf(text + 2 * i, "%2hhx", &bytes[i]) != 1)
			return false;
	return true;
}

/* NULL for a local label, and for one that OTLP has in the resource, as the timestamp, or in the link to a span. */
static const char *attribute_key(const char *key, bool linked)
{
	bool is_in_link = linked && (rbp_key_is(key, RBP_LABEL_SPAN_ID) || rbp_key_is(key, RBP_LABEL_TRACE_ID));

	if (is_in_link || rbp_is_local_label(key) || rbp_is_process_label(key) ||
	    rbp_key_is(key, RBP_LABEL_END_TIMESTAMP_NS))
		return NULL;
	if (rbp_key_is(key, RBP_LABEL_THREAD_ID))
		return "thread.id";
	return rbp_key_is(key, RBP_LABEL_THREAD_NAME) ? "thread.name" : key;
}

static const struct sample_labels *sample_labels_of(struct builder *builder, uint32_t set)
{
	const struct rbp_profile *period = builder->period;
	struct link link;
	size_t count;
	bool added;
	struct sample_labels *converted = rbp_table_get(&builder->label_sets, &set, &added);

	if (!added)
		return converted;
	if (read_hex(rbp_label_text(period, set, RBP_LABEL_TRACE_ID), link.trace_id, sizeof(link.trace_id)) &&
	    read_hex(rbp_label_text(period, set, RBP_LABEL_SPAN_ID), link.span_id, sizeof(link.span_id)))
		converted->link = intern(&builder->links, &link);

	const struct rbp_label *labels = rbp_profile_labels_at(period, set, &count);
	const struct rbp_label *timestamp = rbp_label_find(period, set, RBP_LABEL_END_TIMESTAMP_NS);
	converted->timestamp = timestamp ? (uint64_t *)&timestamp->number : NULL;
	RESERVE(builder, converted->attributes, count);
	for (const struct rbp_label *label = labels; label < labels + count; label++) {
		const char *key = attribute_key(rbp_profile_text(period, label->key), converted->link);

		if (key)
			converted->attributes[converted->attribute_count++] =
				attribute(builder, key, rbp_profile_text(period, label->text), label->number);
	}
	return converted;
}

static Otlp__ValueType *value_type(struct builder *builder, struct rbp_value_type type)
{
	Otlp__ValueType *message = NEW(builder, ValueType, value_type);

	message->type = (int32_t)rbp_copy_string(&builder->copier, type.name);
	message->unit = (int32_t)rbp_copy_string(&builder->copier, type.unit);
	return message;
}

/* NULL if the samples have none of the type. */
static Otlp__Profile *profile_of(struct builder *builder, const struct rbp_slice *slice, uint32_t type)
{
	const struct rbp_profile *period = builder->period;
	Otlp__Profile *profile = NEW(builder, Profile, profile);
	enum rbp_type_id id = rbp_sample_type_named(rbp_profile_text(period, period->types[type].name));
	bool ticked = id == RBP_TYPE_SAMPLES || id == RBP_TYPE_CPU;

	RESERVE(builder, profile->samples, slice->count);
	for (size_t i = 0; i < slice->count; i++) {
		const struct rbp_sample *sample = rbp_slice_at(slice, i);

		if (!sample->values[type])
			continue;
		const struct sample_labels *converted = sample_labels_of(builder, sample->key.labels);
		Otlp__Sample *message = APPEND(profile, samples, NEW(builder, Sample, sample));
		message->stack = intern(&builder->stacks, &sample->key.stack);
		message->n_attributes = converted->attribute_count;
		message->attributes = converted->attributes;
		message->link = converted->link;
		message->n_values = 1;
		message->values = (int64_t *)&sample->values[type];
		message->n_timestamps_unix_nano = converted->timestamp != NULL;
		message->timestamps_unix_nano = converted->timestamp;
	}
	if (!profile->n_samples)
		return NULL;
	profile->sample_type = value_type(builder, period->types[type]);
	profile->period_type = value_type(builder, ticked ? period->period_type : period->types[type]);
	profile->period = ticked ? period->period : 1;
	profile->time_unix_nano = period->start_ns;
	profile->duration_nano = period->duration_ns;
	return profile;
}

static void add_pair(struct builder *builder, Otlp__Resource *resource, const char *key, Otlp__Value *value)
{
	Otlp__KeyValue *pair = APPEND(resource, attributes, NEW(builder, KeyValue, key_value));

	pair->key = memcpy(allocate(builder, strlen(key) + 1), key, strlen(key) + 1);
	pair->value = value;
}

/* NULL for a label that does not describe the process. The caller frees it. */
static char *resource_key(const char *key)
{
	const struct rbp_identity_name *name = rbp_identity_name(key);

	if (name)
		return rbp_format("%s", name->otlp);
	if (rbp_starts_with(key, RBP_POD_LABEL))
		return rbp_format("k8s.pod.label.%s", key + strlen(RBP_POD_LABEL));
	return rbp_key_is(key, RBP_LABEL_PID) ? rbp_format("process.pid") : NULL;
}

static Otlp__Resource *resource_of(struct builder *builder, uint32_t set)
{
	Otlp__Resource *resource = NEW(builder, Resource, resource);
	size_t count;
	const struct rbp_label *labels = rbp_profile_labels_at(builder->period, set, &count);

	RESERVE(builder, resource->attributes, count + 1);
	add_pair(builder, resource, "process.runtime.name", value_of(builder, "ruby", 0));
	for (const struct rbp_label *label = labels; label < labels + count; label++) {
		const char *key = rbp_profile_text(builder->period, label->key);
		RBP_CLEANUP(rbp_free) char *name = resource_key(key);

		if (name)
			add_pair(builder, resource, name,
				 value_of(builder, rbp_profile_text(builder->period, label->text), label->number));
	}
	return resource;
}

static Otlp__ResourceProfiles *process_of(struct builder *builder, const struct rbp_slice *slice)
{
	Otlp__ResourceProfiles *process = NEW(builder, ResourceProfiles, resource_profiles);
	Otlp__ScopeProfiles *scope = NEW(builder, ScopeProfiles, scope_profiles);
	uint32_t type_count = builder->period->type_count;

	process->resource = resource_of(builder, rbp_slice_labels(slice));
	RESERVE(builder, process->scope_profiles, 1);
	APPEND(process, scope_profiles, scope);
	scope->scope = NEW(builder, Scope, scope);
	scope->scope->name = "rbperf";
	scope->scope->version = RBP_VERSION;
	RESERVE(builder, scope->profiles, type_count);
	/* Viewers open the first. */
	for (uint32_t i = 0; i < type_count; i++) {
		Otlp__Profile *profile = profile_of(builder, slice, (builder->period->default_type + i) % type_count);

		if (profile)
			APPEND(scope, profiles, profile);
	}
	return process;
}

static void add_stacks(struct builder *builder, Otlp__Dictionary *dictionary)
{
	RESERVE(builder, dictionary->stacks, builder->stacks.count);
	RBP_TABLE_EACH(uint32_t, leaf, &builder->stacks) {
		Otlp__Stack *stack = APPEND(dictionary, stacks, NEW(builder, Stack, stack));
		size_t depth = 0;

		for (uint32_t id = *leaf; id; id = rbp_profile_stack_at(builder->period, id)->parent)
			depth++;
		RESERVE(builder, stack->locations, depth);
		for (uint32_t id = *leaf; id; id = rbp_profile_stack_at(builder->period, id)->parent)
			APPEND(stack, locations,
			       rbp_copy_location(&builder->copier,
						 rbp_profile_stack_at(builder->period, id)->location));
	}
}

static const char *frame_type(const struct rbp_profile *names, const struct rbp_location *location)
{
	const char *file = rbp_profile_text(names, rbp_profile_mapping_at(names, location->mapping)->file);

	return !location->mapping ? "ruby" : strcmp(file, RBP_FILE_KERNEL) == 0 ? "kernel" : "native";
}

static void add_locations(struct builder *builder, Otlp__Dictionary *dictionary)
{
	RESERVE(builder, dictionary->locations, builder->names->locations.count);
	RBP_TABLE_EACH(struct rbp_location, location, &builder->names->locations) {
		Otlp__Location *message = APPEND(dictionary, locations, NEW(builder, Location, location));

		if (dictionary->n_locations == 1)
			continue;
		message->mapping = (int32_t)location->mapping;
		message->address = location->address;
		RESERVE(builder, message->lines, 1);
		Otlp__Line *line = APPEND(message, lines, NEW(builder, Line, line));
		line->function = (int32_t)location->function;
		line->line = location->line;
		RESERVE(builder, message->attributes, 1);
		APPEND(message, attributes,
		       attribute(builder, "profile.frame.type", frame_type(builder->names, location), 0));
	}
}

static void add_code(struct builder *builder, Otlp__Dictionary *dictionary)
{
	RESERVE(builder, dictionary->functions, builder->names->functions.count);
	RBP_TABLE_EACH(struct rbp_function, function, &builder->names->functions) {
		Otlp__Function *message = APPEND(dictionary, functions, NEW(builder, Function, function));

		message->name = (int32_t)function->name;
		message->filename = (int32_t)function->file;
		message->start_line = function->start_line;
	}
	RESERVE(builder, dictionary->mappings, builder->names->mappings.count);
	RBP_TABLE_EACH(struct rbp_profile_mapping, mapping, &builder->names->mappings) {
		Otlp__Mapping *message = APPEND(dictionary, mappings, NEW(builder, Mapping, mapping));

		message->memory_start = mapping->start;
		message->memory_limit = mapping->limit;
		message->file_offset = mapping->offset;
		message->filename = (int32_t)mapping->file;
		RESERVE(builder, message->attributes, 1);
		if (mapping->build_id)
			APPEND(message, attributes,
			       attribute(builder, "process.executable.build_id.gnu",
					 rbp_profile_text(builder->names, mapping->build_id), 0));
	}
}

/* The first entry of each table is its zero value. */
static Otlp__Dictionary *dictionary_of(struct builder *builder)
{
	Otlp__Dictionary *dictionary = NEW(builder, Dictionary, dictionary);

	add_stacks(builder, dictionary);
	add_locations(builder, dictionary);
	add_code(builder, dictionary);
	RESERVE(builder, dictionary->links, builder->links.count);
	RBP_TABLE_EACH(struct link, link, &builder->links) {
		Otlp__Link *message = APPEND(dictionary, links, NEW(builder, Link, link));

		if (dictionary->n_links == 1)
			continue;
		message->trace_id = (ProtobufCBinaryData){ sizeof(link->trace_id), link->trace_id };
		message->span_id = (ProtobufCBinaryData){ sizeof(link->span_id), link->span_id };
	}
	RESERVE(builder, dictionary->attributes, builder->attributes.count);
	RBP_TABLE_EACH(struct rbp_label, label, &builder->attributes) {
		Otlp__Attribute *message = APPEND(dictionary, attributes, NEW(builder, Attribute, attribute));

		message->key = (int32_t)label->key;
		if (label->key)
			message->value =
				value_of(builder, rbp_pool_at(&builder->values, label->text)->bytes, label->number);
	}
	RESERVE(builder, dictionary->strings, builder->names->strings.entries.count);
	RBP_VEC_EACH(string, &builder->names->strings.entries)
		APPEND(dictionary, strings, (char *)string->bytes);
	return dictionary;
}

static void clear_builder(struct builder *builder)
{
	RBP_VEC_EACH(block, &builder->blocks)
		free(*block);
	RBP_VEC_FREE(&builder->blocks);
	rbp_pool_clear(&builder->values);
	rbp_table_clear(&builder->stacks);
	rbp_table_clear(&builder->attributes);
	rbp_table_clear(&builder->links);
	rbp_table_clear(&builder->label_sets);
	rbp_copier_clear(&builder->copier);
	rbp_profile_free(&builder->names);
}

static struct rbp_table table_with_zero(uint32_t size)
{
	struct rbp_table table = { .key_size = size, .entry_size = size };
	RBP_CLEANUP(rbp_free) void *zero = rbp_alloc(1, size);

	intern(&table, zero);
	return table;
}

struct rbp_bytes rbp_otlp_message(const struct rbp_slice *slice, const struct rbp_groups *processes)
{
	RBP_CLEANUP(clear_builder)
	struct builder builder = { .period = slice->period,
				   .names = rbp_profile_new(),
				   .stacks = table_with_zero(sizeof(uint32_t)),
				   .attributes = table_with_zero(sizeof(struct rbp_label)),
				   .links = table_with_zero(sizeof(struct link)),
				   .label_sets = RBP_TABLE(struct sample_labels, labels) };
	Otlp__Request request = OTLP__REQUEST__INIT;

	builder.copier = rbp_copier_new(builder.names, slice->period);
	rbp_pool_add(&builder.values, "", 0);
	RESERVE(&builder, request.resource_profiles, processes->slices.count);
	RBP_VEC_EACH(process, &processes->slices) {
		const uint32_t *first = RBP_MAX(process->samples, slice->samples);
		const uint32_t *end = RBP_MIN(process->samples + process->count, slice->samples + slice->count);

		if (first < end)
			APPEND(&request, resource_profiles,
			       process_of(&builder, &(struct rbp_slice){ .period = slice->period,
									 .samples = first,
									 .count = end - first }));
	}
	request.dictionary = dictionary_of(&builder);

	struct rbp_bytes message = { rbp_alloc(otlp__request__get_packed_size(&request) + 1, 1), 0 };
	message.size = otlp__request__pack(&request, (uint8_t *)message.data);
	return message;
}
