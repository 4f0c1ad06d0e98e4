/* A table of settings as one section of a config file. */
#pragma once
#include "settings/setting.h"

/* Returns -ENOENT, and leaves err alone, if the table has no such key. */
int rbp_key_set(const struct rbp_settings *settings, void *values, const char *key, const char *text,
		struct rbp_error *err);
/* Whether the section may have it more than once. */
bool rbp_key_repeats(const struct rbp_settings *settings, const char *key);
/* For a table's check: whether the command or section has a switch with this key, and it is on. */
bool rbp_key_is_on(const struct rbp_cross_check *check, const char *key);

/* "period, host, environment". The caller frees it. */
char *rbp_keys_text(const struct rbp_settings *settings);
/* As `key = value` lines. */
void rbp_keys_print(const struct rbp_settings *settings, const void *values, FILE *to);
