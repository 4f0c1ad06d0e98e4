#include "ruby/heap/pages.h"

#include <string.h>

#include "ruby/frames/reader.h"
#include "ruby/objects/classes.h"

#define MAX_PAGES (4 << 20)
#define MAX_OBJSPACE_BYTES 8192
#define MAX_SLOT_BYTES 640
#define LIST_ATTEMPTS 3
#define BEFORE_SWEEP 1 /* in a page's flags */
#define DARRAY_HEADER_BYTES 16

struct rbp_page_layout rbp_page_layout_of(const struct rbp_ruby *ruby)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint32_t bitmap_bytes = 8 * RBP_BITMAP_WORDS(layout->page_body_size);

	return (struct rbp_page_layout){ .body_bytes = layout->page_body_size,
					 .mark_bits = layout->page_bitmaps + bitmap_bytes,
					 .old_bits = layout->page_bitmaps + 2 * bitmap_bytes,
					 .start = layout->page_start };
}

static bool has_possible_slots(const struct rbp_page_layout *layout, const struct rbp_page *page)
{
	uint64_t end = page->start - rbp_page_body(layout, page->start) + (uint64_t)page->slots * page->slot_bytes;

	return page->slots && page->slot_bytes && page->slot_bytes <= MAX_SLOT_BYTES &&
	       page->slot_bytes % RBP_BASE_SLOT_BYTES == 0 && end <= layout->body_bytes;
}

bool rbp_page_read(const struct rbp_ruby *ruby, uint64_t address, struct rbp_page *page)
{
	struct rbp_page_layout layout = rbp_page_layout_of(ruby);
	uint32_t bitmap_bytes = layout.old_bits - layout.mark_bits;
	uint8_t raw[RBP_PAGE_HEADER_BYTES + 3 * 8 * RBP_MAX_BITMAP_WORDS] = { 0 };

	if (!rbp_is_pointer(address) || !rbp_ruby_read(ruby, address, raw, layout.old_bits + bitmap_bytes))
		return false;
	page->start = rbp_word_in(raw, layout.start);
	page->slot_bytes = ruby->layout.page_has_slot_size ? (uint16_t)rbp_word_in(raw, 0) : RBP_BASE_SLOT_BYTES;
	page->slots = (uint16_t)rbp_word_in(raw, ruby->layout.page_total_slots);
	page->unswept = raw[ruby->layout.page_flags] & BEFORE_SWEEP;
	memcpy(page->marked, raw + layout.mark_bits, bitmap_bytes);
	memcpy(page->old, raw + layout.old_bits, bitmap_bytes);

	return has_possible_slots(&layout, page) && rbp_ruby_word(ruby, rbp_page_body(&layout, page->start)) == address;
}

static uint64_t page_address(const struct rbp_ruby *ruby, uint64_t object)
{
	struct rbp_page_layout layout = rbp_page_layout_of(ruby);

	return rbp_ruby_word(ruby, rbp_page_body(&layout, object));
}

bool rbp_page_of(const struct rbp_ruby *ruby, uint64_t object, struct rbp_page *page)
{
	return rbp_page_read(ruby, page_address(ruby, object), page) &&
	       object - page->start < (uint64_t)page->slots * page->slot_bytes &&
	       (object - page->start) % page->slot_bytes == 0;
}

/* Are these two words heap_pages.sorted and the field after it? Then the list has the page that is known. */
static bool read_list(const struct rbp_ruby *ruby, const uint64_t field[2], uint64_t known_page, rbp_addresses *pages)
{
	bool darray = ruby->layout.page_list == RBP_PAGES_IN_DARRAY;

	if (!rbp_is_pointer(field[0]))
		return false;
	uint64_t count = darray ? rbp_ruby_word(ruby, field[0]) : field[1];
	uint64_t first = field[0] + (darray ? DARRAY_HEADER_BYTES : 0);

	if (!count || count > MAX_PAGES || !rbp_is_pointer(rbp_ruby_word(ruby, first + 8 * (count - 1))))
		return false;
	RBP_VEC_RESERVE(pages, count);
	pages->count = rbp_ruby_read(ruby, first, pages->items, 8 * count) ? count : 0;

	bool found = false;
	RBP_VEC_EACH(page, pages) {
		if (!rbp_is_pointer(*page))
			return false;
		found |= *page == known_page;
	}
	return found;
}

bool rbp_pages_list(const struct rbp_ruby *ruby, rbp_addresses *pages)
{
	uint64_t words[MAX_OBJSPACE_BYTES / 8], root = rbp_class_root(ruby), size = ruby->gc_count_offset;
	uint64_t objspace = ruby->vm.gc_block + RBP_GC_COUNT_AT - size;
	struct rbp_page page;

	if (size > sizeof(words) || !rbp_page_of(ruby, root, &page))
		return false;
	/* The list is the last such field before the counters. A growing heap can move it between two reads. */
	for (int attempt = 0; attempt < LIST_ATTEMPTS && rbp_ruby_read(ruby, objspace, words, size); attempt++)
		for (size_t end = size / 8; end >= 2; end--)
			if (read_list(ruby, &words[end - 2], page_address(ruby, root), pages))
				return true;
	return false;
}

uint64_t rbp_collections_address(const struct rbp_ruby *ruby)
{
	return ruby->vm.gc_minor ? ruby->vm.gc_block + ruby->vm.gc_minor : 0;
}

bool rbp_collections_read(const struct rbp_ruby *ruby, struct rbp_collections *collections)
{
	struct rbp_gc gc = rbp_ruby_gc(ruby);
	uint64_t address = rbp_collections_address(ruby) + offsetof(struct rbp_collections, compactions);

	collections->major = rbp_gc_old_epoch(&gc);
	collections->minor = rbp_gc_epoch(&gc) - collections->major;
	collections->compactions = ruby->layout.compaction != RBP_NO_COMPACTION ? rbp_ruby_word(ruby, address) : 0;
	return gc.flags;
}
