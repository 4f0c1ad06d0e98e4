/*
 * The file that holds a CRuby VM: libruby, or a static ruby. Processes share one of these if they map the same file and
 * have the same debug files for it. Nothing in it is taken on trust from one process's root or memory.
 */
#pragma once
#include "base/pool.h"
#include "base/table.h"
#include "cruby/layout.h"
#include "proc/elf_file.h"
#include "proc/maps.h"

#define RBP_MAX_SITES 4

/* Where probes go, as offsets in the file. */
struct rbp_sites {
	bool searched, usdt;
	size_t count;
	uint64_t offsets[RBP_MAX_SITES], semaphore;
};

/* Where the allocator takes a new page for its list of free slots. */
struct rbp_refill_sites {
	struct rbp_sites sites;
	uint64_t addresses[RBP_MAX_SITES];
	uint8_t registers[RBP_MAX_SITES];
	bool at_store;
};

/* The interpreter's instructions, in the order of their numbers. */
struct rbp_instruction_set {
	bool searched;
	size_t count;
	char *names; /* each ends with a NUL */
	/* As the last process had them: the first place to look, and what should be there. Link-time addresses. */
	uint64_t table, *handlers;
};

struct rbp_binary {
	struct rbp_elf *elf;
	uint64_t device, inode;
	struct rbp_elf_file_id debug_files[2]; /* that the layout is from: one, and its supplement */
	uint32_t version;
	uint64_t gc_count, during_gc, object_class, late_class; /* addresses of exported symbols */

	struct rbp_layout layout;
	char layout_source[128];
	bool layout_is_given; /* by the user */
	bool wants_debug_files; /* it has no DWARF of its own for the VM */
	bool has_warned; /* that its debug file's layout failed the check */
	struct rbp_error layout_error; /* has a cause if there is no layout */

	uint64_t symbol_table; /* where the last process had it: the first place to look */

	/* Found in the file when first needed. */
	struct rbp_sites gc_sites, handoff_sites; /* the first, by USDT alone */
	struct rbp_refill_sites refill_sites;
	struct rbp_instruction_set instructions;
	struct rbp_table next_stores; /* half_built.c's, by address */

	/* sites.c's: searches that go by what a process has shown, and their distinct results. */
	struct rbp_table searches;
	RBP_VEC(struct rbp_sites *) results;
};

/*
 * Takes over fd, and reads no other file. Returns -ENOEXEC if it is no CRuby VM. `given` is the user's layout, or NULL.
 * Having no layout is not a failure here.
 */
int rbp_binary_new(int fd, const struct rbp_layout *given, struct rbp_binary **out);
void rbp_binary_free(struct rbp_binary **binary);

/* The binaries met so far. Zero it, set `given` if there is one, and free it after every process that used it. */
struct rbp_binaries {
	const struct rbp_layout *given;
	bool is_standing; /* `given` is from a config, and so says nothing of a Ruby that came out after it */
	RBP_VEC(struct rbp_binary *) list;
	struct rbp_pool foreign; /* files that are not Ruby */
};

void rbp_binaries_free(struct rbp_binaries *binaries);
/* Finds the VM among the process's mappings. Returns -ENOEXEC, with err untouched, if it has none. */
int rbp_binaries_find(struct rbp_binaries *binaries, const struct rbp_process *process, const struct rbp_maps *maps,
		      struct rbp_binary **binary, uint64_t *bias, struct rbp_error *err);
/* The same file with the layout from the debug files that a process, which may be NULL, has for it; or else `plain`. */
struct rbp_binary *rbp_binaries_describe(struct rbp_binaries *binaries, struct rbp_binary *plain,
					 const struct rbp_process *process);
