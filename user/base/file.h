/* Reads whole files. */
#pragma once
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/log.h"

/* Reads to the end. Returns -EFBIG past `limit` bytes. */
int rbp_read_all(int fd, size_t limit, struct rbp_bytes *out);
/* The path "-" is standard input. */
int rbp_file_read(const char *path, size_t limit, struct rbp_bytes *out, struct rbp_error *err);

bool rbp_is_same_file(const struct stat *a, const struct stat *b);

struct rbp_fd_path {
	char text[32];
};

/* A path to what is open as `fd`, whether that has a name or not. */
struct rbp_fd_path rbp_fd_path(int fd);
