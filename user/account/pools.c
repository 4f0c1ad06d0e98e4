#include "account/pools.h"

uint16_t rbp_pool_number(struct rbp_account *account, const struct rbp_pool_name *name)
{
	struct rbp_table *pools = &account->connection_pools;

	if (!*name->text || (pools->count == MAX_CONNECTION_POOLS && !rbp_table_find(pools, name)))
		return 0;
	return rbp_table_index(pools, rbp_table_get(pools, name, NULL)) + 1;
}

void rbp_pool_labels(const struct rbp_account *account, uint16_t number, struct rbp_profile *to,
		     struct rbp_labels *labels)
{
	const struct connection_pool *pool = rbp_pool_numbered(account, number);

	rbp_label_add_text(to, labels, RBP_LABEL_POOL, pool->name.text);
	if (pool->name.size)
		rbp_label_add_number(to, labels, RBP_LABEL_POOL_SIZE, pool->name.size);
	if (pool->most_waiters)
		rbp_label_add_number(to, labels, RBP_LABEL_POOL_WAITERS, pool->most_waiters);
}

bool rbp_account_awaits_pool(const struct rbp_account *account, uint64_t pool)
{
	RBP_TABLE_EACH(struct thread_entry, entry, &account->threads) {
		const struct open_offcpu *open = &entry->thread->open;

		if (open->offcpu.start_ns && open->place.pool && open->awaited == pool)
			return true;
	}
	return false;
}
