#include "engine/fibers.h"

#include "cruby/structs.h"
#include "ruby/heap/pages.h"
#include "ruby/vm/fibers.h"

/* A search of the heap gives up after this long, and the next waits until searching has taken one part in so many. */
#define SEARCH_NS (100 * RBP_MS)
#define SEARCH_PARTS 200

struct search {
	const struct rbp_ruby *ruby;
	const struct rbp_suspended_hold *hold;
	uint64_t type, ec_offset; /* a Fiber's rb_data_type_t, and how far into its struct the ec is */
};

/* The ec of the Fiber in the page that owns the Mutex; or 0. From 4.0 a T_DATA has its fields, type and struct. */
static uint64_t search_page(const struct search *search, uint64_t address)
{
	static struct rbp_slot slots[RBP_MAX_BODY_BYTES / sizeof(struct rbp_slot)];
	struct rbp_page page;

	if (!rbp_page_read(search->ruby, address, &page) || page.slot_bytes != sizeof(*slots) ||
	    page.slots > ARRAY_SIZE(slots) ||
	    !rbp_ruby_read(search->ruby, page.start, slots, page.slots * sizeof(*slots)))
		return 0;
	for (const struct rbp_slot *slot = slots; slot < slots + page.slots; slot++)
		if ((slot->flags & RBP_T_MASK) == RBP_T_DATA && slot->words[1] == search->type &&
		    rbp_fiber_is_suspended_owner(search->ruby, slot->words[2] + search->ec_offset, search->hold->mutex,
						 search->hold->thread))
			return slot->words[2] + search->ec_offset;
	return 0;
}

/* Nothing lists a thread's fibers but the heap. */
static uint64_t search_heap(const struct rbp_ruby *ruby, struct rbp_suspended_hold *hold, uint64_t now)
{
	uint64_t started_ns = rbp_now_ns(), ec = 0;
	struct search search = { .ruby = ruby,
				 .hold = hold,
				 .type = rbp_ruby_word(ruby, rbp_fiber_current(ruby, hold->thread) + 24),
				 .ec_offset = rbp_fiber_ec_offset(ruby, hold->thread) };
	rbp_addresses pages = { 0 };

	if (rbp_pages_list(ruby, &pages))
		for (size_t i = 0; i < pages.count && !ec && rbp_now_ns() - started_ns < SEARCH_NS; i++)
			ec = search_page(&search, pages.items[i]);
	RBP_VEC_FREE(&pages);
	hold->search_ns = now + SEARCH_PARTS * (rbp_now_ns() - started_ns);
	return ec;
}

static bool is_owner(const struct rbp_ruby *ruby, const struct rbp_suspended_hold *hold, uint64_t ec)
{
	return rbp_fiber_is_suspended_owner(ruby, ec, hold->mutex, hold->thread);
}

static uint64_t find_owner(const struct rbp_ruby *ruby, struct rbp_suspended_hold *hold, uint64_t now)
{
	uint64_t ec = rbp_mutex_owner(ruby, hold->mutex, hold->thread);

	if (ec || is_owner(ruby, hold, hold->ec))
		return ec ? ec : hold->ec;
	return now >= hold->search_ns && rbp_mutex_is_awaited(ruby, hold->mutex, hold->thread)
		       ? search_heap(ruby, hold, now)
		       : 0;
}

void rbp_fibers_poll(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	struct rbp_record header = { .kind = RBP_RECORD_OFFCPU_START, .target = target->base.id, .time_ns = now };

	RBP_TABLE_EACH(struct rbp_suspended_hold, hold, rbp_account_suspended_holds(target->base.account)) {
		uint64_t ec = find_owner(target->base.ruby, hold, now);
		const struct rbp_walk_record *record =
			is_owner(target->base.ruby, hold, ec)
				? rbp_reader_walk_fiber(engine->reader, target->base.ruby, header, ec)
				: NULL;
		bool whole;

		/* One that was resumed meanwhile may have changed its stack under the walk. */
		if (!record || !record->gc.flags || !is_owner(target->base.ruby, hold, ec))
			continue;
		hold->stack = rbp_resolve(&engine->resolver, target->base.ruby, &target->names, record, &whole);
		hold->ec = ec;
	}
}
