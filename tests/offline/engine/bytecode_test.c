/* The table of bytecode handlers, which processes of one binary share. */
#include "features/memory/vm/bytecode.h"

#include "offline/host/host.h"
#include "ruby/attach/attach.h"

static void expect_same_handlers(const struct rbp_ruby *ruby, const struct rbp_table *expected)
{
	RBP_CLEANUP(rbp_bytecode_clear) struct rbp_bytecode bytecode = rbp_bytecode_learn(ruby);

	assert_int_equal(bytecode.handlers.count, expected->count);
	assert_memory_equal(bytecode.handlers.entries, expected->entries, expected->count * expected->entry_size);
}

TEST(the_table_is_searched_for_again_only_if_a_process_does_not_have_it_as_the_last_did)
{
	RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = NULL;
	struct rbp_error err;

	host_reset();
	EXPECT_OK(rbp_ruby_attach(puppet_start("")->pid, &host.binaries, &ruby, &err), err);
	if (!ruby->layout.late_instructions[0]) {
		rbp_ruby_free(&ruby);
		skip();
	}
	RBP_CLEANUP(rbp_bytecode_clear) struct rbp_bytecode first = rbp_bytecode_learn(ruby);
	struct rbp_instruction_set *set = &ruby->binary->instructions;

	assert_true(first.handlers.count > 100);

	/* With no segments to search, only what the binary has kept can answer. */
	size_t segments = ruby->binary->elf->segments.count;

	ruby->binary->elf->segments.count = 0;
	expect_same_handlers(ruby, &first.handlers);
	ruby->binary->elf->segments.count = segments;

	set->handlers[set->count - 1]++;
	expect_same_handlers(ruby, &first.handlers);
	set->table += 8;
	expect_same_handlers(ruby, &first.handlers);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_table_is_searched_for_again_only_if_a_process_does_not_have_it_as_the_last_did),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
