/* With --heap: what is known of each object that the kernel tracks in one process. */
#pragma once
#include "features/memory/abi/tracker.h"
#include "features/memory/account/allocation.h"
#include "profile/copy.h"
#include "ruby/vm/ruby.h"

struct survivors {
	struct rbp_table objects;
	uint64_t room_bytes; /* the most that its objects could have, when sizes were last read; or 0 */
	uint32_t round, turn; /* of updates; the place in the tracker whose size is next to be read again */
};

struct survivors rbp_survivors_new(void);
void rbp_survivors_add(struct survivors *survivors, const struct rbp_allocation *allocation);
void rbp_survivors_reweigh(struct survivors *survivors, uint64_t id, double weight);
/* Forgets the objects that the tracker no longer has. */
void rbp_survivors_update(struct survivors *survivors, const struct rbp_tracker *tracker);
/* Reads the size of each new survivor, and of `again` others, which may have grown. */
void rbp_survivors_measure(struct survivors *survivors, const struct rbp_tracker *tracker, const struct rbp_ruby *ruby,
			   uint32_t again);
/* Gives new objects what a fork or a period's end leaves behind: their labels, and the scale of their group. */
void rbp_survivors_fix_labels(struct survivors *survivors, struct rbp_account *account,
			      const struct rbp_allocated *allocated, struct rbp_profile *profile);
/* Forgets the objects that were sampled up to this time. */
void rbp_survivors_forget(struct survivors *survivors, uint64_t last_id);
/* After that. The sample types are `type` and the next. */
void rbp_survivors_write(const struct survivors *survivors, const struct rbp_tracker *tracker, int pid, uint32_t type,
			 const struct rbp_accounting *accounting);
void rbp_survivors_renew(struct survivors *survivors, struct rbp_copier *copier);
