/* A made-up allocator for a VM of vm.h, with the allocation probes in it. It lasts until the next reset. */
#pragma once
#include "features/memory/abi/buffers.h"
#include "recording.h"

#define REFILL_SITE 0x401000
#define REFILL_REGISTER 3

struct allocator {
	struct kernel_task *task; /* that hits the probes */
	struct rbp_allocator *settings; /* these three are the maps' values */
	struct rbp_alloc_state *state;
	struct rbp_window *window;
	uint64_t counts[RBP_SLOT_SIZES];
	struct {
		uint64_t slot, page, uncounted;
	} caches[RBP_SLOT_SIZES];
};

/* The start of struct heap_page. */
struct page {
	uint16_t slot_bytes, slots;
	uint32_t size; /* its index */
	uint64_t freelist;
	char *first;
};

/* A value in one of the maps that user space sizes for --alloc. It is zeroed. */
void *add_to_map(const char *name, const void *key);
/* Opens it for good, with every hit sampled. */
struct rbp_window *open_window(const struct kernel_task *task, enum rbp_alloc_probe_kind kind);

/* For the process of a task from start_ruby(), as its release has it. */
struct allocator *allocator_new(struct kernel_task *task);
/* All its slots are free. */
struct page *page_new(const struct allocator *allocator, uint32_t size);
struct rbp_slot *slot_at(const struct page *page, uint32_t index);

/* A microsecond later the task takes the page, whose first free slot becomes the cache's. */
void refill(struct allocator *allocator, struct page *page);
/* Puts objects in so many of the page's next free slots, and counts them. Returns the first. */
struct rbp_slot *allocate(struct allocator *allocator, struct page *page, uint32_t count, struct rbp_slot object);
/* Consumes the next record, which must be an allocation. */
struct rbp_memory_sample next_sample(void);
