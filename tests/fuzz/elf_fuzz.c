/* A target's libruby or extension: its symbols, notes, code and DWARF. */
#include "fuzz.h"
#include "machine/code.h"
#include "proc/debug_store.h"
#include "ruby/layout/dwarf.h"
#include "ruby/layout/releases.h"
#include "ruby/vm/binary.h"

/* libelf 0.188 loses the copy of a string table that fails its check. A handle that is never ended would still show. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
	return "leak:libelf.so";
}

static void check_function(const rbp_instructions *function, void *context)
{
	(void)context;
	for (size_t i = 1; i < function->count; i++)
		REQUIRE(function->items[i].address - function->items[i - 1].address <= function->items[i - 1].size);
}

static void read_as_library(int fd)
{
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *elf = NULL;
	struct rbp_layout layout = rbp_releases_layout(RBP_RUBY(3, 3, 0));
	rbp_addresses sites = { 0 };
	const char *missing;
	uint64_t semaphore;

	if (rbp_elf_new(fd, &elf))
		return;
	rbp_elf_usdt(elf, "ruby", "gc__mark__begin", &sites, &semaphore);
	RBP_VEC_FREE(&sites);
	free(rbp_elf_needed(elf, "libruby"));
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *supplement = rbp_debug_supplement_open(NULL, elf);

	rbp_layout_from_dwarf(elf, supplement, &layout, &missing);
	rbp_code_search(elf, (struct rbp_clue){ RBP_CLUE_CLEARS, 0 }, 256, check_function, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RBP_CLEANUP(rbp_binary_free) struct rbp_binary *binary = NULL;
	int fd = file_of(data, size, 0);

	read_as_library(dup(fd));
	rbp_binary_new(fd, NULL, &binary);
	return 0;
}
