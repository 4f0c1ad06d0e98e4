/* Each record is checked in a block of exactly its size, so that the sanitizers see a read past its end. */
#include "capture/check.h"

#include "features/memory/abi/allocator.h"
#include "features/native/abi.h"
#include "unit/support.h"

#define MAX_FRAMES 16
#define WALKERS 4

#define WALK_BYTES(frames) (sizeof(struct rbp_walk_record) + (frames) * sizeof(struct rbp_frame))
#define CHANGE_BYTES(command) (offsetof(struct rbp_change_record, command_bytes) + 8 + (command))
#define FIELD(type, member) \
	{ \
		offsetof(struct type, member), sizeof(((struct type *)0)->member) \
	}
#define WALK(member) FIELD(rbp_walk_record, member)
#define SAMPLE_SIZE \
	{ \
		offsetof(struct rbp_walk_record, registers.values) + offsetof(struct rbp_alloc_sample, size), 1 \
	}

/* A record that is all zeros but for its kind and one field. */
struct example {
	const char *title;
	uint32_t kind;
	size_t size;
	struct {
		size_t offset, size;
	} field;
	uint64_t value;
};

static bool passes(struct rbp_checker *checker, struct example example)
{
	RBP_CLEANUP(rbp_free) char *whole = rbp_alloc(1, example.size + WALK_BYTES(0));
	RBP_CLEANUP(rbp_free) char *exact = rbp_alloc(1, example.size);

	memcpy(whole, &example.kind, sizeof(example.kind));
	memcpy(whole + example.field.offset, &example.value, example.field.size);
	memcpy(exact, whole, example.size);
	return rbp_check_record(checker, exact, example.size);
}

static void expect_verdict(struct example example, bool good)
{
	RBP_CLEANUP(rbp_checker_free) struct rbp_checker checker = rbp_checker_new(MAX_FRAMES, WALKERS);

	EXPECT(passes(&checker, example) == good, "%s: kind %u in %zu bytes with %" PRIu64 " was %s", example.title,
	       example.kind, example.size, example.value, good ? "refused" : "passed");
	assert_int_equal(checker.refused, !good);
}

TEST(each_kind_passes_at_its_size_and_at_no_other)
{
	static const struct example examples[] = {
		{ "a tick without frames", RBP_RECORD_TICK, WALK_BYTES(0), { 0 }, 0 },
		{ "a tick", RBP_RECORD_TICK, WALK_BYTES(3), WALK(frame_count), 3 },
		{ "a span's start", RBP_RECORD_OFFCPU_START, WALK_BYTES(3), WALK(frame_count), 3 },
		{ "a collection", RBP_RECORD_GC, WALK_BYTES(3), WALK(frame_count), 3 },
		{ "an allocation", RBP_RECORD_ALLOCATION, WALK_BYTES(3), WALK(frame_count), 3 },
		{ "a span's end", RBP_RECORD_OFFCPU_END, sizeof(struct rbp_offcpu_record), { 0 }, 0 },
		{ "a thread's end", RBP_RECORD_THREAD_END, sizeof(struct rbp_thread_record), { 0 }, 0 },
		{ "an image", RBP_RECORD_TARGET, sizeof(struct rbp_target_record), { 0 }, 0 },
		{ "a tick's machine stack", RBP_RECORD_NATIVE, RBP_NATIVE_BYTES(RBP_TICK_PAGES), { 0 }, 0 },
		{ "a span's machine stack", RBP_RECORD_NATIVE, RBP_NATIVE_BYTES(RBP_OFFCPU_PAGES), { 0 }, 0 },
		{ "a sampled object", RBP_RECORD_MEMORY, sizeof(struct rbp_birth_record), { 0 }, 0 },
		{ "too many refills", RBP_RECORD_REFILLS, sizeof(struct rbp_record), { 0 }, 0 },
		{ "new code", RBP_RECORD_CODE, sizeof(struct rbp_record), { 0 }, 0 },
		{ "a move of a process that is not followed", RBP_RECORD_CODE, CHANGE_BYTES(0), { 0 }, 0 },
		{ "a change of user", RBP_RECORD_CHANGE, CHANGE_BYTES(0), { 0 }, 0 },
		{ "a title", RBP_RECORD_CHANGE, CHANGE_BYTES(5), FIELD(rbp_change_record, command_bytes), 5 },
		{ "a fork", RBP_RECORD_FORK, sizeof(struct rbp_fork_record), { 0 }, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		struct example example = examples[i];
		size_t right = example.size, wrong[] = { right - 1, right + 1, right + 32, sizeof(example.kind), 0 };

		expect_verdict(example, true);
		for (size_t j = 0; j < ARRAY_SIZE(wrong); j++) {
			example.size = wrong[j];
			expect_verdict(example, false);
		}
	}
}

TEST(a_count_or_an_index_passes_up_to_its_limit)
{
	const size_t tick = RBP_NATIVE_BYTES(RBP_TICK_PAGES), offcpu = RBP_NATIVE_BYTES(RBP_OFFCPU_PAGES);
	const struct example limits[] = {
		{ "frames that follow", RBP_RECORD_TICK, WALK_BYTES(2), WALK(frame_count), 2 },
		{ "shared frames", RBP_RECORD_TICK, WALK_BYTES(0), WALK(shared), MAX_FRAMES + 1 },
		{ "walker", RBP_RECORD_GC, WALK_BYTES(0), WALK(walker), WALKERS - 1 },
		{ "state", RBP_RECORD_OFFCPU_START, WALK_BYTES(0), WALK(offcpu.state), RBP_UNKNOWN },
		{ "first mark", RBP_RECORD_TICK, WALK_BYTES(0), WALK(context.marks[0]), RBP_MARKS },
		{ "second mark", RBP_RECORD_TICK, WALK_BYTES(0), WALK(context.marks[1]), RBP_MARKS },
		{ "action", RBP_RECORD_TICK, WALK_BYTES(0), WALK(context.action_length), RBP_ACTION_BYTES + 1 },
		{ "mailer", RBP_RECORD_TICK, WALK_BYTES(0), WALK(context.mailer_length), RBP_ACTION_BYTES + 1 },
		{ "resource", RBP_RECORD_TICK, WALK_BYTES(0), WALK(context.resource_length), RBP_TEXT_BYTES + 1 },
		{ "slot size", RBP_RECORD_ALLOCATION, WALK_BYTES(0), SAMPLE_SIZE, RBP_SLOT_SIZES - 1 },
		{ "a span's group", RBP_RECORD_OFFCPU_END, sizeof(struct rbp_offcpu_record),
		  FIELD(rbp_offcpu_record, offcpu.group), RBP_STORM },
		{ "a thread's group", RBP_RECORD_THREAD_END, sizeof(struct rbp_thread_record),
		  FIELD(rbp_thread_record, thread.offcpu.group), RBP_STORM },
		{ "a tick's stack", RBP_RECORD_NATIVE, tick, FIELD(rbp_native_record, stack_bytes),
		  RBP_RED_ZONE_BYTES + RBP_TICK_PAGES * RBP_PAGE_BYTES },
		{ "a span's stack", RBP_RECORD_NATIVE, offcpu, FIELD(rbp_native_record, stack_bytes),
		  RBP_RED_ZONE_BYTES + RBP_OFFCPU_PAGES * RBP_PAGE_BYTES },
		{ "kernel frames", RBP_RECORD_NATIVE, offcpu, FIELD(rbp_native_record, kernel_count),
		  RBP_KERNEL_FRAMES },
		{ "a stack's walker", RBP_RECORD_NATIVE, offcpu, FIELD(rbp_native_record, walker), WALKERS - 1 },
		{ "command", RBP_RECORD_CHANGE, CHANGE_BYTES(9), FIELD(rbp_change_record, command_bytes), 9 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		struct example example = limits[i];

		expect_verdict(example, true);
		example.value++;
		expect_verdict(example, false);
		example.value = UINT64_MAX;
		expect_verdict(example, false);
	}
}

TEST(a_record_whose_size_agrees_with_its_count_still_has_a_limit)
{
	for (uint32_t over = 0; over < 2; over++) {
		uint32_t frames = MAX_FRAMES + 1 + over, bytes = RBP_COMMAND_BYTES + over;

		expect_verdict(
			(struct example){ "frames", RBP_RECORD_TICK, WALK_BYTES(frames), WALK(frame_count), frames },
			!over);
		expect_verdict((struct example){ "command", RBP_RECORD_CHANGE, CHANGE_BYTES(bytes),
						 FIELD(rbp_change_record, command_bytes), bytes },
			       !over);
	}
}

TEST(an_unknown_kind_is_refused_at_any_size)
{
	for (size_t size = 0; size <= WALK_BYTES(1); size++) {
		expect_verdict((struct example){ "the next", RBP_RECORD_FORK + 1, .size = size }, false);
		expect_verdict((struct example){ "the last", UINT32_MAX, .size = size }, false);
	}
}

static bool walk_passes(struct rbp_checker *checker, uint32_t walker, uint32_t shared)
{
	struct rbp_walk_record walk = { .header.kind = RBP_RECORD_TICK, .walker = walker, .shared = shared };

	return rbp_check_record(checker, &walk, sizeof(walk));
}

TEST(after_a_malformed_record_no_walk_shares_frames_until_its_walker_has_sent_a_whole_stack)
{
	RBP_CLEANUP(rbp_checker_free) struct rbp_checker checker = rbp_checker_new(MAX_FRAMES, WALKERS);

	assert_true(walk_passes(&checker, 0, 2));
	assert_false(walk_passes(&checker, WALKERS, 0));
	assert_false(walk_passes(&checker, 0, 2));
	assert_false(walk_passes(&checker, 0, 2));
	assert_true(walk_passes(&checker, 0, 0));
	assert_false(walk_passes(&checker, WALKERS - 1, 2));
	assert_true(walk_passes(&checker, 0, 2));
	assert_int_equal(checker.refused, 4);
}

TEST(the_task_iterator_must_write_whole_threads)
{
	const size_t one = sizeof(struct rbp_thread);
	const size_t cases[][3] = { { 0, 0, 0 }, { 2 * one, 2, 0 }, { 2 * one - 1, 0, 2 }, { 2 * one + 1, 0, 3 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rbp_thread threads[3] = { 0 };
		struct rbp_checker checker = { 0 };

		assert_int_equal(rbp_check_threads(&checker, threads, cases[i][0]), cases[i][1]);
		assert_int_equal(checker.refused, cases[i][2]);
	}
}

TEST(a_thread_with_an_unknown_state_or_an_endless_name_is_left_out)
{
	struct rbp_thread threads[] = { { .tid = 1, .offcpu.state = RBP_STATES },
					{ .tid = 2, .comm = "fifteen letters" },
					{ .tid = 3 },
					{ .tid = 4 } };
	struct rbp_checker checker = { 0 };

	memset(threads[2].comm, 'x', sizeof(threads[2].comm));
	assert_int_equal(rbp_check_threads(&checker, threads, sizeof(threads)), 2);
	assert_int_equal(threads[0].tid, 2);
	assert_int_equal(threads[1].tid, 4);
	assert_int_equal(checker.refused, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_passes_at_its_size_and_at_no_other),
		cmocka_unit_test(a_count_or_an_index_passes_up_to_its_limit),
		cmocka_unit_test(a_record_whose_size_agrees_with_its_count_still_has_a_limit),
		cmocka_unit_test(an_unknown_kind_is_refused_at_any_size),
		cmocka_unit_test(
			after_a_malformed_record_no_walk_shares_frames_until_its_walker_has_sent_a_whole_stack),
		cmocka_unit_test(the_task_iterator_must_write_whole_threads),
		cmocka_unit_test(a_thread_with_an_unknown_state_or_an_endless_name_is_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
