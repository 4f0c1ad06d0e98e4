#include "abi/shares.h"
#include "support.h"

/* Each of a family's processes takes in turn, until none may. Returns how much the last one got. */
static uint64_t take_all(uint64_t limit, uint64_t *used, uint64_t family)
{
	for (uint64_t held = 0;; held++)
		for (uint64_t i = 0; i < family; i++, ++*used)
			if (!rbp_share_allows(limit, *used, held, family))
				return held;
}

static void one_alone_gets_the_limit(void **state)
{
	static const uint64_t limits[] = { 16, 128, 8192, 250000 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		assert_int_equal(take_all(limits[i], &(uint64_t){ 0 }, 1), limits[i]);
}

static void those_that_come_later_get_some(void **state)
{
	static const uint64_t families[] = { 1, 16, 1000, 20000 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		uint64_t used = 0;

		take_all(RBP_MAX_THREADS, &used, families[i]);
		assert_true(take_all(RBP_MAX_THREADS, &used, 1) >= 500);
		for (int later = 0; later < 100; later++)
			assert_true(take_all(RBP_MAX_THREADS, &used, 1) >= (later < 5 ? 50 : 1));
	}
}

static void the_reserve_is_never_overdrawn(void **state)
{
	uint64_t used = 0;

	(void)state;
	while (take_all(RBP_MAX_PROCESSES, &used, 1))
		continue;
	assert_int_equal(used, RBP_WITH_RESERVE(RBP_MAX_PROCESSES));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_alone_gets_the_limit),
		cmocka_unit_test(those_that_come_later_get_some),
		cmocka_unit_test(the_reserve_is_never_overdrawn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
