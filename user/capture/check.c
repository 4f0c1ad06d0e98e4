#include "capture/check.h"

#include "features/native/abi.h"
#include <string.h>

#include "base/util.h"
#include "features/memory/abi/allocator.h"

#define CHANGE_BYTES offsetof(struct rbp_change_record, command)

struct rbp_checker rbp_checker_new(uint32_t max_frames, uint32_t walkers)
{
	return (struct rbp_checker){ max_frames, walkers, .out_of_step = rbp_alloc(walkers, sizeof(bool)) };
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

/* A text that was cut has a length of one more than fits. */
static bool context_is_valid(const struct rbp_capture_context *context)
{
	return context->marks[0] <= RBP_MARKS && context->marks[1] <= RBP_MARKS &&
	       context->action_length <= sizeof(context->action) + 1 &&
	       context->mailer_length <= sizeof(context->mailer) + 1 &&
	       context->resource_length <= sizeof(context->resource) + 1;
}

/* A stack that was cut has one frame more than the limit, which marks the place. */
static bool walk_is_valid(const struct rbp_checker *checker, const struct rbp_walk_record *walk, size_t size)
{
	return size >= sizeof(*walk) && size - sizeof(*walk) == walk->frame_count * sizeof(struct rbp_frame) &&
	       (uint64_t)walk->frame_count + walk->shared <= checker->max_frames + 1 &&
	       walk->walker < checker->walkers && offcpu_is_valid(&walk->offcpu) && context_is_valid(&walk->context) &&
	       (walk->header.kind != RBP_RECORD_ALLOCATION || rbp_record_sample(walk)->size < RBP_SLOT_SIZES);
}

static bool native_is_valid(const struct rbp_checker *checker, const struct rbp_native_record *native, size_t size)
{
	return (size == RBP_NATIVE_BYTES(RBP_TICK_PAGES) || size == RBP_NATIVE_BYTES(RBP_OFFCPU_PAGES)) &&
	       native->stack_bytes <= size - sizeof(*native) && native->kernel_count <= RBP_KERNEL_FRAMES &&
	       native->walker < checker->walkers;
}

static bool change_is_valid(const struct rbp_change_record *change, size_t size)
{
	return size >= CHANGE_BYTES && size - CHANGE_BYTES == change->command_bytes &&
	       change->command_bytes <= RBP_COMMAND_BYTES;
}

static bool is_walk(const struct rbp_record *header)
{
	return header->kind == RBP_RECORD_TICK || header->kind == RBP_RECORD_OFFCPU_START ||
	       header->kind == RBP_RECORD_GC || header->kind == RBP_RECORD_ALLOCATION;
}

static bool is_valid(const struct rbp_checker *checker, const void *record, size_t size)
{
	const struct rbp_record *header = record;
	const struct rbp_offcpu_record *offcpu = record;
	const struct rbp_thread_record *thread = record;

	if (size < sizeof(*header))
		return false;
	if (is_walk(header))
		return walk_is_valid(checker, record, size);
	switch (header->kind) {
	case RBP_RECORD_OFFCPU_END:
		return size == sizeof(*offcpu) && offcpu_is_valid(&offcpu->offcpu);
	case RBP_RECORD_THREAD_END:
		return size == sizeof(*thread) && thread_is_valid(&thread->thread);
	case RBP_RECORD_TARGET:
		return size == sizeof(struct rbp_target_record);
	case RBP_RECORD_NATIVE:
		return native_is_valid(checker, record, size);
	case RBP_RECORD_MEMORY:
		return size == sizeof(struct rbp_birth_record);
	case RBP_RECORD_REFILLS:
		return size == sizeof(*header);
	case RBP_RECORD_CODE: /* report_move() sends it in the place of a change */
		return size == sizeof(*header) || size == CHANGE_BYTES;
	case RBP_RECORD_CHANGE:
		return change_is_valid(record, size);
	case RBP_RECORD_FORK:
		return size == sizeof(struct rbp_fork_record);
	default:
		return false;
	}
}

bool rbp_check_record(struct rbp_checker *checker, const void *record, size_t size)
{
	const struct rbp_walk_record *walk = record;
	bool good = is_valid(checker, record, size);

	if (!good) {
		memset(checker->out_of_step, true, checker->walkers);
	} else if (is_walk(record)) {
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
