#include "ruby/heap/census.h"

#include <errno.h>
#include <string.h>

#include "profile/names.h"
#include "ruby/frames/reader.h"
#include "ruby/heap/object_names.h"
#include "ruby/heap/pages.h"
#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"

#define MAX_KINDS (1 << 20)
#define RECENT_KINDS 251
#define MAX_NAME_BYTES ((size_t)32 << 20)
#define OTHER_CLASSES "[other]"

/* Objects of one type and class. Several kinds can have the same name, and are then counted together. */
struct kind {
	struct kind_key {
		uint64_t type, class;
	} key;
	uint32_t index; /* in `classes` and `names` */
};

struct census_work {
	rbp_addresses pages;
	size_t next;
	uint32_t kinds_count; /* of collections, when `kinds` was last emptied */
	struct rbp_table kinds;
	struct kind recent[RECENT_KINDS]; /* spares most objects the table's hash */
	uint64_t body[RBP_MAX_BODY_BYTES / 8];
};

static uint32_t index_of(struct rbp_heap_census *census, const char *name)
{
	uint32_t index;

	if (rbp_pool_find(&census->names, name, strlen(name), &index))
		return index;
	name = census->names.bytes < MAX_NAME_BYTES ? name : OTHER_CLASSES;
	index = rbp_pool_add(&census->names, name, strlen(name));
	if (index == census->classes.count)
		RBP_VEC_PUSH(&census->classes, { .name = rbp_pool_at(&census->names, index)->bytes });
	return index;
}

static void forget_kinds(struct census_work *work)
{
	rbp_table_clear(&work->kinds);
	memset(work->recent, 0, sizeof(work->recent));
}

/* Every module has a singleton class of its own, and they all lead to a few real ones, which are named once. */
static struct kind learn_kind(struct rbp_heap_census *census, const struct rbp_ruby *ruby, struct kind_key key)
{
	struct rbp_table *kinds = &census->work->kinds;
	uint64_t real = key.class ? rbp_class_real(ruby, key.class) : 0;
	struct kind_key real_key = { key.type, real ? real : key.class };
	bool added;

	if (kinds->count >= MAX_KINDS)
		forget_kinds(census->work);
	struct kind *kind = rbp_table_get(kinds, &real_key, &added);
	if (added) {
		RBP_CLEANUP(rbp_free) char *name = rbp_object_class_name(ruby, key.type, real_key.class);

		kind->index = index_of(census, name ? name : RBP_FRAME_UNKNOWN);
	}
	struct kind learned = { key, kind->index };

	return *(struct kind *)rbp_table_get(kinds, &key, NULL) = learned;
}

static struct rbp_class_count *count_of(struct rbp_heap_census *census, const struct rbp_ruby *ruby,
					const uint64_t *slot)
{
	struct kind_key key = { slot[0] & RBP_T_MASK, slot[1] };

	if (!rbp_type_has_class(key.type))
		key = (struct kind_key){ key.type == RBP_T_IMEMO ? slot[0] & ruby->layout.imemo_mask : key.type, 0 };
	struct kind *recent = &census->work->recent[(key.class + key.type) % RECENT_KINDS];

	if (recent->key.type != key.type || recent->key.class != key.class) {
		const struct kind *known = rbp_table_find(&census->work->kinds, &key);

		*recent = known ? *known : learn_kind(census, ruby, key);
	}
	return &census->classes.items[recent->index];
}

static void add_object(struct rbp_class_count *count, uint32_t bytes, bool old)
{
	count->objects++;
	count->bytes += bytes;
	count->old_objects += old;
	count->old_bytes += old ? bytes : 0;
}

static bool is_alive(const struct rbp_page *page, uint32_t type, uint32_t bit)
{
	return type && type != RBP_T_ZOMBIE && type != RBP_T_MOVED &&
	       (!page->unswept || rbp_bitmap_has(page->marked, bit));
}

static bool count_page(struct rbp_heap_census *census, const struct rbp_ruby *ruby, uint64_t address)
{
	struct rbp_page_layout layout = rbp_page_layout_of(ruby);
	struct rbp_page page;

	if (!rbp_page_read(ruby, address, &page) ||
	    !rbp_ruby_read(ruby, page.start, census->work->body, (size_t)page.slots * page.slot_bytes))
		return false;
	for (size_t offset = 0; offset < (size_t)page.slots * page.slot_bytes; offset += page.slot_bytes) {
		const uint64_t *slot = &census->work->body[offset / 8];
		uint32_t type = slot[0] & RBP_T_MASK, bit = rbp_page_bit(&layout, page.start + offset);

		if (!is_alive(&page, type, bit)) {
			census->free_slots++;
			continue;
		}
		/* A major collection clears the bitmap for a while, and an unprotected object never gets the flag. */
		bool old = rbp_is_old(ruby, slot[0]) || rbp_bitmap_has(page.old, bit);

		add_object(count_of(census, ruby, slot), page.slot_bytes, old);
		add_object(&census->total, page.slot_bytes, old);
	}
	return true;
}

static int by_objects(const void *left, const void *right)
{
	const struct rbp_class_count *a = left, *b = right;

	return a->objects != b->objects ? (a->objects < b->objects ? 1 : -1) : strcmp(a->name, b->name);
}

static void free_work(struct rbp_heap_census *census)
{
	if (!census->work)
		return;
	RBP_VEC_FREE(&census->work->pages);
	rbp_table_clear(&census->work->kinds);
	rbp_free(&census->work);
}

static int fail(const struct rbp_ruby *ruby, struct rbp_error *err)
{
	if (!rbp_class_root(ruby))
		return rbp_fail(err, -ESRCH, NULL, "PID %d ended before its heap was counted", ruby->process.pid);
	return rbp_fail(err, -ENOTSUP, "use a build with Ruby's default collector, or upgrade rbperf",
			"the heap of PID %d is not laid out as its Ruby version has it", ruby->process.pid);
}

static uint32_t collections_of(const struct rbp_ruby *ruby)
{
	struct rbp_gc gc = rbp_ruby_gc(ruby);

	return rbp_gc_epoch(&gc);
}

int rbp_heap_census_begin(const struct rbp_ruby *ruby, struct rbp_heap_census **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_heap_census_free) struct rbp_heap_census *census = rbp_alloc(1, sizeof(*census));

	census->work = rbp_alloc(1, sizeof(*census->work));
	census->work->kinds = RBP_TABLE(struct kind, key);
	census->gc_count = collections_of(ruby);
	if (!rbp_pages_list(ruby, &census->work->pages))
		return fail(ruby, err);
	*out = RBP_TAKE(census);
	return 0;
}

int rbp_heap_census_step(struct rbp_heap_census *census, const struct rbp_ruby *ruby, uint64_t until_ns,
			 struct rbp_error *err)
{
	struct census_work *work = census->work;

	for (; work->next < work->pages.count; work->next++) {
		if (rbp_now_ns() > until_ns)
			return 1;
		/* After a collection, the address of a class may be another's. */
		uint32_t count = collections_of(ruby);
		if (count > work->kinds_count) {
			forget_kinds(work);
			work->kinds_count = count;
		}
		if (count_page(census, ruby, work->pages.items[work->next]))
			census->pages++;
		else
			census->unread_pages++;
	}
	if (!census->classes.count || !rbp_class_root(ruby))
		return fail(ruby, err);
	census->collections = rbp_excess(work->kinds_count, census->gc_count);
	qsort(census->classes.items, census->classes.count, sizeof(*census->classes.items), by_objects);
	free_work(census);
	return 0;
}

int rbp_heap_census_take(const struct rbp_ruby *ruby, struct rbp_heap_census **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_heap_census_free) struct rbp_heap_census *census = NULL;
	int ret = rbp_heap_census_begin(ruby, &census, err);

	if (ret || (ret = rbp_heap_census_step(census, ruby, UINT64_MAX, err)))
		return ret;
	*out = RBP_TAKE(census);
	return 0;
}

void rbp_heap_census_free(struct rbp_heap_census **census)
{
	if (!*census)
		return;
	free_work(*census);
	RBP_VEC_FREE(&(*census)->classes);
	rbp_pool_clear(&(*census)->names);
	rbp_free(census);
}
