#include "store/tickless.h"

#include <string.h>

#include "account/accounting.h"
#include "analysis/labels.h"
#include "profile/names.h"

struct thread_key {
	int64_t pid, id;
};

struct noted {
	struct thread_key key;
	int64_t cpu_ns;
};

/* Time that moves between samples, in proportion to their CPU time. */
struct transfer {
	int64_t among_ns; /* the CPU time of the samples that have yet to give or get */
	int64_t cpu_ns, wall_ns; /* yet to be moved */
};

struct thread {
	struct thread_key key;
	int64_t wall_ns, ticks;
	struct transfer sampled, unsampled;
};

struct tally {
	struct rbp_table threads;
	struct rbp_label_keys keys;
	int ticks, cpu; /* types */
};

static void clear_tally(struct tally *tally)
{
	rbp_table_clear(&tally->threads);
}

static struct thread *thread_of(struct tally *tally, const struct rbp_profile *profile, const struct rbp_sample *sample)
{
	struct thread_key key = { rbp_profile_label(profile, sample->key.labels, tally->keys.pid).number,
				  rbp_profile_label(profile, sample->key.labels, tally->keys.thread_id).number };

	return rbp_table_get(&tally->threads, &key, NULL);
}

/* NULL for a sample that is not of running, or not of one thread. */
static struct transfer *side_of(const struct tally *tally, const struct rbp_profile *profile, struct thread *thread,
				const struct rbp_sample *sample)
{
	if (!thread->key.id || sample->values[tally->cpu] <= 0 || !sample->key.stack ||
	    rbp_profile_label(profile, sample->key.labels, tally->keys.state).text != tally->keys.states[RBP_RUNNING])
		return NULL;
	return strcmp(rbp_profile_leaf_name(profile, sample->key.stack), RBP_FRAME_UNSAMPLED) ? &thread->sampled
											      : &thread->unsampled;
}

static struct tally take_tally(const struct rbp_profile *profile)
{
	struct tally tally = { .threads = RBP_TABLE(struct thread, key),
			       .ticks = rbp_type_index(profile, RBP_TYPE_SAMPLES),
			       .cpu = rbp_type_index(profile, RBP_TYPE_CPU),
			       .keys = rbp_label_keys_of(profile) };

	for (uint32_t i = 0; tally.ticks >= 0 && tally.cpu >= 0 && tally.keys.wall >= 0 && i < profile->samples.count;
	     i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		struct thread *thread = thread_of(&tally, profile, sample);
		struct transfer *side = side_of(&tally, profile, thread, sample);

		rbp_value_add(&thread->wall_ns, sample->values[tally.keys.wall]);
		if (side) {
			rbp_value_add(&thread->ticks, sample->values[tally.ticks]);
			rbp_value_add(&side->among_ns, sample->values[tally.cpu]);
		}
	}
	return tally;
}

/* A new thread may have run before its stack could be read, and later ticks say nothing of that. */
static bool lived_through(const struct thread *thread, const struct rbp_profile *cut)
{
	return llabs(thread->wall_ns - cut->duration_ns) <= cut->duration_ns / 100;
}

void rbp_tickless_note(struct rbp_table *tickless, const struct rbp_profile *cut)
{
	RBP_CLEANUP(clear_tally) struct tally tally = take_tally(cut);

	if (!tickless->entry_size)
		*tickless = RBP_TABLE(struct noted, key);
	RBP_TABLE_EACH(struct thread, thread, &tally.threads)
		if (!thread->ticks && thread->unsampled.among_ns && lived_through(thread, cut))
			rbp_value_add(&((struct noted *)rbp_table_get(tickless, &thread->key, NULL))->cpu_ns,
				      thread->unsampled.among_ns);
}

static int64_t share(int64_t whole, int64_t part, int64_t of)
{
	return (int64_t)((__int128)whole * part / of);
}

/* Takes from each thread's [unsampled] samples, or gives to its others. The last of them gets what rounding left. */
static void move_time(struct tally *tally, struct rbp_profile *sum, bool take)
{
	for (uint32_t i = 0; i < sum->samples.count; i++) {
		struct rbp_sample *sample = rbp_table_at(&sum->samples, i);
		struct thread *thread = thread_of(tally, sum, sample);
		struct transfer *side = take ? &thread->unsampled : &thread->sampled;
		int64_t *cpu = &sample->values[tally->cpu], *wall = &sample->values[tally->keys.wall];

		if (!side->cpu_ns || side_of(tally, sum, thread, sample) != side)
			continue;
		int64_t cpu_ns = share(side->cpu_ns, *cpu, side->among_ns);
		int64_t wall_ns = take ? share(*wall, cpu_ns, *cpu) : share(side->wall_ns, *cpu, side->among_ns);

		side->among_ns -= *cpu;
		side->cpu_ns -= cpu_ns;
		thread->sampled.wall_ns += take ? wall_ns : -wall_ns;
		*cpu += take ? -cpu_ns : cpu_ns;
		*wall += take ? -wall_ns : wall_ns;
	}
}

void rbp_tickless_spread(struct rbp_table *tickless, struct rbp_profile *sum)
{
	if (!tickless->count)
		return;
	RBP_CLEANUP(clear_tally) struct tally tally = take_tally(sum);

	RBP_TABLE_EACH(struct noted, noted, tickless) {
		struct thread *thread = rbp_table_get(&tally.threads, &noted->key, NULL);
		/* As in one recording, a tick can stand for only so many sampling periods. */
		double room_ns = RBP_MAX_SCALE_UP * (double)thread->ticks * (double)sum->period -
				 (double)thread->sampled.among_ns;

		if (room_ns > 0)
			thread->sampled.cpu_ns = thread->unsampled.cpu_ns =
				(int64_t)RBP_MIN(room_ns, (double)noted->cpu_ns);
	}
	move_time(&tally, sum, true);
	move_time(&tally, sum, false);
	rbp_table_clear(tickless);
}
