/* The files that the paths on a command line stand for, and the time that is wanted of them. */
#pragma once
#include "base/log.h"
#include "base/time_point.h"
#include "base/vec.h"

struct rbp_input_file {
	char *path;
	bool found; /* in a directory, rather than named */
};

struct rbp_input_list {
	/* The caller sets these. Listing turns a bare duration into a time: ago for a directory, or else an offset. */
	struct rbp_time_point from, to;
	RBP_VEC(struct rbp_input_file) files;
};

/* A directory gives at least one file. Clear the list either way. */
int rbp_input_list_fill(struct rbp_input_list *list, char *const *paths, size_t count, struct rbp_error *err);
void rbp_input_list_clear(struct rbp_input_list *list);
