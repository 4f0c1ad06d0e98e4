/* Ruby's version numbers, which are as RBP_RUBY() makes them. They pick a layout, and are shown; nothing else. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct rbp_version_text {
	char text[16];
};

/* From "3.1.2"; or 0. */
uint32_t rbp_version_parse(const char *text);
/* As "3.1.2", and as "3.1". */
struct rbp_version_text rbp_version_text(uint32_t version);
struct rbp_version_text rbp_version_minor_text(uint32_t version);

/* Do they differ at most in their patch release? */
bool rbp_version_same_minor(uint32_t a, uint32_t b);
/* Is `patch` of the same minor version as `base`, and no older? */
bool rbp_version_is_patch_of(uint32_t patch, uint32_t base);
