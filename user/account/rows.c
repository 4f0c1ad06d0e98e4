/* In the run, a row is a mask of the key's words that differ from the row before, their differences, and its sums. */
#include "account/rows.h"

#include <math.h>
#include <string.h>

#define KEY_WORDS (sizeof(struct row_key) / sizeof(uint32_t))
#define MAX_ROW_BYTES (10 * (KEY_WORDS + 4))
/* A merge rewrites the whole run, so it waits for a number of new rows that is in proportion. */
#define MIN_RECENT 128
#define RUN_PER_RECENT 32

static uint32_t word_of(const struct row *row, size_t index)
{
	uint32_t word;

	memcpy(&word, (const char *)&row->key + index * sizeof(word), sizeof(word));
	return word;
}

/* The stack counts least, so that most neighbours differ in nothing else. */
static int compare(const void *a, const void *b)
{
	for (size_t i = KEY_WORDS; i--;)
		if (word_of(a, i) != word_of(b, i))
			return word_of(a, i) < word_of(b, i) ? -1 : 1;
	return 0;
}

static uint8_t *put(uint8_t *at, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*at++ = (uint8_t)(number | 0x80);
	*at++ = (uint8_t)number;
	return at;
}

static uint8_t *put_difference(uint8_t *at, uint64_t number, uint64_t before)
{
	uint64_t difference = number - before;

	return put(at, difference << 1 ^ -(difference >> 63));
}

static uint64_t take(struct row_cursor *cursor)
{
	uint64_t number = 0;

	for (unsigned int shift = 0;; shift += 7) {
		uint8_t byte = cursor->rows->run.items[cursor->offset++];

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
}

static uint64_t take_difference(struct row_cursor *cursor)
{
	uint64_t number = take(cursor);

	return number >> 1 ^ -(number & 1);
}

static void append(struct rows *rows, const struct row *row, const struct row *before)
{
	uint32_t mask = 0;

	for (size_t i = 0; i < KEY_WORDS; i++)
		mask |= (uint32_t)(word_of(row, i) != word_of(before, i)) << i;
	RBP_VEC_RESERVE(&rows->run, rows->run.count + MAX_ROW_BYTES);
	uint8_t *at = put(rows->run.items + rows->run.count, mask);

	for (size_t i = 0; i < KEY_WORDS; i++)
		if (mask >> i & 1)
			at = put_difference(at, word_of(row, i), word_of(before, i));
	at = put(put(at, (uint64_t)llround(row->weight_ns)), row->count);
	rows->run.count = put_difference(at, row->end_ns, before->end_ns) - rows->run.items;
	rows->run_count++;
}

static const struct row *next_in_run(struct row_cursor *cursor)
{
	struct row *row = &cursor->row;

	if (cursor->offset == cursor->rows->run.count)
		return NULL;
	for (uint64_t mask = take(cursor); mask; mask &= mask - 1) {
		size_t index = __builtin_ctzll(mask);
		uint32_t word = word_of(row, index) + (uint32_t)take_difference(cursor);

		memcpy((char *)&row->key + index * sizeof(word), &word, sizeof(word));
	}
	row->weight_ns = (double)take(cursor);
	row->count = take(cursor);
	row->end_ns += take_difference(cursor);
	return row;
}

bool rbp_rows_next(struct row_cursor *cursor)
{
	if (next_in_run(cursor))
		return true;
	if (cursor->index == cursor->rows->recent.count)
		return false;
	cursor->row = *(const struct row *)rbp_table_at(&cursor->rows->recent, cursor->index++);
	return true;
}

static void count_row(struct rbp_accounting *accounting, const struct row_key *key, int change)
{
	accounting->timeline_rows += key->time_ns ? change : 0;
	accounting->span_entries += key->in_span ? change : 0;
}

static void merge(struct rows *rows, struct rbp_accounting *accounting)
{
	struct rows merged = { 0 };
	struct row_cursor cursor = { .rows = rows };
	struct row *recent = (struct row *)rows->recent.entries, *end = recent + rows->recent.count, before = { 0 };

	qsort(recent, rows->recent.count, sizeof(*recent), compare);
	RBP_VEC_RESERVE(&merged.run, rows->run.count + 16 * (size_t)rows->recent.count);
	for (const struct row *old = next_in_run(&cursor); old || recent < end;) {
		int order = !old ? 1 : recent == end ? -1 : compare(old, recent);
		struct row row = order < 0 ? *old : *recent++;

		if (!order) {
			row.weight_ns += old->weight_ns;
			row.count += old->count;
			count_row(accounting, &row.key, -1);
		}
		append(&merged, &row, &before);
		before = row;
		old = order <= 0 ? next_in_run(&cursor) : old;
	}
	rbp_rows_clear(rows);
	*rows = merged;
}

void rbp_rows_add(struct rows *rows, struct rbp_accounting *accounting, const struct row *row)
{
	bool added;

	/* Rows that are soon written to a sheet are not worth packing. */
	if (!accounting->sheet && rows->recent.count >= RBP_MAX(MIN_RECENT, rows->run_count / RUN_PER_RECENT))
		merge(rows, accounting);
	if (!rows->recent.key_size)
		rows->recent = RBP_TABLE(struct row, key);
	struct row *sums = rbp_table_get(&rows->recent, &row->key, &added);

	count_row(accounting, &row->key, added);
	sums->weight_ns += row->weight_ns;
	sums->count += row->count;
	sums->end_ns = row->end_ns;
}

void rbp_rows_move(struct rows *rows, struct rbp_accounting *accounting, const struct row *row)
{
	count_row(accounting, &row->key, -1);
	rbp_rows_add(rows, accounting, row);
}

void rbp_rows_clear(struct rows *rows)
{
	rbp_table_clear(&rows->recent);
	RBP_VEC_FREE(&rows->run);
	rows->run_count = 0;
}
