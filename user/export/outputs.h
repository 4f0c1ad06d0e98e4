/* The agent's running outputs, each a spool and a sender, and how a reload replaces them. Not thread-safe. */
#pragma once
#include "export/sender.h"

struct rbp_running_output {
	const struct rbp_output_options *options;
	struct rbp_spool *spool;
	struct rbp_sender *sender;
	uint64_t spool_max_bytes;
	bool borrows_spool; /* from its namesake before or after a reload, which is to free it */
};

/* A zeroed one is empty. */
struct rbp_outputs {
	struct rbp_running_output *items;
	size_t count, capacity;
};

/*
 * Does all of a reload that can fail, and leaves `current` running. An output whose name and spool stay the same
 * shares that spool. The caller clears `next`, also on failure.
 */
int rbp_outputs_prepare(const struct rbp_outputs *current, const struct rbp_backend_options *options,
			struct rbp_outputs *next, struct rbp_error *err);
/* Stops `current`, hands what it has not sent to `next`, and starts that. The two lists then change places. */
void rbp_outputs_swap(struct rbp_outputs *current, struct rbp_outputs *next);
/* With `drain`, as at an exit, they first get some seconds to send what they hold. */
void rbp_outputs_stop(struct rbp_outputs *outputs, bool drain);
/* They must have been stopped, or never started. */
void rbp_outputs_clear(struct rbp_outputs *outputs);
