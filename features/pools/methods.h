/* The methods of the libraries' pools that the walker looks for. Their `self` says which pool a thread uses. */
#pragma once
#include "profile/pools.h"
#include "ruby/frames/iseq.h"
#include "ruby/frames/resolver.h"

/* The feature's tag for this code, or 0. */
uint8_t rbp_pool_method_tag(const struct rbp_code *code);
/* Has the walker look for those of a stack's frames from now on. Returns whether any of them is new to it. */
bool rbp_pool_methods_take(struct rbp_ruby *ruby, const struct rbp_tagged_frame *tagged, size_t count);
/* The library of the innermost frame that asks for a connection; or RBP_NO_POOL. */
enum rbp_pool_library rbp_pool_methods_asked(const struct rbp_tagged_frame *tagged, size_t count);
