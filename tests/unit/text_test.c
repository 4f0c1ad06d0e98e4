#include "base/text.h"

#include "support.h"

TEST(malformed_utf8_is_escaped_byte_by_byte)
{
	static const struct {
		const char *bytes;
		size_t size;
		const char *text;
	} cases[] = {
		{ "", 0, "" },
		{ "größe 価格 🙂", 19, "größe 価格 🙂" },
		{ "a\n\x1b", 3, "a\n\x1b" },
		{ "a\0z", 3, "a\\x00z" },
		{ "\x80", 1, "\\x80" },
		{ "\xc0\xaf", 2, "\\xC0\\xAF" }, /* overlong */
		{ "\xe0\x9f\xbf", 3, "\\xE0\\x9F\\xBF" }, /* overlong */
		{ "\xed\xa0\x80", 3, "\\xED\\xA0\\x80" }, /* a surrogate */
		{ "\xf4\x8f\xbf\xbf", 4, "\xf4\x8f\xbf\xbf" }, /* the last character */
		{ "\xf4\x90\x80\x80", 4, "\\xF4\\x90\\x80\\x80" },
		{ "価", 2, "\\xE4\\xBE" }, /* cut by the size */
		{ "\xe4z", 2, "\\xE4z" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_free) char *text = rbp_text_utf8(cases[i].bytes, cases[i].size);

		assert_string_equal(text, cases[i].text);
	}
}

TEST(controls_cannot_reach_a_terminal)
{
	static const char right_to_left[] = { '\xe2', '\x80', '\xae', 0 };
	static const char *const cases[][2] = {
		{ "Shop#größe", "Shop#größe" },	      { "a\tb\nc\r", "a\\tb\\nc\\x0D" },
		{ "\x1b[2J\x7f", "\\x1B[2J\\x7F" },   { "\xc2\x9b", "\\xC2\\x9B" },
		{ right_to_left, "\\xE2\\x80\\xAE" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_free) char *text = rbp_text_printable(cases[i][0]);

		assert_string_equal(text, cases[i][1]);
	}
}

TEST(fitting_drops_whole_characters_from_the_middle)
{
	static const struct {
		const char *text;
		size_t width;
		const char *fitted;
	} cases[] = {
		{ "abcdefghi", 9, "abcdefghi" }, { "abcdefghij", 9, "ab...ghij" }, { "äöüäöüäöüß", 9, "äö...äöüß" },
		{ "abcdefghij", 0, "...ij" },	 { "a\nb", 9, "a\\nb" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_free) char *text = rbp_text_fit(cases[i].text, cases[i].width);

		assert_string_equal(text, cases[i].fitted);
	}
}

TEST(widths_are_in_columns)
{
	static const struct {
		const char *text;
		size_t width;
	} cases[] = {
		{ "", 0 },	  { "größe", 5 },  { "価格", 4 },     { "🙂", 2 },
		{ "e\u0301", 1 }, { "a\xe4z", 3 }, { "\xc2\x9b", 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(rbp_text_width(cases[i].text), cases[i].width);
}

TEST(fitting_splits_no_wide_character_and_parts_no_accent_from_its_letter)
{
	static const struct {
		const char *text;
		size_t width;
		const char *fitted;
	} cases[] = {
		{ "一二三四五", 10, "一二三四五" },
		{ "一二三四五", 9, "一...四五" },
		{ "一二三四五", 8, "...四五" },
		{ "一二三四五", 7, "...五" },
		{ "abcde\u0301fghi", 9, "abcde\u0301fghi" },
		{ "ae\u0301cdef\u0301ghij\u0301", 9, "ae\u0301...ghij\u0301" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_free) char *text = rbp_text_fit(cases[i].text, cases[i].width);

		assert_string_equal(text, cases[i].fitted);
	}
}

TEST(escaping_twice_changes_nothing)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		uint64_t bytes[2] = { random_next(&seed), random_next(&seed) };
		RBP_CLEANUP(rbp_free) char *once = rbp_text_utf8((const char *)bytes, sizeof(bytes));
		RBP_CLEANUP(rbp_free) char *twice = rbp_text_utf8(once, strlen(once));

		assert_string_equal(once, twice);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(malformed_utf8_is_escaped_byte_by_byte),
		cmocka_unit_test(controls_cannot_reach_a_terminal),
		cmocka_unit_test(fitting_drops_whole_characters_from_the_middle),
		cmocka_unit_test(widths_are_in_columns),
		cmocka_unit_test(fitting_splits_no_wide_character_and_parts_no_accent_from_its_letter),
		cmocka_unit_test(escaping_twice_changes_nothing),
	};

	return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
