#include "analysis/memory.h"
#include "support.h"

#define PID 7
#define COLLECTIONS 32

enum {
	ALLOC_OBJECTS,
	ALLOC_SPACE,
	INUSE_OBJECTS,
	INUSE_SPACE,
};

static struct rbp_profile *memory_profile(void)
{
	struct rbp_profile *profile = rbp_profile_new();

	rbp_type_add(profile, RBP_TYPE_ALLOC_OBJECTS);
	rbp_type_add(profile, RBP_TYPE_ALLOC_SPACE);
	rbp_type_add(profile, RBP_TYPE_INUSE_OBJECTS);
	rbp_type_add(profile, RBP_TYPE_INUSE_SPACE);
	add_comment(profile, "#process.%d.heap_collections=%d", PID, COLLECTIONS);
	add_comment(profile, "#process.%d.heap_judged_ms=%d", PID, COLLECTIONS);
	return profile;
}

static uint32_t push(struct rbp_profile *profile, uint32_t stack, const char *name, const char *file, int32_t line)
{
	struct rbp_function function = { .name = rbp_profile_string(profile, name),
					 .file = rbp_profile_string(profile, file) };
	struct rbp_location location = { .function = rbp_profile_function(profile, function), .line = line };

	return rbp_profile_push(profile, stack, rbp_profile_location(profile, location));
}

/* Objects of 40 bytes from `new` on a line of app.rb: allocated ones for an age of 0, else live ones. */
static void add(struct rbp_profile *profile, int32_t line, const char *class, int64_t age, int64_t objects)
{
	uint32_t stack = push(profile, push(profile, 0, "App#call", "app.rb", line), "Class#new", "<cfunc>", 0);
	struct rbp_labels labels = { .count = 0 };

	rbp_label_add_number(profile, &labels, RBP_LABEL_PID, PID);
	rbp_label_add_text(profile, &labels, RBP_LABEL_ALLOCATION_CLASS, class);
	if (age) {
		rbp_label_add_number(profile, &labels, RBP_LABEL_GC_AGE, age);
		rbp_label_add_number(profile, &labels, RBP_LABEL_BORN_MS, COLLECTIONS - age);
	}
	int64_t *values = rbp_profile_sample(profile, stack, rbp_profile_labels(profile, &labels));
	values[age ? INUSE_OBJECTS : ALLOC_OBJECTS] += objects;
	values[age ? INUSE_SPACE : ALLOC_SPACE] += 40 * objects;
}

TEST(sites_are_lines_of_ruby_ranked_with_their_main_class)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = memory_profile();

	add(profile, 1, "String", 0, 50);
	add(profile, 2, "String", 0, 30);
	add(profile, 2, "Order", 0, 70);
	add(profile, 1, "String", 1, 5);
	RBP_CLEANUP(rbp_memory_clear) struct rbp_memory memory = rbp_memory_analyse(profile);

	assert_int_equal(memory.allocated.objects, 150);
	assert_int_equal(memory.allocated.sites.count, 2);
	const struct rbp_memory_site *top = &memory.allocated.sites.items[0];
	assert_int_equal(rbp_profile_location_at(profile, top->location)->line, 2);
	assert_int_equal(top->bytes, 4000);
	assert_string_equal(top->class_name, "Order");
	assert_string_equal(memory.allocated.classes.items[0].name, "String");
	assert_int_equal(memory.live.objects, 5);
}

TEST(only_steady_survivors_are_growth)
{
	static const struct {
		const char *what;
		int64_t youngest, oldest, step, each, allocated;
		int major_age;
		bool growing, past_major;
	} cases[] = {
		{ "a leak", 1, 32, 1, 100, 3200, 0, true, false },
		{ "a small part of a busy site, past a major", 1, 32, 1, 100, 1000000, 4, true, true },
		{ "the same with no major, as garbage would be", 1, 32, 1, 100, 1000000, 0, false, false },
		{ "the same with a major before its objects", 1, 32, 1, 100, 1000000, 32, false, false },
		{ "requests in flight", 1, 2, 1, 50000, 100000, 1, false, false },
		{ "old garbage since the last major", 1, 12, 1, 5000, 100000, 12, false, false },
		{ "a cache filled at the start", 26, 32, 1, 5000, 35000, 4, false, false },
		{ "three samples", 5, 31, 13, 5000, 15000, 4, false, false },
		{ "a trickle", 1, 32, 1, 10, 320, 4, false, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = memory_profile();

		add_comment(profile, "#process.%d.heap_major_age=%d", PID, cases[i].major_age);
		add(profile, 1, "Event", 0, cases[i].allocated);
		for (int64_t age = cases[i].youngest; age <= cases[i].oldest; age += cases[i].step)
			add(profile, 1, "Event", age, cases[i].each);
		RBP_CLEANUP(rbp_memory_clear) struct rbp_memory memory = rbp_memory_analyse(profile);
		EXPECT(memory.growth.sites.count == cases[i].growing, "%s: %zu sites", cases[i].what,
		       memory.growth.sites.count);
		EXPECT(!cases[i].growing || memory.growth.sites.items[0].past_major == cases[i].past_major, "%s",
		       cases[i].what);
	}
}

TEST(the_census_confirms_growth_that_has_few_samples)
{
	static const struct {
		const char *what, *gained;
		int64_t youngest, step, allocated;
		bool growing;
	} cases[] = {
		{ "a leak", "Event", 5, 13, 15000, true },
		{ "a class that did not grow", "Other", 5, 13, 15000, false },
		{ "a busy site's old garbage", "Event", 5, 13, 1000000, false },
		{ "a cache filled at the start", "Event", 22, 4, 15000, false },
		{ "two samples", "Event", 5, 26, 10000, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = memory_profile();

		add_comment(profile, "#process.%d.heap_growth.0=15000 600000 %s", PID, cases[i].gained);
		add(profile, 1, "Event", 0, cases[i].allocated);
		for (int64_t age = cases[i].youngest; age <= COLLECTIONS; age += cases[i].step)
			add(profile, 1, "Event", age, 5000);
		RBP_CLEANUP(rbp_memory_clear) struct rbp_memory memory = rbp_memory_analyse(profile);
		EXPECT(memory.growth.sites.count == cases[i].growing, "%s: %zu sites", cases[i].what,
		       memory.growth.sites.count);
		assert_false(memory.growth.too_few_collections);
	}
}

TEST(growth_by_class_is_summed_over_processes)
{
	static const char *const comments[] = {
		"#process.7.heap_last_old_objects=9000",
		"#process.7.heap_growth.0=3000 120000 Event",
		"#process.7.heap_growth.1=999 40000 Hash",
		"#process.8.heap_growth.0=4000 160000 (VM Internal, T_IMEMO, env)",
		"#process.8.heap_growth.1=2000 80000 Event",
		"#process.8.heap_growth.2=5000 1",
		"#process.8.heap_growth.3=-9000 1 Event",
		"#process.8.heap_growth.4=many",
	};
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_new();

	for (size_t i = 0; i < ARRAY_SIZE(comments); i++)
		add_comment(profile, "%s", comments[i]);
	RBP_CLEANUP(rbp_memory_clear) struct rbp_memory memory = rbp_memory_analyse(profile);

	assert_true(memory.growth.has_census && !memory.has_live && !memory.has_allocated);
	assert_int_equal(memory.growth.classes.count, 2);
	assert_string_equal(memory.growth.classes.items[0].name, "Event");
	assert_int_equal(memory.growth.classes.items[0].objects, 5000);
	assert_string_equal(memory.growth.classes.items[1].name, "(VM Internal, T_IMEMO, env)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sites_are_lines_of_ruby_ranked_with_their_main_class),
		cmocka_unit_test(only_steady_survivors_are_growth),
		cmocka_unit_test(the_census_confirms_growth_that_has_few_samples),
		cmocka_unit_test(growth_by_class_is_summed_over_processes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
