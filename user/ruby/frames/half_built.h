/*
 * Up to 3.0, and later if the compiler reorders it, vm_push_frame() puts a frame on the stack before it fills it in.
 * For those few instructions the leaf is whatever call last used that place: whole, valid and wrong.
 */
#pragma once
#include "ruby/vm/ruby.h"

/* Was the thread interrupted with the leaf's code or environment still to be written? */
bool rbp_leaf_is_half_built(const struct rbp_ruby *ruby, const struct rbp_walk_record *record);
