/*
 * _int_malloc() (malloc.c) finds the bin of a large request with largebin_index_64(), a ladder of comparisons. Each
 * rung is reached only by sizes that were too large for the one before.
 */
#include "features/memory/vm/glibc.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "machine/code.h"

#define MALLOC_DEPTH 2
#define RUNG_REACH 8 /* instructions */
#define MAX_FRAME_BYTES 1024
#define MAX_LADDERS 8
#define X86_FRAME_POINTER 6 /* as DWARF numbers them */
#define X86_STACK_POINTER 7

/* A rung compares the size, or else the size after its shift. */
static const struct {
	int64_t size, shifted;
} rungs[] = { { 0xc3f, 0xc3f }, { 0x29ff, 20 }, { 0xafff, 10 }, { 0x27fff, 4 } };

_Static_assert(RBP_MEDIUM_BUFFER > 0xc3f && RBP_LARGE_BUFFER > 0xafff, "they reach the second rung, and the fourth");

/* The jump of the rung that the code from `at` runs straight into, with the size's register unchanged; or 0. */
static size_t rung_from(const rbp_instructions *code, size_t at, size_t rung, int size_register)
{
	bool compared = false;

	for (size_t i = at; i < code->count && i < at + RUNG_REACH; i++) {
		const struct rbp_instruction *instruction = &code->items[i];

		if (instruction->branches)
			return instruction->conditional && compared ? i : 0;
		if (instruction->operation == RBP_OP_COMPARE)
			compared = instruction->immediate == rungs[rung].size ||
				   instruction->immediate == rungs[rung].shifted;
		else if (rbp_isa_register_index(instruction->changes) == size_register)
			break;
	}
	return 0;
}

/* Fills in the jump of each rung, if a ladder begins at this instruction. */
static bool climb(const rbp_instructions *code, size_t at, size_t jumps[ARRAY_SIZE(rungs)])
{
	int size_register = rbp_isa_register_index(code->items[at].registers[0]);

	if (code->items[at].operation != RBP_OP_COMPARE || code->items[at].immediate != rungs[0].size ||
	    size_register < 0)
		return false;
	jumps[0] = rung_from(code, at, 0, size_register);
	for (size_t rung = 1; rung < ARRAY_SIZE(rungs); rung++) {
		size_t last = jumps[rung - 1];

		if (!last)
			return false;
		jumps[rung] = rung_from(code, last + 1, rung, size_register);
		if (!jumps[rung])
			jumps[rung] = rung_from(code, rbp_code_index_of(code, code->items[last].immediate), rung,
						size_register);
	}
	return jumps[ARRAY_SIZE(rungs) - 1];
}

/* Can the code get from one conditional jump to another? A call that never returns seems to run into what follows. */
static bool reaches(const rbp_instructions *code, size_t from, size_t to, bool through_calls)
{
	RBP_CLEANUP(rbp_free) bool *seen = rbp_alloc(code->count, sizeof(*seen));
	RBP_VEC(size_t) next = { 0 };

	RBP_VEC_PUSH(&next, from + 1);
	RBP_VEC_PUSH(&next, rbp_code_index_of(code, code->items[from].immediate));
	while (next.count) {
		size_t at = next.items[--next.count];

		if (at >= code->count || seen[at])
			continue;
		const struct rbp_instruction *instruction = &code->items[at];
		bool calls = instruction->operation == RBP_OP_CALL;

		seen[at] = true;
		if (instruction->branches && !calls)
			RBP_VEC_PUSH(&next, rbp_code_index_of(code, instruction->immediate));
		if (!instruction->branches || instruction->conditional || (calls && through_calls))
			RBP_VEC_PUSH(&next, at + 1);
	}
	RBP_VEC_FREE(&next);
	return seen[to];
}

/* The function has other ladders, in the loop that follows the request's own. */
static bool find_ladder(const rbp_instructions *code, struct rbp_glibc_sites *sites)
{
	size_t first[ARRAY_SIZE(rungs)], other[ARRAY_SIZE(rungs)], at = 0, ladders = 1;

	while (at < code->count && !climb(code, at, first))
		at++;
	if (at == code->count || reaches(code, first[1], first[1], false))
		return false;
	for (size_t i = at + 1; i < code->count; i++)
		if (climb(code, i, other) && (++ladders > MAX_LADDERS || !reaches(code, first[0], other[0], true)))
			return false;
	sites->medium = code->items[first[1]].address;
	sites->large = code->items[first[3]].address;
	sites->size_register = rbp_isa_register_index(code->items[at].registers[0]);
	return ladders > 1;
}

/* The size of the frame at this address, with its return address. 0 if it has a frame pointer; -1 if not known. */
static int64_t frame_bytes(Dwarf_CFI *rules, uint64_t address)
{
	RBP_CLEANUP(rbp_free) Dwarf_Frame *frame = NULL;
	Dwarf_Op *operations;
	size_t count;

	if (!rules || dwarf_cfi_addrframe(rules, address, &frame) || dwarf_frame_cfa(frame, &operations, &count) ||
	    count != 1 || operations->atom != DW_OP_bregx || operations->number2 > MAX_FRAME_BYTES)
		return -1;
	return operations->number == X86_STACK_POINTER	 ? (int64_t)operations->number2
	       : operations->number == X86_FRAME_POINTER ? 0
							 : -1;
}

/* On arm64 every function has a frame pointer. */
static bool find_frames(const struct rbp_functions *functions, uint64_t int_malloc, struct rbp_glibc_sites *sites)
{
	if (RBP_ARM64)
		return true;
	Dwarf_CFI *rules = dwarf_getcfi_elf(functions->elf->handle);
	int64_t own = frame_bytes(rules, sites->medium);
	bool sound = own >= 0 && own == frame_bytes(rules, sites->large);
	rbp_addresses calls = { 0 };

	rbp_functions_find_calls(functions, int_malloc, &calls);
	sound &= calls.count <= RBP_MALLOC_CALLERS;
	sites->frames.return_at = own ? own - 8 : 0;
	for (size_t i = 0; sound && i < calls.count; i++) {
		int64_t callers = frame_bytes(rules, calls.items[i]);

		/* A function that resizes its frame has a frame pointer in any build, and malloc() is not one. */
		sound = callers >= 0 && (own || !callers);
		sites->frames.callers[i].address = callers ? calls.items[i] + 5 : 0;
		sites->frames.callers[i].return_at = own + callers - 8;
	}
	RBP_VEC_FREE(&calls);
	dwarf_cfi_end(rules);
	return sound;
}

bool rbp_glibc_find_sites(const struct rbp_elf *elf, uint64_t entry, struct rbp_glibc_sites *sites)
{
	RBP_CLEANUP(rbp_functions_free) struct rbp_functions functions = rbp_functions_of(elf);
	rbp_addresses near = { 0 };
	rbp_instructions code = { 0 };
	uint64_t int_malloc = 0;

	*sites = (struct rbp_glibc_sites){ 0 };
	if (!rbp_elf_symbol(elf, "gnu_get_libc_version"))
		return false;
	RBP_VEC_PUSH(&near, entry);
	rbp_functions_add_callees(&functions, MALLOC_DEPTH, &near);
	for (size_t i = 0; !int_malloc && i < near.count; i++)
		if (rbp_functions_decode(&functions, near.items[i], &code) && find_ladder(&code, sites))
			int_malloc = near.items[i];
	RBP_VEC_FREE(&near);
	RBP_VEC_FREE(&code);
	return int_malloc && find_frames(&functions, int_malloc, sites);
}
