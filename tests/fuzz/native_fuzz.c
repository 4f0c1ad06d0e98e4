/* A library as --native reads it: its unwind rules, its symbols, and the code at its functions. */
#include "features/native/module.h"
#include "fuzz.h"
#include "machine/code.h"

#define MOST_FUNCTIONS 16

/* libelf 0.188 loses the copy of a string table that fails its check. A handle that is never ended would still show. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:libelf.so";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RBP_CLEANUP(rbp_modules_free) struct rbp_modules modules = { 0 };
	struct rbp_module *module = rbp_module_open(&modules, file_of(data, size, 0));

	if (!module || !module->elf)
		return 0;
	rbp_module_load(&modules, &module, -1, "/input.so");
	for (size_t i = 0; i < RBP_MIN(module->functions.count, MOST_FUNCTIONS); i++) {
		const struct rbp_spot *spot = rbp_module_spot(&modules, module, module->functions.items[i] + 1);

		rbp_code_next_stores(module->elf, module->functions.items[i]);
		if (spot->symbol)
			free(rbp_symtab_name(&module->symtab, spot->symbol));
	}
	return 0;
}
