/* Each record is checked in a block of exactly its size, so that the sanitizers see a read past its end. */
#pragma once
#include "capture/check.h"
#include "unit/support.h"

#define MAX_FRAMES 16
#define WALKERS 4

#define WALK_BYTES(frames) (sizeof(struct rbp_walk_record) + (frames) * sizeof(struct rbp_frame))
#define CHANGE_BYTES(command) (offsetof(struct rbp_change_record, command_bytes) + 8 + (command))
#define FIELD(type, member) \
	{ \
		offsetof(struct type, member), sizeof(((struct type *)0)->member) \
	}

/* A record that is all zeros but for its kind and one field. */
struct example {
	const char *title;
	uint32_t kind;
	size_t size;
	struct {
		size_t offset, size;
	} field;
	uint64_t value;
};

/* With the checks of every feature. */
struct rbp_checker new_checker(void);
void expect_verdict(struct example example, bool good);
/* Each passes, and fails at any other size. */
void expect_only_their_sizes(const struct example *examples, size_t count);
/* Each passes, and fails with any greater value. */
void expect_at_their_limits(const struct example *limits, size_t count);
