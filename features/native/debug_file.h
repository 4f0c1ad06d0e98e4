/* The separate file with a stripped one's symbols. Only the target's own root is searched, and never the network. */
#pragma once
#include "proc/elf_file.h"

/* By build id, then by .gnu_debuglink; NULL unless it is of the same build. `path` is the ELF file's, inside `root`. */
struct rbp_elf *rbp_debug_file_open(const struct rbp_elf *elf, int root, const char *path);
