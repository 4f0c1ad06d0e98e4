/* The kinds of value that many settings have. A module with a kind of its own builds it from the functions below. */
#pragma once
#include "settings/setting.h"

extern const struct rbp_value_kind rbp_switch_value; /* bool */
extern const struct rbp_value_kind rbp_count_value; /* uint32_t, from the row's `least` to its `most` */
extern const struct rbp_value_kind rbp_percent_value; /* double */
extern const struct rbp_value_kind rbp_time_value; /* uint64_t nanoseconds, within the row's bounds if it has any */
extern const struct rbp_value_kind rbp_text_value; /* char *, which is owned, and NULL until it is set */

/* A kind whose member is a text, once `parser` has accepted it. The parser ends with rbp_text_parse(). */
#define RBP_TEXT_KIND(parser) \
	{ \
		.size = sizeof(char *), .parse = (parser), .print = rbp_text_print, .clear = rbp_text_clear \
	}

int rbp_text_parse(const struct rbp_given *given, void *member, struct rbp_error *err);
void rbp_text_print(const char *key, const void *member, FILE *to);
void rbp_text_clear(void *member);
void rbp_time_print(const char *key, const void *member, FILE *to);

/* What follows the number in "30s" or "1.5 MB". It is empty for a bare number. */
const char *rbp_unit_of(const char *text);
