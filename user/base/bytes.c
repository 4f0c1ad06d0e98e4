#include "base/bytes.h"

#include <stdlib.h>
#include <string.h>

struct rbp_bytes rbp_bytes_copy(const void *data, size_t size)
{
	return (struct rbp_bytes){ .data = memcpy(rbp_alloc(size + 1, 1), data, size), .size = size };
}

FILE *rbp_bytes_open(struct rbp_bytes *bytes)
{
	return rbp_allocated(open_memstream(&bytes->data, &bytes->size));
}

void rbp_bytes_free(struct rbp_bytes *bytes)
{
	rbp_free(&bytes->data);
	bytes->size = 0;
}

uint64_t rbp_bytes_number(const struct rbp_bytes *bytes, const char *key)
{
	const char *found = bytes->data ? strstr(bytes->data, key) : NULL;

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}
