/* The names of classes and modules. */
#pragma once
#include "ruby/vm/ruby.h"

/* The class Object, which is always alive. */
uint64_t rbp_class_root(const struct rbp_ruby *ruby);
/* Learns where this VM keeps the names, from Object and its singleton class. */
bool rbp_classes_learn(struct rbp_ruby *ruby);
/* The permanent name, or NULL for an anonymous class or anything else. The caller frees it. */
char *rbp_class_name(const struct rbp_ruby *ruby, uint64_t class);
/*
 * "Owner#method", "Owner.method", or the bare method for an owner with no name, as rb_gen_method_name() has it in 3.4.
 * NULL if the owner is unreadable. The caller frees it. Sets *anonymous to the class that has yet to be named, or 0.
 */
char *rbp_class_qualify(const struct rbp_ruby *ruby, uint64_t owner, const char *method, uint64_t *anonymous);

/* An anonymous class can get a name at any time. Asking about it takes a few reads, so it is done only this often. */
#define RBP_ANONYMOUS_FOR_NS (10 * RBP_MS)

struct rbp_anonymous {
	uint64_t class; /* or 0 */
	uint64_t seen_ns; /* when it last had no name */
};

/* Has it a name by now? The class may be gone, so this is only a reason to read it with care. */
bool rbp_anonymous_is_named(const struct rbp_ruby *ruby, struct rbp_anonymous *anonymous);

/* The address of its rb_classext_t. */
uint64_t rbp_class_ext(const struct rbp_ruby *ruby, uint64_t class);
/* The rb_id_table of the class's or module's own methods, or 0. */
uint64_t rbp_class_methods(const struct rbp_ruby *ruby, uint64_t class);

/* The next in its chain of ancestors, which may stand for a module; or 0. */
uint64_t rbp_class_super(const struct rbp_ruby *ruby, uint64_t class);
/* The class itself or its first ancestor that is neither a singleton class nor a module; or 0. */
uint64_t rbp_class_real(const struct rbp_ruby *ruby, uint64_t class);
/* Has the class, or one that it inherits from, a name that passes the test? */
bool rbp_class_descends(const struct rbp_ruby *ruby, uint64_t class, bool (*test)(const char *name));
