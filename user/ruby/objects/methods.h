/*
 * Which class has a frame's method, and under what name. A method entry does not say: after an alias or a
 * define_method its owner may be one class, and either of its two names that of a method in another.
 */
#pragma once
#include "ruby/vm/ruby.h"

/* rb_method_type_t (method.h). */
enum rbp_method_type {
	RBP_METHOD_RUBY = 0,
	RBP_METHOD_C = 1,
	RBP_METHOD_BLOCK = 4, /* made by define_method */
	RBP_METHOD_ALIAS = 6,
	RBP_METHOD_UNDEFINED = 7,
	RBP_METHOD_REFINED = 11,
};

/* rb_method_definition_t, which a method shares with its aliases and copies. */
struct rbp_definition {
	uint32_t type;
	bool has_overload; /* a second definition stands in for it when no optional argument is given */
	uint64_t code; /* by type: an iseq, a function, a Proc, or another method entry */
	uint64_t original_id;
};

struct rbp_method_name {
	uint64_t owner; /* 0 if no class is known to have the method */
	uint64_t id;
};

bool rbp_definition_read(const struct rbp_ruby *ruby, uint64_t address, struct rbp_definition *definition);
/* The iseq of a method that was written in Ruby, with def or as a block; or 0. */
uint64_t rbp_definition_iseq(const struct rbp_ruby *ruby, const struct rbp_definition *definition);

/* The name that it was defined with, if its class still has it by that name. Else that of the alias or the copy. */
struct rbp_method_name rbp_method_name(const struct rbp_ruby *ruby, const struct rbp_method_entry *method,
				       const struct rbp_definition *definition);
