/* Follows getters, as compilers write them for x86-64, through this test's own memory. */
#include "machine/code.h"

#include <unistd.h>

#include "support.h"

TEST(a_getter_leads_from_the_vm_to_its_field_also_through_a_table_of_functions)
{
	static const struct {
		const char *build;
		uint8_t code[24];
	} cases[] = {
		/* mov vm(%rip), %rax; mov 8(%rax), %rdi; then: */
		{ "plain", { 0x48, 0x8b, 0x05, 57, 0, 0, 0, 0x48, 0x8b, 0x78, 8, 0x48, 0x8b, 0x47, 16, 0xc3 } },
		/* jmp *function(%rip) */
		{ "modular", { 0x48, 0x8b, 0x05, 57, 0, 0, 0, 0x48, 0x8b, 0x78, 8, 0xff, 0x25, 55, 0, 0, 0 } },
	};
	static const uint8_t function[32] = { 0x48, 0x8b, 0x47, 16, 0xc3 }; /* mov 16(%rdi), %rax; ret */
	uint64_t objspace[3] = { 0 }, vm[2] = { 0, (uintptr_t)objspace };
	RBP_CLEANUP(rbp_process_close) struct rbp_process process = RBP_PROCESS_INIT;
	struct rbp_error err;

	if (RBP_ARM64)
		skip();
	EXPECT_OK(rbp_process_open(&process, getpid(), &err), err);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct {
			uint8_t code[64];
			const void *vm, *function;
		} library = { .vm = vm, .function = function };
		struct rbp_load loads[2];

		memcpy(library.code, cases[i].code, sizeof(cases[i].code));
		EXPECT(rbp_code_trace_getter(&process, (uintptr_t)&library, loads), "%s", cases[i].build);
		EXPECT(loads[0].base == (uintptr_t)vm && loads[1].address == (uintptr_t)&objspace[2], "%s",
		       cases[i].build);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_getter_leads_from_the_vm_to_its_field_also_through_a_table_of_functions),
	};

	return cmocka_run_group_tests_name("getter", tests, NULL, NULL);
}
