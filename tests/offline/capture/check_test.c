/* What the BPF programs send is checked before it is read. */
#include "examples.h"
#include "features/memory/abi/allocator.h"

#define WALK(member) FIELD(rbp_walk_record, member)

TEST(each_kind_passes_at_its_size_and_at_no_other)
{
	static const struct example examples[] = {
		{ "a tick without frames", RBP_RECORD_TICK, WALK_BYTES(0), { 0 }, 0 },
		{ "a tick", RBP_RECORD_TICK, WALK_BYTES(3), WALK(frame_count), 3 },
		{ "a wait's start", RBP_RECORD_OFFCPU_START, WALK_BYTES(3), WALK(frame_count), 3 },
		{ "a collection", RBP_RECORD_GC, WALK_BYTES(3), WALK(frame_count), 3 },
		{ "an allocation", RBP_RECORD_ALLOCATION, WALK_BYTES(3), WALK(frame_count), 3 },
		{ "a wait's end", RBP_RECORD_OFFCPU_END, sizeof(struct rbp_offcpu_record), { 0 }, 0 },
		{ "a thread's end", RBP_RECORD_THREAD_END, sizeof(struct rbp_thread_record), { 0 }, 0 },
		{ "a target", RBP_RECORD_TARGET, sizeof(struct rbp_target_record), { 0 }, 0 },
		{ "a sampled object", RBP_RECORD_CONTENTS, sizeof(struct rbp_contents_record), { 0 }, 0 },
		{ "too many refills", RBP_RECORD_BURST, sizeof(struct rbp_record), { 0 }, 0 },
		{ "new code", RBP_RECORD_CODE, sizeof(struct rbp_record), { 0 }, 0 },
		{ "a move of a process that is not followed",
		  RBP_RECORD_UNFOLLOWED_CHANGE,
		  sizeof(struct rbp_record),
		  { 0 },
		  0 },
		{ "a change of user", RBP_RECORD_CHANGE, CHANGE_BYTES(0), { 0 }, 0 },
		{ "a title", RBP_RECORD_CHANGE, CHANGE_BYTES(5), FIELD(rbp_change_record, command_bytes), 5 },
		{ "a fork", RBP_RECORD_UNFOLLOWED_FORK, sizeof(struct rbp_fork_record), { 0 }, 0 },
	};

	expect_only_their_sizes(examples, ARRAY_SIZE(examples));
}

TEST(a_count_or_an_index_passes_up_to_its_limit)
{
	const struct example limits[] = {
		{ "frames that follow", RBP_RECORD_TICK, WALK_BYTES(2), WALK(frame_count), 2 },
		{ "shared frames", RBP_RECORD_TICK, WALK_BYTES(0), WALK(shared), MAX_FRAMES + 1 },
		{ "walker", RBP_RECORD_GC, WALK_BYTES(0), WALK(walker), WALKERS - 1 },
		{ "state", RBP_RECORD_OFFCPU_START, WALK_BYTES(0), WALK(offcpu.state), RBP_UNKNOWN },
		{ "first mark", RBP_RECORD_TICK, WALK_BYTES(0), WALK(context.entry_points[0]), RBP_ENTRY_POINTS },
		{ "second mark", RBP_RECORD_TICK, WALK_BYTES(0), WALK(context.entry_points[1]), RBP_ENTRY_POINTS },
		{ "action", RBP_RECORD_TICK, WALK_BYTES(0), WALK(context.action_length), RBP_ACTION_BYTES + 1 },
		{ "mailer", RBP_RECORD_TICK, WALK_BYTES(0), WALK(context.mailer_length), RBP_ACTION_BYTES + 1 },
		{ "resource", RBP_RECORD_TICK, WALK_BYTES(0), WALK(context.resource_length), RBP_RESOURCE_BYTES + 1 },
		{ "held pools", RBP_RECORD_TICK, WALK_BYTES(0), WALK(pools.held_count), RBP_POOLS_OF_THREAD },
		{ "slot size", RBP_RECORD_ALLOCATION, WALK_BYTES(0), WALK(sample.memory.size), RBP_SLOT_SIZES - 1 },
		{ "a wait's group", RBP_RECORD_OFFCPU_END, sizeof(struct rbp_offcpu_record),
		  FIELD(rbp_offcpu_record, offcpu.group), RBP_STORM },
		{ "a thread's group", RBP_RECORD_THREAD_END, sizeof(struct rbp_thread_record),
		  FIELD(rbp_thread_record, thread.offcpu.group), RBP_STORM },
		{ "command", RBP_RECORD_CHANGE, CHANGE_BYTES(9), FIELD(rbp_change_record, command_bytes), 9 },
	};

	expect_at_their_limits(limits, ARRAY_SIZE(limits));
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
		expect_verdict((struct example){ "the next", RBP_RECORD_UNFOLLOWED_FORK + 1, .size = size }, false);
		expect_verdict((struct example){ "the next walk", RBP_RECORD_GC + 1, .size = size }, false);
		expect_verdict((struct example){ "a feature's next", RBP_RECORD_BURST + 1, .size = size }, false);
		expect_verdict((struct example){ "of a feature with none", RBP_FEATURE_WALK(context, 0), .size = size },
			       false);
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
	RBP_CLEANUP(rbp_checker_free) struct rbp_checker checker = new_checker();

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
