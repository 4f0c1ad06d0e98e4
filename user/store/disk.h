/* What the spool and the directory output both do to files. An int is a negative errno on failure. */
#pragma once
#include <sys/stat.h>

#include "base/file.h"

/*
 * Returns a descriptor. Makes the directory and its parents if need be, private to their owner. If `shared`, the owner
 * is the user who ran sudo.
 */
int rbp_disk_open_directory(const char *path, bool shared);
/* Whether `path` names what is open as `fd`, which may be -1. */
bool rbp_disk_is(int fd, const char *path);
bool rbp_disk_is_full(int code);
/*
 * Writes a private file, which appears, or replaces its namesake, only once it is whole. With `durable` it is synced,
 * and the directory's owner's. One thread at a time can write to a directory.
 */
int rbp_disk_write(int directory, const char *name, const struct rbp_bytes *bytes, bool durable);
/* Follows no link, and takes no more than a profile can have. */
int rbp_disk_read(int directory, const char *name, struct rbp_bytes *bytes);
/* Calls `visit` for each regular file, in the order of their names. */
int rbp_disk_list(int directory, void (*visit)(void *context, const char *name, const struct stat *status),
		  void *context);
