/* What differs between instruction sets. The build links x86_64.c or arm64.c. Not thread-safe. */
#pragma once
#include "proc/elf_file.h"
#include "proc/process.h"

enum rbp_operation {
	RBP_OP_OTHER,
	RBP_OP_ADD, /* of a number, to the second register or else in place */
	RBP_OP_AND,
	RBP_OP_OR,
	RBP_OP_MOVE,
	RBP_OP_TEST,
	RBP_OP_CALL,
	RBP_OP_COMPARE, /* of the first register with a number */
	RBP_OP_CLEAR, /* of a register, by xor with itself */
};

/*
 * An instruction, reduced to what the searches ask. One that does two such things comes twice, with one address.
 * Registers have names that mean something to rbp_isa_register_index() alone; 0 is none.
 */
struct rbp_instruction {
	uint64_t address;
	uint8_t size;
	enum rbp_operation operation;
	int64_t immediate; /* the last operand, if it is a number: a direct jump has its destination here */
	uint8_t registers[2]; /* the destination and the source, where they are registers */
	uint8_t changes; /* the register that it writes */
	bool branches; /* a jump, call or return */
	bool conditional; /* a conditional jump */
	bool is_emulated; /* by the kernel, at a probe. To step over any other costs several times as much */
	bool landing_pad; /* marks the start of a function, and is costly to probe */
	struct {
		uint8_t base, size; /* base is 0 unless the operand is plainly register + offset */
		bool written;
		int64_t offset;
	} memory;
};

typedef RBP_VEC(struct rbp_instruction) rbp_instructions;

/* Appends the instructions, up to the first that it cannot read. */
void rbp_isa_decode(const uint8_t *code, size_t size, uint64_t address, rbp_instructions *out);
/* Likewise, but it may stop after the first branch. */
void rbp_isa_decode_block(const uint8_t *code, size_t size, uint64_t address, rbp_instructions *out);
/* The register's index in struct rbp_registers' values; or -1, as for the stack pointer. */
int rbp_isa_register_index(unsigned int name);
/* Likewise, of the register with one of a call's first four arguments, counted from 0. */
int rbp_isa_argument_index(unsigned int argument);

/* Something that the wanted code does, by which other code can be passed over without decoding it. */
struct rbp_clue {
	enum {
		RBP_CLUE_FIELD, /* it uses the field at this offset, which is over 127 */
		RBP_CLUE_CLEARS, /* it stores a zero word at this offset, which is under 128 */
		RBP_CLUE_SETS, /* it sets these bits of a register */
	} kind;
	uint32_t value;
};

bool rbp_isa_may_match(const uint8_t *code, size_t size, struct rbp_clue clue);

/* Might these bytes end in a call? And in one through a pointer? */
bool rbp_isa_ends_call(const uint8_t code[8]);
bool rbp_isa_ends_indirect_call(const uint8_t code[8]);
/* Appends the address of each direct call of `callee`, until the array has `most`. */
void rbp_isa_find_calls(const uint8_t *code, size_t size, uint64_t address, uint64_t callee, size_t most,
			rbp_addresses *calls);
/* Is this the rest of a linker's stub that has no unwind rules, and leaves the return address in its register? */
bool rbp_isa_is_bare_stub(const uint8_t code[16]);
/* The word that this linker's stub jumps through; or 0 if it is no stub. */
uint64_t rbp_isa_stub_slot(const uint8_t code[16], uint64_t address);
/* Is this byte of an aligned block part of a probe's breakpoint? */
bool rbp_isa_is_breakpoint(const uint8_t *block, size_t at);

/* One read of memory by an instruction. */
struct rbp_load {
	uint64_t base; /* the value of the register that it went through */
	uint64_t address;
};

/* A small getter function of a live process, followed without running it there. */
struct rbp_getter {
	const struct rbp_process *process;
	uint64_t registers[256]; /* by name. Only the 64-bit ones, which hold the pointers, are kept right */
	uint64_t next, returns[4];
	size_t calls;
	bool zero; /* the outcome of the last test */
	struct rbp_load last[2];
};

enum rbp_getter_status {
	RBP_GETTER_GOES_ON,
	RBP_GETTER_RETURNED,
	RBP_GETTER_IS_NONE,
};

/* Does the instruction at getter->next, which `code` begins with. */
enum rbp_getter_status rbp_isa_step(struct rbp_getter *getter, const uint8_t code[16]);

static inline uint64_t rbp_getter_load(struct rbp_getter *getter, uint64_t base, uint64_t address)
{
	getter->last[0] = getter->last[1];
	getter->last[1] = (struct rbp_load){ base, address };
	return rbp_process_word(getter->process, address);
}

static inline enum rbp_getter_status rbp_getter_call(struct rbp_getter *getter, uint64_t function)
{
	if (getter->calls == ARRAY_SIZE(getter->returns))
		return RBP_GETTER_IS_NONE;
	getter->returns[getter->calls++] = getter->next;
	getter->next = function;
	return RBP_GETTER_GOES_ON;
}

static inline enum rbp_getter_status rbp_getter_return(struct rbp_getter *getter)
{
	if (!getter->calls)
		return RBP_GETTER_RETURNED;
	getter->next = getter->returns[--getter->calls];
	return RBP_GETTER_GOES_ON;
}
