/*
 * To run another program, a Ruby that has privileges forks itself first. Until the exec that copy looks like any forked
 * worker, so it is judged when it has ended. A process that keeps making such copies has them treated as any new
 * program is: looked at only if they last, which costs next to nothing.
 */
#include <string.h>

#include "engine/internal.h"

/* A copy that only starts a program runs Ruby code, and is blocked, for less than this. */
#define MOST_RUBY_NS (2 * RBP_MS)
#define MOST_BLOCKED_NS (100 * RBP_MS)
#define SPAWNS_IN_A_ROW 4

static bool starts_programs(const char *method)
{
	static const char *const methods[] = { "system", "spawn",  "exec", "`",	   "popen",
					       "open",	 "getpty", "fork", "_fork" };
	const char *name = strpbrk(method, "#.");

	for (size_t i = 0; name && i < ARRAY_SIZE(methods); i++)
		if (strcmp(name + 1, methods[i]) == 0)
			return true;
	return false;
}

struct image *rbp_fork_parent(const struct rbp_engine *engine, const struct image *image)
{
	const struct image_entry *entry = rbp_table_find(&engine->images, &image->parent);

	return entry && entry->image->ruby ? entry->image : NULL;
}

static void set_spawning(struct rbp_engine *engine, struct image *image, bool spawning)
{
	struct rbp_vm *vm = &image->ruby->vm, current;

	if (spawning == !!(vm->flags & RBP_VM_SPAWNING) || !rbp_capture_get_vm(engine->capture, image->id, &current))
		return;
	vm->flags ^= RBP_VM_SPAWNING;
	current.flags = vm->flags;
	rbp_capture_set_vm(engine->capture, image->id, &current);
}

/* With --alloc a fork's heap must be followed from its first moment. */
static void tell_parent(struct rbp_engine *engine, const struct image *image, bool spawned)
{
	struct image *parent = rbp_fork_parent(engine, image);

	if (!parent || engine->options.alloc)
		return;
	parent->fork.spawns = spawned ? parent->fork.spawns + 1 : 0;
	set_spawning(engine, parent, parent->fork.spawns >= SPAWNS_IN_A_ROW);
}

/* A single tick may be chance. */
static bool has_run_ruby(const struct rbp_engine *engine, const struct image *image)
{
	return image->fork.ruby_ticks > 1 + MOST_RUBY_NS / engine->books.tick_ns;
}

void rbp_fork_ticked(struct rbp_engine *engine, struct image *image, const struct rbp_sighting *sighting)
{
	if (!image->parent || has_run_ruby(engine, image))
		return;
	const char *leaf = rbp_profile_leaf_name(engine->books.profile, sighting->stack);

	image->fork.ticks++;
	/* A collection that is due in the parent comes in each of its copies, and in an exec there is no stack to read.
	 */
	image->fork.ruby_ticks +=
		!(sighting->record->gc.flags & RBP_GC_ACTIVE) && *leaf != '[' && !starts_programs(leaf);
	if (has_run_ruby(engine, image))
		tell_parent(engine, image, false);
}

void rbp_fork_ended(struct rbp_engine *engine, struct image *image, const struct rbp_thread *last)
{
	uint64_t blocked_ns = 0;

	for (int group = RBP_GVL_WAIT; group < RBP_GROUPS; group++)
		blocked_ns += last->wall_ns[group];
	image->only_spawned = image->parent && (last->flags & (RBP_THREAD_EXECS | RBP_THREAD_EXEC_FAILED)) &&
			      !has_run_ruby(engine, image) && blocked_ns < MOST_BLOCKED_NS && !image->was_cut;
	if (image->parent && image->ruby)
		tell_parent(engine, image, image->only_spawned);
	engine->spawning_forks += image->only_spawned && rbp_fork_parent(engine, image);
}
