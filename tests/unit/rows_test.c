#include "account/rows.h"

#include "support.h"

#define KEYS 20000
#define ADDITIONS 100000

static struct row_key key_of(uint32_t index)
{
	return (struct row_key){ .place = { .stack = index, .thread_label = index % 7, .context = index % 13 },
				 .victim = index % 5,
				 .kind = index % 4,
				 .in_span = index % 2,
				 .time_ns = index % 1000 ? 0 : UINT64_MAX - index };
}

TEST(rows_keep_every_sum_in_a_few_bytes_each)
{
	RBP_CLEANUP(rbp_free) struct row *expected = rbp_alloc(KEYS, sizeof(*expected));
	struct rbp_accounting accounting = { 0 };
	struct rows rows = { 0 };
	uint64_t seed = 1, in_spans = 0;

	for (int i = 0; i < ADDITIONS; i++) {
		uint32_t index = random_below(&seed, KEYS);
		struct row row = { key_of(index), random_below(&seed, RBP_SECOND), 1, 0 };

		rbp_rows_add(&rows, &accounting, &row);
		expected[index].weight_ns += row.weight_ns;
		expected[index].count++;
	}
	for (struct row_cursor at = { .rows = &rows }; rbp_rows_next(&at);) {
		struct row_key key = key_of(at.row.key.place.stack);

		assert_memory_equal(&at.row.key, &key, sizeof(key));
		expected[key.place.stack].weight_ns -= at.row.weight_ns;
		expected[key.place.stack].count -= at.row.count;
		in_spans += key.in_span;
	}
	for (uint32_t i = 0; i < KEYS; i++)
		EXPECT(expected[i].weight_ns == 0 && !expected[i].count, "row %u has other sums", i);
	assert_int_equal(accounting.span_entries, in_spans);
	assert_in_range(rows.run_count, KEYS * 9 / 10, KEYS);
	assert_in_range(rows.run.count, 1, 11 * rows.run_count);
	rbp_rows_clear(&rows);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(rows_keep_every_sum_in_a_few_bytes_each) };

	return cmocka_run_group_tests_name("rows", tests, NULL, NULL);
}
