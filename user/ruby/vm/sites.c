#include "ruby/vm/sites.h"

#include <string.h>

#include "machine/code.h"

/* How many instructions the parts of a pattern may be spread over. */
#define PATTERN_REACH 16
/* gc_sweep_start() is the first thing that its caller does. In bytes. */
#define SWEEP_REACH 1024
#define MAX_SEARCHES 256

struct search {
	const struct rbp_ruby *ruby;
	rbp_addresses found;
};

/* Offsets in objspace come from a process, so what was found with them serves only those that show the same. */
struct past_search {
	struct search_key {
		int64_t is_gc_sweep, count, flags;
	} key;
	const struct rbp_sites *sites;
};

static bool writes(const struct rbp_instruction *instruction, int64_t offset)
{
	return instruction->memory.base && instruction->memory.written && instruction->memory.offset == offset;
}

static uint64_t address_after(const struct rbp_instruction *instruction)
{
	return instruction->address + instruction->size;
}

/* Can a pattern that began at `first` go on at `next`, with an instruction after that for the probe? */
static bool is_in_reach(const rbp_instructions *function, size_t first, size_t next)
{
	return next + 1 < function->count && next < first + PATTERN_REACH && !function->items[next].branches;
}

/* gc_start() has `profile.count++; profile.latest_gc_info = reason;`, in either order once compiled. */
static void find_gc_start(const rbp_instructions *function, void *context)
{
	struct search *search = context;
	int64_t count = (int64_t)search->ruby->gc_count_offset;
	int64_t info = count - RBP_GC_COUNT_AT + search->ruby->vm.gc_info;

	for (size_t i = 0; i < function->count; i++) {
		const struct rbp_instruction *first = &function->items[i];

		if (!writes(first, count) && !writes(first, info))
			continue;
		for (size_t j = i + 1; is_in_reach(function, i, j); j++)
			if (writes(&function->items[j], writes(first, count) ? info : count) &&
			    function->items[j].memory.base == first->memory.base)
				RBP_VEC_PUSH(&search->found, address_after(&function->items[j]));
	}
}

/* Could the register still hold an argument, or a copy of one, at this instruction? */
static bool holds_argument(const rbp_instructions *function, size_t index, uint8_t name)
{
	for (size_t i = 0; i < index; i++)
		if (function->items[i].changes == name && function->items[i].memory.base)
			return false;
	return rbp_isa_register_index(name) >= 0;
}

/*
 * ubf_waiting(th) (thread_pthread.c) begins by reading th->ractor and clearing th->unblock.func. Only a function that
 * wakes a thread can write that field without first calling to take its lock. A stack frame has such offsets too.
 */
static void find_handoff(const rbp_instructions *function, void *context)
{
	struct search *search = context;
	const struct rbp_layout *layout = &search->ruby->layout;
	bool reads_ractor = false, clears = false;

	for (size_t i = 0; i < function->count && i < PATTERN_REACH && !function->items[i].branches; i++) {
		const struct rbp_instruction *instruction = &function->items[i];

		if (!instruction->memory.base || !holds_argument(function, i, instruction->memory.base))
			continue;
		clears |= writes(instruction, layout->thread_unblock);
		reads_ractor |= !instruction->memory.written && instruction->memory.offset == layout->thread_ractor;
	}
	/* On x86-64 the kernel emulates a push, which costs a fifth of stepping over an endbr64. */
	if (reads_ractor && clears)
		RBP_VEC_PUSH(&search->found, function->items[function->items[0].landing_pad].address);
}

static bool applies(const struct rbp_instruction *instruction, enum rbp_operation operation, int8_t immediate)
{
	return instruction->operation == operation && instruction->registers[0] &&
	       (int8_t)instruction->immediate == immediate;
}

static int64_t flags_offset(const struct rbp_ruby *ruby)
{
	return (int64_t)(ruby->vm.gc_flags + ruby->gc_count_offset - ruby->vm.gc_block) - RBP_GC_COUNT_AT;
}

/* gc_sweep_start() has `flags.mode = gc_mode_sweeping`, which is `flags = flags & ~3 | 2` once compiled. */
static void find_sweep_start(const rbp_instructions *function, void *context)
{
	struct search *search = context;
	int64_t flags = flags_offset(search->ruby);

	for (size_t i = 0; i < function->count; i++) {
		const struct rbp_instruction *first = &function->items[i];
		bool set = false;

		for (size_t j = i + 1; applies(first, RBP_OP_AND, ~3) && is_in_reach(function, i, j); j++) {
			const struct rbp_instruction *next = &function->items[j];

			set |= applies(next, RBP_OP_OR, 2) && next->registers[0] == first->registers[0];
			if (set && writes(next, flags) && next->memory.size < 8 &&
			    rbp_isa_register_index(next->memory.base) >= 0) {
				RBP_VEC_PUSH(&search->found, address_after(next));
				break;
			}
		}
	}
}

static int64_t compactions_offset(const struct rbp_ruby *ruby)
{
	return (int64_t)ruby->gc_count_offset - RBP_GC_COUNT_AT + ruby->vm.gc_minor + 16;
}

/* In place, or by storing a register that has just been incremented. */
static bool increments(const rbp_instructions *function, size_t index)
{
	uint8_t stored = function->items[index].registers[1];

	for (size_t i = index + 1; i-- > rbp_excess(index, PATTERN_REACH) && !function->items[i].branches;)
		if (function->items[i].changes == stored)
			return function->items[i].operation == RBP_OP_ADD && function->items[i].immediate == 1;
	return false;
}

/* gc_compact_finish() has `profile.compact_count++` while the old slots still say where their objects went. */
static void find_compaction_end(const rbp_instructions *function, void *context)
{
	struct search *search = context;

	for (size_t i = 0; i + 1 < function->count; i++) {
		const struct rbp_instruction *instruction = &function->items[i];

		if (writes(instruction, compactions_offset(search->ruby)) && instruction->memory.size == 8 &&
		    rbp_isa_register_index(instruction->memory.base) >= 0 && increments(function, i))
			RBP_VEC_PUSH(&search->found, address_after(instruction));
	}
}

/* More matches than expected mean that the pattern is not what it was taken for. */
static void keep(struct search *search, struct rbp_sites *sites)
{
	for (size_t i = 0; search->found.count <= ARRAY_SIZE(sites->offsets) && i < search->found.count; i++)
		sites->count += rbp_elf_file_offset(search->ruby->binary->elf, search->found.items[i],
						    &sites->offsets[sites->count]);
	sites->searched = true;
	RBP_VEC_FREE(&search->found);
}

static void search_gc(struct search *search)
{
	struct rbp_clue clue = { RBP_CLUE_FIELD, search->ruby->gc_count_offset };

	rbp_code_search(search->ruby->binary->elf, clue, SIZE_MAX, find_gc_start, search);
}

static void search_gc_sweep(struct search *search)
{
	const struct rbp_ruby *ruby = search->ruby;
	struct rbp_clue compactions = { RBP_CLUE_FIELD, compactions_offset(ruby) };

	rbp_code_search(ruby->binary->elf, (struct rbp_clue){ RBP_CLUE_SETS, 2 }, SWEEP_REACH, find_sweep_start,
			search);
	size_t starts = search->found.count;

	if (starts && ruby->layout.compaction == RBP_COMPACTION_FOLLOWED)
		rbp_code_search(ruby->binary->elf, compactions, SIZE_MAX, find_compaction_end, search);
	if (search->found.count > starts + 1)
		search->found.count = starts;
}

/* Probes point to a result, so it lasts as long as the binary. The file's code bounds how many can differ. */
static const struct rbp_sites *lasting(struct rbp_binary *binary, const struct rbp_sites *sites)
{
	RBP_VEC_EACH(known, &binary->results)
		if ((*known)->count == sites->count &&
		    memcmp((*known)->offsets, sites->offsets, sizeof(sites->offsets)) == 0)
			return *known;
	struct rbp_sites *copy = rbp_alloc(1, sizeof(*copy));

	*copy = *sites;
	RBP_VEC_PUSH(&binary->results, copy);
	return copy;
}

static const struct rbp_sites *collector_sites(const struct rbp_ruby *ruby, void (*run)(struct search *search))
{
	static const struct rbp_sites none;
	struct search_key key = { .is_gc_sweep = run == search_gc_sweep,
				  .count = (int64_t)ruby->gc_count_offset,
				  .flags = flags_offset(ruby) };
	struct rbp_table *searches = &ruby->binary->searches;

	if (!ruby->vm.gc_minor)
		return &none;
	if (!searches->key_size || searches->count >= MAX_SEARCHES) {
		rbp_table_clear(searches);
		*searches = RBP_TABLE(struct past_search, key);
	}
	struct past_search *past = rbp_table_get(searches, &key, NULL);

	if (!past->sites) {
		struct search search = { .ruby = ruby };
		struct rbp_sites sites = { 0 };

		run(&search);
		keep(&search, &sites);
		past->sites = lasting(ruby->binary, &sites);
	}
	return past->sites;
}

const struct rbp_sites *rbp_sites_gc(const struct rbp_ruby *ruby)
{
	const struct rbp_elf *elf = ruby->binary->elf;
	struct rbp_sites *sites = &ruby->binary->gc_sites;
	struct search search = { .ruby = ruby };
	uint64_t semaphore = 0;

	if (!sites->searched) {
		rbp_elf_usdt(elf, "ruby", "gc__mark__begin", &search.found, &semaphore);
		sites->usdt =
			search.found.count && (!semaphore || rbp_elf_file_offset(elf, semaphore, &sites->semaphore));
		keep(&search, sites);
	}
	return sites->usdt && ruby->vm.gc_minor ? sites : collector_sites(ruby, search_gc);
}

const struct rbp_sites *rbp_sites_handoff(const struct rbp_ruby *ruby)
{
	struct rbp_sites *sites = &ruby->binary->handoff_sites;
	struct search search = { .ruby = ruby };
	struct rbp_clue clue = { RBP_CLUE_FIELD, ruby->layout.thread_unblock };

	if (sites->searched || !rbp_sites_handoff_needed(ruby))
		return sites;
	rbp_code_search(ruby->binary->elf, clue, 8 * PATTERN_REACH, find_handoff, &search);
	keep(&search, sites);
	return sites;
}

const struct rbp_sites *rbp_sites_gc_sweep(const struct rbp_ruby *ruby)
{
	return collector_sites(ruby, search_gc_sweep);
}

bool rbp_sites_handoff_needed(const struct rbp_ruby *ruby)
{
	return ruby->layout.queues_without_waking && (ruby->vm.flags & RBP_VM_STATES);
}
