#include <endian.h>

#include "format/comments.h"
#include "format/gzip.h"
#include "format/partial.h"
#include "partial.pb-c.h"

typedef RBP_VEC(int64_t) numbers;

/* Adds a row of numbers to a list. */
#define PUT(list, ...) put(list, (int64_t[]){ __VA_ARGS__ }, sizeof((int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t))
/* Hands the list to a field of the message. */
#define GIVE(message, field, list) ((message)->field = (list).items, (message)->n_##field = (list).count)

static void put(numbers *list, const int64_t *row, size_t count)
{
	RBP_VEC_RESERVE(list, list->count + count);
	for (size_t i = 0; i < count; i++)
		list->items[list->count++] = row[i];
}

typedef RBP_VEC(ProtobufCBinaryData) strings;

static void put_strings(strings *list, const struct rbp_pool *pool, size_t first)
{
	for (size_t id = first; id < pool->entries.count; id++)
		RBP_VEC_PUSH(list,
			     { .len = rbp_pool_at(pool, id)->size, .data = (uint8_t *)rbp_pool_at(pool, id)->bytes });
}

/* Those that the file does not have yet. Id 0 of each kind, the empty value, is never written. */
static void add_names(Partial__Checkpoint *message, struct rbp_partial_writer *writer, const struct rbp_profile *names)
{
	numbers functions = { 0 }, mappings = { 0 }, locations = { 0 }, stacks = { 0 };
	strings texts = { 0 };

	put_strings(&texts, &names->strings, writer->names + 1);
	writer->names += texts.count;
	while (writer->functions + 1 < names->functions.count) {
		const struct rbp_function *function = rbp_profile_function_at(names, ++writer->functions);

		PUT(&functions, function->name, function->file, function->start_line);
	}
	while (writer->mappings + 1 < names->mappings.count) {
		const struct rbp_profile_mapping *mapping = rbp_profile_mapping_at(names, ++writer->mappings);

		PUT(&mappings, mapping->start, mapping->limit, mapping->offset, mapping->file, mapping->build_id);
	}
	while (writer->locations + 1 < names->locations.count) {
		const struct rbp_location *location = rbp_profile_location_at(names, ++writer->locations);

		PUT(&locations, location->function, location->line, location->mapping, location->address);
	}
	while (writer->stacks + 1 < names->stacks.count) {
		const struct rbp_stack *stack = rbp_profile_stack_at(names, ++writer->stacks);

		PUT(&stacks, writer->stacks - stack->parent, stack->location);
	}
	GIVE(message, names, texts);
	GIVE(message, functions, functions);
	GIVE(message, mappings, mappings);
	GIVE(message, locations, locations);
	GIVE(message, stacks, stacks);
}

static void add_sheet(Partial__Checkpoint *message, const struct rbp_profile *sheet,
		      const struct rbp_comment_list *comments)
{
	numbers label_sets = { 0 }, samples = { 0 }, types = { 0 };
	strings texts = { 0 };

	put_strings(&texts, &sheet->strings, 1);
	put_strings(&texts, &comments->more_strings, 0);
	for (uint32_t id = 1; id < sheet->label_sets.entries.count; id++) {
		size_t count;
		const struct rbp_label *labels = rbp_profile_labels_at(sheet, id, &count);

		PUT(&label_sets, count);
		for (size_t i = 0; i < count; i++)
			PUT(&label_sets, labels[i].key, labels[i].text, labels[i].unit, labels[i].number);
	}
	RBP_VEC_RESERVE(&samples, (size_t)sheet->samples.count * (2 + sheet->type_count));
	for (uint32_t i = 0; i < sheet->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(sheet, i);

		PUT(&samples, sample->key.stack, sample->key.labels);
		put(&samples, sample->values, sheet->type_count);
	}
	for (uint32_t i = 0; i < sheet->type_count; i++)
		PUT(&types, sheet->types[i].name, sheet->types[i].unit);
	GIVE(message, strings, texts);
	GIVE(message, label_sets, label_sets);
	GIVE(message, samples, samples);
	GIVE(message, types, types);
	message->comments = comments->strings;
	message->n_comments = comments->count;
	message->default_type = sheet->default_type;
	message->period = sheet->period;
	message->start_ns = sheet->start_ns;
	message->duration_ns = sheet->duration_ns;
}

static void free_lists(Partial__Checkpoint *message)
{
	void *lists[] = { message->names,   message->functions,	 message->mappings, message->locations, message->stacks,
			  message->strings, message->label_sets, message->samples,  message->types };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		free(lists[i]);
}

void rbp_partial_write(struct rbp_partial_writer *writer, struct rbp_checkpoint checkpoint, FILE *out)
{
	RBP_CLEANUP(free_lists) Partial__Checkpoint message = PARTIAL__CHECKPOINT__INIT;
	RBP_CLEANUP(rbp_comment_list_clear) struct rbp_comment_list comments = rbp_comment_list_of(checkpoint.sheet);

	if (!writer->names)
		fputs(RBP_PARTIAL_HEADER, out);
	add_names(&message, writer, checkpoint.names);
	add_sheet(&message, checkpoint.sheet, &comments);

	RBP_CLEANUP(rbp_free) uint8_t *packed = rbp_alloc(partial__checkpoint__get_packed_size(&message), 1);
	RBP_CLEANUP(rbp_bytes_free)
	struct rbp_bytes compressed = rbp_gzip_compress(packed, partial__checkpoint__pack(&message, packed));
	uint32_t size = htole32(compressed.size);

	fwrite(&size, sizeof(size), 1, out);
	fwrite(compressed.data, 1, compressed.size, out);
}
