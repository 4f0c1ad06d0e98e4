#include "examples.h"

#include "engine/features.h"

struct rbp_checker new_checker(void)
{
	static struct rbp_record_checks checks[RBP_FEATURE_COUNT];

	for (int id = 0; id < RBP_FEATURE_COUNT; id++)
		checks[id] = rbp_features[id]->checks;
	return rbp_checker_new(MAX_FRAMES, WALKERS, checks);
}

static bool passes(struct rbp_checker *checker, struct example example)
{
	RBP_CLEANUP(rbp_free) char *whole = rbp_alloc(1, example.size + WALK_BYTES(0));
	RBP_CLEANUP(rbp_free) char *exact = rbp_alloc(1, example.size);

	memcpy(whole, &example.kind, sizeof(example.kind));
	memcpy(whole + example.field.offset, &example.value, example.field.size);
	memcpy(exact, whole, example.size);
	return rbp_check_record(checker, exact, example.size);
}

void expect_verdict(struct example example, bool good)
{
	RBP_CLEANUP(rbp_checker_free) struct rbp_checker checker = new_checker();

	EXPECT(passes(&checker, example) == good, "%s: kind %u in %zu bytes with %" PRIu64 " was %s", example.title,
	       example.kind, example.size, example.value, good ? "refused" : "passed");
	assert_int_equal(checker.refused, !good);
}

void expect_only_their_sizes(const struct example *examples, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct example example = examples[i];
		size_t right = example.size, wrong[] = { right - 1, right + 1, right + 32, sizeof(example.kind), 0 };

		expect_verdict(example, true);
		for (size_t j = 0; j < ARRAY_SIZE(wrong); j++) {
			example.size = wrong[j];
			expect_verdict(example, false);
		}
	}
}

void expect_at_their_limits(const struct example *limits, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct example example = limits[i];

		expect_verdict(example, true);
		example.value++;
		expect_verdict(example, false);
		example.value = UINT64_MAX;
		expect_verdict(example, false);
	}
}
