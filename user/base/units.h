/* Quantities as people type and read them. Parsers return 0, -EINVAL or -ERANGE. */
#pragma once
#include <stdint.h>

/* "30s", "250ms", "1.5m", "2h", "100us"; a bare number is seconds. Above zero and at most a year. */
int rbp_duration_parse(const char *text, uint64_t *ns);
/* "4096", "64K", "2M", "1G" (powers of 1024; "KB" and "KiB" too). */
int rbp_size_parse(const char *text, uint64_t *bytes);
/* "2", "0.5%". Above zero and at most 100. */
int rbp_percent_parse(const char *text, double *percent);
int rbp_integer_parse(const char *text, uint64_t least, uint64_t most, uint64_t *value);

/* Returned by value, so that `.text` can go straight into a printf. */
struct rbp_figure {
	char text[32];
};

struct rbp_figure rbp_count_text(uint64_t count); /* 12,345 */
struct rbp_figure rbp_duration_text(uint64_t ns); /* 1.25 s, 340 ms */
struct rbp_figure rbp_size_text(uint64_t bytes); /* 31 MB */
