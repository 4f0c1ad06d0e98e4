#include "ruby/layout/file.h"

#include "support.h"

static const uint32_t minor_versions[] = { 20600, 20700, 30000, 30100, 30200, 30300, 30400, 40000, 40006 };

static char *text_of(const struct rbp_layout *layout)
{
	struct rbp_bytes text;
	FILE *out = rbp_allocated(open_memstream(&text.data, &text.size));

	rbp_layout_write(layout, out);
	fclose(out);
	return text.data;
}

/* Each file in these tests says the same: Ruby 3.1.2, with ec.cfp at 24. */
static void expect_loads(const char *bytes, size_t size)
{
	struct rbp_layout layout, expected;
	struct rbp_error err;

	rbp_layout_builtin(RBP_RUBY(3, 1, 2), &expected);
	expected.ec_cfp = 24;
	write_file("ruby.layout", bytes, size);
	EXPECT_OK(rbp_layout_load("ruby.layout", &layout, &err), err);
	assert_memory_equal(&layout, &expected, sizeof(layout));
}

TEST(any_editors_text_loads_and_missing_keys_come_from_the_table)
{
	static const char *const cases[] = {
		"format = 1\nruby = 3.1.2\nec.cfp = 24\n",
		"\xef\xbb\xbfruby = 3.1.2\r\nec.cfp = 24\r\n",
		"ruby = 3.1.2\rec.cfp = 24",
		"# A comment.\n\n\tEC.CFP=24 # another\n Ruby\t=\t3.1.2 \n",
		"ruby = 3.1.2 #\xc2\xa0\nec.cfp = 24\nec.cfp = 24\n",
		/* A key that this release does not have is ignored. */
		"ruby = 3.1.2\nec.cfp = 24\nthread.native = 40\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_loads(cases[i], strlen(cases[i]));
}

TEST(utf16_loads_in_either_byte_order)
{
	static const uint16_t text[] = u"\ufeff# 価格\r\nruby = 3.1.2\r\nec.cfp = 24\r\n";
	char bytes[sizeof(text)];

	for (size_t big = 0; big < 2; big++) {
		for (size_t i = 0; i < ARRAY_SIZE(text); i++) {
			bytes[2 * i + big] = (char)text[i];
			bytes[2 * i + !big] = (char)(text[i] >> 8);
		}
		expect_loads(bytes, sizeof(bytes) - 2);
	}
}

TEST(a_bad_file_is_refused_with_its_line)
{
	static const char *const cases[][2] = {
		{ "", "has no `ruby = VERSION` line" },
		{ "ruby = 3.1.2\r\n\r\nnonsense\r\n", "f:3: 'nonsense' is not `key = value`" },
		{ "ruby = 3.1\n", "f:1: 'ruby = 3.1' is not a version" },
		{ "ruby = 3.1.2\nec.nothing = 8\n", "f:2: 'ec.nothing = 8' is an unknown key" },
		{ "ruby = 3.1.2\nec.cfp = 128\n", "f:2: 'ec.cfp = 128' is not a whole number in this key's range" },
		{ "ruby = 3.1.2\nec.cfp = -8\n", "not a whole number" },
		{ "ruby = 3.1.2\nec.cfp =\n", "not a whole number" },
		{ "ruby = 3.1.2\nec.cfp = 8\nec.cfp = 16\n", "f:3: 'ec.cfp = 16' is a second value" },
		{ "ruby = 3.1.2\nec.cfp =\xc2\xa0 8\n", "f:2: the line has a no-break space" },
		{ "ruby = 3.1.2\niseq.body = 57\n", "f:2: 'iseq.body = 57' is not a whole number in this key's range" },
		{ "ruby = 3.1.2\nhas_ractors = 0\n", "is an unknown key" },
		{ "format = 2\nruby = 3.1.2\n", "a format that this rbperf cannot read" },
		{ "ruby = 9.9.0\n", "has no value for ec.cfp" },
	};
	struct rbp_layout layout;
	struct rbp_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(rbp_layout_parse(cases[i][0], "f", &layout, &err), -EINVAL);
		EXPECT_CONTAINS(err.cause, cases[i][1]);
		EXPECT_CONTAINS(err.fix, "rbperf layout");
	}
	write_file("binary", "ruby = 3.1.2\n\0", 14);
	assert_int_equal(rbp_layout_load("binary", &layout, &err), -EINVAL);
	EXPECT_CONTAINS(err.cause, "not text");
}

TEST(a_file_can_change_a_number_of_the_release_table_and_the_walker_gets_it)
{
	struct rbp_layout layout, expected;
	struct rbp_error err;

	rbp_layout_builtin(RBP_RUBY(4, 0, 1), &expected);
	expected.iseq_body = 8;
	expected.imemo_mask = 0x1f01f;
	expected.shape_size = 48;
	EXPECT_OK(rbp_layout_parse("ruby = 4.0.1\niseq.body = 8\nIMEMO.MASK = 127007\nshape.size = 48\n", "f", &layout,
				   &err),
		  err);
	assert_memory_equal(&layout, &expected, sizeof(layout));
	assert_int_equal(rbp_layout_for_walker(&layout).iseq_body, 8);
	assert_int_equal(rbp_layout_for_walker(&layout).imemo_mask, 0x1f01f);
}

TEST(every_built_in_entry_is_complete_and_survives_a_round_trip)
{
	for (size_t i = 0; i < ARRAY_SIZE(minor_versions); i++) {
		struct rbp_layout layout, read;
		struct rbp_error err;

		assert_int_equal(rbp_layout_builtin(minor_versions[i], &layout), minor_versions[i]);
		for (const struct rbp_layout_field *field = rbp_layout_fields; field->key; field++) {
			uint32_t value = *rbp_layout_value(&layout, field);
			/* Only a class's ivars ever come first in their struct. */
			bool may_be_zero = strcmp(field->key, "class.ivars") == 0;

			EXPECT(rbp_layout_has(&layout, field) ? value || may_be_zero : !value, "%s is %u in Ruby %s",
			       field->key, value, rbp_version_text(layout.ruby).text);
		}
		RBP_CLEANUP(rbp_free) char *text = text_of(&layout);
		EXPECT_OK(rbp_layout_parse(text, "f", &read, &err), err);
		assert_memory_equal(&read, &layout, sizeof(layout));
	}
}

TEST(a_release_gets_the_nearest_entry_of_its_minor_version)
{
	static const uint32_t cases[][2] = { { 20610, 20600 }, { 30199, 30100 }, { 40005, 40000 }, { 40006, 40006 },
					     { 40099, 40006 }, { 20509, 0 },	 { 30500, 0 },	   { 90900, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rbp_layout layout;

		assert_int_equal(rbp_layout_builtin(cases[i][0], &layout), cases[i][1]);
		assert_int_equal(layout.ruby, cases[i][0]);
		assert_int_equal(layout.cfp_size != 0, cases[i][1] != 0);
	}
}

TEST(a_version_has_three_numbers)
{
	static const struct {
		const char *text;
		uint32_t version;
	} cases[] = { { "3.1.2", 30102 }, { "2.6.10", 20610 }, { "3.1", 0 }, { "3.1.2.1", 0 },
		      { "3.1.200", 0 },	  { "3.1.2p20", 0 },   { "", 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(rbp_version_parse(cases[i].text), cases[i].version);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_editors_text_loads_and_missing_keys_come_from_the_table),
		cmocka_unit_test(utf16_loads_in_either_byte_order),
		cmocka_unit_test(a_bad_file_is_refused_with_its_line),
		cmocka_unit_test(a_file_can_change_a_number_of_the_release_table_and_the_walker_gets_it),
		cmocka_unit_test(every_built_in_entry_is_complete_and_survives_a_round_trip),
		cmocka_unit_test(a_release_gets_the_nearest_entry_of_its_minor_version),
		cmocka_unit_test(a_version_has_three_numbers),
	};

	return cmocka_run_group_tests_name("layout_file", tests, enter_scratch_directory, leave_scratch_directory);
}
