/* Layouts as text, and the built-in ones. docs/rubies.md describes the format. */
#pragma once
#include "base/log.h"
#include "ruby/layout/keys.h"
#include "ruby/layout/version.h"

#define RBP_LAYOUT_FORMAT 1

/*
 * Fills the layout for this version: its numbers and traits from the release table, and its fields from the built-in
 * file of the same minor version that is nearest at or below it. Returns that file's version; or 0 if there is none,
 * and then the fields are 0.
 */
uint32_t rbp_layout_builtin(uint32_t version, struct rbp_layout *layout);

/* Keys that the text leaves out get their built-in values, so that older files keep working. `name` is for messages. */
int rbp_layout_parse(const char *text, const char *name, struct rbp_layout *layout, struct rbp_error *err);
int rbp_layout_load(const char *path, struct rbp_layout *layout, struct rbp_error *err);
/* Writes only the fields: the rest follows from the version. */
void rbp_layout_write(const struct rbp_layout *layout, FILE *out);
