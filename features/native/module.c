#include "features/native/module.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/search.h"
#include "features/native/debug_file.h"

#define MAX_MODULES 8192
#define MAX_IDLE 128 /* kept for the next process that maps them */
#define MAX_BYTES ((size_t)256 << 20) /* of rules and symbols in all; past this, frames go without */
#define MAX_SPOTS 16384
#define MAX_RULES_BYTES 4096 /* at one address */

static void forget_spots(struct rbp_modules *modules)
{
	RBP_TABLE_EACH(struct rbp_spot, spot, &modules->spots)
		free(spot->rules);
	rbp_table_clear(&modules->spots);
}

static void unlist(struct rbp_modules *modules, size_t index)
{
	struct rbp_module **at = modules->list.items + index;

	memmove(at, at + 1, (--modules->list.count - index) * sizeof(void *));
}

/* Its spots stay until they are forgotten, but nothing asks for its serial again. */
static void remove_module(struct rbp_modules *modules, size_t index)
{
	struct rbp_module *module = modules->list.items[index];

	unlist(modules, index);
	modules->bytes -= module->bytes;
	dwarf_cfi_end(module->cfi);
	rbp_elf_free(&module->elf);
	rbp_symtab_free(&module->symtab);
	RBP_VEC_FREE(&module->functions);
	RBP_VEC_FREE(&module->interpreter);
	free(module->build_id);
	free(module);
}

void rbp_modules_free(struct rbp_modules *modules)
{
	forget_spots(modules);
	while (modules->list.count)
		remove_module(modules, modules->list.count - 1);
	RBP_VEC_FREE(&modules->list);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_dev == b->st_dev && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Without `debug_file`, any module of the file will do. */
static bool suits(const struct rbp_module *module, const struct rbp_elf_file_id *debug_file)
{
	return !debug_file || !module->loaded || memcmp(&module->debug_file, debug_file, sizeof(*debug_file)) == 0;
}

static struct rbp_module *open_module(struct rbp_modules *modules, int fd, const struct rbp_elf_file_id *debug_file)
{
	RBP_CLEANUP(rbp_close) int file = fd;
	struct rbp_module *module = NULL;
	struct stat status;

	if (fstat(file, &status))
		return NULL;
	for (size_t i = 0; i < modules->list.count && !module; i++) {
		if (is_same_file(&modules->list.items[i]->status, &status) &&
		    suits(modules->list.items[i], debug_file)) {
			module = modules->list.items[i];
			unlist(modules, i);
		}
	}
	if (!module && modules->list.count >= MAX_MODULES)
		return NULL;
	if (!module) {
		module = rbp_alloc(1, sizeof(*module));
		*module = (struct rbp_module){ .serial = ++modules->serials, .status = status };
		if (!rbp_elf_new(rbp_take_fd(&file), &module->elf) && module->elf->machine != RBP_ELF_MACHINE)
			rbp_elf_free(&module->elf);
	}
	RBP_VEC_PUSH(&modules->list, module);
	module->users++;
	return module;
}

struct rbp_module *rbp_module_open(struct rbp_modules *modules, int fd)
{
	return open_module(modules, fd, NULL);
}

/* Every 64-bit process has the same one, so rbperf's own serves. */
struct rbp_module *rbp_module_open_vdso(struct rbp_modules *modules)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!modules->vdso && header) {
		ssize_t size = (ssize_t)(header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
		int fd = memfd_create("vdso", MFD_CLOEXEC);

		if (fd >= 0 && write(fd, header, size) == size)
			modules->vdso = rbp_module_open(modules, fd);
		else
			rbp_close(&fd);
	}
	if (modules->vdso)
		modules->vdso->users++;
	return modules->vdso;
}

void rbp_module_release(struct rbp_modules *modules, struct rbp_module *module)
{
	if (!module || --module->users)
		return;
	for (size_t i = modules->list.count, idle = 0; i--;)
		if (!modules->list.items[i]->users && (++idle > MAX_IDLE || modules->bytes > MAX_BYTES / 2))
			remove_module(modules, i);
}

static void read_symbols(struct rbp_module *module, const struct rbp_elf *debug, size_t max_bytes)
{
	if (!rbp_symtab_read(&module->symtab, debug ?: module->elf, false, max_bytes))
		rbp_symtab_read(&module->symtab, module->elf, true, max_bytes);
}

/* libdw reads .eh_frame and its index whole; without that section, the file and then the rest of it. */
static size_t rules_bytes(const struct rbp_module *module)
{
	uint64_t bytes = rbp_elf_sections_bytes(module->elf, ".eh_frame");

	return bytes ? bytes + rbp_elf_sections_bytes(module->elf, ".eh_frame_hdr")
		     : 2 * (uint64_t)module->status.st_size;
}

static void load(struct rbp_modules *modules, struct rbp_module *module, const struct rbp_elf *debug)
{
	size_t room = rbp_excess(MAX_BYTES, modules->bytes);

	module->loaded = true;
	module->debug_file = rbp_elf_file_id(debug);
	module->build_id = rbp_elf_build_id(module->elf);
	size_t rules = rules_bytes(module) <= room ? rules_bytes(module) : 0;

	read_symbols(module, debug, room - rules);
	rbp_elf_trim(module->elf);
	if (rules) {
		module->cfi = dwarf_getcfi_elf(module->elf->handle);
		rbp_elf_functions(module->elf, &module->functions);
	}
	module->bytes = rules + module->symtab.bytes + module->functions.capacity * sizeof(uint64_t);
	modules->bytes += module->bytes;
}

bool rbp_module_load(struct rbp_modules *modules, struct rbp_module **module, int root, const char *path)
{
	const struct rbp_elf *elf = (*module)->elf;
	RBP_CLEANUP(rbp_elf_free)
	struct rbp_elf *debug = rbp_elf_sections_bytes(elf, ".symtab") ? NULL : rbp_debug_file_open(elf, root, path);
	const struct rbp_elf_file_id file_id = rbp_elf_file_id(debug);
	struct rbp_module *first = *module;

	if (!suits(first, &file_id))
		*module = open_module(modules, fcntl(elf->fd, F_DUPFD_CLOEXEC, 0), &file_id);
	bool usable = *module && (*module)->elf;

	if (usable && !(*module)->loaded)
		load(modules, *module, debug);
	if (*module != first)
		rbp_module_release(modules, first);
	return usable;
}

uint64_t rbp_module_function(const struct rbp_module *module, uint64_t address)
{
	const uint64_t *start = RBP_LAST_AT_OR_BELOW(&module->functions, address);

	return start ? *start : 0;
}

/* Lets this process grow by no more than so much. Returns the limit to put back. */
static struct rlimit limit_growth(uint64_t bytes)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes sizes = { 0 };
	struct rlimit before = { RLIM_INFINITY, RLIM_INFINITY };
	struct rbp_error ignored;
	unsigned long pages;

	getrlimit(RLIMIT_DATA, &before);
	if (!rbp_file_read("/proc/self/statm", 256, &sizes, &ignored) &&
	    sscanf(sizes.data, "%*s %*s %*s %*s %*s %lu", &pages) == 1)
		setrlimit(RLIMIT_DATA,
			  &(struct rlimit){ RBP_MIN(pages * getpagesize() + bytes, before.rlim_cur), before.rlim_max });
	return before;
}

/* A rule for register number 100,000,000 makes libdw build a table of that size, and each saved state another. */
static Dwarf_Frame *read_rules(struct rbp_module *module, uint64_t address)
{
	Dwarf_Frame *rules = NULL;

	if (!module->cfi)
		return NULL;
	struct rlimit before = limit_growth(MAX_BYTES);

	errno = 0;
	bool exhausted = dwarf_cfi_addrframe(module->cfi, address, &rules) && errno == ENOMEM;

	setrlimit(RLIMIT_DATA, &before);
	if (exhausted || malloc_usable_size(rules) > MAX_RULES_BYTES) {
		rbp_free(&rules);
		module->distrusted = true;
	}
	return rules;
}

struct rbp_spot *rbp_module_spot(struct rbp_modules *modules, struct rbp_module *module, uint64_t address)
{
	struct rbp_spot_key key = { module->serial, address };
	uint64_t offset;
	bool added;

	if (!modules->spots.key_size)
		modules->spots = RBP_TABLE(struct rbp_spot, key);
	if (modules->spots.count >= MAX_SPOTS)
		forget_spots(modules);
	struct rbp_spot *spot = rbp_table_get(&modules->spots, &key, &added);
	if (!added)
		return spot;

	spot->rules = module->distrusted ? NULL : read_rules(module, address);
	uint64_t start = spot->rules ? rbp_module_function(module, address) : 0;
	spot->symbol = rbp_symtab_find(&module->symtab, address, start);
	spot->function = spot->symbol ? spot->symbol->address : start ? start : address;
	rbp_elf_read(module->elf, address + 1 - sizeof(spot->before), spot->before, sizeof(spot->before));
	/* The block can begin before its segment and end after the file, as its page does. */
	if (rbp_elf_file_offset(module->elf, address, &offset) &&
	    pread(module->elf->fd, spot->block, sizeof(spot->block), (off_t)rbp_code_block(offset)) < 0)
		module->distrusted = true;
	return spot;
}
