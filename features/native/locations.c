#include "features/native/locations.h"

#include <inttypes.h>
#include <string.h>

#include "profile/names.h"

#define FILE_OF_MARKERS "[native]"
#define MAX_CACHED 65536

/* In place of a module's serial. */
#define KERNEL_BY_ADDRESS UINT64_MAX
#define KERNEL_BY_NAME (UINT64_MAX - 1)

struct cached {
	struct rbp_spot_key key;
	uint32_t location;
};

struct rbp_native_locations rbp_native_locations_new(const struct rbp_kernel *kernel)
{
	return (struct rbp_native_locations){ .kernel = kernel, .cache = RBP_TABLE(struct cached, key) };
}

/* Points to 0 if it is yet to be made. */
static uint32_t *cached(struct rbp_native_locations *locations, uint64_t module, uint64_t address)
{
	if (locations->cache.count >= MAX_CACHED)
		rbp_table_clear(&locations->cache);
	struct cached *entry = rbp_table_get(&locations->cache, &(struct rbp_spot_key){ module, address }, NULL);

	return &entry->location;
}

static uint32_t make(struct rbp_profile *profile, const char *name, struct rbp_profile_mapping mapping,
		     uint64_t address)
{
	struct rbp_function function = { .name = rbp_profile_string(profile, name), .file = mapping.file };

	return rbp_profile_location(profile, (struct rbp_location){ .function = rbp_profile_function(profile, function),
								    .mapping = rbp_profile_mapping(profile, mapping),
								    .address = address });
}

uint32_t rbp_native_location_marker(struct rbp_native_locations *locations, const char *name)
{
	struct rbp_profile *profile = locations->profile;

	return make(profile, name, (struct rbp_profile_mapping){ .file = rbp_profile_string(profile, FILE_OF_MARKERS) },
		    0);
}

/* As if the file were loaded where it was linked, so that all processes share one mapping. */
static struct rbp_profile_mapping mapping_of(struct rbp_profile *profile, const struct rbp_native_frame *frame)
{
	const struct rbp_region *region = frame->region;
	const struct rbp_module *module = region->module;
	struct rbp_profile_mapping mapping = { region->offset, region->offset + (region->end - region->start),
					       region->offset, rbp_profile_string(profile, region->path), 0 };

	if (!module)
		return mapping;
	mapping.build_id = rbp_profile_string(profile, module->build_id ? module->build_id : "");
	RBP_VEC_EACH(segment, &module->elf->segments) {
		if (frame->address - segment->address < segment->memory_size) {
			mapping.start = segment->address;
			mapping.limit = segment->address + segment->memory_size;
			mapping.offset = segment->offset;
		}
	}
	return mapping;
}

static uint32_t make_native(struct rbp_profile *profile, const struct rbp_native_frame *frame)
{
	const char *path = frame->region->path, *slash = strrchr(path, '/');
	RBP_CLEANUP(rbp_free)
	char *name = frame->symbol ? rbp_symtab_name(&frame->region->module->symtab, frame->symbol)
				   : rbp_format("%s+0x%" PRIx64, slash ? slash + 1 : path, frame->address);

	return make(profile, name, mapping_of(profile, frame), frame->address);
}

uint32_t rbp_native_location(struct rbp_native_locations *locations, const struct rbp_native_frame *frame)
{
	if (!frame->region)
		return rbp_native_location_marker(locations, RBP_FRAME_COMPILED);
	if (!frame->region->module)
		return make_native(locations->profile, frame);
	uint32_t *location = cached(locations, frame->region->module->serial, frame->address);

	if (!*location)
		*location = make_native(locations->profile, frame);
	return *location;
}

/* `function` gives the address, if there is one to give. */
static uint32_t make_kernel(struct rbp_native_locations *locations, const char *name,
			    const struct rbp_kernel_function *function)
{
	const struct rbp_kernel *kernel = locations->kernel;
	struct rbp_profile *profile = locations->profile;
	struct rbp_profile_mapping mapping = { RBP_KERNEL_TEXT, RBP_KERNEL_TEXT + (kernel->text_end - kernel->text), 0,
					       rbp_profile_string(profile, RBP_FILE_KERNEL),
					       rbp_profile_string(profile, kernel->build_id) };

	return make(profile, name, mapping,
		    function && !function->module ? function->address - kernel->text + RBP_KERNEL_TEXT : 0);
}

uint32_t rbp_native_location_kernel(struct rbp_native_locations *locations, uint64_t address)
{
	uint32_t *location = cached(locations, KERNEL_BY_ADDRESS, address);

	if (!*location) {
		const struct rbp_kernel_function *function = rbp_kernel_find(locations->kernel, address);

		*location = make_kernel(locations,
					function ? locations->kernel->names.items + function->name : RBP_FILE_KERNEL,
					function);
	}
	return *location;
}

uint32_t rbp_native_location_kernel_name(struct rbp_native_locations *locations, const char *name)
{
	uint32_t *location = cached(locations, KERNEL_BY_NAME, rbp_profile_string(locations->profile, name));

	if (!*location)
		*location = make_kernel(locations, name, rbp_kernel_find_name(locations->kernel, name));
	return *location;
}
