/*
 * /proc shows the memory in which a program got its environment. Ruby moves the variables away from there, and wipes it
 * when a server sets a long process title. They are then found through the C library's `environ`.
 */
#include "proc/environment.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "proc/elf_file.h"

#define MAX_VARIABLES 16384
#define MAX_VARIABLE_BYTES 4096 /* longer ones are left out */
#define MAX_BYTES (2 << 20)
#define CHUNK_BYTES 256 /* divides a page, so that no read runs into the next */

static uint64_t environ_in(const struct rbp_process *process, const struct rbp_mapping *mapping)
{
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *elf = NULL;
	int fd = rbp_mapping_open(process, mapping);
	uint64_t bias;

	if (fd < 0 || rbp_elf_new(fd, &elf) || !rbp_elf_bias(elf, mapping->start, mapping->offset, &bias))
		return 0;
	uint64_t address = rbp_elf_symbol(elf, "environ");
	return address ? rbp_process_word(process, address + bias) : 0;
}

static bool is_libc(const char *path)
{
	return strstr(path, "/libc.so") || strstr(path, "/libc-2.") || strstr(path, "/ld-musl-");
}

/* A program that uses the variable itself has the live copy, and the library's stays NULL. */
static uint64_t find_environ(const struct rbp_process *process, const struct rbp_maps *maps)
{
	char program[PATH_MAX] = "";
	uint64_t found = 0;

	if (!rbp_process_program(process, program, sizeof(program)))
		return 0;
	RBP_VEC_EACH(mapping, &maps->list)
		if (!found && mapping->inode && (rbp_starts_with(program, mapping->path) || is_libc(mapping->path)))
			found = environ_in(process, mapping);
	return found;
}

static void copy_variable(const struct rbp_process *process, uint64_t address, FILE *to)
{
	char text[MAX_VARIABLE_BYTES + CHUNK_BYTES];

	for (size_t size = 0; size < MAX_VARIABLE_BYTES;) {
		size_t chunk = CHUNK_BYTES - (address + size) % CHUNK_BYTES;

		if (!rbp_process_read(process, address + size, text + size, chunk))
			return;
		size += chunk;
		if (memchr(text + size - chunk, 0, chunk)) {
			fwrite(text, 1, strlen(text) + 1, to);
			return;
		}
	}
}

/* An intact one ends in a variable and exactly one NUL. */
static bool is_wiped(const struct rbp_bytes *original)
{
	return original->size &&
	       (original->data[original->size - 1] || original->size < 2 || !original->data[original->size - 2]);
}

struct rbp_bytes rbp_environment_read(const struct rbp_process *process, const struct rbp_maps *maps)
{
	struct rbp_bytes environment = { 0 };

	if (!rbp_process_file(process, "environ", &environment) && !is_wiped(&environment))
		return environment;
	rbp_bytes_free(&environment);

	FILE *stream = rbp_bytes_open(&environment);
	uint64_t list = find_environ(process, maps);

	for (uint64_t i = 0; list && i < MAX_VARIABLES && ftell(stream) < MAX_BYTES; i++) {
		uint64_t address = rbp_process_word(process, list + sizeof(address) * i);

		if (!address)
			break;
		copy_variable(process, address, stream);
	}
	fclose(stream);
	return environment;
}

const char *rbp_environment_find(const struct rbp_bytes *environment, const char *name)
{
	for (size_t at = 0; at < environment->size; at += strlen(environment->data + at) + 1)
		if (rbp_starts_with(environment->data + at, name) && environment->data[at + strlen(name)] == '=')
			return environment->data + at + strlen(name) + 1;
	return NULL;
}
