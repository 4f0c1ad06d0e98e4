#include "ruby/objects/classes.h"

#include <string.h>

#include "ruby/objects/objects.h"
#include "ruby/objects/shapes.h"
#include "ruby/objects/symbols.h"

#define MAX_SKIPPED 1024
#define MAX_ANCESTORS 1024
#define SHAPES_SEARCH_BYTES 512

/* With RBP_CLASS_NAME_IN_FIELD. */
#define CLASS_BYTES 160 /* the slot that a class shares with its rb_classext_t */
#define PERMANENT_BEFORE_PATH 3 /* bytes from the permanent_classpath bit to classpath */

/* An ivar to find: by its ID if that is known, else by its name, which then gives the ID. */
struct wanted {
	uint64_t id;
	const char *name;
};

static bool matches(const struct rbp_ruby *ruby, struct wanted *wanted, uint64_t id)
{
	if (!wanted->id && id && rbp_symbols_is(ruby, id, wanted->name))
		wanted->id = id;
	return id && id == wanted->id;
}

uint64_t rbp_class_ext(const struct rbp_ruby *ruby, uint64_t class)
{
	const struct rbp_layout *layout = &ruby->layout;

	return layout->class_exts == RBP_CLASS_EXT_EMBEDDED ? class + layout->class_embedded_ext
							    : rbp_ruby_word(ruby, class + layout->class_ext);
}

/* The table of the class's own ivars or, with shapes, their array. */
static uint64_t ivars_of(const struct rbp_ruby *ruby, uint64_t class)
{
	return rbp_ruby_word(ruby, rbp_class_ext(ruby, class) + ruby->layout.class_ivars);
}

static uint64_t ivar_in_table(const struct rbp_ruby *ruby, uint64_t class, struct wanted *wanted)
{
	uint64_t value = 0;
	rbp_pairs ivars = { 0 };

	rbp_id_entries(ruby, ivars_of(ruby, class), &ivars);
	RBP_VEC_EACH(ivar, &ivars)
		if (matches(ruby, wanted, ivar->key))
			value = ivar->value;
	RBP_VEC_FREE(&ivars);
	return value;
}

static uint64_t ivar_by_shape(const struct rbp_ruby *ruby, uint64_t class, struct wanted *wanted)
{
	struct rbp_shape_cursor cursor = rbp_shapes_begin(ruby, ruby->shapes, rbp_ruby_word(ruby, class));

	while (rbp_shapes_next(ruby, &cursor))
		if (matches(ruby, wanted, cursor.shape.name))
			return rbp_ruby_word(ruby, ivars_of(ruby, class) + 8ULL * (cursor.shape.next_index - 1));
	return 0;
}

static uint64_t ivar(const struct rbp_ruby *ruby, uint64_t class, struct wanted *wanted)
{
	return ruby->layout.ivars == RBP_IVARS_BY_SHAPE ? ivar_by_shape(ruby, class, wanted)
							: ivar_in_table(ruby, class, wanted);
}

static bool is_object_name(const struct rbp_ruby *ruby, uint64_t value)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_string_read(ruby, value);

	return name && strcmp(name, "Object") == 0;
}

static bool learn_offsets(struct rbp_ruby *ruby, uint64_t object, uint64_t singleton)
{
	for (uint32_t offset = 16; offset < CLASS_BYTES; offset += 8) {
		if (is_object_name(ruby, rbp_ruby_word(ruby, object + offset)))
			ruby->class_path = offset;
		if (rbp_ruby_word(ruby, singleton + offset) == object)
			ruby->class_attached = offset;
	}
	return ruby->class_path && ruby->class_attached;
}

static bool learn_ids(struct rbp_ruby *ruby, uint64_t object, uint64_t singleton)
{
	struct wanted path = { .name = "__classpath__" }, attached = { .name = "__attached__" };

	if (!is_object_name(ruby, ivar(ruby, object, &path)) || ivar(ruby, singleton, &attached) != object)
		return false;
	ruby->class_path_id = path.id;
	ruby->class_attached_id = attached.id;
	return true;
}

uint64_t rbp_class_root(const struct rbp_ruby *ruby)
{
	return rbp_ruby_word(ruby, ruby->bias + ruby->binary->object_class);
}

bool rbp_classes_learn(struct rbp_ruby *ruby)
{
	uint64_t object = rbp_class_root(ruby);
	uint64_t singleton = rbp_ruby_word(ruby, object + 8);

	if ((rbp_object_flags(ruby, object) & (RBP_T_MASK | ruby->layout.flag_singleton)) != RBP_T_CLASS ||
	    !(rbp_object_flags(ruby, singleton) & ruby->layout.flag_singleton))
		return false;
	if (ruby->layout.class_names == RBP_CLASS_NAME_IN_FIELD)
		return learn_offsets(ruby, object, singleton);
	if (ruby->layout.ivars == RBP_IVARS_BY_CLASS)
		return learn_ids(ruby, object, singleton);

	/* Patch releases move vm->shape_list: try ever further from where the layout has it. */
	for (int64_t distance = 0; distance <= SHAPES_SEARCH_BYTES;
	     distance = distance > 0 ? -distance : 8 - distance) {
		ruby->shapes = rbp_ruby_word(ruby, ruby->vm.address + ruby->layout.vm_shapes + distance);
		if (rbp_is_pointer(ruby->shapes) && learn_ids(ruby, object, singleton))
			return true;
	}
	return false;
}

static bool is_module(uint64_t flags)
{
	return (flags & RBP_T_MASK) == RBP_T_CLASS || (flags & RBP_T_MASK) == RBP_T_MODULE;
}

static bool has_permanent_bit(const struct rbp_ruby *ruby, uint64_t class)
{
	return rbp_ruby_word(ruby, class + ruby->class_path - PERMANENT_BEFORE_PATH) & 1;
}

/*
 * Such as "#<Class:0x...>::Inner". Module#set_temporary_name takes nearly any text, so the VM's flag decides where
 * there is one, provided that Object has it where it should be.
 */
static bool is_temporary(const struct rbp_ruby *ruby, uint64_t class, const char *name)
{
	return !*name || *name == '#' ||
	       (ruby->class_path && !has_permanent_bit(ruby, class) && has_permanent_bit(ruby, rbp_class_root(ruby)));
}

char *rbp_class_name(const struct rbp_ruby *ruby, uint64_t class)
{
	if (!is_module(rbp_object_flags(ruby, class)))
		return NULL;
	uint64_t path = ruby->class_path ? rbp_ruby_word(ruby, class + ruby->class_path)
					 : ivar(ruby, class, &(struct wanted){ .id = ruby->class_path_id });
	RBP_CLEANUP(rbp_free) char *name = rbp_string_read(ruby, path);

	return name && !is_temporary(ruby, class, name) ? RBP_TAKE(name) : NULL;
}

char *rbp_class_qualify(const struct rbp_ruby *ruby, uint64_t owner, const char *method, uint64_t *anonymous)
{
	uint64_t flags = rbp_object_flags(ruby, owner);
	bool singleton = (flags & RBP_T_MASK) == RBP_T_CLASS && (flags & ruby->layout.flag_singleton);

	if (!is_module(flags))
		return NULL;
	if (singleton)
		owner = ruby->class_attached ? rbp_ruby_word(ruby, owner + ruby->class_attached)
					     : ivar(ruby, owner, &(struct wanted){ .id = ruby->class_attached_id });
	RBP_CLEANUP(rbp_free) char *name = rbp_class_name(ruby, owner);

	*anonymous = !name && is_module(rbp_object_flags(ruby, owner)) ? owner : 0;
	return name ? rbp_format("%s%c%s", name, singleton ? '.' : '#', method) : rbp_format("%s", method);
}

bool rbp_anonymous_is_named(const struct rbp_ruby *ruby, struct rbp_anonymous *anonymous)
{
	if (!anonymous->class)
		return false;
	uint64_t now = rbp_now_ns();

	if (now - anonymous->seen_ns < RBP_ANONYMOUS_FOR_NS)
		return false;
	RBP_CLEANUP(rbp_free) char *name = rbp_class_name(ruby, anonymous->class);

	if (!name)
		anonymous->seen_ns = now;
	return name;
}

/* m_tbl, in RClass or in rb_classext_t (internal/class.h). */
static uint64_t method_table(const struct rbp_ruby *ruby, uint64_t class)
{
	uint64_t base = ruby->layout.method_tables == RBP_METHODS_IN_EXT ? rbp_class_ext(ruby, class) : class;

	return rbp_ruby_word(ruby, base + ruby->layout.class_methods);
}

uint64_t rbp_class_methods(const struct rbp_ruby *ruby, uint64_t class)
{
	uint64_t next = class;
	struct rbp_slot included;

	if (!is_module(rbp_object_flags(ruby, class)))
		return 0;
	/* A prepend moves them to a stand-in for the class, which comes after the prepended modules. */
	for (int i = 0;
	     i < MAX_SKIPPED && rbp_slot_read(ruby, next = rbp_class_super(ruby, next), RBP_T_ICLASS, &included); i++)
		if (included.class == class)
			return method_table(ruby, next);
	return method_table(ruby, class);
}

uint64_t rbp_class_super(const struct rbp_ruby *ruby, uint64_t class)
{
	return rbp_is_pointer(class) ? rbp_ruby_word(ruby, class + ruby->layout.class_super) : 0;
}

uint64_t rbp_class_real(const struct rbp_ruby *ruby, uint64_t class)
{
	for (int skipped = 0; skipped < MAX_SKIPPED; skipped++, class = rbp_class_super(ruby, class)) {
		uint64_t flags = rbp_object_flags(ruby, class), type = flags & RBP_T_MASK;

		if (type == RBP_T_CLASS && !(flags & ruby->layout.flag_singleton))
			return class;
		if (type != RBP_T_CLASS && type != RBP_T_ICLASS)
			break;
	}
	return 0;
}

bool rbp_class_descends(const struct rbp_ruby *ruby, uint64_t class, bool (*test)(const char *name))
{
	for (int i = 0; i < MAX_ANCESTORS && class; i++, class = rbp_class_real(ruby, rbp_class_super(ruby, class))) {
		RBP_CLEANUP(rbp_free) char *name = rbp_class_name(ruby, class);

		if (name && test(name))
			return true;
	}
	return false;
}
