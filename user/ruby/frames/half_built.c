#include "ruby/frames/half_built.h"

#include "machine/code.h"

#define MAX_PLACES 65536

struct place {
	uint64_t address; /* in the binary */
	struct rbp_stores stores;
};

static bool is_vm_code(const struct rbp_ruby *ruby, uint64_t address)
{
	RBP_VEC_EACH(segment, &ruby->binary->elf->segments)
		if (segment->executable && address - segment->address < segment->file_size)
			return true;
	return false;
}

bool rbp_leaf_is_half_built(const struct rbp_ruby *ruby, const struct rbp_walk_record *record)
{
	struct rbp_table *places = &ruby->binary->next_stores;
	const struct rbp_registers *registers = rbp_record_registers(record);
	uint64_t address = registers ? registers->ip - ruby->bias : 0;
	bool added;

	if (!registers || !is_vm_code(ruby, address))
		return false;
	if (!places->key_size || places->count >= MAX_PLACES) {
		rbp_table_clear(places);
		*places = RBP_TABLE(struct place, address);
	}
	struct place *place = rbp_table_get(places, &address, &added);
	if (added)
		place->stores = rbp_code_next_stores(ruby->binary->elf, address);

	for (size_t i = 0; i < place->stores.count; i++) {
		uint64_t start = registers->values[place->stores.items[i].base] + place->stores.items[i].offset;

		if (start < record->leaf + sizeof(struct rbp_cfp) &&
		    start + place->stores.items[i].size > record->leaf + offsetof(struct rbp_cfp, iseq))
			return true;
	}
	return false;
}
