/* Pieces of the sentences that findings, notes and tables are made of. */
#pragma once
#include <stdarg.h>

#include "profile/requests.h"

/* Adds to the end of *sentence, which may be NULL to begin with. The caller frees it. */
void rbp_sentence_add(char **sentence, const char *format, ...) RBP_PRINTF(2, 3);
/* For functions that take a format of their own. The caller frees it. */
char *rbp_sentence_new(const char *format, va_list values) RBP_PRINTF(1, 0);
/* A name from a profile, printable and not too long for a sentence. The caller frees it. */
char *rbp_name_text(const char *name);

/* What a thread in this state is doing, such as "blocked on I/O". */
const char *rbp_state_activity(enum rbp_state state);

/* The ending of a noun that follows this count. */
static inline const char *rbp_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
