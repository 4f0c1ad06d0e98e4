#include "base/text_file.h"

#include "support.h"

#define BYTES(text) ((struct rbp_bytes){ .data = (text), .size = sizeof(text) - 1 })

TEST(the_mark_decides_and_nothing_is_guessed)
{
	const struct {
		struct rbp_bytes file;
		bool marked;
		const char *text;
	} cases[] = {
		{ BYTES(""), false, "" },
		{ BYTES("a\r\n“b”\u00a0"), false, "a\r\n“b”\u00a0" },
		{ BYTES("caf\xe9"), false, "caf\xe9" },
		{ BYTES("\xef\xbb"), false, "\xef\xbb" },
		{ BYTES("\ufeff"), true, "" },
		{ BYTES("\ufeff価\n"), true, "価\n" },
		{ BYTES("\xff\xfe"), true, "" },
		{ BYTES("\xff\xfez\0\r\0\n\0\xa1\x4f\x3d\xd8\x42\xde"), true, "z\r\n価🙂" },
		{ BYTES("\xfe\xff\0z\0\r\0\n\x4f\xa1\xd8\x3d\xde\x42"), true, "z\r\n価🙂" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
		struct rbp_error err;

		write_file("text", cases[i].file.data, cases[i].file.size);
		EXPECT_OK(rbp_text_file_read("text", 100, &text, &err), err);
		assert_string_equal(text.data, cases[i].text);
		assert_int_equal(text.size, strlen(cases[i].text));
		assert_int_equal(rbp_text_has_byte_order_mark(&cases[i].file), cases[i].marked);
	}
}

TEST(what_is_not_text_is_refused)
{
	const struct {
		struct rbp_bytes file;
		const char *cause;
	} cases[] = {
		{ BYTES("z\0\n\0"), "text is not text" }, /* UTF-16 without its mark */
		{ BYTES("\xff\xfe\0\0z\0\0\0"), "text is not text" }, /* UTF-32 */
		{ BYTES("\xff\xfez\0\n\0z"), "text begins as UTF-16, but line 2 has half a character" },
		{ BYTES("\xff\xfe\x3d\xd8"), "text begins as UTF-16, but line 1 has half a character" },
		{ BYTES("\xfe\xff\0\n\0\n\xde\x42\0\n"), "text begins as UTF-16, but line 3 has half a character" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rbp_bytes text = { 0 };
		struct rbp_error err;

		write_file("text", cases[i].file.data, cases[i].file.size);
		assert_true(rbp_text_file_read("text", 100, &text, &err) < 0);
		assert_string_equal(err.cause, cases[i].cause);
		EXPECT_CONTAINS(err.fix, "UTF-8");
		assert_null(text.data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_mark_decides_and_nothing_is_guessed),
		cmocka_unit_test(what_is_not_text_is_refused),
	};

	return cmocka_run_group_tests_name("text_file", tests, enter_scratch_directory, leave_scratch_directory);
}
