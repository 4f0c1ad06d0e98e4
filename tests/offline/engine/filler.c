#include "offline/engine/filler.h"

#include <stdlib.h>

#include "features/memory/abi/allocator.h"
#include "features/memory/abi/tracker.h"

#define OLD_AGE 3
#define SWEEPING 2 /* in objspace->flags */
#define BY_ALLOCATION 0x100 /* in the reasons for the latest collection */

/* A page that has anything else in it, or is a slot short because of its alignment, is passed over. */
static const char source[] = "class Item; end\n"
			     "SLOTS = GC::INTERNAL_CONSTANTS[:HEAP_PAGE_OBJ_LIMIT]\n"
			     "$pages = []\n"
			     "def fill(count)\n"
			     "  pages = Array.new(count) { Array.new(SLOTS) }\n"
			     "  known, size, full = GC.stat(:heap_eden_pages), nil, 0\n"
			     "  while full < count\n"
			     "    object = yield\n"
			     "    (known = GC.stat(:heap_eden_pages); size = 0) if GC.stat(:heap_eden_pages) != known\n"
			     "    next unless size\n"
			     "    pages[full][size] = object\n"
			     "    (full += 1; size = nil) if (size += 1) == SLOTS\n"
			     "  end\n"
			     "  pages.each { |page| $pages << page; say address_of(page.first) }\n"
			     "  pause\n"
			     "end\n";

struct change {
	uint64_t address;
	size_t size;
	void *bytes;
};

static RBP_VEC(struct change) changes;

uint64_t filler_page_slots;

/* Until undo_changes(). */
static void change(const struct filler *filler, uint64_t address, const void *from, size_t size)
{
	struct change before = { address, size, rbp_alloc(1, size) };

	assert_true(puppet_read(filler->puppet, address, before.bytes, size));
	RBP_VEC_PUSH(&changes, before);
	puppet_write(filler->puppet, address, from, size);
}

static void change_word(const struct filler *filler, uint64_t address, uint64_t word)
{
	change(filler, address, &word, sizeof(word));
}

static void undo_changes(const struct filler *filler)
{
	RBP_VEC_EACH(before, &changes) {
		puppet_write(filler->puppet, before->address, before->bytes, before->size);
		free(before->bytes);
	}
	RBP_VEC_FREE(&changes);
}

void *filler_entry(const struct filler *filler, const char *map)
{
	const struct rbp_thread *thread = kernel_map_lookup(kernel_map("threads"), &filler->puppet->main->key);

	return thread ? kernel_map_lookup(kernel_map(map), &thread->target) : NULL;
}

int64_t filler_statistic(const struct filler *filler, const struct rbp_profile *profile, const char *key)
{
	const char *text = query_process(profile, filler->pid, key);

	return *text ? strtoll(text, NULL, 10) : -1;
}

/* Takes what the puppet's own doings have added off its count. */
static void set_count(struct filler *filler)
{
	const struct rbp_allocator *allocator = filler_entry(filler, "allocators");

	if (allocator)
		puppet_write_word(filler->puppet, allocator->counters, filler->count);
}

static void note_count(struct filler *filler)
{
	const struct rbp_alloc_state *state = filler_entry(filler, "alloc_states");

	if (state && !filler->count)
		filler->count = state->totals.counts[0];
}

const char *filler_run(struct filler *filler, const char *code)
{
	note_count(filler);
	const char *said = puppet_run(filler->puppet, "%s", code);

	set_count(filler);
	return said;
}

struct filler filler_start(const char *code)
{
	RBP_CLEANUP(rbp_free) char *all = rbp_format("%s%s\nGC.disable; 4.times { GC.start }", source, code);
	struct puppet *puppet = puppet_start(all);

	filler_page_slots = puppet_number(puppet, "SLOTS");
	host.options.memory.alloc = host.options.memory.heap = true;
	return (struct filler){ .puppet = puppet, .pid = puppet->pid };
}

struct filler filler_record(const char *code)
{
	struct filler filler = filler_start(code);

	host_record(filler.puppet);
	return filler;
}

struct filler filler_fork(struct filler *parent)
{
	const struct rbp_allocator *allocator = filler_entry(parent, "allocators");

	note_count(parent);
	struct filler child = *parent;

	child.puppet = puppet_fork(parent->puppet);
	child.pid = child.puppet->pid;
	set_count(parent);
	puppet_write_word(child.puppet, allocator->counters, child.count);
	return child;
}

void filler_exit(struct filler *filler)
{
	host_run(filler->puppet->main, HOST_TICK_NS);
	puppet_exit(filler->puppet, 0);
}

struct filled_page *filler_fill(struct filler *filler, const char *code)
{
	struct filled_page *first = &filler->pages[filler->page_count];

	for (char *said = (char *)filler_run(filler, code); *said;) {
		assert_in_range(filler->page_count, 0, FILLER_PAGES - 1);
		filler->pages[filler->page_count++].object = strtoull(said, &said, 10);
	}
	return first;
}

static void hit_refill(struct filler *filler, uint64_t object)
{
	const struct rbp_allocator *allocator = filler_entry(filler, "allocators");
	uint64_t body = object & -(uint64_t)allocator->page_bytes, page = puppet_read_word(filler->puppet, body);
	RBP_CLEANUP(rbp_free) void *free_slots = rbp_alloc(1, allocator->page_bytes);
	struct rbp_user_registers registers = { 0 };

	change(filler, body + sizeof(page), free_slots, allocator->page_bytes - sizeof(page));
	change_word(filler, page + allocator->page_freelist, object);
	registers.values[allocator->registers[0]] = allocator->at_store ? page : object;
	host_hit("on_refill", 0, filler->puppet->main, &registers);
	undo_changes(filler);
}

void filler_refill(struct filler *filler, const struct filled_page *page)
{
	if (host_probe_count("on_refill", filler->pid))
		hit_refill(filler, page->object);
	filler->count += PAGE;
	set_count(filler);
	host_pass(RBP_MS);
}

void filler_resume(struct filler *filler)
{
	puppet_resume(filler->puppet);
	set_count(filler);
}

struct filled_page *filler_make(struct filler *filler, const char *code)
{
	struct filled_page *first = filler_fill(filler, code);

	for (const struct filled_page *page = first; page < filler->pages + filler->page_count; page++)
		filler_refill(filler, page);
	filler_resume(filler);
	return first;
}

/* It passes for one that an allocation set off, so that the next refill counts like any other. */
void filler_collect_unseen(struct filler *filler, enum filler_collection kind)
{
	const struct rbp_vm *vm = filler_entry(filler, "vms");
	uint64_t info = vm->gc_block + vm->gc_info;

	filler_run(filler, kind == FILLER_MAJOR ? "GC.start" : "GC.start(full_mark: false)");
	puppet_write_word(filler->puppet, info, puppet_read_word(filler->puppet, info) | BY_ALLOCATION);
	for (size_t i = 0; i < filler->page_count; i++)
		filler->pages[i].age++;
}

void filler_hit_gc_sweep(struct filler *filler)
{
	const struct rbp_tracker *tracker = filler_entry(filler, "trackers");

	if (!host_probe_count("on_sweep_start", filler->pid))
		return;
	change_word(filler, tracker->gc_flags, puppet_read_word(filler->puppet, tracker->gc_flags) | SWEEPING);
	for (const struct filled_page *page = filler->pages; page < filler->pages + filler->page_count; page++) {
		uint64_t word = puppet_read_word(filler->puppet, rbp_page_body(&tracker->pages, page->object)) +
				rbp_page_bit(&tracker->pages, page->object) / 64 * 8;

		change_word(filler, word + tracker->pages.mark_bits, page->is_garbage ? 0 : UINT64_MAX);
		change_word(filler, word + tracker->pages.old_bits, page->age < OLD_AGE ? 0 : UINT64_MAX);
	}
	host_hit("on_sweep_start", 0, filler->puppet->main, NULL);
	undo_changes(filler);
}

void filler_collect(struct filler *filler, enum filler_collection kind)
{
	host_hit("on_gc_start", 0, filler->puppet->main, NULL);
	filler_collect_unseen(filler, kind);
	filler_hit_gc_sweep(filler);
}

void filler_move(struct filler *filler, const struct filled_page *from, const struct filled_page *to)
{
	const struct rbp_tracker *tracker = filler_entry(filler, "trackers");
	uint64_t count = tracker->collections + offsetof(struct rbp_collections, compactions);

	puppet_write_word(filler->puppet, count, puppet_read_word(filler->puppet, count) + 1);
	change(filler, from->object, (uint64_t[]){ RBP_T_MOVED, 0, to->object }, 3 * sizeof(uint64_t));
	filler_hit_gc_sweep(filler);
}
