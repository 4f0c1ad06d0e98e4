/*
 * arm64, by the encodings in Arm's Architecture Reference Manual, chapter C4. Capstone 4 is not used: it gives no
 * access sizes, and stops at instructions newer than ARMv8.0.
 */
#include <string.h>

#include "machine/isa.h"

#define BREAKPOINT 0xd42000a0 /* brk #5 */
#define JUMP_TO_X17 0xd61f0220
#define ZERO_OR_SP 31
#define CONSTANT_REACH 64 /* instructions */

static uint32_t word_at(const uint8_t *code)
{
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	return word;
}

static uint32_t bits(uint32_t word, int low, int count)
{
	return word >> low & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, int low, int count)
{
	int64_t sign = 1LL << (count - 1);

	return (bits(word, low, count) ^ sign) - sign;
}

/* A register's name is its number plus one. These are for fields in which 31 is the stack pointer, and is zero. */
static uint8_t base_at(uint32_t word, int low)
{
	return bits(word, low, 5) + 1;
}

static uint8_t register_at(uint32_t word, int low)
{
	return bits(word, low, 5) == ZERO_OR_SP ? 0 : base_at(word, low);
}

int rbp_isa_register_index(unsigned int name)
{
	return name && name <= ZERO_OR_SP ? (int)name - 1 : -1;
}

int rbp_isa_argument_index(unsigned int argument)
{
	return (int)argument;
}

/* adrp x16, page; ldr x17, [x16, offset] */
uint64_t rbp_isa_stub_slot(const uint8_t code[16], uint64_t address)
{
	size_t at = word_at(code) == 0xd503245f ? 4 : 0; /* bti c */
	uint32_t adrp = word_at(code + at), load = word_at(code + at + 4);
	int64_t pages = (int32_t)((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) / 2048;

	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	return ((address + at) & ~0xfffULL) + pages * 4096 + 8ULL * (load >> 10 & 0xfff);
}

static bool is_direct_call(uint32_t word)
{
	return (word & 0xfc000000) == 0x94000000;
}

/* blr, with or without authentication. */
static bool is_indirect_call(uint32_t word)
{
	return (word & 0xfefff000) == 0xd63f0000;
}

/* One register's worth of a load or store. */
static void add_access(struct rbp_instruction access, uint32_t word, int field, rbp_instructions *out)
{
	bool is_vector = bits(word, 26, 1);
	/* A vector register has the stack pointer's name, which matches no other. */
	uint8_t value = is_vector ? ZERO_OR_SP + 1 : register_at(word, field);

	access.operation = RBP_OP_MOVE;
	access.memory.base = base_at(word, 5);
	access.registers[access.memory.written] = value;
	if (!access.memory.written)
		access.changes = value;
	RBP_VEC_PUSH(out, access);
}

static void decode_pair(struct rbp_instruction access, uint32_t word, rbp_instructions *out)
{
	uint32_t indexing = bits(word, 23, 2); /* 1: after, 3: before */

	access.memory.size = 4 << (bits(word, 26, 1) ? bits(word, 30, 2) : bits(word, 31, 1));
	access.memory.written = !bits(word, 22, 1);
	access.memory.offset = indexing == 1 ? 0 : signed_bits(word, 15, 7) * access.memory.size;
	add_access(access, word, 0, out);
	access.memory.offset += access.memory.size;
	access.changes = indexing & 1 ? base_at(word, 5) : 0;
	add_access(access, word, 10, out);
}

static void decode_single(struct rbp_instruction access, uint32_t word, rbp_instructions *out)
{
	bool is_vector = bits(word, 26, 1);
	uint32_t indexing = bits(word, 10, 2); /* as above */

	access.memory.size = is_vector && bits(word, 23, 1) ? 16 : 1 << bits(word, 30, 2);
	access.memory.written = !bits(word, 22, is_vector ? 1 : 2);
	if (bits(word, 24, 1)) {
		access.memory.offset = (int64_t)bits(word, 10, 12) * access.memory.size;
	} else {
		access.memory.offset = indexing == 1 ? 0 : signed_bits(word, 12, 9);
		access.changes = indexing & 1 ? base_at(word, 5) : 0;
	}
	add_access(access, word, 0, out);
}

/* Branches, and the system's instructions. */
static void decode_control(struct rbp_instruction control, uint32_t word, rbp_instructions *out)
{
	bool tests_register = (word & 0x7e000000) == 0x34000000, tests_bit = (word & 0x7e000000) == 0x36000000;
	bool is_direct = (word & 0x7c000000) == 0x14000000;

	if (tests_register && bits(word, 31, 1)) {
		struct rbp_instruction test = control;

		test.operation = RBP_OP_TEST;
		test.registers[0] = test.registers[1] = register_at(word, 0);
		RBP_VEC_PUSH(out, test);
	}
	control.conditional = tests_register || tests_bit || (word & 0xff000000) == 0x54000000;
	control.branches = control.conditional || is_direct || (word & 0xfe000000) == 0xd6000000;
	if (control.conditional || is_direct)
		control.immediate =
			(int64_t)control.address +
			4 * (is_direct ? signed_bits(word, 0, 26) : signed_bits(word, 5, tests_bit ? 14 : 19));
	if (is_direct_call(word) || is_indirect_call(word))
		control.operation = RBP_OP_CALL;
	/* paciasp, pacibsp and bti. */
	control.landing_pad = (word & 0xffffffbf) == 0xd503233f || (word & 0xffffff3f) == 0xd503241f;
	if ((word & 0xfff00000) == 0xd5300000) /* mrs */
		control.changes = register_at(word, 0);
	RBP_VEC_PUSH(out, control);
}

/* The index of the instruction that runs before this one: the previous, unless that never falls through. */
static size_t predecessor(const rbp_instructions *code, size_t index)
{
	const struct rbp_instruction *previous = &code->items[index - 1];

	if (!previous->branches || previous->conditional || previous->operation == RBP_OP_CALL)
		return index - 1;
	for (size_t i = index; i-- > rbp_excess(index, (uint64_t)4 * CONSTANT_REACH);)
		if (code->items[i].branches && (uint64_t)code->items[i].immediate == previous->address + 4)
			return i;
	return 0;
}

/* The number that the code so far has moved into the register; or -1. */
static int64_t constant_in(const rbp_instructions *code, uint8_t name)
{
	for (size_t i = code->count, steps = 0; i && steps < CONSTANT_REACH; steps++) {
		const struct rbp_instruction *earlier = &code->items[i = predecessor(code, i)];

		if (earlier->changes == name)
			return earlier->operation == RBP_OP_MOVE && !earlier->memory.base && !earlier->registers[1]
				       ? earlier->immediate
				       : -1;
	}
	return -1;
}

static void decode_arithmetic(struct rbp_instruction result, uint32_t word, rbp_instructions *out)
{
	int64_t inserted;

	/* A conditional compare has flags in place of a destination, and vector instructions have their own. */
	if ((word & 0x1fe00000) != 0x1a400000 && (word & 0x0e000000) != 0x0e000000)
		result.registers[0] = result.changes = register_at(word, 0);
	if ((word & 0x7fc00000) == 0x11000000) { /* add */
		result.operation = RBP_OP_ADD;
		result.registers[1] = base_at(word, 5);
		result.immediate = bits(word, 10, 12);
	} else if ((word & 0x7fc0001f) == 0x7100001f) { /* cmp */
		result.operation = RBP_OP_COMPARE;
		result.registers[0] = base_at(word, 5);
		result.immediate = bits(word, 10, 12);
	} else if ((word & 0x7fe00000) == 0x52800000) { /* mov, of a number */
		result.operation = RBP_OP_MOVE;
		result.immediate = bits(word, 5, 16);
	} else if ((word & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
		result.operation = RBP_OP_MOVE;
		result.registers[1] = register_at(word, 16);
	} else if ((word & 0xffff8000) == 0x33000000 && (inserted = constant_in(out, register_at(word, 5))) >= 0) {
		/* bfxil into the low bits */
		int64_t mask = (2LL << bits(word, 10, 5)) - 1;

		result.operation = RBP_OP_AND;
		result.immediate = ~mask;
		RBP_VEC_PUSH(out, result);
		result.operation = RBP_OP_OR;
		result.immediate = inserted & mask;
	}
	RBP_VEC_PUSH(out, result);
}

void rbp_isa_decode(const uint8_t *code, size_t size, uint64_t address, rbp_instructions *out)
{
	for (size_t at = 0; !(address & 3) && at + 4 <= size; at += 4) {
		struct rbp_instruction instruction = { .address = address + at, .size = 4 };
		uint32_t word = word_at(code + at);

		if ((word & 0x3a000000) == 0x28000000) {
			decode_pair(instruction, word, out);
		} else if ((word & 0x3b000000) == 0x39000000 || (word & 0x3b200000) == 0x38000000) {
			decode_single(instruction, word, out);
		} else if ((word & 0x1c000000) == 0x14000000) {
			decode_control(instruction, word, out);
		} else if ((word & 0x0a000000) == 0x08000000) {
			/* Any other access. To take a store for a load only makes less of what follows certain. */
			instruction.changes = register_at(word, 0);
			RBP_VEC_PUSH(out, instruction);
		} else {
			decode_arithmetic(instruction, word, out);
		}
	}
}

/* Decoding is too cheap here to be worth stopping. */
void rbp_isa_decode_block(const uint8_t *code, size_t size, uint64_t address, rbp_instructions *out)
{
	rbp_isa_decode(code, size, address, out);
}

/* Decoding is quick enough without. */
bool rbp_isa_may_match(const uint8_t *code, size_t size, struct rbp_clue clue)
{
	(void)code;
	(void)clue;
	return size;
}

bool rbp_isa_ends_call(const uint8_t code[8])
{
	return is_direct_call(word_at(code + 4)) || rbp_isa_ends_indirect_call(code);
}

bool rbp_isa_ends_indirect_call(const uint8_t code[8])
{
	return is_indirect_call(word_at(code + 4));
}

void rbp_isa_find_calls(const uint8_t *code, size_t size, uint64_t address, uint64_t callee, size_t most,
			rbp_addresses *calls)
{
	for (size_t at = 0; at + 4 <= size && calls->count < most; at += 4) {
		uint32_t word = word_at(code + at);

		if (is_direct_call(word) && address + at + 4 * signed_bits(word, 0, 26) == callee)
			RBP_VEC_PUSH(calls, address + at);
	}
}

/* An entry of the PLT works in x16 and x17, and ends in a jump through the latter. */
bool rbp_isa_is_bare_stub(const uint8_t code[16])
{
	size_t at = 0;

	while (at < 12 && bits(word_at(code + at), 1, 4) == 8 && (word_at(code + at) & 0x1c000000) != 0x14000000)
		at += 4;
	return word_at(code + at) == JUMP_TO_X17;
}

bool rbp_isa_is_breakpoint(const uint8_t *block, size_t at)
{
	return word_at(block + (at & ~3UL)) == BREAKPOINT;
}

static enum rbp_getter_status follow_branch(struct rbp_getter *getter, uint32_t word,
					    const struct rbp_instruction *branch)
{
	uint64_t destination =
		branch->immediate ? (uint64_t)branch->immediate : getter->registers[register_at(word, 5)];

	if ((word & 0xfffff000) == 0xd65f0000)
		return rbp_getter_return(getter);
	if (branch->operation == RBP_OP_CALL)
		return rbp_getter_call(getter, destination);
	if (branch->conditional && (word & 0xfe000000) != 0xb4000000)
		return RBP_GETTER_IS_NONE;
	/* Bit 24 tells cbnz from cbz. */
	if (!branch->conditional || (getter->registers[register_at(word, 0)] != 0) == bits(word, 24, 1))
		getter->next = destination;
	return RBP_GETTER_GOES_ON;
}

enum rbp_getter_status rbp_isa_step(struct rbp_getter *getter, const uint8_t code[16])
{
	rbp_instructions parts = { 0 };
	uint32_t word = word_at(code);

	rbp_isa_decode(code, 4, getter->next, &parts);
	if (!parts.count)
		return RBP_GETTER_IS_NONE;
	const struct rbp_instruction step = parts.items[parts.count - 1];
	uint64_t result = 0, base = getter->registers[step.memory.base];

	RBP_VEC_FREE(&parts);
	getter->next += 4;
	if (step.branches)
		return follow_branch(getter, word, &step);
	if (rbp_isa_register_index(step.memory.base) >= 0) {
		if (step.memory.written)
			return RBP_GETTER_IS_NONE;
		result = rbp_getter_load(getter, base, base + step.memory.offset);
	} else if ((word & 0x9f000000) == 0x90000000) { /* adrp */
		result = (step.address & ~0xfffULL) + 4096 * (4 * signed_bits(word, 5, 19) + bits(word, 29, 2));
	} else if ((word & 0x7f800000) == 0x53000000) { /* ubfx: the getter is for the byte that has this bit */
		getter->last[1].address += bits(word, 16, 6) / 8;
	} else if (!step.memory.base) {
		result = getter->registers[step.registers[1]] + step.immediate;
	}
	if (step.changes)
		getter->registers[step.changes] = result;
	return RBP_GETTER_GOES_ON;
}
