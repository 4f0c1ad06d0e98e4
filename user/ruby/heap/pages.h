/* Reads the pages of a live heap. */
#pragma once
#include "cruby/heap.h"
#include "ruby/vm/ruby.h"

#define RBP_BITMAP_WORDS(body_bytes) ((body_bytes) / RBP_BASE_SLOT_BYTES / 64 + 1)
#define RBP_MAX_BITMAP_WORDS RBP_BITMAP_WORDS(RBP_MAX_BODY_BYTES)

struct rbp_page {
	uint64_t start; /* the first slot */
	uint32_t slots, slot_bytes;
	bool unswept; /* what is not marked is dead */
	uint64_t marked[RBP_MAX_BITMAP_WORDS], old[RBP_MAX_BITMAP_WORDS];
};

struct rbp_page_layout rbp_page_layout_of(const struct rbp_ruby *ruby);
/* Reads the struct heap_page at this address. False if it is none, or has no slots. */
bool rbp_page_read(const struct rbp_ruby *ruby, uint64_t address, struct rbp_page *page);
/* Likewise for the page that holds this object. */
bool rbp_page_of(const struct rbp_ruby *ruby, uint64_t object, struct rbp_page *page);
/* Replaces the list with the addresses of all of them. False if the heap is not laid out as expected. */
bool rbp_pages_list(const struct rbp_ruby *ruby, rbp_addresses *pages);

/* The address of the VM's struct rbp_collections; 0 if its counters failed their check. */
uint64_t rbp_collections_address(const struct rbp_ruby *ruby);
/* Those that have finished marking. False if they are unreadable. */
bool rbp_collections_read(const struct rbp_ruby *ruby, struct rbp_collections *collections);

static inline bool rbp_bitmap_has(const uint64_t *bitmap, uint32_t bit)
{
	return bitmap[bit / 64] >> (bit % 64) & 1;
}
