/* Names what a sampled object became. A class's address may be another's by the time that it is read. */
#pragma once
#include "features/memory/abi/allocator.h"
#include "features/memory/account/allocation.h"
#include "ruby/vm/ruby.h"

/* One process's names of classes. */
struct rbp_class_cache {
	struct rbp_table classes;
	uint32_t old_epoch;
};

struct rbp_class_cache rbp_class_cache_new(void);

/* Fills in the allocation's class_name and vm_type, as far as they are certain. */
void rbp_contents_name(struct rbp_class_cache *class_cache, struct rbp_profile *profile, const struct rbp_ruby *ruby,
		       const struct rbp_contents_record *contents, struct rbp_allocation *allocation);
/* What the probe would have sent, for a page that is still open. `checked` may be NULL. */
struct rbp_contents_record rbp_contents_read(const struct rbp_ruby *ruby, const struct rbp_allocation *allocation,
					     const struct rbp_checked_slots *checked, uint32_t page_bytes);
