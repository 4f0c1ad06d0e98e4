#include "format/gzip.h"

#include <errno.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16)

struct compressor {
	z_stream stream;
	FILE *out;
};

static void pump(struct compressor *compressor, const char *data, size_t size, int flush)
{
	unsigned char chunk[16384];

	compressor->stream.next_in = (const unsigned char *)data;
	compressor->stream.avail_in = size;
	do {
		compressor->stream.next_out = chunk;
		compressor->stream.avail_out = sizeof(chunk);
		deflate(&compressor->stream, flush);
		fwrite(chunk, 1, sizeof(chunk) - compressor->stream.avail_out, compressor->out);
	} while (!compressor->stream.avail_out);
}

static ssize_t on_write(void *compressor, const char *data, size_t size)
{
	pump(compressor, data, size, Z_NO_FLUSH);
	return (ssize_t)size;
}

static int on_close(void *cookie)
{
	struct compressor *compressor = cookie;

	pump(compressor, NULL, 0, Z_FINISH);
	deflateEnd(&compressor->stream);
	free(compressor);
	return 0;
}

static void *allocate(void *unused, unsigned int count, unsigned int size)
{
	(void)unused;
	return rbp_alloc(count, size);
}

FILE *rbp_gzip_open(FILE *out)
{
	struct compressor *compressor = rbp_alloc(1, sizeof(*compressor));

	compressor->out = out;
	compressor->stream.zalloc = allocate;
	deflateInit2(&compressor->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY);
	return rbp_allocated(
		fopencookie(compressor, "w", (cookie_io_functions_t){ .write = on_write, .close = on_close }));
}

bool rbp_gzip_detect(const struct rbp_bytes *bytes)
{
	return bytes->size >= 2 && bytes->data[0] == '\x1f' && bytes->data[1] == '\x8b';
}

int rbp_gzip_expand(const struct rbp_bytes *in, size_t limit, struct rbp_bytes *out)
{
	z_stream stream = { .next_in = (const unsigned char *)in->data, .avail_in = in->size, .zalloc = allocate };
	RBP_CLEANUP(rbp_free) char *data = NULL;
	size_t size = 0;
	int status = inflateInit2(&stream, GZIP_WINDOW);

	while (status == Z_OK && size <= limit) {
		size_t capacity = RBP_MIN(2 * size + in->size, limit + 1);

		data = rbp_realloc(data, capacity + 1, 1);
		stream.next_out = (unsigned char *)data + size;
		stream.avail_out = capacity - size;
		status = inflate(&stream, Z_NO_FLUSH);
		size = capacity - stream.avail_out;
	}
	inflateEnd(&stream);
	if (size > limit)
		return -EFBIG;
	/* Bytes after the end would be a second profile, which must not vanish in silence. */
	if (status != Z_STREAM_END || stream.avail_in || !data)
		return status == Z_BUF_ERROR ? -ENODATA : -EBADMSG;
	data[size] = 0;
	*out = (struct rbp_bytes){ RBP_TAKE(data), size };
	return 0;
}
