#include "analysis/findings/findings.h"
#include "analysis/wording.h"
#include "support.h"

#define MS(count) ((count) * (int64_t)RBP_MS)

enum {
	WALL,
	LOCK_BLAME,
};

struct spent {
	const char *endpoint, *method, *state;
	int64_t ms;
	const char *victim; /* makes it blame for that endpoint's wait */
};

/* One second, in which each endpoint has a thread of its own. The list ends in a row of zeros. */
static struct rbp_profile *profile_of(const struct spent *spent)
{
	struct rbp_profile *profile = rbp_profile_new();

	profile->duration_ns = MS(1000);
	rbp_type_add(profile, RBP_TYPE_WALL);
	rbp_type_add(profile, RBP_TYPE_LOCK_BLAME);
	for (; spent->ms; spent++) {
		struct rbp_function function = { .name = rbp_profile_string(profile, spent->method),
						 .file = rbp_profile_string(profile, "app.rb") };
		struct rbp_location location = { .function = rbp_profile_function(profile, function), .line = 7 };
		uint32_t stack = rbp_profile_push(profile, 0, rbp_profile_location(profile, location));
		struct rbp_labels labels = { .count = 0 };

		rbp_label_add_text(profile, &labels, RBP_LABEL_STATE, spent->state);
		rbp_label_add_text(profile, &labels, RBP_LABEL_ENDPOINT, spent->endpoint);
		rbp_label_add_text(profile, &labels, RBP_LABEL_THREAD_NAME, spent->endpoint);
		rbp_label_add_text(profile, &labels, RBP_LABEL_VICTIM_ENDPOINT, spent->victim ?: "");
		int64_t *values = rbp_profile_sample(profile, stack, rbp_profile_labels(profile, &labels));

		values[spent->victim ? LOCK_BLAME : WALL] += MS(spent->ms);
	}
	return profile;
}

TEST(a_lock_names_its_site_its_holder_and_its_victim)
{
	RBP_CLEANUP(rbp_profile_free)
	struct rbp_profile *profile = profile_of((struct spent[]){
		{ .endpoint = "Cart#show", .method = "Stock#count", .state = "lock", .ms = 400 },
		{ .endpoint = "Cart#show", .method = "Stock#count", .state = "running", .ms = 100 },
		{ .endpoint = "Orders#pay", .method = "Bank#charge", .state = "io", .ms = 400, .victim = "Cart#show" },
		{ 0 },
	});
	RBP_CLEANUP(rbp_analysis_clear) struct rbp_analysis analysis = rbp_analysis_new(profile);
	RBP_CLEANUP(rbp_findings_free) rbp_findings findings = rbp_findings_of(&analysis);

	EXPECT(findings.count == 1, "%zu findings", findings.count);
	const struct rbp_finding *lock = &findings.items[0];

	assert_int_equal(lock->kind, RBP_FINDING_LOCK);
	assert_int_equal(lock->lost_ns, MS(400));
	assert_string_equal(lock->site.name, "Stock#count");
	assert_string_equal(lock->arguments, "--state lock --endpoint 'Cart#show'");
	EXPECT(lock->culprits.count == 1 && lock->victims.count == 1 && lock->details.count == 2, "%s", lock->title);
	assert_string_equal(lock->culprits.items[0].place.name, "Bank#charge");
	assert_string_equal(lock->culprits.items[0].sole_group->name, "Orders#pay");
	assert_int_equal(lock->victims.items[0].group->busy.total_ns, MS(500));
	assert_int_equal(lock->details.items[0].role, RBP_ROLE_HOLDER);
	assert_string_equal(lock->details.items[0].text,
			    "100% Bank#charge (app.rb:7) for Orders#pay, mostly blocked on I/O");
	assert_string_equal(lock->details.items[1].text, "Cart#show: 400 ms, 80% of its busy time");
}

TEST(findings_go_by_time_lost_and_then_by_the_table)
{
	static const struct {
		int64_t gc_ms, gvl_ms, lock_ms;
		const char *kinds;
	} cases[] = {
		{ .gc_ms = 300, .gvl_ms = 200, .lock_ms = 100, .kinds = " gc gvl lock" },
		{ .gc_ms = 200, .gvl_ms = 300, .lock_ms = 200, .kinds = " gvl lock gc" },
		{ .gc_ms = 200, .gvl_ms = 200, .lock_ms = 200, .kinds = " lock gvl gc" },
		{ .gc_ms = 99, .gvl_ms = 100, .lock_ms = 99, .kinds = " gvl" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_profile_free)
		struct rbp_profile *profile = profile_of((struct spent[]){
			{ .endpoint = "A#a", .method = "A#a", .state = "gc", .ms = cases[i].gc_ms },
			{ .endpoint = "B#b", .method = "B#b", .state = "gvl_wait", .ms = cases[i].gvl_ms },
			{ .endpoint = "C#c", .method = "C#c", .state = "lock", .ms = cases[i].lock_ms },
			{ 0 },
		});
		RBP_CLEANUP(rbp_analysis_clear) struct rbp_analysis analysis = rbp_analysis_new(profile);
		RBP_CLEANUP(rbp_findings_free) rbp_findings findings = rbp_findings_of(&analysis);
		RBP_CLEANUP(rbp_free) char *kinds = rbp_format("%s", "");

		RBP_VEC_EACH(finding, &findings)
			rbp_sentence_add(&kinds, " %s", rbp_finding_schemas[finding->kind].name);
		assert_string_equal(kinds, cases[i].kinds);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lock_names_its_site_its_holder_and_its_victim),
		cmocka_unit_test(findings_go_by_time_lost_and_then_by_the_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
