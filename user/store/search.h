/* Finds the profiles under a directory that the user names, such as one that agents write to. */
#pragma once
#include <sys/stat.h>

#include "base/log.h"

typedef void rbp_store_visitor(void *context, const char *path, const struct stat *status);

/*
 * Visits each period, piece of one and partial recording, at any depth and in the order of their names. It follows
 * links, and leaves out spools and hidden files. Fails with -ENOENT if there is none.
 */
int rbp_store_search(const char *directory, rbp_store_visitor *visit, void *context, struct rbp_error *err);
/* Whether that file is a piece. One that has vanished is no loss: its finished period has replaced it. */
bool rbp_store_is_piece(const char *path);
