#include "ruby/vm/current.h"

#include "proc/tasks.h"
#include "ruby/vm/threads.h"

#define PAGE_BYTES 4096
#define MAX_TLS_PAGES 256
#define PTHREAD_PAGES 2
#define MAX_TLS_ALIGNMENT 256
#define MAX_TLS_BLOCKS 1024
#define STATIC_TLS_BYTES 65536

/*
 * On x86-64 the thread pointer is the pthread id, and points to itself. On arm64 it comes after glibc's struct pthread,
 * and points to the table of TLS blocks, of which the first lies just after it.
 */
static uint64_t find_pointer(const struct rbp_ruby *ruby, uint64_t pthread)
{
	if (!rbp_is_pointer(pthread))
		return 0;
	if (!RBP_ARM64)
		return rbp_ruby_word(ruby, pthread) == pthread ? pthread : 0;
	for (uint64_t pointer = pthread + 16; pointer < pthread + PAGE_BYTES; pointer += 16) {
		uint64_t table = rbp_ruby_word(ruby, pointer);

		if (rbp_is_pointer(table) && rbp_ruby_word(ruby, table + 16) - (pointer + 16) < MAX_TLS_ALIGNMENT)
			return pointer;
	}
	return 0;
}

/* The address of the nearest such word, below `start` or from it up; or 0. */
static uint64_t find_word(const struct rbp_ruby *ruby, uint64_t wanted, uint64_t start, bool below, uint64_t pages)
{
	uint64_t words[PAGE_BYTES / 8];

	for (uint64_t distance = 0; distance < pages; distance++) {
		uint64_t page = (start & -PAGE_BYTES) + (below ? -distance : distance) * PAGE_BYTES;

		if (!rbp_ruby_read(ruby, page, words, sizeof(words)))
			break;
		for (size_t step = 0; step < ARRAY_SIZE(words); step++) {
			size_t i = below ? ARRAY_SIZE(words) - 1 - step : step;

			if (words[i] == wanted && (page + 8 * i < start) == below)
				return page + 8 * i;
		}
	}
	return 0;
}

static uint64_t entry_count(const struct rbp_ruby *ruby, uint64_t address)
{
	uint64_t count = rbp_ruby_word(ruby, address);

	return count <= MAX_TLS_BLOCKS ? count : 0;
}

/*
 * A library that came by dlopen() has its thread-local variables in a block of its own for each thread, which a table
 * lists. That has the other libraries' blocks too, but those lie at fixed distances from the thread pointer.
 */
static bool find_in_tls_table(struct rbp_ruby *ruby, uint64_t pointer, uint64_t ec)
{
	uint64_t table = rbp_ruby_word(ruby, pointer + RBP_TLS_TABLE_AT), words[PAGE_BYTES / 8];
	size_t count = RBP_MIN(ruby->binary->elf->tls_bytes / 8, ARRAY_SIZE(words));
	/* glibc has the number of entries, of 16 bytes each, before the table. musl has it first, and they are of 8. */
	uint64_t bytes = 16 * RBP_MAX(entry_count(ruby, table - 16), entry_count(ruby, table));

	for (uint64_t entry = 8; count && entry <= bytes; entry += 8) {
		uint64_t block = rbp_ruby_word(ruby, table + entry);

		if (!rbp_is_pointer(block) || !rbp_ruby_read(ruby, block, words, 8 * count))
			continue;
		for (size_t i = 0; i < count; i++) {
			if (words[i] != ec)
				continue;
			ruby->vm.tls_entry = llabs((int64_t)(block - pointer)) < STATIC_TLS_BYTES ? 0 : entry;
			ruby->vm.current = (int64_t)(8 * i + (ruby->vm.tls_entry ? 0 : block - pointer));
			return true;
		}
	}
	return false;
}

/*
 * A thread-local variable with the ec lies below the thread pointer on x86-64, and above it on arm64. The value of one
 * of pthread's keys lies in glibc's struct pthread.
 */
const char *rbp_current_learn(struct rbp_ruby *ruby, uint64_t main_thread)
{
	struct rbp_vm *vm = &ruby->vm;
	uint64_t pthread = rbp_thread_pthread(ruby, main_thread), pointer = find_pointer(ruby, pthread);

	if (!pointer)
		return "its main thread has no thread pointer";
	uint64_t ec = rbp_ruby_word(ruby, main_thread + ruby->layout.thread_ec);
	bool in_tls = ruby->layout.current_thread == RBP_EC_IN_TLS;

	if (!in_tls || !find_in_tls_table(ruby, pointer, ec)) {
		uint64_t word = in_tls ? find_word(ruby, ec, pointer, !RBP_ARM64, MAX_TLS_PAGES)
				       : find_word(ruby, main_thread, pthread, false, PTHREAD_PAGES);

		if (!word)
			return "its thread-local storage does not name the current thread";
		vm->current = (int64_t)(word - pointer);
	}
	vm->pthread_bytes = pointer - pthread;
	/* A program that embeds Ruby may run it on another thread than its first. */
	int inner_pid = RBP_ARM64 ? rbp_tasks_inner_pid(&ruby->process) : 0;

	if (RBP_ARM64 && rbp_thread_inner_tid(ruby, main_thread, inner_pid) == inner_pid)
		vm->leader_pointer = pointer;
	return NULL;
}
