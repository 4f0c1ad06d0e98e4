#include "machine/code.h"

#include "base/search.h"

#define MAX_GETTER_STEPS 64
#define MAX_FUNCTION_BYTES ((uint64_t)128 << 10)
#define MAX_RELATIVES 64 /* callers or callees */
#define MAX_TEXT_BYTES ((uint64_t)256 << 20)

bool rbp_code_trace_getter(const struct rbp_process *process, uint64_t function, struct rbp_load last[2])
{
	struct rbp_getter getter = { .process = process, .next = function };
	enum rbp_getter_status status = RBP_GETTER_GOES_ON;
	struct rbp_load loads[MAX_GETTER_STEPS];
	size_t count = 0;

	for (; status == RBP_GETTER_GOES_ON && count < MAX_GETTER_STEPS; count++) {
		uint8_t code[16];

		if (!rbp_process_read(process, getter.next, code, sizeof(code)))
			return false;
		status = rbp_isa_step(&getter, code);
		loads[count] = getter.last[1];
	}
	last[1] = getter.last[1];
	/* Find the load that gave the last its base. A build with a modular collector has others in between. */
	while (status == RBP_GETTER_RETURNED && last[1].base && count--) {
		last[0] = loads[count];
		if (last[0].address != last[1].address && rbp_process_word(process, last[0].address) == last[1].base)
			return last[0].base;
	}
	return false;
}

void rbp_code_until_branch(const struct rbp_elf *elf, uint64_t address, rbp_instructions *out)
{
	size_t count = out->count;
	uint8_t code[128];

	if (rbp_elf_read(elf, address, code, sizeof(code)))
		rbp_isa_decode_block(code, sizeof(code), address, out);
	while (count < out->count && !out->items[count].branches)
		count++;
	out->count = count;
}

struct rbp_stores rbp_code_next_stores(const struct rbp_elf *elf, uint64_t address)
{
	struct rbp_stores stores = { 0 };
	rbp_instructions code = { 0 };
	uint32_t changed = 0;

	rbp_code_until_branch(elf, address, &code);
	RBP_VEC_EACH(instruction, &code) {
		int base = rbp_isa_register_index(instruction->memory.base);
		int changes = rbp_isa_register_index(instruction->changes);

		if (instruction->memory.written && base >= 0 && !(changed >> base & 1) &&
		    llabs(instruction->memory.offset) < INT16_MAX && stores.count < ARRAY_SIZE(stores.items)) {
			stores.items[stores.count].base = base;
			stores.items[stores.count].size = instruction->memory.size;
			stores.items[stores.count++].offset = (int16_t)instruction->memory.offset;
		}
		changed |= changes >= 0 ? 1U << changes : 0;
	}
	RBP_VEC_FREE(&code);
	return stores;
}

void rbp_code_search(const struct rbp_elf *elf, struct rbp_clue clue, size_t reach, rbp_function_visitor *visit,
		     void *context)
{
	RBP_CLEANUP(rbp_free) uint8_t *code = rbp_alloc(2 * MAX_FUNCTION_BYTES, 1);
	rbp_addresses starts = { 0 };
	rbp_instructions function = { 0 };
	uint64_t code_start = 0, code_end = 0;

	if (elf->machine == RBP_ELF_MACHINE)
		rbp_elf_functions(elf, &starts);
	for (size_t i = 0; i + 1 < starts.count && starts.items[i] - starts.items[0] < MAX_TEXT_BYTES; i++) {
		uint64_t address = starts.items[i];
		size_t size = RBP_MIN(starts.items[i + 1] - address, RBP_MIN(reach, MAX_FUNCTION_BYTES));

		if (address + size > code_end) {
			code_start = address;
			code_end = RBP_MIN(address + 2 * MAX_FUNCTION_BYTES, starts.items[starts.count - 1]);
			if (!rbp_elf_read(elf, code_start, code, code_end - code_start))
				break;
		}
		const uint8_t *at = code + (address - code_start);
		if (!rbp_isa_may_match(at, size, clue))
			continue;
		function.count = 0;
		rbp_isa_decode(at, size, address, &function);
		visit(&function, context);
	}
	RBP_VEC_FREE(&starts);
	RBP_VEC_FREE(&function);
}

struct rbp_functions rbp_functions_of(const struct rbp_elf *elf)
{
	struct rbp_functions functions = { .elf = elf };

	if (elf->machine == RBP_ELF_MACHINE)
		rbp_elf_functions(elf, &functions.starts);
	return functions;
}

void rbp_functions_free(struct rbp_functions *functions)
{
	RBP_VEC_FREE(&functions->starts);
}

bool rbp_functions_start_at(const struct rbp_functions *functions, uint64_t address)
{
	const uint64_t *start = RBP_LAST_AT_OR_BELOW(&functions->starts, address);

	return start && *start == address;
}

bool rbp_functions_decode(const struct rbp_functions *functions, uint64_t address, rbp_instructions *out)
{
	const uint64_t *start = RBP_LAST_AT_OR_BELOW(&functions->starts, address);

	out->count = 0;
	if (!start || start == &functions->starts.items[functions->starts.count - 1])
		return false;
	size_t size = RBP_MIN(start[1] - *start, MAX_FUNCTION_BYTES);
	RBP_CLEANUP(rbp_free) uint8_t *code = rbp_alloc(size, 1);

	if (rbp_elf_read(functions->elf, *start, code, size))
		rbp_isa_decode(code, size, *start, out);
	return out->count;
}

static void add_once(rbp_addresses *addresses, uint64_t address)
{
	RBP_VEC_EACH(known, addresses)
		if (*known == address)
			return;
	if (addresses->count < MAX_RELATIVES)
		RBP_VEC_PUSH(addresses, address);
}

void rbp_functions_add_callees(const struct rbp_functions *functions, int depth, rbp_addresses *found)
{
	rbp_instructions code = { 0 };

	for (size_t next = 0; depth > 0; depth--) {
		for (size_t end = found->count; next < end; next++) {
			rbp_functions_decode(functions, found->items[next], &code);
			RBP_VEC_EACH(instruction, &code)
				if (instruction->branches && rbp_functions_start_at(functions, instruction->immediate))
					add_once(found, instruction->immediate);
		}
	}
	RBP_VEC_FREE(&code);
}

void rbp_functions_find_calls(const struct rbp_functions *functions, uint64_t callee, rbp_addresses *calls)
{
	const uint64_t overlap = 8;
	RBP_CLEANUP(rbp_free) uint8_t *code = rbp_alloc(MAX_FUNCTION_BYTES + overlap, 1);
	rbp_addresses found = { 0 };

	if (!functions->starts.count)
		return;
	uint64_t start = functions->starts.items[0];
	uint64_t end = RBP_MIN(functions->starts.items[functions->starts.count - 1], start + MAX_TEXT_BYTES);

	for (uint64_t at = start; at < end; at += MAX_FUNCTION_BYTES) {
		size_t size = RBP_MIN(end - at, MAX_FUNCTION_BYTES + overlap);

		if (rbp_elf_read(functions->elf, at, code, size))
			rbp_isa_find_calls(code, size, at, callee, MAX_RELATIVES, &found);
	}
	RBP_VEC_EACH(call, &found)
		add_once(calls, *call);
	RBP_VEC_FREE(&found);
}

size_t rbp_code_index_of(const rbp_instructions *function, uint64_t address)
{
	size_t index = 0;

	while (index < function->count && function->items[index].address != address)
		index++;
	return index;
}

bool rbp_code_entry_site(const struct rbp_elf *elf, uint64_t function, uint64_t *offset)
{
	RBP_CLEANUP(rbp_functions_free) struct rbp_functions functions = rbp_functions_of(elf);
	rbp_instructions block = { 0 };
	uint8_t code[128];
	uint64_t site = function;

	if (!rbp_functions_start_at(&functions, function))
		return false;
	if (rbp_elf_read(elf, function, code, sizeof(code)))
		rbp_isa_decode_block(code, sizeof(code), function, &block);
	RBP_VEC_EACH(instruction, &block) {
		site = instruction->is_emulated ? instruction->address : site;
		if (instruction->is_emulated || instruction->branches)
			break;
	}
	RBP_VEC_FREE(&block);
	return rbp_elf_file_offset(elf, site, offset);
}
