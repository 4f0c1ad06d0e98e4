/* Makes untrusted bytes safe to store and to show. The caller frees each result. */
#pragma once
#include "base/util.h"

/* Valid UTF-8: NUL and each byte that is not part of a well-formed character become \xNN. */
char *rbp_text_utf8(const char *bytes, size_t length);
/* As above, and control characters (C0, C1, DEL, bidirectional overrides) become \n, \t or \xNN. */
char *rbp_text_printable(const char *text);
/* Printable, and at most `width` columns wide: the middle gives way to "...". */
char *rbp_text_fit(const char *text, size_t width);
/* The length of the longest start of valid UTF-8 that is at most `most` bytes and ends between characters. */
size_t rbp_whole_characters(const char *text, size_t most);
/* The columns that it takes on a terminal, whatever the locale: two for a wide character, none for a combining one. */
size_t rbp_text_width(const char *text);
