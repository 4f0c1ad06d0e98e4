/*
 * Text as editors and Windows shells save it. A byte order mark says that it is UTF-8, or UTF-16 in either byte order.
 * Nothing is guessed: without a mark, and after that of UTF-8, the bytes stay as they are. So do line ends.
 */
#pragma once
#include "base/file.h"

bool rbp_text_has_byte_order_mark(const struct rbp_bytes *file);
/* Gives a copy in UTF-8, without the mark. Malformed UTF-16 is an error that has `name` and the line. */
int rbp_text_decode(const struct rbp_bytes *file, const char *name, struct rbp_bytes *text, struct rbp_error *err);
/* Reads and decodes a file. The result is one C string: a NUL in the text is an error. No error quotes the file. */
int rbp_text_file_read(const char *path, size_t limit, struct rbp_bytes *text, struct rbp_error *err);
