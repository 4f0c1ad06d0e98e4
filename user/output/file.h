/*
 * An output that replaces its path only once it is whole. Until then it has no name, so a kill leaves nothing behind.
 * Devices and pipes are written in place, and the path "-" is standard output. A new file is private to its owner.
 */
#pragma once
#include "base/log.h"

/* What becomes of the file that has the output's name. */
enum rbp_previous_file {
	RBP_PREVIOUS_REPLACED,
	RBP_PREVIOUS_KEPT, /* with RBP_OLD_SUFFIX */
	RBP_PREVIOUS_NONE, /* there must not be one */
};

struct rbp_output {
	FILE *stream;
	const char *path; /* borrowed */
	int directory; /* -1 when writing in place */
	char *name, *temporary; /* in that directory */
	enum rbp_previous_file previous;
};

/* Added to the name of a file that is kept. */
#define RBP_OLD_SUFFIX ".old"

#define RBP_OUTPUT_INIT ((struct rbp_output){ .directory = -1 })

/* The descriptor that a path such as "-" or /dev/stderr stands for, or -1. */
int rbp_output_descriptor(const char *path);
int rbp_output_open(struct rbp_output *output, const char *path, struct rbp_error *err);
/* For a file that replaces nothing and follows no link: committing it gives -EEXIST if the name is taken. */
int rbp_output_create(struct rbp_output *output, const char *path, struct rbp_error *err);
/* Fills err from errno, as a failure to write to the output. */
int rbp_output_failure(const struct rbp_output *output, struct rbp_error *err);
/* Syncs the file and gives it its name. Reports any earlier failure to write to the stream, too. */
int rbp_output_commit(struct rbp_output *output, struct rbp_error *err);
/* The last step of that: gives the file its name, without waiting for the disk. */
int rbp_output_link(struct rbp_output *output, struct rbp_error *err);
/* Discards what was not committed. */
void rbp_output_close(struct rbp_output *output);
