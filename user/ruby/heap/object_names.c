#include "ruby/heap/object_names.h"

#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"

#define MAX_ANCESTORS 256
#define LAST_SUPER_OFFSET 40

/* enum ruby_value_type (value_type.h). `core` is the class of a hidden object. */
static const struct {
	const char *name, *core;
} types[RBP_T_MASK + 1] = {
	[0x01] = { "T_OBJECT", "Object" },   [0x02] = { "T_CLASS", "Class" },	  [0x03] = { "T_MODULE", "Module" },
	[0x04] = { "T_FLOAT", "Float" },     [0x05] = { "T_STRING", "String" },	  [0x06] = { "T_REGEXP", "Regexp" },
	[0x07] = { "T_ARRAY", "Array" },     [0x08] = { "T_HASH", "Hash" },	  [0x09] = { "T_STRUCT", "Struct" },
	[0x0a] = { "T_BIGNUM", "Integer" },  [0x0b] = { "T_FILE", "File" },	  [0x0c] = { "T_DATA", NULL },
	[0x0d] = { "T_MATCH", "MatchData" }, [0x0e] = { "T_COMPLEX", "Complex" }, [0x0f] = { "T_RATIONAL", "Rational" },
	[0x14] = { "T_SYMBOL", "Symbol" },   [0x1a] = { "T_IMEMO", NULL },	  [0x1b] = { "T_NODE", NULL },
	[0x1c] = { "T_ICLASS", NULL },	     [0x1d] = { "T_ZOMBIE", NULL },	  [0x1e] = { "T_MOVED", NULL },
};

/* Or NULL, for a kind that the release does not have. */
static const char *imemo_kind(const struct rbp_ruby *ruby, uint64_t flags)
{
	const char *const *name = ruby->layout.imemo_kinds;

	for (size_t kind = (flags & ruby->layout.imemo_mask) >> RBP_USER_SHIFT; kind && *name; kind--)
		name++;
	return *name;
}

const char *rbp_type_name(uint64_t flags)
{
	return types[flags & RBP_T_MASK].name ? types[flags & RBP_T_MASK].name : "T_NONE";
}

bool rbp_type_has_class(uint64_t flags)
{
	uint64_t type = flags & RBP_T_MASK;

	return type == RBP_T_DATA || (types[type].core && type != RBP_T_CLASS);
}

/* No other field of Object leads to Kernel's stand-in among its ancestors. */
uint32_t rbp_class_super_offset(const struct rbp_ruby *ruby)
{
	uint64_t object = rbp_ruby_word(ruby, ruby->bias + ruby->binary->object_class);

	for (uint32_t offset = 16; offset <= LAST_SUPER_OFFSET; offset += 8)
		if ((rbp_object_flags(ruby, rbp_ruby_word(ruby, object + offset)) & RBP_T_MASK) == RBP_T_ICLASS)
			return offset;
	return 0;
}

static char *nearest_name(const struct rbp_ruby *ruby, uint64_t class)
{
	for (int i = 0; i < MAX_ANCESTORS && (class = rbp_class_real(ruby, class)); i++) {
		char *name = rbp_class_name(ruby, class);

		if (name)
			return name;
		class = rbp_class_super(ruby, class);
	}
	return NULL;
}

char *rbp_object_class_name(const struct rbp_ruby *ruby, uint64_t flags, uint64_t klass)
{
	uint64_t type = flags & RBP_T_MASK;

	if (klass && rbp_type_has_class(flags))
		return nearest_name(ruby, klass);
	if (types[type].core)
		return rbp_format("%s", types[type].core);
	if (type == RBP_T_IMEMO && imemo_kind(ruby, flags))
		return rbp_format("(VM Internal, T_IMEMO, %s)", imemo_kind(ruby, flags));
	return types[type].name ? rbp_format("(VM Internal, %s)", types[type].name) : NULL;
}
