/* Hash maps and arrays. */
#include <linux/bpf.h>

#include "parts.h"

#define MAX_MAPS 64
#define BUCKETS 2048

struct entry {
	struct entry *next;
	char *value;
	char key[];
};

static struct map {
	struct kernel_map shown;
	char *values; /* of an array; this and the next are made when first used */
	struct entry **buckets;
} maps[MAX_MAPS];

static size_t value_bytes(const struct kernel_map *map)
{
	return (size_t)map->value_size * (map->type == BPF_MAP_TYPE_PERCPU_ARRAY ? KERNEL_CPUS : 1);
}

static void unlink_entry(struct kernel_map *map, struct entry **link)
{
	struct entry *entry = *link;

	*link = entry->next;
	map->count--;
	free(entry->value);
	free(entry);
}

static void empty(struct map *map)
{
	for (int i = 0; map->buckets && i < BUCKETS; i++)
		while (map->buckets[i])
			unlink_entry(&map->shown, &map->buckets[i]);
	rbp_free(&map->buckets);
	rbp_free(&map->values);
}

void kernel_reset_maps(void)
{
	for (int i = 0; kernel_map_definitions[i].name; i++) {
		const struct map_definition *map = &kernel_map_definitions[i];

		EXPECT(i + 1 < MAX_MAPS, "the programs have too many maps");
		EXPECT(map->type == BPF_MAP_TYPE_HASH || map->type == BPF_MAP_TYPE_ARRAY ||
			       map->type == BPF_MAP_TYPE_PERCPU_ARRAY || map->type == BPF_MAP_TYPE_RINGBUF,
		       "the type of the map %s is not simulated", map->name);
		empty(&maps[i]);
		maps[i].shown =
			(struct kernel_map){ map->name, map->type, map->key_size, map->value_size, map->max_entries,
					     0,		i };
	}
}

struct kernel_map *kernel_map_at(int index)
{
	return index >= 0 && index < MAX_MAPS && maps[index].shown.name ? &maps[index].shown : NULL;
}

struct kernel_map *kernel_map(const char *name)
{
	int i = 0;

	while (kernel_map_at(i) && strcmp(maps[i].shown.name, name) != 0)
		i++;
	EXPECT(kernel_map_at(i), "the programs have no map %s", name);
	return &maps[i].shown;
}

void kernel_map_resize(struct kernel_map *map, uint32_t max_entries, uint32_t value_size)
{
	empty(&maps[map->index]);
	if (map->type == BPF_MAP_TYPE_RINGBUF)
		kernel_reset_ring();
	map->max_entries = max_entries ? max_entries : map->max_entries;
	map->value_size = value_size ? value_size : map->value_size;
}

static size_t bucket_of(const struct kernel_map *map, const void *key)
{
	uint64_t hash = 0;

	for (uint32_t i = 0; i < map->key_size; i++)
		hash = (hash + ((const uint8_t *)key)[i]) * 0x9e3779b97f4a7c15ULL;
	return (hash >> 40) % BUCKETS;
}

/* The pointer to the key's entry, or the null one where that would go. */
static struct entry **link_to(const struct kernel_map *map, const void *key)
{
	struct map *own = &maps[map->index];

	if (!own->buckets)
		own->buckets = rbp_alloc(BUCKETS, sizeof(*own->buckets));
	struct entry **link = &own->buckets[bucket_of(map, key)];

	while (*link && memcmp((*link)->key, key, map->key_size) != 0)
		link = &(*link)->next;
	return link;
}

bool kernel_is_map_value(const void *address, size_t size)
{
	for (const struct map *map = maps; map->shown.name; map++)
		for (int i = 0; map->buckets && map->shown.value_size == size && i < BUCKETS; i++)
			for (const struct entry *entry = map->buckets[i]; entry; entry = entry->next)
				if (entry->value == address)
					return true;
	return false;
}

void *kernel_map_lookup(struct kernel_map *map, const void *key)
{
	struct map *own = &maps[map->index];

	if (map->type == BPF_MAP_TYPE_HASH) {
		const struct entry *entry = *link_to(map, key);

		return entry ? entry->value : NULL;
	}
	uint32_t index = *(const uint32_t *)key;

	if (!own->values)
		own->values = rbp_alloc(map->max_entries, value_bytes(map));
	return index < map->max_entries ? own->values + index * value_bytes(map) : NULL;
}

int kernel_map_update(struct kernel_map *map, const void *key, const void *value, uint64_t flags)
{
	void *place = kernel_map_lookup(map, key);

	if (flags == (place ? BPF_NOEXIST : BPF_EXIST))
		return place ? -EEXIST : -ENOENT;
	if (!place && (map->type != BPF_MAP_TYPE_HASH || map->count == map->max_entries))
		return -E2BIG;
	if (!place) {
		struct entry *entry = *link_to(map, key) = rbp_alloc(1, sizeof(*entry) + map->key_size);

		memcpy(entry->key, key, map->key_size);
		place = entry->value = rbp_alloc(1, map->value_size);
		map->count++;
	}
	memmove(place, value, value_bytes(map));
	return 0;
}

int kernel_map_delete(struct kernel_map *map, const void *key)
{
	if (map->type != BPF_MAP_TYPE_HASH)
		return -EINVAL;
	struct entry **link = link_to(map, key);

	if (!*link)
		return -ENOENT;
	unlink_entry(map, link);
	return 0;
}

int kernel_map_next_key(struct kernel_map *map, const void *key, void *next)
{
	if (!map->count)
		return -ENOENT;
	const struct entry *last = key ? *link_to(map, key) : NULL, *entry = last ? last->next : NULL;

	for (size_t i = last ? bucket_of(map, key) + 1 : 0; !entry && i < BUCKETS; i++)
		entry = maps[map->index].buckets[i];
	if (!entry)
		return -ENOENT;
	memcpy(next, entry->key, map->key_size);
	return 0;
}

struct kernel_map *helper_map(const void *definition)
{
	int i = 0;

	while (kernel_map_definitions[i].address != definition)
		i++;
	return &maps[i].shown;
}

void *helper_map_lookup(struct kernel_map *map, const void *key)
{
	char *value = kernel_map_lookup(map, key);

	return value && map->type == BPF_MAP_TYPE_PERCPU_ARRAY ? value + helper_cpu() * map->value_size : value;
}

long helper_map_update(struct kernel_map *map, const void *key, const void *value, uint64_t flags)
{
	EXPECT(map->type != BPF_MAP_TYPE_PERCPU_ARRAY, "a program's update of a per-CPU map is not simulated");
	return kernel_map_update(map, key, value, flags);
}
