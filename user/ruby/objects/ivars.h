/* Works out where objects keep the instance variables that features read, and tells the walker: see abi/ivars.h. */
#pragma once
#include "ruby/vm/ruby.h"
#include "walker/walker.h"

/* One process's. */
struct rbp_ivars {
	__u64 *ivar_cache; /* the walker's, borrowed */
	struct rbp_table names; /* by ID */
	uint64_t shapes; /* the VM's array of them */
	bool has_sought_shapes;
};

/* `parent` is that of the process which this one was forked from, or NULL. */
struct rbp_ivars *rbp_ivars_new(__u64 *ivar_cache, const struct rbp_ivars *parent);
void rbp_ivars_free(struct rbp_ivars **ivars);

/* The rest need ruby->ivars. */

/* The ivar's place in an object that begins with `slot` and, should it have one, has this table of ivars. */
uint32_t rbp_ivars_locate(const struct rbp_ruby *ruby, const struct rbp_slot *slot, uint64_t table, enum rbp_ivar ivar);
/* Its place in the walker's open object. `known` is what the cache has, which this brings up to date. */
uint32_t rbp_ivars_learn(const struct rbp_ruby *ruby, const struct rbp_walker *walker, enum rbp_ivar ivar,
			 uint32_t known);
/* Likewise for an object that the record describes, and that may be gone by now. */
void rbp_ivars_learn_late(const struct rbp_ruby *ruby, const struct rbp_walk_record *record,
			  const struct rbp_slot *slot, uint64_t table, enum rbp_ivar ivar);
