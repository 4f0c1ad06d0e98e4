/* Counts and times calls to dependencies: databases, caches and HTTP services. docs/calls.md has the method. */
#pragma once
#include "engine/services.h"
#include "features/requests/hooks.h"
#include "features/requests/roots.h"
#include "ruby/frames/reader.h"
#include "ruby/objects/lookup.h"

/* For the whole recording. It borrows all three. */
struct rbp_all_calls *rbp_all_calls_new(struct rbp_engine *engine, struct rbp_reader *reader,
					const struct rbp_table *roots);
void rbp_all_calls_free(struct rbp_all_calls **all);

/* For one process. It borrows the lookup. `parent` is that of the process which this one was forked from, or NULL. */
struct rbp_calls *rbp_calls_new(struct rbp_all_calls *all, const struct rbp_target *target, struct rbp_lookup *lookup,
				const struct rbp_calls *parent);
void rbp_calls_free(struct rbp_calls **calls);

/* These are as the hooks of engine/feature.h. Any may change the VM's generation, and the caller tells the kernel. */

bool rbp_calls_record_is_valid(const struct rbp_record *record, size_t size);
void rbp_calls_take(struct rbp_calls *calls, const struct rbp_record *record);
void rbp_calls_observe(struct rbp_calls *calls, struct rbp_observation *observation);
void rbp_calls_wake(struct rbp_calls *calls, const struct rbp_offcpu_record *record);
void rbp_calls_poll(struct rbp_calls *calls, uint64_t now);
void rbp_calls_describe(const struct rbp_calls *calls, enum rbp_socket_view view, struct rbp_profile *to);
void rbp_calls_flush(struct rbp_calls *calls);
void rbp_calls_checkpoint(struct rbp_calls *calls);
void rbp_calls_renew(struct rbp_calls *calls, struct rbp_copier *copier);
