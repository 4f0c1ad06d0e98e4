#include "ruby/objects/ivars.h"

#include <string.h>

#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"
#include "ruby/objects/shapes.h"
#include "ruby/objects/symbols.h"

#define MAX_NAMES 65536

struct name {
	uint64_t id;
	uint32_t ivar;
};

struct rbp_ivars *rbp_ivars_new(__u64 *ivar_cache, const struct rbp_ivars *parent)
{
	struct rbp_ivars *ivars = rbp_alloc(1, sizeof(*ivars));

	ivars->ivar_cache = ivar_cache;
	ivars->names = RBP_TABLE(struct name, id);
	ivars->shapes = parent ? parent->shapes : 0;
	return ivars;
}

void rbp_ivars_free(struct rbp_ivars **ivars)
{
	if (*ivars)
		rbp_table_clear(&(*ivars)->names);
	rbp_free(ivars);
}

#define RBP_IVAR_TEXT(name, text) text,
static const char *const texts[] = { RBP_IVARS(RBP_IVAR_TEXT) NULL };

/* The first with this name, which several features may list. RBP_IVAR_COUNT for any other name. */
static uint32_t ivar_named(const char *text)
{
	uint32_t ivar = 0;

	while (texts[ivar] && strcmp(text, texts[ivar]) != 0)
		ivar++;
	return ivar;
}

static uint32_t ivar_of(const struct rbp_ruby *ruby, uint64_t id)
{
	struct rbp_table *names = &ruby->ivars->names;
	const struct name *known = rbp_table_find(names, &id);

	if (known)
		return known->ivar;
	RBP_CLEANUP(rbp_free) char *text = rbp_symbols_name(ruby, id);
	if (names->count >= MAX_NAMES)
		rbp_table_clear(names);
	if (!text)
		return RBP_IVAR_COUNT;
	return ((struct name *)rbp_table_get(names, &id, NULL))->ivar = ivar_named(text);
}

/* The entry for the ivar in a table by ID, which has *count; all zero if it has none. */
static struct rbp_pair find_entry(const struct rbp_ruby *ruby, uint64_t table, enum rbp_ivar ivar, uint32_t *count)
{
	struct rbp_pair found = { 0 };
	rbp_pairs pairs = { 0 };

	rbp_id_entries(ruby, table, &pairs);
	RBP_VEC_EACH(pair, &pairs)
		if (ivar_of(ruby, pair->key) == ivar)
			found = *pair;
	*count = pairs.count;
	RBP_VEC_FREE(&pairs);
	return found;
}

/* By iv_index_tbl, which begins rb_classext_t. */
static uint32_t locate_by_class(const struct rbp_ruby *ruby, uint64_t class, enum rbp_ivar ivar)
{
	uint64_t real = rbp_class_real(ruby, class);
	uint64_t table = real ? rbp_ruby_word(ruby, rbp_class_ext(ruby, real)) : 0;
	uint32_t count;
	struct rbp_pair entry = find_entry(ruby, table, ivar, &count);
	uint32_t index = entry.value;

	if (!real ||
	    (entry.key && ruby->layout.ivar_index_is_boxed && !rbp_ruby_read(ruby, entry.value, &index, sizeof(index))))
		return RBP_PLACE_UNKNOWN;
	return entry.key && index < count ? index + 1 : RBP_PLACE_NOT_YET | count;
}

/* The VM's array of shapes, or 0. It is searched for at most once. */
static uint64_t shape_list(const struct rbp_ruby *ruby)
{
	struct rbp_ivars *ivars = ruby->ivars;

	if (!ivars->shapes && !ivars->has_sought_shapes)
		ivars->shapes = ruby->shapes ?: rbp_shapes_find(ruby);
	ivars->has_sought_shapes = true;
	return ivars->shapes;
}

static uint32_t locate_by_shape(const struct rbp_ruby *ruby, uint64_t flags, uint64_t table, enum rbp_ivar ivar)
{
	struct rbp_shape_cursor cursor = rbp_shapes_begin(ruby, shape_list(ruby), flags);
	const struct rbp_shape *shape = &cursor.shape;

	while (!shape->too_complex && rbp_shapes_next(ruby, &cursor))
		if (shape->is_ivar && ivar_of(ruby, shape->name) == ivar)
			return shape->next_index < RBP_PLACE_IN_TABLE ? shape->next_index : 0;
	if (cursor.failed)
		return RBP_PLACE_UNKNOWN;
	if (!shape->too_complex)
		return 0;
	uint32_t count;
	uint64_t found = find_entry(ruby, table, ivar, &count).key;
	return RBP_PLACE_IN_TABLE | (found < RBP_PLACE_IN_TABLE ? found : 0);
}

uint32_t rbp_ivars_locate(const struct rbp_ruby *ruby, const struct rbp_slot *slot, uint64_t table, enum rbp_ivar ivar)
{
	ivar = ivar < RBP_IVAR_COUNT ? ivar_named(texts[ivar]) : ivar;
	return ruby->layout.ivars == RBP_IVARS_BY_SHAPE ? locate_by_shape(ruby, slot->flags, table, ivar)
							: locate_by_class(ruby, slot->class, ivar);
}

static void publish(__u64 *ivar_cache, uint64_t hash, enum rbp_ivar ivar, uint32_t place)
{
	__u64 *first = &ivar_cache[rbp_ivar_cache_index(hash, ivar, false)],
	      *second = &ivar_cache[rbp_ivar_cache_index(hash, ivar, true)];
	uint64_t tag = rbp_ivar_cache_tag(hash, ivar);
	/* When both are taken, chance decides, so that two entries do not push each other out for ever. */
	bool take_second = *first && (*first ^ tag) > RBP_PLACE_MASK &&
			   (!*second || (*second ^ tag) <= RBP_PLACE_MASK || (rbp_now_ns() >> 10 & 1));

	__atomic_store_n(take_second ? second : first, tag | place, __ATOMIC_RELAXED);
}

/* `salts` are the walker's. */
static void tell(const struct rbp_ruby *ruby, uint64_t target, const __u64 salts[2], const struct rbp_slot *slot,
		 enum rbp_ivar ivar, uint32_t place)
{
	if (place == RBP_PLACE_UNKNOWN)
		return;
	if (ruby->layout.ivars == RBP_IVARS_BY_SHAPE) {
		publish(ruby->ivars->ivar_cache, rbp_salted_hash(target, rbp_shape_id(slot->flags)), ivar, place);
	} else if (salts[1]) {
		bool is_old = rbp_is_old(ruby, rbp_object_flags(ruby, slot->class));

		publish(ruby->ivars->ivar_cache, rbp_salted_hash(salts[!is_old], slot->class), ivar, place);
	}
}

uint32_t rbp_ivars_learn(const struct rbp_ruby *ruby, const struct rbp_walker *walker, enum rbp_ivar ivar,
			 uint32_t known)
{
	const struct rbp_slot *slot = &walker->values.object.slot;

	/* Another object with a table may have the ivar, and so tell its ID. */
	if (known != RBP_PLACE_UNKNOWN && known != RBP_PLACE_IN_TABLE)
		return known;
	uint32_t place = rbp_ivars_locate(ruby, slot, walker->values.object.table, ivar);
	if (place != known)
		tell(ruby, walker->record.header.target, walker->salts, slot, ivar, place);
	return place;
}

void rbp_ivars_learn_late(const struct rbp_ruby *ruby, const struct rbp_walk_record *record,
			  const struct rbp_slot *slot, uint64_t table, enum rbp_ivar ivar)
{
	uint64_t target = record->header.target;
	const __u64 salts[2] = { rbp_known_salt(target, &record->gc, true),
				 rbp_gc_is_still(&record->gc) ? rbp_known_salt(target, &record->gc, false) : 0 };

	tell(ruby, target, salts, slot, ivar, rbp_ivars_locate(ruby, slot, table, ivar));
}
