/* Layout files. One that is accepted can be written, and read again as the same. */
#include "fuzz.h"
#include "ruby/layout/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RBP_CLEANUP(rbp_close) int fd = file_of(data, size, 0);
	RBP_CLEANUP(rbp_free) char *path = path_of(fd);
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	struct rbp_layout layout, again;
	struct rbp_error err;

	if (rbp_layout_load(path, &layout, &err))
		return 0;
	FILE *out = stream_to(&text);

	rbp_layout_write(&layout, out);
	fclose(out);
	REQUIRE(rbp_layout_parse(text.data, "the copy", &again, &err) == 0);
	for (const struct rbp_layout_field *field = rbp_layout_fields; field->key; field++)
		REQUIRE(!rbp_layout_has(&layout, field) ||
			*rbp_layout_value(&layout, field) == *rbp_layout_value(&again, field));
	return 0;
}
