/* The probe where Ruby takes a page of free slots: which refills are sampled, and what each stands for. */
#include <math.h>

#include "pages.h"

#define RUBY_3_1 RBP_RUBY(3, 1, 0)
#define RUBY_3_3 RBP_RUBY(3, 3, 0)
#define SLOTS 409ULL /* in a page of Ruby 3.1 */
#define GC_BY_NEWOBJ 0x100

static const struct rbp_slot string = { RBP_T_STRING, 0x5000, { 0 } };
static struct allocator *allocator;
static struct vm *vm;

static void begin(uint32_t ruby)
{
	start_recording();
	allocator = allocator_new(start_ruby(ruby));
	vm = ruby_of(allocator->task)->vm;
}

/* Takes a new page and makes so many objects. All records are consumed, and the last must be its sample. */
static struct rbp_memory_sample take_page(uint32_t size, uint32_t objects)
{
	struct page *page = page_new(allocator, size);
	struct rbp_memory_sample sample = { 0 };

	refill(allocator, page);
	allocate(allocator, page, objects, string);
	for (const struct kernel_record *record; (record = kernel_ring_next());)
		if (((const struct rbp_record *)record->data)->kind == RBP_RECORD_ALLOCATION)
			sample = ((const struct rbp_walk_record *)record->data)->sample.memory;
	assert_int_equal(sample.object, address_of(page->first));
	return sample;
}

static void open_next_window(void)
{
	kernel_advance(MS);
	allocator->window->number++;
	allocator->window->open_ns = kernel.now_ns;
}

TEST(a_refill_has_a_stack_and_stands_for_the_slots_of_its_page)
{
	static const struct {
		uint32_t ruby, size;
		bool at_store;
		uint64_t weight, number;
	} cases[] = {
		{ RBP_RUBY(2, 7, 0), 0, false, 409, 10 }, { RUBY_3_1, 0, true, 409, 10 },
		{ RBP_RUBY(3, 2, 0), 2, false, 409, 10 }, { RUBY_3_3, 0, false, 1638, 10 },
		{ RUBY_3_3, 4, true, 102, 50 },		  { RBP_RUBY(4, 0, 0), 1, false, 819, 20 + 30 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		begin(cases[i].ruby);
		struct page *page = page_new(allocator, cases[i].size);

		for (int size = 0; size < RBP_SLOT_SIZES; size++)
			allocator->counts[size] = 10ULL * (size + 1);
		allocator->caches[1].uncounted = 30;
		allocator->settings->at_store = cases[i].at_store;
		*slot_at(page, 0) = string;
		vm_call(ruby_of(allocator->task), 1);
		refill(allocator, page);
		const struct rbp_walk_record *record = next_record(RBP_RECORD_ALLOCATION);
		const struct rbp_memory_sample *sample = &record->sample.memory;

		assert_int_equal(record->frame_count, 2);
		assert_int_equal(rbp_record_frames(record)->iseq, address_of(&vm->iseqs[1]));
		assert_int_equal(sample->object, address_of(slot_at(page, 1)));
		assert_int_equal(sample->size, cases[i].size);
		assert_int_equal(sample->weight, cases[i].weight);
		assert_int_equal(sample->number, cases[i].number);
		assert_false(sample->after_gc || sample->in_window || sample->parallel);
		assert_int_equal(allocator->state->totals.hits[1], 1);
	}
}

/* Over all the random numbers that make a difference. */
TEST(every_free_slot_has_the_same_chance_to_be_checked_and_no_other_has_any)
{
	uint32_t picks[SLOTS] = { 0 };

	begin(RUBY_3_1);
	struct page *page = page_new(allocator, 0);

	for (uint32_t i = 0; i < SLOTS; i += 50)
		*slot_at(page, i) = string;
	for (uint32_t random = 0; random < SLOTS; random++) {
		for (int i = 0; i < RBP_CHECKED_SLOTS; i++)
			kernel_force_random(random);
		refill(allocator, page);
		if (random)
			next_record(RBP_RECORD_CONTENTS);
		struct rbp_checked_slots checked = next_sample().checked;

		for (int i = 0; i < RBP_CHECKED_SLOTS; i++)
			if (checked.offsets[i])
				picks[(checked.offsets[i] - address_of(page->first) % (16 << 10)) / 40]++;
	}
	for (uint32_t i = 0; i < SLOTS; i++)
		assert_int_equal(picks[i], i % 50 ? RBP_CHECKED_SLOTS : 0);
}

TEST(the_next_refill_of_the_same_size_tells_what_the_page_became)
{
	const struct rbp_slot array = { RBP_T_ARRAY, 0x7000, { 0 } };

	begin(RUBY_3_3);
	struct page *page = page_new(allocator, 3);

	refill(allocator, page);
	uint64_t sampled_ns = kernel.now_ns;

	allocate(allocator, page, 204 / 2, string);
	allocate(allocator, page, 204 / 4, array);
	refill(allocator, page_new(allocator, 0));
	assert_int_equal(count_records(RBP_RECORD_CONTENTS), 0);
	refill(allocator, page_new(allocator, 3));
	const struct rbp_contents_record *contents = next_record(RBP_RECORD_CONTENTS);

	assert_true(contents->is_read);
	assert_int_equal(contents->header.time_ns, sampled_ns);
	assert_memory_equal(&contents->slot, &string, sizeof(string));
	for (int i = 0; i < RBP_CHECKED_SLOTS; i++)
		assert_int_equal(contents->checked[i], i < 8 ? rbp_class_key(string.flags, string.class, RBP_IMEMO_MASK)
						       : i < 12
							       ? rbp_class_key(array.flags, array.class, RBP_IMEMO_MASK)
							       : 0);
	assert_int_equal(allocator->state->totals.pages, 1);
	assert_int_equal(allocator->state->totals.page_objects, 204 * 3 / 4);
}

TEST(pages_are_read_as_a_collection_starts_and_not_after_one)
{
	begin(RUBY_3_3);
	take_page(0, 1);
	take_page(1, 1);
	kernel_hit("on_gc_start", allocator->task, NULL);
	next_record(RBP_RECORD_GC);
	for (int page = 0; page < 2; page++)
		assert_true(((const struct rbp_contents_record *)next_record(RBP_RECORD_CONTENTS))->is_read);
	expect_no_record();

	take_page(0, 1);
	vm_collect(vm, false);
	refill(allocator, page_new(allocator, 0));
	const struct rbp_contents_record *contents = next_record(RBP_RECORD_CONTENTS);

	assert_false(contents->is_read || contents->slot.flags || contents->checked[0]);
	assert_int_equal(allocator->state->totals.pages, 2);
}

TEST(an_object_is_sent_with_its_real_class_and_a_hash_with_its_table)
{
	begin(RUBY_3_1);
	struct rbp_class_head *classes = kernel_user_memory(3 * sizeof(*classes), 8);
	uint64_t *table = kernel_user_memory(8, 8);
	struct page *page = page_new(allocator, 0);

	*table = 0x70605;
	classes[0] = (struct rbp_class_head){ RBP_T_CLASS | vm->settings.layout.flag_singleton,
					      { 0, address_of(&classes[1]) } };
	classes[1] = (struct rbp_class_head){ RBP_T_ICLASS, { 0, address_of(&classes[2]) } };
	classes[2] = (struct rbp_class_head){ RBP_T_CLASS, { 1, 2, 3, 4 } };
	refill(allocator, page);
	next_sample();
	allocate(allocator, page, 1, (struct rbp_slot){ RBP_T_HASH, address_of(classes), { address_of(table) } });
	refill(allocator, page_new(allocator, 0));
	const struct rbp_contents_record *contents = next_record(RBP_RECORD_CONTENTS);

	assert_int_equal(contents->klass, address_of(&classes[2]));
	assert_int_equal(contents->class_identity, rbp_class_identity(&classes[2]));
	assert_int_equal(contents->table, *table);
}

TEST(a_hit_that_leads_to_no_free_slot_is_a_miss_unless_there_was_no_page)
{
	begin(RUBY_3_3);
	struct page *page = page_new(allocator, 0), *odd = page_new(allocator, 0);
	const uint64_t values[] = { 0, 8, address_of(allocate(allocator, page, 1, string)), address_of(odd->first) };

	odd->slot_bytes = 48;
	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		kernel_hit("on_refill", allocator->task,
			   &(struct rbp_user_registers){ .ip = REFILL_SITE, .values[REFILL_REGISTER] = values[i] });
		assert_int_equal(allocator->state->totals.misses, i);
	}
	assert_int_equal(allocator->state->totals.refills, 0);
	expect_no_record();
}

TEST(only_hits_inside_the_window_count_and_they_stand_for_its_cycle)
{
	begin(RUBY_3_1);
	*allocator->window = (struct rbp_window){ .open_ns = kernel.now_ns + 2 * US,
						  .close_ns = kernel.now_ns + 3 * US,
						  .scale = 10 * RBP_ALLOC_UNIT };
	for (int hit = 0; hit < 3; hit++)
		refill(allocator, page_new(allocator, 0));
	struct rbp_memory_sample sample = next_sample();

	assert_int_equal(sample.weight, 10 * SLOTS);
	assert_true(sample.in_window);
	expect_no_record();
	assert_int_equal(allocator->state->totals.hits[1], 3);
	assert_int_equal(allocator->state->totals.refills, 1);
}

TEST(after_a_collection_the_refills_of_each_size_are_marked_for_64_objects)
{
	begin(RUBY_3_3);
	take_page(0, 10);
	vm_collect(vm, false);
	assert_true(take_page(0, 63).after_gc);
	assert_true(take_page(0, 1).after_gc);
	assert_false(take_page(0, 1).after_gc);
	assert_true(take_page(1, 64).after_gc);
	assert_false(take_page(1, 1).after_gc);
}

TEST(the_refill_that_began_the_collection_is_not_marked)
{
	begin(RUBY_3_3);
	take_page(0, 10);
	vm_collect(vm, false);
	*(uint32_t *)((char *)vm->gc_block + vm->settings.gc_info) = GC_BY_NEWOBJ;
	assert_false(take_page(1, 10).after_gc);
	assert_true(take_page(0, 10).after_gc);
}

TEST(a_collection_marks_a_windows_first_refill_only_if_it_began_in_that_window)
{
	begin(RUBY_3_1);
	take_page(0, 100);
	for (int inside = 0; inside < 2; inside++) {
		if (inside)
			open_next_window();
		kernel_hit("on_gc_start", allocator->task, NULL);
		vm_collect(vm, false);
		if (!inside)
			open_next_window();
		assert_int_equal(take_page(0, 100).after_gc, inside);
	}
}

/* Two pages of 16 KB have room for 819. */
TEST(growth_of_the_count_beyond_two_pages_is_excess_unless_the_probe_was_away)
{
	begin(RUBY_3_1);
	allocator->counts[0] = 5000;
	assert_int_equal(take_page(0, 0).number, 819);
	allocator->counts[0] += 819;
	assert_int_equal(take_page(0, 0).number, 2 * 819);
	allocator->counts[0] += 819 + 7;
	assert_int_equal(take_page(0, 0).number, 3 * 819);
	allocator->counts[0] += 100000;
	open_next_window();
	assert_int_equal(take_page(0, 0).number, 3 * 819 + 100000);
	assert_int_equal(allocator->state->totals.excess[0], 5000 - 819 + 7);
}

TEST(a_tick_keeps_the_counts_current_but_for_what_a_freed_counter_holds)
{
	begin(RUBY_3_3);
	allocator->counts[0] = allocator->counts[3] = allocator->counts[4] = 500;
	kernel_tick(allocator->task);
	allocator->counts[0] = 0x7f0000001000;
	allocator->counts[3] = 499;
	allocator->counts[4] = 600;
	kernel_tick(allocator->task);
	assert_memory_equal(allocator->state->totals.counts, ((__u64[]){ 500, 0, 0, 500, 600 }), 5 * sizeof(__u64));
}

TEST(a_lost_sample_is_counted_with_the_weight_of_its_free_slots)
{
	begin(RUBY_3_3);
	struct page *page = page_new(allocator, 3);

	allocate(allocator, page, 204 / 4, string);
	kernel_ring_fill(0);
	refill(allocator, page);
	assert_int_equal(allocator->state->totals.lost[3], 204 * 3 / 4);
	skip_records();
	refill(allocator, page_new(allocator, 3));
	next_sample();
	expect_no_record();
}

static void move_to_new_ractor(struct vm_thread *thread)
{
	thread->words[vm->settings.layout.thread_ractor / 8] = address_of(kernel_user_memory(sizeof(vm->ractor), 8));
}

static struct kernel_task *start_ractor(void)
{
	kernel_leave(allocator->task, KERNEL_RUNNABLE);
	struct kernel_task *task = start_thread(allocator->task);

	move_to_new_ractor(ruby_of(task));
	return task;
}

TEST(refills_are_parallel_for_a_second_after_another_ractors_but_not_another_threads)
{
	begin(RUBY_3_1);
	take_page(0, 1);
	allocator->task = start_thread(allocator->task);
	assert_false(take_page(0, 1).parallel);
	allocator->task = start_ractor();
	allocator->counts[0] += 5000;
	assert_true(take_page(0, 1).parallel);
	assert_int_equal(allocator->state->totals.excess[0], 0);
	kernel_advance(1000 * MS - 2 * US);
	assert_true(take_page(0, 1).parallel);
	assert_false(take_page(0, 1).parallel);
}

TEST(the_kernel_thread_of_an_m_n_thread_can_go_on_in_another_ractor)
{
	begin(RUBY_3_3);
	struct vm_thread *thread = ruby_of(allocator->task);

	((uint8_t *)thread->words)[vm->settings.layout.thread_status] = RBP_STATUS_RUNNABLE; /* and not dedicated */
	assert_false(take_page(0, 1).parallel);
	move_to_new_ractor(thread);
	assert_true(take_page(0, 1).parallel);
}

TEST(each_ractor_has_its_own_open_page_until_sixteen_are_open)
{
	uint64_t sampled_ns[RBP_OPEN_PAGES + 2];

	begin(RUBY_3_1);
	for (size_t i = 0; i < ARRAY_SIZE(sampled_ns); i++) {
		allocator->task = start_ractor();
		skip_records();
		refill(allocator, page_new(allocator, 0));
		sampled_ns[i] = kernel.now_ns;
		if (i >= RBP_OPEN_PAGES)
			assert_int_equal(((const struct rbp_record *)next_record(RBP_RECORD_CONTENTS))->time_ns,
					 sampled_ns[i - RBP_OPEN_PAGES]);
		next_sample();
	}
}

/* Sets the time between refills. Returns the sample's weight, or 0. */
static uint64_t weigh_refill(struct page *page, uint64_t after_ns)
{
	uint64_t weight = 0;

	kernel_advance(after_ns - US);
	refill(allocator, page);
	for (const struct kernel_record *record; (record = kernel_ring_next());)
		if (((const struct rbp_record *)record->data)->kind == RBP_RECORD_ALLOCATION)
			weight += ((const struct rbp_walk_record *)record->data)->sample.memory.weight;
	return weight;
}

TEST(after_four_seconds_of_credit_one_refill_in_each_interval_is_walked_and_weighs_for_the_rest)
{
	uint64_t walks = 0, weight = 0;

	begin(RUBY_3_1);
	struct page *page = page_new(allocator, 0);

	allocator->window->walk_interval_ns = 16 * MS;
	allocator->state->spacing_ns = MS;
	for (int i = 0; i < 16000; i++) {
		uint64_t own = weigh_refill(page, MS);

		assert_true(own == SLOTS || (i >= 4000 / 15 && (own == 0 || own == 16 * SLOTS)));
		walks += own > 0;
		weight += own;
	}
	assert_in_range(walks, (16000 + 4000) / 16, (16000 + 4000) / 16 + 2);
	assert_in_range(weight, (16000 - 16) * SLOTS, (16000 + 16) * SLOTS);
}

/* Each turn has a slow refill, a burst of 14, and another slow one. The error's bound is four deviations. */
TEST(thinned_refills_are_unbiased_for_each_place_in_a_loop_with_bursts)
{
	double sums[16] = { 0 }, squares[16] = { 0 };
	const int turns = 8000;

	begin(RUBY_3_1);
	struct page *page = page_new(allocator, 0);

	allocator->window->walk_interval_ns = 16 * MS;
	for (int i = 0; i < 16 * turns; i++) {
		double pages = (double)weigh_refill(page, i % 16 % 15 ? 100 * US : 7300 * US) / SLOTS;

		sums[i % 16] += pages;
		squares[i % 16] += pages * pages;
	}
	for (int place = 0; place < 16; place++)
		EXPECT(squares[place] < 25.0 * turns && fabs(sums[place] - turns) < 4 * sqrt(squares[place]),
		       "%d refills at place %d weigh %.0f", turns, place, sums[place]);
}

TEST(a_burst_of_hits_wakes_user_space_once_unless_the_probe_is_in_windows)
{
	static const struct {
		uint64_t apart_ns;
		uint32_t scale, wakes;
	} cases[] = { { MS, RBP_ALLOC_UNIT, 1 }, { 15 * MS, RBP_ALLOC_UNIT, 0 }, { MS, 2 * RBP_ALLOC_UNIT, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint32_t wakes = 0;

		begin(RUBY_3_1);
		allocator->window->most_hits = 10;
		allocator->window->scale = cases[i].scale;
		for (int hit = 0; hit < 30; hit++) {
			kernel_advance(cases[i].apart_ns);
			refill(allocator, page_new(allocator, 0));
		}
		for (const struct kernel_record *record; (record = kernel_ring_next());)
			wakes += ((const struct rbp_record *)record->data)->kind == RBP_RECORD_BURST && record->wakes;
		assert_int_equal(wakes, cases[i].wakes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_refill_has_a_stack_and_stands_for_the_slots_of_its_page),
		cmocka_unit_test(every_free_slot_has_the_same_chance_to_be_checked_and_no_other_has_any),
		cmocka_unit_test(the_next_refill_of_the_same_size_tells_what_the_page_became),
		cmocka_unit_test(pages_are_read_as_a_collection_starts_and_not_after_one),
		cmocka_unit_test(an_object_is_sent_with_its_real_class_and_a_hash_with_its_table),
		cmocka_unit_test(a_hit_that_leads_to_no_free_slot_is_a_miss_unless_there_was_no_page),
		cmocka_unit_test(only_hits_inside_the_window_count_and_they_stand_for_its_cycle),
		cmocka_unit_test(after_a_collection_the_refills_of_each_size_are_marked_for_64_objects),
		cmocka_unit_test(the_refill_that_began_the_collection_is_not_marked),
		cmocka_unit_test(a_collection_marks_a_windows_first_refill_only_if_it_began_in_that_window),
		cmocka_unit_test(growth_of_the_count_beyond_two_pages_is_excess_unless_the_probe_was_away),
		cmocka_unit_test(a_tick_keeps_the_counts_current_but_for_what_a_freed_counter_holds),
		cmocka_unit_test(a_lost_sample_is_counted_with_the_weight_of_its_free_slots),
		cmocka_unit_test(refills_are_parallel_for_a_second_after_another_ractors_but_not_another_threads),
		cmocka_unit_test(the_kernel_thread_of_an_m_n_thread_can_go_on_in_another_ractor),
		cmocka_unit_test(each_ractor_has_its_own_open_page_until_sixteen_are_open),
		cmocka_unit_test(
			after_four_seconds_of_credit_one_refill_in_each_interval_is_walked_and_weighs_for_the_rest),
		cmocka_unit_test(thinned_refills_are_unbiased_for_each_place_in_a_loop_with_bursts),
		cmocka_unit_test(a_burst_of_hits_wakes_user_space_once_unless_the_probe_is_in_windows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
