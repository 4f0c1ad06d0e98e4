/* The probes that sample buffers by their bytes. Large ones are probed in glibc, and growth in Ruby. */
#include <math.h>

#include "pages.h"

#define GLIBC_SITE 0x7000100
#define RUBY_SITE 0x402000
#define SIZE_REGISTER 1
#define OLD_SIZE_REGISTER 2
#define FRAME_POINTER (RBP_ARM64 ? 29 : 4)
#define XMALLOC 0x403000
#define IN_MALLOC 0x7000200
#define IN_REALLOC 0x7000300
#define TRAP_NS 2000

static struct kernel_task *task;
static struct rbp_buffer_settings *settings;
static const struct rbp_buffer_totals *totals; /* these two are those of growth */
static struct rbp_window *window;

static int begin(void **state)
{
	(void)state;
	start_recording();
	task = start_ruby(RBP_RUBY(3, 4, 0));
	uint64_t target = target_of(task);

	totals = &((struct rbp_buffer_states *)add_to_map("buffer_states", &target))->of[RBP_PROBE_OF_GROWTH].totals;
	settings = add_to_map("buffer_settings", &target);
	*settings = (struct rbp_buffer_settings){
		.probes[RBP_PROBE_OF_LARGE] = { { GLIBC_SITE },
						RBP_LARGE_BUFFER,
						1 << 30,
						{ SIZE_REGISTER },
						.in_malloc = true },
		.probes[RBP_PROBE_OF_GROWTH] = { { 1, RUBY_SITE },
						 RBP_MEDIUM_BUFFER,
						 1 << 30,
						 { 0, SIZE_REGISTER },
						 { 0, OLD_SIZE_REGISTER },
						 .in_malloc = false },
		.frames = { 8, { { IN_REALLOC + 1, 16 }, { IN_MALLOC, 32 } } },
		.xmallocs[1] = { XMALLOC, 0x100 },
	};
	open_window(task, RBP_PROBE_OF_LARGE);
	window = open_window(task, RBP_PROBE_OF_GROWTH);
	return 0;
}

/* Returns the sample; zeros if there is none. */
static struct rbp_memory_sample hit(struct rbp_user_registers registers)
{
	kernel_hit("on_buffer", task, &registers);
	return kernel_ring_unread_bytes() ? next_sample() : (struct rbp_memory_sample){ 0 };
}

static struct rbp_memory_sample resize(uint64_t from, uint64_t to, uint64_t after_ns)
{
	kernel_advance(after_ns);
	return hit((struct rbp_user_registers){ .ip = RUBY_SITE,
						.values = { [SIZE_REGISTER] = to, [OLD_SIZE_REGISTER] = from } });
}

TEST(a_buffer_counts_what_it_gains_and_all_its_bytes_when_it_outgrows_its_object)
{
	static const struct {
		uint64_t from, to, bytes;
	} cases[] = {
		{ 0, 3592, 0 },	   { 0, 3593, 3593 }, { 3592, 5000, 5000 },    { 3593, 5000, 1407 },
		{ 5000, 5000, 0 }, { 9000, 5000, 0 }, { 0, 1 << 30, 1 << 30 }, { 0, (1 << 30) + 1, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rbp_memory_sample sample = resize(cases[i].from, cases[i].to, US);

		assert_int_equal(sample.bytes, cases[i].bytes);
		assert_int_equal(sample.weight, cases[i].bytes);
		assert_true(!sample.bytes || (sample.kind == RBP_SAMPLE_BUFFER && !sample.in_window));
	}
	assert_int_equal(totals->hits, ARRAY_SIZE(cases));
}

TEST(in_glibc_only_what_rubys_allocator_asks_of_malloc_counts)
{
	static const struct {
		bool by_frame_pointer;
		uint64_t caller, outer_caller, chunk, bytes;
	} cases[] = {
		{ false, IN_MALLOC, XMALLOC + 0xff, 60008, 60000 },
		{ false, IN_MALLOC, XMALLOC + 0x100, 60008, 0 },
		{ false, IN_MALLOC, XMALLOC - 1, 60008, 0 },
		{ false, IN_REALLOC, XMALLOC, 60008, 0 },
		{ false, IN_MALLOC, XMALLOC, RBP_LARGE_BUFFER + 7, 0 },
		{ true, IN_MALLOC, XMALLOC, 60008, 60000 },
		{ true, IN_MALLOC, XMALLOC | 0x5aULL << 48, 60008, 60000 }, /* signed, as on arm64 */
		{ true, IN_MALLOC, IN_REALLOC, 60008, 0 },
	};
	uint64_t *stack = kernel_user_memory(5 * sizeof(*stack), 8);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rbp_user_registers registers = { .ip = GLIBC_SITE, .values[SIZE_REGISTER] = cases[i].chunk };

		stack[0] = address_of(&stack[3]);
		stack[1] = cases[i].caller;
		stack[4] = cases[i].outer_caller;
		*(cases[i].by_frame_pointer ? &registers.values[FRAME_POINTER] : &registers.sp) = address_of(stack);
		settings->frames.return_at = cases[i].by_frame_pointer ? 0 : 8;
		assert_int_equal(hit(registers).weight, cases[i].bytes);
	}
}

TEST(a_hit_outside_its_window_is_only_counted_and_one_at_no_site_is_not)
{
	window->close_ns = kernel.now_ns + US;
	assert_int_equal(resize(0, 5000, US).weight, 0);
	assert_int_equal(hit((struct rbp_user_registers){ .ip = RUBY_SITE + 1, .values[SIZE_REGISTER] = 60008 }).weight,
			 0);
	assert_int_equal(totals->hits, 1);
	assert_int_equal(totals->scaled_hits, 0);
}

/* Each earlier hit of the window has taken 2 us of the time since it opened. */
TEST(in_a_window_a_buffer_also_stands_for_the_time_that_traps_took_up_to_fourfold)
{
	window->scale = 10 * RBP_ALLOC_UNIT;
	assert_int_equal(resize(0, 4096, US - 1).weight, 10 * 4096);
	assert_int_equal(resize(0, 4096, 3 * US).weight, 2 * 10 * 4096);
	assert_int_equal(resize(0, 4096, 6 * US).weight, 4266 * 4096 / RBP_ALLOC_UNIT); /* 10 x 10 / 6, rounded */
	resize(0, 0, 0);
	struct rbp_memory_sample sample = resize(0, 4096, 0);

	assert_in_range(sample.weight, 4 * 10 * 4096 * 999 / 1000, 4 * 10 * 4096);
	assert_true(sample.in_window && sample.bytes == 4096);

	uint64_t scaled_hits = totals->scaled_hits;

	window->number++;
	assert_int_equal(resize(0, 4096, 0).weight, 10 * 4096);
	assert_int_equal(totals->scaled_hits - scaled_hits, 10 * RBP_ALLOC_UNIT);
}

static void resize_meanwhile(const struct kernel_record *record)
{
	(void)record;
	kernel.on_record = NULL;
	kernel_hit("on_buffer", task, &(struct rbp_user_registers){ .ip = RUBY_SITE, .values[SIZE_REGISTER] = 7000 });
}

TEST(a_sample_that_finds_the_walker_busy_or_the_ring_full_is_counted_as_lost)
{
	kernel.on_record = resize_meanwhile;
	assert_int_equal(resize(0, 5000, US).weight, 5000);
	assert_int_equal(totals->lost_bytes, 7000);

	kernel_ring_fill(0);
	resize_meanwhile(NULL);
	assert_int_equal(totals->lost_bytes, 14000);
}

/* The common ones bring 40,000 bytes in each interval. */
TEST(a_buffer_larger_than_an_intervals_bytes_is_always_sampled_and_so_is_any_after_a_lull)
{
	window->walk_interval_ns = 10 * MS;
	for (int turn = 0; turn < 20; turn++) {
		for (int i = 0; i < 200; i++)
			resize(0, 4000, MS);
		assert_int_equal(resize(0, 50000, MS).weight, 50000);
	}
	assert_int_equal(resize(0, 4000, 64 * 16 * 10 * MS + US).weight, 4000);
}

/* For 20 s, the probe is in always or for a tenth of each 50 ms. The error's bound is four deviations. */
TEST(each_byte_has_the_same_chance_and_there_is_a_walk_in_each_interval)
{
	static const uint64_t sizes[] = { 4000, 4000, 10000, 4000, 50000 };

	window->walk_interval_ns = 2500 * US;
	for (uint32_t scale = 1; scale <= 10; scale += 9) {
		double sums[ARRAY_SIZE(sizes)] = { 0 }, squares[ARRAY_SIZE(sizes)] = { 0 };
		uint32_t hits = 40000, walks = 0;
		uint64_t apart_ns = 500 * US / scale, hits_each = (uint64_t)scale * hits / ARRAY_SIZE(sizes);

		window->scale = scale * RBP_ALLOC_UNIT;
		for (uint32_t i = 0; i < hits; i++) {
			if (i % 100 == 0) {
				kernel_advance(50 * MS - 50 * MS / scale);
				window->number++;
				window->open_ns = kernel.now_ns;
			}
			double weight = (double)resize(0, sizes[i % ARRAY_SIZE(sizes)], apart_ns).weight;

			kernel_advance(TRAP_NS);
			walks += weight > 0;
			sums[i % ARRAY_SIZE(sizes)] += weight;
			squares[i % ARRAY_SIZE(sizes)] += weight * weight;
		}
		assert_in_range(walks, 8000 * 9 / 10, 8000 * 11 / 10);
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			double bytes = (double)(sizes[i] * hits_each);

			EXPECT(fabs(sums[i] - bytes) < 4 * sqrt(squares[i]), "%.0f bytes weigh %.0f", bytes, sums[i]);
		}
	}
}

#define CASE(name) cmocka_unit_test_setup(name, begin)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_buffer_counts_what_it_gains_and_all_its_bytes_when_it_outgrows_its_object),
		CASE(in_glibc_only_what_rubys_allocator_asks_of_malloc_counts),
		CASE(a_hit_outside_its_window_is_only_counted_and_one_at_no_site_is_not),
		CASE(in_a_window_a_buffer_also_stands_for_the_time_that_traps_took_up_to_fourfold),
		CASE(a_sample_that_finds_the_walker_busy_or_the_ring_full_is_counted_as_lost),
		CASE(a_buffer_larger_than_an_intervals_bytes_is_always_sampled_and_so_is_any_after_a_lull),
		CASE(each_byte_has_the_same_chance_and_there_is_a_walk_in_each_interval),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
