/* The schema's tables are whole, and docs/profile.md has the same rows in the same order. */
#include "profile/schema.h"

#include "format/comments.h"
#include "support.h"

#define PAGE "docs/profile.md"

static const char *const types[RBP_DATA_TYPES] = {
	[RBP_DATA_NUMBER] = "number",
	[RBP_DATA_SIGNED] = "signed number",
	[RBP_DATA_TEXT] = "text",
	[RBP_DATA_ID] = "id",
	[RBP_DATA_METHOD] = "method",
	[RBP_DATA_FILTER] = "shell words",
	[RBP_DATA_HISTOGRAM] = "`BOUND:COUNT ...`",
	[RBP_DATA_INTERVAL] = "`START END`",
	[RBP_DATA_INTERVALS] = "`START+LENGTH ...`",
	[RBP_DATA_PART] = "[see below](#parts)",
	[RBP_DATA_PART_PROCESSES] = "`RECORDING PROCESS ...`",
	[RBP_DATA_CLASS_GROWTH] = "`OBJECTS BYTES CLASS`",
	[RBP_DATA_COUNTED_IN] = "`START END SCOPE`",
	[RBP_DATA_SCOPE_START] = "`START`",
	[RBP_DATA_AGENT_TIME] = "`START END COVERED`",
};
static const char *const key_suffixes[RBP_DATA_TYPES] = {
	[RBP_DATA_CLASS_GROWTH] = ".N",
	[RBP_DATA_SCOPE_START] = ".SCOPE",
	[RBP_DATA_AGENT_TIME] = ".SCOPE",
};
static const char *const rules[RBP_MERGE_RULES] = {
	[RBP_MERGE_SUM] = "sum",   [RBP_MERGE_LARGEST] = "largest", [RBP_MERGE_SMALLEST] = "smallest",
	[RBP_MERGE_LAST] = "last", [RBP_MERGE_WEAKEST] = "weakest", [RBP_MERGE_DISTINCT] = "distinct",
};
static const char *const topics[RBP_TOPICS] = {
	[RBP_TOPIC_ONE_INPUT] = "not carried",	 [RBP_TOPIC_PARTS] = "joined",
	[RBP_TOPIC_AGENTS] = "joined",		 [RBP_TOPIC_LIVE_OBJECTS] = "with its objects",
	[RBP_TOPIC_HEAP_HISTORY] = "worked out", [RBP_TOPIC_GROWTH] = "worked out",
};

static void write_value(FILE *out, enum rbp_data_type type, enum rbp_unit unit)
{
	if (type == RBP_DATA_NUMBER && unit)
		fputs(rbp_unit_names[unit], out);
	else
		fputs(types[type], out);
}

/* The rows of all the page's tables that have this header. The caller frees them. */
static char *documented(const char *header)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes page = { 0 };
	struct rbp_bytes rows;
	struct rbp_error err;

	EXPECT_OK(rbp_file_read(PAGE, 1 << 20, &page, &err), err);
	FILE *out = rbp_bytes_open(&rows);
	bool inside = false;

	for (char *rest = page.data, *line; (line = strsep(&rest, "\n"));) {
		inside = (inside && *line == '|') || strcmp(line, header) == 0;
		if (inside && rbp_starts_with(line, "| `"))
			fprintf(out, "%s\n", line);
	}
	fclose(out);
	return rows.data;
}

/* Closes the stream, and frees what it wrote. */
static void expect_documented(const char *header, FILE *out, struct rbp_bytes *rows)
{
	RBP_CLEANUP(rbp_free) char *page = documented(header);
	size_t at = 0, line = 0;

	fclose(out);
	for (; page[at] && page[at] == rows->data[at]; at++)
		line = page[at] == '\n' ? at + 1 : line;
	EXPECT(page[at] == rows->data[at], PAGE " has\n%.*s\nwhere the schema has\n%.*s",
	       (int)strcspn(page + line, "\n"), page + line, (int)strcspn(rows->data + line, "\n"), rows->data + line);
	rbp_bytes_free(rows);
}

TEST(the_manual_has_each_sample_type)
{
	struct rbp_bytes rows;
	FILE *out = rbp_bytes_open(&rows);

	for (enum rbp_type_id id = 0; id < RBP_TYPE_IDS; id++) {
		const struct rbp_type_row *row = &rbp_type_rows[id];

		fprintf(out, "| `%s` | %s | %s | %s |\n", row->name, rbp_unit_names[row->unit], rules[row->merge],
			row->meaning);
		assert_int_equal(rbp_sample_type_named(row->name), id);
	}
	expect_documented("| Sample type | Unit | In a merge | Meaning |", out, &rows);
}

TEST(the_manual_has_each_label)
{
	struct rbp_bytes rows;
	FILE *out = rbp_bytes_open(&rows);

	for (enum rbp_label_id id = 0; id < RBP_LABEL_IDS; id++) {
		const struct rbp_label_row *row = &rbp_label_rows[id];

		fprintf(out, "| `%s` | ", row->name);
		write_value(out, row->type, row->unit);
		fprintf(out, " | %s |\n", row->meaning);
		assert_int_equal(rbp_label_named(row->name), id);
	}
	expect_documented("| Label | Value | Meaning |", out, &rows);
}

static void expect_statistics(bool of_process, const char *header)
{
	struct rbp_bytes rows;
	FILE *out = rbp_bytes_open(&rows);

	for (const struct rbp_stat_row *row = rbp_stat_rows + 1; row < rbp_stat_rows + RBP_STAT_IDS; row++) {
		if (row->of_process != of_process)
			continue;
		fprintf(out, "| `%s%s` | ", row->key, key_suffixes[row->type] ?: "");
		write_value(out, row->type, row->unit);
		fprintf(out, " | %s | %s |\n", topics[row->topic] ?: rules[row->merge], row->meaning);
	}
	expect_documented(header, out, &rows);
}

TEST(the_manual_has_each_statistic)
{
	expect_statistics(false, "| Key | Value | In a merge | Meaning |");
	expect_statistics(true, "| Key under `process.PID.` | Value | In a merge | Meaning |");
}

TEST(each_key_is_read_as_its_own_row)
{
	for (enum rbp_stat_id id = RBP_STAT_UNKNOWN + 1; id < RBP_STAT_IDS; id++) {
		const struct rbp_stat_row *row = &rbp_stat_rows[id];
		RBP_CLEANUP(rbp_stats_clear) struct rbp_stats stats = { 0 };
		RBP_CLEANUP(rbp_free)
		char *comment = rbp_format("#%s%s%s=1 2 3", row->of_process ? "process.7." : "", row->key,
					   key_suffixes[row->type] ? ".1" : "");

		rbp_comment_read(&stats, comment);
		EXPECT(stats.list.items[0].id == id, "%s is taken for another key", comment);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_manual_has_each_sample_type),
		cmocka_unit_test(the_manual_has_each_label),
		cmocka_unit_test(the_manual_has_each_statistic),
		cmocka_unit_test(each_key_is_read_as_its_own_row),
	};

	return cmocka_run_group_tests_name("schema", tests, NULL, NULL);
}
