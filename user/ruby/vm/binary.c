#include "ruby/vm/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proc/debug_store.h"
#include "ruby/layout/dwarf.h"
#include "ruby/layout/file.h"
#include "ruby/layout/releases.h"

#define MAX_FOREIGN 65536

/* Either may be NULL. Without the first, the supplement is that of the binary's own DWARF. */
struct debug_files {
	const struct rbp_elf *debug, *supplement;
};

static bool read_constant(const struct rbp_elf *elf, const char *symbol, char text[16])
{
	uint64_t address = rbp_elf_symbol(elf, symbol);

	return address && rbp_elf_read(elf, address, text, 16) && memchr(text, 0, 16);
}

static void choose_layout(struct rbp_binary *binary, struct debug_files files, const struct rbp_layout *given)
{
	struct rbp_version_text version = rbp_version_text(binary->version);
	char *source = binary->layout_source;
	const size_t room = sizeof(binary->layout_source);
	const char *missing;

	if (rbp_releases_is_too_old(binary->version)) {
		RBP_CLEANUP(rbp_free)
		char *fix = rbp_format("upgrade Ruby to %s or later",
				       rbp_version_minor_text(rbp_ruby_releases[0].version).text);

		rbp_error_set(&binary->layout_error, fix, "Ruby %s is too old", version.text);
		return;
	}
	/* One recording can meet several Rubies. A layout for an unknown one is worth a try: it will be checked. */
	uint32_t entry = rbp_layout_builtin(binary->version, &binary->layout);
	if (binary->elf->machine != RBP_ELF_MACHINE)
		entry = 0;
	if (given && (!entry || rbp_version_same_minor(given->ruby, binary->version))) {
		binary->layout = *given;
		binary->layout_is_given = true;
		snprintf(source, room, "the --layout file");
		return;
	}
	if (given)
		rbp_warn(NULL, "the --layout file is for Ruby %s, and is not used for Ruby %s",
			 rbp_version_text(given->ruby).text, version.text);

	size_t described =
		rbp_layout_from_dwarf(files.debug ?: binary->elf, files.supplement, &binary->layout, &missing);

	binary->wants_debug_files = !described;
	snprintf(source, room, files.debug ? "its debug file" : "its DWARF");
	if (!missing)
		return;
	if (entry)
		snprintf(source, room, "%sthe built-in table's entry for %s", described ? "partial DWARF and " : "",
			 rbp_version_text(entry).text);
	else
		rbp_error_set(
			&binary->layout_error,
			"upgrade rbperf, or install this Ruby's debug symbols, or run `rbperf layout` on a build that "
			"has them and pass the result with --layout",
			"unknown layout: Ruby %s%s is not in the built-in table, and has no debug information for %s",
			version.text, binary->elf->machine == RBP_ELF_MACHINE ? "" : " for another processor",
			described ? missing : "its VM");
}

static int read_binary(int fd, struct debug_files files, const struct rbp_layout *given, struct rbp_binary **out)
{
	RBP_CLEANUP(rbp_binary_free) struct rbp_binary *binary = rbp_alloc(1, sizeof(*binary));
	char engine[16], version[16];

	if (rbp_elf_new(fd, &binary->elf) || !read_constant(binary->elf, "ruby_engine", engine) ||
	    strcmp(engine, "ruby") != 0 || !read_constant(binary->elf, "ruby_version", version))
		return -ENOEXEC;
	binary->version = rbp_version_parse(version);
	if (!binary->version)
		return -ENOEXEC;
	binary->gc_count = rbp_elf_symbol(binary->elf, "rb_gc_count");
	binary->during_gc = rbp_elf_symbol(binary->elf, "rb_during_gc");
	binary->object_class = rbp_elf_symbol(binary->elf, "rb_cObject");
	binary->late_class = rbp_elf_symbol(binary->elf, "rb_cComplex");
	choose_layout(binary, files, given);
	rbp_elf_trim(binary->elf);
	*out = RBP_TAKE(binary);
	return 0;
}

int rbp_binary_new(int fd, const struct rbp_layout *given, struct rbp_binary **out)
{
	return read_binary(fd, (struct debug_files){ 0 }, given, out);
}

void rbp_binary_free(struct rbp_binary **binary)
{
	if (!*binary)
		return;
	rbp_elf_free(&(*binary)->elf);
	free((*binary)->instructions.names);
	free((*binary)->instructions.handlers);
	rbp_table_clear(&(*binary)->next_stores);
	rbp_table_clear(&(*binary)->searches);
	RBP_VEC_EACH(sites, &(*binary)->results)
		free(*sites);
	RBP_VEC_FREE(&(*binary)->results);
	rbp_free(binary);
}

void rbp_binaries_free(struct rbp_binaries *binaries)
{
	RBP_VEC_EACH(binary, &binaries->list)
		rbp_binary_free(binary);
	RBP_VEC_FREE(&binaries->list);
	rbp_pool_clear(&binaries->foreign);
}

/* Each minor version has changed how something is read, so debug symbols are not enough. The user can insist. */
static void refuse_if_newer(struct rbp_binary *binary, bool standing)
{
	struct rbp_version_text version = rbp_version_text(binary->version);
	struct rbp_layout ignored;

	if (rbp_releases_is_too_old(binary->version) || rbp_layout_builtin(binary->version, &ignored))
		return;
	binary->wants_debug_files = false;
	if (binary->layout_is_given && (!standing || rbp_version_same_minor(binary->layout.ruby, binary->version)))
		rbp_warn("upgrade rbperf",
			 "this rbperf does not know Ruby %s, and may misread it with the given layout", version.text);
	else
		rbp_error_set(
			&binary->layout_error,
			"upgrade rbperf; to insist, at the risk of wrong profiles, run `rbperf layout` on a build with "
			"debug symbols and pass the result with --layout (for the agent, layout = FILE)",
			"Ruby %s is a newer minor version than this rbperf knows, or a preview", version.text);
}

/* An open file keeps its inode number from being used again, so that and its device name it for good. */
static struct rbp_binary *find_known(const struct rbp_binaries *binaries, uint64_t device, uint64_t inode,
				     const struct rbp_elf_file_id debug_files[2])
{
	RBP_VEC_EACH(known, &binaries->list)
		if ((*known)->device == device && (*known)->inode == inode &&
		    memcmp((*known)->debug_files, debug_files, sizeof((*known)->debug_files)) == 0)
			return *known;
	return NULL;
}

static int binary_of(struct rbp_binaries *binaries, const struct rbp_process *process,
		     const struct rbp_mapping *mapping, struct rbp_binary **out)
{
	*out = find_known(binaries, mapping->device, mapping->inode, (struct rbp_elf_file_id[2]){ 0 });
	if (*out)
		return 0;
	int fd = rbp_mapping_open(process, mapping);
	if (fd < 0)
		return fd;

	/* A file that is not kept open needs more to tell it from the next with its inode. */
	struct stat status = { 0 };
	uint32_t ignored;
	fstat(fd, &status);
	const int64_t identity[] = { status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec };
	if (rbp_pool_find(&binaries->foreign, identity, sizeof(identity), &ignored)) {
		close(fd);
		return -ENOEXEC;
	}
	int ret = rbp_binary_new(fd, binaries->given, out);
	if (ret && binaries->foreign.entries.count < MAX_FOREIGN)
		rbp_pool_add(&binaries->foreign, identity, sizeof(identity));
	if (ret)
		return ret;
	refuse_if_newer(*out, binaries->is_standing);
	(*out)->device = mapping->device;
	(*out)->inode = mapping->inode;
	RBP_VEC_PUSH(&binaries->list, *out);
	return 0;
}

int rbp_binaries_find(struct rbp_binaries *binaries, const struct rbp_process *process, const struct rbp_maps *maps,
		      struct rbp_binary **binary, uint64_t *bias, struct rbp_error *err)
{
	char program[PATH_MAX + 16] = "";

	if (!rbp_process_program(process, program, sizeof(program)))
		return -ENOEXEC;
	/* Any libruby first, then the program itself. */
	for (int pass = 0; pass < 2; pass++) {
		RBP_VEC_EACH(mapping, &maps->list) {
			bool candidate = pass ? rbp_starts_with(program, mapping->path)
					      : strstr(mapping->path, "/libruby") != NULL;
			int ret =
				candidate && mapping->inode ? binary_of(binaries, process, mapping, binary) : -ENOEXEC;

			if (!ret && rbp_elf_bias((*binary)->elf, mapping->start, mapping->offset, bias))
				return 0;
			if (ret == -EPERM || ret == -EACCES)
				return rbp_fail(err, ret, "rerun with sudo, or add CAP_CHECKPOINT_RESTORE",
						"cannot open %s, which PID %d runs", mapping->path, process->pid);
		}
	}
	return -ENOEXEC;
}

struct rbp_binary *rbp_binaries_describe(struct rbp_binaries *binaries, struct rbp_binary *plain,
					 const struct rbp_process *process)
{
	if (!plain->wants_debug_files)
		return plain;
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *debug = rbp_debug_store_open(process, plain->elf);
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *supplement = rbp_debug_supplement_open(process, debug ?: plain->elf);
	const struct rbp_elf_file_id file_ids[] = { rbp_elf_file_id(debug), rbp_elf_file_id(supplement) };
	struct rbp_binary *binary =
		debug || supplement ? find_known(binaries, plain->device, plain->inode, file_ids) : plain;

	if (binary)
		return binary;
	if (read_binary(fcntl(plain->elf->fd, F_DUPFD_CLOEXEC, 0),
			(struct debug_files){ .debug = debug, .supplement = supplement }, NULL, &binary))
		return plain;
	binary->device = plain->device;
	binary->inode = plain->inode;
	memcpy(binary->debug_files, file_ids, sizeof(file_ids));
	RBP_VEC_PUSH(&binaries->list, binary);
	return binary;
}
