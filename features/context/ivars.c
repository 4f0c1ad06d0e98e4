#include "features/context/ivars.h"

#include <string.h>

#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"
#include "ruby/objects/shapes.h"
#include "ruby/objects/symbols.h"

#define MAX_NAMES 65536

struct name {
	uint64_t id;
	uint32_t meaning;
};

struct rbp_ivars *rbp_ivars_new(__u64 *facts, const struct rbp_ivars *parent)
{
	struct rbp_ivars *ivars = rbp_alloc(1, sizeof(*ivars));

	ivars->facts = facts;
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

static uint32_t meaning_of(const char *text)
{
#define RBP_IVAR_TEXT(name, text) text,
	static const char *const texts[] = { RBP_IVARS(RBP_IVAR_TEXT) };

	for (uint32_t i = 0; i < RBP_IVAR_COUNT; i++)
		if (strcmp(text, texts[i]) == 0)
			return i;
	if (rbp_starts_with(text, "datadog_context_"))
		return RBP_NAME_DATADOG_KEY;
	return strcmp(text, "__opentelemetry_context_storage__") == 0 ? RBP_NAME_OTEL_KEY : RBP_NAME_OTHER;
}

uint32_t rbp_ivars_name(const struct rbp_ruby *ruby, uint64_t id)
{
	struct rbp_table *names = &ruby->ivars->names;
	const struct name *known = rbp_table_find(names, &id);

	if (known)
		return known->meaning;
	RBP_CLEANUP(rbp_free) char *text = rbp_symbols_name(ruby, id);
	if (names->count >= MAX_NAMES)
		rbp_table_clear(names);
	if (!text)
		return RBP_NAME_OTHER;
	return ((struct name *)rbp_table_get(names, &id, NULL))->meaning = meaning_of(text);
}

/* The entry for the ivar in a table by ID, which has *count; all zero if it has none. */
static struct rbp_pair find_entry(const struct rbp_ruby *ruby, uint64_t table, enum rbp_ivar ivar, uint32_t *count)
{
	struct rbp_pair found = { 0 };
	rbp_pairs pairs = { 0 };

	rbp_id_entries(ruby, table, &pairs);
	RBP_VEC_EACH(pair, &pairs)
		if (rbp_ivars_name(ruby, pair->key) == ivar)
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
		return RBP_FACT_UNKNOWN;
	return entry.key && index < count ? index + 1 : RBP_FACT_NOT_YET | count;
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
		if (shape->is_ivar && rbp_ivars_name(ruby, shape->name) == ivar)
			return shape->next_index < RBP_FACT_IN_TABLE ? shape->next_index : 0;
	if (cursor.failed)
		return RBP_FACT_UNKNOWN;
	if (!shape->too_complex)
		return 0;
	uint32_t count;
	uint64_t found = find_entry(ruby, table, ivar, &count).key;
	return RBP_FACT_IN_TABLE | (found < RBP_FACT_IN_TABLE ? found : 0);
}

uint32_t rbp_ivars_locate(const struct rbp_ruby *ruby, const struct rbp_slot *slot, uint64_t table, enum rbp_ivar ivar)
{
	return ruby->layout.ivars == RBP_IVARS_BY_SHAPE ? locate_by_shape(ruby, slot->flags, table, ivar)
							: locate_by_class(ruby, slot->class, ivar);
}

static void publish(__u64 *facts, uint64_t hash, enum rbp_ivar ivar, uint32_t fact)
{
	__u64 *first = &facts[rbp_fact_place(hash, ivar, false)], *second = &facts[rbp_fact_place(hash, ivar, true)];
	uint64_t tag = rbp_fact_tag(hash, ivar);
	/* When both are taken, chance decides, so that two facts do not push each other out for ever. */
	bool take_second = *first && (*first ^ tag) > RBP_FACT_MASK &&
			   (!*second || (*second ^ tag) <= RBP_FACT_MASK || (rbp_now_ns() >> 10 & 1));

	__atomic_store_n(take_second ? second : first, tag | fact, __ATOMIC_RELAXED);
}

/* `salts` are the walker's. */
static void tell(const struct rbp_ruby *ruby, uint64_t target, const __u64 salts[2], const struct rbp_slot *slot,
		 enum rbp_ivar ivar, uint32_t fact)
{
	if (fact == RBP_FACT_UNKNOWN)
		return;
	if (ruby->layout.ivars == RBP_IVARS_BY_SHAPE) {
		publish(ruby->ivars->facts, rbp_fact_hash(target, rbp_shape_id(slot->flags)), ivar, fact);
	} else if (salts[1]) {
		bool is_old = rbp_is_old(ruby, rbp_object_flags(ruby, slot->class));

		publish(ruby->ivars->facts, rbp_fact_hash(salts[!is_old], slot->class), ivar, fact);
	}
}

uint32_t rbp_ivars_learn(const struct rbp_ruby *ruby, const struct rbp_walker *walker, enum rbp_ivar ivar,
			 uint32_t known)
{
	const struct rbp_slot *slot = &walker->object.slot;

	/* Another object with a table may have the ivar, and so tell its ID. */
	if (known != RBP_FACT_UNKNOWN && known != RBP_FACT_IN_TABLE)
		return known;
	uint32_t fact = rbp_ivars_locate(ruby, slot, walker->object.table, ivar);
	if (fact != known)
		tell(ruby, walker->record.header.target, walker->salts, slot, ivar, fact);
	return fact;
}

void rbp_ivars_learn_job(const struct rbp_ruby *ruby, const struct rbp_walk_record *record)
{
	static const enum rbp_ivar ivars[] = { RBP_IVAR_ARGUMENTS, RBP_IVAR_SERIALIZED_ARGUMENTS };
	const struct rbp_captured_object *job = &record->context.job;
	struct rbp_slot slot = { .flags = job->flags, .class = job->class };
	uint64_t target = record->header.target;
	const __u64 salts[2] = { rbp_known_salt(target, &record->gc, true),
				 rbp_gc_is_still(&record->gc) ? rbp_known_salt(target, &record->gc, false) : 0 };

	for (size_t i = 0; i < ARRAY_SIZE(ivars); i++)
		tell(ruby, target, salts, &slot, ivars[i], rbp_ivars_locate(ruby, &slot, job->table, ivars[i]));
}
