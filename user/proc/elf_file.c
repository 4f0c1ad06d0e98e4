#include "proc/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SEGMENTS 256
#define MAX_NOTES_BYTES ((uint64_t)4 << 20)
#define MAX_TABLE_BYTES ((uint64_t)32 << 20) /* of symbols or strings */
#define MAX_SECTION_BYTES ((uint64_t)128 << 20)
#define MAX_DEBUG_BYTES ((uint64_t)160 << 20)
#define MAX_FUNCTIONS 4000000
#define NT_STAPSDT 3

/* libelf makes room at once for as many headers as a file claims, and one form of the counts allows billions. */
static bool has_modest_counts(int fd)
{
	Elf64_Ehdr header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
	       header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_phnum <= MAX_SEGMENTS &&
	       (header.e_shnum || !header.e_shoff);
}

static bool read_segments(struct rbp_elf *elf)
{
	GElf_Ehdr header;
	GElf_Phdr program;

	if (!elf->handle || !gelf_getehdr(elf->handle, &header))
		return false;
	elf->machine = header.e_machine;
	for (int i = 0; i < header.e_phnum && gelf_getphdr(elf->handle, i, &program); i++) {
		struct rbp_segment segment = { .address = program.p_vaddr,
					       .offset = program.p_offset,
					       .file_size = program.p_filesz,
					       .memory_size = program.p_memsz,
					       .writable = program.p_flags & PF_W,
					       .executable = program.p_flags & PF_X };

		if (program.p_type == PT_LOAD)
			RBP_VEC_PUSH(&elf->segments, segment);
		if (program.p_type == PT_GNU_EH_FRAME)
			elf->unwind_index = segment;
		if (program.p_type == PT_TLS)
			elf->tls_bytes = program.p_memsz;
		if (program.p_type == PT_NOTE)
			elf->note_segments_bytes += RBP_MIN(program.p_filesz, UINT32_MAX);
	}
	return true;
}

int rbp_elf_new(int fd, struct rbp_elf **out)
{
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *elf = rbp_alloc(1, sizeof(*elf));

	elf_version(EV_CURRENT);
	elf->fd = fd;
	elf->handle = has_modest_counts(fd) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	if (!read_segments(elf))
		return -ENOEXEC;
	*out = RBP_TAKE(elf);
	return 0;
}

void rbp_elf_free(struct rbp_elf **elf)
{
	if (!*elf)
		return;
	elf_end((*elf)->handle);
	rbp_close(&(*elf)->fd);
	RBP_VEC_FREE(&(*elf)->segments);
	rbp_free(elf);
}

void rbp_elf_trim(struct rbp_elf *elf)
{
	elf_end(elf->handle);
	elf->handle = has_modest_counts(elf->fd) ? elf_begin(elf->fd, ELF_C_READ, NULL) : NULL;
}

struct rbp_elf_file_id rbp_elf_file_id(const struct rbp_elf *elf)
{
	struct stat status = { 0 };

	if (elf)
		fstat(elf->fd, &status);
	return (struct rbp_elf_file_id){ .device = (int64_t)status.st_dev,
					 .inode = (int64_t)status.st_ino,
					 .changed_s = status.st_ctim.tv_sec,
					 .changed_ns = status.st_ctim.tv_nsec };
}

/* Steps to the next section of a type, and gives its data. */
static Elf_Data *next_section(const struct rbp_elf *elf, Elf_Scn **section, uint32_t type, GElf_Shdr *header)
{
	while ((*section = elf_nextscn(elf->handle, *section))) {
		if (!gelf_getshdr(*section, header) || header->sh_type != type || header->sh_size > MAX_TABLE_BYTES)
			continue;
		Elf_Data *data = elf_getdata(*section, NULL);
		if (data)
			return data;
	}
	return NULL;
}

/* May be NULL. libelf loads the whole table for it, and would inflate one that is compressed. */
static const char *string_at(const struct rbp_elf *elf, size_t table, size_t offset)
{
	GElf_Shdr header;

	if (!gelf_getshdr(elf_getscn(elf->handle, table), &header) || header.sh_size > MAX_TABLE_BYTES ||
	    (header.sh_flags & SHF_COMPRESSED))
		return NULL;
	return elf_strptr(elf->handle, table, offset);
}

/* libelf keeps each note section that it has read, and they may overlap, so a small file can fill the memory. */
static bool has_modest_notes(const struct rbp_elf *elf)
{
	uint64_t total = elf->note_segments_bytes;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
			total += RBP_MIN(header.sh_size, UINT32_MAX);
	return total <= MAX_NOTES_BYTES;
}

/* Fills `header` too. May be NULL. */
static const char *section_name(const struct rbp_elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf->handle, &names) || !gelf_getshdr(section, header))
		return NULL;
	return string_at(elf, names, header->sh_name);
}

uint64_t rbp_elf_sections_bytes(const struct rbp_elf *elf, const char *name)
{
	uint64_t total = 0;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		const char *found = section_name(elf, section, &header);

		if (found && strcmp(found, name) == 0)
			total += RBP_MIN(header.sh_size, UINT32_MAX);
	}
	return total;
}

const Elf_Data *rbp_elf_section(const struct rbp_elf *elf, const char *name)
{
	GElf_Shdr header;
	GElf_Chdr compressed;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		const char *found = section_name(elf, section, &header);

		if (!found || strcmp(found, name) != 0 || header.sh_size > MAX_SECTION_BYTES)
			continue;
		if ((header.sh_flags & SHF_COMPRESSED) &&
		    (!gelf_getchdr(section, &compressed) || compressed.ch_size > MAX_SECTION_BYTES ||
		     elf_compress(section, 0, 0) < 0))
			return NULL;
		const Elf_Data *data = elf_getdata(section, NULL);
		return data && data->d_buf ? data : NULL;
	}
	return NULL;
}

bool rbp_elf_debug_data_is_modest(const struct rbp_elf *elf)
{
	uint64_t total = 0;
	GElf_Shdr header;
	GElf_Chdr compressed;

	for (Elf_Scn *section = NULL; total <= MAX_DEBUG_BYTES && (section = elf_nextscn(elf->handle, section));) {
		const char *name = section_name(elf, section, &header);

		/* The old way to compress has the true size elsewhere. */
		if (!name || rbp_starts_with(name, ".zdebug"))
			return false;
		if (header.sh_type == SHT_NOBITS)
			continue;
		total += RBP_MIN(header.sh_size, MAX_DEBUG_BYTES + 1);
		if ((header.sh_flags & SHF_COMPRESSED) && total <= MAX_DEBUG_BYTES &&
		    gelf_getchdr(section, &compressed))
			total += RBP_MIN(compressed.ch_size, MAX_DEBUG_BYTES + 1);
	}
	return total <= MAX_DEBUG_BYTES;
}

static uint64_t symbol_in(const struct rbp_elf *elf, uint32_t type, const char *name)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data = next_section(elf, &section, type, &header);

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *found = symbol.st_shndx ? string_at(elf, header.sh_link, symbol.st_name) : NULL;

		if (found && strcmp(found, name) == 0)
			return symbol.st_value;
	}
	return 0;
}

uint64_t rbp_elf_symbol(const struct rbp_elf *elf, const char *name)
{
	uint64_t address = symbol_in(elf, SHT_DYNSYM, name);

	return address ? address : symbol_in(elf, SHT_SYMTAB, name);
}

bool rbp_elf_file_offset(const struct rbp_elf *elf, uint64_t address, uint64_t *offset)
{
	RBP_VEC_EACH(segment, &elf->segments) {
		if (address - segment->address < segment->file_size) {
			*offset = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

bool rbp_elf_read(const struct rbp_elf *elf, uint64_t address, void *to, size_t size)
{
	uint64_t offset;

	return rbp_elf_file_offset(elf, address, &offset) && pread(elf->fd, to, size, (off_t)offset) == (ssize_t)size;
}

bool rbp_elf_bias(const struct rbp_elf *elf, uint64_t mapped_at, uint64_t mapped_offset, uint64_t *bias)
{
	uint64_t page_mask = sysconf(_SC_PAGESIZE) - 1;

	RBP_VEC_EACH(segment, &elf->segments) {
		if (segment->executable && mapped_offset >= (segment->offset & ~page_mask) &&
		    mapped_offset < segment->offset + segment->file_size) {
			*bias = mapped_at - mapped_offset + segment->offset - segment->address;
			return true;
		}
	}
	return false;
}

char *rbp_build_id_text(const void *bytes, size_t size)
{
	if (size < 2 || size > 64)
		return NULL;
	char *hex = rbp_alloc(2 * size + 1, 1);
	for (size_t i = 0; i < size; i++)
		sprintf(hex + 2 * i, "%02x", ((const unsigned char *)bytes)[i]);
	return hex;
}

char *rbp_elf_build_id(const struct rbp_elf *elf)
{
	const void *bytes;
	ssize_t size = has_modest_notes(elf) ? dwelf_elf_gnu_build_id(elf->handle, &bytes) : 0;

	return size > 0 ? rbp_build_id_text(bytes, size) : NULL;
}

char *rbp_elf_needed(const struct rbp_elf *elf, const char *prefix)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Dyn entry;
	Elf_Data *data = next_section(elf, &section, SHT_DYNAMIC, &header);

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
		const char *name = entry.d_tag == DT_NEEDED ? string_at(elf, header.sh_link, entry.d_un.d_val) : NULL;

		if (name && rbp_starts_with(name, prefix))
			return rbp_format("%s", name);
	}
	return NULL;
}

void rbp_elf_functions(const struct rbp_elf *elf, rbp_addresses *starts)
{
	/* What all linkers write: version 1, a 4-byte pointer, a 4-byte count, and pairs of 4-byte offsets. */
	static const uint8_t usual[] = { 1, 0x1b, 0x03, 0x3b };
	uint64_t base = elf->unwind_index.address;
	struct {
		uint8_t encodings[4];
		uint32_t frames, count;
	} header;

	if (!base || !rbp_elf_read(elf, base, &header, sizeof(header)) ||
	    memcmp(header.encodings, usual, sizeof(usual)) != 0 || header.count > MAX_FUNCTIONS)
		return;
	RBP_CLEANUP(rbp_free) int32_t *table = rbp_alloc(header.count, 2 * sizeof(*table));
	if (!rbp_elf_read(elf, base + sizeof(header), table, header.count * 2 * sizeof(*table)))
		return;
	for (size_t i = 0; i < header.count; i++)
		if (!i || base + table[2 * i] > starts->items[starts->count - 1])
			RBP_VEC_PUSH(starts, base + table[2 * i]);
}

void rbp_elf_usdt(const struct rbp_elf *elf, const char *provider, const char *name, rbp_addresses *sites,
		  uint64_t *semaphore)
{
	/* A note holds the site, a base address and the semaphore, then the provider and the name, each with a NUL. */
	uint64_t addresses[3];
	char wanted[128];
	size_t length = snprintf(wanted, sizeof(wanted), "%s%c%s", provider, 0, name) + 1;
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Nhdr note;

	if (!has_modest_notes(elf))
		return;
	for (Elf_Data *data; (data = next_section(elf, &section, SHT_NOTE, &header));) {
		for (size_t at = 0, name_at, body_at; (at = gelf_getnote(data, at, &note, &name_at, &body_at));) {
			const char *body = (const char *)data->d_buf + body_at;

			if (note.n_type != NT_STAPSDT || note.n_descsz < sizeof(addresses) + length ||
			    memcmp(body + sizeof(addresses), wanted, length) != 0)
				continue;
			memcpy(addresses, body, sizeof(addresses));
			RBP_VEC_PUSH(sites, addresses[0]);
			*semaphore = addresses[2];
		}
	}
}
