#include "export/totals.h"

#include "profile/statistics.h"
#include "support.h"

#define LIMIT 100

static struct rbp_profile *new_cut(int64_t second)
{
	struct rbp_profile *cut = rbp_profile_new();

	rbp_type_add(cut, RBP_TYPE_ALLOC_OBJECTS);
	rbp_type_add(cut, RBP_TYPE_INUSE_OBJECTS);
	cut->start_ns = second * (int64_t)RBP_SECOND;
	cut->duration_ns = RBP_SECOND;
	return cut;
}

/* One object, allocated and live, on each of so many stacks that no other cut has. */
static void allocate(struct rbp_profile *cut, const char *service, int stacks)
{
	struct rbp_labels labels = { .count = 0 };

	rbp_label_add_text(cut, &labels, RBP_LABEL_SERVICE_NAME, service);
	for (int i = 0; i < stacks; i++) {
		RBP_CLEANUP(rbp_free) char *name = rbp_format("f%" PRId64 "_%d", cut->start_ns, i);
		int64_t *values = rbp_profile_sample(cut, stack_of(cut, name), rbp_profile_labels(cut, &labels));

		values[0] = values[1] = 1;
	}
}

static void add(struct rbp_totals *totals, int64_t second, int big, int small)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *cut = new_cut(second);

	allocate(cut, "big", big);
	allocate(cut, "small", small);
	rbp_totals_add(totals, cut, cut->start_ns);
}

struct scraped {
	int64_t second, allocated, live, restarted, dropped;
};

static void expect_scrape(struct rbp_totals *totals, const char *service, struct scraped expected)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_totals_scrape(totals, service);
	struct rbp_slice all = rbp_slice_whole(profile);

	assert_int_equal(profile->start_ns / RBP_SECOND, expected.second);
	assert_int_equal(rbp_slice_sum(&all, &(struct rbp_measure){ .type = RBP_TYPE_ALLOC_OBJECTS }),
			 expected.allocated);
	assert_int_equal(rbp_slice_sum(&all, &(struct rbp_measure){ .type = RBP_TYPE_INUSE_OBJECTS }), expected.live);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_RESTARTED_TOTALS), expected.restarted);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_DROPPED_TOTALS), expected.dropped);
}

TEST(full_totals_restart_only_the_largest_service_and_from_its_last_scrape)
{
	RBP_CLEANUP(rbp_totals_free) struct rbp_totals *totals = rbp_totals_new(RBP_VIEW_MEMORY, LIMIT);

	assert_null(rbp_totals_scrape(totals, NULL));
	add(totals, 1, 30, 2);
	expect_scrape(totals, NULL, (struct scraped){ 1, 32, 32, 0, 0 });
	add(totals, 2, 25, 2);
	add(totals, 3, 5, 2);
	expect_scrape(totals, "big", (struct scraped){ 2, 30, 5, 1, 0 });
	expect_scrape(totals, "small", (struct scraped){ 1, 6, 2, 1, 0 });
	expect_scrape(totals, "other", (struct scraped){ 1, 0, 0, 1, 0 });
}

TEST(what_no_scrape_took_is_dropped_last_and_counted)
{
	RBP_CLEANUP(rbp_totals_free) struct rbp_totals *totals = rbp_totals_new(RBP_VIEW_MEMORY, LIMIT);

	add(totals, 1, 60, 2);
	add(totals, 2, 5, 0);
	expect_scrape(totals, "big", (struct scraped){ 2, 5, 5, 0, 1 });
	expect_scrape(totals, "small", (struct scraped){ 1, 2, 0, 0, 1 });
}

TEST(a_service_that_has_gone_makes_room_first)
{
	RBP_CLEANUP(rbp_totals_free) struct rbp_totals *totals = rbp_totals_new(RBP_VIEW_MEMORY, LIMIT);

	add(totals, 1, 0, 20);
	expect_scrape(totals, NULL, (struct scraped){ 1, 20, 20, 0, 0 });
	add(totals, 4000, 40, 0);
	add(totals, 4001, 1, 0);
	expect_scrape(totals, NULL, (struct scraped){ 1, 41, 1, 1, 0 });
}

TEST(the_number_of_services_is_bounded)
{
	RBP_CLEANUP(rbp_totals_free) struct rbp_totals *totals = rbp_totals_new(RBP_VIEW_MEMORY, SIZE_MAX);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *cut = new_cut(1);

	for (int i = 0; i < 1010; i++) {
		RBP_CLEANUP(rbp_free) char *name = rbp_format("service%d", i);

		allocate(cut, name, 1);
	}
	rbp_totals_add(totals, cut, cut->start_ns);
	add(totals, 2, 0, 0);
	expect_scrape(totals, NULL, (struct scraped){ 1, 1000, 0, 0, 10 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(full_totals_restart_only_the_largest_service_and_from_its_last_scrape),
		cmocka_unit_test(what_no_scrape_took_is_dropped_last_and_counted),
		cmocka_unit_test(a_service_that_has_gone_makes_room_first),
		cmocka_unit_test(the_number_of_services_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
