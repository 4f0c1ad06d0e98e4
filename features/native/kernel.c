#include "features/native/kernel.h"

#include <elf.h>
#include <string.h>

#include "base/search.h"
#include "base/table.h"

#define MAX_MODULE_FUNCTION_BYTES 65536
#define MAX_NOTES_BYTES 65536

/* Where to note the address of a symbol that the linker puts at an end of a section; or NULL. */
static uint64_t *bound_named(struct rbp_kernel *kernel, const char *name)
{
	if (strcmp(name, "_stext") == 0)
		return &kernel->text;
	if (strcmp(name, "_etext") == 0)
		return &kernel->text_end;
	if (strcmp(name, "__sched_text_start") == 0)
		return &kernel->scheduler;
	return strcmp(name, "__sched_text_end") == 0 ? &kernel->scheduler_end : NULL;
}

/* Such symbols share their addresses with functions, and must not name them. Returns whether this is one. */
static bool take_bound(struct rbp_kernel *kernel, const char *name, uint64_t address)
{
	uint64_t *bound = bound_named(kernel, name);

	if (bound)
		*bound = address;
	return bound || rbp_starts_with(name, "__pfx_") || rbp_starts_with(name, "__cfi_") ||
	       rbp_ends_with(name, "_text_start") || rbp_ends_with(name, "_text_end");
}

/* "ADDRESS TYPE NAME", and for a module's, "\t[MODULE]". */
static void parse_line(struct rbp_kernel *kernel, char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (!address || strlen(rest) < 4)
		return;
	char *name = rest + 3;
	size_t length = strcspn(name, "\t\n");
	const char *module = name[length] == '\t' ? name + length + 1 : NULL;

	name[length] = 0;
	/* On arm64, _etext counts as data. */
	if (take_bound(kernel, name, address) || !strchr("tTW", rest[1]) ||
	    (module && rbp_starts_with(module, "[bpf]")))
		return;
	RBP_VEC_PUSH(&kernel->functions,
		     (struct rbp_kernel_function){ address, kernel->names.count,
						   module ? rbp_hash(module, strlen(module)) | 1 : 0 });
	RBP_VEC_RESERVE(&kernel->names, kernel->names.count + length + 1);
	memcpy(kernel->names.items + kernel->names.count, name, length + 1);
	kernel->names.count += length + 1;
}

bool rbp_kernel_parse(struct rbp_kernel *kernel, FILE *kallsyms)
{
	char line[1024];

	while (fgets(line, sizeof(line), kallsyms))
		parse_line(kernel, line);
	if (kernel->functions.count)
		RBP_SORT_BY_ADDRESS(&kernel->functions);
	return kernel->functions.count;
}

static void read_build_id(struct rbp_kernel *kernel)
{
	static const struct {
		Elf64_Nhdr header;
		char name[4];
	} note = { { 4, sizeof(kernel->build_id) / 2, NT_GNU_BUILD_ID }, "GNU" };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes notes = { 0 };
	struct rbp_error ignored;

	if (rbp_file_read("/sys/kernel/notes", MAX_NOTES_BYTES, &notes, &ignored))
		return;
	const unsigned char *at = memmem(notes.data, rbp_excess(notes.size, note.header.n_descsz), &note, sizeof(note));

	for (size_t i = 0; at && i < note.header.n_descsz; i++)
		sprintf(kernel->build_id + 2 * i, "%02x", at[sizeof(note) + i]);
}

bool rbp_kernel_read(struct rbp_kernel *kernel)
{
	RBP_CLEANUP(rbp_fclose) FILE *kallsyms = fopen("/proc/kallsyms", "re");

	read_build_id(kernel);
	return kallsyms && rbp_kernel_parse(kernel, kallsyms);
}

void rbp_kernel_free(struct rbp_kernel *kernel)
{
	RBP_VEC_FREE(&kernel->functions);
	RBP_VEC_FREE(&kernel->names);
}

const struct rbp_kernel_function *rbp_kernel_find(const struct rbp_kernel *kernel, uint64_t address)
{
	const struct rbp_kernel_function *function = RBP_LAST_AT_OR_BELOW(&kernel->functions, address);

	if (!function || !function->module)
		return address >= kernel->text && address < kernel->text_end ? function : NULL;
	/* There are no sizes, so only the same module's next function says where one ends. */
	return function + 1 < kernel->functions.items + kernel->functions.count &&
			       function[1].module == function->module &&
			       function[1].address - function->address <= MAX_MODULE_FUNCTION_BYTES
		       ? function
		       : NULL;
}

const struct rbp_kernel_function *rbp_kernel_find_name(const struct rbp_kernel *kernel, const char *name)
{
	const struct rbp_kernel_function *found = NULL;

	RBP_VEC_EACH(function, &kernel->functions) {
		if (strcmp(kernel->names.items + function->name, name) != 0)
			continue;
		if (found)
			return NULL;
		found = function;
	}
	return found;
}

size_t rbp_kernel_switch_frames(const struct rbp_kernel *kernel, const uint64_t *addresses, size_t count)
{
	size_t frames = 0;

	for (size_t i = 0; i < count && (!frames || i == frames); i++)
		if (addresses[i] >= kernel->scheduler && addresses[i] < kernel->scheduler_end)
			frames = i + 1;
	return frames;
}

/* Its lines are "[<0>] NAME+0x1a/0x80". */
void rbp_kernel_stack(const struct rbp_process *process, int tid, struct rbp_bytes *text, rbp_kernel_names *names)
{
	RBP_CLEANUP(rbp_free) char *path = rbp_format("task/%d/stack", tid);

	if (rbp_process_file(process, path, text))
		return;
	for (char *rest = text->data, *line; (line = strsep(&rest, "\n"));) {
		char *name = strchr(line, ' '), *plus = name ? strchr(name, '+') : NULL;

		if (plus) {
			*plus = 0;
			RBP_VEC_PUSH(names, name + 1);
		}
	}
}
