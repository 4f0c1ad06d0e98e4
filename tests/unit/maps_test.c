#include "proc/maps.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "support.h"

static const char text[] = "1000-2000 r--p 00000000 fd:01 11     /usr/bin/ruby\n"
			   "2000-3000 r-xp 00001000 fd:01 11     /usr/bin/ruby\n"
			   "not a mapping\n"
			   "\n"
			   "7f00000000-7f00200000 r-xp 0002e000 103:0a 4294967297 /my rubies/libruby.so (deleted)\n"
			   "7f10000000-7f10001000 rwxp 00000000 00:00 0 \n"
			   "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0   [vsyscall]";

TEST(only_executable_mappings_are_kept)
{
	const struct rbp_mapping expected[] = {
		{ 0x2000, 0x3000, 0x1000, makedev(0xfd, 1), 11, "/usr/bin/ruby" },
		{ 0x7f00000000, 0x7f00200000, 0x2e000, makedev(0x103, 10), 4294967297, "/my rubies/libruby.so" },
		{ 0x7f10000000, 0x7f10001000, 0, 0, 0, "" },
		{ 0xffffffffff600000, 0xffffffffff601000, 0, 0, 0, "[vsyscall]" },
	};
	RBP_CLEANUP(rbp_maps_free) struct rbp_maps maps = { 0 };

	rbp_maps_parse("9000-a000 r-xp 00000000 fd:01 12 /replaced\n", &maps);
	rbp_maps_parse(text, &maps);
	assert_int_equal(maps.list.count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		assert_memory_equal(&maps.list.items[i], &expected[i], offsetof(struct rbp_mapping, path));
		assert_string_equal(maps.list.items[i].path, expected[i].path);
	}
}

TEST(a_mapping_holds_its_start_and_not_its_end)
{
	static const uint64_t cases[][2] = { { 0x1fff, 0 }, { 0x2000, 0x2000 }, { 0x2fff, 0x2000 }, { 0x3000, 0 } };
	RBP_CLEANUP(rbp_maps_free) struct rbp_maps maps = { 0 };

	rbp_maps_parse(text, &maps);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct rbp_mapping *mapping = rbp_maps_find(&maps, cases[i][0]);

		assert_int_equal(mapping ? mapping->start : 0, cases[i][1]);
	}
}

TEST(the_mapping_of_our_own_code_opens_as_our_program)
{
	RBP_CLEANUP(rbp_process_close) struct rbp_process process = RBP_PROCESS_INIT;
	RBP_CLEANUP(rbp_maps_free) struct rbp_maps maps = { 0 };
	struct stat opened = { 0 }, program = { 0 };
	struct rbp_error err;

	EXPECT_OK(rbp_process_open(&process, getpid(), &err), err);
	assert_int_equal(rbp_maps_read(&process, &maps), 0);
	const struct rbp_mapping *mapping = rbp_maps_find(&maps, (uintptr_t)rbp_maps_find);
	EXPECT(mapping, "our own code is not mapped");
	RBP_CLEANUP(rbp_close) int fd = rbp_mapping_open(&process, mapping);
	assert_int_equal(fstat(fd, &opened), 0);
	assert_int_equal(stat("/proc/self/exe", &program), 0);
	assert_int_equal(opened.st_ino, program.st_ino);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_executable_mappings_are_kept),
		cmocka_unit_test(a_mapping_holds_its_start_and_not_its_end),
		cmocka_unit_test(the_mapping_of_our_own_code_opens_as_our_program),
	};

	return cmocka_run_group_tests_name("maps", tests, NULL, NULL);
}
