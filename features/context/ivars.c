#include "features/context/ivars.h"

#include <string.h>

#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"
#include "ruby/objects/symbols.h"

#define MAX_NAMES 65536
#define MAX_SHAPE_DEPTH 4096
#define SHAPE_INDEX_MASK ((1U << 19) - 1)
#define SHAPE_TOO_COMPLEX_4_0 (1U << 27)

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

/* Before 3.2: iv_index_tbl, which begins rb_classext_t. From 3.0 it points to a struct that begins with the index. */
static uint32_t locate_by_class(const struct rbp_ruby *ruby, uint64_t class, enum rbp_ivar ivar)
{
	uint64_t real = rbp_class_real(ruby, class);
	uint64_t table = real ? rbp_ruby_word(ruby, rbp_ruby_word(ruby, real + ruby->vm.layout.class_ext)) : 0;
	uint32_t count;
	struct rbp_pair entry = find_entry(ruby, table, ivar, &count);
	uint32_t index = entry.value;

	if (!real ||
	    (entry.key && rbp_ruby_since(ruby, 3, 0) && !rbp_ruby_read(ruby, entry.value, &index, sizeof(index))))
		return RBP_FACT_UNKNOWN;
	return entry.key && index < count ? index + 1 : RBP_FACT_NOT_YET | count;
}

struct shape {
	uint64_t id;
	uint32_t parent, next_index;
	bool is_ivar, too_complex;
};

/* rb_shape_t (shape.h). */
static bool read_shape(const struct rbp_ruby *ruby, uint64_t shapes, uint32_t index, struct shape *shape)
{
	size_t size = rbp_ruby_since(ruby, 3, 3) ? 40 : 32;
	uint32_t words[10];

	if (!rbp_ruby_read(ruby, shapes + size * index, words, size))
		return false;
	bool packed = rbp_ruby_since(ruby, 4, 0);
	uint8_t type = words[packed ? 8 : 6];

	*shape = (struct shape){ .id = words[2] | (uint64_t)words[3] << 32,
				 .parent = words[packed ? 6 : 7],
				 .next_index = packed ? words[7] & 0xffff : words[4],
				 .is_ivar = type == 1,
				 .too_complex = !packed && type == (rbp_ruby_since(ruby, 3, 3) ? 4 : 6) };
	return true;
}

/* rb_shape_tree_t begins with the array and its root, which is the same address twice. */
static bool is_shape_tree(const struct rbp_ruby *ruby, const uint64_t *words)
{
	struct shape root;

	return rbp_is_pointer(words[0]) && words[0] == words[1] && read_shape(ruby, words[0], 0, &root) && !root.id &&
	       root.parent == UINT32_MAX && !root.next_index;
}

static bool take_shapes(const struct rbp_ruby *ruby, const uint64_t *words, void *shapes)
{
	uint64_t tree[2];

	/* From 4.0 the tree is a variable; before, a variable points to it. */
	if (rbp_ruby_since(ruby, 4, 0))
		memcpy(tree, words, sizeof(tree));
	else if (!rbp_is_pointer(words[0]) || !rbp_ruby_read(ruby, words[0], tree, sizeof(tree)))
		return false;
	if (!is_shape_tree(ruby, tree))
		return false;
	*(uint64_t *)shapes = tree[0];
	return true;
}

static uint32_t locate_by_shape(const struct rbp_ruby *ruby, uint32_t id, uint64_t table, enum rbp_ivar ivar)
{
	struct rbp_ivars *ivars = ruby->ivars;
	struct shape shape = { .parent = rbp_ruby_since(ruby, 4, 0) ? id & SHAPE_INDEX_MASK : id };
	bool too_complex = rbp_ruby_since(ruby, 4, 0) && (id & SHAPE_TOO_COMPLEX_4_0);

	if (!ivars->shapes && !ivars->has_sought_shapes && !(ivars->shapes = ruby->shapes))
		rbp_variables_search(ruby, take_shapes, &ivars->shapes);
	ivars->has_sought_shapes = true;

	/* A shape is made after its parent, so the indexes fall. */
	for (uint32_t index = UINT32_MAX, depth = 0; !too_complex && shape.parent < index && depth < MAX_SHAPE_DEPTH;
	     depth++) {
		index = shape.parent;
		if (!ivars->shapes || !read_shape(ruby, ivars->shapes, index, &shape))
			return RBP_FACT_UNKNOWN;
		if (shape.is_ivar && rbp_ivars_name(ruby, shape.id) == ivar)
			return shape.next_index < RBP_FACT_IN_TABLE ? shape.next_index : 0;
		too_complex = shape.too_complex;
	}
	if (!too_complex)
		return 0;
	uint32_t count;
	uint64_t found = find_entry(ruby, table, ivar, &count).key;
	return RBP_FACT_IN_TABLE | (found < RBP_FACT_IN_TABLE ? found : 0);
}

uint32_t rbp_ivars_locate(const struct rbp_ruby *ruby, const struct rbp_slot *slot, uint64_t table, enum rbp_ivar ivar)
{
	return rbp_ruby_since(ruby, 3, 2) ? locate_by_shape(ruby, slot->flags >> 32, table, ivar)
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
	if (rbp_ruby_since(ruby, 3, 2)) {
		publish(ruby->ivars->facts, rbp_fact_hash(target, slot->flags >> 32), ivar, fact);
	} else if (salts[1]) {
		uint64_t old = ruby->vm.layout.flag_old;
		bool is_old = (rbp_object_flags(ruby, slot->class) & old) == old;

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
