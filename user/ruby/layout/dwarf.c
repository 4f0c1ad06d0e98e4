#include "ruby/layout/dwarf.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>

#include "base/pool.h"
#include "ruby/layout/keys.h"

#define MAX_DIES 20000000
#define MAX_NAME_BYTES 4096
#define MAX_IMPORT_DEPTH 8
#define MAX_FIELDS (sizeof(struct rbp_layout) / sizeof(uint32_t))

struct search {
	struct rbp_layout *layout;
	struct rbp_pool structs; /* the names that any field starts from */
	bool done[MAX_FIELDS];
	size_t found, wanted, steps;
	Elf_Data texts[6]; /* the sections that names lie in, of the file and of its supplement */
	size_t text_count;
};

/* The name of a DIE, or NULL. libdw 0.188 does not check that a name ends within its section. */
static const char *name_of(const struct search *search, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(dwarf_attr(die, DW_AT_name, &attribute));

	for (const Elf_Data *text = search->texts; name && text < search->texts + search->text_count; text++) {
		size_t offset = (uintptr_t)name - (uintptr_t)text->d_buf;

		if (offset < text->d_size)
			return memchr(name, 0, RBP_MIN(text->d_size - offset, MAX_NAME_BYTES)) ? name : NULL;
	}
	return NULL;
}

static bool unsigned_attribute(Dwarf_Die *die, unsigned int name, Dwarf_Word *value)
{
	Dwarf_Attribute attribute;

	return dwarf_attr(die, name, &attribute) && !dwarf_formudata(&attribute, value);
}

/* Moves *die to its child with the first `length` characters of `name` as its name. */
static bool find_child(struct search *search, Dwarf_Die *die, const char *name, size_t length)
{
	for (int end = dwarf_child(die, die); !end && search->steps++ < MAX_DIES; end = dwarf_siblingof(die, die)) {
		const char *found = name_of(search, die);

		if (found && strncmp(found, name, length) == 0 && !found[length])
			return true;
	}
	return false;
}

/* `path` is ".member.member", up to a '|' or the end; or empty for the struct's size. */
static bool follow_path(struct search *search, Dwarf_Die die, const char *path, Dwarf_Word *value)
{
	Dwarf_Attribute type;
	Dwarf_Word offset;

	if (*path != '.')
		return unsigned_attribute(&die, DW_AT_byte_size, value);
	for (*value = 0; *path++ == '.'; path += strcspn(path, ".|")) {
		if (!find_child(search, &die, path, strcspn(path, ".|")))
			return false;
		if (unsigned_attribute(&die, DW_AT_data_bit_offset, &offset))
			*value += offset / 8;
		else if (unsigned_attribute(&die, DW_AT_data_member_location, &offset))
			*value += offset;
		if (!dwarf_attr(&die, DW_AT_type, &type) || !dwarf_formref_die(&type, &die) ||
		    dwarf_peel_type(&die, &die))
			return false;
	}
	return true;
}

/* See `dwarf` in include/cruby/facts.h. */
static const char *next_way(const char *way)
{
	return strchr(way, '|') ? strchr(way, '|') + 1 : NULL;
}

/* `name` is the struct's, or NULL for an enumeration. */
static bool try_way(struct search *search, Dwarf_Die die, const char *name, const char *way, Dwarf_Word *value)
{
	size_t length = strcspn(way, ".|");

	if (!name)
		return *way == '=' && find_child(search, &die, way + 1, length - 1) &&
		       unsigned_attribute(&die, DW_AT_const_value, value);
	return strncmp(name, way, length) == 0 && !name[length] && follow_path(search, die, way + length, value);
}

static void visit_type(struct search *search, Dwarf_Die *die, const char *name)
{
	for (size_t i = 0; rbp_layout_fields[i].key; i++) {
		const struct rbp_layout_field *field = &rbp_layout_fields[i];
		Dwarf_Word value;

		for (const char *way = field->dwarf; way && !search->done[i]; way = next_way(way)) {
			if (!try_way(search, *die, name, way, &value) || value >= field->limit)
				continue;
			*rbp_layout_value(search->layout, field) = value;
			search->done[i] = true;
			search->found++;
		}
	}
}

/* dwz moves the types that units share into units of their own, which they import. */
static void visit_unit(struct search *search, Dwarf_Die die, int depth)
{
	for (int end = dwarf_child(&die, &die); !end && search->steps++ < MAX_DIES; end = dwarf_siblingof(&die, &die)) {
		const char *name = dwarf_tag(&die) == DW_TAG_structure_type ? name_of(search, &die) : NULL;
		Dwarf_Attribute import;
		Dwarf_Die imported;
		uint32_t ignored;

		if (dwarf_tag(&die) == DW_TAG_imported_unit && depth < MAX_IMPORT_DEPTH &&
		    dwarf_formref_die(dwarf_attr(&die, DW_AT_import, &import), &imported))
			visit_unit(search, imported, depth + 1);
		if (dwarf_tag(&die) == DW_TAG_enumeration_type ||
		    (name && rbp_pool_find(&search->structs, name, strlen(name), &ignored)))
			visit_type(search, &die, name);
	}
}

/* A few source files see all the types, and there are hundreds. */
static bool is_promising(const struct search *search, Dwarf_Die *unit)
{
	const char *name = name_of(search, unit);
	const char *base = name && strrchr(name, '/') ? strrchr(name, '/') + 1 : name;

	return base && (strcmp(base, "vm.c") == 0 || strcmp(base, "iseq.c") == 0 || strcmp(base, "symbol.c") == 0);
}

static void visit_units(struct search *search, Dwarf *dwarf, bool promising)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (search->found < search->wanted && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL))
		if (die.addr && is_promising(search, &die) == promising)
			visit_unit(search, die, 0);
}

/*
 * A build without debug information often has some for YJIT, which is written in Rust. Its strings tell, in a
 * fraction of the time that loading and searching all of it takes.
 */
static bool may_describe_vm(const struct rbp_elf *elf)
{
	static const char name[] = "blocking_region_buffer";
	const Elf_Data *strings = rbp_elf_section(elf, ".debug_str");

	/* With dwz, the strings may be in another file. */
	return (strings && memmem(strings->d_buf, strings->d_size, name, sizeof(name))) ||
	       rbp_elf_section(elf, ".gnu_debugaltlink");
}

static Dwarf *open_dwarf(struct search *search, const struct rbp_elf *elf)
{
	static const char *const sections[] = { ".debug_str", ".debug_line_str", ".debug_info" };
	Dwarf *dwarf = rbp_elf_debug_data_is_modest(elf) ? dwarf_begin_elf(elf->handle, DWARF_C_READ, NULL) : NULL;

	for (size_t i = 0; dwarf && i < ARRAY_SIZE(sections); i++) {
		const Elf_Data *data = rbp_elf_section(elf, sections[i]);

		if (data)
			search->texts[search->text_count++] = *data;
	}
	return dwarf;
}

/* Left alone, libdw would open whatever path a file names for its dwz supplement, in rbperf's own root. */
static void visit_file(struct search *search, const struct rbp_elf *elf, const struct rbp_elf *supplement)
{
	Dwarf *dwarf = open_dwarf(search, elf), *shared = NULL;
	const char *path;
	const void *id;
	ssize_t id_size = dwarf ? dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id) : -1;

	if (id_size > 0 && supplement && (shared = open_dwarf(search, supplement)) &&
	    !dwelf_dwarf_gnu_debugaltlink(shared, &path, &id)) {
		dwarf_setalt(dwarf, shared);
		id_size = 0;
	}
	if (!id_size) {
		visit_units(search, dwarf, true);
		visit_units(search, dwarf, false);
	}
	dwarf_end(dwarf);
	dwarf_end(shared);
}

size_t rbp_layout_from_dwarf(const struct rbp_elf *elf, const struct rbp_elf *supplement, struct rbp_layout *layout,
			     const char **missing)
{
	struct search search = { .layout = layout };

	for (size_t i = 0; rbp_layout_fields[i].key; i++) {
		search.done[i] = !rbp_layout_has(layout, &rbp_layout_fields[i]);
		search.wanted += !search.done[i];
		for (const char *way = rbp_layout_fields[i].dwarf; way; way = next_way(way))
			rbp_pool_add(&search.structs, way, strcspn(way, ".|"));
	}
	if (may_describe_vm(elf))
		visit_file(&search, elf, supplement);
	*missing = NULL;
	for (size_t i = 0; rbp_layout_fields[i].key && !*missing; i++)
		if (!search.done[i])
			*missing = rbp_layout_fields[i].key;
	rbp_pool_clear(&search.structs);
	return search.found;
}
