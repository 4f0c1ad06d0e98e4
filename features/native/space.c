#include "features/native/space.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "base/search.h"
#include "proc/maps.h"
#include "proc/root.h"

#define MAX_REGIONS 16384
#define REST_FACTOR 200 /* reading maps that a JIT keeps changing takes at most this part of a core */

static struct rbp_region copy_region(const struct rbp_region *region)
{
	struct rbp_region copy = *region;

	copy.path = rbp_format("%s", region->path);
	if (copy.module)
		copy.module->users++;
	return copy;
}

static struct rbp_region open_region(const struct rbp_space *space, const struct rbp_mapping *mapping)
{
	const struct rbp_region *old = RBP_LAST_AT_OR_BELOW(&space->regions, mapping->start);

	if (old && old->module && old->start == mapping->start && old->end == mapping->end &&
	    old->offset == mapping->offset && old->device == mapping->device && old->inode == mapping->inode)
		return copy_region(old);

	/* Anonymous memory can be given a name. */
	bool anonymous = rbp_starts_with(mapping->path, "[anon") || strcmp(mapping->path, "[heap]") == 0;
	struct rbp_region region = { mapping->start,  mapping->end,
				     mapping->offset, mapping->device,
				     mapping->inode,  .path = rbp_format("%s", anonymous ? "" : mapping->path) };
	int fd = mapping->inode ? rbp_mapping_open(space->process, mapping) : -1;

	if (fd >= 0)
		region.module = rbp_module_open(space->modules, fd);
	else if (strcmp(mapping->path, "[vdso]") == 0)
		region.module = rbp_module_open_vdso(space->modules);
	if (region.module &&
	    (!region.module->elf || !rbp_elf_bias(region.module->elf, region.start, region.offset, &region.bias)))
		rbp_module_release(space->modules, RBP_TAKE(region.module));
	return region;
}

static void free_regions(struct rbp_space *space)
{
	RBP_VEC_EACH(region, &space->regions) {
		rbp_module_release(space->modules, region->module);
		free(region->path);
	}
	RBP_VEC_FREE(&space->regions);
}

static bool read_regions(struct rbp_space *space, uint64_t now)
{
	RBP_CLEANUP(rbp_maps_free) struct rbp_maps maps = { 0 };
	__typeof__(space->regions) regions = { 0 };
	uint64_t started_ns = rbp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	char byte;

	space->read_ns = now;
	space->changed = false;
	/* After an exec the maps are another program's, and the old memory is unreadable. */
	if (rbp_maps_read(space->process, &maps) || !maps.list.count ||
	    !rbp_process_read(space->process, maps.list.items[0].start, &byte, 1))
		return false;
	space->rested_ns = now + REST_FACTOR * (rbp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns);
	for (size_t i = 0; i < RBP_MIN(maps.list.count, MAX_REGIONS); i++)
		RBP_VEC_PUSH(&regions, open_region(space, &maps.list.items[i]));
	free_regions(space);
	space->regions = regions;
	return true;
}

void rbp_space_open(struct rbp_space *space, struct rbp_modules *modules, const struct rbp_process *process,
		    const struct rbp_space *parent, uint64_t now)
{
	*space = (struct rbp_space){ .modules = modules, .process = process, .root = rbp_process_open_root(process) };
	if (!parent) {
		read_regions(space, now);
		space->rested_ns = 0;
		return;
	}
	/* A child can end before it is seen. */
	if (space->root < 0)
		space->root = fcntl(parent->root, F_DUPFD_CLOEXEC, 0);
	RBP_VEC_EACH(region, &parent->regions)
		RBP_VEC_PUSH(&space->regions, copy_region(region));
	space->changed = parent->changed;
}

void rbp_space_close(struct rbp_space *space)
{
	free_regions(space);
	rbp_close(&space->root);
}

void rbp_space_update(struct rbp_space *space, uint64_t now)
{
	if (space->changed && now >= space->rested_ns)
		read_regions(space, now);
}

bool rbp_space_doubt(struct rbp_space *space, uint64_t sample_ns, uint64_t now)
{
	return sample_ns > space->read_ns && (space->changed || now >= space->rested_ns) && read_regions(space, now);
}

const struct rbp_region *rbp_space_find(struct rbp_space *space, uint64_t address)
{
	struct rbp_region *region = RBP_LAST_AT_OR_BELOW(&space->regions, address);

	if (!region || address >= region->end)
		return NULL;
	if (region->module && !region->is_loaded &&
	    !rbp_module_load(space->modules, &region->module, space->root, region->path))
		rbp_module_release(space->modules, RBP_TAKE(region->module));
	region->is_loaded = true;
	return region;
}
