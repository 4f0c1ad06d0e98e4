/* The end of a table's row: a method's name and place. */
#pragma once
#include "analysis/place.h"
#include "profile/name_clashes.h"
#include "ui/sheet.h"

/* For rbp_name_clashes_resolve() to complete. */
static inline struct rbp_code_name rbp_code_name_at(struct rbp_place place)
{
	return (struct rbp_code_name){ .name = place.name, .file = place.file, .line = place.line };
}

/* As rbp_sheet_method(), but code that shares its name always has as much of its place as tells it apart. */
void rbp_method_row_end(const struct rbp_sheet *sheet, size_t used, const struct rbp_code_name *code);
