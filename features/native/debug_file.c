#include "features/native/debug_file.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "proc/root.h"

#define MAX_CHECKSUM_BYTES ((off_t)256 << 20)

struct wanted {
	int root;
	const char *build_id; /* or NULL, and then the checksum decides */
	uint32_t checksum;
};

static bool has_checksum(int fd, uint32_t checksum)
{
	unsigned char block[65536];
	uLong sum = 0;
	ssize_t got = -1;

	for (off_t at = 0; at < MAX_CHECKSUM_BYTES && (got = pread(fd, block, sizeof(block), at)) > 0; at += got)
		sum = crc32(sum, block, got);
	return !got && sum == checksum;
}

/* Frees `path`. */
static struct rbp_elf *try_path(const struct wanted *wanted, char *path)
{
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *debug = NULL;
	int fd = rbp_open_in_root(wanted->root, path);

	free(path);
	if (fd < 0 || rbp_elf_new(fd, &debug) || !rbp_elf_sections_bytes(debug, ".symtab"))
		return NULL;
	RBP_CLEANUP(rbp_free) char *id = rbp_elf_build_id(debug);
	bool same = wanted->build_id ? id && strcmp(id, wanted->build_id) == 0 : has_checksum(fd, wanted->checksum);

	return same ? RBP_TAKE(debug) : NULL;
}

/* The section holds a file name, and in its last four bytes a CRC-32. The places are GDB's. */
static struct rbp_elf *follow_link(const struct rbp_elf *elf, struct wanted *wanted, const char *path)
{
	static const char *const places[] = { "%.*s/%s", "%.*s/.debug/%s", "/usr/lib/debug%.*s/%s" };
	const Elf_Data *link = rbp_elf_section(elf, ".gnu_debuglink");
	const char *slash = strrchr(path, '/');
	struct rbp_elf *debug = NULL;

	if (!link || !slash || link->d_size < 8 || !memchr(link->d_buf, 0, RBP_MIN(link->d_size - 4, NAME_MAX)) ||
	    strchr(link->d_buf, '/'))
		return NULL;
	memcpy(&wanted->checksum, (const char *)link->d_buf + link->d_size - 4, 4);
	for (size_t i = 0; i < ARRAY_SIZE(places) && !debug; i++)
		debug = try_path(wanted, rbp_format(places[i], (int)(slash - path), path, (const char *)link->d_buf));
	return debug;
}

struct rbp_elf *rbp_debug_file_open(const struct rbp_elf *elf, int root, const char *path)
{
	RBP_CLEANUP(rbp_free) char *id = rbp_elf_build_id(elf);
	struct wanted wanted = { .root = root, .build_id = id };
	struct rbp_elf *debug =
		id ? try_path(&wanted, rbp_format("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2)) : NULL;

	return debug ? debug : follow_link(elf, &wanted, path);
}
