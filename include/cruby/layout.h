/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A layout holds the facts of facts.h for one build of CRuby. The key `ec.cfp` is the member ec_cfp. */
#pragma once
#include "cruby/facts.h"
#include "cruby/fixed.h"

#define RBP_RUBY(major, minor, patch) ((major)*10000 + (minor)*100 + (patch))

#define RBP_KEY_MEMBER(reader, group, name, ...) __u32 group##_##name;
#define RBP_BOOL_MEMBER(reader, name) __u32 name;
#define RBP_ONE_OF_MEMBER(reader, name, ...) enum rbp_trait_##name name;

struct rbp_layout {
	/* Both lists end with NULL. */
	const char *const *imemo_kinds; /* enum imemo_type, without its prefix */
	const char *const *late_instructions; /* those that can allocate before they advance the pc */

	__u32 ruby; /* RBP_RUBY() of the version that it is for */
	RBP_LAYOUT_FIELDS(RBP_KEY_MEMBER)
	RBP_LAYOUT_NUMBERS(RBP_KEY_MEMBER)
	RBP_LAYOUT_TRAITS(RBP_BOOL_MEMBER, RBP_ONE_OF_MEMBER)
};

#define RBP_FOR_WALKER(...) __VA_ARGS__
#define RBP_FOR_USER(...)
#define RBP_WALKER_KEY(reader, group, name, ...) RBP_FOR_##reader(__u32 group##_##name;)
#define RBP_WALKER_TRAIT(reader, name, ...) RBP_FOR_##reader(__u8 name;)

/* The part of a layout that the walker gets. It has no version, so BPF code cannot test one. */
struct rbp_walker_layout {
	RBP_LAYOUT_FIELDS(RBP_WALKER_KEY)
	RBP_LAYOUT_NUMBERS(RBP_WALKER_KEY)
	RBP_LAYOUT_TRAITS(RBP_WALKER_TRAIT, RBP_WALKER_TRAIT)
};

#define RBP_COPY_KEY(reader, group, name, ...) RBP_FOR_##reader(part.group##_##name = layout->group##_##name;)
#define RBP_COPY_TRAIT(reader, name, ...) RBP_FOR_##reader(part.name = layout->name;)

RBP_INLINE struct rbp_walker_layout rbp_layout_for_walker(const struct rbp_layout *layout)
{
	struct rbp_walker_layout part = { 0 };

	RBP_LAYOUT_FIELDS(RBP_COPY_KEY)
	RBP_LAYOUT_NUMBERS(RBP_COPY_KEY)
	RBP_LAYOUT_TRAITS(RBP_COPY_TRAIT, RBP_COPY_TRAIT)
	return part;
}
