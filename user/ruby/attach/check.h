/*
 * Finds the VM in a live process, and checks the layout against it.
 *
 * A wrong layout would give wrong profiles, and patch releases move fields without notice. So no layout is taken on
 * trust. The check follows pointers that must lead back to where they began, as from the VM to its main thread and
 * back, and reads things that every Ruby has, such as the name of Object. The fields that move most often are not
 * looked up at all, but searched for.
 */
#pragma once
#include "ruby/vm/ruby.h"

/*
 * Fills in the rest of `ruby`, whose process, maps, binary and bias are set. If the layout is from a debug file and
 * fails, it tries that of `plain`, the same binary without one. Returns -EAGAIN if neither passes.
 */
int rbp_ruby_check(struct rbp_ruby *ruby, struct rbp_binary *plain, struct rbp_error *err);
