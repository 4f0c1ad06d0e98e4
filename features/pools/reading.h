/* Reads a pool's object from user space. */
#pragma once
#include "account/observation.h"
#include "profile/pools.h"
#include "ruby/frames/reader.h"

/* What the walker needs to find its holders, and what a profile says of it. */
struct rbp_pool_facts {
	struct rbp_watched_pool watched;
	struct rbp_pool_name name;
};

/*
 * What cannot be read is left out: with a `pool` of 0, all but the library's name. `target` tells the process from the
 * others that share its cache of ivars.
 */
struct rbp_pool_facts rbp_pool_read(struct rbp_reader *reader, const struct rbp_ruby *ruby, uint64_t target,
				    enum rbp_pool_library library, uint64_t pool);
