#include "snapshot/blockers.h"

#include <string.h>

#include "ruby/vm/threads.h"

#define MAX_CLAIMS 1000000

struct claim {
	uint64_t address; /* of a Mutex, or of a joining thread */
	uint32_t number, count; /* the thread that had it, and how many did */
};

struct rbp_claims rbp_claims_new(void)
{
	return (struct rbp_claims){ .mutexes = RBP_TABLE(struct claim, address),
				    .joiners = RBP_TABLE(struct claim, address),
				    .room = MAX_CLAIMS };
}

void rbp_claims_free(struct rbp_claims *claims)
{
	rbp_table_clear(&claims->mutexes);
	rbp_table_clear(&claims->joiners);
}

/* Takes over the addresses, and returns how many there were. */
static size_t add_claims(struct rbp_table *table, rbp_addresses *addresses, uint32_t number)
{
	size_t count = addresses->count;

	RBP_VEC_EACH(address, addresses) {
		struct claim *claim = rbp_table_get(table, address, NULL);

		claim->count += claim->number != number;
		claim->number = number;
	}
	RBP_VEC_FREE(addresses);
	return count;
}

void rbp_claims_read(struct rbp_claims *claims, const struct rbp_ruby *ruby, const struct rbp_snapshot_thread *thread)
{
	rbp_addresses addresses = { 0 };

	rbp_thread_mutexes(ruby, thread->address, claims->room, &addresses);
	claims->room -= add_claims(&claims->mutexes, &addresses, thread->number);
	rbp_thread_joiners(ruby, thread->address, claims->room, &addresses);
	claims->room -= add_claims(&claims->joiners, &addresses, thread->number);
}

static struct rbp_snapshot_thread *claimant(const struct rbp_snapshot *snapshot, const struct rbp_table *table,
					    uint64_t address)
{
	const struct claim *claim = rbp_table_find(table, &address);

	return claim && claim->count == 1 ? &snapshot->threads.items[claim->number - 1] : NULL;
}

static struct rbp_snapshot_thread *thread_at(const struct rbp_snapshot *snapshot, uint64_t address)
{
	RBP_VEC_EACH(thread, &snapshot->threads)
		if (thread->address == address)
			return thread;
	return NULL;
}

static bool find_gvls(struct rbp_snapshot *snapshot)
{
	bool consistent = true;

	snapshot->gvls = RBP_TABLE(struct rbp_snapshot_gvl, ractor);
	RBP_VEC_EACH(thread, &snapshot->threads) {
		struct rbp_snapshot_gvl *gvl = rbp_table_get(&snapshot->gvls, &thread->ractor, NULL);

		gvl->ractor_name = thread->ractor_name;
		gvl->waiters += thread->state == RBP_GVL_WAIT;
		if (thread->holds_gvl)
			gvl->holder = gvl->holders++ ? NULL : thread;
	}
	RBP_TABLE_EACH(struct rbp_snapshot_gvl, gvl, &snapshot->gvls)
		consistent &= gvl->holder || (!gvl->holders && !gvl->waiters);
	return consistent;
}

/* A fiber that joins through a scheduler is in the list too, while its thread does something else. */
static bool is_joining(const struct rbp_snapshot *snapshot, const struct rbp_snapshot_thread *thread)
{
	const char *leaf = rbp_profile_leaf_name(snapshot->profile, thread->stack);

	return thread->state == RBP_WAIT && (strcmp(leaf, "Thread#join") == 0 || strcmp(leaf, "Thread#value") == 0);
}

bool rbp_blockers_link(struct rbp_snapshot *snapshot, const struct rbp_claims *claims)
{
	bool consistent = find_gvls(snapshot);

	RBP_VEC_EACH(thread, &snapshot->threads) {
		if (thread->state == RBP_GVL_WAIT) {
			const struct rbp_snapshot_gvl *gvl = rbp_table_get(&snapshot->gvls, &thread->ractor, NULL);

			thread->blocker = gvl->holder;
		} else if (thread->awaited_lock && thread->lock == RBP_LOCK_AUTOLOAD) {
			thread->blocker = thread_at(snapshot, thread->awaited_lock);
		} else if (rbp_snapshot_awaits_mutex(thread)) {
			thread->blocker = claimant(snapshot, &claims->mutexes, thread->awaited_lock);
			/* It has got the Mutex since: Ruby lets no thread wait for its own. */
			if (thread->blocker == thread)
				thread->blocker = NULL;
			if (thread->blocker)
				thread->blocker->awaited = true;
			consistent &= thread->blocker != NULL;
		} else if (is_joining(snapshot, thread)) {
			thread->blocker = claimant(snapshot, &claims->joiners, thread->address);
		}
	}
	return consistent;
}

/*
 * Each thread has at most one blocker, so from any thread there is one path. A path that comes back to a thread that it
 * has itself passed has found a cycle. One that meets an earlier path can find nothing new.
 */
void rbp_blockers_find_cycles(struct rbp_snapshot *snapshot)
{
	RBP_CLEANUP(rbp_free) uint32_t *reached_from = rbp_alloc(snapshot->threads.count + 1, sizeof(*reached_from));

	RBP_VEC_EACH(start, &snapshot->threads) {
		struct rbp_snapshot_thread *thread = start;

		for (; thread && thread->endless && !reached_from[thread->number]; thread = thread->blocker)
			reached_from[thread->number] = start->number;
		if (!thread || reached_from[thread->number] != start->number)
			continue;
		RBP_VEC_PUSH(&snapshot->deadlocks, thread);
		for (; !thread->deadlock; thread = thread->blocker)
			thread->deadlock = snapshot->deadlocks.count;
	}
}

/* The lower, the earlier it is shown. */
static uint64_t rank_of(const struct rbp_snapshot_thread *thread)
{
	return thread->deadlock ? 0 : thread->holds_gvl ? 1 : thread->awaited ? 2 : 3 + thread->state;
}

static int compare_likeness(const struct rbp_snapshot_thread *a, const struct rbp_snapshot_thread *b)
{
	const uint64_t keys[][2] = {
		{ rank_of(a), rank_of(b) },
		{ a->state, b->state },
		{ a->ractor, b->ractor },
		{ !a->endpoint, !b->endpoint },
		{ a->endpoint, b->endpoint },
		{ a->stack, b->stack },
		{ a->awaited_lock, b->awaited_lock },
		{ (uintptr_t)a->blocker, (uintptr_t)b->blocker },
		{ a->awaited, b->awaited },
		{ a->holds_gvl, b->holds_gvl },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	return 0;
}

static int compare_threads(const void *left, const void *right)
{
	const struct rbp_snapshot_thread *a = *(struct rbp_snapshot_thread *const *)left,
					 *b = *(struct rbp_snapshot_thread *const *)right;
	int order = compare_likeness(a, b);

	return order ? order : a->number < b->number ? -1 : 1;
}

void rbp_blockers_group(struct rbp_snapshot *snapshot)
{
	RBP_VEC_RESERVE(&snapshot->sorted, snapshot->threads.count);
	RBP_VEC_EACH(thread, &snapshot->threads)
		RBP_VEC_PUSH(&snapshot->sorted, thread);
	qsort(snapshot->sorted.items, snapshot->sorted.count, sizeof(void *), compare_threads);
	RBP_VEC_EACH(thread, &snapshot->sorted) {
		if (!snapshot->groups.count || compare_likeness(thread[-1], *thread))
			RBP_VEC_PUSH(&snapshot->groups, (struct rbp_snapshot_group){ .threads = thread });
		snapshot->groups.items[snapshot->groups.count - 1].count++;
	}
}
