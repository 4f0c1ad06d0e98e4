#include "base/util.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define LEAST_HUGE_BYTES ((size_t)4 << 20)

void rbp_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void rbp_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
	*file = NULL;
}

void(rbp_free)(void *address)
{
	free(*(void **)address);
	*(void **)address = NULL;
}

void *rbp_allocated(void *memory)
{
	if (memory)
		return memory;
	fputs("rbperf: out of memory\n  fix: raise this process's memory limit, or record for less time\n", stderr);
	exit(1);
}

/* In small pages, a large profile's tables spend most of their time on faults and misses of the TLB. */
static void *in_huge_pages(void *memory, size_t size)
{
	if (size >= LEAST_HUGE_BYTES) {
		size_t before = (uintptr_t)memory % getpagesize();

		/* All of it: realloc() cannot move a mapping that has been split. */
		madvise((char *)memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
	}
	return memory;
}

void *rbp_alloc(size_t count, size_t size)
{
	return in_huge_pages(rbp_allocated(calloc(count ? count : 1, size ? size : 1)), count * size);
}

void *rbp_realloc(void *old, size_t count, size_t size)
{
	return in_huge_pages(rbp_allocated(reallocarray(old, count ? count : 1, size ? size : 1)), count * size);
}

char *rbp_format(const char *format, ...)
{
	char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return rbp_allocated(length < 0 ? NULL : text);
}

uint64_t rbp_clock_ns(int clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * RBP_SECOND + now.tv_nsec;
}

uint64_t rbp_now_ns(void)
{
	return rbp_clock_ns(CLOCK_MONOTONIC);
}

bool rbp_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool rbp_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && memcmp(text + length - tail, suffix, tail) == 0;
}
