/* Works out where objects keep the instance variables of spans and mail jobs, and tells the walker as facts. */
#pragma once
#include "ruby/vm/ruby.h"
#include "walker/walker.h"

/* What a name is to a tracer: an enum rbp_ivar, or one of these. */
enum {
	RBP_NAME_DATADOG_KEY = RBP_IVAR_COUNT,
	RBP_NAME_OTEL_KEY,
	RBP_NAME_OTHER,
};

struct rbp_ivars {
	__u64 *facts; /* the walker's, borrowed */
	struct rbp_table names; /* by ID */
	uint64_t shapes; /* the VM's array of them */
	uint32_t table_searches;
	bool has_sought_shapes;
};

/* `parent` is that of the process which this one was forked from, or NULL. */
struct rbp_ivars *rbp_ivars_new(__u64 *facts, const struct rbp_ivars *parent);
void rbp_ivars_free(struct rbp_ivars **ivars);

/* These need ruby->ivars. */
uint32_t rbp_ivars_name(const struct rbp_ruby *ruby, uint64_t id);
/* The fact for an object that begins with `slot` and, should it have one, has this table of ivars. */
uint32_t rbp_ivars_locate(const struct rbp_ruby *ruby, const struct rbp_slot *slot, uint64_t table, enum rbp_ivar ivar);
/* The fact for the walker's open object. `known` is what the table has, which this brings up to date. */
uint32_t rbp_ivars_learn(const struct rbp_ruby *ruby, const struct rbp_walker *walker, enum rbp_ivar ivar,
			 uint32_t known);
/* Learns the facts that a record with RBP_CAPTURE_JOB_UNLEARNED lacked. */
void rbp_ivars_learn_job(const struct rbp_ruby *ruby, const struct rbp_walk_record *record);
