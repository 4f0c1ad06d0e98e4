/* The kinds of value in the agent's settings. Each parser stores into `field`, and names `key` in its error. */
#pragma once
#include <stdio.h>

#include "base/log.h"

typedef int rbp_value_parser(const char *key, const char *text, void *field, struct rbp_error *err);

/* Into a char *. */
rbp_value_parser rbp_parse_text, rbp_parse_url, rbp_parse_proxy, rbp_parse_listen, rbp_parse_directory;
rbp_value_parser rbp_parse_file, rbp_parse_key_file, rbp_parse_secret_file, rbp_parse_headers_file;
/* Into a uint64_t. */
rbp_value_parser rbp_parse_duration, rbp_parse_size;
/* Into a bool: whether it is on, and whether it is off. */
rbp_value_parser rbp_parse_switch, rbp_parse_switch_off;
/* Adds to a struct rbp_words. */
rbp_value_parser rbp_parse_labels;

/* Writes the lines that `parse` would read back as `field`; none for a text that is NULL, or a number that is 0. */
void rbp_value_write(rbp_value_parser *parse, const char *key, const void *field, FILE *to);
