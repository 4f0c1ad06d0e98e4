/* x86-64, through Capstone. */
#include <capstone/capstone.h>
#include <string.h>

#include "machine/isa.h"

#define BREAKPOINT 0xcc
#define CALL_OPCODE 0xe8
#define CALL_BYTES 5

_Static_assert(X86_REG_ENDING <= 256, "a register's name fits a byte");

struct decoder {
	csh handle;
	cs_insn *instruction;
};

/* Opened once and kept: a new one takes longer to set up than most searches here take. NULL if Capstone lacks x86. */
static const struct decoder *shared_decoder(void)
{
	static struct decoder decoder;

	if (!decoder.instruction && cs_open(CS_ARCH_X86, CS_MODE_64, &decoder.handle) == CS_ERR_OK) {
		cs_option(decoder.handle, CS_OPT_DETAIL, CS_OPT_ON);
		decoder.instruction = rbp_allocated(cs_malloc(decoder.handle));
	}
	return decoder.instruction ? &decoder : NULL;
}

static bool in_group(const struct decoder *decoder, unsigned int group)
{
	return cs_insn_group(decoder->handle, decoder->instruction, group);
}

static uint64_t address_of(const struct rbp_getter *getter, const x86_op_mem *memory)
{
	return getter->registers[memory->base] + getter->registers[memory->index] * memory->scale + memory->disp;
}

static uint64_t value_of(struct rbp_getter *getter, const cs_x86_op *operand)
{
	if (operand->type == X86_OP_IMM)
		return operand->imm;
	if (operand->type == X86_OP_REG)
		return getter->registers[operand->reg];
	return rbp_getter_load(getter, getter->registers[operand->mem.base], address_of(getter, &operand->mem));
}

enum rbp_getter_status rbp_isa_step(struct rbp_getter *getter, const uint8_t code[16])
{
	const struct decoder *decoder = shared_decoder();
	size_t size = 16;

	if (!decoder || !cs_disasm_iter(decoder->handle, &code, &size, &getter->next, decoder->instruction))
		return RBP_GETTER_IS_NONE;
	unsigned int id = decoder->instruction->id;
	const cs_x86_op *to = &decoder->instruction->detail->x86.operands[0], *from = to + 1;

	getter->registers[X86_REG_RIP] = getter->next;
	switch (id) {
	case X86_INS_RET:
		return rbp_getter_return(getter);
	case X86_INS_CALL:
		return rbp_getter_call(getter, value_of(getter, to));
	case X86_INS_JMP:
	case X86_INS_JE:
	case X86_INS_JNE:
		if (id == X86_INS_JMP || getter->zero == (id == X86_INS_JE))
			getter->next = value_of(getter, to);
		return RBP_GETTER_GOES_ON;
	case X86_INS_TEST:
		getter->zero = !(value_of(getter, to) & value_of(getter, from));
		return RBP_GETTER_GOES_ON;
	case X86_INS_LEA:
		getter->registers[to->reg] = address_of(getter, &from->mem);
		return RBP_GETTER_GOES_ON;
	case X86_INS_MOV:
	case X86_INS_MOVZX:
		if (to->type != X86_OP_REG)
			return RBP_GETTER_IS_NONE;
		getter->registers[to->reg] = value_of(getter, from);
		return RBP_GETTER_GOES_ON;
	default:
		/* What is left of a getter moves the stack pointer, or picks a bit out of the result. */
		return in_group(decoder, CS_GRP_JUMP) ? RBP_GETTER_IS_NONE : RBP_GETTER_GOES_ON;
	}
}

static enum rbp_operation operation_of(const cs_insn *instruction)
{
	const cs_x86_op *operands = instruction->detail->x86.operands;

	switch (instruction->id) {
	case X86_INS_ADD:
		return operands[1].type == X86_OP_IMM ? RBP_OP_ADD : RBP_OP_OTHER;
	case X86_INS_INC:
		return RBP_OP_ADD;
	case X86_INS_LEA:
		return operands[1].mem.index ? RBP_OP_OTHER : RBP_OP_ADD;
	case X86_INS_AND:
		return RBP_OP_AND;
	case X86_INS_OR:
		return RBP_OP_OR;
	case X86_INS_MOV:
		return RBP_OP_MOVE;
	case X86_INS_TEST:
		return RBP_OP_TEST;
	case X86_INS_CALL:
		return RBP_OP_CALL;
	case X86_INS_CMP:
		return operands[0].type == X86_OP_REG && operands[1].type == X86_OP_IMM ? RBP_OP_COMPARE : RBP_OP_OTHER;
	case X86_INS_XOR:
		return operands[0].type == X86_OP_REG && operands[1].type == X86_OP_REG &&
				       operands[0].reg == operands[1].reg
			       ? RBP_OP_CLEAR
			       : RBP_OP_OTHER;
	default:
		return RBP_OP_OTHER;
	}
}

static struct rbp_instruction reduce(const struct decoder *decoder)
{
	const cs_insn *instruction = decoder->instruction;
	const cs_x86 *detail = &instruction->detail->x86;
	struct rbp_instruction reduced = {
		.address = instruction->address,
		.size = instruction->size,
		.operation = operation_of(instruction),
		.branches = in_group(decoder, CS_GRP_JUMP) || in_group(decoder, CS_GRP_CALL) ||
			    in_group(decoder, CS_GRP_RET),
		.conditional = in_group(decoder, CS_GRP_JUMP) && instruction->id != X86_INS_JMP,
		.is_emulated = detail->op_count == 1 &&
			       (instruction->id == X86_INS_PUSH ? detail->operands[0].type == X86_OP_REG
								: detail->operands[0].type == X86_OP_IMM &&
									  in_group(decoder, CS_GRP_BRANCH_RELATIVE)),
		.landing_pad = instruction->id == X86_INS_ENDBR64,
	};

	for (uint8_t i = 0; i < detail->op_count; i++) {
		const cs_x86_op *operand = &detail->operands[i];

		reduced.immediate = operand->type == X86_OP_IMM ? operand->imm : 0;
		if (operand->type == X86_OP_REG && i < ARRAY_SIZE(reduced.registers))
			reduced.registers[i] = operand->reg;
		if (operand->type != X86_OP_MEM || operand->mem.index || operand->mem.segment ||
		    instruction->id == X86_INS_LEA)
			continue;
		reduced.memory.base = operand->mem.base;
		reduced.memory.offset = operand->mem.disp;
		reduced.memory.size = operand->size;
		/* Capstone 4 takes the destination of some vector moves for a source. */
		reduced.memory.written =
			(operand->access & CS_AC_WRITE) || (!i && strstr(instruction->mnemonic, "mov") != NULL);
	}
	if (detail->operands[0].access & CS_AC_WRITE)
		reduced.changes = reduced.registers[0];
	if (instruction->id == X86_INS_INC)
		reduced.immediate = 1;
	if (instruction->id == X86_INS_LEA) {
		reduced.registers[1] = detail->operands[1].mem.base;
		reduced.immediate = detail->operands[1].mem.disp;
	}
	return reduced;
}

void rbp_isa_decode(const uint8_t *code, size_t size, uint64_t address, rbp_instructions *out)
{
	const struct decoder *decoder = shared_decoder();

	while (decoder && cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->instruction))
		RBP_VEC_PUSH(out, reduce(decoder));
}

void rbp_isa_decode_block(const uint8_t *code, size_t size, uint64_t address, rbp_instructions *out)
{
	const struct decoder *decoder = shared_decoder();

	while (decoder && cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->instruction)) {
		RBP_VEC_PUSH(out, reduce(decoder));
		if (out->items[out->count - 1].branches)
			break;
	}
}

int rbp_isa_register_index(unsigned int name)
{
	static const x86_reg names[][2] = {
		{ X86_REG_R15, X86_REG_R15D }, { X86_REG_R14, X86_REG_R14D }, { X86_REG_R13, X86_REG_R13D },
		{ X86_REG_R12, X86_REG_R12D }, { X86_REG_RBP, X86_REG_EBP },  { X86_REG_RBX, X86_REG_EBX },
		{ X86_REG_R11, X86_REG_R11D }, { X86_REG_R10, X86_REG_R10D }, { X86_REG_R9, X86_REG_R9D },
		{ X86_REG_R8, X86_REG_R8D },   { X86_REG_RAX, X86_REG_EAX },  { X86_REG_RCX, X86_REG_ECX },
		{ X86_REG_RDX, X86_REG_EDX },  { X86_REG_RSI, X86_REG_ESI },  { X86_REG_RDI, X86_REG_EDI },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i][0] == name || names[i][1] == name)
			return (int)i;
	return -1;
}

int rbp_isa_argument_index(unsigned int argument)
{
	static const x86_reg names[] = { X86_REG_RDI, X86_REG_RSI, X86_REG_RDX, X86_REG_RCX };

	return rbp_isa_register_index(names[argument]);
}

uint64_t rbp_isa_stub_slot(const uint8_t code[16], uint64_t address)
{
	size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
	int32_t offset;

	at += code[at] == 0xf2; /* bnd */
	memcpy(&offset, code + at + 2, sizeof(offset));
	return code[at] == 0xff && code[at + 1] == 0x25 ? address + at + 6 + offset : 0;
}

bool rbp_isa_may_match(const uint8_t *code, size_t size, struct rbp_clue clue)
{
	if (clue.kind == RBP_CLUE_FIELD)
		return memmem(code, size, &clue.value, sizeof(clue.value));
	/* The end of `movq $0, offset(register)`. */
	if (clue.kind == RBP_CLUE_CLEARS)
		return memmem(code, size, (uint8_t[]){ clue.value, 0, 0, 0, 0 }, 5);
	/* `or $bits, register`. */
	for (const uint8_t *at = code; size > 2 && (at = memchr(at, 0x83, code + size - 2 - at)); at++)
		if ((at[1] & 0xf8) == 0xc8 && at[2] == clue.value)
			return true;
	return false;
}

/* `call rel32`, or `call r/m` with any length of operand. */
bool rbp_isa_ends_call(const uint8_t code[8])
{
	for (int at = 1; at < 7; at++)
		if (code[at] == 0xff && (code[at + 1] & 0x38) == 0x10)
			return true;
	return code[8 - CALL_BYTES] == CALL_OPCODE;
}

/* `call *register` or `call *offset(register)`. */
bool rbp_isa_ends_indirect_call(const uint8_t code[8])
{
	return (code[6] == 0xff && (code[7] & 0xf8) == 0xd0) || (code[5] == 0xff && (code[6] & 0xf8) == 0x50) ||
	       (code[4] == 0xff && code[5] == 0x54);
}

void rbp_isa_find_calls(const uint8_t *code, size_t size, uint64_t address, uint64_t callee, size_t most,
			rbp_addresses *calls)
{
	const uint8_t *end = code + rbp_excess(size, CALL_BYTES - 1);

	for (const uint8_t *at = code; calls->count < most && (at = memchr(at, CALL_OPCODE, end - at)); at++) {
		uint64_t call = address + (at - code);
		int32_t distance;

		memcpy(&distance, at + 1, sizeof(distance));
		if (call + CALL_BYTES + distance == callee)
			RBP_VEC_PUSH(calls, call);
	}
}

/* Linkers write rules for the PLT. */
bool rbp_isa_is_bare_stub(const uint8_t code[16])
{
	(void)code;
	return false;
}

bool rbp_isa_is_breakpoint(const uint8_t *block, size_t at)
{
	return block[at] == BREAKPOINT;
}
