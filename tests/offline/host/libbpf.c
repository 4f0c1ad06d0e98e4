/* libbpf really opens the BPF object. From loading on, its maps, globals and programs are the simulated kernel's. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "offline/host/internal.h"

/* Numbers that no real descriptor has. */
#define FIRST_MAP_FD (1 << 30)
#define FIRST_PROGRAM_FD (FIRST_MAP_FD + 1000)
#define SECTION_BYTES (2 << 20)

struct ring_buffer {
	ring_buffer_sample_fn on_record;
	void *context;
};

/* The programs' globals are defined anew, at the offsets in these sections where the skeleton has them. */
_Alignas(64) char host_bss[SECTION_BYTES] __asm__("host.bss"), host_data[SECTION_BYTES] __asm__("host.data"),
	host_rodata[SECTION_BYTES] __asm__("host.rodata");
#define PROGRAM(...)
#define MAP(...)
#define GLOBAL(name, section, offset, is_static) \
	__asm__(".ifc " #is_static ",false; .globl " #name "; .set " #name ", host" section " + " #offset "; .endif");
#include "programs.inc"

static const struct bpf_object_skeleton *loaded;
static int ring_fd = -1; /* an eventfd, for epoll */

static void wake_reader(const struct kernel_record *record)
{
	if (record->wakes)
		eventfd_write(ring_fd, 1);
}

/* The skeleton's struct for a section becomes the very memory that the programs use. */
static void share_section(const struct bpf_map_skeleton *map)
{
	const char *name = bpf_map__name(*map->map);
	size_t size;
	const void *values = bpf_map__initial_value(*map->map, &size);
	void *section = rbp_ends_with(name, ".bss") ? host_bss : rbp_ends_with(name, ".data") ? host_data : host_rodata;

	EXPECT(size <= SECTION_BYTES, "no room for the section %s", name);
	*map->mmaped = memcpy(section, values, size);
}

WRAP(int, bpf_object__load_skeleton, struct bpf_object_skeleton *skeleton)
{
	if (host.load_error)
		return -host.load_error;
	for (const struct bpf_map_skeleton *map = skeleton->maps; map < skeleton->maps + skeleton->map_cnt; map++)
		if (map->mmaped)
			share_section(map);
		else
			kernel_map_resize(kernel_map(map->name), bpf_map__max_entries(*map->map),
					  bpf_map__value_size(*map->map));
	loaded = skeleton;
	ring_fd = eventfd(0, EFD_CLOEXEC);
	kernel.on_record = wake_reader;
	return 0;
}

WRAP(int, bpf_object__attach_skeleton, struct bpf_object_skeleton *skeleton)
{
	assert_ptr_equal(skeleton, loaded);
	kernel.detached = false;
	return 0;
}

/* For the programs on sockets. The link is no real one, and is never destroyed. */
WRAP(struct bpf_link *, bpf_program__attach, const struct bpf_program *program)
{
	size_t used = strlen(kernel.hooks);

	errno = host.hook_error;
	if (host.hook_error)
		return NULL;
	snprintf(kernel.hooks + used, sizeof(kernel.hooks) - used, "%s ", bpf_program__section_name(program));
	return (struct bpf_link *)program;
}

WRAP(void, bpf_object__destroy_skeleton, struct bpf_object_skeleton *skeleton)
{
	kernel.detached = true;
	loaded = NULL;
	rbp_close(&ring_fd);
	for (int i = 0; i < skeleton->prog_cnt; i++)
		*skeleton->progs[i].link = NULL;
	__real_bpf_object__destroy_skeleton(skeleton);
}

WRAP(int, libbpf_num_possible_cpus, void)
{
	return KERNEL_CPUS;
}

WRAP(int, bpf_program__fd, const struct bpf_program *program)
{
	for (int i = 0; loaded && i < loaded->prog_cnt; i++)
		if (*loaded->progs[i].prog == program && bpf_program__autoload(program))
			return FIRST_PROGRAM_FD + i;
	return -ENOENT;
}

const char *libbpf_program_name(int fd)
{
	EXPECT(fd >= FIRST_PROGRAM_FD, "a program is used that was not loaded");
	return loaded->progs[fd - FIRST_PROGRAM_FD].name;
}

WRAP(int, bpf_prog_test_run_opts, int fd, struct bpf_test_run_opts *run)
{
	run->retval = kernel_test_run(libbpf_program_name(fd), run->ctx_in);
	return 0;
}

/* Only the iterator's link is asked for its descriptor. */
WRAP(int, bpf_link__fd, const struct bpf_link *link)
{
	(void)link;
	return 0;
}

WRAP(int, bpf_iter_create, int link_fd)
{
	(void)link_fd;
	return events_open_listing();
}

WRAP(int, bpf_map__fd, const struct bpf_map *map)
{
	if (bpf_map__is_internal(map) || !bpf_map__autocreate(map))
		return -EINVAL;
	return bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF ? ring_fd
							  : FIRST_MAP_FD + kernel_map(bpf_map__name(map))->index;
}

static struct kernel_map *map_of(int fd)
{
	EXPECT(fd >= FIRST_MAP_FD, "a map is used that was not created");
	return kernel_map_at(fd - FIRST_MAP_FD);
}

WRAP(int, bpf_map_lookup_elem, int fd, const void *key, void *value)
{
	struct kernel_map *map = map_of(fd);
	const void *found = kernel_map_lookup(map, key);

	if (found)
		memcpy(value, found,
		       (size_t)map->value_size * (map->type == BPF_MAP_TYPE_PERCPU_ARRAY ? KERNEL_CPUS : 1));
	return found ? 0 : -ENOENT;
}

WRAP(int, bpf_map_update_elem, int fd, const void *key, const void *value, __u64 flags)
{
	return kernel_map_update(map_of(fd), key, value, flags);
}

WRAP(int, bpf_map_delete_elem, int fd, const void *key)
{
	return kernel_map_delete(map_of(fd), key);
}

/* A position is the last key that was given. */
WRAP(int, bpf_map_lookup_batch, int fd, void *from, void *position, char *keys, char *values, __u32 *count,
     const struct bpf_map_batch_opts *options)
{
	struct kernel_map *map = map_of(fd);
	uint32_t wanted = *count;

	(void)options;
	for (*count = 0; *count < wanted; ++*count, keys += map->key_size, values += map->value_size) {
		if (kernel_map_next_key(map, from, keys))
			return -ENOENT;
		memcpy(values, kernel_map_lookup(map, keys), map->value_size);
		from = memcpy(position, keys, map->key_size);
	}
	return 0;
}

WRAP(struct ring_buffer *, ring_buffer__new, int fd, ring_buffer_sample_fn on_record, void *context,
     const struct ring_buffer_opts *options)
{
	struct ring_buffer *ring = rbp_alloc(1, sizeof(*ring));

	(void)options;
	assert_int_equal(fd, ring_fd);
	*ring = (struct ring_buffer){ on_record, context };
	return ring;
}

WRAP(void, ring_buffer__free, struct ring_buffer *ring)
{
	free(ring);
}

WRAP(int, ring_buffer__consume, struct ring_buffer *ring)
{
	int count = 0;

	for (const struct kernel_record *record; (record = kernel_ring_next()); count++) {
		int ret = ring->on_record(ring->context, record->data, record->size);

		if (host.record_cost_ns) {
			host.own_cpu_ns += host.record_cost_ns;
			host_advance_to(kernel.now_ns + host.record_cost_ns);
		}
		if (ret < 0)
			return ret;
	}
	return count;
}
