/* Whole files in, and atomic replacement out. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output/file.h"
#include "support.h"

static void expect_file(const char *path, const char *text)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes bytes = { 0 };
	struct rbp_error err;

	EXPECT_OK(rbp_file_read(path, 1024, &bytes, &err), err);
	assert_string_equal(bytes.data, text);
}

static void expect_no_temporary(void)
{
	DIR *directory = rbp_allocated(opendir("."));

	for (const struct dirent *entry; (entry = readdir(directory));)
		EXPECT(!rbp_starts_with(entry->d_name, ".rbperf"), "%s was left behind", entry->d_name);
	closedir(directory);
}

static mode_t mode_of(const char *path)
{
	struct stat status = { 0 };

	assert_int_equal(lstat(path, &status), 0);
	return status.st_mode;
}

static int replace(const char *path, const char *text, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_output_close) struct rbp_output output = RBP_OUTPUT_INIT;
	int ret = rbp_output_open(&output, path, err);

	if (ret)
		return ret;
	fputs(text, output.stream);
	return rbp_output_commit(&output, err);
}

TEST(a_file_is_private_whatever_it_replaces)
{
	struct rbp_error err;

	EXPECT_OK(replace("modes", "first", &err), err);
	assert_int_equal(mode_of("modes"), S_IFREG | 0600);
	assert_int_equal(chmod("modes", 0644), 0);
	EXPECT_OK(replace("modes", "second", &err), err);
	assert_int_equal(mode_of("modes"), S_IFREG | 0600);
	expect_file("modes", "second");
	expect_no_temporary();
}

TEST(without_a_commit_the_old_file_stays)
{
	struct rbp_output output = RBP_OUTPUT_INIT;
	struct rbp_error err;

	write_file("kept", "old", 3);
	EXPECT_OK(rbp_output_open(&output, "kept", &err), err);
	fputs("new", output.stream);
	fflush(output.stream);
	expect_file("kept", "old");
	rbp_output_close(&output);
	expect_file("kept", "old");
	expect_no_temporary();
}

TEST(a_failed_write_is_reported_and_the_old_file_stays)
{
	struct rlimit before;
	struct rbp_error err;

	write_file("limited", "old", 3);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, before.rlim_max });
	int ret = replace("limited", "more than four bytes", &err);
	setrlimit(RLIMIT_FSIZE, &before);

	assert_int_equal(ret, -EFBIG);
	EXPECT_CONTAINS(err.cause, "cannot write limited");
	expect_file("limited", "old");
	expect_no_temporary();
}

TEST(a_link_stays_and_its_target_is_replaced)
{
	struct rbp_error err;

	write_file("target", "old", 3);
	assert_int_equal(symlink("target", "link"), 0);
	EXPECT_OK(replace("link", "new", &err), err);
	assert_true(S_ISLNK(mode_of("link")));
	expect_file("target", "new");
}

TEST(a_pipe_is_written_in_place)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes bytes = { 0 };
	struct rbp_error err;

	assert_int_equal(mkfifo("pipe", 0600), 0);
	RBP_CLEANUP(rbp_close) int reader = open("pipe", O_RDONLY | O_NONBLOCK);
	EXPECT_OK(replace("pipe", "through", &err), err);
	assert_int_equal(rbp_read_all(reader, 100, &bytes), 0);
	assert_string_equal(bytes.data, "through");
	assert_true(S_ISFIFO(mode_of("pipe")));
}

TEST(a_bad_path_fails_at_open)
{
	static const struct {
		const char *path;
		int ret;
	} cases[] = { { "", -ENOENT },
		      { "absent/file", -ENOENT },
		      { "absent/", -ENOENT },
		      { ".", -EISDIR },
		      { "plain/file", -ENOTDIR } };

	write_file("plain", "", 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_output_close) struct rbp_output output = RBP_OUTPUT_INIT;
		struct rbp_error err;
		int ret = rbp_output_open(&output, cases[i].path, &err);

		EXPECT(ret == cases[i].ret, "'%s': got %d", cases[i].path, ret);
		EXPECT_CONTAINS(err.fix, "-o");
	}
}

TEST(reading_stops_just_past_the_limit)
{
	static const char zeros[10000];
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes bytes = { 0 };
	struct rbp_error err;

	write_file("zeros", zeros, sizeof(zeros));
	assert_int_equal(rbp_file_read("zeros", sizeof(zeros) - 1, &bytes, &err), -EFBIG);
	EXPECT_OK(rbp_file_read("zeros", sizeof(zeros), &bytes, &err), err);
	assert_int_equal(bytes.size, sizeof(zeros));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_is_private_whatever_it_replaces),
		cmocka_unit_test(without_a_commit_the_old_file_stays),
		cmocka_unit_test(a_failed_write_is_reported_and_the_old_file_stays),
		cmocka_unit_test(a_link_stays_and_its_target_is_replaced),
		cmocka_unit_test(a_pipe_is_written_in_place),
		cmocka_unit_test(a_bad_path_fails_at_open),
		cmocka_unit_test(reading_stops_just_past_the_limit),
	};

	return cmocka_run_group_tests_name("output", tests, enter_scratch_directory, leave_scratch_directory);
}
