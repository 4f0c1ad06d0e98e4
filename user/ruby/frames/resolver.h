/*
 * Turns walked frames into a profile's stack.
 *
 * A frame is a pair of addresses, and addresses are reused. An object that was on a stack cannot be freed before the
 * next collection has finished marking, or the next major one if it is old. So a name holds for one such epoch. In a
 * later one it holds again only if the identity that the walker captured still matches. Anything else is [unknown].
 */
#pragma once
#include "profile/copy.h"
#include "ruby/vm/ruby.h"

struct rbp_resolver_counts {
	uint64_t frames, truncated_stacks, failed_walks;
	uint64_t half_built; /* leaves that a tick caught being pushed; their time goes to the caller */
	uint64_t unreadable; /* unknown frames: the memory could not be read, or made no sense */
	uint64_t collected; /* unknown frames: a collection came between the sample and its reading */
	uint64_t gone; /* unknown frames: the process ended or ran another program first */
};

/* A frame whose code some feature has tagged as being of interest to it. */
struct rbp_tagged_frame {
	uint64_t iseq;
	uint32_t name; /* a string of the profile */
	uint8_t tags[RBP_FEATURE_COUNT];
	bool follows_cut; /* frames nearer the root were left out */
};

struct rbp_code;

/* Shared by all processes. */
struct rbp_resolver {
	struct rbp_profile *profile; /* borrowed */
	__u64 *known; /* the walker's filter, borrowed; or NULL */
	uint32_t known_count;
	struct rbp_pool line_tables;
	struct rbp_table last_stacks; /* the last stack of each walker */
	struct rbp_resolver_counts counts;

	/* If not NULL, it is asked once whenever code is named. The tags are zero at first. */
	void (*tag)(void *context, const struct rbp_code *code, uint8_t tags[RBP_FEATURE_COUNT]);
	void *tag_context;
	const struct rbp_tagged_frame *tagged; /* those of the latest stack, the outermost first */
	size_t tagged_count;
};

void rbp_resolver_free(struct rbp_resolver *resolver);

/* One process's names, empty. A forked child starts with rbp_table_copy() of its parent's. */
struct rbp_table rbp_resolver_cache(void);

/* Moves to the copier's new profile, with these processes' names and nothing else. */
void rbp_resolver_renew(struct rbp_resolver *resolver, struct rbp_table *const *caches, size_t count,
			struct rbp_copier *copier);

/* Never 0: a walk without frames gives a bracketed frame that says why. *whole says that no frame is unknown. */
uint32_t rbp_resolve(struct rbp_resolver *resolver, struct rbp_ruby *ruby, struct rbp_table *cache,
		     const struct rbp_walk_record *record, bool *whole);
