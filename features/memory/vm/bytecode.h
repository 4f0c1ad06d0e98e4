/*
 * Which bytecode instruction made an object, so that it is put on the right line. Most instructions advance the pc
 * before they run. But in some releases a "leaf", which calls no method, does so only when it is done: see
 * late_instructions in struct rbp_layout. So the maker is the instruction before the pc, or the one at it, and the
 * object's type often tells which.
 */
#pragma once
#include "ruby/vm/ruby.h"

#define RBP_TYPE_BIT(type) (1U << (type))
#define RBP_ANY_TYPE UINT32_MAX
#define RBP_BUFFER_TYPES (RBP_TYPE_BIT(RBP_T_STRING) | RBP_TYPE_BIT(RBP_T_ARRAY) | RBP_TYPE_BIT(RBP_T_HASH))

/* The types of object that each of the two may be making. */
struct rbp_makers {
	uint32_t before, at;
};

/* One process's. Empty for a Ruby that always advances the pc first. */
struct rbp_bytecode {
	struct rbp_table handlers;
	struct rbp_table recent; /* answers, for when the process has ended */
	bool is_needed;
};

struct rbp_bytecode rbp_bytecode_learn(const struct rbp_ruby *ruby);
struct rbp_bytecode rbp_bytecode_copy(const struct rbp_bytecode *bytecode);
void rbp_bytecode_clear(struct rbp_bytecode *bytecode);

/* Where the code cannot be read, either may be making anything. */
struct rbp_makers rbp_bytecode_makers(struct rbp_bytecode *bytecode, const struct rbp_ruby *ruby,
				      const struct rbp_frame *frame);
