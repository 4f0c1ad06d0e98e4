/* Follows each request while it runs: gives its samples their endpoint, and adds them to its story. */
#pragma once
#include "features/requests/state.h"

void rbp_running_init(struct requests_target *own);
/* `is_marked`: the stack has a marker's frame. */
void rbp_running_observe(struct requests_target *own, struct rbp_observation *observation, bool is_marked);
void rbp_running_name(struct requests_target *own, const struct rbp_name_record *record);
void rbp_running_wait(struct requests_target *own, const struct rbp_wait_record *record);
void rbp_running_wake(struct requests_target *own, const struct rbp_offcpu_record *record);
void rbp_running_end(struct requests_target *own, const struct rbp_end_record *record);
void rbp_running_poll(struct requests_target *own, uint64_t now);
/* Before kept requests are written: the holders in them that are still running get their names so far. */
void rbp_running_name_holders(struct requests_target *own);
/* At the end of a period: counts the calls so far of those that have a name. */
void rbp_running_count_calls(struct requests_target *own);
void rbp_running_renew(struct requests_target *own, struct rbp_copier *copier);
void rbp_running_clear(struct requests_target *own);
