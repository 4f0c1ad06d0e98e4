/* The watchpoint on a count of objects, which has each object of a run walked. */
#include "pages.h"

static struct allocator *allocator;
static struct page *pages[2];

/* A run's first hit shows no object, since the cache's slot before it is not known. */
static void begin(uint32_t ruby, uint32_t counter)
{
	start_recording();
	allocator = allocator_new(start_ruby(ruby));
	allocator->settings->run_counter = counter;
	for (uint32_t size = 0; size < ARRAY_SIZE(pages); size++)
		allocate(allocator, pages[size] = page_new(allocator, size), 5,
			 (struct rbp_slot){ .flags = RBP_T_DATA });
	assert_int_equal(kernel_hit("on_object", allocator->task, NULL), 1);
	assert_int_equal(next_sample().object, 0);
}

/* Makes so many objects of the type, and hits the watchpoint once. Returns the first. */
static uint64_t make(uint32_t size, uint32_t count, uint64_t type)
{
	uint64_t object = address_of(allocate(allocator, pages[size], count, (struct rbp_slot){ .flags = type }));

	kernel_advance(US);
	assert_int_equal(kernel_hit("on_object", allocator->task, NULL), 1);
	return object;
}

static void expect_sample(uint64_t number, uint64_t object, uint32_t size)
{
	struct rbp_memory_sample sample = next_sample();

	assert_int_equal(sample.kind, RBP_SAMPLE_RUN);
	assert_int_equal(sample.weight, 0);
	assert_int_equal(sample.number, number);
	assert_int_equal(sample.object, object);
	assert_true(!object || sample.size == size);
}

static void expect_birth(uint64_t type)
{
	assert_int_equal(((const struct rbp_contents_record *)next_record(RBP_RECORD_CONTENTS))->slot.flags, type);
}

TEST(each_object_is_the_slot_that_a_cache_gave_up_and_is_read_at_the_next)
{
	begin(RBP_RUBY(3, 2, 0), 0);
	expect_sample(11, make(1, 1, RBP_T_STRING), 1);
	uint64_t array = make(0, 1, RBP_T_ARRAY);

	expect_birth(RBP_T_STRING);
	expect_sample(12, array, 0);
	kernel_hit("on_gc_start", allocator->task, NULL);
	next_record(RBP_RECORD_GC);
	expect_birth(RBP_T_ARRAY);
	assert_int_equal(allocator->state->totals.pages, 0);
}

TEST(a_size_with_its_own_count_is_not_confused_by_the_others)
{
	begin(RBP_RUBY(3, 3, 0), 1);
	make(0, 1, RBP_T_ARRAY);
	expect_no_record();
	expect_sample(6, make(1, 1, RBP_T_STRING), 1);
}

TEST(the_object_is_not_known_after_another_threads_or_a_collection_or_when_two_caches_changed)
{
	begin(RBP_RUBY(3, 2, 0), 0);
	make(0, 2, RBP_T_STRING);
	expect_sample(12, 0, 0);

	vm_collect(ruby_of(allocator->task)->vm, false);
	make(0, 1, RBP_T_STRING);
	expect_sample(13, 0, 0);

	allocator->caches[1].slot = 0;
	make(0, 1, RBP_T_STRING);
	expect_sample(14, 0, 0);

	expect_sample(15, make(0, 1, RBP_T_STRING), 0);
}

TEST(ruby_4_0s_batched_objects_have_their_numbers_and_adding_them_to_the_count_is_no_object)
{
	begin(RBP_RUBY(4, 0, 0), 0);
	allocator->counts[0]--;
	allocator->caches[0].uncounted++;
	expect_sample(6, make(0, 1, RBP_T_STRING), 0);

	allocator->counts[0]++;
	allocator->caches[0].uncounted--;
	make(0, 0, 0);
	expect_no_record();
}

TEST(hits_count_towards_the_end_of_the_run_even_in_a_process_that_is_not_followed)
{
	begin(RBP_RUBY(3, 2, 0), 0);
	assert_int_equal(kernel_hit("on_object", kernel_spawn(0, "ruby"), NULL), 1);
	expect_no_record();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_object_is_the_slot_that_a_cache_gave_up_and_is_read_at_the_next),
		cmocka_unit_test(a_size_with_its_own_count_is_not_confused_by_the_others),
		cmocka_unit_test(
			the_object_is_not_known_after_another_threads_or_a_collection_or_when_two_caches_changed),
		cmocka_unit_test(
			ruby_4_0s_batched_objects_have_their_numbers_and_adding_them_to_the_count_is_no_object),
		cmocka_unit_test(hits_count_towards_the_end_of_the_run_even_in_a_process_that_is_not_followed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
