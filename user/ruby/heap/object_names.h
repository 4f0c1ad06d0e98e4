/* What to call an object: the values of the labels `vm_type` and `allocation_class`. */
#pragma once
#include "ruby/vm/ruby.h"

/* "T_STRING", or "T_NONE" for a free slot or a type that Ruby does not have. */
const char *rbp_type_name(uint64_t flags);

/* Does an object with these flags have a class that tells more than its type? It may still be hidden, and have none. */
bool rbp_type_has_class(uint64_t flags);

/* Where a class has its superclass, or 0 if Object's ancestors are nowhere to be found. */
uint32_t rbp_class_super_offset(const struct rbp_ruby *ruby);

/*
 * The name of the class of an object with these first two words. A singleton or anonymous class gives way to its
 * nearest named superclass, a hidden object gets its type's core class, and the VM's own are "(VM Internal, ...)".
 * NULL if `klass` is no class. The caller frees it.
 */
char *rbp_object_class_name(const struct rbp_ruby *ruby, uint64_t flags, uint64_t klass);
