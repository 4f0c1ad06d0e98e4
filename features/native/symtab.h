/* The functions that an ELF file names, by address. A zeroed table is empty. */
#pragma once
#include "proc/elf_file.h"

struct rbp_symbol {
	uint64_t address;
	uint32_t size, name;
};

struct rbp_symtab {
	RBP_VEC(struct rbp_symbol) symbols; /* by address; of several names for one, the best */
	char *names;
	size_t bytes; /* that it takes */
};

/* Reads .symtab or, with `dynamic`, .dynsym. Returns false if it has no functions, or they need over `max_bytes`. */
bool rbp_symtab_read(struct rbp_symtab *table, const struct rbp_elf *elf, bool dynamic, size_t max_bytes);
void rbp_symtab_free(struct rbp_symtab *table);

/*
 * The function that holds the address, or NULL: in a stripped file the nearest symbol is mostly another function's.
 * `start` is where the unwind table says that the function begins, which vouches for a symbol that has no size.
 */
const struct rbp_symbol *rbp_symtab_find(const struct rbp_symtab *table, uint64_t address, uint64_t start);
/* Without its version, and demangled if it is a plain C++ or Rust path. The caller frees it. */
char *rbp_symtab_name(const struct rbp_symtab *table, const struct rbp_symbol *symbol);
