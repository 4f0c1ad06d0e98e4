/* The release table: the numbers and traits of each minor version of CRuby. include/cruby/facts.h explains them. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "cruby/layout.h"

struct rbp_ruby_fact {
	const char *name; /* of a member of struct rbp_layout */
	size_t offset; /* of that member */
	uint32_t value;
	const char *file; /* the one in CRuby's source that shows it, at the row's tag */
};

/* A row has only what differs from the row before it. */
struct rbp_ruby_release {
	uint32_t version;
	const char *tag; /* in https://github.com/ruby/ruby */
	const struct rbp_ruby_fact *facts; /* ends with a NULL name */
	const char *const *imemo_kinds, *const *late_instructions; /* as in struct rbp_layout; NULL: unchanged */
};

/* The oldest first. Ends with a version of 0. */
extern const struct rbp_ruby_release rbp_ruby_releases[];

/*
 * A layout for this version that has its numbers and traits, and no fields yet. A version that has no row gets those
 * of the last row before it, or else of the first.
 */
struct rbp_layout rbp_releases_layout(uint32_t version);

/* Is it from before the first row? */
bool rbp_releases_is_too_old(uint32_t version);
