#include "account/ended.h"

#include <ctype.h>
#include <string.h>

#include "account/scale.h"
#include "account/thread_labels.h"
#include "account/threads.h"

/* Ended threads wait for the collector's final figures, up to this many. */
#define MAX_UNSCALED 512
#define BRIEF_TICKS 4
#define LASTING_NS RBP_SECOND
/* In one period: brief threads are pooled if there are more than this; and all threads after so many were kept. */
#define FEW_BRIEF 32
#define MAX_KEPT 1024
#define MAX_POOLS 64
#define MAX_POOLED_NAMES 256

/* Ruby gives a kernel thread the start of its name, which is all that is known of one that was never seen. */
struct pool {
	struct pool_key {
		char comm[16]; /* without digits */
	} key;
	struct thread *sum; /* NULL until it has a thread */
	struct rbp_table names; /* struct name_share */
};

void rbp_ended_init(struct rbp_account *account)
{
	account->pools = RBP_TABLE(struct pool, key);
}

static struct pool *pool_of(struct rbp_account *account, const struct thread *thread)
{
	struct pool_key key = { 0 };
	bool added;

	for (size_t from = 0, to = 0; from + 1 < sizeof(key.comm) && thread->totals.comm[from]; from++)
		if (!isdigit((unsigned char)thread->totals.comm[from]))
			key.comm[to++] = thread->totals.comm[from];
	if (account->pools.count >= MAX_POOLS && !rbp_table_find(&account->pools, &key))
		key = (struct pool_key){ 0 };
	struct pool *pool = rbp_table_get(&account->pools, &key, &added);

	if (added)
		pool->names = RBP_TABLE(struct name_share, thread_label);
	return pool;
}

static uint64_t lifetime_ns(const struct rbp_thread *totals)
{
	uint64_t sum = 0;

	for (int group = 0; group < RBP_GROUPS; group++)
		sum += totals->wall_ns[group];
	return sum;
}

/* One that the recording's end cut off has not ended. */
static bool has_exited(const struct rbp_account *account, const struct thread *thread)
{
	return (thread->totals.flags & RBP_THREAD_ENDED) && (int)thread->tid != account->pid;
}

/* Which threads are brief must not depend on whether a tick met them. */
static bool is_brief(const struct rbp_account *account, const struct thread *thread)
{
	const struct thread_label *thread_label = rbp_table_at(&account->thread_labels, thread->thread_label);

	return has_exited(account, thread) &&
	       rbp_excess(thread->totals.cpu_ns, thread->totals.cpu_base_ns) <
		       BRIEF_TICKS * account->accounting->tick_ns &&
	       !(thread_label->named && lifetime_ns(&thread->totals) >= LASTING_NS);
}

/* A thread can be gone before its name is read. */
static bool has_name(const struct rbp_account *account, uint32_t thread_label)
{
	return ((const struct thread_label *)rbp_table_at(&account->thread_labels, thread_label))->name;
}

/* Ruby calls the kernel thread after its block's file and line, cut short with a star, until it has a Thread#name. */
static bool was_named_unseen(const struct rbp_account *account, const struct thread *thread)
{
	const struct thread_label *thread_label = rbp_table_at(&account->thread_labels, thread->thread_label);
	const char *block = rbp_profile_text(account->accounting->profile, thread_label->name),
		   *slash = strrchr(block, '/');
	const char *comm = thread->totals.comm;

	return !thread_label->named && *block != '(' && !thread->is_reused &&
	       strncmp(slash ? slash + 1 : block, comm, RBP_MIN(strcspn(comm, "*"), sizeof(thread->totals.comm) - 1)) !=
		       0;
}

static uint32_t pooled_thread_label(struct rbp_account *account, struct pool *pool, uint32_t thread_label)
{
	if (!has_name(account, thread_label))
		return THREAD_LABEL_NATIVE;
	uint32_t shared = rbp_thread_label_shared(account, thread_label);

	if (pool->names.count >= MAX_POOLED_NAMES && !rbp_table_find(&pool->names, &shared))
		return rbp_thread_label_others(account);
	return shared;
}

static void note_name(struct rbp_account *account, const struct thread *thread)
{
	if (!has_exited(account, thread) || !has_name(account, thread->thread_label) || thread->is_reused ||
	    was_named_unseen(account, thread))
		return;
	struct pool *pool = pool_of(account, thread);
	uint32_t thread_label = pooled_thread_label(account, pool, thread->thread_label);

	((struct name_share *)rbp_table_get(&pool->names, &thread_label, NULL))->weight +=
		(double)lifetime_ns(&thread->totals) + 1;
}

static void add_totals(struct rbp_thread *sum, const struct rbp_thread *totals)
{
	sum->cpu_ns += rbp_excess(totals->cpu_ns, totals->cpu_base_ns);
	sum->early_ticks_ns += totals->early_ticks_ns;
	sum->lost_ticks += totals->lost_ticks;
	for (int group = 0; group < RBP_GROUPS; group++) {
		sum->wall_ns[group] += totals->wall_ns[group];
		sum->lost_ns[group] += totals->lost_ns[group];
	}
	for (int i = 0; i < RBP_WAIT_BUCKETS; i++)
		sum->gvl_waits[i] += totals->gvl_waits[i];
}

static void add_to_pool(struct rbp_account *account, struct pool *pool, const struct thread *thread)
{
	if (!pool->sum) {
		pool->sum = rbp_alloc(1, sizeof(*pool->sum));
		pool->sum->is_timer = thread->is_timer;
		memcpy(pool->sum->totals.comm, thread->totals.comm, sizeof(thread->totals.comm));
	}
	struct thread *sum = pool->sum;
	bool is_nameless = pool->names.count && was_named_unseen(account, thread);

	for (struct row_cursor at = { .rows = &thread->rows }; rbp_rows_next(&at);) {
		struct row row = at.row;
		uint32_t *own = row_own_thread_label(&row.key);

		*own = *own || thread->is_reused ? *own : thread->thread_label;
		/* A sample with a time of its own belongs in its thread's lane. */
		if (*own && !row.key.time_ns)
			*own = is_nameless ? THREAD_LABEL_NATIVE : pooled_thread_label(account, pool, *own);
		rbp_rows_move(&sum->rows, account->accounting, &row);
	}
	add_totals(&sum->totals, &thread->totals);
	for (int group = 0; group < RBP_GROUPS; group++)
		sum->recovered_ns[group] += thread->recovered_ns[group];
	sum->end_wall_ns = RBP_MAX(sum->end_wall_ns, thread->end_wall_ns);
	sum->is_reused |= thread->is_reused;
	sum->thread_label = sum->is_reused ? RBP_MAX(sum->thread_label, thread->thread_label) : THREAD_LABEL_NATIVE;
	account->summary.pooled_threads++;
}

static void scale_waiting(struct rbp_account *account)
{
	RBP_VEC_EACH(thread, &account->ended) {
		account->brief_threads += is_brief(account, *thread);
		note_name(account, *thread);
	}
	RBP_VEC_EACH(ended, &account->ended) {
		struct thread *thread = *ended;
		struct pool *pool = has_exited(account, thread) ? pool_of(account, thread) : NULL;

		if (pool && ((is_brief(account, thread) && account->brief_threads > FEW_BRIEF) ||
			     account->kept_threads++ >= MAX_KEPT))
			add_to_pool(account, pool, thread);
		else
			rbp_scale_thread(account, thread, pool && !thread->thread_label ? &pool->names : NULL);
		rbp_account_free_thread(thread);
	}
	account->ended.count = 0;
}

void rbp_ended_add(struct rbp_account *account, struct thread *thread)
{
	RBP_VEC_PUSH(&account->ended, thread);
	if (account->ended.count >= MAX_UNSCALED)
		scale_waiting(account);
}

void rbp_ended_flush(struct rbp_account *account)
{
	scale_waiting(account);
	RBP_TABLE_EACH(struct pool, pool, &account->pools)
		if (pool->sum)
			rbp_scale_thread(account, pool->sum, &pool->names);
	rbp_ended_clear(account);
}

void rbp_ended_clear(struct rbp_account *account)
{
	RBP_VEC_EACH(thread, &account->ended)
		rbp_account_free_thread(*thread);
	RBP_TABLE_EACH(struct pool, pool, &account->pools) {
		if (pool->sum)
			rbp_account_free_thread(pool->sum);
		rbp_table_clear(&pool->names);
	}
	RBP_VEC_FREE(&account->ended);
	rbp_table_clear(&account->pools);
	account->brief_threads = account->kept_threads = 0;
}
