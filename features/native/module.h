/* The executables and libraries of all processes: their unwind rules and symbols, read when first needed. */
#pragma once
#include <elfutils/libdw.h>
#include <sys/stat.h>

#include "base/table.h"
#include "features/native/abi/records.h"
#include "features/native/symtab.h"

/* What is known of one address in a module. */
struct rbp_spot {
	struct rbp_spot_key {
		uint64_t module, address;
	} key;
	Dwarf_Frame *rules; /* or NULL */
	uint64_t function; /* where that starts; the address itself if nothing says */
	const struct rbp_symbol *symbol; /* or NULL */
	uint8_t before[8], block[RBP_CODE_BYTES]; /* the code that ends with this address, and that is around it */
	uint8_t edge; /* vm_edge.c's */
};

struct rbp_module {
	uint64_t serial; /* never reused */
	struct stat status;
	uint32_t users;
	struct rbp_elf_file_id debug_file; /* that its symbols are from */
	struct rbp_elf *elf; /* NULL for a file that is none */

	bool loaded, distrusted; /* the second, once it has proved unreadable or absurd */
	char *build_id;
	Dwarf_CFI *cfi;
	rbp_addresses functions;
	struct rbp_symtab symtab;
	size_t bytes;

	/* vm_edge.c's, in a VM. */
	rbp_addresses interpreter; /* its loop, and the functions that call that */
	uint32_t searches;
};

/* Zero it to start. */
struct rbp_modules {
	RBP_VEC(struct rbp_module *) list; /* the least recently opened first */
	struct rbp_table spots;
	struct rbp_module *vdso;
	uint64_t serials;
	size_t bytes;
};

void rbp_modules_free(struct rbp_modules *modules);

/* Takes over fd. Each gives a module to release, or NULL. */
struct rbp_module *rbp_module_open(struct rbp_modules *modules, int fd);
struct rbp_module *rbp_module_open_vdso(struct rbp_modules *modules);
void rbp_module_release(struct rbp_modules *modules, struct rbp_module *module);

/*
 * For a module with an ELF file, which a process has at `path` in `root`. Replaces it with another of the same file if
 * that root has another debug file for it than the first had. Returns false if there is no room for that one.
 */
bool rbp_module_load(struct rbp_modules *modules, struct rbp_module **module, int root, const char *path);
/* For a loaded one, by link-time address. Good until the next call. */
struct rbp_spot *rbp_module_spot(struct rbp_modules *modules, struct rbp_module *module, uint64_t address);
/* Where the function with this address starts by the unwind table, or 0. */
uint64_t rbp_module_function(const struct rbp_module *module, uint64_t address);
