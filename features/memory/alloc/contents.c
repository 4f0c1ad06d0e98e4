#include "features/memory/alloc/contents.h"

#include "ruby/frames/reader.h"
#include "ruby/heap/object_names.h"
#include "ruby/objects/classes.h"

#define MAX_CLASSES 65536

struct known_class {
	struct class_key {
		uint64_t address, identity;
	} key;
	uint32_t name;
	bool is_anonymous; /* so the name is an ancestor's, until the class gets its own */
};

struct rbp_class_cache rbp_class_cache_new(void)
{
	return (struct rbp_class_cache){ .classes = RBP_TABLE(struct known_class, key) };
}

/* 0 when unreadable. */
static uint64_t identity_of(const struct rbp_ruby *ruby, uint64_t class)
{
	struct rbp_class_head head;

	return rbp_ruby_read(ruby, class, &head, sizeof(head)) ? rbp_class_identity(&head) : 0;
}

static uint32_t name_of(struct rbp_profile *profile, const struct rbp_ruby *ruby, uint64_t flags, uint64_t class)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_object_class_name(ruby, flags, class);

	return name ? rbp_profile_string(profile, name) : 0;
}

static uint32_t class_name(struct rbp_class_cache *class_cache, struct rbp_profile *profile,
			   const struct rbp_ruby *ruby, const struct rbp_contents_record *contents)
{
	struct class_key key = { contents->klass, contents->class_identity };
	const struct known_class *known = rbp_table_find(&class_cache->classes, &key);

	if (known && !known->is_anonymous)
		return known->name;
	RBP_CLEANUP(rbp_free) char *own = rbp_class_name(ruby, rbp_class_real(ruby, key.address));
	uint32_t name = own	? rbp_profile_string(profile, own)
			: known ? known->name
				: name_of(profile, ruby, contents->slot.flags, key.address);

	if (!name || identity_of(ruby, key.address) != key.identity)
		return known ? known->name : 0;
	*(struct known_class *)rbp_table_get(&class_cache->classes, &key, NULL) =
		(struct known_class){ .key = key, .name = name, .is_anonymous = !own };
	return name;
}

void rbp_contents_name(struct rbp_class_cache *class_cache, struct rbp_profile *profile, const struct rbp_ruby *ruby,
		       const struct rbp_contents_record *contents, struct rbp_allocation *allocation)
{
	if (!(contents->slot.flags & RBP_T_MASK))
		return;
	/* An identity is only likely to be unique, so it is trusted only until old classes can have died. */
	if (class_cache->classes.count >= MAX_CLASSES || class_cache->old_epoch != rbp_gc_old_epoch(&allocation->gc))
		rbp_table_clear(&class_cache->classes);
	class_cache->old_epoch = rbp_gc_old_epoch(&allocation->gc);
	allocation->vm_type = rbp_profile_string(profile, rbp_type_name(contents->slot.flags));
	allocation->class_name = rbp_type_has_class(contents->slot.flags) && contents->klass
					 ? class_name(class_cache, profile, ruby, contents)
					 : name_of(profile, ruby, contents->slot.flags, 0);
}

struct rbp_contents_record rbp_contents_read(const struct rbp_ruby *ruby, const struct rbp_allocation *allocation,
					     const struct rbp_checked_slots *checked, uint32_t page_bytes)
{
	struct rbp_contents_record contents = { 0 };

	rbp_ruby_read(ruby, allocation->object, &contents.slot, sizeof(contents.slot));
	if ((contents.slot.flags & RBP_T_MASK) == RBP_T_HASH)
		contents.table =
			rbp_ruby_word(ruby, rbp_hash_table_at(&ruby->vm.layout, allocation->object, &contents.slot));
	contents.klass = contents.slot.class;
	contents.class_identity = identity_of(ruby, contents.klass);
	for (int i = 0; checked && i < RBP_CHECKED_SLOTS; i++) {
		uint64_t words[2];

		if (checked->offsets[i] &&
		    rbp_ruby_read(ruby, (allocation->object & -(uint64_t)page_bytes) + checked->offsets[i], words,
				  sizeof(words)))
			contents.checked[i] = rbp_class_key(words[0], words[1], ruby->layout.imemo_mask);
	}
	struct rbp_gc gc = rbp_ruby_gc(ruby);

	contents.is_read = gc.flags && rbp_gc_epoch(&gc) == rbp_gc_epoch(&allocation->gc);
	return contents.is_read ? contents : (struct rbp_contents_record){ 0 };
}
