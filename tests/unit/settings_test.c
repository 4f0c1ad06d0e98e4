#include <unistd.h>

#include "engine/options.h"
#include "settings/flags.h"
#include "settings/keys.h"
#include "settings/values.h"
#include "support.h"

struct oven {
	uint32_t heat;
	bool fan, grill;
};

struct kitchen {
	char *cook;
	uint64_t timer_ns;
	struct oven oven;
};

static const struct rbp_setting oven_rows[] = {
	{ .flag = "heat",
	  .letter = 'H',
	  .argument = "N",
	  .key = "heat",
	  .kind = &rbp_count_value,
	  RBP_MEMBER(struct oven, heat),
	  .least = 50,
	  .most = 300,
	  .initial = "180",
	  .help = "degrees (default %s)",
	  .brief_help = "degrees",
	  .tags = RBP_IN_TOP },
	{ .flag = "no-fan",
	  .key = "fan",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct oven, fan),
	  .initial = "yes",
	  .help = "still air,\nfor cakes" },
	{ .flag = "grill", .key = "grill", .kind = &rbp_switch_value, RBP_MEMBER(struct oven, grill) },
};

static int check_oven(void *values, struct rbp_cross_check *check, struct rbp_error *err)
{
	if (!((struct oven *)values)->grill || rbp_key_is_on(check, "fan"))
		return 0;
	return rbp_fail(err, -EINVAL, NULL, "the grill needs the fan");
}

static const struct rbp_settings oven_settings = { RBP_ROWS(oven_rows), .check = check_oven };

static const struct rbp_setting rows[] = {
	{ .key = "cook", .kind = &rbp_text_value, RBP_MEMBER(struct kitchen, cook) },
	{ .include = &oven_settings, RBP_MEMBER(struct kitchen, oven) },
	{ .heading = "Time:",
	  .flag = "kitchen-timer",
	  .argument = "TIME",
	  .kind = &rbp_time_value,
	  RBP_MEMBER(struct kitchen, timer_ns),
	  .most = 60 * RBP_SECOND,
	  .expected = "a minute at most",
	  .help = "ring then" },
};

static const struct rbp_usage usage = {
	.synopsis = "bake CAKE\nbake --help\n",
	.description = "Bakes.\n",
	.settings = { RBP_ROWS(rows) },
	.help_column = 16,
	.examples = "bake pie\nbake tart\n",
};

static int parse(const struct rbp_usage *how, const char *line, struct kitchen *kitchen, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *copy = rbp_format("bake %s", line);
	char *words[16] = { 0 }, *rest = copy;
	int count = 0;

	while (rest)
		words[count++] = strsep(&rest, " ");
	*kitchen = (struct kitchen){ 0 };
	return rbp_flags_parse(how, kitchen, count, words, err);
}

static void expect_printed(const struct rbp_settings *settings, const void *values, const char *expected)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	FILE *out = rbp_bytes_open(&text);

	rbp_keys_print(settings, values, out);
	fclose(out);
	assert_string_equal(text.data, expected);
}

static void expect_help(const struct rbp_usage *how, const char *flags)
{
	RBP_CLEANUP(rbp_free)
	char *expected = rbp_format(
		"Usage: bake CAKE\n       bake --help\n\nBakes.\n\n%s\nExamples:\n  bake pie\n  bake tart\n", flags);
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	FILE *out = rbp_bytes_open(&text);

	rbp_help_print(how, out);
	fclose(out);
	assert_string_equal(text.data, expected);
}

TEST(flags_change_the_defaults_of_their_members)
{
	struct kitchen kitchen;
	struct rbp_error err;

	EXPECT_OK(parse(&usage, "pie --kitchen-timer=2s", &kitchen, &err), err);
	assert_int_equal(optind, 2);
	assert_int_equal(kitchen.timer_ns, 2 * RBP_SECOND);
	expect_printed(&usage.settings, &kitchen, "heat = 180\nfan = yes\ngrill = no\n");
	EXPECT_OK(parse(&usage, "-H300 --no-fan", &kitchen, &err), err);
	expect_printed(&usage.settings, &kitchen, "heat = 300\nfan = no\ngrill = no\n");
	assert_int_equal(parse(&usage, "-h --bad", &kitchen, &err), RBP_HELP_WANTED);
}

TEST(a_bad_command_line_is_refused_with_its_cause)
{
	static const struct {
		const char *line, *cause, *fix;
	} cases[] = {
		{ "--heat 49", "bad value '49' for -H", "give -H a whole number from 50 to 300" },
		{ "--kitchen-timer 61", "bad value '61' for --kitchen-timer", "give --kitchen-timer a minute at most" },
		{ "--heat", "--heat needs a value", "" },
		{ "--cook me", "unknown option --cook", "" },
		{ "--grill=no", "unknown option --grill=no", "" },
		{ "--grill -xy", "unknown option -x", "" },
		{ "--grill --no-fan", "the grill needs the fan", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kitchen kitchen;
		struct rbp_error err;

		EXPECT(parse(&usage, cases[i].line, &kitchen, &err) == -EINVAL, "'%s' was taken", cases[i].line);
		assert_string_equal(err.cause, cases[i].cause);
		assert_string_equal(err.fix, cases[i].fix);
	}
}

TEST(keys_set_the_same_members_and_print_in_the_order_asked_for)
{
	struct rbp_settings settings = { RBP_ROWS(rows), .key_order = "grill gone heat" };
	RBP_CLEANUP(rbp_free) char *keys = rbp_keys_text(&settings);
	struct kitchen kitchen = { 0 };
	struct rbp_error err;

	rbp_settings_init(&settings, &kitchen);
	EXPECT_OK(rbp_key_set(&settings, &kitchen, "cook", "number #1", &err), err);
	EXPECT_OK(rbp_key_set(&settings, &kitchen, "fan", "OFF", &err), err);
	assert_int_equal(rbp_key_set(&settings, &kitchen, "no-fan", "yes", &err), -ENOENT);
	assert_int_equal(rbp_key_set(&settings, &kitchen, "heat", "301", &err), -EINVAL);
	assert_string_equal(err.cause, "bad value '301' for heat");
	assert_string_equal(keys, "grill, heat, cook, fan");
	expect_printed(&settings, &kitchen, "grill = no\nheat = 180\ncook = \"number #1\"\nfan = no\n");
	rbp_settings_clear(&settings, &kitchen);
	assert_null(kitchen.cook);
}

TEST(the_help_lists_each_flag_that_has_one)
{
	expect_help(&usage, "  -H, --heat N  degrees (default 180)\n"
			    "      --no-fan  still air,\n"
			    "                for cakes\n"
			    "\n"
			    "Time:\n"
			    "      --kitchen-timer TIME\n"
			    "                ring then\n");
}

TEST(a_tag_chooses_rows_also_of_included_tables)
{
	struct rbp_usage some = usage;
	struct kitchen kitchen;
	struct rbp_error err;

	some.settings.only = RBP_IN_TOP;
	expect_help(&some, "  -H, --heat N  degrees\n");
	EXPECT_OK(parse(&some, "-H 50", &kitchen, &err), err);
	assert_int_equal(parse(&some, "--no-fan", &kitchen, &err), -EINVAL);
}

/* The features are written apart, and the second row with a name would never be reached. */
TEST(no_two_settings_of_the_engine_share_a_flag_or_a_key)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list list = rbp_settings_list(&rbp_engine_settings);

	assert_true(list.count > 1);
	for (size_t i = 0; i < list.count; i++) {
		for (size_t j = 0; j < i; j++) {
			const struct rbp_setting *a = list.items[i].setting, *b = list.items[j].setting;

			EXPECT(!a->flag || !b->flag || strcmp(a->flag, b->flag) != 0, "--%s is there twice", a->flag);
			EXPECT(!a->key || !b->key || strcmp(a->key, b->key) != 0, "%s is there twice", a->key);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flags_change_the_defaults_of_their_members),
		cmocka_unit_test(a_bad_command_line_is_refused_with_its_cause),
		cmocka_unit_test(keys_set_the_same_members_and_print_in_the_order_asked_for),
		cmocka_unit_test(the_help_lists_each_flag_that_has_one),
		cmocka_unit_test(a_tag_chooses_rows_also_of_included_tables),
		cmocka_unit_test(no_two_settings_of_the_engine_share_a_flag_or_a_key),
	};

	return cmocka_run_group_tests_name("settings", tests, NULL, NULL);
}
