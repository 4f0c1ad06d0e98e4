/* The layouts here are those of Ruby's public headers: rstring.h, rarray.h and rtypeddata.h. */
#include "ruby/objects.h"

#include "base/text.h"

#define STRING_ON_HEAP (1 << 13)
#define ARRAY_EMBEDDED (1 << 13)

/* The smallest heap slot. */
struct slot {
	uint64_t flags, class, words[3];
};

static bool read_slot(const struct rbp_ruby *ruby, uint64_t value, uint64_t type, struct slot *slot)
{
	return rbp_is_pointer(value) && rbp_ruby_read(ruby, value, slot, sizeof(*slot)) &&
	       (slot->flags & RBP_T_MASK) == type;
}

uint64_t rbp_object_flags(const struct rbp_ruby *ruby, uint64_t value)
{
	return rbp_is_pointer(value) ? rbp_ruby_word(ruby, value) : 0;
}

char *rbp_string_read(const struct rbp_ruby *ruby, uint64_t value)
{
	char bytes[RBP_MAX_NAME_BYTES];
	struct slot slot;

	if (!read_slot(ruby, value, RBP_T_STRING, &slot))
		return NULL;
	uint64_t length = slot.words[0], address = slot.words[1];
	if (!(slot.flags & STRING_ON_HEAP)) {
		length = rbp_ruby_since(ruby, 3, 2) ? length : slot.flags >> 14 & 0x1f;
		address = value + (rbp_ruby_since(ruby, 3, 2) ? 24 : 16);
	}
	size_t kept = RBP_MIN(length, sizeof(bytes));
	if (length > INT32_MAX || (kept && !rbp_ruby_read(ruby, address, bytes, kept)))
		return NULL;

	RBP_CLEANUP(rbp_free) char *text = rbp_text_utf8(bytes, kept);
	return rbp_format("%s%s", text, kept < length ? "..." : "");
}

uint64_t rbp_array_at(const struct rbp_ruby *ruby, uint64_t value, uint64_t index)
{
	struct slot slot;

	if (!read_slot(ruby, value, RBP_T_ARRAY, &slot))
		return 0;
	if (!(slot.flags & ARRAY_EMBEDDED))
		return index < slot.words[0] ? rbp_ruby_word(ruby, slot.words[2] + 8 * index) : 0;
	uint64_t length = slot.flags >> 15 & (rbp_ruby_since(ruby, 3, 2) ? 0x7f : 0x3);
	return index < length ? rbp_ruby_word(ruby, value + 16 + 8 * index) : 0;
}

uint64_t rbp_data_struct(const struct rbp_ruby *ruby, uint64_t value)
{
	struct slot slot;

	if (!read_slot(ruby, value, RBP_T_DATA, &slot))
		return 0;
	bool embedded =
		rbp_ruby_since(ruby, 4, 0) ? slot.words[1] & 1 : rbp_ruby_since(ruby, 3, 3) && slot.words[1] == 3;
	return embedded ? value + RBP_DATA_POINTER : slot.words[2];
}
