#include "offline/engine/maker.h"

#include <stdlib.h>

#include "ruby/layout/file.h"

#define PAGES 4 /* used in turn. The place of one more has their struct heap_page, and then a machine stack */
#define MOST_PAGE_BYTES (64 << 10)
#define STACK_AT 256
#define FRAME_POINTER (RBP_ARM64 ? 29 : 4)

void maker_add(const struct maker *maker, uint64_t address, uint64_t amount)
{
	puppet_write_word(maker->ruby, address, puppet_read_word(maker->ruby, address) + amount);
}

static uint64_t spare_of(const struct maker *maker)
{
	return maker->pages + (uint64_t)PAGES * maker->page_bytes;
}

struct maker maker_start(struct puppet *ruby, const char *code)
{
	bool large = ruby->version >= RBP_RUBY(3, 2, 0);
	struct maker maker = { ruby, .page_slots = large ? 1638 : 408, .page_ns = 5 * RBP_MS,
			       .page_bytes = large ? MOST_PAGE_BYTES : 16 << 10 };
	struct rbp_layout layout;

	rbp_layout_builtin(ruby->version, &layout);
	uint64_t thread = puppet_number(ruby, "GC.disable; address_of(thread('maker') { %s })", code);
	uint64_t vm_thread = puppet_read_word(ruby, thread + layout.data_pointer);
	uint64_t memory =
		puppet_number(ruby, "[$pages = ' ' * %u].pack('p').unpack1('Q')", (PAGES + 2) * maker.page_bytes);

	maker.task = puppet_thread(ruby, "maker");
	maker.pages = (memory + maker.page_bytes) & -(uint64_t)maker.page_bytes;
	maker.leaf_at = puppet_read_word(ruby, vm_thread + layout.thread_ec) + layout.ec_cfp;
	maker.leaf = puppet_read_word(ruby, maker.leaf_at);
	maker.frame_bytes = layout.cfp_size;
	puppet_write_word(ruby, spare_of(&maker), RBP_SMALLEST_SLOT);
	return maker;
}

struct site maker_site(const struct maker *maker, uint32_t frame, const char *expression)
{
	struct site site = { .frame = frame };

	assert_true(puppet_read(maker->ruby, puppet_number(maker->ruby, "address_of(%s)", expression), &site.object,
				sizeof(site.object)));
	return site;
}

static uint64_t target_of(const struct maker *maker)
{
	const struct rbp_thread *thread = kernel_map_lookup(kernel_map("threads"), &maker->task->key);

	EXPECT(thread, "the maker is not followed");
	return thread->target;
}

void *maker_settings(const struct maker *maker, const char *map)
{
	void *value = kernel_map_lookup(kernel_map(map), &(uint64_t){ target_of(maker) });

	EXPECT(value, "the maker has no entry in %s", map);
	return value;
}

const struct rbp_window *maker_window(const struct maker *maker, enum rbp_alloc_probe_kind kind)
{
	return kernel_map_lookup(kernel_map("windows"), &(struct rbp_window_key){ target_of(maker), kind });
}

static void enter(const struct maker *maker, uint32_t frame)
{
	host_wake(maker->task);
	puppet_write_word(maker->ruby, maker->leaf_at, maker->leaf + (uint64_t)frame * maker->frame_bytes);
}

/* Returns whether a probe is at that address. */
static bool hit_at(const struct maker *maker, const char *program, uint64_t address,
		   const struct rbp_user_registers *registers)
{
	const struct host_probe *probe;

	for (size_t i = 0; (probe = host_probe(program, maker->ruby->pid, i)); i++)
		if (probe->address == address)
			return host_hit(program, i, maker->task, registers);
	return false;
}

static const struct rbp_allocator *allocator_of(const struct maker *maker)
{
	return maker_settings(maker, "allocators");
}

bool maker_refill(struct maker *maker, uint64_t slot)
{
	const struct rbp_allocator *allocator = allocator_of(maker);
	struct rbp_user_registers registers = { 0 };

	registers.values[allocator->registers[0]] = allocator->at_store ? spare_of(maker) : slot;
	if (allocator->at_store)
		puppet_write_word(maker->ruby, spare_of(maker) + allocator->page_freelist, slot);
	bool is_there = hit_at(maker, "on_refill", allocator->sites[0], &registers);

	maker->refill_hits += is_there;
	return is_there;
}

void make_unseen(const struct maker *maker, uint64_t objects)
{
	maker_add(maker, allocator_of(maker)->counters, objects);
}

void maker_run(const struct maker *maker, const char *code)
{
	uint64_t count = puppet_read_word(maker->ruby, allocator_of(maker)->counters);

	puppet_run(maker->ruby, "%s", code);
	puppet_write_word(maker->ruby, allocator_of(maker)->counters, count);
}

/* As the allocator does: the cache moves on, and then the count. The puppet's real cache is put back afterwards. */
static void make_watched(struct maker *maker, const struct site *site, uint64_t slot, bool is_last)
{
	uint64_t cache = allocator_of(maker)->caches;
	uint64_t real = puppet_read_word(maker->ruby, cache);

	enter(maker, site->frame);
	puppet_write(maker->ruby, slot, &site->object, sizeof(site->object));
	puppet_write_word(maker->ruby, cache, is_last ? 0 : slot + RBP_SMALLEST_SLOT);
	make_unseen(maker, 1);
	maker->watchpoint_hits += host_hit("on_object", 0, maker->task, NULL);
	puppet_write_word(maker->ruby, cache, real);
}

/* `made` objects came before it. */
static void fill_page(struct maker *maker, const struct site *sites, size_t count, uint64_t made)
{
	static struct rbp_slot slots[MOST_PAGE_BYTES / sizeof(struct rbp_slot)];
	uint64_t body = maker->pages + maker->refill_hits % PAGES * maker->page_bytes;
	/* A slot more before the first would overlap the page's own word. */
	uint64_t first = body + RBP_MIN(maker->page_bytes - maker->page_slots * sizeof(*slots), sizeof(*slots));
	uint32_t watched = 0;

	memset(slots, 0, maker->page_slots * sizeof(*slots));
	puppet_write_word(maker->ruby, body, spare_of(maker));
	puppet_write(maker->ruby, first, slots, maker->page_slots * sizeof(*slots));
	enter(maker, sites[made % count].frame);
	maker_refill(maker, first);
	for (; watched < maker->page_slots && host_probe("on_object", maker->ruby->pid, 0); watched++)
		make_watched(maker, &sites[(made + watched) % count], first + watched * sizeof(*slots),
			     watched + 1 == maker->page_slots);
	for (uint32_t i = 0; i < maker->page_slots; i++)
		slots[i] = sites[(made + i) % count].object;
	puppet_write(maker->ruby, first, slots, maker->page_slots * sizeof(*slots));
	make_unseen(maker, maker->page_slots - watched);
}

void make_pages(struct maker *maker, uint32_t pages, const struct site *sites, size_t count)
{
	host_wake(maker->task);
	for (uint64_t page = 0; page < pages; page++) {
		if (host_probe("on_refill", maker->ruby->pid, 0) || host_probe("on_object", maker->ruby->pid, 0))
			fill_page(maker, sites, count, page * maker->page_slots);
		else
			make_unseen(maker, maker->page_slots);
		host_pass(maker->page_ns);
	}
}

/* Lays out the machine's stack as it is in _int_malloc(), when Ruby has called malloc(). */
static void call_malloc(const struct maker *maker, const struct rbp_buffer_settings *settings,
			struct rbp_user_registers *registers)
{
	const struct rbp_malloc_frames *frames = &settings->frames;
	uint64_t stack = registers->sp = registers->values[FRAME_POINTER] = spare_of(maker) + STACK_AT;
	int caller = 0;

	while (frames->return_at && !frames->callers[caller].address)
		caller++;
	puppet_write_word(maker->ruby, stack + frames->return_at,
			  frames->return_at ? frames->callers[caller].address : stack);
	puppet_write_word(maker->ruby, stack + (frames->return_at ? frames->callers[caller].return_at : 8),
			  settings->xmallocs[0].start);
}

void make_buffer(const struct maker *maker, uint32_t frame, uint64_t old_bytes, uint64_t bytes)
{
	const struct rbp_buffer_settings *settings = maker_settings(maker, "buffer_settings");

	for (int kind = 0; kind < RBP_BUFFER_PROBES; kind++) {
		const struct rbp_buffer_probe *probe = &settings->probes[kind];
		struct rbp_user_registers registers = { 0 };
		uint64_t least = !probe->in_malloc	      ? 0
				 : kind == RBP_PROBE_OF_LARGE ? RBP_LARGE_BUFFER
							      : RBP_MEDIUM_BUFFER;

		if ((kind == RBP_PROBE_OF_GROWTH) != (old_bytes > 0) || bytes < least || !probe->sites[0])
			continue;
		enter(maker, frame);
		if (probe->in_malloc)
			call_malloc(maker, settings, &registers);
		if (old_bytes)
			registers.values[probe->old_size_registers[0]] = old_bytes;
		registers.values[probe->size_registers[0]] = bytes + (probe->in_malloc ? 8 : 0);
		hit_at(maker, "on_buffer", probe->sites[0], &registers);
	}
}

void make_collection(const struct maker *maker, uint32_t frame)
{
	const struct rbp_vm *vm = maker_settings(maker, "vms");

	enter(maker, frame);
	maker_add(maker, vm->gc_block + RBP_GC_COUNT_AT, 1);
	assert_true(host_hit("on_gc_start", 0, maker->task, NULL));
	maker_add(maker, vm->gc_block + vm->gc_minor, 1);
	puppet_write(maker->ruby, vm->gc_block + vm->gc_info, &(uint32_t){ 0 }, sizeof(uint32_t));
}
