#include "features/memory/vm/refills.h"

#include <errno.h>

#include "machine/code.h"
#include "ruby/heap/object_names.h"
#include "ruby/layout/version.h"
#include "ruby/vm/threads.h"

#define HEAPS_WORDS 192 /* the five heaps lie within this much of objspace */
#define RACTOR_WORDS 128 /* and a Ractor's caches within this much after its GVL */
#define FEWEST_OBJECTS 100 /* a VM allocates thousands before it runs any code */
#define PAIR_REACH 4
#define JUMP_REACH 10
#define FIX_BUILD "use a GCC build of Ruby 2.6 to 4.0 with the default collector, or record without --alloc and --heap"

_Static_assert(RBP_REFILL_SITES == RBP_MAX_SITES, "each site has its register");

static bool has_heaps(const uint64_t *words, size_t stride)
{
	for (size_t size = 0; size < RBP_SLOT_SIZES; size++)
		if ((uint16_t)words[size * stride] != RBP_SMALLEST_SLOT << size)
			return false;
	return true;
}

/*
 * Finds the counter of each size in objspace. Each size has a struct that begins with its slot size, so the five make a
 * pattern. Counts of pages and of collections follow, as many as the release has, and then the objects allocated and
 * freed. Of all these, the objects allocated are the most.
 */
static void find_counters(const struct rbp_ruby *ruby, uint64_t objspace, struct rbp_allocator *allocator)
{
	uint64_t words[HEAPS_WORDS];

	if (!rbp_ruby_read(ruby, objspace, words, sizeof(words)))
		return;
	for (size_t first = 2; first < 16; first++) {
		for (size_t stride = 8; first + RBP_SLOT_SIZES * stride <= HEAPS_WORDS; stride++) {
			size_t most = first + 4;

			if (!has_heaps(words + first, stride))
				continue;
			for (size_t i = most + 1; i <= first + 6; i++)
				most = words[i] > words[most] ? i : most;
			allocator->counters = objspace + 8 * most;
			allocator->counter_stride = 8 * stride;
			return;
		}
	}
}

int rbp_refills_learn_counters(const struct rbp_ruby *ruby, struct rbp_allocator *allocator, struct rbp_error *err)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint64_t objspace = ruby->vm.gc_block + RBP_GC_COUNT_AT - ruby->gc_count_offset;

	*allocator = (struct rbp_allocator){
		.counter_batch = layout->alloc_counter_batch,
		.page_bytes = layout->page_body_size,
		.cache_bytes = layout->alloc_cache_size,
		.several_sizes = layout->has_slot_sizes,
		.page_free_slots = layout->page_free_slots,
		.page_freelist = layout->page_freelist,
		.class_super = rbp_class_super_offset(ruby),
	};
	if (layout->alloc_counters == RBP_COUNTER_FOR_EACH_SIZE)
		find_counters(ruby, objspace, allocator);
	else
		allocator->counters = objspace + layout->alloc_counter;
	if (rbp_count_follows(FEWEST_OBJECTS, rbp_ruby_word(ruby, allocator->counters)))
		return 0;
	allocator->counters = 0;
	return rbp_fail(err, -ENOTSUP, FIX_BUILD,
			"PID %d (Ruby %s) has no count of allocated objects that rbperf knows", ruby->process.pid,
			rbp_version_text(ruby->binary->version).text);
}

void rbp_refills_read_counts(const struct rbp_ruby *ruby, const struct rbp_allocator *allocator,
			     __u64 counts[RBP_SLOT_SIZES])
{
	for (uint32_t i = 0; i < RBP_SLOT_SIZES && i == rbp_counter_of(allocator, i); i++) {
		uint64_t count = rbp_ruby_word(ruby, allocator->counters + (uint64_t)i * allocator->counter_stride);

		counts[i] = rbp_count_follows(counts[i], count) ? count : counts[i];
	}
}

/* Two places for one refill's probe. */
struct refill {
	uint64_t store, jump; /* the jump is 0 if none will do */
	int page, object; /* the register that has the page at the store, and the new object at the jump */
};

struct search {
	const struct rbp_allocator *allocator;
	RBP_VEC(struct refill) found;
};

static bool moves(const struct rbp_instruction *instruction, bool written, uint8_t size, int64_t offset)
{
	return instruction->operation == RBP_OP_MOVE && instruction->memory.base && !instruction->immediate &&
	       instruction->memory.written == written && instruction->memory.size == size &&
	       instruction->memory.offset == offset;
}

static bool clears_word(const struct rbp_instruction *instruction, int64_t offset)
{
	return moves(instruction, true, 8, offset) && !instruction->registers[1];
}

static bool is_jumped_into(const rbp_instructions *function, size_t after, size_t last)
{
	RBP_VEC_EACH(instruction, function)
		if (instruction->branches && (uint64_t)instruction->immediate > function->items[after].address &&
		    (uint64_t)instruction->immediate <= function->items[last].address)
			return true;
	return false;
}

/* A refill reads the list before it clears it, and writes nothing else of the page. The sweep does neither. */
static bool takes_list(const rbp_instructions *function, size_t first, uint8_t freelist)
{
	uint8_t page = function->items[first].memory.base;
	bool read = false;

	for (size_t i = first; i-- && !function->items[i].branches;) {
		const struct rbp_instruction *instruction = &function->items[i];

		if (instruction->memory.base == page && instruction->memory.written)
			return false;
		read |= instruction->memory.base == page && moves(instruction, false, 8, freelist);
	}
	return read;
}

/* The register of a `test r, r`, or -1. */
static int tested(const struct rbp_instruction *instruction)
{
	return instruction->operation == RBP_OP_TEST && instruction->registers[0] == instruction->registers[1]
		       ? rbp_isa_register_index(instruction->registers[0])
		       : -1;
}

/*
 * The kernel emulates a conditional jump, at a quarter of the cost of stepping over a store. One follows the refill,
 * next to the test of whether the list, and so the new object, is NULL.
 */
static void find_jump(const rbp_instructions *function, size_t last, struct refill *refill)
{
	const struct rbp_instruction *code = function->items;
	size_t jump = last + 1;

	while (jump + 3 < function->count && jump < last + JUMP_REACH &&
	       (!code[jump].branches || code[jump].operation == RBP_OP_CALL))
		jump++;
	if (jump + 2 >= function->count || !code[jump].conditional || is_jumped_into(function, last, jump))
		return;
	refill->object = tested(&code[jump - 1]) >= 0 ? tested(&code[jump - 1]) : tested(&code[jump + 1]);
	if (refill->object < 0 && code[jump + 1].operation == RBP_OP_MOVE &&
	    rbp_isa_register_index(code[jump + 1].registers[0]) != tested(&code[jump + 2]))
		refill->object = tested(&code[jump + 2]);
	refill->jump = refill->object >= 0 ? code[jump].address : 0;
}

/* heap_next_free_page() or its like has `page->free_slots = 0; page->freelist = NULL;`, in either order. */
static void find_refills(const rbp_instructions *function, void *context)
{
	struct search *search = context;
	uint8_t free_slots = search->allocator->page_free_slots, freelist = search->allocator->page_freelist;

	for (size_t i = 0; i < function->count; i++) {
		const struct rbp_instruction *first = &function->items[i];
		bool list_first = clears_word(first, freelist);

		if (!list_first && !moves(first, true, 2, free_slots))
			continue;
		for (size_t j = i + 1; j < function->count && j <= i + PAIR_REACH && !function->items[j].branches;
		     j++) {
			const struct rbp_instruction *second = &function->items[j];
			struct refill refill = { .store = first->address,
						 .page = rbp_isa_register_index(first->memory.base),
						 .object = -1 };

			if (second->memory.base != first->memory.base)
				continue;
			if ((list_first ? moves(second, true, 2, free_slots) : clears_word(second, freelist)) &&
			    refill.page >= 0 && takes_list(function, i, freelist)) {
				find_jump(function, j, &refill);
				RBP_VEC_PUSH(&search->found, refill);
			}
			break;
		}
	}
}

static void search_binary(struct rbp_binary *binary, const struct rbp_allocator *allocator)
{
	struct rbp_refill_sites *refills = &binary->refill_sites;
	struct search search = { .allocator = allocator };

	rbp_code_search(binary->elf, (struct rbp_clue){ RBP_CLUE_CLEARS, allocator->page_freelist }, SIZE_MAX,
			find_refills, &search);
	RBP_VEC_EACH(refill, &search.found)
		refills->at_store |= !refill->jump;
	/* More matches than expected mean that the pattern is not what it was taken for. */
	for (size_t i = 0; search.found.count <= RBP_MAX_SITES && i < search.found.count; i++) {
		const struct refill *refill = &search.found.items[i];
		size_t next = refills->sites.count;

		refills->addresses[next] = refills->at_store ? refill->store : refill->jump;
		refills->registers[next] = refills->at_store ? refill->page : refill->object;
		refills->sites.count +=
			rbp_elf_file_offset(binary->elf, refills->addresses[next], &refills->sites.offsets[next]);
	}
	refills->sites.searched = true;
	RBP_VEC_FREE(&search.found);
}

int rbp_refills_learn_sites(const struct rbp_ruby *ruby, struct rbp_allocator *allocator, struct rbp_error *err)
{
	const struct rbp_refill_sites *refills = &ruby->binary->refill_sites;

	/* The kernel would accept the probe, and never set it; or set it in code that does not run. */
	if (rbp_process_is_leaderless(&ruby->process) || ruby->gc_is_loaded)
		return rbp_fail(err, -ENOTSUP, "record without --alloc and --heap",
				"no allocation probe in PID %d (%s)", ruby->process.pid,
				ruby->gc_is_loaded ? "its collector is a library of its own"
						   : "its first thread has ended");
	if (!refills->sites.searched)
		search_binary(ruby->binary, allocator);
	if (!refills->sites.count)
		return rbp_fail(err, -ENOTSUP, FIX_BUILD,
				"the allocator of PID %d (Ruby %s) has no place for a probe that is sure to be right",
				ruby->process.pid, rbp_version_text(ruby->binary->version).text);
	allocator->at_store = refills->at_store;
	for (size_t i = 0; i < refills->sites.count; i++) {
		allocator->sites[i] = ruby->bias + refills->addresses[i];
		allocator->registers[i] = refills->registers[i];
	}
	return 0;
}

int rbp_refills_check(const struct rbp_ruby *ruby, struct rbp_error *err)
{
	struct rbp_allocator allocator;
	int ret = rbp_refills_learn_counters(ruby, &allocator, err);

	return ret ? ret : rbp_refills_learn_sites(ruby, &allocator, err);
}

/* The index of the slot size, if these two words are a free slot and its page; else -1. */
static int size_of_cache(const struct rbp_ruby *ruby, const struct rbp_allocator *allocator, const uint64_t *cache)
{
	if (!rbp_is_pointer(cache[0]) || !rbp_is_pointer(cache[1]) ||
	    rbp_ruby_word(ruby, cache[0] & -(uint64_t)allocator->page_bytes) != cache[1])
		return -1;
	uint16_t slot_bytes = allocator->several_sizes ? rbp_ruby_word(ruby, cache[1]) : RBP_SMALLEST_SLOT;

	for (int size = 0; size < RBP_SLOT_SIZES; size++)
		if (slot_bytes == RBP_SMALLEST_SLOT << size)
			return size;
	return -1;
}

/* The address of the first cache, if any of them is among these words; else 0. */
static uint64_t find_caches(const struct rbp_ruby *ruby, const struct rbp_allocator *allocator, uint64_t start,
			    size_t count)
{
	uint64_t words[RACTOR_WORDS];

	if (!rbp_is_pointer(start) || !rbp_ruby_read(ruby, start, words, 8 * count))
		return 0;
	for (size_t i = 0; i + 1 < count; i++) {
		int size = size_of_cache(ruby, allocator, &words[i]);

		if (size >= 0)
			return start + 8 * i - (uint64_t)size * allocator->cache_bytes;
	}
	return 0;
}

/* A Ractor has its free lists, or the pointer to them, somewhere after its GVL. */
void rbp_refills_learn_caches(const struct rbp_ruby *ruby, struct rbp_allocator *allocator)
{
	const struct rbp_layout *layout = &ruby->layout;
	bool apart = layout->free_lists == RBP_FREE_LISTS_BY_POINTER;

	if (layout->free_lists == RBP_FREE_LIST_IN_OBJSPACE)
		allocator->caches = allocator->counters + layout->alloc_freelist_after_counter;
	if (allocator->caches)
		return;
	uint64_t thread = rbp_threads_main(ruby);
	uint64_t start = rbp_ruby_word(ruby, thread + layout->thread_ractor) + layout->gvl_owner;

	if (!apart)
		allocator->caches = find_caches(ruby, allocator, start, RACTOR_WORDS);
	for (size_t i = 0; apart && !allocator->caches && i < RACTOR_WORDS; i++) {
		uint64_t first = rbp_ruby_word(ruby, start + 8 * i) + 8;

		if (find_caches(ruby, allocator, first, RBP_SLOT_SIZES * allocator->cache_bytes / 8) == first)
			allocator->caches = first;
	}
}
