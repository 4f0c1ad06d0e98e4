/* Places in glibc's malloc that only larger requests reach, so that a probe there costs the small ones nothing. */
#pragma once
#include "features/memory/abi/buffers.h"
#include "proc/elf_file.h"

/* Addresses are link-time ones. */
struct rbp_glibc_sites {
	uint64_t medium, large; /* every request of at least RBP_MEDIUM_BUFFER, or RBP_LARGE_BUFFER, passes once */
	uint8_t size_register; /* has the size of its chunk */
	struct rbp_malloc_frames frames;
};

/* `entry` is the file's malloc(). Returns false if that is not glibc's, or not compiled as expected. */
bool rbp_glibc_find_sites(const struct rbp_elf *elf, uint64_t entry, struct rbp_glibc_sites *sites);
