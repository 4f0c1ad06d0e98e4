#include "features/native/cfi.h"

#include <dwarf.h>
#include <string.h>

#define MAX_OPERATIONS 32
#define ARM64_ADDRESS_MASK ((1ULL << 48) - 1) /* the bits above sign a return address */

/* The DWARF stack machine, as far as compilers, linkers and hand-written assembly use it in unwind rules. */
struct machine {
	const struct rbp_cursor *cursor;
	uint64_t cfa, values[MAX_OPERATIONS];
	size_t count;
	bool past_copy;
};

struct rbp_cursor rbp_cursor_start(const struct rbp_native_record *record)
{
	static const uint8_t x86_numbers[RBP_GENERAL_REGISTERS] = { 15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5 };
	const struct rbp_user_registers *registers = &record->registers;
	struct rbp_cursor cursor = { .values = { [RBP_SP] = registers->sp, [RBP_IP] = registers->ip },
				     .known = (1ULL << RBP_REGISTERS) - 1,
				     .interrupted = true,
				     .stack = record->stack,
				     .stack_address = registers->sp - RBP_RED_ZONE_BYTES,
				     .stack_bytes = record->stack_bytes };

	for (int i = 0; i < RBP_GENERAL_REGISTERS; i++)
		cursor.values[RBP_ARM64 ? i : x86_numbers[i]] = registers->values[i];
	return cursor;
}

static bool load(struct machine *machine, uint64_t *word)
{
	const struct rbp_cursor *cursor = machine->cursor;
	uint64_t offset = *word - cursor->stack_address;

	machine->past_copy = offset >= cursor->stack_bytes || cursor->stack_bytes - offset < sizeof(*word);
	if (!machine->past_copy)
		memcpy(word, cursor->stack + offset, sizeof(*word));
	return !machine->past_copy;
}

static bool push(struct machine *machine, uint64_t value)
{
	machine->values[machine->count++] = value;
	return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	return number < RBP_REGISTERS && (machine->cursor->known >> number & 1) &&
	       push(machine, machine->cursor->values[number] + offset);
}

static bool combine(unsigned int atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right & 63;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

static bool operate(struct machine *machine, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return push(machine, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return push(machine, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
		return push_register(machine, op->number, op->atom == DW_OP_bregx ? op->number2 : 0);
	if (op->atom == DW_OP_call_frame_cfa)
		return push(machine, machine->cfa);
	if (!machine->count)
		return false;

	uint64_t *top = &machine->values[machine->count - 1];
	if (op->atom == DW_OP_deref)
		return load(machine, top);
	if (op->atom == DW_OP_plus_uconst)
		return combine(DW_OP_plus, top, op->number);
	if (op->atom == DW_OP_stack_value)
		return true;
	machine->count--;
	return machine->count && (op->atom == DW_OP_drop || combine(op->atom, top - 1, *top));
}

static bool evaluate(struct machine *machine, const Dwarf_Op *ops, size_t count, uint64_t *result)
{
	machine->count = 0;
	machine->past_copy = false;
	if (count > MAX_OPERATIONS)
		return false;
	for (size_t i = 0; i < count; i++)
		if (!operate(machine, &ops[i]))
			return false;
	*result = machine->count ? machine->values[machine->count - 1] : 0;
	return machine->count;
}

/* The caller's value of a register. RBP_STEP_LAST says that there is no rule for it. */
static enum rbp_step recover(struct machine *machine, Dwarf_Frame *rules, int number, uint64_t *value)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(rules, number, room, &ops, &count))
		return RBP_STEP_FAILED;
	if (!count)
		return RBP_STEP_LAST;
	bool is_address = ops[count - 1].atom != DW_OP_stack_value && ops[count - 1].atom != DW_OP_regx;

	if (evaluate(machine, ops, count, value) && (!is_address || load(machine, value)))
		return RBP_STEP_DONE;
	return machine->past_copy ? RBP_STEP_CUT : RBP_STEP_FAILED;
}

bool rbp_rules_are_signal(Dwarf_Frame *rules)
{
	bool signal = false;

	dwarf_frame_info(rules, NULL, NULL, &signal);
	return signal;
}

void rbp_cursor_leave_stub(struct rbp_cursor *cursor)
{
	cursor->values[RBP_IP] = cursor->values[RBP_RETURN_ADDRESS] & ARM64_ADDRESS_MASK;
	cursor->interrupted = false;
}

/* On arm64 it stays in its register until the function saves it, which a function that calls none never does. */
static enum rbp_step recover_return_address(struct machine *machine, Dwarf_Frame *rules, uint64_t *value)
{
	enum rbp_step step = recover(machine, rules, RBP_RETURN_ADDRESS, value);
	Dwarf_Op room[3], *ops;
	size_t count;

	if (!RBP_ARM64)
		return step;
	/* libdw gives no operations at all for "the same value", and an empty list for "undefined". */
	if (step == RBP_STEP_LAST && !dwarf_frame_register(rules, RBP_RETURN_ADDRESS, room, &ops, &count) && !ops) {
		*value = machine->cursor->values[RBP_RETURN_ADDRESS];
		step = machine->cursor->interrupted ? RBP_STEP_DONE : RBP_STEP_FAILED;
	}
	*value &= ARM64_ADDRESS_MASK;
	return step;
}

enum rbp_step rbp_cursor_step(struct rbp_cursor *cursor, Dwarf_Frame *rules)
{
	struct machine machine = { .cursor = cursor };
	struct rbp_cursor caller = *cursor;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(rules, &ops, &count) || !evaluate(&machine, ops, count, &machine.cfa))
		return machine.past_copy ? RBP_STEP_CUT : RBP_STEP_FAILED;
	enum rbp_step step = recover_return_address(&machine, rules, &caller.values[RBP_IP]);
	if (step != RBP_STEP_DONE)
		return step;

	/* A signal saves every register. A call keeps some, and one of those without a rule is untouched. */
	caller.interrupted = rbp_rules_are_signal(rules);
	caller.known = 1ULL << RBP_IP | 1ULL << RBP_SP;
	for (int number = 0; number < RBP_IP; number++) {
		if (number == RBP_SP || !(caller.interrupted || RBP_CALLEE_SAVED >> number & 1))
			continue;
		step = recover(&machine, rules, number, &caller.values[number]);
		if (step == RBP_STEP_DONE || (step == RBP_STEP_LAST && cursor->known >> number & 1))
			caller.known |= 1ULL << number;
	}
	/* longjmp() has a rule of its own for the stack pointer. */
	if (recover(&machine, rules, RBP_SP, &caller.values[RBP_SP]) != RBP_STEP_DONE)
		caller.values[RBP_SP] = machine.cfa;
	if (!caller.interrupted && caller.values[RBP_SP] < cursor->values[RBP_SP])
		return RBP_STEP_FAILED;
	*cursor = caller;
	return RBP_STEP_DONE;
}
