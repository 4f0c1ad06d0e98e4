#include "base/pool.h"

#include "support.h"

TEST(equal_bytes_get_the_same_id)
{
	static const struct {
		const char *bytes;
		size_t size;
		uint32_t id;
	} cases[] = {
		{ "", 0, 0 },	{ "a", 1, 1 },	{ "a\0", 2, 2 }, { "ab", 1, 1 },
		{ "ab", 2, 3 }, { NULL, 0, 0 }, { "\0", 1, 4 },
	};
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool pool = { 0 };
	uint32_t id = 0;

	assert_false(rbp_pool_find(&pool, "", 0, &id));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(rbp_pool_add(&pool, cases[i].bytes, cases[i].size), cases[i].id);
	assert_false(rbp_pool_find(&pool, "b", 1, &id));
	assert_true(rbp_pool_find(&pool, "ab", 2, &id));
	assert_int_equal(id, 3);
}

TEST(items_are_aligned_terminated_and_never_move)
{
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool pool = { 0 };
	const void *first_seen[3000];

	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t id = 0; id < ARRAY_SIZE(first_seen); id++) {
			/* A few are larger than a block. */
			RBP_CLEANUP(rbp_free)
			char *text = rbp_format("%*u", id % 1000 == 500 ? 70000 : (int)id % 40, id);

			assert_int_equal(rbp_pool_add(&pool, text, strlen(text)), id);
			const char *stored = rbp_pool_at(&pool, id)->bytes;
			if (!pass)
				first_seen[id] = stored;
			assert_ptr_equal(stored, first_seen[id]);
			assert_int_equal((uintptr_t)stored % 8, 0);
			assert_string_equal(stored, text);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_bytes_get_the_same_id),
		cmocka_unit_test(items_are_aligned_terminated_and_never_move),
	};

	return cmocka_run_group_tests_name("pool", tests, NULL, NULL);
}
