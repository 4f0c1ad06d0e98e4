/* How a replay answers, and what it says when it cannot. */
#include <limits.h>
#include <unistd.h>

#include "abi/machine.h"
#include "format/gzip.h"
#include "offline/replay/replay.h"
#include "offline/replay/tap.h"
#include "proc/process.h"
#include "unit/support.h"

static char real_capture[PATH_MAX];

static int set_up(void **state)
{
	return realpath("tests/offline/replay/captures/heap.capture.gz", real_capture) ? enter_scratch_directory(state)
										       : -1;
}

static void begin(struct tape *on, enum mode new_mode)
{
	tape = on;
	mode = new_mode;
	miss = (struct rbp_error){ 0 };
}

static int turn_taps_off(void **state)
{
	(void)state;
	mode = MODE_OFF;
	return 0;
}

/* By way of a file, at its first moment. */
static void rewind_for_replay(struct tape *saved)
{
	struct rbp_error err;
	FILE *file = rbp_allocated(fopen("capture", "w"));

	mode = MODE_OFF;
	tape_write(saved, file);
	fclose(file);
	tape_clear(saved);
	EXPECT_OK(tape_read(saved, "capture", &err), err);
	begin(saved, MODE_REPLAY);
}

static int ask(const char *question, int live)
{
	return ASK(live, "%s", question);
}

TEST(an_answer_goes_by_its_question_and_its_moment_whatever_the_order)
{
	RBP_CLEANUP(tape_clear) struct tape saved = { 0 };

	begin(&saved, MODE_SAVE);
	pass_event(EVENT_STEP);
	ask("a", 1), ask("b", 10), ask("a", 2), ask("b", 11);
	pass_event(EVENT_STEP);
	ask("a", 3), ask("late", 20), ask(IN_FILE "late", 30);

	rewind_for_replay(&saved);
	assert_int_equal(ask("b", 0), 10);
	assert_int_equal(ask("a", 0), 1);
	assert_int_equal(ask("a", 0), 2);
	assert_int_equal(ask("a", 0), 2);
	assert_int_equal(ask(IN_FILE "late", 0), 30);
	assert_string_equal(miss.cause, "");
	assert_int_equal(ask("late", 7), 0);
	pass_event(EVENT_STEP);
	assert_int_equal(ask("b", 0), 11);
	assert_int_equal(ask("a", 0), 3);
	assert_string_equal(miss.cause, "at moment 1 of 2, the capture has no answer to \"late\"");
}

TEST(memory_can_be_read_in_smaller_pieces_than_it_was_saved_in)
{
	RBP_CLEANUP(tape_clear) struct tape saved = { 0 };
	RBP_CLEANUP(rbp_process_close) struct rbp_process self = RBP_PROCESS_INIT;
	uint64_t words[3] = { 1, 2, 3 }, copy[3], start = (uintptr_t)words;
	struct rbp_error err;

	EXPECT_OK(rbp_process_open(&self, getpid(), &err), err);
	begin(&saved, MODE_SAVE);
	pass_event(EVENT_STEP);
	assert_true(rbp_process_read(&self, start, copy, sizeof(copy)));
	assert_false(rbp_process_read(&self, 8, copy, 8));
	pass_event(EVENT_STEP);
	*(volatile uint64_t *)&words[2] = 4;
	assert_true(rbp_process_read(&self, start + 8, copy, 16));

	rewind_for_replay(&saved);
	assert_int_equal(rbp_process_word(&self, start + 16), 3);
	assert_false(rbp_process_read(&self, 8, copy, 8));
	pass_event(EVENT_STEP);
	assert_int_equal(rbp_process_word(&self, start + 16), 4);
	assert_string_equal(miss.cause, "");
	assert_false(rbp_process_read(&self, start + 17, copy, 8));
	EXPECT_CONTAINS(miss.cause, "has no answer to \"memory at ");
}

static void expect_refusal(const void *bytes, size_t size, const char *reason)
{
	RBP_CLEANUP(tape_clear) struct tape saved = { 0 };
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
	struct rbp_error err;

	write_file("capture", bytes, size);
	EXPECT(tape_read(&saved, "capture", &err) || replay(&saved, &profile, &err), "no '%s'", reason);
	EXPECT_CONTAINS(err.cause, reason);
}

static void expect_refusal_when_zipped(const void *bytes, size_t size, const char *reason)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes zipped = rbp_gzip_compress(bytes, size);

	expect_refusal(zipped.data, zipped.size, reason);
}

TEST(a_foreign_or_damaged_file_is_refused_with_the_reason)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes plain = { 0 };
	static const char later[] = "rbperf capture 2 x86_64\n", empty[] = "rbperf capture 1 x86_64\n\0\0\0\0\0\0\0";
	struct rbp_error err;

	if (RBP_ARM64)
		skip();
	EXPECT_OK(rbp_file_read(real_capture, INT_MAX, &file, &err), err);
	assert_int_equal(rbp_gzip_expand(&file, INT_MAX, &plain), 0);
	expect_refusal("", 0, "is not a saved capture");
	expect_refusal(file.data, file.size / 2, "is truncated");
	expect_refusal_when_zipped("a profile, say", 14, "is not a saved capture");
	expect_refusal_when_zipped(later, sizeof(later), "by another version");
	expect_refusal_when_zipped(empty, sizeof(empty), "not of a whole recording");
	for (size_t size = strlen(later); size < 4096; size += 97)
		expect_refusal_when_zipped(plain.data, size, "is damaged");
	expect_refusal_when_zipped(plain.data, plain.size + 1, "is damaged");
}

static void forget_counters(struct tape *saved)
{
	struct question *question = tape_question(saved, "the counters");

	RBP_VEC_EACH(answer, &question->answers)
		answer->since.moment = UINT32_MAX;
}

static void shorten_counters(struct tape *saved)
{
	tape_question(saved, "the counters")->answers.items[0].bytes.size = 8;
}

static void shorten_records(struct tape *saved)
{
	RBP_VEC_EACH(moment, &saved->moments)
		RBP_VEC_EACH(record, &moment->records)
			record->size--;
}

TEST(a_replay_stops_and_says_what_the_capture_could_not_answer)
{
	static const struct {
		void (*spoil)(struct tape *saved);
		const char *reason;
	} cases[] = { { forget_counters, "has no answer to \"the counters\"" },
		      { shorten_counters, "has 8 bytes for \"the counters\", and this build needs" },
		      { shorten_records, "is malformed for this build" } };

	if (RBP_ARM64)
		skip();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(tape_clear) struct tape saved = { 0 };
		struct rbp_profile *profile = NULL;
		struct rbp_error err;

		EXPECT_OK(tape_read(&saved, real_capture, &err), err);
		cases[i].spoil(&saved);
		assert_int_equal(replay(&saved, &profile, &err), -ENODATA);
		EXPECT_CONTAINS(err.cause, cases[i].reason);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(an_answer_goes_by_its_question_and_its_moment_whatever_the_order,
					  turn_taps_off),
		cmocka_unit_test_teardown(memory_can_be_read_in_smaller_pieces_than_it_was_saved_in, turn_taps_off),
		cmocka_unit_test(a_foreign_or_damaged_file_is_refused_with_the_reason),
		cmocka_unit_test(a_replay_stops_and_says_what_the_capture_could_not_answer),
	};

	rbp_log_set_level(RBP_LOG_QUIET);
	return cmocka_run_group_tests(tests, set_up, leave_scratch_directory);
}
