/*
 * Shapes, in a Ruby that has them. An object's shape stands for the ivars that it has. A shape adds one ivar to its
 * parent, so the place of an ivar is found by going from the object's shape towards the root.
 */
#pragma once
#include "ruby/vm/ruby.h"

/* rb_shape_t (shape.h). */
struct rbp_shape {
	uint64_t name; /* the ID of the ivar that it adds */
	uint32_t next_index; /* one more than that ivar's index */
	uint32_t parent;
	bool is_ivar;
	bool too_complex; /* the object has its ivars in a table instead */
};

/* On the way from an object's shape to the root. */
struct rbp_shape_cursor {
	uint64_t list;
	uint32_t index, depth;
	struct rbp_shape shape; /* the latest; before the first, only `too_complex` means anything */
	bool failed; /* it stopped at one that could not be read */
};

/* `list` is the VM's array of shapes, or 0 if that is not known. `flags` are the object's. */
struct rbp_shape_cursor rbp_shapes_begin(const struct rbp_ruby *ruby, uint64_t list, uint64_t flags);
/* Reads the next shape. Returns false after the root, or after a failure. */
bool rbp_shapes_next(const struct rbp_ruby *ruby, struct rbp_shape_cursor *cursor);

/* Looks through the VM's global variables for its array of shapes. Returns that, or 0. */
uint64_t rbp_shapes_find(const struct rbp_ruby *ruby);
