/*
 * gzip. libdeflate does whole buffers, in about 60% of zlib's time, which saves 8% of a large report. It has no streams
 * and cannot tell a cut file from a damaged one, so zlib does those.
 */
#pragma once
#include "base/file.h"

/* A stream that compresses into `out`, which keeps any write error. Closing it ends the data and leaves `out` open. */
FILE *rbp_gzip_open(FILE *out);

/* Quickly, and not as small as can be. */
struct rbp_bytes rbp_gzip_compress(const void *data, size_t size);

bool rbp_gzip_detect(const struct rbp_bytes *bytes);
/* Returns 0, -EFBIG past `limit` bytes, -ENODATA when cut short, or -EBADMSG. */
int rbp_gzip_expand(const struct rbp_bytes *in, size_t limit, struct rbp_bytes *out);
/* The same, with the reason in words. */
int rbp_gzip_read(const struct rbp_bytes *in, const char *name, size_t limit, struct rbp_bytes *out,
		  struct rbp_error *err);
