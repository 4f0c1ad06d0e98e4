/*
 * Taps on ELF files. Searching one reads megabytes, so a capture has what each search found, and of the file only its
 * headers and the few bytes that are read directly. A replay needs no Ruby, and does not run those searches.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "features/memory/vm/bytecode.h"
#include "features/memory/vm/glibc.h"
#include "features/memory/vm/mallocs.h"
#include "features/memory/vm/refills.h"
#include "ruby/layout/dwarf.h"
#include "ruby/layout/file.h"
#include "ruby/vm/sites.h"
#include "tap.h"

#define HEADER_BYTES 2048

/* In a replay, `fd` is a file in memory with only the headers. */
struct binary {
	char *name;
	int fd;
};

static RBP_VEC(struct binary) binaries;

void forget_files(void)
{
	RBP_VEC_EACH(binary, &binaries) {
		free(binary->name);
		close(binary->fd);
	}
	RBP_VEC_FREE(&binaries);
}

static const char *name_of(const struct rbp_elf *elf)
{
	struct stat wanted, status;

	RBP_VEC_EACH(binary, &binaries)
		if (!fstat(elf->fd, &wanted) && !fstat(binary->fd, &status) && status.st_dev == wanted.st_dev &&
		    status.st_ino == wanted.st_ino)
			return binary->name;
	return "that no process maps";
}

/* `real` is the file while saving. Returns the descriptor that is kept for it. */
static int keep_binary(const struct rbp_mapping *mapping, int real)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_format("%s (inode %" PRIu64 ")", mapping->path, mapping->inode);
	char headers[HEADER_BYTES] = { 0 };
	int fd = mode == MODE_REPLAY ? -1 : real;

	RBP_VEC_EACH(binary, &binaries)
		if (strcmp(binary->name, name) == 0)
			return binary->fd;
	LIVE((void)!pread(fd, headers, sizeof(headers), 0));
	EXCHANGE(headers, IN_FILE "%s, the headers", name);
	fd = mode == MODE_REPLAY ? memfd_create("binary", MFD_CLOEXEC) : fcntl(real, F_DUPFD_CLOEXEC, 0);
	if (mode == MODE_REPLAY && write(fd, headers, sizeof(headers)) != sizeof(headers))
		note_miss("needs a file in memory for %s: %m", name);
	RBP_VEC_PUSH(&binaries, { RBP_TAKE(name), fd });
	return fd;
}

TAP(int, rbp_mapping_open, const struct rbp_process *process, const struct rbp_mapping *mapping)
{
	int fd = -1;
	int ret = ASK((fd = __real_rbp_mapping_open(process, mapping), RBP_MIN(fd, 0)),
		      "the result of opening %s in PID %d", mapping->path, process->pid);

	if (ret || mode == MODE_OFF)
		return ret ? ret : fd;
	int kept = keep_binary(mapping, fd);

	return mode == MODE_SAVE ? fd : fcntl(kept, F_DUPFD_CLOEXEC, 0);
}

TAP(bool, rbp_elf_read, const struct rbp_elf *elf, uint64_t address, void *to, size_t size)
{
	if (mode == MODE_OFF)
		return __real_rbp_elf_read(elf, address, to, size);
	struct rbp_bytes live = { to, 0 };

	LIVE(live.size = __real_rbp_elf_read(elf, address, to, size) ? size : 0);
	struct rbp_bytes answer =
		exchange_bytes(live, IN_FILE "%s, %zu bytes at %" PRIx64, name_of(elf), size, address);

	return answer.data && answer.size == size && memcpy(to, answer.data, size);
}

/* Separate debug files are not saved, so the recording does without them too. */
TAP(struct rbp_binary *, rbp_binaries_describe, struct rbp_binaries *known, struct rbp_binary *plain,
    const struct rbp_process *process)
{
	return mode == MODE_OFF ? __real_rbp_binaries_describe(known, plain, process) : plain;
}

TAP(size_t, rbp_layout_from_dwarf, const struct rbp_elf *elf, const struct rbp_elf *supplement,
    struct rbp_layout *layout, const char **missing)
{
	size_t described = ASK(__real_rbp_layout_from_dwarf(elf, supplement, layout, missing),
			       IN_FILE "%s, how many fields the DWARF describes", name_of(elf));

	if (mode == MODE_REPLAY)
		*missing = "a field";
	if (!ASK(*missing != NULL, IN_FILE "%s, whether the DWARF lacks a field", name_of(elf)))
		*missing = NULL;
	for (const struct rbp_layout_field *field = rbp_layout_fields; described && field->key; field++)
		EXCHANGE(*rbp_layout_value(layout, field), IN_FILE "%s, the field %s", name_of(elf), field->key);
	return described;
}

/* The result lasts as long as the tape, and so as the engine. */
static const struct rbp_sites *sites_of(const struct rbp_ruby *ruby, __typeof__(rbp_sites_gc) *search, const char *of)
{
	static const struct rbp_sites none;
	const struct rbp_sites *sites = &none;

	LIVE(sites = search(ruby));
	struct rbp_bytes answer = exchange_bytes((struct rbp_bytes){ (char *)sites, sizeof(*sites) },
						 IN_FILE "%s, the sites of %s for PID %d, in %zu bytes",
						 name_of(ruby->binary->elf), of, ruby->process.pid, sizeof(*sites));

	return answer.size == sizeof(*sites) ? (const void *)answer.data : &none;
}

TAP(const struct rbp_sites *, rbp_sites_gc, const struct rbp_ruby *ruby)
{
	const struct rbp_sites *sites = sites_of(ruby, __real_rbp_sites_gc, "collections");

	EXCHANGE(ruby->binary->gc_sites.usdt, IN_FILE "%s, whether there is USDT", name_of(ruby->binary->elf));
	return sites;
}

TAP(const struct rbp_sites *, rbp_sites_handoff, const struct rbp_ruby *ruby)
{
	return sites_of(ruby, __real_rbp_sites_handoff, "handoffs");
}

TAP(const struct rbp_sites *, rbp_sites_gc_sweep, const struct rbp_ruby *ruby)
{
	return sites_of(ruby, __real_rbp_sites_gc_sweep, "sweeps");
}

/* The first call makes the search. The second finds its result in the binary. */
TAP(int, rbp_refills_learn_sites, const struct rbp_ruby *ruby, struct rbp_allocator *allocator, struct rbp_error *err)
{
	LIVE(__real_rbp_refills_learn_sites(ruby, allocator, err));
	EXCHANGE(ruby->binary->refill_sites, IN_FILE "%s, the sites of refills", name_of(ruby->binary->elf));
	return __real_rbp_refills_learn_sites(ruby, allocator, err);
}

TAP(bool, rbp_glibc_find_sites, const struct rbp_elf *elf, uint64_t entry, struct rbp_glibc_sites *sites)
{
	bool found = ASK(__real_rbp_glibc_find_sites(elf, entry, sites),
			 IN_FILE "%s, whether glibc's malloc is at %" PRIx64, name_of(elf), entry);

	EXCHANGE(*sites, IN_FILE "%s, the sites in malloc", name_of(elf));
	return found;
}

/* `table` is empty in a replay, and gets its shape too. */
static void exchange_table(struct rbp_table *table, const char *name, int pid)
{
	EXCHANGE(table->key_size, "the size of a key of %s", name);
	EXCHANGE(table->entry_size, "the size of an entry of %s", name);
	size_t size = table->entry_size;
	struct rbp_bytes all =
		exchange_bytes((struct rbp_bytes){ table->entries, table->count * size }, "%s of PID %d", name, pid);

	for (size_t at = 0; mode == MODE_REPLAY && table->key_size && table->key_size <= size && at + size <= all.size;
	     at += size)
		memcpy(rbp_table_get(table, all.data + at, NULL), all.data + at, size);
}

TAP(struct rbp_bytecode, rbp_bytecode_learn, const struct rbp_ruby *ruby)
{
	struct rbp_bytecode instructions = { 0 };

	LIVE(instructions = __real_rbp_bytecode_learn(ruby));
	EXCHANGE(instructions.is_needed, "whether the instructions of PID %d are needed", ruby->process.pid);
	exchange_table(&instructions.handlers, "the instructions' handlers", ruby->process.pid);
	exchange_table(&instructions.recent, "the recent instructions", ruby->process.pid);
	return instructions;
}

/* clang-format off */
TAP_QUESTION(uint64_t, rbp_elf_symbol, (const struct rbp_elf *elf, const char *name), (elf, name),
	     IN_FILE "%s, the symbol %s", name_of(elf), name)
TAP_QUESTION(struct rbp_mallocs, rbp_mallocs_find, (const struct rbp_ruby *ruby), (ruby),
	     IN_FILE "%s, the calls of malloc", name_of(ruby->binary->elf))
/* clang-format on */
