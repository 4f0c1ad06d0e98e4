#include "features/native/vm_edge.h"

#include "machine/code.h"

#define MAX_TEXT_BYTES ((uint64_t)64 << 20)
#define MAX_CALLERS 16
#define MAX_SEARCHES 64
#define MIN_INTERPRETER_BYTES 8192

/* Ruby's bytecode is threaded: each instruction is the address of its part of vm_exec_core(). */
static uint64_t first_instruction(const struct rbp_ruby *ruby, uint64_t iseq)
{
	uint64_t body = rbp_ruby_word(ruby, iseq + ruby->layout.iseq_body);

	return rbp_ruby_word(ruby, rbp_ruby_word(ruby, body + ruby->layout.iseq_code));
}

/* Its callers set up for it and handle its exceptions, with the Ruby frame already pushed. A cold part has none. */
static void find_interpreter(struct rbp_module *vm, uint64_t address)
{
	uint64_t loop = rbp_module_function(vm, address), text = loop ? vm->functions.items[0] : 0;
	uint64_t last = loop ? vm->functions.items[vm->functions.count - 1] : 0;

	if (last <= text || last - text > MAX_TEXT_BYTES ||
	    rbp_module_function(vm, loop + MIN_INTERPRETER_BYTES) != loop)
		return;
	RBP_CLEANUP(rbp_free) uint8_t *code = rbp_alloc(last - text, 1);

	if (rbp_elf_read(vm->elf, text, code, last - text))
		rbp_isa_find_calls(code, last - text, text, loop, MAX_CALLERS, &vm->interpreter);
	RBP_VEC_EACH(caller, &vm->interpreter)
		*caller = rbp_module_function(vm, *caller);
	if (vm->interpreter.count)
		RBP_VEC_PUSH(&vm->interpreter, loop);
}

const struct rbp_module *rbp_edge_learn(struct rbp_space *space, const struct rbp_ruby *ruby,
					const struct rbp_walk_record *walk)
{
	const struct rbp_region *region = rbp_space_find(space, ruby->bias + ruby->binary->gc_count);
	struct rbp_module *vm = region ? region->module : NULL;

	for (uint32_t i = 0; vm && !vm->interpreter.count && vm->searches < MAX_SEARCHES && i < walk->frame_count;
	     i++) {
		const struct rbp_frame *frame = &rbp_record_frames(walk)[i];
		uint64_t address = frame->kind == RBP_KIND_RUBY ? first_instruction(ruby, frame->iseq) : 0;

		if (address >= region->start && address < region->end) {
			vm->searches++;
			find_interpreter(vm, address - region->bias);
		}
	}
	return vm;
}

/* The VM calls a C method through a pointer, and then computes ec->cfp + 1 for CHECK_CFP_CONSISTENCY (vm_eval.c). */
static bool calls_method(const struct rbp_module *vm, const struct rbp_layout *layout, const struct rbp_spot *spot)
{
	rbp_instructions code = { 0 };
	uint8_t frame = 0;
	bool found = false;

	if (rbp_isa_ends_indirect_call(spot->before))
		rbp_code_until_branch(vm->elf, spot->key.address + 1, &code);
	RBP_VEC_EACH(at, &code) {
		if (at->operation == RBP_OP_MOVE && !at->memory.written && at->memory.offset == layout->ec_cfp &&
		    rbp_isa_register_index(at->memory.base) >= 0)
			frame = at->registers[0];
		found |= frame && at->operation == RBP_OP_ADD && at->immediate == layout->cfp_size &&
			 (at->registers[1] ? at->registers[1] : at->registers[0]) == frame;
	}
	RBP_VEC_FREE(&code);
	return found;
}

enum rbp_edge rbp_edge_at(const struct rbp_module *vm, const struct rbp_layout *layout, struct rbp_spot *spot,
			  bool calling)
{
	RBP_VEC_EACH(function, &vm->interpreter)
		if (*function == spot->function)
			return RBP_EDGE_INTERPRETER;
	if (calling && !spot->edge)
		spot->edge = calls_method(vm, layout, spot) ? RBP_EDGE_METHOD_CALL : RBP_EDGE_NONE;
	return calling ? spot->edge : RBP_EDGE_NONE;
}
