/* Which module is where in one process. Its files are opened as soon as they are seen, and outlive it. */
#pragma once
#include "features/native/module.h"
#include "proc/process.h"

struct rbp_region {
	uint64_t start, end, offset, device, inode;
	char *path; /* empty for anonymous memory */
	struct rbp_module *module; /* NULL unless it is an ELF file that could be opened */
	uint64_t bias;
	bool is_loaded; /* the module, with this process's debug file */
};

struct rbp_space {
	struct rbp_modules *modules; /* borrowed, as is the process */
	const struct rbp_process *process;
	int root;
	RBP_VEC(struct rbp_region) regions; /* by address */
	uint64_t read_ns, rested_ns; /* when the maps were last read, and when that is affordable again */
	bool changed; /* since then, says the kernel */
};

/* `parent` is the space that it was forked from, or NULL. */
void rbp_space_open(struct rbp_space *space, struct rbp_modules *modules, const struct rbp_process *process,
		    const struct rbp_space *parent, uint64_t now);
void rbp_space_close(struct rbp_space *space);

/* Reads the maps again if they have changed, unless that would take too large a share of the time. */
void rbp_space_update(struct rbp_space *space, uint64_t now);
/* For a sample that did not fit the regions. Returns whether they were read again, which frees the old ones. */
bool rbp_space_doubt(struct rbp_space *space, uint64_t sample_ns, uint64_t now);

/* With its module loaded; or NULL. */
const struct rbp_region *rbp_space_find(struct rbp_space *space, uint64_t address);
