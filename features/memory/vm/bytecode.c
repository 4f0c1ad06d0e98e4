#include "features/memory/vm/bytecode.h"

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

/* They are in the order of their numbers: all the plain ones, and then each again for tracing. */
static void read_names(const struct rbp_elf *elf, const struct rbp_segment *segment, struct rbp_instruction_set *set)
{
	static const char first[] = "nop\0getlocal\0setlocal";
	size_t size = RBP_MIN(segment->file_size, MAX_DATA_BYTES), count = 0, plain = 0;
	RBP_CLEANUP(rbp_free) char *data = rbp_alloc(size + 1, 1);
	const char *start =
		rbp_elf_read(elf, segment->address, data, size) ? memmem(data, size, first, sizeof(first)) : NULL;

	for (const char *name = start; name && name < data + size && count < MAX_INSTRUCTIONS;) {
		if (!plain && strcmp(name, "trace_nop") == 0)
			plain = count;
		name += strlen(name) + 1;
		if (++count == 2 * plain) {
			set->names = memcpy(rbp_alloc(name - start, 1), start, name - start);
			set->handlers = rbp_alloc(count, sizeof(*set->handlers));
			set->count = count;
			return;
		}
	}
}

static bool is_inside_function(const struct rbp_functions *functions, uint64_t address)
{
	const rbp_addresses *starts = &functions->starts;

	return starts->count && address > starts->items[0] && address < starts->items[starts->count - 1] &&
	       !rbp_functions_start_at(functions, address);
}

/*
 * insns_address_table has no symbol, and the loader fills it in. But no other array has just as many addresses as there
 * are instructions, all near each other and from the middle of a function.
 */
static bool find_table(const struct rbp_ruby *ruby, const struct rbp_functions *functions,
		       const struct rbp_segment *segment, struct rbp_instruction_set *set)
{
	size_t size = RBP_MIN(segment->file_size, MAX_DATA_BYTES) / 8, run = 0;
	RBP_CLEANUP(rbp_free) uint64_t *words = rbp_alloc(size + 1, 8);
	uint64_t start = segment->address & ~7ULL;

	if (!rbp_ruby_read(ruby, ruby->bias + start, words, 8 * size))
		return false;
	for (size_t i = 0; i <= size; i++) {
		bool inside = is_inside_function(functions, words[i] - ruby->bias);

		if (inside && (!run || words[i] - words[i - 1] + HANDLER_REACH < 2 * HANDLER_REACH)) {
			run++;
		} else if (run == set->count) {
			set->table = start + 8 * (i - run);
			for (size_t number = 0; number < run; number++)
				set->handlers[number] = words[i - run + number] - ruby->bias;
			return true;
		} else {
			run = inside;
		}
	}
	return false;
}

/* What one process has shown serves another only if that shows the same. */
static bool has_known_table(const struct rbp_ruby *ruby, const struct rbp_instruction_set *set)
{
	uint64_t words[MAX_INSTRUCTIONS];
	bool same = set->table && rbp_ruby_read(ruby, ruby->bias + set->table, words, 8 * set->count);

	for (size_t number = 0; same && number < set->count; number++)
		same = words[number] - ruby->bias == set->handlers[number];
	return same;
}

/* Brings the binary's set up to date, and returns whether it holds for this process. The data comes after the code. */
static bool learn_set(const struct rbp_ruby *ruby)
{
	struct rbp_instruction_set *set = &ruby->binary->instructions;
	const struct rbp_elf *elf = ruby->binary->elf;

	for (size_t i = elf->segments.count; !set->searched && !set->count && i--;)
		read_names(elf, &elf->segments.items[i], set);
	set->searched = true;
	if (!set->count || has_known_table(ruby, set))
		return set->count;
	RBP_CLEANUP(rbp_functions_free) struct rbp_functions functions = rbp_functions_of(elf);

	for (size_t i = elf->segments.count; i--;)
		if (find_table(ruby, &functions, &elf->segments.items[i], set))
			return true;
	return false;
}

struct rbp_bytecode rbp_bytecode_learn(const struct rbp_ruby *ruby)
{
	struct rbp_bytecode bytecode = { .handlers = RBP_TABLE(struct handler, address),
					 .recent = RBP_TABLE(struct answer, key),
					 .is_needed = ruby->layout.late_instructions[0] };

	if (!bytecode.is_needed || !learn_set(ruby))
		return bytecode;
	const struct rbp_instruction_set *set = &ruby->binary->instructions;
	const char *name = set->names;

	for (size_t number = 0; number < set->count; number++, name += strlen(name) + 1) {
		uint64_t address = ruby->bias + set->handlers[number];

		((struct handler *)rbp_table_get(&bytecode.handlers, &address, NULL))->makers =
			makers_named(ruby, name);
	}
	return bytecode;
}

struct rbp_bytecode rbp_bytecode_copy(const struct rbp_bytecode *bytecode)
{
	return (struct rbp_bytecode){ .handlers = rbp_table_copy(&bytecode->handlers),
				      .recent = RBP_TABLE(struct answer, key),
				      .is_needed = bytecode->is_needed };
}

void rbp_bytecode_clear(struct rbp_bytecode *bytecode)
{
	rbp_table_clear(&bytecode->handlers);
	rbp_table_clear(&bytecode->recent);
}

/* Instructions differ in length. No operand is a handler's address, so the nearest one back begins the last. */
static struct rbp_makers makers_of(const struct rbp_table *handlers, const uint64_t *pc)
{
	const struct handler *at = rbp_table_find(handlers, pc), *before = NULL;

	for (int back = 1; !before && back <= LONGEST_INSTRUCTION; back++)
		before = rbp_table_find(handlers, pc - back);
	return (struct rbp_makers){ .before = before ? before->makers.before : 0, .at = at ? at->makers.at : 0 };
}

struct rbp_makers rbp_bytecode_makers(struct rbp_bytecode *bytecode, const struct rbp_ruby *ruby,
				      const struct rbp_frame *frame)
{
	struct answer_key key = { frame->iseq, frame->pc };
	uint64_t words[LONGEST_INSTRUCTION + 1];

	if (!bytecode->is_needed)
		return (struct rbp_makers){ .before = RBP_ANY_TYPE };
	if (!bytecode->handlers.count || !rbp_ruby_read(ruby, frame->pc + 8 - sizeof(words), words, sizeof(words))) {
		const struct answer *known = rbp_table_find(&bytecode->recent, &key);

		return known ? known->makers : (struct rbp_makers){ .before = RBP_ANY_TYPE, .at = RBP_ANY_TYPE };
	}
	if (bytecode->recent.count >= MAX_RECENT)
		rbp_table_clear(&bytecode->recent);
	struct answer *answer = rbp_table_get(&bytecode->recent, &key, NULL);

	answer->makers = makers_of(&bytecode->handlers, &words[LONGEST_INSTRUCTION]);
	return answer->makers;
}
