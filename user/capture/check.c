#include "capture/check.h"

#include <string.h>

#include "base/util.h"

#define CHANGE_BYTES offsetof(struct rbp_change_record, command)

struct rbp_checker rbp_checker_new(uint32_t max_frames, uint32_t walkers, const struct rbp_record_checks *features)
{
	return (struct rbp_checker){ .max_frames = max_frames,
				     .walkers = walkers,
				     .features = features,
				     .out_of_step = rbp_alloc(walkers, sizeof(bool)) };
}

void rbp_checker_free(struct rbp_checker *checker)
{
	rbp_free(&checker->out_of_step);
}

static bool offcpu_is_valid(const struct rbp_offcpu *offcpu)
{
	return offcpu->group < RBP_GROUPS && offcpu->state < RBP_STATES;
}

static bool thread_is_valid(const struct rbp_thread *thread)
{
	return offcpu_is_valid(&thread->offcpu) && memchr(thread->comm, 0, sizeof(thread->comm));
}

/* A stack that was cut has one frame more than the limit, which marks the place. */
static bool walk_is_valid(const struct rbp_checker *checker, const struct rbp_walk_record *walk, size_t size)
{
	if (size < sizeof(*walk) || size - sizeof(*walk) != walk->frame_count * sizeof(struct rbp_frame) ||
	    (uint64_t)walk->frame_count + walk->shared > checker->max_frames + 1)
		return false;
	for (int i = 0; i < RBP_FEATURE_COUNT; i++)
		if (checker->features[i].walk && !checker->features[i].walk(walk))
			return false;
	return walk->walker < checker->walkers && offcpu_is_valid(&walk->offcpu);
}

static bool change_is_valid(const struct rbp_change_record *change, size_t size)
{
	return size >= CHANGE_BYTES && size - CHANGE_BYTES == change->command_bytes &&
	       change->command_bytes <= RBP_COMMAND_BYTES;
}

static bool feature_record_is_valid(const struct rbp_checker *checker, const struct rbp_record *record, size_t size)
{
	int feature = rbp_record_feature(record);

	return feature < RBP_FEATURE_COUNT && checker->features[feature].record &&
	       checker->features[feature].record(record, size, checker->walkers);
}

static bool is_valid(const struct rbp_checker *checker, const void *record, size_t size)
{
	const struct rbp_record *header = record;
	const struct rbp_offcpu_record *offcpu = record;
	const struct rbp_thread_record *thread = record;

	if (size < sizeof(*header) || (rbp_record_is_walk(header) && !walk_is_valid(checker, record, size)))
		return false;
	if (!rbp_record_is_cores(header))
		return feature_record_is_valid(checker, header, size);
	switch ((enum rbp_record_kind)header->kind) {
	case RBP_RECORD_TICK:
	case RBP_RECORD_OFFCPU_START:
	case RBP_RECORD_GC:
		return true;
	case RBP_RECORD_OFFCPU_END:
		return size == sizeof(*offcpu) && offcpu_is_valid(&offcpu->offcpu);
	case RBP_RECORD_THREAD_END:
		return size == sizeof(*thread) && thread_is_valid(&thread->thread);
	case RBP_RECORD_TARGET:
		return size == sizeof(struct rbp_target_record);
	case RBP_RECORD_CODE:
	case RBP_RECORD_UNFOLLOWED_CHANGE:
		return size == sizeof(*header);
	case RBP_RECORD_CHANGE:
		return change_is_valid(record, size);
	case RBP_RECORD_UNFOLLOWED_FORK:
		return size == sizeof(struct rbp_fork_record);
	}
	return false;
}

bool rbp_check_record(struct rbp_checker *checker, const void *record, size_t size)
{
	const struct rbp_walk_record *walk = record;
	bool good = is_valid(checker, record, size);

	if (!good) {
		memset(checker->out_of_step, true, checker->walkers);
	} else if (rbp_record_is_walk(record)) {
		good = !walk->shared || !checker->out_of_step[walk->walker];
		checker->out_of_step[walk->walker] = !good;
	}
	checker->refused += !good;
	return good;
}

size_t rbp_check_threads(struct rbp_checker *checker, struct rbp_thread *threads, size_t size)
{
	size_t begun = (size + sizeof(*threads) - 1) / sizeof(*threads), kept = 0;

	/* With bytes missing or left over, there is no telling where any thread starts. */
	for (size_t i = 0; i < begun && size % sizeof(*threads) == 0; i++)
		if (thread_is_valid(&threads[i]))
			threads[kept++] = threads[i];
	checker->refused += begun - kept;
	return kept;
}
