/* From what the walker captured of a framework's frames to the name of an action, a job or a mail. */
#pragma once
#include "base/table.h"
#include "ruby/frames/iseq.h"

/* Which entry point the method of this name is: its index plus one, or 0. */
uint8_t rbp_entry_point_named(const char *method);
/* Does it run a controller's action? */
bool rbp_entry_point_is_action(uint8_t entry_point);
/* Has the walker look at the frames of this iseq from now on. Changes the VM's generation if that is news. */
void rbp_entry_point_set(struct rbp_ruby *ruby, uint8_t entry_point, uint64_t iseq);

/* One process's classes, empty. */
struct rbp_table rbp_endpoint_cache(void);
void rbp_endpoint_cache_clear(struct rbp_table *cache);

/*
 * `entry_points` are the two outermost on the stack, by their names. Sets *name, which the caller frees, if the stack
 * is in an action or job that has one. Returns false if the capture came too early or was read too late to tell.
 */
bool rbp_endpoint_name(struct rbp_ruby *ruby, struct rbp_table *cache, const struct rbp_walk_record *record,
		       const uint8_t entry_points[2], char **name);
/* Learns where the job of a record with RBP_CONTEXT_JOB_UNLEARNED has its arguments. */
void rbp_endpoint_learn_job(const struct rbp_ruby *ruby, const struct rbp_walk_record *record);
