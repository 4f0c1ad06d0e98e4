/* What the resolver makes of each kind of frame, and of records that share frames. */
#include "features/context/endpoints.h"
#include "features/context/frames.h"
#include "machine/code.h"
#include "profile/names.h"
#include "vm.h"

#define ACTION "ActionController::Metal#dispatch"
#define JOB "ActiveJob::Execution#perform_now"
#define SIDEKIQ "Sidekiq::Processor#execute_job"

static const struct call broken = { .magic = RBP_MAGIC_METHOD };

struct rbp_stores __wrap_rbp_code_next_stores(const struct rbp_elf *elf, uint64_t address);

/* All of the VM's code is about to store a word where its first register points. */
struct rbp_stores __wrap_rbp_code_next_stores(const struct rbp_elf *elf, uint64_t address)
{
	(void)elf, (void)address;
	return (struct rbp_stores){ 1, { { .size = 8 } } };
}

/* As a walker sends it whose last record had the same frames at the root. */
static struct rbp_walk_record *sharing(uint32_t shared, struct rbp_walk_record *record)
{
	record->shared = shared;
	record->frame_count -= shared;
	return record;
}

static struct rbp_walk_record *off_cpu(enum rbp_state state, struct rbp_walk_record *record)
{
	record->header.kind = RBP_RECORD_OFFCPU_START;
	record->offcpu.state = state;
	return record;
}

static const char *text_of(uint32_t string)
{
	return rbp_profile_text(resolver.profile, string);
}

static struct rbp_endpoint_tagger tagger;

static void tag(void *context, const struct rbp_code *code, uint8_t tags[RBP_FEATURE_COUNT])
{
	tags[RBP_FEATURE_context] = rbp_endpoint_tag(context, code);
}

static void tag_with(const struct rbp_context_settings *settings)
{
	RBP_VEC_FREE(&tagger.chosen);
	tagger = rbp_endpoint_tagger_new(settings);
	resolver.tag = tag;
	resolver.tag_context = &tagger;
}

/* Of the latest stack. */
static struct rbp_endpoint_frames endpoint_frames(void)
{
	return rbp_endpoint_frames_find(&vm->ruby, resolver.tagged, resolver.tagged_count);
}

TEST(a_stack_is_as_in_rubys_backtrace)
{
	struct call price = def("Shop#price", 10), in_c = { .magic = RBP_MAGIC_IFUNC };

	EXPECT_STACK(SAMPLE(top_level("<main>", 1), lines_on(price, 2), def_c("Array#each", VM_CODE), in_c,
			    lines_on(block_in(price, 12), 1)),
		     "<main>:1;Shop#price:12;Array#each;block in Shop#price:13");
	EXPECT_STACK(SAMPLE(lines_on(price, METHOD_LINES - 1), price), "Shop#price:17;Shop#price:10");
	EXPECT_STACK(SAMPLE(price, rescue_in(price, 15), def("Log#error", 30)), "Shop#price:15;Log#error:30");
	EXPECT_STACK(sample(NULL, 0), RBP_FRAME_NO_RUBY);
	EXPECT_COUNTS(.frames = 8);
}

TEST(a_function_has_its_file_and_first_line)
{
	resolve(SAMPLE(lines_on(def("Shop#price", 10), 3)));
	assert_string_equal(text_of(leaf_function()->file), "/app/shop.rb");
	assert_int_equal(leaf_function()->start_line, 10);
	resolve(SAMPLE(def_c("Array#each", VM_CODE)));
	assert_string_equal(text_of(leaf_function()->file), RBP_FILE_VM);
	resolve(SAMPLE(def_c("Parser#parse", LIBRARY_CODE)));
	assert_string_equal(text_of(leaf_function()->file), "/lib/json.so");
}

TEST(a_stale_pc_costs_a_leaf_its_line_and_a_caller_its_name)
{
	struct call price = def("Shop#price", 10), compiled = price;

	compiled.is_compiled = true;
	EXPECT_STACK(SAMPLE(compiled, compiled), "Shop#price:10;Shop#price");
	EXPECT_STACK(SAMPLE(lines_on(price, METHOD_LINES), lines_on(price, METHOD_LINES)), "[unknown];Shop#price");
	EXPECT_STACK(SAMPLE(lines_on(price, -2), lines_on(price, -2)), "[unknown];Shop#price");
	EXPECT_COUNTS(.frames = 6, .unreadable = 2);
}

TEST(a_frame_with_any_part_unreadable_is_unknown_and_is_tried_again)
{
	struct call round = def("Shop#round", 20);

	resolve(SAMPLE(round));
	for (size_t i = 0; i < 6; i++) {
		struct call price = def("Shop#price", 10);
		const struct rbp_walk_record *record = SAMPLE(price, round);
		const uint64_t parts[] = {
			price.iseq,	 *word_at(price.iseq + offsetof(struct rbp_iseq, body)),
			price.method,	 *word_at(price.method + offsetof(struct rbp_method_entry, definition)),
			class_of(price), vm->ruby.symbol_table + 16
		};

		resolver.counts = (struct rbp_resolver_counts){ 0 };
		vm->unreadable = parts[i];
		EXPECT_STACK(record, "[unknown];Shop#round:20");
		vm->unreadable = 0;
		assert_false(is_known(price));
		EXPECT_STACK(record, "Shop#price:10;Shop#round:20");
		EXPECT_COUNTS(.frames = 4, .unreadable = 1);
	}
}

TEST(a_frame_whose_objects_are_not_those_of_its_sample_is_unknown)
{
	struct call leaf = def("Shop#round", 20), freed = def("Shop#price", 10), changed = def("Shop#total", 30);
	struct call mixed = def("Shop#pay", 40), c_without_entry = { .magic = RBP_MAGIC_CFUNC };

	mixed.method = leaf.method;
	const struct rbp_walk_record *record = SAMPLE(freed, changed, mixed, c_without_entry, broken, leaf);

	*word_at(freed.method) = RBP_IMEMO_SVAR;
	reuse(changed, "Cart#tax");
	EXPECT_STACK(record, "[unknown];[unknown];[unknown];[unknown];[unknown];Shop#round:20");
	EXPECT_COUNTS(.frames = 6, .unreadable = 5);
}

TEST(only_an_interrupted_thread_can_have_a_half_built_leaf)
{
	struct call price = def("Shop#price", 10);
	struct rbp_walk_record *in_gc = SAMPLE(price, broken);

	in_gc->gc.flags |= RBP_GC_ACTIVE;
	EXPECT_STACK(SAMPLE(price, broken), "Shop#price:10");
	EXPECT_STACK(off_cpu(RBP_RUNNABLE, SAMPLE(price, broken)), "Shop#price:10");
	EXPECT_STACK(off_cpu(RBP_SLEEP, SAMPLE(price, broken)), "Shop#price:10;[unknown]");
	EXPECT_STACK(in_gc, "Shop#price:10;[unknown]");
	EXPECT_STACK(SAMPLE(broken), "[unknown]");
	EXPECT_COUNTS(.frames = 7, .half_built = 2, .unreadable = 3);
}

TEST(a_leaf_that_the_vm_is_about_to_overwrite_is_half_built)
{
	struct rbp_walk_record *record = SAMPLE(def("Shop#price", 10), def("Shop#round", 20));

	record->registers.ip = VM_CODE;
	EXPECT_STACK(record, "Shop#price:10;Shop#round:20");
	record->registers.values[0] = record->leaf + offsetof(struct rbp_cfp, iseq);
	EXPECT_STACK(record, "Shop#price:10");
	EXPECT_COUNTS(.frames = 3, .half_built = 1);
}

TEST(a_stack_that_is_too_deep_keeps_both_ends_and_may_have_lost_its_endpoint)
{
	struct call calls[MAX_FRAMES + 3];

	tag_with(&(struct rbp_context_settings){ .endpoints = true });
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		calls[i] = def("f", (int)i + 1);
	EXPECT_STACK(sample(calls, ARRAY_SIZE(calls)), "f:1;f:2;" RBP_FRAME_TRUNCATED ";f:6;f:7;f:8;f:9;f:10;f:11");
	EXPECT_COUNTS(.frames = MAX_FRAMES, .truncated_stacks = 1);
	calls[MAX_FRAMES] = def(ACTION, 9);
	resolve(sample(calls, ARRAY_SIZE(calls)));
	assert_true(endpoint_frames().may_be_cut);
	calls[1] = def(ACTION, 2);
	resolve(sample(calls, ARRAY_SIZE(calls)));
	assert_false(endpoint_frames().may_be_cut);
}

TEST(shared_frames_come_from_the_same_walkers_last_record_and_count_again)
{
	struct call root = def("Shop#checkout", 1), price = def("Shop#price", 10), round = def("Shop#round", 20);
	struct rbp_walk_record *other = SAMPLE(round, round, round);

	other->walker = 1;
	EXPECT_STACK(SAMPLE(root, broken, price), "Shop#checkout:1;[unknown];Shop#price:10");
	resolve(other);
	EXPECT_STACK(sharing(2, SAMPLE(root, broken, round)), "Shop#checkout:1;[unknown];Shop#round:20");
	EXPECT_STACK(sharing(1, SAMPLE(root, price)), "Shop#checkout:1;Shop#price:10");
	EXPECT_COUNTS(.frames = 11, .unreadable = 2);
}

TEST(a_record_that_shares_frames_which_never_came_is_a_failed_walk)
{
	struct call price = def("Shop#price", 10);
	struct rbp_walk_record *failed = SAMPLE(price), *foreign = sharing(1, SAMPLE(price, price));

	failed->failed = true;
	foreign->header.target++;
	const struct rbp_walk_record *records[] = { failed, foreign, sharing(3, SAMPLE(price, price, price, price)) };

	for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
		resolve(SAMPLE(price, price));
		EXPECT_STACK(records[i], "[unknown]");
		EXPECT_STACK(sharing(1, SAMPLE(price, price)), "[unknown]");
	}
	EXPECT_COUNTS(.frames = 6, .failed_walks = 6);
}

TEST(a_class_that_gets_its_name_late_has_it_within_10_ms)
{
	struct call root = def("Shop#checkout", 1), price = def("price", 10), round = def("Shop#round", 20);

	resolve(SAMPLE(root, price, round));
	EXPECT_STACK(sharing(2, SAMPLE(root, price, round)), "Shop#checkout:1;price:10;Shop#round:20");
	name_class(class_of(price), "Late");
	now_ns += 10 * RBP_MS - 1;
	EXPECT_STACK(sharing(2, SAMPLE(root, price, round)), "Shop#checkout:1;price:10;Shop#round:20");
	now_ns++;
	EXPECT_STACK(sharing(2, SAMPLE(root, price, round)), "Shop#checkout:1;Late#price:10;Shop#round:20");
}

TEST(a_late_class_is_added_in_a_new_epoch_too_but_not_to_other_code)
{
	struct call kept = def("price", 10), reused = def("round", 20);

	resolve(SAMPLE(kept, reused));
	name_class(class_of(kept), "Late");
	name_class(class_of(reused), "Late");
	now_ns += RBP_SECOND;
	const struct rbp_walk_record *earlier = SAMPLE(reused);

	collect(MINOR);
	reuse(reused, "Cart#tax");
	EXPECT_STACK(SAMPLE(kept), "Late#price:10");
	EXPECT_STACK(earlier, "round:20");
}

TEST(the_two_outermost_framework_frames_are_noted_and_the_walker_is_told_of_all)
{
	struct call sidekiq = def(SIDEKIQ, 1), job = def(JOB, 10), action = def(ACTION, 20);

	tag_with(&(struct rbp_context_settings){ .endpoints = true });
	resolve(SAMPLE(block_in(action, 21), sidekiq, rescue_in(sidekiq, 5), job, action));
	assert_int_equal(endpoint_frames().entry_points[0], rbp_entry_point_named(SIDEKIQ));
	assert_int_equal(endpoint_frames().entry_points[1], rbp_entry_point_named(JOB));
	assert_int_equal(vm->ruby.vm.context.entry_points[rbp_entry_point_named(SIDEKIQ) - 1].iseq, sidekiq.iseq);
	assert_int_equal(vm->ruby.vm.context.entry_points[rbp_entry_point_named(ACTION) - 1].iseq, action.iseq);

	tagger.frameworks = false;
	resolve(SAMPLE(def(ACTION, 20)));
	assert_int_equal(endpoint_frames().entry_points[0], 0);
}

TEST(the_outermost_frame_that_the_user_chose_is_noted)
{
	tag_with(&(struct rbp_context_settings){
		.endpoint_frames = (const char *[]){ "Shop#price", "Shop#checkout", "Shop#check" },
		.endpoint_frame_count = 3 });
	resolve(SAMPLE(def("Shop#run", 1), def("Shop#checkout", 10), def("Shop#price", 20)));
	assert_string_equal(text_of(endpoint_frames().chosen), "Shop#checkout");
	assert_true(tagger.chosen.items[0].found && tagger.chosen.items[1].found);
	assert_false(tagger.chosen.items[2].found);
}

TEST(a_new_profile_takes_over_the_names_of_the_living_and_nothing_else)
{
	struct vm *living = vm;
	struct call root = def("Shop#checkout", 1), price = def("Shop#price", 10);
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *first = resolver.profile;

	tag_with(&(struct rbp_context_settings){ .endpoint_frames = (const char *[]){ "Shop#checkout" },
						 .endpoint_frame_count = 1 });
	vm = fork_vm();
	resolve(SAMPLE(def("Cart#tax", 50)));
	vm = living;
	resolve(SAMPLE(root, price));
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(rbp_profile_new_like(first), first);

	rbp_resolver_renew(&resolver, &(struct rbp_table *){ &living->names }, 1, &copier);
	assert_ptr_equal(resolver.profile, copier.to);
	EXPECT_STACK(sharing(1, SAMPLE(root, price, lines_on(price, 3))),
		     "Shop#checkout:1;Shop#price:10;Shop#price:13");
	assert_int_equal(vm->reads, 0);
	assert_string_equal(text_of(leaf_function()->file), "/app/shop.rb");
	assert_string_equal(text_of(endpoint_frames().chosen), "Shop#checkout");
	assert_int_equal(rbp_profile_find_string(resolver.profile, "Cart#tax"), RBP_NO_STRING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RESOLVER_TEST(a_stack_is_as_in_rubys_backtrace),
		RESOLVER_TEST(a_function_has_its_file_and_first_line),
		RESOLVER_TEST(a_stale_pc_costs_a_leaf_its_line_and_a_caller_its_name),
		RESOLVER_TEST(a_frame_with_any_part_unreadable_is_unknown_and_is_tried_again),
		RESOLVER_TEST(a_frame_whose_objects_are_not_those_of_its_sample_is_unknown),
		RESOLVER_TEST(only_an_interrupted_thread_can_have_a_half_built_leaf),
		RESOLVER_TEST(a_leaf_that_the_vm_is_about_to_overwrite_is_half_built),
		RESOLVER_TEST(a_stack_that_is_too_deep_keeps_both_ends_and_may_have_lost_its_endpoint),
		RESOLVER_TEST(shared_frames_come_from_the_same_walkers_last_record_and_count_again),
		RESOLVER_TEST(a_record_that_shares_frames_which_never_came_is_a_failed_walk),
		RESOLVER_TEST(a_class_that_gets_its_name_late_has_it_within_10_ms),
		RESOLVER_TEST(a_late_class_is_added_in_a_new_epoch_too_but_not_to_other_code),
		RESOLVER_TEST(the_two_outermost_framework_frames_are_noted_and_the_walker_is_told_of_all),
		RESOLVER_TEST(the_outermost_frame_that_the_user_chose_is_noted),
		RESOLVER_TEST(a_new_profile_takes_over_the_names_of_the_living_and_nothing_else),
	};

	return cmocka_run_group_tests_name("resolver: stacks", tests, NULL, NULL);
}
