#include "engine/forks.h"

#include <string.h>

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

struct target *rbp_fork_parent(const struct rbp_engine *engine, const struct target *target)
{
	struct target *parent = find_target(engine, target->fork.parent);

	return parent && parent->base.ruby ? parent : NULL;
}

static void set_spawning(struct rbp_engine *engine, struct target *target, bool spawning)
{
	struct rbp_vm *vm = &target->base.ruby->vm, current;

	if (spawning == !!(vm->flags & RBP_VM_SPAWNING) ||
	    !rbp_capture_get_vm(engine->capture, target->base.id, &current))
		return;
	vm->flags ^= RBP_VM_SPAWNING;
	current.flags = vm->flags;
	rbp_capture_set_vm(engine->capture, target->base.id, &current);
}

static void tell_parent(struct rbp_engine *engine, const struct target *target, bool spawned)
{
	struct target *parent = rbp_fork_parent(engine, target);

	if (!parent || engine->needs.every_fork)
		return;
	parent->fork.spawns = spawned ? parent->fork.spawns + 1 : 0;
	set_spawning(engine, parent, parent->fork.spawns >= SPAWNS_IN_A_ROW);
}

/* A single tick may be chance. */
static bool has_run_ruby(const struct rbp_engine *engine, const struct target *target)
{
	return target->fork.ruby_ticks > 1 + MOST_RUBY_NS / engine->accounting.tick_ns;
}

void rbp_fork_ticked(struct rbp_engine *engine, struct target *target, const struct rbp_observation *observation)
{
	if (!target->fork.parent || has_run_ruby(engine, target))
		return;
	const char *leaf = rbp_profile_leaf_name(engine->accounting.profile, observation->stack);

	target->fork.ticks++;
	/* A collection that is due in the parent comes in each copy. In an exec there is no stack to read. */
	target->fork.ruby_ticks +=
		!(observation->record->gc.flags & RBP_GC_ACTIVE) && *leaf != '[' && !starts_programs(leaf);
	if (has_run_ruby(engine, target))
		tell_parent(engine, target, false);
}

void rbp_fork_ended(struct rbp_engine *engine, struct target *target, const struct rbp_thread *last)
{
	uint64_t blocked_ns = 0;

	for (int group = RBP_GVL_WAIT; group < RBP_GROUPS; group++)
		blocked_ns += last->wall_ns[group];
	target->fork.only_spawned = target->fork.parent &&
				    (last->flags & (RBP_THREAD_EXECS | RBP_THREAD_EXEC_FAILED)) &&
				    !has_run_ruby(engine, target) && blocked_ns < MOST_BLOCKED_NS && !target->was_cut;
	if (target->fork.parent && target->base.ruby)
		tell_parent(engine, target, target->fork.only_spawned);
	engine->period.counts.spawning_forks += target->fork.only_spawned && rbp_fork_parent(engine, target);
}
