/* The stacks that the kernel has told of, by their hashes. */
#pragma once
#include "features/requests/calls/state.h"

void rbp_site_take(struct rbp_calls *calls, const struct rbp_observation *observation);
/* NULL for one that is not known. */
const struct site *rbp_site_find(struct rbp_calls *calls, uint64_t id);
/* Has the kernel tell of every site and peer again, if any has been missed or forgotten. */
void rbp_sites_recover(struct rbp_calls *calls);
void rbp_site_renew(struct site *site, struct rbp_copier *copier);
void rbp_sites_renew(struct rbp_calls *calls, struct rbp_copier *copier);
void rbp_sites_clear(struct rbp_calls *calls);
