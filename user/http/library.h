/*
 * libcurl and libmicrohttpd are loaded when the agent first needs them. Linked in, on Debian 12 they bring 29 shared
 * libraries to every command: `record` takes 5.8 MB more, on top of about 32, and `report` of a small file twice as
 * long. Debian also lacks some of them as static libraries, so the static rbperf could not be built.
 */
#pragma once
#include "base/log.h"

/* For a list of functions written as LIST(X): the members of a struct of pointers to them, and their names. */
#define RBP_LIBRARY_MEMBER(name) __typeof__(name) *name;
#define RBP_LIBRARY_NAME(name) #name,

/* Fills `functions`, such a struct, from `names`, which end with NULL. `package` is the Debian one, for the fix. */
int rbp_library_load(const char *file, const char *package, const char *const *names, void *functions,
		     struct rbp_error *err);
