#include "features/memory/heap/replaced.h"

#include "profile/statistics.h"
#include "profile/types.h"

/* The latest program of a PID. */
struct program {
	int pid;
	const struct rbp_heap_life *life;
};

/* Which of a profile's first `count` statistics are to go. */
struct dropped {
	bool *stats;
	size_t count, next;
};

void rbp_heap_life_begin(rbp_heap_lives *lives, const struct rbp_profile *profile, struct rbp_heap_life life)
{
	life.first_sample = profile->samples.count;
	life.first_stat = profile->stats.list.count;
	RBP_VEC_PUSH(lives, life);
}

static bool has_samples(const struct rbp_heap_life *life)
{
	return life->end_sample > life->first_sample;
}

void rbp_heap_life_end(rbp_heap_lives *lives, struct rbp_profile *profile)
{
	struct rbp_heap_life *life = &lives->items[lives->count - 1];

	life->end_sample = profile->samples.count;
	if (life->end_ns && has_samples(life))
		rbp_stat_put(profile, life->pid, RBP_STAT_PROCESS_HEAP_ENDED, 1);
	life->end_stat = profile->stats.list.count;
}

static uint64_t middle_ns(const struct rbp_heap_life *life)
{
	return life->end_ns ? life->start_ns + rbp_excess(life->end_ns, life->start_ns) / 2 : UINT64_MAX;
}

static int compare_starts(const void *left, const void *right)
{
	const struct rbp_heap_life *a = left, *b = right;

	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static size_t first_started_after(const rbp_heap_lives *lives, uint64_t time_ns)
{
	size_t low = 0, high = lives->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (lives->items[middle].start_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Zeroes its samples, and marks its statistics in `dropped`. Nothing moves, so the other counts' runs stay right. */
static void take_out(struct rbp_profile *profile, const struct rbp_heap_life *life, struct dropped *dropped)
{
	uint32_t types = rbp_live_types(profile);

	for (size_t i = life->first_sample; i < life->end_sample; i++)
		for (uint32_t type = 0; type < profile->type_count; type++)
			if (types >> type & 1)
				((struct rbp_sample *)rbp_table_at(&profile->samples, i))->values[type] = 0;
	for (size_t i = life->first_stat; i < life->end_stat; i++)
		dropped->stats[i] = true;
}

static bool is_dropped(const struct rbp_stat *stat, void *context)
{
	struct dropped *dropped = context;

	(void)stat;
	return dropped->next < dropped->count && dropped->stats[dropped->next++];
}

static void compact(struct rbp_profile *profile, struct dropped *dropped)
{
	uint32_t all = (uint32_t)((1ULL << profile->type_count) - 1);

	rbp_stats_drop_if(profile, is_dropped, dropped);
	for (uint32_t i = profile->samples.count; i--;) {
		struct rbp_sample_key key = rbp_profile_sample_at(profile, i)->key;

		if (!rbp_sample_has(rbp_profile_sample_at(profile, i), all))
			rbp_table_remove(&profile->samples, &key);
	}
}

/*
 * Nothing says which worker took another's place, so it is judged by their times. B has replaced A if B has live
 * objects too, started in the second half of A's life or later, and had more than half of its own life to come when A
 * ended. Workers that start together and stop together therefore do not replace each other. A program is also replaced
 * by the next one under its PID. To find such a B quickly, the lives are sorted by their starts, and latest_middle[i]
 * is the latest middle of a life from i on.
 */
void rbp_heap_drop_replaced(struct rbp_profile *profile, rbp_heap_lives *lives)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table programs = RBP_TABLE(struct program, pid);
	RBP_CLEANUP(rbp_free) uint64_t *latest_middle = rbp_alloc(lives->count + 1, sizeof(*latest_middle));
	RBP_CLEANUP(rbp_free) bool *marks = rbp_alloc(profile->stats.list.count, sizeof(*marks));
	struct dropped dropped = { .stats = marks, .count = profile->stats.list.count };
	bool any = false;

	if (lives->count)
		qsort(lives->items, lives->count, sizeof(*lives->items), compare_starts);
	RBP_VEC_EACH(life, lives)
		((struct program *)rbp_table_get(&programs, &life->pid, NULL))->life = life;
	for (size_t i = lives->count; i--;) {
		const struct rbp_heap_life *life = &lives->items[i];
		bool can_replace = !life->was_running && has_samples(life);

		latest_middle[i] = RBP_MAX(latest_middle[i + 1], can_replace ? middle_ns(life) : 0);
	}
	RBP_VEC_EACH(life, lives) {
		bool is_latest = ((struct program *)rbp_table_get(&programs, &life->pid, NULL))->life == life;
		size_t later = first_started_after(lives, life->was_running ? life->start_ns : middle_ns(life));
		bool is_replaced = life->end_ns && latest_middle[later] > life->end_ns;

		if (is_latest && !is_replaced)
			continue;
		take_out(profile, life, &dropped);
		if (is_latest && has_samples(life))
			rbp_stat_put(profile, life->pid, RBP_STAT_PROCESS_HEAP_LEFT_OUT, 1);
		any = true;
	}
	if (any)
		compact(profile, &dropped);
	RBP_VEC_FREE(lives);
}
