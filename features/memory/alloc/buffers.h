/* The probes that sample one process's buffers: see features/memory/abi/buffers.h. */
#pragma once
#include "features/memory/probes/pacing.h"
#include "features/memory/vm/glibc.h"
#include "features/memory/vm/mallocs.h"
#include "ruby/vm/ruby.h"

struct rbp_buffer_pacing {
	struct rbp_sites sites; /* none if it is not wanted */
	struct rbp_paced_probe *probe;
	struct rbp_pacing pacing;
	struct rbp_pace pace;
	uint64_t paced_hits; /* the scaled ones, as of the last pacing */
};

struct rbp_buffers {
	uint64_t target;
	struct rbp_buffer_settings settings;
	uint64_t glibc_address; /* in the process, if some sites are there */
	struct rbp_buffer_pacing probes[RBP_BUFFER_PROBES];
	struct rbp_buffer_totals totals[RBP_BUFFER_PROBES];
	uint64_t crowded_ns; /* since when medium buffers are left to the samples of objects; or 0 */
	bool had_windows; /* for large buffers, in this period */
};

/* What was found in each file that has been searched. */
struct rbp_table rbp_buffer_files_new(void);

/* Returns -ENOTSUP if the process has no place for the probes. */
int rbp_buffers_learn(struct rbp_buffers *buffers, uint64_t target, const struct rbp_ruby *ruby,
		      struct rbp_table *files, struct rbp_error *err);
struct rbp_buffers rbp_buffers_fork(const struct rbp_buffers *parent, uint64_t target);

/* `limit` is the cost allowed for all the probes together. */
void rbp_buffers_start(struct rbp_buffers *buffers, const struct rbp_capture *capture, struct rbp_pacer *pacer,
		       const struct rbp_ruby *ruby, uint32_t family, double limit);
void rbp_buffers_wait(struct rbp_buffers *buffers, struct rbp_pacer *pacer);
/* After the totals were read. Returns 0, or the positive errno with which a probe has failed for good. */
int rbp_buffers_steer(struct rbp_buffers *buffers, const struct rbp_capture *capture, struct rbp_pacer *pacer,
		      uint64_t now, double limit);
void rbp_buffers_release(struct rbp_buffers *buffers, struct rbp_pacer *pacer);

/* The size from which buffers were left to these probes at that time. */
uint32_t rbp_buffers_small_limit(const struct rbp_buffers *buffers, uint64_t time_ns);
