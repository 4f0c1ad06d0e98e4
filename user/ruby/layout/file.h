/* Layouts as text, and the built-in table of them. docs/rubies.md describes the format. */
#pragma once
#include "base/log.h"
#include "cruby/layout.h"

#define RBP_LAYOUT_FORMAT 1

struct rbp_layout_field {
	const char *key, *dwarf;
	uint32_t since, until, limit;
	size_t offset; /* in struct rbp_layout */
};

/* Ends with a NULL key. */
extern const struct rbp_layout_field rbp_layout_fields[];

bool rbp_layout_has(const struct rbp_layout *layout, const struct rbp_layout_field *field);
uint32_t *rbp_layout_value(const struct rbp_layout *layout, const struct rbp_layout_field *field);

/* "3.1.2" to RBP_RUBY(3, 1, 2), or 0. */
uint32_t rbp_version_parse(const char *text);

struct rbp_version_text {
	char text[16];
};

struct rbp_version_text rbp_version_text(uint32_t version);

/*
 * The table's entry for the same minor version that is nearest at or below this release. Returns that entry's version
 * and gives the layout the one asked for; or returns 0 and leaves the layout blank but for its version.
 */
uint32_t rbp_layout_builtin(uint32_t version, struct rbp_layout *layout);

/* Keys that the text leaves out come from the table, so that older files keep working. `name` is for messages. */
int rbp_layout_parse(const char *text, const char *name, struct rbp_layout *layout, struct rbp_error *err);
int rbp_layout_load(const char *path, struct rbp_layout *layout, struct rbp_error *err);
void rbp_layout_write(const struct rbp_layout *layout, FILE *out);
