#include "pages.h"

#define MAP_ENTRIES 64
#define CLASS_SUPER_AT 16

void *add_to_map(const char *name, const void *key)
{
	struct kernel_map *map = kernel_map(name);

	if (!map->count)
		kernel_map_resize(map, MAP_ENTRIES, 0);
	assert_int_equal(kernel_map_update(map, key, kernel_user_memory(map->value_size, 8), 0), 0);
	return kernel_map_lookup(map, key);
}

struct rbp_window *open_window(const struct kernel_task *task, enum rbp_alloc_probe_kind kind)
{
	struct rbp_window *window = add_to_map("windows", &(struct rbp_window_key){ target_of(task), kind });

	*window = (struct rbp_window){ .open_ns = kernel.now_ns, .close_ns = UINT64_MAX, .scale = RBP_ALLOC_UNIT };
	return window;
}

struct allocator *allocator_new(struct kernel_task *task)
{
	struct allocator *allocator = kernel_user_memory(sizeof(*allocator), 8);
	uint32_t ruby = ruby_of(task)->vm->version;
	uint64_t target = target_of(task);

	KERNEL_GLOBAL(bool, allocations) = true;
	allocator->task = task;
	allocator->state = add_to_map("alloc_states", &target);
	allocator->window = open_window(task, RBP_PROBE_OF_REFILLS);
	allocator->settings = add_to_map("allocators", &target);
	*allocator->settings = (struct rbp_allocator){
		.counters = address_of(allocator->counts),
		.caches = address_of(allocator->caches),
		.sites = { REFILL_SITE - 1, REFILL_SITE },
		.registers = { REFILL_REGISTER - 1, REFILL_REGISTER },
		.counter_stride = ruby >= RBP_RUBY(3, 3, 0) ? sizeof(*allocator->counts) : 0,
		.counter_batch = ruby >= RBP_RUBY(4, 0, 0) ? 1024 : 0,
		.page_bytes = ruby >= RBP_RUBY(3, 2, 0) ? 64 << 10 : 16 << 10,
		.cache_bytes = sizeof(*allocator->caches),
		.several_sizes = ruby >= RBP_RUBY(3, 2, 0),
		.page_freelist = offsetof(struct page, freelist),
		.class_super = CLASS_SUPER_AT,
	};
	return allocator;
}

struct page *page_new(const struct allocator *allocator, uint32_t size)
{
	uint32_t bytes = allocator->settings->page_bytes, slot_bytes = RBP_SMALLEST_SLOT << size;
	uint32_t slots = (bytes - 8) / slot_bytes;
	struct page *page = kernel_user_memory(sizeof(*page), 8), **body = kernel_user_memory(bytes, bytes);

	*page = (struct page){ slot_bytes, slots, size, .first = (char *)body + bytes - (size_t)slots * slot_bytes };
	return *body = page;
}

struct rbp_slot *slot_at(const struct page *page, uint32_t index)
{
	return (struct rbp_slot *)(page->first + (size_t)index * page->slot_bytes);
}

/* Makes the page's first free slot from this one on, or NULL, the cache's. */
static struct rbp_slot *next_free(struct allocator *allocator, struct page *page, uint32_t from)
{
	while (from < page->slots && slot_at(page, from)->flags)
		from++;
	struct rbp_slot *slot = from < page->slots ? slot_at(page, from) : NULL;

	allocator->caches[page->size].slot = page->freelist = address_of(slot);
	return slot;
}

void refill(struct allocator *allocator, struct page *page)
{
	struct rbp_user_registers registers = { .ip = REFILL_SITE };
	const struct rbp_slot *slot = next_free(allocator, page, 0);

	registers.values[REFILL_REGISTER] = allocator->settings->at_store ? address_of(page) : address_of(slot);
	kernel_advance(US);
	kernel_hit("on_refill", allocator->task, &registers);
}

struct rbp_slot *allocate(struct allocator *allocator, struct page *page, uint32_t count, struct rbp_slot object)
{
	struct rbp_slot *first = next_free(allocator, page, 0), *slot = first;

	allocator->counts[rbp_counter_of(allocator->settings, page->size)] += count;
	for (; count; count--) {
		EXPECT(slot, "the page is full");
		*slot = object;
		slot = next_free(allocator, page, ((char *)slot - page->first) / page->slot_bytes);
	}
	return first;
}

struct rbp_memory_sample next_sample(void)
{
	return ((const struct rbp_walk_record *)next_record(RBP_RECORD_ALLOCATION))->sample.memory;
}
