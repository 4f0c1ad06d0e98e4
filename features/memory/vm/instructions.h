/*
 * Up to Ruby 3.2 a "leaf" instruction, which calls no method, advances the pc only when it is done. Any other does so
 * first. So an object is made by the instruction before the pc, or by the one at it.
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
struct rbp_instructions {
	struct rbp_table handlers;
	struct rbp_table recent; /* answers, for when the process has ended */
	bool is_needed;
};

struct rbp_instructions rbp_instructions_learn(const struct rbp_ruby *ruby);
struct rbp_instructions rbp_instructions_copy(const struct rbp_instructions *instructions);
void rbp_instructions_clear(struct rbp_instructions *instructions);

/* Where the code cannot be read, either may be making anything. */
struct rbp_makers rbp_instructions_at(struct rbp_instructions *instructions, const struct rbp_ruby *ruby,
				      const struct rbp_frame *frame);
