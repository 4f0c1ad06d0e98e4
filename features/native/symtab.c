#include "features/native/symtab.h"

#include <ctype.h>
#include <string.h>

#include "base/search.h"

#define MAX_NAME_BYTES 1024

static const char *name_of(const struct rbp_symtab *table, const struct rbp_symbol *symbol)
{
	return table->names + symbol->name;
}

/* Is it `read`, against `__read` and `__libc_read`? */
static bool is_plainer(const char *name, const char *other)
{
	if ((name[0] == '_') != (other[0] == '_'))
		return other[0] == '_';
	return strnlen(name, MAX_NAME_BYTES) < strnlen(other, MAX_NAME_BYTES);
}

static void drop_aliases(struct rbp_symtab *table)
{
	size_t count = 0;

	RBP_VEC_EACH(symbol, &table->symbols) {
		struct rbp_symbol *last = count ? &table->symbols.items[count - 1] : NULL;

		if (!last || last->address != symbol->address)
			table->symbols.items[count++] = *symbol;
		else if (!last->size || (symbol->size && is_plainer(name_of(table, symbol), name_of(table, last))))
			*last = *symbol;
	}
	table->symbols.count = count;
}

bool rbp_symtab_read(struct rbp_symtab *table, const struct rbp_elf *elf, bool dynamic, size_t max_bytes)
{
	const Elf_Data *symbols = rbp_elf_section(elf, dynamic ? ".dynsym" : ".symtab");
	const Elf_Data *names = symbols ? rbp_elf_section(elf, dynamic ? ".dynstr" : ".strtab") : NULL;

	if (!names || symbols->d_type != ELF_T_SYM || symbols->d_size + names->d_size > max_bytes)
		return false;
	for (size_t i = 0; i < symbols->d_size / sizeof(Elf64_Sym); i++) {
		const Elf64_Sym *symbol = (const Elf64_Sym *)symbols->d_buf + i;

		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx && symbol->st_name < names->d_size &&
		    ((const char *)names->d_buf)[symbol->st_name] && symbol->st_size <= UINT32_MAX)
			RBP_VEC_PUSH(&table->symbols, (struct rbp_symbol){ .address = symbol->st_value,
									   .size = symbol->st_size,
									   .name = symbol->st_name });
	}
	if (!table->symbols.count)
		return false;
	table->names = memcpy(rbp_alloc(names->d_size + 1, 1), names->d_buf, names->d_size);
	table->bytes = names->d_size + table->symbols.capacity * sizeof(struct rbp_symbol);
	RBP_SORT_BY_ADDRESS(&table->symbols);
	drop_aliases(table);
	return true;
}

void rbp_symtab_free(struct rbp_symtab *table)
{
	RBP_VEC_FREE(&table->symbols);
	rbp_free(&table->names);
	table->bytes = 0;
}

const struct rbp_symbol *rbp_symtab_find(const struct rbp_symtab *table, uint64_t address, uint64_t start)
{
	const struct rbp_symbol *symbol = RBP_LAST_AT_OR_BELOW(&table->symbols, address);

	return symbol && (symbol->size ? address - symbol->address < symbol->size : symbol->address == start) ? symbol
													      : NULL;
}

/* Copies one part of a path without Rust's escapes, and returns the new end. */
static char *unescape(char *to, const char *part, size_t length)
{
	static const char *const escapes[][2] = { { "_$LT$", "<" }, { "$LT$", "<" },  { "$GT$", ">" },
						  { "$RF$", "&" },  { "$C$", "," },   { "$u20$", " " },
						  { "$u7b$", "{" }, { "$u7d$", "}" }, { "..", "::" } };

	for (const char *end = part + length; part < end;) {
		size_t i = 0;

		while (i < ARRAY_SIZE(escapes) && !rbp_starts_with(part, escapes[i][0]))
			i++;
		to = i < ARRAY_SIZE(escapes) ? stpcpy(to, escapes[i][1]) : mempcpy(to, part, 1);
		part += i < ARRAY_SIZE(escapes) ? strlen(escapes[i][0]) : 1;
	}
	return to;
}

/*
 * _ZN4yjit4core3genE is yjit::core::gen. Anything with templates or back references is left to pprof or c++filt: a
 * short name of that kind can stand for one of any length.
 */
static char *demangle(const char *name)
{
	RBP_CLEANUP(rbp_free) char *path = rbp_alloc(3 * strlen(name) + 1, 1);
	char *end = path, *part;

	if (!rbp_starts_with(name, "_ZN"))
		return NULL;
	name += name[3] == 'K' ? 4 : 3;
	while (isdigit((unsigned char)*name)) {
		size_t length = strtoul(name, &part, 10);

		if (length > strlen(part))
			return NULL;
		name = part + length;
		bool is_rust_hash = length == 17 && *part == 'h' && strspn(part + 1, "0123456789abcdef") >= 16;
		if (!is_rust_hash || *name != 'E')
			end = unescape(stpcpy(end, end == path ? "" : "::"), part, length);
	}
	return *name == 'E' && end != path ? RBP_TAKE(path) : NULL;
}

char *rbp_symtab_name(const struct rbp_symtab *table, const struct rbp_symbol *symbol)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_format("%.*s", MAX_NAME_BYTES, name_of(table, symbol));

	name[1 + strcspn(name + 1, "@")] = 0;
	char *plain = demangle(name);
	return plain ? plain : RBP_TAKE(name);
}
