/* Kernel and user memory, and the programs' reads of them. */
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "parts.h"

#define ARENA_BYTES (1UL << 30)

/* The programs hash addresses, so each run asks for the same ones. */
static struct arena {
	char *start;
	size_t used;
} kernel_arena = { (char *)0x200000000000, 0 }, user_arena = { (char *)0x210000000000, 0 };

static void empty(struct arena *arena, bool is_mapped)
{
	arena->start = mmap(arena->start, ARENA_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (is_mapped ? MAP_FIXED : 0), -1, 0);
	arena->used = 0;
	EXPECT(arena->start != MAP_FAILED, "cannot map memory: %s", strerror(errno));
}

static void *take(struct arena *arena, size_t size, size_t alignment)
{
	char *place = arena->start + arena->used;

	place += -(uintptr_t)place & (alignment - 1);
	arena->used = place + size - arena->start;
	EXPECT(arena->used <= ARENA_BYTES, "the simulated machine is out of memory");
	return place;
}

static bool read_arena(const struct arena *arena, void *to, size_t size, const void *from)
{
	size_t at = (uintptr_t)from - (uintptr_t)arena->start;

	return at < ARENA_BYTES && size <= ARENA_BYTES - at && memmove(to, from, size);
}

void kernel_reset_memory(void)
{
	static bool are_mapped;

	empty(&kernel_arena, are_mapped);
	empty(&user_arena, are_mapped);
	are_mapped = true;
}

void *kernel_memory(size_t size)
{
	return take(&kernel_arena, size, 16);
}

void *kernel_user_memory(size_t size, size_t alignment)
{
	return take(&user_arena, size, RBP_MAX(alignment, 8));
}

static long result_of_read(bool worked, void *to, size_t size)
{
	if (!worked)
		memset(to, 0, size);
	return worked ? 0 : -EFAULT;
}

long helper_read_kernel(void *to, uint32_t size, const void *from)
{
	if (read_arena(&kernel_arena, to, size, from))
		return 0;
	return result_of_read(from && kernel_is_map_value(from, size) && memcpy(to, from, size), to, size);
}

static bool read_own_memory(void *to, size_t size, const void *from)
{
	return read_arena(&user_arena, to, size, from) ||
	       ((uintptr_t)from >= 4096 &&
		process_vm_readv(getpid(), &(struct iovec){ to, size }, 1, &(struct iovec){ (void *)from, size }, 1,
				 0) == (ssize_t)size);
}

long helper_read_user(void *to, uint32_t size, const void *from)
{
	return result_of_read(!size || (kernel.read_user ? kernel.read_user(kernel_current(), to, size, (uintptr_t)from)
							 : read_own_memory(to, size, from)),
			      to, size);
}

long helper_read_string(long (*read)(void *, uint32_t, const void *), char *to, uint32_t size, const void *from)
{
	uint32_t length = 0;

	for (; length + 1 < size; length++) {
		if (read(to + length, 1, (const void *)((uintptr_t)from + length)))
			return result_of_read(false, to, size);
		if (!to[length])
			break;
	}
	to[length] = 0;
	return length + 1;
}
