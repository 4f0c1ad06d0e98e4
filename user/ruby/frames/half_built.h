/*
 * In some releases vm_push_frame() puts a frame on the stack before it fills it in, or the compiler makes it do so: see
 * the trait frame_push. For those few instructions the leaf is whatever call last used that place, which looks valid
 * and is wrong. To catch that, this decodes the instructions that the thread was about to run, and works out from its
 * registers whether one of them stores into the leaf.
 */
#pragma once
#include "ruby/vm/ruby.h"

/* Was the thread interrupted with the leaf's code or environment still to be written? */
bool rbp_leaf_is_half_built(const struct rbp_ruby *ruby, const struct rbp_walk_record *record);
