#include "store/pieces.h"

#include <glob.h>
#include <sys/wait.h>
#include <unistd.h>

#include "export/identity.h"
#include "export/slice.h"
#include "format/pprof.h"
#include "profile/kept.h"
#include "profile/statistics.h"
#include "store/spool.h"
#include "support.h"

#define PIECE_NS (9 * RBP_SECOND)
#define START_NS (1000 * RBP_SECOND)

/* Has 1 ns of CPU time, `number` live objects with labels of their own, and a class that gained 5. */
static void add_cut(struct rbp_pieces *pieces, int number)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *cut = rbp_profile_new();
	uint32_t cpu = rbp_type_add(cut, RBP_TYPE_CPU);
	uint32_t live = rbp_type_add(cut, RBP_TYPE_INUSE_OBJECTS);
	struct rbp_labels age = { .items = { { .key = rbp_profile_string(cut, "gc_age"), .number = number } },
				  .count = 1 };

	cut->start_ns = (int64_t)(START_NS + (number - 1) * PIECE_NS);
	cut->duration_ns = PIECE_NS;
	rbp_profile_sample(cut, stack_of(cut, "main;work"), 0)[cpu] = 1;
	rbp_profile_sample(cut, stack_of(cut, "main;keep"), rbp_profile_labels(cut, &age))[live] = number;
	add_comment(cut, "#ticks=2");
	add_comment(cut, "#process.7.heap_growth.0=5 200 Item");
	rbp_pieces_add(pieces, cut);
}

static void expect_sum(const struct rbp_bytes *file, int cuts)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *sum = NULL;
	RBP_CLEANUP(rbp_free) char *growth = rbp_format("%d %d Item", 5 * cuts, 200 * cuts);
	struct rbp_error err;

	EXPECT_OK(rbp_pprof_read(file, "the sum", &sum, &err), err);
	struct rbp_slice all = rbp_slice_whole(sum);

	assert_int_equal(sum->start_ns, START_NS);
	assert_int_equal(sum->duration_ns, cuts * PIECE_NS);
	assert_int_equal(rbp_slice_sum(&all, &(struct rbp_measure){ .type = RBP_TYPE_CPU }), cuts);
	assert_int_equal(rbp_slice_sum(&all, &(struct rbp_measure){ .type = RBP_TYPE_INUSE_OBJECTS }), cuts);
	assert_int_equal(rbp_stat_number(sum, RBP_STAT_TICKS), 2 * cuts);
	assert_string_equal(comment_value(sum, "process.7.heap_growth.0"), growth);
	assert_in_range(rbp_expanded_size(file), 1, 1000);
}

static size_t count_files(const char *pattern)
{
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	size_t count = found.gl_pathc;
	globfree(&found);
	return count;
}

TEST(pieces_are_equal_whatever_else_cuts_the_period)
{
	static const struct {
		uint64_t period_s, pieces;
	} cases[] = { { 1, 1 }, { 10, 1 }, { 11, 2 }, { 15, 2 }, { 18, 2 }, { 19, 3 }, { 60, 7 }, { 3600, 400 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rbp_piece_clock clock = { .period_ns = cases[i].period_s * RBP_SECOND };
		uint64_t now = 0, count = 1, length_ns = clock.period_ns / cases[i].pieces;

		for (uint64_t due; (due = rbp_piece_due_ns(&clock)) != UINT64_MAX; now = due, count++) {
			assert_in_range(due - now, length_ns - 10, length_ns + 10);
			assert_false(rbp_piece_clock_cut(&clock, now + RBP_SECOND, RBP_SECOND, true));
			assert_true(rbp_piece_clock_cut(&clock, due, due - now - RBP_SECOND, true));
		}
		assert_int_equal(count, cases[i].pieces);
	}
}

TEST(neither_a_piece_nor_the_sum_grows_with_their_number)
{
	RBP_CLEANUP(rbp_pieces_clear) struct rbp_pieces pieces = { 0 };

	for (int number = 1; number <= 400; number++) {
		add_cut(&pieces, number);
		struct rbp_piece piece = rbp_pieces_take(&pieces);

		assert_in_range(rbp_expanded_size(&piece.file), 1, 1000);
		rbp_bytes_free(&piece.file);
	}
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = rbp_pieces_encode(&pieces);
	expect_sum(&file, 400);
}

/* A thread that lives for `life_ns`, and runs for 30 ns in `stack`. The wall time of that is 40 ns. */
static void add_thread(struct rbp_profile *cut, int id, uint64_t life_ns, const char *stack, int ticks)
{
	const int64_t values[][3] = { { ticks, 30, 40 }, { 0, 0, (int64_t)life_ns - 40 } };

	for (int asleep = 0; asleep < 2; asleep++) {
		struct rbp_labels labels = { .count = 0 };

		rbp_label_add_number(cut, &labels, RBP_LABEL_THREAD_ID, id);
		rbp_label_add_text(cut, &labels, RBP_LABEL_STATE, asleep ? "sleep" : "running");
		memcpy(rbp_profile_sample(cut, stack_of(cut, asleep ? "rest" : stack),
					  rbp_profile_labels(cut, &labels)),
		       values[asleep], sizeof(*values));
	}
}

TEST(ticks_stand_for_their_thread_in_pieces_without_any_but_not_for_its_start)
{
	RBP_CLEANUP(rbp_pieces_clear) struct rbp_pieces pieces = { 0 };

	for (int number = 0; number < 4; number++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *cut = rbp_profile_new();
		const char *none = "[unsampled]";

		rbp_type_add(cut, RBP_TYPE_SAMPLES);
		rbp_type_add(cut, RBP_TYPE_CPU);
		rbp_type_add(cut, RBP_TYPE_WALL);
		cut->duration_ns = PIECE_NS;
		cut->period = 25;
		add_thread(cut, 1, PIECE_NS, number == 1 ? "a" : number == 2 ? "b" : none, number == 1 || number == 2);
		add_thread(cut, 2, number ? PIECE_NS : PIECE_NS / 2, number ? "new" : none, number > 0);
		/* One tick stands for 100 ns at most, of this thread's 120. */
		add_thread(cut, 3, PIECE_NS, number ? none : "rare", !number);
		rbp_pieces_add(&pieces, cut);
	}
	free(rbp_pieces_encode(&pieces).data);
	RBP_CLEANUP(rbp_free) char *cpu = folded_text(pieces.sum, 1);
	struct rbp_slice all = rbp_slice_whole(pieces.sum);

	assert_string_equal(cpu, "[unsampled] 50\na 60\nb 60\nnew 90\nrare 100\n");
	assert_int_equal(rbp_slice_sum(&all, &(struct rbp_measure){ RBP_TYPE_WALL, RBP_LABEL_STATE, "running" }),
			 12 * 40);
}

TEST(a_period_replaces_its_pieces_in_a_directory_and_no_history)
{
	struct rbp_directory_options options = { .path = "d", .max_bytes = 4000, .max_age_ns = UINT64_MAX };
	RBP_CLEANUP(rbp_directory_free) struct rbp_directory *directory = NULL;
	static char data[2000];
	uint64_t removed[RBP_REMOVALS] = { 0 };
	struct rbp_error err;

	EXPECT_OK(rbp_directory_new("d", &options, &directory, &err), err);
	EXPECT_OK(rbp_directory_write(directory, &(struct rbp_bytes){ data, 2000 }, 1, PIECE_NS, removed, &err), err);
	for (uint32_t i = 0; i < 3; i++)
		EXPECT_OK(rbp_directory_write_piece(directory, &(struct rbp_piece){ { data, 600 }, START_NS, i },
						    removed, &err),
			  err);
	assert_int_equal(count_files("d/*.pb.gz"), 4);
	EXPECT_OK(rbp_directory_write(directory, &(struct rbp_bytes){ data, 2000 }, START_NS, PIECE_NS, removed, &err),
		  err);
	assert_int_equal(count_files("d/*"), 2);
	assert_int_equal(count_files("d/*Z.pb.gz"), 2);
}

/* Saves five pieces, starting again at the third, and ends without closing the spool. */
static void save_and_die(const char *root)
{
	struct rbp_pieces pieces = { 0 };
	struct rbp_spool *spool;
	struct rbp_error err;
	pid_t child = fork();

	if (child) {
		waitpid(child, NULL, 0);
		return;
	}
	if (rbp_spool_open(root, "otlp", &spool, &err))
		_exit(1);
	for (int number = 1; number <= 5; number++) {
		add_cut(&pieces, number);
		if (number == 3)
			rbp_pieces_rewind(&pieces);
		struct rbp_piece piece = rbp_pieces_take(&pieces);

		rbp_spool_save_piece(spool, &piece);
	}
	_exit(0);
}

static void expect_one_period(const char *root, struct rbp_bytes *file)
{
	RBP_CLEANUP(rbp_spool_free) struct rbp_spool *spool = NULL;
	struct rbp_error err;

	EXPECT_OK(rbp_spool_open(root, "otlp", &spool, &err), err);
	assert_int_equal(rbp_spool_counts(spool).waiting, 1);
	assert_int_equal(rbp_spool_counts(spool).counters.accepted, 1);
	assert_int_equal(rbp_spool_read(spool, 0, file), 0);
	assert_int_equal(count_files("*/otlp/*.piece"), 0);
}

TEST(a_spool_makes_one_period_of_the_pieces_that_a_kill_left)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };

	save_and_die("a");
	expect_one_period("a", &file);
	expect_sum(&file, 5);
}

TEST(pieces_beside_their_finished_period_are_not_sent)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };

	save_and_die("b");
	write_file("b/otlp/000000000001-60000ms.pb.gz", "whole", 5);
	expect_one_period("b", &file);
	assert_string_equal(file.data, "whole");
}

/* One slow request, of an endpoint that every service has. */
static void add_kept(struct rbp_profile *cut, const char *service, int64_t ms)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *process = rbp_profile_new();

	rbp_request_types_add(process);
	rbp_kept_write(process, process,
		       &(struct rbp_kept_request){ .id = ms,
						   .duration_ns = ms * (int64_t)RBP_MS,
						   .endpoint = rbp_profile_string(process, "GET /"),
						   .is_slowest = true });
	rbp_period_add(cut, process, &(struct rbp_identity){ .service = service });
}

TEST(a_period_keeps_the_slowest_requests_of_each_service)
{
	RBP_CLEANUP(rbp_pieces_clear) struct rbp_pieces pieces = { 0 };

	for (int i = 1; i <= 3 * RBP_KEPT_SLOWEST; i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *cut = rbp_profile_new();

		add_kept(cut, "quick", i);
		add_kept(cut, "slow", 1000 + i);
		rbp_pieces_add(&pieces, cut);
	}
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = rbp_pieces_encode(&pieces);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *period = NULL;
	struct rbp_error err;

	EXPECT_OK(rbp_pprof_read(&file, "the sum", &period, &err), err);
	RBP_CLEANUP(rbp_kept_free) rbp_kept_requests kept = rbp_kept_read(period);

	assert_int_equal(kept.count, 2 * RBP_KEPT_SLOWEST);
	assert_int_equal(kept.items[0].id, 1000 + 3 * RBP_KEPT_SLOWEST);
	assert_int_equal(kept.items[kept.count - 1].id, 2 * RBP_KEPT_SLOWEST + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_period_keeps_the_slowest_requests_of_each_service),
		cmocka_unit_test(pieces_are_equal_whatever_else_cuts_the_period),
		cmocka_unit_test(neither_a_piece_nor_the_sum_grows_with_their_number),
		cmocka_unit_test(ticks_stand_for_their_thread_in_pieces_without_any_but_not_for_its_start),
		cmocka_unit_test(a_period_replaces_its_pieces_in_a_directory_and_no_history),
		cmocka_unit_test(a_spool_makes_one_period_of_the_pieces_that_a_kill_left),
		cmocka_unit_test(pieces_beside_their_finished_period_are_not_sent),
	};

	return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
