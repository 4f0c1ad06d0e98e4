#include "profile/successors.h"

#include "profile/comments.h"
#include "profile/types.h"

/* The latest program of a PID. */
struct program {
	int pid;
	const struct rbp_heap_life *life;
};

void rbp_successors_begin(rbp_heap_lives *lives, const struct rbp_profile *profile, struct rbp_heap_life life)
{
	life.first_sample = profile->samples.count;
	life.first_comment = profile->comments.count;
	RBP_VEC_PUSH(lives, life);
}

void rbp_successors_end(rbp_heap_lives *lives, struct rbp_profile *profile)
{
	struct rbp_heap_life *life = &lives->items[lives->count - 1];

	life->end_sample = profile->samples.count;
	if (life->end_ns && life->end_sample > life->first_sample)
		rbp_profile_comment(profile, "#process.%d.heap_ended=1", life->pid);
	life->end_comment = profile->comments.count;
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

static void take_out(struct rbp_profile *profile, const struct rbp_heap_life *life)
{
	uint32_t types = rbp_snapshot_types(profile);

	for (size_t i = life->first_sample; i < life->end_sample; i++)
		for (uint32_t type = 0; type < profile->type_count; type++)
			if (types >> type & 1)
				((struct rbp_sample *)rbp_table_at(&profile->samples, i))->values[type] = 0;
	for (size_t i = life->first_comment; i < life->end_comment; i++)
		profile->comments.items[i] = 0;
}

static bool is_empty(const char *comment)
{
	return !*comment;
}

static void sweep_up(struct rbp_profile *profile)
{
	uint32_t all = (uint32_t)((1ULL << profile->type_count) - 1);

	rbp_comments_drop(profile, is_empty);
	for (uint32_t i = profile->samples.count; i--;) {
		struct rbp_sample_key key = rbp_profile_sample_at(profile, i)->key;

		if (!rbp_sample_has(rbp_profile_sample_at(profile, i), all))
			rbp_table_remove(&profile->samples, &key);
	}
}

/*
 * A successor has live objects too, began in the later half of the other's life or after it, and had most of its own
 * still to come when that ended. Workers that start together and stop together are not each other's successors.
 */
void rbp_successors_choose(struct rbp_profile *profile, rbp_heap_lives *lives)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table programs = RBP_TABLE(struct program, pid);
	RBP_CLEANUP(rbp_free) uint64_t *latest_middle = rbp_alloc(lives->count + 1, sizeof(*latest_middle));
	bool any = false;

	if (lives->count)
		qsort(lives->items, lives->count, sizeof(*lives->items), compare_starts);
	RBP_VEC_EACH(life, lives)
		((struct program *)rbp_table_get(&programs, &life->pid, NULL))->life = life;
	for (size_t i = lives->count; i--;) {
		const struct rbp_heap_life *life = &lives->items[i];
		bool can_succeed = !life->was_running && life->end_sample > life->first_sample;

		latest_middle[i] = RBP_MAX(latest_middle[i + 1], can_succeed ? middle_ns(life) : 0);
	}
	RBP_VEC_EACH(life, lives) {
		bool is_latest = ((struct program *)rbp_table_get(&programs, &life->pid, NULL))->life == life;
		size_t later = first_started_after(lives, life->was_running ? life->start_ns : middle_ns(life));

		if (is_latest && (!life->end_ns || latest_middle[later] <= life->end_ns))
			continue;
		take_out(profile, life);
		if (is_latest && life->end_sample > life->first_sample)
			rbp_profile_comment(profile, "#process.%d.heap_left_out=1", life->pid);
		any = true;
	}
	if (any)
		sweep_up(profile);
	RBP_VEC_FREE(lives);
}
