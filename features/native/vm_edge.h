/*
 * Where the native frames of a Ruby leaf end. Whatever called them is the interpreter loop, JIT code, or the VM's call
 * of a C method. None is found by its symbol, so a stripped Ruby gives the same stacks.
 */
#pragma once
#include "features/native/space.h"
#include "ruby/vm/ruby.h"

enum rbp_edge {
	RBP_EDGE_NONE = 1,
	RBP_EDGE_INTERPRETER,
	RBP_EDGE_METHOD_CALL,
};

/* The VM's module, with its interpreter looked for through the walk's frames if it is not known yet. May be NULL. */
const struct rbp_module *rbp_edge_learn(struct rbp_space *space, const struct rbp_ruby *ruby,
					const struct rbp_walk_record *walk);
/* For a spot of that module. `calling`: it is the end of a call that has yet to return. */
enum rbp_edge rbp_edge_at(const struct rbp_module *vm, const struct rbp_layout *layout, struct rbp_spot *spot,
			  bool calling);
