/* How weighed samples divide the VM's counts of objects. Class N is named "CN". */
#include "features/memory/account/allocated.h"

#include "unit/support.h"

#define EXPECT_OBJECTS(text) expect_folded(accounting.profile, shared.objects_type, text)
#define EXPECT_BYTES(text) expect_folded(accounting.profile, shared.space_type, text)
#define SETTLE(...) rbp_allocated_flush(&process->allocated, &(struct rbp_alloc_totals){ __VA_ARGS__ })
#define SAMPLE(...) add_sample(process, (struct sample){ __VA_ARGS__ })

static struct rbp_accounting accounting;
static struct rbp_allocation_accounting shared;
static struct process {
	struct rbp_account *account;
	struct rbp_allocated allocated;
} processes[3], *const process = processes;

struct sample {
	const char *stack;
	double weight;
	uint32_t class, size, buffer_bytes;
	double counted; /* the objects that checked slots give its class; the weight if left out */
	bool few_slots; /* say so: too few for a count of its own */
	bool after_gc, parallel, in_window;
};

/* The last process has one count for all sizes, as Ruby 3.2 does. */
static int open_accounting(void **state)
{
	(void)state;
	accounting = (struct rbp_accounting){ .profile = rbp_accounting_new_profile() };
	shared = rbp_allocation_accounting_new(&accounting);
	for (int i = 0; i < (int)ARRAY_SIZE(processes); i++) {
		processes[i].account = rbp_account_new(&accounting, 100 + i, &(struct rbp_gc){ 0 });
		processes[i].allocated = rbp_allocated_new(&shared, processes[i].account, 100 + i, i < 2,
							   &(struct rbp_alloc_totals){ 0 });
	}
	return 0;
}

static int close_accounting(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(processes); i++) {
		rbp_allocated_free(&processes[i].allocated);
		rbp_account_free(&processes[i].account);
	}
	rbp_profile_free(&accounting.profile);
	return shared.rows != 0;
}

static struct rbp_attribution origin_in(struct process *owner)
{
	struct rbp_walk_record record = { .header.tid = 7, .view.thread = 0x1000 };

	return rbp_account_attribute(owner->account, &(struct rbp_observation){ .record = &record });
}

static void add_sample(struct process *owner, struct sample sample)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_format("C%u", sample.class);
	struct rbp_allocated *allocated = &owner->allocated;
	struct rbp_allocated_key key = {
		.attribution = origin_in(owner),
		.stack = stack_of(accounting.profile, sample.stack),
		.class_name = sample.class ? rbp_profile_string(accounting.profile, name) : 0,
		.group = rbp_allocated_group(
			allocated, (struct rbp_class_group){ sample.class ? 2 * sample.class + 1 : 0, sample.size }),
		.after_gc = sample.after_gc,
	};
	struct rbp_memory_sample page = { .size = sample.size,
					  .in_window = sample.in_window,
					  .parallel = sample.parallel };

	rbp_allocated_weigh(allocated, rbp_allocated_row(allocated, key, &page, sample.weight), sample.weight,
			    sample.buffer_bytes);
	rbp_allocated_count(allocated, key.group, sample.counted > 0 ? sample.counted : sample.weight,
			    sample.few_slots ? 1 : 64);
}

static void expect_folded(const struct rbp_profile *profile, uint32_t type, const char *expected)
{
	RBP_CLEANUP(rbp_free) char *text = folded_text(profile, type);

	assert_string_equal(text, expected);
}

TEST(checked_slots_divide_the_count_among_classes_and_samples_each_class_among_stacks)
{
	SAMPLE("a", 300, .class = 1, .counted = 100);
	SAMPLE("b", 100, .class = 1, .counted = 100);
	SAMPLE("c", 100, .class = 2, .counted = 300);
	SETTLE(.counts = { 1000 });
	EXPECT_OBJECTS("a 300\nb 100\nc 600\n");
}

TEST(classes_with_few_checked_slots_share_one_count)
{
	SAMPLE("a", 100, .class = 1, .counted = 50, .few_slots = true);
	SAMPLE("b", 100, .class = 2, .counted = 350, .few_slots = true);
	SAMPLE("c", 600, .class = 3);
	SETTLE(.counts = { 1000 });
	EXPECT_OBJECTS("a 200\nb 200\nc 600\n");
}

TEST(each_slot_size_is_scaled_to_its_own_count_and_has_its_own_bytes)
{
	SAMPLE("small", 100, .class = 1, .buffer_bytes = 60);
	SAMPLE("large", 100, .class = 1, .size = 4);
	SETTLE(.counts = { 300, 7, 0, 0, 50 });
	EXPECT_OBJECTS("[unsampled] 7\nlarge 50\nsmall 300\n");
	EXPECT_BYTES("[unsampled] 560\nlarge 32000\nsmall 30000\n");
}

TEST(one_count_for_all_sizes_is_divided_among_them)
{
	add_sample(&processes[2], (struct sample){ "small", 300, .class = 1 });
	add_sample(&processes[2], (struct sample){ "large", 100, .class = 1, .size = 1 });
	rbp_allocated_flush(&processes[2].allocated, &(struct rbp_alloc_totals){ .counts = { 800 } });
	EXPECT_BYTES("large 16000\nsmall 24000\n");
}

TEST(weights_grow_at_most_fourfold)
{
	SAMPLE("a", 100, .class = 1, .in_window = true);
	SETTLE(.counts = { 1000 });
	EXPECT_OBJECTS("[unsampled] 600\na 400\n");
	assert_int_equal(shared.figures.unsampled, 600);
	assert_int_equal(shared.figures.in_windows, 400);
}

TEST(growth_with_no_page_to_show_is_unsampled_and_lost_records_keep_their_share)
{
	SAMPLE("a", 300, .class = 1);
	SETTLE(.counts = { 1000 }, .excess = { 200 }, .lost = { 100 });
	EXPECT_OBJECTS("[lost] 200\n[unsampled] 200\na 600\n");
}

TEST(a_sample_after_a_collection_counts_only_where_its_class_has_no_other)
{
	SAMPLE("first", 100, .class = 1, .after_gc = true);
	SAMPLE("later", 200, .class = 1);
	SAMPLE("only", 50, .class = 2, .after_gc = true);
	SAMPLE("unread", 25, .class = 0);
	SETTLE(.counts = { 375 });
	EXPECT_OBJECTS("later 300\nonly 50\nunread 25\n");
	assert_int_equal(shared.figures.first_pages, 100);
	assert_int_equal(shared.figures.after_gc, 50);
	assert_int_equal(shared.figures.unknown_class, 25);
}

TEST(the_samples_of_parallel_ractors_stand_where_they_are_clearly_above_the_count)
{
	static const struct {
		double weight;
		bool parallel, in_window;
		uint64_t count, objects;
	} cases[] = {
		{ 1040000, true, false, 1000000, 1040000 },  { 1020000, true, false, 1000000, 1000000 },
		{ 1210000, true, true, 1000000, 1210000 },   { 1190000, true, true, 1000000, 1000000 },
		{ 1500000, false, false, 1000000, 1000000 }, { 150000, true, false, 100000, 100000 },
	};
	uint64_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		shared.figures.objects = 0;
		SAMPLE("a", cases[i].weight, .class = 1, .parallel = cases[i].parallel,
		       .in_window = cases[i].in_window);
		SETTLE(.counts = { count += cases[i].count });
		assert_int_equal(shared.figures.objects, cases[i].objects);
	}
}

TEST(buffers_have_bytes_and_no_objects_and_are_not_scaled)
{
	rbp_allocated_buffer(&process->allocated, origin_in(process), stack_of(accounting.profile, "a"), 50000,
			     &(struct rbp_memory_sample){ .bytes = 10000, .in_window = true });
	rbp_allocated_buffer(&process->allocated, (struct rbp_attribution){ 0 }, 0, 4000, NULL);
	SAMPLE("a", 1, .class = 1);
	SETTLE(.counts = { 2 });
	EXPECT_OBJECTS("a 2\n");
	EXPECT_BYTES("[lost] 4000\na 50080\n");
	assert_int_equal(shared.figures.buffer_samples, 1);
	assert_int_equal(shared.figures.buffer_bytes_in_windows, 50000);
	assert_true(shared.figures.bytes_variance == 50000.0 * 40000);
}

TEST(a_checkpoint_has_what_came_since_the_last_and_changes_nothing)
{
	struct rbp_accounting sheet_accounting = { .profile = accounting.profile, .sheet = rbp_profile_new() };
	struct rbp_allocation_accounting unsaved = shared;

	unsaved.accounting = &sheet_accounting;
	for (uint32_t type = 0; type <= shared.space_type; type++)
		rbp_profile_add_type(sheet_accounting.sheet, "any", "count");
	SAMPLE("a", 100, .class = 1);
	rbp_allocated_checkpoint(&process->allocated, &(struct rbp_alloc_totals){ .counts = { 300 } }, &unsaved);
	SAMPLE("b", 100, .class = 1);
	rbp_allocated_checkpoint(&process->allocated, &(struct rbp_alloc_totals){ .counts = { 400 } }, &unsaved);
	assert_int_equal(sheet_accounting.sheet->samples.count, 2);
	assert_int_equal(rbp_profile_sample_at(sheet_accounting.sheet, 0)->values[shared.objects_type], 300);
	assert_int_equal(rbp_profile_sample_at(sheet_accounting.sheet, 1)->values[shared.objects_type], 100);
	rbp_profile_free(&sheet_accounting.sheet);

	assert_true(rbp_allocated_scale(&process->allocated, (struct rbp_class_group){ 3, 0 }, false) == 2);
	SETTLE(.counts = { 400 });
	EXPECT_OBJECTS("a 200\nb 200\n");
}

/* With `bare`, only of the samples that have no thread. */
static int64_t objects_of(int pid, const char *leaf, bool bare)
{
	const struct rbp_profile *profile = accounting.profile;
	int64_t sum = 0;

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		if (rbp_label_find(profile, sample->key.labels, RBP_LABEL_PID)->number == pid &&
		    (!leaf || !strcmp(rbp_profile_leaf_name(profile, sample->key.stack), leaf)) &&
		    (!bare || !rbp_label_find(profile, sample->key.labels, RBP_LABEL_THREAD_ID)))
			sum += sample->values[shared.objects_type];
	}
	return sum;
}

TEST(objects_add_up_to_the_counts_whatever_the_samples_were)
{
	static const char *const stacks[] = { "a", "a;b", "c", "d" };
	struct rbp_alloc_totals totals = { 0 };
	int64_t expected = 0;

	for (uint64_t seed = 0, round = 0; round < 300; round++) {
		for (uint32_t left = round == 150 ? 5000 : random_below(&seed, 40); left; left--)
			SAMPLE(stacks[random_below(&seed, 4)], random_below(&seed, 10000) / 7.0,
			       .class = round == 150 ? left : random_below(&seed, 6), .size = random_below(&seed, 3),
			       .counted = random_below(&seed, 2000), .few_slots = random_below(&seed, 4),
			       .after_gc = !random_below(&seed, 4));
		for (int size = 0; size < RBP_SLOT_SIZES; size++) {
			uint32_t grown = random_below(&seed, 1 << random_below(&seed, 20));

			totals.counts[size] += grown;
			totals.excess[size] += random_below(&seed, 2) * random_below(&seed, 1000);
			totals.lost[size] += random_below(&seed, 2) * random_below(&seed, 1000);
			expected += grown;
		}
		rbp_allocated_flush(&process->allocated, &totals);
		assert_int_equal(objects_of(100, NULL, false), expected);
	}
}

/* One object at each of so many sites, which are all named "site". */
static void add_sites(struct process *owner, int count)
{
	struct rbp_allocated *allocated = &owner->allocated;
	struct rbp_allocated_key key = { .attribution = origin_in(owner),
					 .stack = stack_of(accounting.profile, "site"),
					 .group = rbp_allocated_group(allocated, (struct rbp_class_group){ 0 }) };

	for (int i = 0; i < count; i++) {
		key.stack = rbp_profile_push(accounting.profile, key.stack,
					     rbp_profile_stack_at(accounting.profile, key.stack)->location);
		rbp_allocated_weigh(allocated, rbp_allocated_row(allocated, key, NULL, 1), 1, 0);
	}
	rbp_allocated_count(allocated, key.group, count, 0);
}

/* Taking its Nth row, each of a family of F closes floor(log2(N * F)) seventeenths of the reserve of 50,000. */
TEST(a_process_that_fills_the_table_of_rows_leaves_a_reserve_to_others_and_less_to_its_forks)
{
	add_sites(&processes[0], RBP_MAX_ALLOCATION_ROWS + 10);
	rbp_account_set_family(processes[1].account, 1024);
	add_sites(&processes[1], 200);
	add_sites(&processes[2], 12000);
	assert_int_equal(shared.figures.samples_cut_short, 10 + (200 - 127) + (12000 - (50000 * 4 / 17 - 210)));

	rbp_allocated_flush(&processes[1].allocated, &(struct rbp_alloc_totals){ .counts = { 200 } });
	assert_int_equal(objects_of(101, "site", false), 200);
	assert_int_equal(objects_of(101, "site", true), 200 - 127);
}

TEST(past_twice_the_limit_of_rows_new_sites_are_unsampled)
{
	rbp_account_set_family(process->account, 1 << 18);
	shared.rows += 2 * RBP_MAX_ALLOCATION_ROWS - 3;
	add_sites(process, 10);
	rbp_allocated_buffer(&process->allocated, origin_in(process), stack_of(accounting.profile, "a"), 5000, NULL);
	SETTLE(.counts = { 10 });
	EXPECT_BYTES("[unsampled] 5280\nsite;site 40\nsite;site;site 40\nsite;site;site;site 40\n");
	shared.rows -= 2 * RBP_MAX_ALLOCATION_ROWS - 3;
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, open_accounting, close_accounting)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(checked_slots_divide_the_count_among_classes_and_samples_each_class_among_stacks),
		CASE(classes_with_few_checked_slots_share_one_count),
		CASE(each_slot_size_is_scaled_to_its_own_count_and_has_its_own_bytes),
		CASE(one_count_for_all_sizes_is_divided_among_them),
		CASE(weights_grow_at_most_fourfold),
		CASE(growth_with_no_page_to_show_is_unsampled_and_lost_records_keep_their_share),
		CASE(a_sample_after_a_collection_counts_only_where_its_class_has_no_other),
		CASE(the_samples_of_parallel_ractors_stand_where_they_are_clearly_above_the_count),
		CASE(buffers_have_bytes_and_no_objects_and_are_not_scaled),
		CASE(a_checkpoint_has_what_came_since_the_last_and_changes_nothing),
		CASE(objects_add_up_to_the_counts_whatever_the_samples_were),
		CASE(a_process_that_fills_the_table_of_rows_leaves_a_reserve_to_others_and_less_to_its_forks),
		CASE(past_twice_the_limit_of_rows_new_sites_are_unsampled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
