/*
 * Different code can have one name: every file's top level, the blocks of a method, a method of two anonymous classes.
 * Where only a name and a short place are shown, this finds how much of the place tells them apart.
 */
#pragma once
#include "profile/profile.h"

struct rbp_code_name {
	const char *name, *file; /* one with no name takes no part */
	int64_t line;
	const char *tail; /* the end of `file` that no other of its name has; NULL if the name is its alone */
	bool needs_line; /* another has the same file too */
};

/* Fills in `tail` and `needs_line`. */
void rbp_name_clashes_resolve(struct rbp_code_name *items, size_t count);
/* One for each function, by id, for the caller to free. `shown` says which take part, or is NULL for all. */
struct rbp_code_name *rbp_code_names_of(const struct rbp_profile *profile, const bool *shown);
/* The tail, and the line unless that is 0: "config/boot.rb:3". The caller frees it. */
char *rbp_code_name_place(const struct rbp_code_name *item, int64_t line);

/* The last `parts` names of a path, or all of it if it has fewer. */
const char *rbp_path_tail(const char *path, size_t parts);
