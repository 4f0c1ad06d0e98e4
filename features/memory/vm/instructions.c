#include "features/memory/vm/instructions.h"

#include <string.h>

#include "machine/code.h"

#define MAX_INSTRUCTIONS 512
#define LONGEST_INSTRUCTION 5 /* words */
#define MAX_DATA_BYTES ((uint64_t)16 << 20)
#define HANDLER_REACH (1 << 20)
#define MAX_RECENT 4096

#define STRING RBP_TYPE_BIT(RBP_T_STRING)
#define ARRAY RBP_TYPE_BIT(RBP_T_ARRAY)
#define HASH RBP_TYPE_BIT(RBP_T_HASH)
#define DATA RBP_TYPE_BIT(RBP_T_DATA)
#define IMEMO RBP_TYPE_BIT(RBP_T_IMEMO)
#define STRUCT RBP_TYPE_BIT(RBP_T_STRUCT)
#define NUMBER (RBP_TYPE_BIT(RBP_T_FLOAT) | RBP_TYPE_BIT(RBP_T_BIGNUM))
#define CALL (ARRAY | HASH | DATA | IMEMO) /* arguments, a block and caches */

/* What each instruction of insns.def can allocate without pushing a frame. */
static const struct maker {
	const char *name;
	uint32_t types;
} makers[] = {
	{ "putstring", STRING },
	{ "tostring", STRING },
	{ "anytostring", STRING },
	{ "intern", STRING | RBP_TYPE_BIT(RBP_T_SYMBOL) },
	{ "newarray", ARRAY },
	{ "newarraykwsplat", ARRAY },
	{ "duparray", ARRAY },
	{ "duphash", HASH },
	{ "getblockparam", DATA | IMEMO },
	{ "setspecial", ARRAY | IMEMO },
	{ "opt_minus", NUMBER },
	{ "opt_mult", NUMBER },
	{ "opt_succ", NUMBER },
	{ "opt_setinlinecache", IMEMO },
	{ "concatstrings", STRING },
	{ "toregexp", RBP_ANY_TYPE },
	{ "getspecial", STRING },
	{ "opt_div", NUMBER },
	{ "opt_mod", NUMBER },
	{ "opt_ltlt", STRING | ARRAY },
	{ "opt_regexpmatch1", RBP_ANY_TYPE },
	{ "opt_regexpmatch2", RBP_ANY_TYPE },
	{ "opt_plus", STRING | ARRAY | NUMBER },
	{ "objtostring", STRING },
	{ "newhash", HASH },
	{ "newrange", STRUCT },
	{ "splatarray", ARRAY },
	{ "concatarray", ARRAY },
	{ "expandarray", ARRAY },
	{ "opt_aref", ARRAY | NUMBER },
	{ "opt_aset", STRING | ARRAY | HASH },
	{ "opt_aset_with", HASH },
	{ "opt_getconstant_path", IMEMO },
	{ "send", CALL },
	{ "opt_send_without_block", CALL },
	{ "invokesuper", CALL },
	{ "invokeblock", CALL },
	{ "throw", IMEMO },
	{ "defineclass", RBP_ANY_TYPE },
	{ "definemethod", RBP_ANY_TYPE },
	{ "definesmethod", RBP_ANY_TYPE },
	{ "invokebuiltin", RBP_ANY_TYPE },
	{ "opt_invokebuiltin_delegate", RBP_ANY_TYPE },
	{ "opt_invokebuiltin_delegate_leave", RBP_ANY_TYPE },
};

/* Code is threaded: an instruction's first word is the address of its handler. */
struct handler {
	uint64_t address;
	struct rbp_makers makers; /* were it before the pc, and at it */
};

struct answer {
	struct answer_key {
		uint64_t iseq, pc;
	} key;
	struct rbp_makers makers;
};

static bool is_late(const struct rbp_layout *layout, const char *name)
{
	for (const char *const *late = layout->late_instructions; *late; late++)
		if (strcmp(*late, name) == 0)
			return true;
	return false;
}

static struct rbp_makers makers_named(const struct rbp_ruby *ruby, const char *name)
{
	name += rbp_starts_with(name, "trace_") ? strlen("trace_") : 0;
	for (const struct maker *maker = makers; maker < makers + ARRAY_SIZE(makers); maker++) {
		if (strcmp(maker->name, name) == 0)
			return is_late(&ruby->layout, name) ? (struct rbp_makers){ .at = maker->types }
							    : (struct rbp_makers){ .before = maker->types };
	}
	return (struct rbp_makers){ 0 };
}

/* The names are in the order of their numbers: all the plain ones, and then each again for tracing. */
static size_t read_names(const struct rbp_ruby *ruby, const struct rbp_segment *segment,
			 struct rbp_makers by_number[MAX_INSTRUCTIONS])
{
	static const char first[] = "nop\0getlocal\0setlocal";
	size_t size = RBP_MIN(segment->file_size, MAX_DATA_BYTES), count = 0, plain = 0;
	RBP_CLEANUP(rbp_free) char *data = rbp_alloc(size + 1, 1);
	const char *name = rbp_elf_read(ruby->binary->elf, segment->address, data, size)
				   ? memmem(data, size, first, sizeof(first))
				   : NULL;

	for (; name && name < data + size && count < MAX_INSTRUCTIONS; name += strlen(name) + 1) {
		plain = plain || strcmp(name, "trace_nop") != 0 ? plain : count;
		by_number[count++] = makers_named(ruby, name);
		if (count == 2 * plain)
			return count;
	}
	return 0;
}

/* insns_address_table has no symbol. No other array has so many addresses from the middle of a function. */
static void find_handlers(const struct rbp_ruby *ruby, const struct rbp_segment *segment,
			  const struct rbp_makers *by_number, size_t count, struct rbp_table *handlers)
{
	RBP_CLEANUP(rbp_functions_free) struct rbp_functions functions = rbp_functions_of(ruby->binary->elf);
	size_t size = RBP_MIN(segment->file_size, MAX_DATA_BYTES) / 8, run = 0;
	RBP_CLEANUP(rbp_free) uint64_t *words = rbp_alloc(size + 1, 8);
	const rbp_addresses *starts = &functions.starts;

	if (!starts->count || !rbp_ruby_read(ruby, (ruby->bias + segment->address) & ~7ULL, words, 8 * size))
		return;
	for (size_t i = 0; i <= size; i++) {
		uint64_t address = words[i] - ruby->bias;
		bool inside = address > starts->items[0] && address < starts->items[starts->count - 1] &&
			      !rbp_functions_start_at(&functions, address);

		if (inside && (!run || words[i] - words[i - 1] + HANDLER_REACH < 2 * HANDLER_REACH)) {
			run++;
			continue;
		}
		for (size_t number = 0; run == count && number < count; number++)
			((struct handler *)rbp_table_get(handlers, &words[i - count + number], NULL))->makers =
				by_number[number];
		if (run == count)
			return;
		run = inside;
	}
}

struct rbp_instructions rbp_instructions_learn(const struct rbp_ruby *ruby)
{
	struct rbp_instructions instructions = { .handlers = RBP_TABLE(struct handler, address),
						 .recent = RBP_TABLE(struct answer, key),
						 .is_needed = ruby->layout.late_instructions[0] };
	struct rbp_makers by_number[MAX_INSTRUCTIONS];
	const struct rbp_elf *elf = ruby->binary->elf;
	size_t count = 0;

	/* The data comes after the code. */
	for (size_t i = elf->segments.count; instructions.is_needed && !count && i--;)
		count = read_names(ruby, &elf->segments.items[i], by_number);
	for (size_t i = elf->segments.count; count && !instructions.handlers.count && i--;)
		find_handlers(ruby, &elf->segments.items[i], by_number, count, &instructions.handlers);
	return instructions;
}

struct rbp_instructions rbp_instructions_copy(const struct rbp_instructions *instructions)
{
	return (struct rbp_instructions){ rbp_table_copy(&instructions->handlers), RBP_TABLE(struct answer, key),
					  instructions->is_needed };
}

void rbp_instructions_clear(struct rbp_instructions *instructions)
{
	rbp_table_clear(&instructions->handlers);
	rbp_table_clear(&instructions->recent);
}

/* No operand is a handler's address. */
static struct rbp_makers makers_of(const struct rbp_table *handlers, const uint64_t *pc)
{
	const struct handler *at = rbp_table_find(handlers, pc), *before = NULL;

	for (int back = 1; !before && back <= LONGEST_INSTRUCTION; back++)
		before = rbp_table_find(handlers, pc - back);
	return (struct rbp_makers){ before ? before->makers.before : 0, at ? at->makers.at : 0 };
}

struct rbp_makers rbp_instructions_at(struct rbp_instructions *instructions, const struct rbp_ruby *ruby,
				      const struct rbp_frame *frame)
{
	struct answer_key key = { frame->iseq, frame->pc };
	uint64_t words[LONGEST_INSTRUCTION + 1];

	if (!instructions->is_needed)
		return (struct rbp_makers){ .before = RBP_ANY_TYPE };
	if (!instructions->handlers.count ||
	    !rbp_ruby_read(ruby, frame->pc + 8 - sizeof(words), words, sizeof(words))) {
		const struct answer *known = rbp_table_find(&instructions->recent, &key);

		return known ? known->makers : (struct rbp_makers){ RBP_ANY_TYPE, RBP_ANY_TYPE };
	}
	if (instructions->recent.count >= MAX_RECENT)
		rbp_table_clear(&instructions->recent);
	struct answer *answer = rbp_table_get(&instructions->recent, &key, NULL);

	answer->makers = makers_of(&instructions->handlers, &words[LONGEST_INSTRUCTION]);
	return answer->makers;
}
