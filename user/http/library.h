/* Libraries that only the agent needs are loaded on first use: linked in, they would weigh on every other command. */
#pragma once
#include "base/log.h"

/* For a list of functions written as LIST(X): the members of a struct of pointers to them, and their names. */
#define RBP_LIBRARY_MEMBER(name) __typeof__(name) *name;
#define RBP_LIBRARY_NAME(name) #name,

/* Fills `functions`, such a struct, from `names`, which end with NULL. `package` is the Debian one, for the fix. */
int rbp_library_load(const char *file, const char *package, const char *const *names, void *functions,
		     struct rbp_error *err);
