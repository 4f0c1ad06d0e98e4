/* A place in the code, as data and as printable text. The caller frees each text. */
#pragma once
#include "profile/profile.h"

/* The texts are borrowed from the profile, and may hold control characters. */
struct rbp_place {
	const char *name, *file;
	int32_t line; /* 0: not known */
};

struct rbp_place rbp_place_of(const struct rbp_profile *profile, uint32_t location);

/* "Shop#price (shop.rb:12)". */
char *rbp_location_text(const struct rbp_profile *profile, uint32_t location);
/* "shop.rb:12", with as much of the path as `width` allows. */
char *rbp_place_text(const char *path, int64_t line, size_t width);
/* The same with no folders. */
char *rbp_shortest_place_text(const char *path, int64_t line);
