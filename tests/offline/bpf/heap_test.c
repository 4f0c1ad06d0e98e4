/* Which sampled objects features/memory/bpf/heap.h takes to be alive. Objects are named by letters: 'a' is the first of
 * the heap. */
#include <math.h>

#include "features/memory/abi/tracker.h"
#include "pages.h"

#define BODY_BYTES 16384
#define SLOTS 409 /* of a page */
#define PAGES 32
#define ROOT (PAGES * SLOTS - 1)

enum collection {
	MINOR,
	MAJOR
};
enum mode {
	IDLE,
	MARKING,
	SWEEPING,
	COMPACTING
};

struct bitmaps {
	uint64_t marked[SLOTS / 64 + 1], old[SLOTS / 64 + 1];
};

static struct heap {
	uint64_t bodies[PAGES][BODY_BYTES / 8];
	struct bitmaps pages[PAGES];
	uint64_t root;
} * heap;

static struct kernel_task *task;
static struct vm *vm;

static uint64_t *slot_of(int object)
{
	return &heap->bodies[object / SLOTS][1 + object % SLOTS * RBP_BASE_SLOT_BYTES / 8];
}

static int object_at(uint64_t address)
{
	uint64_t offset = address - address_of(heap->bodies);

	return (int)(offset / BODY_BYTES * SLOTS + offset % BODY_BYTES / RBP_BASE_SLOT_BYTES);
}

static struct rbp_collections *collections(void)
{
	return (struct rbp_collections *)&vm->gc_block[vm->settings.gc_minor / 8];
}

static struct rbp_tracker *tracker_of(const struct kernel_task *owner)
{
	return kernel_map_lookup(kernel_map("trackers"), &(uint64_t){ target_of(owner) });
}

/* Every slot looks free, so that any can be sampled. */
static struct rbp_tracker *start_heap(void)
{
	start_recording();
	KERNEL_GLOBAL(bool, heap) = true;
	task = start_ruby(RBP_RUBY(3, 1, 0));
	vm = ruby_of(task)->vm;
	allocator_new(task);
	heap = kernel_user_memory(sizeof(*heap), BODY_BYTES);
	for (int page = 0; page < PAGES; page++)
		heap->bodies[page][0] = address_of(&heap->pages[page]);
	heap->root = address_of(slot_of(ROOT));
	struct rbp_tracker *tracker = add_to_map("trackers", &(uint64_t){ target_of(task) });

	*tracker = (struct rbp_tracker){ .pages = { .body_bytes = BODY_BYTES,
						    .mark_bits = offsetof(struct bitmaps, marked),
						    .old_bits = offsetof(struct bitmaps, old) },
					 .gc_flags = vm->settings.gc_flags,
					 .collections = address_of(collections()),
					 .root = address_of(&heap->root),
					 .has_compaction = true };
	return tracker;
}

static void refill_at(int object)
{
	struct rbp_user_registers registers = { .values[REFILL_REGISTER] = address_of(slot_of(object)),
						.ip = REFILL_SITE };

	kernel_advance(US);
	kernel_hit("on_refill", task, &registers);
}

static void sample_range(int first, int end)
{
	for (int object = first; object < end; object++) {
		refill_at(object);
		skip_records();
	}
}

static void sample(const char *objects)
{
	for (; *objects; objects++)
		sample_range(*objects - 'a', *objects - 'a' + 1);
}

static void mark(int object, bool old)
{
	struct bitmaps *page = &heap->pages[object / SLOTS];
	int bit = object % SLOTS;

	page->marked[bit / 64] |= 1ULL << bit % 64;
	page->old[bit / 64] |= (uint64_t)old << bit % 64;
}

/* A collection marks these objects and no others. Those in upper case are old. */
static void mark_only(enum collection kind, const char *objects)
{
	memset(heap->pages, 0, sizeof(heap->pages));
	mark(ROOT, true);
	for (; *objects; objects++)
		mark((*objects | ' ') - 'a', *objects < 'a');
	vm_collect(vm, kind == MAJOR);
}

static void hit(enum mode mode)
{
	vm->gc_flags = mode;
	kernel_advance(US);
	kernel_hit("on_sweep_start", task, NULL);
	vm->gc_flags = IDLE;
}

static void collect(enum collection kind, const char *objects)
{
	mark_only(kind, objects);
	hit(SWEEPING);
}

static void move(char from, char to)
{
	slot_of(from - 'a')[0] = RBP_T_MOVED;
	slot_of(from - 'a')[2] = address_of(slot_of(to - 'a'));
}

/* The table in the order of the alphabet: "A" is old, "b" young, and "c?" has yet to meet a collection. */
static void expect_table(const struct rbp_tracker *tracker, const char *expected)
{
	char text[64] = "", *end = text;

	assert_in_range(tracker->count, 0, sizeof(text) / 2 - 1);
	for (int object = 0; object < 26; object++)
		for (const struct rbp_tracked *item = tracker->items; item < tracker->items + tracker->count; item++)
			if (item->object == address_of(slot_of(object)))
				end += sprintf(end, "%c%s", (item->old ? 'A' : 'a') + object,
					       item->survived ? "" : "?");
	assert_string_equal(text, expected);
}

/* The table is "Abc?". */
static struct rbp_tracker *start_with_each_age(void)
{
	struct rbp_tracker *tracker = start_heap();

	sample("ab");
	collect(MINOR, "Ab");
	sample("c");
	return tracker;
}

TEST(a_sample_is_tracked_under_the_time_of_its_record)
{
	struct rbp_tracker *tracker = start_heap();

	skip_records();
	refill_at(0);
	uint64_t first_ns = ((const struct rbp_record *)next_record(RBP_RECORD_ALLOCATION))->time_ns;

	sample("bc");
	expect_table(tracker, "a?b?c?");
	assert_int_equal(tracker->items[0].id, first_ns);
	assert_int_equal(tracker->first_id, first_ns);
	assert_int_equal(tracker->last_id, first_ns + 2 * US);
}

TEST(a_sample_whose_record_is_lost_is_not_tracked)
{
	struct rbp_tracker *tracker = start_heap();

	kernel_ring_fill(0);
	refill_at(0);
	expect_table(tracker, "");
}

TEST(a_collection_keeps_what_it_marked_and_a_minor_one_also_the_old)
{
	static const struct {
		enum collection kind;
		const char *marked, *table;
		uint64_t last_major;
	} cases[] = {
		{ MINOR, "Abc", "Abc", 0 }, { MINOR, "", "A", 0 },    { MINOR, "Bz", "AB", 0 },
		{ MAJOR, "Abc", "Abc", 2 }, { MAJOR, "", "", 2 },     { MAJOR, "c", "c", 2 },
		{ MAJOR, "AC", "AC", 2 },   { MAJOR, "ab", "ab", 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rbp_tracker *tracker = start_with_each_age();

		collect(cases[i].kind, cases[i].marked);
		expect_table(tracker, cases[i].table);
		assert_int_equal(tracker->last_major, cases[i].last_major);
		assert_int_equal(tracker->dropped + tracker->dropped_new + tracker->unseen, 0);
		assert_int_equal(tracker->judged_ns, kernel.now_ns);
		assert_int_equal(tracker->hits, 2);
		assert_int_equal(counters().probe_hits, 2);
	}
}

TEST(a_dead_objects_slot_can_hold_a_new_sample)
{
	struct rbp_tracker *tracker = start_heap();

	sample("a");
	collect(MINOR, "");
	sample("a");
	uint64_t second_ns = kernel.now_ns;

	collect(MINOR, "a");
	expect_table(tracker, "a");
	assert_int_equal(tracker->items[0].id, second_ns);
}

TEST(one_collection_judges_every_object_of_a_full_table)
{
	struct rbp_tracker *tracker = start_heap();

	sample_range(0, RBP_MAX_TRACKED);
	mark_only(MINOR, "");
	for (int object = 0; object < RBP_MAX_TRACKED; object += 3)
		mark(object, object % 2);
	hit(SWEEPING);
	assert_int_equal(tracker->count, (RBP_MAX_TRACKED + 2) / 3);
	for (const struct rbp_tracked *item = tracker->items; item < tracker->items + tracker->count; item++) {
		int object = object_at(item->object);

		EXPECT(object % 3 == 0 && item->survived && item->old == object % 2 && !item->level, "object %d",
		       object);
	}
}

TEST(marks_are_read_only_as_a_sweep_begins)
{
	struct rbp_tracker *tracker = start_with_each_age();

	mark_only(MINOR, "c");
	hit(IDLE);
	hit(MARKING);
	expect_table(tracker, "Abc?");
	hit(SWEEPING);
	expect_table(tracker, "Ac");
	memset(heap->pages, 0, sizeof(heap->pages));
	hit(SWEEPING);
	expect_table(tracker, "Ac");
}

TEST(what_an_unseen_collection_could_have_freed_is_dropped_and_counted)
{
	static const struct {
		const char *unseen; /* m: minor, M: major, c: a compaction */
		const char *next; /* a collection that marks everything, or s: a sample of d */
		const char *table;
		uint32_t collections, dropped, dropped_in_compactions;
	} cases[] = {
		{ "m", "m", "A", 1, 1, 0 },   { "mmm", "m", "A", 3, 1, 0 }, { "M", "m", "", 1, 2, 0 },
		{ "m", "M", "", 1, 2, 0 },    { "c", "m", "", 0, 2, 3 },    { "m", "s", "Ad?", 1, 1, 0 },
		{ "mM", "s", "d?", 2, 2, 0 }, { "Mc", "s", "d?", 1, 2, 3 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rbp_tracker *tracker = start_with_each_age();

		for (const char *event = cases[i].unseen; *event; event++) {
			if (*event == 'c')
				collections()->compactions++;
			else
				vm_collect(vm, *event == 'M');
		}
		if (*cases[i].next == 's')
			sample("d");
		else
			collect(*cases[i].next == 'M' ? MAJOR : MINOR, "Abc");
		expect_table(tracker, cases[i].table);
		assert_int_equal(tracker->dropped, cases[i].dropped);
		assert_int_equal(tracker->dropped_new, 1);
		assert_int_equal(tracker->dropped_in_compactions, cases[i].dropped_in_compactions);

		/* The next collection is judged as usual. */
		sample("e");
		collect(MAJOR, "e");
		expect_table(tracker, "e");
		assert_int_equal(tracker->unseen, cases[i].collections);
	}
}

TEST(an_object_made_during_incremental_marking_is_judged_by_that_collection)
{
	struct rbp_tracker *tracker = start_with_each_age();

	mark_only(MAJOR, "bd");
	vm->gc_flags = MARKING;
	sample("de");
	expect_table(tracker, "Abc?d?e?");
	hit(SWEEPING);
	expect_table(tracker, "bd");
	assert_int_equal(tracker->unseen, 0);
}

TEST(no_mark_is_trusted_if_the_root_has_none)
{
	struct rbp_tracker *tracker = start_with_each_age();

	mark_only(MINOR, "Abc");
	heap->pages[ROOT / SLOTS] = (struct bitmaps){ 0 };
	hit(SWEEPING);
	expect_table(tracker, "");
	assert_int_equal(tracker->dropped, 2);
	assert_int_equal(tracker->unseen, 1);
}

TEST(an_object_whose_page_cannot_be_found_is_dropped_and_counted)
{
	struct rbp_tracker *tracker = start_with_each_age();

	heap->bodies[0][0] = 0;
	collect(MINOR, "Abc");
	expect_table(tracker, "A");
	assert_int_equal(tracker->dropped, 1);
	assert_int_equal(tracker->dropped_new, 1);
}

TEST(samples_follow_their_objects_through_a_compaction)
{
	struct rbp_tracker *tracker = start_with_each_age();

	mark_only(MAJOR, "Abc");
	hit(COMPACTING);
	move('a', 'x');
	move('c', 'z');
	collections()->compactions++;
	hit(COMPACTING);
	expect_table(tracker, "bXz");
	assert_int_equal(tracker->followed, 2);
	collect(MAJOR, "acX");
	expect_table(tracker, "X");
	assert_int_equal(tracker->dropped + tracker->dropped_new + tracker->unseen, 0);
}

TEST(before_ruby_2_7_the_word_after_the_counts_is_no_count_of_compactions)
{
	struct rbp_tracker *tracker = start_with_each_age();

	tracker->has_compaction = false;
	collections()->compactions = 7;
	collect(MINOR, "Abc");
	expect_table(tracker, "Abc");
	vm_collect(vm, false);
	sample("d");
	expect_table(tracker, "Ad?");
}

TEST(a_fork_gets_a_copy_of_the_table_and_a_vfork_or_an_exec_none)
{
	struct rbp_tracker *tracker = start_with_each_age();
	struct kernel_task *parent = task;

	assert_null(tracker_of(kernel_vfork(parent, 0)));
	task = kernel_fork(parent, 0);
	expect_table(tracker_of(task), "Abc?");
	collect(MAJOR, "c");
	expect_table(tracker_of(task), "c");
	expect_table(tracker, "Abc?");
	kernel_exec(task, "ruby");
	assert_null(tracker_of(task));
}

TEST(the_table_stands_still_once_the_recording_has_stopped)
{
	struct rbp_tracker *tracker = start_with_each_age();

	KERNEL_GLOBAL(bool, stopped) = true;
	collect(MAJOR, "");
	sample("d");
	expect_table(tracker, "Abc?");
}

/* The sample of one more object, after which so many tosses of a coin keep an object, and the next does not. */
static void overflow(int object, int keeps)
{
	for (int i = 0; i < RBP_CHECKED_SLOTS + 1 + keeps; i++)
		kernel_force_random(0);
	kernel_force_random(1);
	sample_range(object, object + 1);
}

TEST(in_a_full_table_an_object_gives_way_or_counts_double)
{
	struct rbp_tracker *tracker = start_heap();

	sample_range(0, RBP_MAX_TRACKED);
	overflow(RBP_MAX_TRACKED, 2);
	assert_int_equal(tracker->count, RBP_MAX_TRACKED);
	for (int i = 0; i < RBP_MAX_TRACKED; i++) {
		assert_int_equal(object_at(tracker->items[i].object), i == 2 ? RBP_MAX_TRACKED : i);
		assert_int_equal(tracker->items[i].level, i < 2);
	}
}

TEST(if_sixteen_objects_in_a_row_stay_the_last_and_the_new_one_toss_for_its_place)
{
	for (int new_wins = 0; new_wins <= 1; new_wins++) {
		struct rbp_tracker *tracker = start_heap();

		sample_range(0, RBP_MAX_TRACKED);
		overflow(RBP_MAX_TRACKED, 16 + new_wins);
		assert_int_equal(object_at(tracker->items[15].object), new_wins ? RBP_MAX_TRACKED : 15);
		assert_int_equal(tracker->items[15].level, new_wins ? 1 : 2);
		assert_int_equal(tracker->items[16].level, 0);
	}
}

TEST(an_object_that_counts_double_already_is_not_halved_again_in_that_round)
{
	struct rbp_tracker *tracker = start_heap();

	sample_range(0, RBP_MAX_TRACKED);
	tracker->items[0].level = 1;
	overflow(RBP_MAX_TRACKED, 0);
	assert_int_equal(object_at(tracker->items[0].object), 0);
	assert_int_equal(tracker->items[0].level, 1);
	assert_int_equal(object_at(tracker->items[1].object), RBP_MAX_TRACKED);
}

/* An object at level n was kept with a chance of 1 in 2^n, which gives the variance of each sum. */
TEST(thinning_favours_neither_early_nor_late_objects)
{
	struct rbp_tracker *tracker = start_heap();
	double sums[3] = { 0 }, variances[3] = { 0 };

	sample_range(0, 3 * RBP_MAX_TRACKED);
	assert_int_equal(tracker->count, RBP_MAX_TRACKED);
	for (const struct rbp_tracked *item = tracker->items; item < tracker->items + tracker->count; item++) {
		double weight = ldexp(1, item->level);

		sums[object_at(item->object) / RBP_MAX_TRACKED] += weight;
		variances[object_at(item->object) / RBP_MAX_TRACKED] += weight * (weight - 1);
	}
	for (int third = 0; third < 3; third++)
		EXPECT(fabs(sums[third] - RBP_MAX_TRACKED) < 3 * sqrt(variances[third]), "third %d stands for %.0f",
		       third, sums[third]);
}

TEST(new_objects_have_their_full_chance_again_once_the_table_is_under_a_quarter_full)
{
	struct rbp_tracker *tracker = start_heap();

	sample_range(0, RBP_MAX_TRACKED);
	overflow(RBP_MAX_TRACKED, 0);
	for (int alive = RBP_MAX_TRACKED / 4; alive >= RBP_MAX_TRACKED / 4 - 1; alive--) {
		assert_int_equal(tracker->level, 1);
		mark_only(MINOR, "");
		for (int object = 1; object <= alive; object++)
			mark(object, false);
		hit(SWEEPING);
		assert_int_equal(tracker->count, alive);
	}
	assert_int_equal(tracker->level, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_is_tracked_under_the_time_of_its_record),
		cmocka_unit_test(a_sample_whose_record_is_lost_is_not_tracked),
		cmocka_unit_test(a_collection_keeps_what_it_marked_and_a_minor_one_also_the_old),
		cmocka_unit_test(a_dead_objects_slot_can_hold_a_new_sample),
		cmocka_unit_test(one_collection_judges_every_object_of_a_full_table),
		cmocka_unit_test(marks_are_read_only_as_a_sweep_begins),
		cmocka_unit_test(what_an_unseen_collection_could_have_freed_is_dropped_and_counted),
		cmocka_unit_test(an_object_made_during_incremental_marking_is_judged_by_that_collection),
		cmocka_unit_test(no_mark_is_trusted_if_the_root_has_none),
		cmocka_unit_test(an_object_whose_page_cannot_be_found_is_dropped_and_counted),
		cmocka_unit_test(samples_follow_their_objects_through_a_compaction),
		cmocka_unit_test(before_ruby_2_7_the_word_after_the_counts_is_no_count_of_compactions),
		cmocka_unit_test(a_fork_gets_a_copy_of_the_table_and_a_vfork_or_an_exec_none),
		cmocka_unit_test(the_table_stands_still_once_the_recording_has_stopped),
		cmocka_unit_test(in_a_full_table_an_object_gives_way_or_counts_double),
		cmocka_unit_test(if_sixteen_objects_in_a_row_stay_the_last_and_the_new_one_toss_for_its_place),
		cmocka_unit_test(an_object_that_counts_double_already_is_not_halved_again_in_that_round),
		cmocka_unit_test(thinning_favours_neither_early_nor_late_objects),
		cmocka_unit_test(new_objects_have_their_full_chance_again_once_the_table_is_under_a_quarter_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
