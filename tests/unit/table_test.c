#include "base/table.h"

#include "support.h"

#define KEYS 300

struct entry {
	uint32_t key, value;
};

/* In the model, 0 stands for an absent key. */
static void expect_same(const struct rbp_table *table, const uint32_t model[KEYS])
{
	uint32_t count = 0;

	for (uint32_t key = 0; key < KEYS; key++) {
		const struct entry *entry = rbp_table_find(table, &key);

		assert_int_equal(entry ? entry->value : 0, model[key]);
		count += model[key] != 0;
	}
	assert_int_equal(table->count, count);
	RBP_TABLE_EACH(struct entry, entry, table)
		assert_ptr_equal(rbp_table_find(table, &entry->key), entry);
}

TEST(a_table_agrees_with_an_array)
{
	for (uint64_t run = 1; run <= 20; run++) {
		RBP_CLEANUP(rbp_table_clear) struct rbp_table table = RBP_TABLE(struct entry, key);
		uint32_t model[KEYS] = { 0 };
		uint64_t seed = run;

		for (uint32_t step = 1; step <= 3000; step++) {
			uint32_t key = random_below(&seed, KEYS * run / 20);
			bool added;

			/* It grows and shrinks in turns. */
			if (random_below(&seed, 4) < (step / 500 % 2 ? 3U : 1U)) {
				rbp_table_remove(&table, &key);
				model[key] = 0;
			} else {
				struct entry *entry = rbp_table_get(&table, &key, &added);

				assert_int_equal(added, !model[key]);
				assert_int_equal(entry->value, model[key]);
				entry->value = model[key] = step;
			}
			if (step % 50 == 0)
				expect_same(&table, model);
		}
	}
}

TEST(entries_keep_their_order_and_the_last_fills_a_gap)
{
	static const uint32_t expected[] = { 10, 50, 30, 40 };
	RBP_CLEANUP(rbp_table_clear) struct rbp_table table = RBP_TABLE(struct entry, key);

	for (uint32_t key = 10; key <= 50; key += 10)
		rbp_table_get(&table, &key, NULL);
	rbp_table_remove(&table, &(uint32_t){ 20 });
	assert_int_equal(table.count, ARRAY_SIZE(expected));
	for (uint32_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(rbp_table_index(&table, rbp_table_find(&table, &expected[i])), i);
}

TEST(a_copy_outlives_its_original)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table table = RBP_TABLE(struct entry, key);
	uint32_t model[KEYS] = { 0 }, empty[KEYS] = { 0 };

	for (uint32_t key = 0; key < KEYS; key += 3)
		((struct entry *)rbp_table_get(&table, &key, NULL))->value = model[key] = key + 1;
	RBP_CLEANUP(rbp_table_clear) struct rbp_table copy = rbp_table_copy(&table);
	rbp_table_clear(&table);
	expect_same(&copy, model);
	expect_same(&table, empty);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_table_agrees_with_an_array),
		cmocka_unit_test(entries_keep_their_order_and_the_last_fills_a_gap),
		cmocka_unit_test(a_copy_outlives_its_original),
	};

	return cmocka_run_group_tests_name("table", tests, NULL, NULL);
}
