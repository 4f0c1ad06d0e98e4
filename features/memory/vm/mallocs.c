/*
 * Every allocating function of gc.c ends in objspace_malloc_increase(objspace, new_size, old_size, type), which has
 * lost its unused second parameter to the compiler. Where that is inlined, as at -O3, what is left to go by is a call
 * of malloc(), calloc() or realloc() whose result goes to malloc_usable_size().
 */
#include "features/memory/vm/mallocs.h"

#include <string.h>

#include "machine/code.h"
#include "ruby/objects/objects.h"

#define ARGUMENT_REACH 10 /* instructions */
#define XMALLOC_DEPTH 2
#define MAX_TABLED 4096

/* enum memop_type */
enum {
	MEMOP_MALLOC,
	MEMOP_FREE,
	MEMOP_REALLOC,
};

/* The number that the code just before the call puts in an argument; or -1. */
static int64_t constant_argument(const rbp_instructions *function, size_t call, unsigned int argument)
{
	for (size_t i = call; i-- > rbp_excess(call, ARGUMENT_REACH) && !function->items[i].branches;) {
		const struct rbp_instruction *instruction = &function->items[i];

		if (rbp_isa_register_index(instruction->changes) != rbp_isa_argument_index(argument))
			continue;
		if (instruction->operation == RBP_OP_CLEAR)
			return 0;
		return instruction->operation == RBP_OP_MOVE && !instruction->memory.size && !instruction->registers[1]
			       ? instruction->immediate
			       : -1;
	}
	return -1;
}

static bool counts_new_block(const rbp_instructions *function, size_t call)
{
	return function->items[call].operation == RBP_OP_CALL && constant_argument(function, call, 2) == 0 &&
	       constant_argument(function, call, 3) == MEMOP_MALLOC;
}

static bool add_call(struct rbp_malloc_calls *calls, const rbp_instructions *function, size_t call, int size_register,
		     int old_size_register)
{
	uint64_t start = function->items[0].address;

	if (calls->count == RBP_BUFFER_SITES)
		return false;
	calls->addresses[calls->count] = function->items[call].address;
	calls->size_registers[calls->count] = size_register;
	calls->old_size_registers[calls->count] = old_size_register;
	calls->functions[calls->count].start = start;
	calls->functions[calls->count++].bytes = function->items[function->count - 1].address - start;
	return true;
}

/* Is the callee objspace_malloc_increase()? Each of its callers must pass a memop_type, and both kinds that allocate
 * must occur. */
static bool classify_calls(const struct rbp_functions *functions, uint64_t callee, struct rbp_mallocs *mallocs)
{
	rbp_addresses calls = { 0 };
	rbp_instructions code = { 0 };
	int size = rbp_isa_argument_index(1), old_size = rbp_isa_argument_index(2);
	bool sound = true;

	rbp_functions_find_calls(functions, callee, &calls);
	for (size_t i = 0; sound && i < calls.count; i++) {
		rbp_functions_decode(functions, calls.items[i], &code);
		size_t call = rbp_code_index_of(&code, calls.items[i]);

		if (call == code.count)
			continue;
		int64_t type = constant_argument(&code, call, 3);

		if (counts_new_block(&code, call))
			sound = add_call(&mallocs->new, &code, call, size, old_size);
		else if (type != MEMOP_REALLOC)
			sound = type == MEMOP_FREE;
		/* rb_gc_adjust_memory_usage() passes a zero for one of the sizes, and allocates nothing. */
		else if (constant_argument(&code, call, 1) < 0 && constant_argument(&code, call, 2) < 0)
			sound = add_call(&mallocs->resized, &code, call, size, old_size);
	}
	RBP_VEC_FREE(&calls);
	RBP_VEC_FREE(&code);
	return sound && mallocs->new.count && mallocs->resized.count;
}

static uint64_t slot_in(const struct rbp_elf *elf, const char *section, const char *name)
{
	const Elf_Data *symbols = rbp_elf_section(elf, ".dynsym"), *names = rbp_elf_section(elf, ".dynstr");
	const Elf_Data *relocations = symbols && names ? rbp_elf_section(elf, section) : NULL;
	size_t size = strlen(name) + 1;

	for (size_t i = 0; relocations && i < relocations->d_size / sizeof(Elf64_Rela); i++) {
		Elf64_Rela relocation;
		Elf64_Sym symbol;

		memcpy(&relocation, (const char *)relocations->d_buf + i * sizeof(relocation), sizeof(relocation));
		if (ELF64_R_SYM(relocation.r_info) >= symbols->d_size / sizeof(symbol))
			continue;
		memcpy(&symbol, (const char *)symbols->d_buf + ELF64_R_SYM(relocation.r_info) * sizeof(symbol),
		       sizeof(symbol));
		if (symbol.st_name + size <= names->d_size &&
		    memcmp((const char *)names->d_buf + symbol.st_name, name, size) == 0)
			return relocation.r_offset;
	}
	return 0;
}

/* The word that the loader fills with the address of this function of another library; or 0. */
static uint64_t import_slot(const struct rbp_elf *elf, const char *name)
{
	return slot_in(elf, ".rela.plt", name) ?: slot_in(elf, ".rela.dyn", name);
}

static bool find_counting(const struct rbp_functions *functions, const rbp_addresses *near, struct rbp_mallocs *mallocs)
{
	rbp_instructions code = { 0 };
	bool found = false;

	for (size_t i = 0; !found && i < near->count; i++) {
		rbp_functions_decode(functions, near->items[i], &code);
		for (size_t call = 0; !found && call < code.count; call++) {
			*mallocs = (struct rbp_mallocs){ 0 };
			found = counts_new_block(&code, call) && code.items[call].immediate &&
				classify_calls(functions, code.items[call].immediate, mallocs);
		}
	}
	RBP_VEC_FREE(&code);
	return found;
}

/* The words that the calls of these functions go through. */
struct imports {
	const struct rbp_elf *elf;
	uint64_t malloc, calloc, realloc, usable_size, free;
};

static uint64_t callee_of(const struct imports *imports, const struct rbp_instruction *call)
{
	uint8_t stub[16];

	return call->operation == RBP_OP_CALL && rbp_elf_read(imports->elf, call->immediate, stub, sizeof(stub))
		       ? rbp_isa_stub_slot(stub, call->immediate)
		       : 0;
}

/* The next call, if it is near and of this function; else 0. */
static size_t next_call(const struct imports *imports, const rbp_instructions *code, size_t from, uint64_t callee)
{
	for (size_t i = from + 1; i < code->count && i <= from + ARGUMENT_REACH; i++)
		if (code->items[i].operation == RBP_OP_CALL)
			return callee_of(imports, &code->items[i]) == callee ? i : 0;
	return 0;
}

/* The register that got the last malloc_usable_size() before this call, and still has it; or -1. */
static int old_size_register(const struct imports *imports, const rbp_instructions *code, size_t call)
{
	size_t at = call;

	while (at && callee_of(imports, &code->items[at - 1]) != imports->usable_size)
		at--;
	int kept = at && code->items[at].operation == RBP_OP_MOVE && code->items[at].registers[1]
			   ? rbp_isa_register_index(code->items[at].changes)
			   : -1;

	while (++at < call)
		if (rbp_isa_register_index(code->items[at].changes) == kept)
			return -1;
	return kept;
}

static bool add_if_allocating(const struct imports *imports, const rbp_instructions *code, size_t call,
			      struct rbp_mallocs *mallocs)
{
	uint64_t callee = callee_of(imports, &code->items[call]);
	size_t measured = callee ? next_call(imports, code, call, imports->usable_size) : 0;

	/* As it starts, Ruby measures a few blocks and frees them. */
	if (!measured || next_call(imports, code, measured, imports->free))
		return true;
	if (callee == imports->malloc || callee == imports->calloc)
		return add_call(&mallocs->new, code, call, rbp_isa_argument_index(callee == imports->calloc),
				RBP_NO_REGISTER);
	if (callee != imports->realloc)
		return true;
	int old_size = old_size_register(imports, code, call);

	return old_size >= 0 && add_call(&mallocs->resized, code, call, rbp_isa_argument_index(1), old_size);
}

static bool find_allocating(const struct rbp_functions *functions, const rbp_addresses *near,
			    struct rbp_mallocs *mallocs)
{
	const struct rbp_elf *elf = functions->elf;
	struct imports imports = { .elf = elf,
				   .malloc = import_slot(elf, "malloc"),
				   .calloc = import_slot(elf, "calloc"),
				   .realloc = import_slot(elf, "realloc"),
				   .usable_size = import_slot(elf, "malloc_usable_size"),
				   .free = import_slot(elf, "free") };
	rbp_instructions code = { 0 };
	bool sound = imports.usable_size && imports.free;

	*mallocs = (struct rbp_mallocs){ 0 };
	for (size_t i = 0; sound && i < near->count; i++) {
		rbp_functions_decode(functions, near->items[i], &code);
		for (size_t call = 0; sound && call < code.count; call++)
			sound = add_if_allocating(&imports, &code, call, mallocs);
	}
	RBP_VEC_FREE(&code);
	return sound && mallocs->new.count && mallocs->resized.count;
}

/* Looks in these functions, in both ways. */
static bool find_among(const struct rbp_functions *functions, const rbp_addresses *near, struct rbp_mallocs *mallocs)
{
	return find_counting(functions, near, mallocs) || find_allocating(functions, near, mallocs);
}

/* The functions that global tables point to. */
struct tabled {
	const struct rbp_functions *functions;
	rbp_addresses *found;
};

static bool take_tabled(const struct rbp_ruby *ruby, const uint64_t *words, void *context)
{
	const struct tabled *tabled = context;

	for (int i = 0; i < 3; i++)
		if (!rbp_functions_start_at(tabled->functions, words[i] - ruby->bias))
			return false;
	RBP_VEC_EACH(known, tabled->found)
		if (*known == words[0] - ruby->bias)
			return false;
	RBP_VEC_PUSH(tabled->found, words[0] - ruby->bias);
	return tabled->found->count == MAX_TABLED;
}

struct rbp_mallocs rbp_mallocs_find(const struct rbp_ruby *ruby)
{
	static const char *const entries[] = { "ruby_xmalloc", "ruby_xcalloc", "ruby_xrealloc", "ruby_sized_xrealloc" };
	const struct rbp_elf *elf = ruby->binary->elf;
	RBP_CLEANUP(rbp_functions_free) struct rbp_functions functions = rbp_functions_of(elf);
	struct rbp_mallocs mallocs = { 0 };
	rbp_addresses near = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		RBP_VEC_PUSH(&near, rbp_elf_symbol(elf, entries[i]));
	rbp_functions_add_callees(&functions, XMALLOC_DEPTH, &near);
	bool found = find_among(&functions, &near, &mallocs);

	/* A build with a modular collector calls it through a table of functions. */
	if (!found && ruby->layout.may_have_modular_gc) {
		near.count = 0;
		rbp_variables_search(ruby, take_tabled, &(struct tabled){ .functions = &functions, .found = &near });
		rbp_functions_add_callees(&functions, 1, &near);
		found = find_among(&functions, &near, &mallocs);
	}
	RBP_VEC_FREE(&near);
	if (!found)
		return (struct rbp_mallocs){ 0 };
	mallocs.malloc_slot = import_slot(elf, "malloc");
	return mallocs;
}
