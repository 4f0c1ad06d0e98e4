#include <fcntl.h>
#include <string.h>

#include "features/native/kernel.h"
#include "features/native/module.h"
#include "support.h"

static void kernel_addresses_get_only_certain_names(void **state)
{
	static char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
				 "ffffffff81000000 T _stext\n"
				 "ffffffff81000000 T startup\n"
				 "ffffffff810000f0 T __pfx_vfs_read\n"
				 "ffffffff81000100 T vfs_read\n"
				 "ffffffff81000200 T __sched_text_start\n"
				 "ffffffff81000200 t __schedule\n"
				 "ffffffff81000300 T __sched_text_end\n"
				 "ffffffff81000300 t twice\n"
				 "ffffffff81000380 t twice\n"
				 "ffffffff81000400 D _etext\n"
				 "ffffffff82000000 D jiffies\n"
				 "ffffffffc0000100 t last_of_one\t[one]\n"
				 "ffffffffc0000000 t first_of_one\t[one]\n"
				 "ffffffffc0001000 t bpf_prog_1\t[bpf]\n"
				 "ffffffffc0002000 t bpf_prog_2\t[bpf]\n"
				 "ffffffffc0003000 t only_of_two\t[two]\n"
				 "torn";
	static const struct {
		uint64_t address;
		const char *name;
	} cases[] = { { 0xffffffff81000000, "startup" },
		      { 0xffffffff810001ff, "vfs_read" },
		      { 0xffffffff81000200, "__schedule" },
		      { 0xffffffff81000400, "" },
		      { 0xffffffffc0000010, "first_of_one" },
		      { 0xffffffffc0000900, "" },
		      { 0xffffffffc0001010, "" },
		      { 0xffffffffc0003010, "" },
		      { 0x1000, "" } };
	static const uint64_t at_switch[] = { 0xffffffffc0001010, 0xffffffff81000110, 0xffffffff81000210,
					      0xffffffff81000220, 0xffffffff81000110, 0xffffffff81000210 };
	RBP_CLEANUP(rbp_fclose) FILE *file = fmemopen(kallsyms, strlen(kallsyms), "r");
	RBP_CLEANUP(rbp_kernel_free) struct rbp_kernel kernel = { 0 };

	(void)state;
	assert_true(rbp_kernel_parse(&kernel, file));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct rbp_kernel_function *function = rbp_kernel_find(&kernel, cases[i].address);

		assert_string_equal(function ? kernel.names.items + function->name : "", cases[i].name);
	}
	assert_int_equal(rbp_kernel_find_name(&kernel, "vfs_read")->address, 0xffffffff81000100);
	assert_null(rbp_kernel_find_name(&kernel, "twice"));
	assert_int_equal(rbp_kernel_switch_frames(&kernel, at_switch, ARRAY_SIZE(at_switch)), 4);
}

static void hidden_kernel_addresses_are_no_symbols(void **state)
{
	static char kallsyms[] = "0000000000000000 T _stext\n0000000000000000 T vfs_read\n";
	RBP_CLEANUP(rbp_fclose) FILE *file = fmemopen(kallsyms, strlen(kallsyms), "r");
	RBP_CLEANUP(rbp_kernel_free) struct rbp_kernel kernel = { 0 };

	(void)state;
	assert_false(rbp_kernel_parse(&kernel, file));
	assert_null(rbp_kernel_find(&kernel, 0xffffffff81000100));
}

static void names_are_plain_where_that_is_safe(void **state)
{
	static char *const cases[][2] = {
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "_ZN4grpc6Server4WaitEv", "grpc::Server::Wait" },
		{ "_ZNK3re23RE25MatchERKi", "re2::RE2::Match" },
		{ "_ZN4yjit4core3gen17h0123456789abcdefE", "yjit::core::gen" },
		{ "_ZN25_$LT$impl$u20$a..b$GT$$C$1fE", "<impl a::b>,::f" },
		{ "_ZN3FooIiE3barEv", "_ZN3FooIiE3barEv" },
		{ "_ZN99999999999999999999999aE", "_ZN99999999999999999999999aE" },
		{ "_ZN", "_ZN" },
		{ "@", "@" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		RBP_CLEANUP(rbp_free)
		char *name = rbp_symtab_name(&(struct rbp_symtab){ .names = cases[i][0] }, &(struct rbp_symbol){ 0 });

		assert_string_equal(name, cases[i][1]);
	}
}

static void a_file_is_one_module_and_names_its_functions(void **state)
{
	RBP_CLEANUP(rbp_modules_free) struct rbp_modules modules = { 0 };
	struct rbp_module *module = rbp_module_open(&modules, open("/proc/self/exe", O_RDONLY | O_CLOEXEC));

	(void)state;
	assert_ptr_equal(rbp_module_open(&modules, open("/proc/self/exe", O_RDONLY | O_CLOEXEC)), module);
	assert_true(rbp_module_load(&modules, &module, -1, "/test"));
	uint64_t start = rbp_elf_symbol(module->elf, "rbp_kernel_parse");
	const struct rbp_spot *spot = rbp_module_spot(&modules, module, start + 5);
	RBP_CLEANUP(rbp_free) char *name = rbp_symtab_name(&module->symtab, spot->symbol);

	assert_string_equal(name, "rbp_kernel_parse");
	assert_int_equal(spot->function, start);
	assert_non_null(spot->rules);
	assert_ptr_not_equal(rbp_symtab_find(&module->symtab, start + spot->symbol->size, start), spot->symbol);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernel_addresses_get_only_certain_names),
		cmocka_unit_test(hidden_kernel_addresses_are_no_symbols),
		cmocka_unit_test(names_are_plain_where_that_is_safe),
		cmocka_unit_test(a_file_is_one_module_and_names_its_functions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
