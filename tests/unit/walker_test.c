/* The walker, on a VM made up in this process's memory with the layout of Ruby 3.1. */
#include <unistd.h>

#include "cruby/structs.h"
#include "imemos.h"
#include "ruby/frames/reader.h"
#include "ruby/layout/file.h"
#include "support.h"

#define STACK_WORDS 65536
#define UNMAPPED 0x2000
#define TARGET 42
#define IMEMO_CREF 0x101a
#define GC_MINOR_AT 48

static struct {
	uint64_t stack[STACK_WORDS], *sp;
	char *cfp;
	uint64_t ec[RBP_EC_BYTES / 8], thread[RBP_THREAD_BYTES / 8], ractor[128], body[RBP_ISEQ_BYTES / 8];
	uint64_t current; /* the thread pointer points here */
	uint64_t gc_flags, gc_block[RBP_GC_BYTES / 8];
	struct rbp_iseq iseqs[4];
	struct rbp_method_entry methods[4], svar, cref;
	__u64 known[RBP_KNOWN_WORDS];
} vm;

static struct rbp_ruby ruby;
static const struct rbp_layout *const layout = &ruby.layout;
static struct rbp_reader *reader;

static uint64_t at(const void *object)
{
	return (uintptr_t)object;
}

static uint64_t iseq(size_t index)
{
	return at(&vm.iseqs[index]);
}

static uint64_t method(size_t index)
{
	return at(&vm.methods[index]);
}

/* As vm_push_frame() does. Each frame's pc is its depth. An environment with no previous one is local. */
static struct rbp_cfp *push(uint64_t magic, uint64_t code, uint64_t entry, uint64_t previous, size_t locals)
{
	vm.sp += locals;
	*vm.sp++ = entry;
	*vm.sp++ = previous ? previous | 1 : 0;
	*vm.sp++ = previous ? magic : magic | RBP_ENV_LOCAL;
	vm.cfp -= layout->cfp_size;

	struct rbp_cfp *cfp = (struct rbp_cfp *)vm.cfp;
	*cfp = (struct rbp_cfp){ .pc = (at(vm.stack + STACK_WORDS) - at(cfp)) / layout->cfp_size - 1,
				 .iseq = code,
				 .ep = at(vm.sp - 1) };
	vm.ec[layout->ec_cfp / 8] = at(cfp);
	return cfp;
}

static struct rbp_cfp *call(size_t index)
{
	return push(RBP_MAGIC_METHOD, iseq(index), method(index), 0, 2);
}

static int close_vm(void **state)
{
	(void)state;
	rbp_reader_free(&reader);
	rbp_process_close(&ruby.process);
	return 0;
}

/* One thread, with only its root frame. */
static void boot(void)
{
	struct rbp_error err;

	if (!ruby.process.pid)
		EXPECT_OK(rbp_process_open(&ruby.process, getpid(), &err), err);
	memset(&vm, 0, sizeof(vm));
	ruby.vm = (struct rbp_vm){ .address = at(&vm),
				   .gc_flags = at(&vm.gc_flags),
				   .gc_block = at(vm.gc_block),
				   .gc_info = 4,
				   .gc_minor = GC_MINOR_AT,
				   .flags = RBP_VM_STATES,
				   .thread_bytes = RBP_THREAD_BYTES };
	rbp_layout_builtin(RBP_RUBY(3, 1, 0), &ruby.layout);
	ruby.vm.layout = rbp_layout_for_walker(layout);

	vm.current = at(vm.ec);
	vm.ec[0] = at(vm.stack);
	vm.ec[1] = STACK_WORDS;
	vm.ec[layout->ec_thread / 8] = at(vm.thread);
	vm.thread[layout->thread_vm / 8] = at(&vm);
	vm.thread[layout->thread_ec / 8] = at(vm.ec);
	vm.thread[layout->thread_ractor / 8] = at(vm.ractor);
	vm.thread[layout->thread_pthread / 8] = at(&vm.current);
	for (size_t i = 0; i < ARRAY_SIZE(vm.iseqs); i++) {
		vm.iseqs[i] = (struct rbp_iseq){ .flags = RBP_IMEMO_ISEQ, .body = at(vm.body) };
		vm.methods[i] = (struct rbp_method_entry){ .flags = RBP_IMEMO_METHOD, .called_id = i + 1 };
	}
	vm.svar.flags = RBP_IMEMO_SVAR;
	vm.cref.flags = IMEMO_CREF;
	vm.sp = vm.stack;
	vm.cfp = (char *)(vm.stack + STACK_WORDS);
	push(RBP_MAGIC_DUMMY, 0, 0, 0, 0);
}

static const struct rbp_walk_record *walk(uint32_t max_frames)
{
	rbp_reader_free(&reader);
	reader = rbp_reader_new(max_frames, vm.known);
	return rbp_reader_walk_native(reader, &ruby, (struct rbp_record){ .target = TARGET }, at(&vm.current));
}

struct expected {
	enum rbp_frame_kind kind;
	uint64_t iseq, method;
};

/* Root first, as they were pushed. */
static void expect_frames(const struct expected *frames, size_t count)
{
	const struct rbp_walk_record *record = walk(64);

	assert_false(record->failed);
	size_t i = 0;

	for (uint32_t left = record->frame_count; left--;) {
		const struct rbp_frame *frame = &rbp_record_frames(record)[left];

		if (frame->kind == RBP_KIND_HIDDEN)
			continue;
		if (i++ >= count)
			continue;
		const struct expected *wanted = &frames[i - 1];

		EXPECT(frame->kind == wanted->kind &&
			       (frame->kind == RBP_KIND_BROKEN ||
				(frame->iseq == wanted->iseq && frame->method == wanted->method)),
		       "frame %zu from the root is of kind %d, with iseq %llx and method %llx", i - 1, frame->kind,
		       frame->iseq, frame->method);
	}
	assert_int_equal(i, count);
}

static void make_known(uint64_t code, uint64_t entry, bool old)
{
	struct rbp_gc gc = rbp_ruby_gc(&ruby);
	uint64_t hash = rbp_known_hash(rbp_known_salt(TARGET, &gc, old), code, entry);

	vm.known[rbp_known_word(hash)] |= rbp_known_bits(hash);
}

TEST(the_kinds_of_imemo_and_the_place_of_an_iseqs_body_are_the_layouts)
{
	boot();
	call(0);
	const struct rbp_frame before = *rbp_record_frames(walk(64));

	assert_int_not_equal(before.identity, 0);
	vm.methods[0].flags = RBP_IMEMO(17);
	vm.iseqs[0] = (struct rbp_iseq){ .flags = RBP_IMEMO_ISEQ, .wrapper = at(vm.body) };
	assert_int_equal(rbp_record_frames(walk(64))->method, 0);

	ruby.vm.layout.imemo_mask = RBP_IMEMO(0x1f) | RBP_T_MASK;
	ruby.vm.layout.imemo_method = RBP_IMEMO(17);
	ruby.vm.layout.iseq_body = offsetof(struct rbp_iseq, wrapper);
	assert_memory_equal(rbp_record_frames(walk(64)), &before, sizeof(before));
}

TEST(blocks_and_rescue_clauses_have_the_method_around_them)
{
	boot();
	push(RBP_MAGIC_TOP, iseq(3), 0, 0, 0);
	uint64_t home = call(0)->ep;
	push(RBP_MAGIC_CFUNC, 0, method(1), 0, 0);
	push(RBP_MAGIC_IFUNC, iseq(3), 0, home, 0);
	uint64_t outer = push(RBP_MAGIC_BLOCK, iseq(1), 0, home, 1)->ep;
	uint64_t inner = push(RBP_MAGIC_BLOCK, iseq(2), 0, outer, 1)->ep;
	push(RBP_MAGIC_RESCUE, iseq(3), 0, inner, 1);
	/* define_method gives a block an entry of its own. */
	push(RBP_MAGIC_BLOCK, iseq(1), method(2), home, 0);

	const struct expected frames[] = {
		{ RBP_KIND_RUBY, iseq(3), 0 },	       { RBP_KIND_RUBY, iseq(0), method(0) },
		{ RBP_KIND_C, 0, method(1) },	       { RBP_KIND_RUBY, iseq(1), method(0) },
		{ RBP_KIND_RUBY, iseq(2), method(0) }, { RBP_KIND_RESCUE, iseq(3), method(0) },
		{ RBP_KIND_RUBY, iseq(1), method(2) }
	};
	expect_frames(frames, ARRAY_SIZE(frames));
}

TEST(an_escaped_environment_is_read_from_the_heap)
{
	static struct rbp_env escaped;

	boot();
	escaped = (struct rbp_env){ method(2), 0, RBP_MAGIC_METHOD | RBP_ENV_LOCAL };
	call(0)->ep = at(&escaped.flags);
	call(1);
	push(RBP_MAGIC_BLOCK, iseq(3), 0, at(&escaped.flags), 0);

	const struct expected frames[] = { { RBP_KIND_RUBY, iseq(0), method(2) },
					   { RBP_KIND_RUBY, iseq(1), method(1) },
					   { RBP_KIND_RUBY, iseq(3), method(2) } };
	expect_frames(frames, ARRAY_SIZE(frames));
}

TEST(an_svar_is_unwrapped_and_a_cref_is_passed_over)
{
	boot();
	vm.svar.defined_class = method(0);
	uint64_t home = push(RBP_MAGIC_METHOD, iseq(0), at(&vm.svar), 0, 0)->ep;
	push(RBP_MAGIC_BLOCK, iseq(1), at(&vm.cref), home, 0);
	push(RBP_MAGIC_CLASS, iseq(2), at(&vm.cref), 0, 0);

	const struct expected frames[] = { { RBP_KIND_RUBY, iseq(0), method(0) },
					   { RBP_KIND_RUBY, iseq(1), method(0) },
					   { RBP_KIND_RUBY, iseq(2), 0 } };
	expect_frames(frames, ARRAY_SIZE(frames));
}

TEST(a_broken_frame_spoils_no_other)
{
	boot();
	call(0);
	call(1)->ep = UNMAPPED;
	call(1)->iseq = 8;
	push(RBP_MAGIC_METHOD, iseq(1), UNMAPPED, 0, 0);
	push(RBP_MAGIC_METHOD, iseq(1), at(vm.body), 0, 0);
	push(RBP_MAGIC_CFUNC, iseq(1), method(1), 0, 0);
	push(RBP_MAGIC_BLOCK, iseq(1), 0, UNMAPPED, 0);
	push(0x12340001, iseq(1), method(1), 0, 0);
	call(2);

	struct expected frames[9] = {
		{ RBP_KIND_RUBY, iseq(0), method(0) }, [8] = { RBP_KIND_RUBY, iseq(2), method(2) }
	};
	for (size_t i = 1; i < 8; i++)
		frames[i].kind = RBP_KIND_BROKEN;
	expect_frames(frames, ARRAY_SIZE(frames));
}

TEST(a_cycle_of_environments_or_svars_ends_with_no_method)
{
	boot();
	vm.svar.defined_class = at(&vm.svar);
	push(RBP_MAGIC_METHOD, iseq(0), at(&vm.svar), 0, 0);
	push(RBP_MAGIC_BLOCK, iseq(1), 0, at(vm.sp + 2), 0);

	const struct expected frames[] = { { RBP_KIND_RUBY, iseq(0), 0 }, { RBP_KIND_RUBY, iseq(1), 0 } };
	expect_frames(frames, ARRAY_SIZE(frames));
}

TEST(past_the_limit_both_ends_are_kept)
{
	static const struct {
		uint32_t depth, limit, leaf_end, root_end;
	} cases[] = { { 0, 4, 0, 0 },		{ 4, 4, 4, 0 },	       { 5, 4, 3, 1 },
		      { 64, 1024, 64, 0 },	{ 65, 1024, 65, 0 },   { 1024, 1024, 1024, 0 },
		      { 1025, 1024, 768, 256 }, { 3000, 130, 98, 32 }, { 4000, RBP_MAX_FRAMES, 4000, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint32_t leaf_end = cases[i].leaf_end, root_end = cases[i].root_end;

		boot();
		for (uint32_t depth = 1; depth <= cases[i].depth; depth++)
			call(depth % 4);
		const struct rbp_walk_record *record = walk(cases[i].limit);

		assert_int_equal(record->frame_count, leaf_end + (root_end ? 1 + root_end : 0));
		for (uint32_t j = 0; j < record->frame_count; j++) {
			uint32_t depth = j < leaf_end ? cases[i].depth - j : record->frame_count - j;

			assert_int_equal(rbp_record_frames(record)[j].kind,
					 j == leaf_end ? RBP_KIND_TRUNCATED : RBP_KIND_RUBY);
			assert_int_equal(rbp_record_frames(record)[j].pc, j == leaf_end ? 0 : depth);
			assert_int_equal(rbp_record_frames(record)[j].method, j == leaf_end ? 0 : method(depth % 4));
		}
	}
}

TEST(the_window_follows_a_value_stack_larger_than_itself)
{
	for (uint64_t run = 1; run <= 40; run++) {
		struct expected frames[60];
		uint64_t seed = run, home = 0, home_method = 0;

		boot();
		make_known(iseq(0), method(0), false);
		make_known(iseq(1), method(1), true);
		for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
			/* Some frames put the next environment right at the window's edge. */
			size_t index = random_below(&seed, 4),
			       locals = i % 4 ? random_below(&seed, 8) : 2020 + random_below(&seed, 30);

			if (home && index == 3) {
				push(RBP_MAGIC_BLOCK, iseq(index), 0, home, locals);
			} else {
				home_method = method(index);
				home = push(RBP_MAGIC_METHOD, iseq(index), home_method, 0, locals)->ep;
			}
			frames[i] = (struct expected){ RBP_KIND_RUBY, iseq(index), home_method };
		}
		expect_frames(frames, ARRAY_SIZE(frames));
	}
}

TEST(a_known_frame_is_unseen_again_once_it_could_have_died)
{
	static const struct {
		uint64_t minor, major;
		bool young_unseen, old_unseen;
	} cases[] = { { 0, 0, false, false }, { 1, 0, true, false }, { 0, 1, true, true } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		boot();
		call(0);
		call(1);
		make_known(iseq(0), method(0), true);
		make_known(iseq(1), method(1), false);
		vm.gc_block[GC_MINOR_AT / 8] = cases[i].minor;
		vm.gc_block[GC_MINOR_AT / 8 + 1] = cases[i].major;
		vm.gc_block[RBP_GC_COUNT_AT / 8] = cases[i].minor + cases[i].major;

		const struct rbp_frame *frames = rbp_record_frames(walk(8));
		assert_int_equal(frames[0].flags, cases[i].young_unseen ? RBP_FRAME_UNSEEN : 0);
		assert_int_equal(frames[1].flags, cases[i].old_unseen ? RBP_FRAME_UNSEEN : 0);
		assert_int_equal(frames[0].identity != 0, cases[i].young_unseen);
	}
}

TEST(another_method_at_the_same_address_has_another_identity)
{
	boot();
	call(0);
	uint32_t identity = rbp_record_frames(walk(8))[0].identity;

	assert_int_equal(rbp_record_frames(walk(8))[0].identity, identity);
	vm.methods[0].called_id = 99;
	assert_int_not_equal(rbp_record_frames(walk(8))[0].identity, identity);
}

TEST(a_control_frame_pointer_that_makes_no_sense_fails_the_walk)
{
	const uint64_t cases[] = { at(vm.stack + STACK_WORDS) - 200, at(vm.stack) - 64, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		boot();
		vm.ec[layout->ec_cfp / 8] = cases[i];
		const struct rbp_walk_record *record = walk(8);

		assert_true(record->failed);
		assert_int_equal(record->frame_count, 0);
	}
}

TEST(a_stack_of_garbage_gives_no_more_than_the_limit_and_no_false_method)
{
	for (uint64_t run = 1; run <= 50; run++) {
		uint64_t seed = run;

		boot();
		for (size_t i = 0; i < STACK_WORDS; i++) {
			uint64_t word = random_next(&seed);
			uint64_t choices[] = { word,
					       at(vm.stack) + word / 8 % sizeof(vm.stack),
					       at(&vm.stack[word / 8 % STACK_WORDS]),
					       RBP_MAGIC_BLOCK,
					       RBP_MAGIC_METHOD,
					       method(0),
					       at(&vm.svar),
					       0 };

			vm.stack[i] = choices[word % ARRAY_SIZE(choices)];
		}
		vm.ec[layout->ec_cfp / 8] = at(vm.stack + STACK_WORDS) - 3000ULL * layout->cfp_size;
		const struct rbp_walk_record *record = walk(400);

		assert_in_range(record->frame_count, 395, 401);
		for (uint32_t i = 0; i < record->frame_count; i++)
			if (rbp_record_frames(record)[i].kind != RBP_KIND_BROKEN && rbp_record_frames(record)[i].method)
				assert_int_equal(rbp_ruby_word(&ruby, rbp_record_frames(record)[i].method) &
							 RBP_IMEMO_MASK,
						 RBP_IMEMO_METHOD);
	}
}

TEST(the_threads_fields_say_why_it_would_block)
{
	static const struct {
		uint8_t status;
		bool queued, unblock, locking, blocking, holds_gvl;
		enum rbp_state state;
	} cases[] = {
		{ RBP_STATUS_STOPPED, .unblock = true, .state = RBP_SLEEP },
		{ RBP_STATUS_STOPPED_FOREVER, .unblock = true, .state = RBP_WAIT },
		{ RBP_STATUS_STOPPED_FOREVER, .unblock = true, .locking = true, .state = RBP_LOCK },
		{ RBP_STATUS_STOPPED_FOREVER, .queued = true, .locking = true, .state = RBP_GVL_WAIT },
		{ RBP_STATUS_STOPPED, .unblock = true, .blocking = true, .state = RBP_IO },
		/* In the list of threads to interrupt, which shares the queue's node. */
		{ RBP_STATUS_STOPPED, .queued = true, .unblock = true, .blocking = true, .state = RBP_IO },
		{ RBP_STATUS_STOPPED, .queued = true, .blocking = true, .state = RBP_GVL_WAIT },
		{ RBP_STATUS_RUNNABLE, .state = RBP_GVL_WAIT },
		{ RBP_STATUS_RUNNABLE, .holds_gvl = true, .state = RBP_IO },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		boot();
		uint64_t *node = &vm.thread[layout->thread_gvl_node / 8];

		*node = cases[i].queued ? at(vm.ractor) + layout->gvl_queue : at(node);
		((uint8_t *)vm.thread)[layout->thread_status] = cases[i].status;
		vm.thread[layout->thread_unblock / 8] = cases[i].unblock;
		vm.thread[layout->thread_locking_mutex / 8] = cases[i].locking ? at(vm.body) : 0;
		vm.thread[layout->thread_blocking / 8] = cases[i].blocking;
		vm.ractor[layout->gvl_owner / 8] = cases[i].holds_gvl ? at(vm.thread) : 0;

		const struct rbp_view *view = &walk(8)->view;
		EXPECT(view->state == cases[i].state, "case %zu is in state %u", i, view->state);
		assert_int_equal(!!(view->flags & RBP_VIEW_HOLDS_GVL), cases[i].holds_gvl);
	}
}

TEST(a_thread_that_is_dead_or_not_this_kernel_threads_has_no_view)
{
	boot();
	const uint64_t cases[][2] = { { layout->thread_status, RBP_STATUS_KILLED },
				      { layout->thread_vm, 0 },
				      { layout->thread_pthread, UNMAPPED } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		boot();
		call(0);
		memcpy((char *)vm.thread + cases[i][0], &cases[i][1], sizeof(uint64_t));
		const struct rbp_walk_record *record = walk(8);

		assert_int_equal(record->view.thread, 0);
		assert_int_equal(record->frame_count, 0);
	}
}

/* Every bin holds another key, but for one. With this key, st.c's probes go from a bin to five times that, plus one. */
TEST(a_key_is_found_at_the_end_of_a_long_chain)
{
	const struct rbp_st_entry entries[] = { { .key = 8, .value = 1 }, { .key = 0, .value = 42 } };
	uint8_t bins[256] = { 0 };
	const struct rbp_st_table table = { .bin_power = 8, .bins = at(bins), .bound = 2, .entries = at(entries) };

	boot();
	for (unsigned int probes = 1, bin = 0; probes <= 40; probes++, bin = (5 * bin + 1) % sizeof(bins)) {
		memset(bins, 2, sizeof(bins));
		bins[bin] = 3;
		EXPECT(rbp_ruby_st_lookup(&ruby, at(&table), 0) == 42, "not found at probe %u", probes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_and_rescue_clauses_have_the_method_around_them),
		cmocka_unit_test(the_kinds_of_imemo_and_the_place_of_an_iseqs_body_are_the_layouts),
		cmocka_unit_test(an_escaped_environment_is_read_from_the_heap),
		cmocka_unit_test(an_svar_is_unwrapped_and_a_cref_is_passed_over),
		cmocka_unit_test(a_broken_frame_spoils_no_other),
		cmocka_unit_test(a_cycle_of_environments_or_svars_ends_with_no_method),
		cmocka_unit_test(past_the_limit_both_ends_are_kept),
		cmocka_unit_test(the_window_follows_a_value_stack_larger_than_itself),
		cmocka_unit_test(a_known_frame_is_unseen_again_once_it_could_have_died),
		cmocka_unit_test(another_method_at_the_same_address_has_another_identity),
		cmocka_unit_test(a_control_frame_pointer_that_makes_no_sense_fails_the_walk),
		cmocka_unit_test(a_stack_of_garbage_gives_no_more_than_the_limit_and_no_false_method),
		cmocka_unit_test(the_threads_fields_say_why_it_would_block),
		cmocka_unit_test(a_key_is_found_at_the_end_of_a_long_chain),
		cmocka_unit_test(a_thread_that_is_dead_or_not_this_kernel_threads_has_no_view),
	};

	return cmocka_run_group_tests_name("walker", tests, NULL, close_vm);
}
