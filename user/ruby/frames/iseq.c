#include "ruby/frames/iseq.h"

#include <ctype.h>
#include <string.h>

#include "base/redact.h"
#include "profile/names.h"
#include "ruby/objects/classes.h"
#include "ruby/objects/methods.h"
#include "ruby/objects/objects.h"
#include "ruby/objects/symbols.h"
#include "walker/walker.h"

#define MAX_LOCALS 1024
#define ENV_WORDS_BELOW_EP 2
#define MAX_ISEQ_WORDS (4 << 20)
#define MAX_NESTING 256

/* rb_iseq_type (vm_core.h). */
enum {
	ISEQ_TOP,
	ISEQ_METHOD,
	ISEQ_BLOCK,
	ISEQ_CLASS,
	ISEQ_RESCUE,
	ISEQ_ENSURE,
	ISEQ_EVAL,
	ISEQ_MAIN,
	ISEQ_PLAIN
};

struct body {
	uint64_t iseq, flags, address;
	uint8_t bytes[RBP_ISEQ_BYTES + 8];
};

static uint64_t word_at(const struct body *body, uint32_t offset)
{
	return rbp_word_in(body->bytes, offset);
}

static uint32_t type_of(const struct body *body)
{
	return (uint32_t)word_at(body, 0);
}

static bool read_body(const struct rbp_ruby *ruby, uint64_t iseq, struct body *body)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint8_t header[RBP_ISEQ_HEADER_BYTES];

	if (!rbp_is_pointer(iseq) || !rbp_ruby_read(ruby, iseq, header, layout->iseq_body + 8))
		return false;
	*body = (struct body){ .iseq = iseq,
			       .flags = rbp_word_in(header, 0),
			       .address = rbp_word_in(header, layout->iseq_body) };
	return (body->flags & layout->imemo_mask) == layout->imemo_iseq &&
	       rbp_ruby_read(ruby, body->address, body->bytes, RBP_ISEQ_BYTES) && type_of(body) <= ISEQ_PLAIN;
}

/*
 * An iseq has an array of entries with lines, and succ_index_table (iseq.c) says at which position each begins. For the
 * first 54 positions it has the number of entries so far, in 7 bits each. For the rest it has one bit, which is set
 * where an entry begins. read_lines() goes through all positions once, and keeps those at which the line changes.
 */
#define DIRECT_POSITIONS 54
#define BLOCK_POSITIONS 512

struct line_index {
	uint64_t direct[DIRECT_POSITIONS / 9];
	struct {
		uint64_t rank, small_ranks, bits[BLOCK_POSITIONS / 64];
	} blocks[];
};

/* How many entries start at or before `position`, given how many start before it. */
static uint32_t rank_at(const struct line_index *index, uint32_t position, uint32_t before)
{
	if (position < DIRECT_POSITIONS)
		return index->direct[position / 9] >> (position % 9 * 7) & 0x7f;
	position -= DIRECT_POSITIONS;
	return before +
	       (index->blocks[position / BLOCK_POSITIONS].bits[position % BLOCK_POSITIONS / 64] >> position % 64 & 1);
}

static bool read_lines(const struct rbp_ruby *ruby, const struct body *body, struct rbp_code *code)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint32_t count = (uint32_t)word_at(body, layout->iseq_line_count), step = layout->iseq_line_size;
	size_t index_size = (code->size + 8) / 9 * sizeof(uint64_t);

	if (code->size > MAX_ISEQ_WORDS || count > code->size + 1 || step < sizeof(int32_t))
		return false;
	if (!count)
		return true;
	if (code->size >= DIRECT_POSITIONS)
		index_size =
			offsetof(struct line_index, blocks[(code->size - DIRECT_POSITIONS + 511) / BLOCK_POSITIONS]);

	RBP_CLEANUP(rbp_free) char *entries = rbp_alloc(count, step);
	RBP_CLEANUP(rbp_free) struct line_index *index = rbp_alloc(1, index_size + sizeof(*index));
	if (!rbp_ruby_read(ruby, word_at(body, layout->iseq_lines), entries, (size_t)count * step) ||
	    (count > 1 && !rbp_ruby_read(ruby, word_at(body, layout->iseq_line_index), index, index_size)))
		return false;
	for (uint32_t position = 0, rank = 0; position < code->size; position++) {
		struct rbp_line line = { position, 0 };

		rank = count > 1 ? rank_at(index, position, rank) : 1;
		if (!rank || rank > count)
			return false;
		memcpy(&line.line, entries + (size_t)(rank - 1) * step, sizeof(line.line));
		if (!code->lines.count || code->lines.items[code->lines.count - 1].line != line.line)
			RBP_VEC_PUSH(&code->lines, line);
	}
	return true;
}

int32_t rbp_line_at(const struct rbp_line *lines, size_t count, uint32_t position)
{
	size_t low = 0, high = count;

	while (low + 1 < high) {
		size_t middle = low + (high - low) / 2;

		if (lines[middle].position < position)
			low = middle;
		else
			high = middle;
	}
	return count ? lines[low].line : 0;
}

static char *before_digits(const char *start, char *end)
{
	while (end > start && isdigit((unsigned char)end[-1]))
		end--;
	return end;
}

void rbp_trim_template_suffix(char *label, const char *file)
{
	char *end = label + strlen(label), *second = before_digits(label, end);

	if (rbp_ends_with(file, ".rb") || second == end || second == label || second[-1] != '_')
		return;
	char *first = before_digits(label, second - 1);
	if (first == second - 1 || first - label < 3 || first[-1] != '_' || first[-2] != '_')
		return;
	first[first - label > 3 && first[-3] == '_' ? -3 : -2] = 0;
}

static char *read_path(const struct rbp_ruby *ruby, const struct body *body)
{
	uint64_t path = word_at(body, ruby->layout.iseq_path);
	RBP_CLEANUP(rbp_free) char *text = rbp_string_read(ruby, path);

	/* Else it is an Array of the path and the real path. */
	if (!text)
		text = rbp_string_read(ruby, rbp_array_at(ruby, path, 0));
	return text ? rbp_redact_file(text) : NULL;
}

static bool has_own_name(uint32_t type)
{
	return type == ISEQ_TOP || type == ISEQ_METHOD || type == ISEQ_CLASS || type == ISEQ_MAIN;
}

/*
 * Moves `body` out to the method, class body or file that it is in, as calculate_iseq_label() does in 3.4. Unlike
 * that, it stops at `method_iseq`, which may be the block of a define_method.
 */
static bool find_enclosing(const struct rbp_ruby *ruby, struct body *body, uint64_t method_iseq, int *blocks)
{
	for (int level = 0; level < MAX_NESTING; level++) {
		uint64_t parent = word_at(body, ruby->layout.iseq_parent);
		uint32_t type = type_of(body);

		if (!parent || body->iseq == method_iseq || has_own_name(type))
			return true;
		*blocks += type == ISEQ_BLOCK || (type == ISEQ_PLAIN && !level);
		if (!read_body(ruby, parent, body))
			return false;
	}
	return false;
}

/* Sets code->name, given code->file. */
static void name_method(const struct rbp_ruby *ruby, const struct rbp_method_entry *method,
			const struct rbp_definition *definition, struct rbp_code *code)
{
	struct rbp_method_name name = rbp_method_name(ruby, method, definition);
	RBP_CLEANUP(rbp_free) char *label = rbp_symbols_name(ruby, name.id);

	if (!label)
		return;
	if (definition->type == RBP_METHOD_RUBY)
		rbp_trim_template_suffix(label, code->file);
	code->name = name.owner ? rbp_class_qualify(ruby, name.owner, label, &code->anonymous) : RBP_TAKE(label);
	if (code->is_def && name.id != definition->original_id) {
		RBP_CLEANUP(rbp_free) char *original = rbp_symbols_name(ruby, definition->original_id);

		code->defined_as = original ? rbp_class_qualify(ruby, method->owner, original, &(uint64_t){ 0 }) : NULL;
	}
}

/* Likewise. */
static void name_iseq(const struct rbp_ruby *ruby, struct body body, const struct rbp_method_entry *method,
		      struct rbp_code *code)
{
	struct rbp_definition definition;
	int blocks = 0;

	if (method && !rbp_definition_read(ruby, method->definition, &definition))
		return;
	uint64_t method_iseq = method ? rbp_definition_iseq(ruby, &definition) : 0;

	/* A half-built frame can pair one call's code with another's method entry. */
	if ((code->is_def && body.iseq != method_iseq) || !find_enclosing(ruby, &body, method_iseq, &blocks))
		return;
	if (method && body.iseq == method_iseq)
		name_method(ruby, method, &definition, code);
	else if ((code->name = rbp_string_read(ruby, word_at(&body, ruby->layout.iseq_label))))
		rbp_trim_template_suffix(code->name, code->file);
	if (!code->name || !blocks)
		return;
	RBP_CLEANUP(rbp_free) char *outer = code->name;

	code->name =
		blocks > 1 ? rbp_format("block (%d levels) in %s", blocks, outer) : rbp_format("block in %s", outer);
}

static void locate(const struct rbp_layout *layout, const struct body *body, struct rbp_code *code)
{
	code->start = word_at(body, layout->iseq_code);
	code->size = (uint32_t)word_at(body, layout->iseq_size);
}

bool rbp_iseq_locate(const struct rbp_ruby *ruby, uint64_t iseq, struct rbp_code *code)
{
	struct body body;

	if (!read_body(ruby, iseq, &body))
		return false;
	locate(&ruby->layout, &body, code);
	return true;
}

bool rbp_iseq_read(const struct rbp_ruby *ruby, uint64_t iseq, const struct rbp_method_entry *method,
		   struct rbp_code *code)
{
	const struct rbp_layout *layout = &ruby->layout;
	struct body body;

	if (!read_body(ruby, iseq, &body))
		return false;
	code->is_def = type_of(&body) == ISEQ_METHOD;
	code->flags = body.flags;
	code->identity = rbp_identity(method ? method : &(struct rbp_method_entry){ 0 }, body.address,
				      word_at(&body, layout->iseq_path), word_at(&body, layout->iseq_label));
	locate(layout, &body, code);
	code->first_line = (int32_t)(word_at(&body, layout->iseq_first_line) >> layout->first_line_is_fixnum);
	code->file = read_path(ruby, &body);
	if (code->file)
		name_iseq(ruby, body, method, code);
	return code->name && read_lines(ruby, &body, code);
}

static const char *library_of(struct rbp_ruby *ruby, uint64_t function)
{
	const struct rbp_mapping *mapping = rbp_maps_find(&ruby->maps, function);

	if (!mapping && !rbp_maps_read(&ruby->process, &ruby->maps))
		mapping = rbp_maps_find(&ruby->maps, function);
	if (!mapping || !mapping->inode)
		return "";
	return mapping->device == ruby->binary->device && mapping->inode == ruby->binary->inode ? RBP_FILE_VM
												: mapping->path;
}

bool rbp_cfunc_read(struct rbp_ruby *ruby, const struct rbp_method_entry *method, struct rbp_code *code)
{
	struct rbp_definition definition;

	if (!rbp_definition_read(ruby, method->definition, &definition) || definition.type == RBP_METHOD_RUBY)
		return false;
	code->flags = method->flags;
	code->identity = rbp_identity(method, 0, 0, 0);
	code->file =
		rbp_format("%s", definition.type == RBP_METHOD_C ? library_of(ruby, definition.code) : RBP_FILE_VM);
	name_method(ruby, method, &definition, code);
	return code->name;
}

void rbp_code_free(struct rbp_code *code)
{
	rbp_free(&code->name);
	rbp_free(&code->file);
	rbp_free(&code->defined_as);
	RBP_VEC_FREE(&code->lines);
}

/* In the iseq's body, local_table follows the last member of insns_info (vm_core.h). */
uint32_t rbp_iseq_local(const struct rbp_ruby *ruby, uint64_t iseq, const char *name)
{
	uint64_t body = rbp_ruby_word(ruby, iseq + ruby->layout.iseq_body);
	uint32_t count = body ? rbp_ruby_word(ruby, body + ruby->layout.iseq_locals) : 0;
	uint64_t ids = name ? rbp_ruby_word(ruby, body + ruby->layout.iseq_line_index + 8) : 0;

	for (uint32_t i = 0; count <= MAX_LOCALS && i < count; i++)
		if (!name || rbp_symbols_is(ruby, rbp_ruby_word(ruby, ids + 8ULL * i), name))
			return 8 * (count - i + ENV_WORDS_BELOW_EP);
	return 0;
}
