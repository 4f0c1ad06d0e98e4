/* Layouts from debug information. */
#pragma once
#include "cruby/layout.h"
#include "proc/elf_file.h"

/*
 * Overwrites each field that the file's DWARF describes, of those that the layout's traits call for. Returns how many
 * that were, and sets *missing to the key of one that it does not describe, or NULL. `supplement` is dwz's, or NULL.
 */
size_t rbp_layout_from_dwarf(const struct rbp_elf *elf, const struct rbp_elf *supplement, struct rbp_layout *layout,
			     const char **missing);
