/* Reads machine code, to learn what a stripped binary does not say. Not thread-safe. */
#pragma once
#include "machine/isa.h"

/*
 * Follows a small getter function in a live process, and keeps its last two loads: in `return a->b->c`, those of b and
 * c. Returns false if the function does anything more involved.
 */
bool rbp_code_trace_getter(const struct rbp_process *process, uint64_t function, struct rbp_load last[2]);

/* Appends the instructions from this address to the first branch, as far as 128 bytes go. */
void rbp_code_until_branch(const struct rbp_elf *elf, uint64_t address, rbp_instructions *out);

/* The stores that code is about to make, before its next branch, through registers that it does not change first. */
struct rbp_stores {
	uint8_t count;
	struct {
		uint8_t base; /* an index into struct rbp_registers' values */
		uint8_t size;
		int16_t offset;
	} items[12];
};

struct rbp_stores rbp_code_next_stores(const struct rbp_elf *elf, uint64_t address);

typedef void rbp_function_visitor(const rbp_instructions *function, void *context);

/*
 * Decodes the first `reach` bytes of each function that may match the clue. A probe in the middle of an instruction
 * would corrupt the process, so decoding always begins at a known function start.
 */
void rbp_code_search(const struct rbp_elf *elf, struct rbp_clue clue, size_t reach, rbp_function_visitor *visit,
		     void *context);

/* The functions of one file, by their starts. */
struct rbp_functions {
	const struct rbp_elf *elf; /* borrowed */
	rbp_addresses starts;
};

struct rbp_functions rbp_functions_of(const struct rbp_elf *elf);
void rbp_functions_free(struct rbp_functions *functions);
bool rbp_functions_start_at(const struct rbp_functions *functions, uint64_t address);
/* Replaces `out` with the whole function that has this address. Returns false if there is none. */
bool rbp_functions_decode(const struct rbp_functions *functions, uint64_t address, rbp_instructions *out);
/* Appends the functions that those in `found` call or jump to directly, and so on to this depth. */
void rbp_functions_add_callees(const struct rbp_functions *functions, int depth, rbp_addresses *found);
/* Appends what look like direct calls of the function. Decode before a probe goes on one. */
void rbp_functions_find_calls(const struct rbp_functions *functions, uint64_t callee, rbp_addresses *calls);

/*
 * The file offset for a cheap probe that each call of a function hits once. Its address may come from a process's
 * memory. This is false unless a function starts there, as a breakpoint in the middle of an instruction would break the
 * code.
 */
bool rbp_code_entry_site(const struct rbp_elf *elf, uint64_t function, uint64_t *offset);

/* The index of the first instruction at this address; or the count of them. */
size_t rbp_code_index_of(const rbp_instructions *function, uint64_t address);
