#include "store/directory.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "support.h"

#define PERIOD_NS (15 * RBP_SECOND)

static int write_period(struct rbp_directory *directory, int number, size_t size, uint64_t *removed)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes period = { rbp_alloc(size, 1), size };
	struct rbp_error err;

	return rbp_directory_write(directory, &period, number * PERIOD_NS, PERIOD_NS, removed, &err);
}

static struct rbp_directory *open_directory(const struct rbp_directory_options *options)
{
	struct rbp_directory *directory;
	struct rbp_error err;

	EXPECT_OK(rbp_directory_new(options->path, options, &directory, &err), err);
	return directory;
}

/* Dates them all to 1970 if `age`. */
static size_t count_files(const char *pattern, bool age)
{
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	size_t count = found.gl_pathc;
	for (size_t i = 0; age && i < count; i++)
		utimensat(AT_FDCWD, found.gl_pathv[i], (struct timespec[2]){ 0 }, 0);
	globfree(&found);
	return count;
}

TEST(a_period_above_max_size_removes_nothing)
{
	struct rbp_directory_options options = { .path = "a", .max_bytes = 3000, .max_age_ns = UINT64_MAX };
	RBP_CLEANUP(rbp_directory_free) struct rbp_directory *directory = open_directory(&options);
	uint64_t removed[RBP_REMOVALS] = { 0 };

	for (int number = 1; number <= 5; number++)
		assert_int_equal(write_period(directory, number, 1000, removed), 0);
	assert_int_equal(write_period(directory, 6, 3001, removed), -EFBIG);
	assert_int_equal(removed[RBP_REMOVED_SIZE], 2);
	assert_int_equal(count_files("a/*", false), 3);
}

TEST(a_period_written_again_counts_once)
{
	struct rbp_directory_options options = { .path = "b", .max_bytes = 3000, .max_age_ns = UINT64_MAX };
	RBP_CLEANUP(rbp_directory_free) struct rbp_directory *directory = open_directory(&options);
	uint64_t removed[RBP_REMOVALS] = { 0 };

	for (int i = 0; i < 6; i++)
		assert_int_equal(write_period(directory, 1 + (i > 0), 1000, removed), 0);
	assert_int_equal(removed[RBP_REMOVED_SIZE], 0);
	assert_int_equal(count_files("b/*", false), 2);
}

TEST(files_beyond_what_max_age_holds_go_at_once_and_the_rest_one_by_one)
{
	struct rbp_directory_options options = { .path = "c", .max_bytes = 1 << 20, .max_age_ns = 4 * PERIOD_NS };
	RBP_CLEANUP(rbp_directory_free) struct rbp_directory *directory = open_directory(&options);
	uint64_t removed[RBP_REMOVALS] = { 0 };

	for (int number = 1; number <= 10; number++)
		assert_int_equal(write_period(directory, number, 10, removed), 0);
	rbp_directory_free(&directory);
	assert_int_equal(count_files("c/*", true), 10);
	write_file("c/rbperf-19700101T000000.000Z.partial", "", 0);
	directory = open_directory(&options);
	assert_int_equal(write_period(directory, 11, 10, removed), 0);
	assert_int_equal(removed[RBP_REMOVED_AGE], 6);
	assert_int_equal(count_files("c/*", false), 5);
	assert_int_equal(write_period(directory, 12, 10, removed), 0);
	assert_int_equal(removed[RBP_REMOVED_AGE], 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_period_above_max_size_removes_nothing),
		cmocka_unit_test(a_period_written_again_counts_once),
		cmocka_unit_test(files_beyond_what_max_age_holds_go_at_once_and_the_rest_one_by_one),
	};

	return cmocka_run_group_tests_name("directory", tests, enter_scratch_directory, leave_scratch_directory);
}
