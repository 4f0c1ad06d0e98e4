/* The connection pools that an account's threads have waited for. A row has a pool's number, which is 0 for none. */
#pragma once
#include "account/state.h"

#define MAX_CONNECTION_POOLS 32

struct connection_pool {
	struct rbp_pool_name name;
	uint32_t most_waiters; /* at once, in this period */
};

/* 0 if the name is empty, or there is no room for it. */
uint16_t rbp_pool_number(struct rbp_account *account, const struct rbp_pool_name *name);
void rbp_pool_labels(const struct rbp_account *account, uint16_t number, struct rbp_profile *to,
		     struct rbp_labels *labels);

static inline struct connection_pool *rbp_pool_numbered(const struct rbp_account *account, uint16_t number)
{
	return rbp_table_at(&account->connection_pools, number - 1);
}
