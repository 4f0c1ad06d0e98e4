/* Bytes in memory, such as a whole file's. */
#pragma once
#include "base/util.h"

struct rbp_bytes {
	char *data; /* followed by a NUL */
	size_t size;
};

struct rbp_bytes rbp_bytes_copy(const void *data, size_t size);
/* A stream into *bytes, which are whole once it is closed. */
FILE *rbp_bytes_open(struct rbp_bytes *bytes);
void rbp_bytes_free(struct rbp_bytes *bytes);
/* The number after the first `key`, as in a file of /proc. 0 if there is none, or nothing was read. */
uint64_t rbp_bytes_number(const struct rbp_bytes *bytes, const char *key);
