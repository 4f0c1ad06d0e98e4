#include "ruby/layout/keys.h"

#include <strings.h>

#define OFFSET_OF(group, name) offsetof(struct rbp_layout, group##_##name)
#define FIELD(reader, group, name, below, when, ways) \
	{ .key = #group "." #name, .dwarf = (ways), .limit = (below), .offset = OFFSET_OF(group, name) },
#define NUMBER(reader, group, name, below) FIELD(reader, group, name, below, ALWAYS, NULL)

const struct rbp_layout_field rbp_layout_fields[] = { RBP_LAYOUT_FIELDS(FIELD){ 0 } };
const struct rbp_layout_field rbp_layout_numbers[] = { RBP_LAYOUT_NUMBERS(NUMBER){ 0 } };

static const struct rbp_layout_field *find_in(const struct rbp_layout_field *field, const char *key)
{
	while (field->key && strcasecmp(field->key, key) != 0)
		field++;
	return field->key ? field : NULL;
}

const struct rbp_layout_field *rbp_layout_find(const char *key)
{
	return find_in(rbp_layout_fields, key) ?: find_in(rbp_layout_numbers, key);
}

#define ALWAYS true
#define IF(trait) (layout->trait) /* NOLINT(bugprone-macro-parentheses) */
#define LACKS(reader, group, name, limit, when, dwarf) || (field->offset == OFFSET_OF(group, name) && !(when))

bool rbp_layout_has(const struct rbp_layout *layout, const struct rbp_layout_field *field)
{
	return !(false RBP_LAYOUT_FIELDS(LACKS));
}

uint32_t *rbp_layout_value(const struct rbp_layout *layout, const struct rbp_layout_field *field)
{
	return (uint32_t *)((const char *)layout + field->offset);
}
