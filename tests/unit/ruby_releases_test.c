/* What must hold for every row of the release table, also for one that is yet to be added. */
#include "ruby/layout/releases.h"

#include "ruby/layout/file.h"
#include "support.h"

#define EACH_ROW(row) for (const struct rbp_ruby_release *row = rbp_ruby_releases; (row)->version; (row)++)

static uint32_t value_at(const struct rbp_layout *layout, size_t offset)
{
	return *rbp_layout_value(layout, &(struct rbp_layout_field){ .offset = offset });
}

static bool is_set_anywhere(size_t offset)
{
	EACH_ROW(row)
		for (const struct rbp_ruby_fact *fact = row->facts; fact->name; fact++)
			if (fact->offset == offset)
				return true;
	return false;
}

TEST(rows_ascend_and_each_has_its_tag_and_a_layout_file)
{
	uint32_t previous = 0;

	EACH_ROW(row) {
		RBP_CLEANUP(rbp_free) char *tag = rbp_format("%s", row->tag);
		struct rbp_layout layout;

		for (char *at; (at = strchr(tag, '_'));)
			*at = '.';
		assert_int_equal(rbp_version_parse(tag + 1), row->version);
		assert_int_equal(row->version % 100, 0);
		assert_true(row->version > previous);
		EXPECT(rbp_layout_builtin(row->version, &layout) == row->version, "%s has no layout file", row->tag);
		previous = row->version;
	}
	assert_int_not_equal(previous, 0);
}

/* Else a new Ruby would be taken for a known one, and read by the rules of the last. */
TEST(every_layout_file_has_a_row)
{
	for (uint32_t version = RBP_RUBY(1, 0, 99); version < RBP_RUBY(10, 0, 0); version += 100) {
		struct rbp_layout layout;
		bool has_row = false;

		EACH_ROW(row)
			has_row |= rbp_version_same_minor(row->version, version);
		EXPECT(has_row || !rbp_layout_builtin(version, &layout), "Ruby %s has no row",
		       rbp_version_minor_text(version).text);
	}
}

TEST(each_fact_cites_a_file_and_changes_something_once)
{
	EACH_ROW(row) {
		struct rbp_layout before = rbp_releases_layout(row->version - 1);

		for (const struct rbp_ruby_fact *fact = row->facts; fact->name; fact++) {
			EXPECT(rbp_ends_with(fact->file, ".c") || rbp_ends_with(fact->file, ".h"),
			       "%s cites no source file in %s", fact->name, row->tag);
			EXPECT(row == rbp_ruby_releases || value_at(&before, fact->offset) != fact->value,
			       "%s does not change in %s", fact->name, row->tag);
			for (const struct rbp_ruby_fact *earlier = row->facts; earlier < fact; earlier++)
				EXPECT(earlier->offset != fact->offset, "%s is set twice in %s", fact->name, row->tag);
		}
	}
}

TEST(the_table_sets_every_number_and_trait_and_no_field)
{
#define EXPECT_SET(reader, name, ...) EXPECT(is_set_anywhere(offsetof(struct rbp_layout, name)), "no row sets " #name);

	RBP_LAYOUT_TRAITS(EXPECT_SET, EXPECT_SET)
	for (const struct rbp_layout_field *number = rbp_layout_numbers; number->key; number++)
		EXPECT(is_set_anywhere(number->offset), "no row sets %s", number->key);
	for (const struct rbp_layout_field *field = rbp_layout_fields; field->key; field++)
		EXPECT(!is_set_anywhere(field->offset), "%s belongs in the layout files", field->key);
}

/* The readers' buffers rely on the limits. */
TEST(every_value_is_in_its_range)
{
#define EXPECT_BELOW(name, limit) EXPECT(layout.name < (limit), #name " is out of range in %s", row->tag);
#define EXPECT_BOOL(reader, name) EXPECT_BELOW(name, 2)
#define EXPECT_ONE_OF(reader, name, ...) EXPECT_BELOW(name, sizeof((int[]){ __VA_ARGS__ }) / sizeof(int))
#define EXPECT_NUMBER(reader, group, name, limit) EXPECT_BELOW(group##_##name, limit)

	EACH_ROW(row) {
		struct rbp_layout layout = rbp_releases_layout(row->version);

		RBP_LAYOUT_TRAITS(EXPECT_BOOL, EXPECT_ONE_OF)
		RBP_LAYOUT_NUMBERS(EXPECT_NUMBER)
	}
}

TEST(facts_agree_with_those_that_they_depend_on)
{
#define EXPECT_TRUE(condition) EXPECT(condition, "%s breaks %s", row->tag, #condition)

	EACH_ROW(row) {
		struct rbp_layout is = rbp_releases_layout(row->version);
		bool has_shapes = is.ivars == RBP_IVARS_BY_SHAPE;

		EXPECT_TRUE(is.has_ractors == (is.barrier != RBP_NO_BARRIER));
		EXPECT_TRUE(is.has_ractors == (is.free_lists != RBP_FREE_LIST_IN_OBJSPACE));
		EXPECT_TRUE(!is.has_mn_threads || (is.has_native_threads && is.thread_wait_before_status));
		EXPECT_TRUE(!is.queues_without_waking || (is.has_native_threads && !is.gvl_node_is_shared));
		EXPECT_TRUE(has_shapes == (is.shape_list != RBP_NO_SHAPES));
		EXPECT_TRUE(!has_shapes ||
			    (is.shape_name + 8 <= is.shape_size && is.shape_parent + 4 <= is.shape_size));
		EXPECT_TRUE(!has_shapes || (is.shape_next_index < is.shape_size && is.shape_type < is.shape_size));
		EXPECT_TRUE(!has_shapes || !is.shape_too_complex_type != !is.shape_too_complex_flag);
		EXPECT_TRUE(!is.flag_ivars_embedded != !is.flag_ivars_apart);
		EXPECT_TRUE(!is.has_slot_sizes || is.page_has_slot_size);
		EXPECT_TRUE(is.page_body_size && !(is.page_body_size & (is.page_body_size - 1)));
		EXPECT_TRUE(is.page_flags < is.page_start && is.page_start < is.page_freelist);
		EXPECT_TRUE(is.page_freelist < is.page_bitmaps && is.page_bitmaps % 8 == 0);
		EXPECT_TRUE(is.gc_minor_before_count < is.gc_info_before_count);
		EXPECT_TRUE(strcmp(is.imemo_kinds[is.imemo_svar >> RBP_USER_SHIFT], "svar") == 0);
		EXPECT_TRUE(strcmp(is.imemo_kinds[is.imemo_method >> RBP_USER_SHIFT], "ment") == 0);
		EXPECT_TRUE(strcmp(is.imemo_kinds[is.imemo_iseq >> RBP_USER_SHIFT], "iseq") == 0);
		EXPECT_TRUE(is.late_instructions != NULL);
	}
}

static void expect_same_rules(uint32_t version, uint32_t as)
{
	struct rbp_layout layout = rbp_releases_layout(version), expected = rbp_releases_layout(as);

	assert_int_equal(layout.ruby, version);
	layout.ruby = as;
	assert_memory_equal(&layout, &expected, sizeof(layout));
}

TEST(a_version_without_a_row_has_the_rules_of_the_last_before_it)
{
	uint32_t newest = 0;

	EACH_ROW(row)
		newest = row->version;
	expect_same_rules(RBP_RUBY(3, 1, 7), RBP_RUBY(3, 1, 0));
	expect_same_rules(RBP_RUBY(3, 5, 0), RBP_RUBY(3, 4, 0));
	expect_same_rules(RBP_RUBY(99, 9, 9), newest);
	expect_same_rules(RBP_RUBY(2, 5, 9), RBP_RUBY(2, 6, 0));
	assert_int_equal(rbp_releases_layout(RBP_RUBY(3, 1, 99)).ivars, RBP_IVARS_BY_CLASS);
	assert_int_equal(rbp_releases_layout(RBP_RUBY(3, 2, 0)).ivars, RBP_IVARS_BY_SHAPE);
	assert_true(rbp_releases_is_too_old(RBP_RUBY(2, 5, 9)));
	assert_false(rbp_releases_is_too_old(RBP_RUBY(2, 6, 0)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_ascend_and_each_has_its_tag_and_a_layout_file),
		cmocka_unit_test(every_layout_file_has_a_row),
		cmocka_unit_test(each_fact_cites_a_file_and_changes_something_once),
		cmocka_unit_test(the_table_sets_every_number_and_trait_and_no_field),
		cmocka_unit_test(every_value_is_in_its_range),
		cmocka_unit_test(facts_agree_with_those_that_they_depend_on),
		cmocka_unit_test(a_version_without_a_row_has_the_rules_of_the_last_before_it),
	};

	return cmocka_run_group_tests_name("ruby_releases", tests, NULL, NULL);
}
