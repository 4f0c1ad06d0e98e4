/* What a frame runs: its name, file and lines, read from a live process. */
#pragma once
#include "ruby/vm/ruby.h"

/* The instructions from `position` on, until the next entry's, are on this line. */
struct rbp_line {
	uint32_t position;
	int32_t line;
};

struct rbp_code {
	char *name, *file;
	char *defined_as; /* a def's owner and the name after `def`, if it goes by another now; or NULL */
	bool is_def; /* the body of a def, and no block or clause in it */
	uint64_t anonymous; /* the class that `name` lacks until it gets one; or 0 */
	int32_t first_line;
	uint64_t start; /* of its instructions */
	uint32_t size; /* in words */
	RBP_VEC(struct rbp_line) lines;
	uint32_t identity; /* rbp_identity() */
	uint64_t flags; /* the iseq's */
};

/* Both fill a zeroed `code`, which needs freeing also after a failure. `method` is NULL for code outside a method. */
bool rbp_iseq_read(const struct rbp_ruby *ruby, uint64_t iseq, const struct rbp_method_entry *method,
		   struct rbp_code *code);
bool rbp_cfunc_read(struct rbp_ruby *ruby, const struct rbp_method_entry *method, struct rbp_code *code);
void rbp_code_free(struct rbp_code *code);

/* Fills only `start` and `size`. */
bool rbp_iseq_locate(const struct rbp_ruby *ruby, uint64_t iseq, struct rbp_code *code);
/* How many bytes below a frame's environment pointer the local with this name is, or the first for NULL; else 0. */
uint32_t rbp_iseq_local(const struct rbp_ruby *ruby, uint64_t iseq, const char *name);

/* The line of the instruction before `position`, as a pc points past the one that is running. */
int32_t rbp_line_at(const struct rbp_line *lines, size_t count, uint32_t position);
/* Cuts the `__123_456` that Rails adds to the method of a template. */
void rbp_trim_template_suffix(char *label, const char *file);
