/* The reset, the programs' variables, time and chance. */
#include "parts.h"
#include "walker/walker.h"

#define MAX_FORCED 64

struct kernel kernel;

static struct {
	uint32_t values[MAX_FORCED], given, taken;
} forced;

/* Only .bss is large, and that starts as zeros. */
static void reset_globals(void)
{
	static char first_values[1024];
	static bool saved;
	size_t at = 0;

	for (const struct kernel_global *global = kernel_globals; global->name; global++) {
		if (!strcmp(global->section, ".bss")) {
			memset(global->address, 0, global->size);
			continue;
		}
		EXPECT(at + global->size <= sizeof(first_values), "no room for the first value of %s", global->name);
		if (!saved)
			memcpy(first_values + at, global->address, global->size);
		memcpy(global->address, first_values + at, global->size);
		at += global->size;
	}
	saved = true;
}

void kernel_reset(void)
{
	kernel = (struct kernel){ .now_ns = KERNEL_BOOT_NS, .seed = 1 };
	forced.given = forced.taken = 0;
	reset_globals();
	kernel_reset_memory();
	kernel_reset_sockets();
	kernel_reset_maps();
	kernel_reset_tasks();
	kernel_map_resize(kernel_map("records"), KERNEL_RING_BYTES, 0);
	kernel_map_resize(kernel_map("periods"), KERNEL_CPUS, 0);
	kernel_map_resize(kernel_map("walkers"), 2 * KERNEL_CPUS, RBP_WALKER_BYTES(KERNEL_GLOBAL(__u32, max_frames)));
}

void *kernel_global(const char *name, size_t size)
{
	const struct kernel_global *global = kernel_globals;

	while (global->name && strcmp(global->name, name) != 0)
		global++;
	EXPECT(global->name && global->size == size, "the programs have no %s of %zu bytes", name, size);
	return global->address;
}

void kernel_advance(uint64_t ns)
{
	kernel.now_ns += ns;
	for (int cpu = 0; cpu < KERNEL_CPUS; cpu++)
		if (kernel_running(cpu))
			kernel_running(cpu)->cpu_ns += ns;
}

uint64_t helper_now(void)
{
	return kernel.now_ns;
}

uint64_t helper_jiffies(void)
{
	return kernel.now_ns / KERNEL_JIFFY_NS;
}

void kernel_force_random(uint32_t value)
{
	EXPECT(forced.given - forced.taken < MAX_FORCED, "too many forced values are waiting");
	forced.values[forced.given++ % MAX_FORCED] = value;
}

uint32_t helper_random(void)
{
	if (forced.taken != forced.given)
		return forced.values[forced.taken++ % MAX_FORCED];
	return random_next(&kernel.seed) >> 32;
}
