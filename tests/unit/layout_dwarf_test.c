/* The fixture is this program's own debug information, so it must be compiled with -g. */
#include "ruby/layout/dwarf.h"

#include <fcntl.h>

#include "ruby/layout/file.h"
#include "ruby/layout/releases.h"
#include "support.h"

struct rb_execution_context_struct {
	char padding[40];
	void *cfp_decoy, *cfp, *thread_ptr;
};

struct rb_control_frame_struct {
	void *words[5], *jit_return;
};

typedef struct {
	void *ubf;
	union {
		void *other, *readyq;
	} node;
} scheduler_item;

struct rb_thread_struct {
	char padding[24];
	void *nt;
	const volatile scheduler_item sched;
	unsigned int flags : 16, status : 2;
	struct {
		void *arg, *func;
	} unblock;
	char beyond_the_limit[RBP_THREAD_BYTES];
	void *name, *blocking_region_buffer;
};

struct rb_native_thread {
	void *vm, *id, *thread_id;
};

enum ruby_method_ids {
	tLAST_OP_ID_DECOY = 7,
	tLAST_OP_ID = 171,
};

/* A type is described only if something has it. */
__attribute__((used)) static struct {
	struct rb_execution_context_struct ec;
	struct rb_control_frame_struct cfp;
	struct rb_thread_struct thread;
	struct rb_native_thread native;
	enum ruby_method_ids id;
} fixture;

static size_t read_own_dwarf(struct rbp_layout *layout, const char **missing)
{
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *elf = NULL;

	assert_int_equal(rbp_elf_new(open("/proc/self/exe", O_RDONLY), &elf), 0);
	return rbp_layout_from_dwarf(elf, NULL, layout, missing);
}

TEST(described_fields_are_overwritten_and_the_rest_kept)
{
	struct rbp_layout layout, expected;
	const char *missing;

	rbp_layout_builtin(RBP_RUBY(3, 3, 0), &layout);
	expected = layout;
	expected.ec_cfp = 48;
	expected.ec_thread = 56;
	expected.cfp_size = 48;
	expected.cfp_jit_return = 40;
	expected.thread_native = 24;
	expected.thread_gvl_node = 40; /* through qualifiers, a typedef and a union */
	expected.thread_status = 50; /* a bit field */
	expected.thread_unblock = 64;
	expected.thread_pthread = 16; /* by its second way */
	expected.id_last_operator = 171;

	assert_int_equal(read_own_dwarf(&layout, &missing), 10);
	assert_memory_equal(&layout, &expected, sizeof(layout));
	assert_string_equal(missing, "ec.fiber");
}

TEST(a_field_that_the_release_lacks_stays_zero)
{
	struct rbp_layout layout = rbp_releases_layout(RBP_RUBY(2, 7, 0));
	const char *missing;

	assert_int_equal(read_own_dwarf(&layout, &missing), 8);
	assert_int_equal(layout.cfp_jit_return, 0);
	assert_int_equal(layout.thread_native, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(described_fields_are_overwritten_and_the_rest_kept),
		cmocka_unit_test(a_field_that_the_release_lacks_stays_zero),
	};

	return cmocka_run_group_tests_name("layout_dwarf", tests, NULL, NULL);
}
