/* What the tests of --alloc begin with: a maker, and two sites that make one class each. */
#pragma once
#include "offline/engine/maker.h"

#define OBJECTS "alloc_objects"
#define SPACE "alloc_space"
#define FEW "Object#few"
#define MANY "Object#many"
#define PAGE ((int64_t)maker.page_slots)
#define STATISTIC(key) rbp_stat_number(profile, RBP_STAT_##key)

enum {
	IN_FEW = 1,
	IN_MANY
}; /* their frames */

static struct maker maker;
static struct site many, few;
static const struct rbp_profile *profile;

static inline void prepare(void)
{
	host_reset();
	host.options.memory.alloc = true;
	maker = maker_start(puppet_start("class Small; end; class Other; end; def few = sleep; def many = few"),
			    "many");
	many = maker_site(&maker, IN_MANY, "Small.new");
	few = maker_site(&maker, IN_FEW, "Other.new");
}
