#include "features/memory/alloc/births.h"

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

struct rbp_births rbp_births_new(void)
{
	return (struct rbp_births){ .classes = RBP_TABLE(struct known_class, key) };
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

static uint32_t class_name(struct rbp_births *births, struct rbp_profile *profile, const struct rbp_ruby *ruby,
			   const struct rbp_birth_record *birth)
{
	struct class_key key = { birth->klass, birth->class_identity };
	const struct known_class *known = rbp_table_find(&births->classes, &key);

	if (known && !known->is_anonymous)
		return known->name;
	RBP_CLEANUP(rbp_free) char *own = rbp_class_name(ruby, rbp_class_real(ruby, key.address));
	uint32_t name = own	? rbp_profile_string(profile, own)
			: known ? known->name
				: name_of(profile, ruby, birth->slot.flags, key.address);

	if (!name || identity_of(ruby, key.address) != key.identity)
		return known ? known->name : 0;
	*(struct known_class *)rbp_table_get(&births->classes, &key, NULL) = (struct known_class){ key, name, !own };
	return name;
}

void rbp_births_name(struct rbp_births *births, struct rbp_profile *profile, const struct rbp_ruby *ruby,
		     const struct rbp_birth_record *birth, struct rbp_allocation *allocation)
{
	if (!(birth->slot.flags & RBP_T_MASK))
		return;
	/* An identity is only likely to be unique, so it is trusted only until old classes can have died. */
	if (births->classes.count >= MAX_CLASSES || births->old_epoch != rbp_gc_old_epoch(&allocation->gc))
		rbp_table_clear(&births->classes);
	births->old_epoch = rbp_gc_old_epoch(&allocation->gc);
	allocation->vm_type = rbp_profile_string(profile, rbp_type_name(birth->slot.flags));
	allocation->class_name = rbp_type_has_class(birth->slot.flags) && birth->klass
					 ? class_name(births, profile, ruby, birth)
					 : name_of(profile, ruby, birth->slot.flags, 0);
}

struct rbp_birth_record rbp_births_read(const struct rbp_ruby *ruby, const struct rbp_allocation *allocation,
					const struct rbp_checked_slots *checked, uint32_t page_bytes)
{
	struct rbp_birth_record birth = { 0 };

	rbp_ruby_read(ruby, allocation->object, &birth.slot, sizeof(birth.slot));
	if ((birth.slot.flags & RBP_T_MASK) == RBP_T_HASH)
		birth.table = rbp_ruby_word(ruby, rbp_hash_table_at(&ruby->vm.layout, allocation->object, &birth.slot));
	birth.klass = birth.slot.class;
	birth.class_identity = identity_of(ruby, birth.klass);
	for (int i = 0; checked && i < RBP_CHECKED_SLOTS; i++) {
		uint64_t words[2];

		if (checked->offsets[i] &&
		    rbp_ruby_read(ruby, (allocation->object & -(uint64_t)page_bytes) + checked->offsets[i], words,
				  sizeof(words)))
			birth.checked[i] = rbp_class_key(words[0], words[1], ruby->layout.imemo_mask);
	}
	struct rbp_gc gc = rbp_ruby_gc(ruby);

	birth.is_read = gc.flags && rbp_gc_epoch(&gc) == rbp_gc_epoch(&allocation->gc);
	return birth.is_read ? birth : (struct rbp_birth_record){ 0 };
}
