/* The rules of docs/backends.md, under [spool] and [directory]: limits, failing disks, damage, and one agent at a time.
 */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent.h"

#define PERIOD_FILE(number) "00000000000" #number "-15000ms.pb.gz"
/* The fake wall clock starts at 08:00:00. */
#define FIRST_PROFILE "rbperf-20270115T075945.000Z"

static void mend_server(void)
{
	server.answer = 200;
	pass_time(RETRY_MAX_NS);
}

static uint64_t period_bytes(void)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes period = make_period(1);

	return period.size;
}

/* Room for so many periods, whose sizes differ by a few bytes. */
static uint64_t room_for(int periods)
{
	return periods * period_bytes() + period_bytes() / 2;
}

/* The spool does not look into what it is given. */
static void push_bytes(size_t size, uint64_t max_bytes)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes bytes = { rbp_alloc(size + 1, 1), size };

	rbp_spool_push(agent.spool, &bytes, PERIOD_NS, max_bytes);
}

static struct rbp_bytes contents(const char *path)
{
	struct rbp_bytes bytes;
	struct rbp_error err;

	EXPECT_OK(rbp_file_read(path, SIZE_MAX / 2, &bytes, &err), err);
	return bytes;
}

static void expect_contents(const char *path, const struct rbp_bytes *expected)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes bytes = contents(path);

	assert_int_equal(bytes.size, expected->size);
	assert_memory_equal(bytes.data, expected->data, bytes.size);
}

static void expect_refusal(const char *root, int code, const char *cause)
{
	struct rbp_spool *spool = NULL;
	struct rbp_error err;

	assert_int_equal(rbp_spool_open(root, "out", &spool, &err), code);
	assert_null(spool);
	assert_string_equal(err.cause, cause);
}

/* As another agent does. */
static int lock(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	EXPECT(flock(fd, LOCK_EX | LOCK_NB) == 0, "cannot lock %s", path);
	return fd;
}

static void leave_waiting(int periods)
{
	server.answer = RESET;
	start_agent();
	push(periods);
	stop_agent(false);
	server.answer = 200;
	server.count = 0;
	*agent.log = 0;
}

TEST(a_waiting_period_is_a_private_file_of_its_bytes)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes period = make_period(2);
	struct stat status;

	leave_waiting(2);
	assert_string_equal(files_in(SPOOL), PERIOD_FILE(1) " " PERIOD_FILE(2) " ledger");
	expect_contents(SPOOL PERIOD_FILE(2), &period);
	assert_true(stat(SPOOL PERIOD_FILE(2), &status) == 0 && (status.st_mode & 0777) == 0600);
	assert_true(stat("spool", &status) == 0 && (status.st_mode & 0777) == 0700);
}

TEST(a_full_spool_drops_the_oldest_that_is_not_being_sent_and_says_so_once_an_outage)
{
	static const char *const roots[] = { "spool", NULL };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		start_afresh(NULL);
		agent.root = roots[i];
		agent.max_bytes = room_for(3);
		server.answer = RESET;
		start_agent();
		push(6);
		expect_counts("accepted 6, overflow 3, waiting 3");
		if (agent.root)
			assert_string_equal(files_in(SPOOL),
					    PERIOD_FILE(1) " " PERIOD_FILE(5) " " PERIOD_FILE(6) " ledger");
		assert_int_equal(times_logged("the spool is full"), 1);
		mend_server();
		expect_requests("1a=reset 1a 5a 6a");
		assert_int_equal(rbp_spool_counts(agent.spool).waiting_bytes, 0);

		server.answer = RESET;
		push(4);
		expect_counts("accepted 10, delivered 3, overflow 4, waiting 3");
		assert_int_equal(times_logged("the spool is full"), 2);
	}
}

TEST(max_size_holds_to_the_byte_but_the_newest_period_always_stays)
{
	struct rbp_error err;

	EXPECT_OK(rbp_spool_open("spool", "out", &agent.spool, &err), err);
	push_bytes(60, 100);
	push_bytes(40, 100);
	expect_counts("accepted 2, waiting 2");
	push_bytes(1, 100);
	expect_counts("accepted 3, overflow 1, waiting 2");
	assert_int_equal(rbp_spool_counts(agent.spool).waiting_bytes, 41);
	push_bytes(101, 100);
	expect_counts("accepted 4, overflow 3, waiting 1");
	assert_string_equal(files_in(SPOOL), PERIOD_FILE(4) " ledger");
}

TEST(an_interval_that_does_not_fit_is_sent_when_it_fills_half_of_the_spool)
{
	agent.options.interval_ns = 100 * PERIOD_NS;
	agent.max_bytes = 2 * room_for(2);
	start_agent();
	push(7);
	expect_requests("1a+2a+3a 4a+5a+6a");
	expect_counts("accepted 7, delivered 6, waiting 1");
}

TEST(while_the_disk_fails_periods_wait_in_memory_in_their_turn)
{
	static const struct {
		int error;
		const char *warning;
	} cases[] = {
		{ ENOSPC, "so periods wait in memory: No space left on device [free some space]" },
		{ EDQUOT, "so periods wait in memory: Disk quota exceeded [free some space]" },
		{ EIO, "so periods wait in memory: Input/output error [give the spool another path]" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_afresh(NULL);
		server.answer = RESET;
		start_agent();
		push(1);
		disk.error = cases[i].error;
		push(2);
		assert_true(rbp_spool_counts(agent.spool).disk_failing);
		disk.error = 0;
		push(1);
		assert_false(rbp_spool_counts(agent.spool).disk_failing);
		assert_int_equal(times_logged(cases[i].warning), 1);
		assert_string_equal(files_in(SPOOL), PERIOD_FILE(1) " " PERIOD_FILE(4) " ledger");
		mend_server();
		expect_requests("1a=reset 1a 2a 3a 4a");
		expect_counts("accepted 4, delivered 4");
	}
}

TEST(a_full_disk_leaves_8_mb_in_memory_and_drops_no_file_for_that)
{
	struct rbp_error err;

	EXPECT_OK(rbp_spool_open("spool", "out", &agent.spool, &err), err);
	push_bytes(10, UINT64_MAX);
	disk.error = ENOSPC;
	for (int i = 0; i < 8; i++)
		push_bytes(1 << 20, UINT64_MAX);
	expect_counts("accepted 9, waiting 9");
	push_bytes(1, UINT64_MAX);
	expect_counts("accepted 10, overflow 1, waiting 9");
	assert_int_equal(rbp_spool_counts(agent.spool).waiting_bytes, 10 + (7 << 20) + 1);
	assert_string_equal(files_in(SPOOL), PERIOD_FILE(1) " ledger");
}

TEST(what_was_only_in_memory_is_counted_as_lost_after_an_exit_or_a_kill)
{
	for (int killed = 0; killed < 2; killed++) {
		start_afresh(NULL);
		server.answer = RESET;
		start_agent();
		push(1);
		disk.error = ENOSPC;
		push(2);
		if (killed)
			kill_agent();
		else
			stop_agent(false);
		server.answer = 200;
		start_agent();
		expect_requests("1a=reset 1a");
		expect_counts("accepted 3, delivered 1, lost 2");
		assert_int_equal(times_logged("the last run lost 2 periods"), killed);
		assert_int_equal(times_logged("dropped 2 periods that had not been sent [free some space"), !killed);
	}
}

TEST(a_spool_in_memory_writes_nothing_and_says_what_an_exit_drops)
{
	agent.root = NULL;
	server.answer = RESET;
	start_agent();
	save_piece(0);
	push(1);
	assert_false(rbp_spool_counts(agent.spool).disk_failing);
	stop_agent(true);
	assert_int_equal(access("spool", F_OK), -1);
	EXPECT_CONTAINS(agent.log, "dropped 1 period that had not been sent [give [spool] a path");
}

TEST(a_disk_that_is_full_at_the_start_is_used_once_it_has_room)
{
	disk.error = ENOSPC;
	server.answer = RESET;
	start_agent();
	assert_true(rbp_spool_counts(agent.spool).disk_failing);
	push(1);
	disk.error = 0;
	push(1);
	assert_int_equal(times_logged("wait in memory"), 1);
	assert_string_equal(files_in(SPOOL), PERIOD_FILE(2) " ledger");
	mend_server();
	expect_counts("accepted 2, delivered 2");
}

TEST(a_spool_that_is_removed_is_made_again_with_its_counts)
{
	server.answer = RESET;
	start_agent();
	push(2);
	assert_false(remove(SPOOL PERIOD_FILE(1)) || remove(SPOOL PERIOD_FILE(2)) || remove(SPOOL "ledger") ||
		     remove(SPOOL) || remove("spool"));
	push(1);
	assert_string_equal(files_in(SPOOL), PERIOD_FILE(3) " ledger");
	mend_server();
	expect_requests("1a=reset 1a 3a");
	kill_agent();
	start_agent();
	expect_counts("accepted 3, delivered 2, damaged 1");
}

TEST(a_damaged_file_is_counted_and_the_rest_of_its_interval_is_sent)
{
	for (int kind = 0; kind < 3; kind++) {
		start_afresh(NULL);
		agent.options.interval_ns = 3 * PERIOD_NS;
		leave_waiting(2);
		if (kind == 2)
			write_file(SPOOL PERIOD_FILE(2), "not a profile", 13);
		else
			assert_int_equal(truncate(SPOOL PERIOD_FILE(2), kind * (period_bytes() - 5)), 0);
		start_agent();
		push(1);
		expect_requests("1a+3a");
		expect_counts("accepted 3, delivered 2, damaged 1");
		assert_string_equal(files_in(SPOOL), "ledger");
		assert_string_equal(agent.log,
				    "output out: dropped a period whose file in the spool is damaged or gone\n");
	}
}

TEST(a_file_that_cannot_be_opened_for_lack_of_descriptors_is_not_damaged)
{
	for (int restart = 0; restart < 2; restart++) {
		start_afresh(NULL);
		start_agent();
		disk.read_error = EMFILE;
		push(2);
		expect_counts("accepted 2, waiting 2");
		assert_int_equal(times_logged("cannot read the spool: Too many open files"), 1);
		if (restart)
			stop_agent(true);
		disk.read_error = 0;
		if (restart)
			start_agent();
		pass_time(RETRY_MAX_NS);
		expect_requests("1a 2a");
		expect_counts("accepted 2, delivered 2");
	}
}

TEST(without_its_counters_a_spool_sends_its_files_and_reuses_no_number)
{
	static const char *const contents[] = { "", "\1\2\3", "rbperf-spool 1\naccep",
						"rbperf-spool 1\nsending_periods 9\n" };

	for (size_t i = 0; i < ARRAY_SIZE(contents); i++) {
		start_afresh(NULL);
		leave_waiting(2);
		write_file(SPOOL "ledger", contents[i], strlen(contents[i]));
		start_agent();
		server.answer = RESET;
		push(1);
		expect_requests("1a 2a 3a=reset");
		expect_counts("accepted 3, delivered 2, waiting 1");
		assert_string_equal(files_in(SPOOL), PERIOD_FILE(3) " ledger");
	}
}

TEST(files_of_other_names_and_links_are_left_alone)
{
	leave_waiting(1);
	write_file(SPOOL "2-15000ms.pb.gz", "mine", 4);
	write_file(SPOOL PERIOD_FILE(3) "~", "mine", 4);
	assert_int_equal(symlink(PERIOD_FILE(1), SPOOL PERIOD_FILE(4)), 0);
	start_agent();
	expect_counts("accepted 1, delivered 1");
	assert_string_equal(files_in(SPOOL), PERIOD_FILE(3) "~ " PERIOD_FILE(4) " 2-15000ms.pb.gz ledger");
}

TEST(a_spool_of_another_format_is_refused_and_unchanged)
{
	struct rbp_bytes counters = { "rbperf-spool 2\n", 15 };

	leave_waiting(1);
	write_file(SPOOL "ledger", counters.data, counters.size);
	expect_refusal("spool", -EPROTO, "the spool in spool/out has format 2, and this rbperf reads format 1");
	assert_string_equal(files_in(SPOOL), PERIOD_FILE(1) " ledger");
	expect_contents(SPOOL "ledger", &counters);
}

TEST(a_spool_that_is_in_use_or_no_directory_is_refused)
{
	leave_waiting(0);
	int held = lock("spool");

	assert_int_equal(symlink("spool", "link"), 0);
	expect_refusal("link", -EBUSY, "another agent is using the spool in link");
	close(held);

	held = lock(SPOOL "ledger");
	assert_false(mkdir("other", 0700) || symlink("../" SPOOL, "other/out"));
	expect_refusal("other", -EBUSY, "another agent is using the spool in other");
	close(held);

	write_file("file", "", 0);
	expect_refusal("file", -ENOTDIR, "cannot keep a spool in file/out: Not a directory");
}

TEST(the_outputs_of_one_agent_share_a_root_and_hold_it_until_the_last_is_closed)
{
	RBP_CLEANUP(rbp_spool_free) struct rbp_spool *second = NULL;
	struct rbp_error err;

	start_agent();
	EXPECT_OK(rbp_spool_open("spool", "second", &second, &err), err);
	stop_agent(false);
	RBP_CLEANUP(rbp_close) int root = open("spool", O_RDONLY | O_CLOEXEC);

	assert_int_equal(flock(root, LOCK_EX | LOCK_NB), -1);
	rbp_spool_free(&second);
	assert_int_equal(flock(root, LOCK_EX | LOCK_NB), 0);
}

TEST(a_reload_knows_a_spool_by_any_path_and_moves_what_waits_to_a_new_one)
{
	RBP_CLEANUP(rbp_spool_free) struct rbp_spool *disk_spool = NULL, *memory = NULL;
	struct rbp_error err;

	leave_waiting(3);
	EXPECT_OK(rbp_spool_open("spool", "out", &disk_spool, &err), err);
	EXPECT_OK(rbp_spool_open(NULL, "out", &memory, &err), err);
	assert_true(rbp_spool_is(disk_spool, "./spool/.", "out") && rbp_spool_is(memory, NULL, "out"));
	assert_false(rbp_spool_is(disk_spool, "spool", "other") || rbp_spool_is(disk_spool, NULL, "out") ||
		     rbp_spool_is(memory, "spool", "out") || rbp_spool_is(memory, NULL, "other"));

	disk.read_error = EMFILE;
	rbp_spool_move(memory, disk_spool);
	assert_string_equal(counts_text(rbp_spool_counts(disk_spool)), "accepted 3, waiting 3");
	disk.read_error = 0;

	assert_int_equal(remove(SPOOL PERIOD_FILE(2)), 0);
	rbp_spool_move(memory, disk_spool);
	assert_string_equal(counts_text(rbp_spool_counts(disk_spool)), "accepted 3, delivered 2, damaged 1");
	rbp_spool_move(disk_spool, memory);
	rbp_spool_free(&disk_spool);
	start_agent();
	expect_requests("1a 3a");
}

TEST(a_directory_gets_each_period_as_it_is_in_place_of_its_pieces)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes period = make_period(1);

	agent.options.kind = RBP_OUTPUT_DIRECTORY;
	start_agent();
	save_piece(0);
	save_piece(1);
	pass_time(0);
	assert_string_equal(files_in("profiles"), FIRST_PROFILE ".pb.gz " FIRST_PROFILE ".piece-001.pb.gz");
	save_piece(2); /* which the thread has not yet written when the period ends */
	push(1);
	assert_string_equal(files_in("profiles"), FIRST_PROFILE ".pb.gz");
	expect_contents("profiles/" FIRST_PROFILE ".pb.gz", &period);
	expect_counts("accepted 1, delivered 1");
}

TEST(a_write_to_a_directory_that_fails_is_tried_again)
{
	agent.options.kind = RBP_OUTPUT_DIRECTORY;
	agent.root = NULL;
	start_agent();
	disk.error = EIO;
	push(1);
	assert_true(rbp_spool_counts(agent.spool).write_failing);
	assert_string_equal(files_in("profiles"), "");
	disk.error = 0;
	pass_time(RETRY_MIN_NS);
	assert_false(rbp_spool_counts(agent.spool).write_failing);
	assert_string_equal(files_in("profiles"), FIRST_PROFILE ".pb.gz");
	expect_counts("accepted 1, delivered 1");
}

TEST(a_directory_counts_what_it_removes_and_rejects_what_it_can_never_take)
{
	agent.options.kind = RBP_OUTPUT_DIRECTORY;
	agent.options.directory.max_bytes = room_for(1);
	start_agent();
	for (int i = 0; i < 3; i++, pass_time(PERIOD_NS))
		push(1);
	assert_int_equal(rbp_spool_counts(agent.spool).removed[RBP_REMOVED_SIZE], 2);

	agent.options.directory.max_bytes = 10;
	push(1);
	expect_counts("accepted 4, delivered 3, rejected 1");
	EXPECT_CONTAINS(agent.log, "is larger than max_size; that period is dropped");

	agent.options.directory.max_bytes = room_for(1);
	assert_false(rename("profiles", "old") || mkdir("profiles", 0700));
	int held = lock("profiles");

	push(1);
	close(held);
	expect_counts("accepted 5, delivered 3, rejected 2");
	assert_string_equal(files_in("profiles"), "");
}

static char *stored; /* the path of tests/stored/spool-1/otlp */

TEST(a_spool_of_format_1_is_sent_whole)
{
	static const char *const names[] = { "000000000001-499ms.pb.gz", "000000000002-500ms.pb.gz",
					     "000000000003-212ms.pb.gz", "ledger" };
	struct rbp_bytes files[ARRAY_SIZE(names)];

	EXPECT(stored, "run this from the root of the repository");
	assert_false(mkdir("spool", 0700) || mkdir(SPOOL, 0700));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		RBP_CLEANUP(rbp_free) char *from = rbp_format("%s/%s", stored, names[i]);
		RBP_CLEANUP(rbp_free) char *to = rbp_format(SPOOL "%s", names[i]);

		files[i] = contents(from);
		write_file(to, files[i].data, files[i].size);
	}
	agent.options.kind = RBP_OUTPUT_DIRECTORY;
	start_agent();
	expect_counts("accepted 3, delivered 3");
	assert_string_equal(agent.log, "");

	RBP_CLEANUP(rbp_free) char *written = rbp_format("%s", files_in("profiles"));
	char *rest = written;

	for (size_t i = 0; i < 3; i++) {
		RBP_CLEANUP(rbp_free) char *path = rbp_format("profiles/%s", strsep(&rest, " ") ?: "");

		expect_contents(path, &files[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		rbp_bytes_free(&files[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		AGENT_TEST(a_waiting_period_is_a_private_file_of_its_bytes),
		AGENT_TEST(a_full_spool_drops_the_oldest_that_is_not_being_sent_and_says_so_once_an_outage),
		AGENT_TEST(max_size_holds_to_the_byte_but_the_newest_period_always_stays),
		AGENT_TEST(an_interval_that_does_not_fit_is_sent_when_it_fills_half_of_the_spool),
		AGENT_TEST(while_the_disk_fails_periods_wait_in_memory_in_their_turn),
		AGENT_TEST(a_full_disk_leaves_8_mb_in_memory_and_drops_no_file_for_that),
		AGENT_TEST(what_was_only_in_memory_is_counted_as_lost_after_an_exit_or_a_kill),
		AGENT_TEST(a_spool_in_memory_writes_nothing_and_says_what_an_exit_drops),
		AGENT_TEST(a_disk_that_is_full_at_the_start_is_used_once_it_has_room),
		AGENT_TEST(a_spool_that_is_removed_is_made_again_with_its_counts),
		AGENT_TEST(a_damaged_file_is_counted_and_the_rest_of_its_interval_is_sent),
		AGENT_TEST(a_file_that_cannot_be_opened_for_lack_of_descriptors_is_not_damaged),
		AGENT_TEST(without_its_counters_a_spool_sends_its_files_and_reuses_no_number),
		AGENT_TEST(files_of_other_names_and_links_are_left_alone),
		AGENT_TEST(a_spool_of_another_format_is_refused_and_unchanged),
		AGENT_TEST(a_spool_that_is_in_use_or_no_directory_is_refused),
		AGENT_TEST(the_outputs_of_one_agent_share_a_root_and_hold_it_until_the_last_is_closed),
		AGENT_TEST(a_reload_knows_a_spool_by_any_path_and_moves_what_waits_to_a_new_one),
		AGENT_TEST(a_directory_gets_each_period_as_it_is_in_place_of_its_pieces),
		AGENT_TEST(a_write_to_a_directory_that_fails_is_tried_again),
		AGENT_TEST(a_directory_counts_what_it_removes_and_rejects_what_it_can_never_take),
		AGENT_TEST(a_spool_of_format_1_is_sent_whole),
	};

	stored = realpath("tests/stored/spool-1/otlp", NULL);
	return RUN_AGENT_TESTS("spool", tests);
}
