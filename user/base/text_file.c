/* This uses libunistring because glibc's iconv needs modules that the static build and a bare container lack. */
#include "base/text_file.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <unistr.h>

#define UTF8_BOM "\xef\xbb\xbf"
#define UTF16_LITTLE_BOM "\xff\xfe"
#define UTF16_BIG_BOM "\xfe\xff"
#define SAVE_AS_UTF8 "pass a text file, saved as UTF-8"

static bool starts_with_bom(const struct rbp_bytes *file, const char *bom)
{
	return file->size >= strlen(bom) && memcmp(file->data, bom, strlen(bom)) == 0;
}

static bool is_utf16(const struct rbp_bytes *file)
{
	return starts_with_bom(file, UTF16_LITTLE_BOM) || starts_with_bom(file, UTF16_BIG_BOM);
}

bool rbp_text_has_byte_order_mark(const struct rbp_bytes *file)
{
	return starts_with_bom(file, UTF8_BOM) || is_utf16(file);
}

static size_t line_of(const uint16_t *start, const uint16_t *at)
{
	size_t line = 1;

	while (start < at)
		line += *start++ == '\n';
	return line;
}

static int decode_utf16(const struct rbp_bytes *file, const char *name, struct rbp_bytes *text, struct rbp_error *err)
{
	bool big_endian = starts_with_bom(file, UTF16_BIG_BOM);
	size_t count = file->size / 2 - 1, size;
	/* The last unit stays 0, and becomes the text's NUL. */
	RBP_CLEANUP(rbp_free) uint16_t *units = rbp_alloc(count + 1, sizeof(*units));

	memcpy(units, file->data + sizeof(*units), count * sizeof(*units));
	for (size_t i = 0; i < count; i++)
		units[i] = big_endian ? be16toh(units[i]) : le16toh(units[i]);

	const uint16_t *fault = u16_check(units, count);
	if (fault || file->size % 2)
		return rbp_fail(err, -EILSEQ, SAVE_AS_UTF8, "%s begins as UTF-16, but line %zu has half a character",
				name, line_of(units, fault ?: units + count));
	char *data = rbp_allocated(u16_to_u8(units, count + 1, NULL, &size));

	*text = (struct rbp_bytes){ .data = data, .size = size - 1 };
	return 0;
}

int rbp_text_decode(const struct rbp_bytes *file, const char *name, struct rbp_bytes *text, struct rbp_error *err)
{
	if (is_utf16(file))
		return decode_utf16(file, name, text, err);
	size_t bom = starts_with_bom(file, UTF8_BOM) ? strlen(UTF8_BOM) : 0;

	*text = rbp_bytes_copy(file->data + bom, file->size - bom);
	return 0;
}

int rbp_text_file_read(const char *path, size_t limit, struct rbp_bytes *text, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
	int ret = rbp_file_read(path, limit, &file, err) ?: rbp_text_decode(&file, path, text, err);

	if (ret || strlen(text->data) == text->size)
		return ret;
	rbp_bytes_free(text);
	return rbp_fail(err, -EINVAL, SAVE_AS_UTF8, "%s is not text", path);
}
