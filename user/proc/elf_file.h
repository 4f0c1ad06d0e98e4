/* One 64-bit ELF file, through libelf. It is read, never mapped: a file cut short must not end rbperf. */
#pragma once
#include <libelf.h>

#include "abi/machine.h"
#include "base/file.h"
#include "base/vec.h"

#define RBP_ELF_MACHINE (RBP_ARM64 ? EM_AARCH64 : EM_X86_64)

struct rbp_segment {
	uint64_t address, offset, file_size, memory_size;
	bool writable, executable;
};

struct rbp_elf {
	int fd;
	Elf *handle;
	uint16_t machine;
	RBP_VEC(struct rbp_segment) segments;
	struct rbp_segment unwind_index; /* PT_GNU_EH_FRAME */
	uint64_t note_segments_bytes, tls_bytes;
};

/* Takes over fd, also on failure. Returns 0 or -ENOEXEC. Addresses below are link-time ones. */
int rbp_elf_new(int fd, struct rbp_elf **out);
void rbp_elf_free(struct rbp_elf **elf);
/* Frees the sections that libelf has read so far. */
void rbp_elf_trim(struct rbp_elf *elf);

/* Tells a file from any other, and from what it was before a change. All zeros for NULL. */
struct rbp_elf_file_id {
	int64_t device, inode, changed_s, changed_ns;
};

struct rbp_elf_file_id rbp_elf_file_id(const struct rbp_elf *elf);

/* The section's bytes, decompressed; or NULL. */
const Elf_Data *rbp_elf_section(const struct rbp_elf *elf, const char *name);
/* The size, as stored, of the sections of this name. */
uint64_t rbp_elf_sections_bytes(const struct rbp_elf *elf, const char *name);
/* libdw loads and decompresses whole sections. Would they all fit in a sane amount of memory? */
bool rbp_elf_debug_data_is_modest(const struct rbp_elf *elf);
/* A defined symbol's address, or 0. */
uint64_t rbp_elf_symbol(const struct rbp_elf *elf, const char *name);
bool rbp_elf_read(const struct rbp_elf *elf, uint64_t address, void *to, size_t size);
bool rbp_elf_file_offset(const struct rbp_elf *elf, uint64_t address, uint64_t *offset);
/* What to add to an address to get the process's, given where its code at this file offset is mapped. */
bool rbp_elf_bias(const struct rbp_elf *elf, uint64_t mapped_at, uint64_t mapped_offset, uint64_t *bias);

/* Each gives it in hex, or NULL. The caller frees it. */
char *rbp_build_id_text(const void *bytes, size_t size);
char *rbp_elf_build_id(const struct rbp_elf *elf);
/* The name in the first DT_NEEDED entry with this prefix, or NULL. The caller frees it. */
char *rbp_elf_needed(const struct rbp_elf *elf, const char *prefix);

typedef RBP_VEC(uint64_t) rbp_addresses;

/* The start of each function that has unwind data, in order. Stripping keeps these. */
void rbp_elf_functions(const struct rbp_elf *elf, rbp_addresses *starts);
/* The sites of a USDT probe, and its semaphore (0 if it has none). */
void rbp_elf_usdt(const struct rbp_elf *elf, const char *provider, const char *name, rbp_addresses *sites,
		  uint64_t *semaphore);
