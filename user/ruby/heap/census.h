/* Counts a whole heap by class, with no probe. The process runs on meanwhile, so each page is of its own moment. */
#pragma once
#include "ruby/vm/ruby.h"

struct rbp_class_count {
	const char *name;
	uint64_t objects, bytes; /* of their slots */
	uint64_t old_objects, old_bytes; /* those that only a major collection can free */
};

struct rbp_heap_census {
	RBP_VEC(struct rbp_class_count) classes; /* once it is complete, the most objects first */
	struct rbp_class_count total;
	uint64_t pages, free_slots;
	uint64_t unread_pages; /* released while it was taken, or kept empty by the VM */
	uint32_t gc_count, collections; /* that had finished marking as it began; that did while it was taken */
	struct census_work *work; /* NULL once it is complete */
	struct rbp_pool names;
};

/* Returns -ENOTSUP for a heap that is not laid out as expected, and -ESRCH if the process ended. */
int rbp_heap_census_take(const struct rbp_ruby *ruby, struct rbp_heap_census **out, struct rbp_error *err);
void rbp_heap_census_free(struct rbp_heap_census **census);

/* The same in parts. A step stops at a time of rbp_now_ns(), and returns 1 while there is more to do. */
int rbp_heap_census_begin(const struct rbp_ruby *ruby, struct rbp_heap_census **out, struct rbp_error *err);
int rbp_heap_census_step(struct rbp_heap_census *census, const struct rbp_ruby *ruby, uint64_t until_ns,
			 struct rbp_error *err);
