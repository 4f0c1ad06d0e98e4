/* Statistics as comments: read, written, and put together by their rules. */
#include "format/comments.h"

#include "format/input_limits.h"
#include "profile/periods.h"
#include "profile/stat_sums.h"
#include "profile/statistics.h"
#include "support.h"

/* The comments are separated by '|'. */
static struct rbp_profile *profile_with(const char *comments)
{
	RBP_CLEANUP(rbp_free) char *copy = rbp_format("%s", comments);
	struct rbp_profile *profile = rbp_profile_new();

	for (char *rest = copy, *comment; (comment = strsep(&rest, "|"));)
		add_comment(profile, "%s", comment);
	return profile;
}

static void expect_comments(const struct rbp_profile *profile, const char *expected)
{
	RBP_CLEANUP(rbp_free) char *text = comments_text(profile, "|");

	assert_string_equal(text, expected);
}

TEST(each_type_is_written_from_its_value_as_it_was_read)
{
	static const char comments[] =
		"#ticks=18446744073709551615|#process.7.heap_net_old_objects=-5|#rbperf.version=0.1.0|"
		"#scope=00000000000000ab|#process.7-a1.gvl_method=scheduler+uprobe|#process.7.gc_method=psychic|"
		"#filter=--state gc|#process.7.gvl_wait_histogram=10us:3 inf:0|#process.7.heap_census_times=5 9|"
		"#intervals=0+4 10+5|#part=8000000000000001 0 5+10 -3|#part=8000000000000001 2f 5+10 0 1 1 2 4 8 f0|"
		"#part_processes=0000000000000001 0 ff|#process.7.heap_growth.3=20 800 (VM Internal, T_IMEMO)|"
		"#process.7.heap_change.21=-20 -800 A=B|#process.7.heap_counted=5 9 00000000000000ab|"
		"#heap_scope.00000000000000ab=5|#agent.00000000000000ab=5 9 3|#a_later_key=3|some prose";
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = profile_with(comments);

	RBP_STATS_EACH(stat, profile) {
		EXPECT(!stat->malformed, "%s", stat->comment);
		stat->comment = NULL;
	}
	expect_comments(profile, comments);
}

TEST(odd_spellings_are_written_back_as_they_are)
{
	static const char comments[] = "#ticks=007|#ticks=many|ticks=1|#scope=A|#process.007.ruby=3|#process.0.ruby=3|"
				       "#process.7-.ruby=3|#process.7.no value|#part=1|#agent.x=1|#=|#||"
				       "#process.7.heap_growth.=1 2|#process.7.gvl_wait_histogram=1s:|#intervals=1+";
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = profile_with(comments);

	expect_comments(profile, comments);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_TICKS), 7);
	assert_null(rbp_stat_next(profile, RBP_STAT_PART, NULL));
}

TEST(statistics_combine_by_their_rules)
{
	static const char *const cases[][2] = {
		{ "#ticks=2|#frames=1|#ticks=3", "#ticks=5|#frames=1" },
		{ "#frequency_hz=9|#frequency_hz=99|#frequency_hz=19", "#frequency_hz=99" },
		{ "#lowest_frequency_hz=9|#lowest_frequency_hz=99", "#lowest_frequency_hz=9" },
		{ "#final_frequency_hz=1|#final_frequency_hz=9|#final_frequency_hz=5", "#final_frequency_hz=5" },
		{ "#process.7.heap_first_old_objects=5|#process.7.heap_first_old_objects=1",
		  "#process.7.heap_first_old_objects=5" },
		{ "#gvl_wait_ns=1|#process.7.gvl_wait_ns=2|#process.8.gvl_wait_ns=3|#process.7.gvl_wait_ns=4",
		  "#gvl_wait_ns=1|#process.7.gvl_wait_ns=6|#process.8.gvl_wait_ns=3" },
		{ "#process.7.gvl_method=scheduler|#process.7.gvl_method=none", "#process.7.gvl_method=none" },
		{ "#process.7.gc_method=y|#process.7.gc_method=none|#process.7.gc_method=x", "#process.7.gc_method=x" },
		{ "#process.7.ruby=3|#process.7.ruby=4|#process.7.ruby=3",
		  "#process.7.ruby=3|#process.7.ruby=4|#processes=1" },
		{ "#process.7.heap_growth.0=1 2 A|#process.7.heap_growth.0=1 2 A",
		  "#process.7.heap_growth.0=1 2 A|#process.7.heap_growth.0=1 2 A" },
		/* Keys that the schema lacks, and malformed values. */
		{ "#new=1|#new=2|#new=a|#new=a|prose|prose", "#new=3|#new=a|prose" },
		{ "#new_hz=1|#new_hz=2|#new_processes=3|#new_processes=1", "#new_hz=2|#new_processes=3" },
		{ "#new_refused_processes=3|#new_refused_processes=1", "#new_refused_processes=4" },
		{ "#a_histogram=a:1 b:2|#a_histogram=c:1|#a_histogram=a:3 b:0",
		  "#a_histogram=a:4 b:2|#a_histogram=c:1" },
		{ "#agent.restarts=1|#agent.restarts=2", "#agent.restarts=3" },
		{ "#ticks=1|#ticks=-1|#ticks=2|#ticks=-1|#heap_scope.x=1|#heap_scope.y=1",
		  "#ticks=3|#ticks=-1|#heap_scope.x=1|#heap_scope.y=1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = profile_with(cases[i][0]);

		rbp_stats_combine(profile);
		expect_comments(profile, cases[i][1]);
	}
}

TEST(counts_must_fit_also_when_summed_over_processes)
{
	static const struct {
		const char *comments;
		bool fits;
	} cases[] = {
		{ "#ticks=9223372036854775807|#frames=1", true },
		{ "#map_bytes=9223372036854775808", false },
		{ "#map_bytes=9223372036854775807|#map_bytes=1", true },
		{ "#process.1.gc_ns=9223372036854775807|#process.2.gc_ns=1", false },
		{ "#process.1.gvl_wait_ns=9223372036854775807|#gvl_wait_ns=1", true },
		{ "#process.1.gvl_wait_histogram=1s:9223372036854775807 inf:1", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = profile_with(cases[i].comments);

		EXPECT(rbp_stats_fit(profile) == cases[i].fits, "%s", cases[i].comments);
	}
}

TEST(a_changed_statistic_keeps_its_place)
{
	RBP_CLEANUP(rbp_profile_free)
	struct rbp_profile *profile = profile_with("#ticks=01|#filter=--from 1s|#frames=2");

	rbp_stat_add(profile, RBP_STAT_TICKS, 2);
	rbp_stat_add(profile, RBP_STAT_COPIES, 0);
	rbp_stat_set(profile, RBP_STAT_BPF_NS, 0);
	rbp_stats_note_filter(profile, "--thread \xff", false);
	expect_comments(profile, "#ticks=3|#filter=--from 1s --thread \\xFF|#frames=2|#bpf_ns=0");
	assert_true(rbp_stats_filtered_by_time(profile));
}

TEST(a_file_cannot_multiply_one_comment_without_limit)
{
	static const struct {
		size_t length, count;
	} cases[] = { { 0, RBP_INPUT_MAX_COMMENTS + 1 }, { RBP_INPUT_MAX_BYTES / 10000, 10001 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new();
		RBP_CLEANUP(rbp_free) char *comment = rbp_format("%*s", (int)cases[i].length, "");
		RBP_CLEANUP(rbp_free) uint32_t *strings = rbp_alloc(cases[i].count, sizeof(*strings));
		uint32_t string = rbp_profile_string(profile, comment);

		for (size_t at = 0; at < cases[i].count; at++)
			strings[at] = string;
		assert_false(rbp_comments_read(profile, strings, cases[i].count));
		assert_true(rbp_comments_read(profile, strings, 2));
		assert_int_equal(profile->stats.list.count, 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_type_is_written_from_its_value_as_it_was_read),
		cmocka_unit_test(odd_spellings_are_written_back_as_they_are),
		cmocka_unit_test(statistics_combine_by_their_rules),
		cmocka_unit_test(counts_must_fit_also_when_summed_over_processes),
		cmocka_unit_test(a_changed_statistic_keeps_its_place),
		cmocka_unit_test(a_file_cannot_multiply_one_comment_without_limit),
	};

	return cmocka_run_group_tests_name("comments", tests, NULL, NULL);
}
