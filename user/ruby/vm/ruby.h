/* A live CRuby VM, as it is read from outside. ruby/attach/ makes one. */
#pragma once
#include <string.h>

#include "abi/records.h"
#include "ruby/vm/binary.h"

struct rbp_ruby {
	struct rbp_process process;
	struct rbp_maps maps;
	struct rbp_binary *binary; /* borrowed */
	uint64_t bias;
	size_t line_bytes; /* of the tables of lines that the resolver has made for it and its ancestors */
	struct rbp_layout layout; /* the binary's, with what the live process has corrected */
	struct rbp_vm vm; /* what the walker gets */
	uint64_t symbol_table; /* a link-time address */
	uint64_t gc_count_offset; /* in objspace */
	bool gc_is_loaded; /* from a library of its own, so that the copy in `binary` does not run */

	/* What naming a class takes, learned from Object. */
	uint32_t class_path, class_attached; /* with RBP_CLASS_NAME_IN_FIELD: offsets */
	uint64_t class_path_id, class_attached_id; /* else the IDs of hidden ivars */
	uint64_t shapes; /* with RBP_SHAPES_IN_VM: the array of them */

	uint32_t ractor_node; /* where a Ractor has its node in the VM's list */
	struct rbp_ivars *ivars; /* borrowed; NULL outside a recording */
};

/* Opens ruby->process. Returns rbp_process_open()'s errors, or -EMFILE. */
int rbp_ruby_open(struct rbp_ruby *ruby, int pid, struct rbp_error *err);
/* For a forked child. Never fails: if the child is gone already, its memory is just unreadable. */
struct rbp_ruby *rbp_ruby_fork(const struct rbp_ruby *parent, int pid);
void rbp_ruby_free(struct rbp_ruby **ruby);

static inline uint64_t rbp_ruby_word(const struct rbp_ruby *ruby, uint64_t address)
{
	return rbp_process_word(&ruby->process, address);
}

static inline bool rbp_ruby_read(const struct rbp_ruby *ruby, uint64_t address, void *to, size_t size)
{
	return rbp_process_read(&ruby->process, address, to, size);
}

/* The word at any offset in a copy of a struct. */
static inline uint64_t rbp_word_in(const void *copy, uint32_t offset)
{
	uint64_t word;

	memcpy(&word, (const char *)copy + offset, sizeof(word));
	return word;
}

/* Also gives the walker its part. */
static inline void rbp_ruby_set_layout(struct rbp_ruby *ruby, const struct rbp_layout *layout)
{
	ruby->layout = *layout;
	ruby->vm.layout = rbp_layout_for_walker(layout);
}
