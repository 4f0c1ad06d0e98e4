#include "engine/services.h"

#include "engine/probes.h"
#include "engine/shares.h"
#include "engine/sleepers.h"

/* What a feature sees is the first member. */
static struct target *whole(const struct rbp_target *target)
{
	return (struct target *)target;
}

const struct rbp_engine_options *rbp_engine_options(const struct rbp_engine *engine)
{
	return &engine->options;
}

const struct rbp_needs *rbp_engine_needs(const struct rbp_engine *engine)
{
	return &engine->needs;
}

struct rbp_capture *rbp_engine_capture(const struct rbp_engine *engine)
{
	return engine->capture;
}

uint64_t rbp_engine_now(const struct rbp_engine *engine)
{
	return rbp_capture_now(engine->capture);
}

uint32_t rbp_engine_target_count(const struct rbp_engine *engine)
{
	return engine->targets.count;
}

struct rbp_profile *rbp_engine_profile(const struct rbp_engine *engine)
{
	return engine->accounting.profile;
}

struct rbp_accounting *rbp_engine_accounting(struct rbp_engine *engine)
{
	return &engine->accounting;
}

struct rbp_accounting *rbp_engine_unsaved(struct rbp_engine *engine)
{
	return &engine->unsaved.accounting;
}

uint32_t rbp_engine_resolve_again(struct rbp_engine *engine, const struct rbp_target *target,
				  const struct rbp_walk_record *record)
{
	struct rbp_resolver_counts counts = engine->resolver.counts;
	bool is_whole;
	uint32_t stack = rbp_resolve(&engine->resolver, target->ruby, &whole(target)->names, record, &is_whole);

	engine->resolver.counts = counts;
	return stack;
}

void rbp_engine_update_vm(struct rbp_engine *engine, const struct rbp_target *target)
{
	struct rbp_vm vm = target->ruby->vm, current;

	if (!rbp_capture_get_vm(engine->capture, target->id, &current))
		return;
	vm.handoffs = current.handoffs;
	rbp_capture_set_vm(engine->capture, target->id, &vm);
}

uint64_t rbp_engine_sleeper(const struct rbp_engine *engine)
{
	return engine->poll.threads.keys.items[engine->poll.sleeper];
}

bool rbp_engine_sleeper_is_still(const struct rbp_engine *engine)
{
	return rbp_sleeper_is_still(engine);
}

void rbp_engine_add_probe(const struct rbp_target *target, const struct rbp_probe_type *type)
{
	rbp_probes_add(whole(target), type, 0);
}

void rbp_engine_add_probe_at(const struct rbp_target *target, const struct rbp_probe_type *type,
			     const struct rbp_probe_place *place)
{
	rbp_engine_add_probe(target, type);
	rbp_probes_find(whole(target), type)->place = place;
}

void rbp_engine_attach_probes(struct rbp_engine *engine, const struct rbp_target *target)
{
	rbp_probes_update(engine, whole(target), rbp_capture_now(engine->capture));
	if (engine->prober && !engine->options.discover)
		rbp_prober_wait(engine->prober);
}

bool rbp_engine_probe_has_failed(const struct rbp_target *target, const struct rbp_probe_type *type)
{
	const struct probe_slot *slot = rbp_probes_find(whole(target), type);

	return slot && slot->given_up;
}

void rbp_engine_pause_probe(struct rbp_engine *engine, const struct rbp_target *target,
			    const struct rbp_probe_type *type, uint64_t until_ns)
{
	rbp_probes_pause(engine, whole(target), rbp_probes_find(whole(target), type), until_ns);
}

uint64_t rbp_engine_back_off_probe(struct rbp_engine *engine, const struct rbp_target *target,
				   const struct rbp_probe_type *type, uint64_t now)
{
	return rbp_probes_back_off(engine, whole(target), rbp_probes_find(whole(target), type), now);
}

bool rbp_engine_has_room(const struct rbp_engine *engine, const struct rbp_target *target, uint64_t limit,
			 uint64_t used, uint64_t held)
{
	return rbp_shares_allow(engine, whole(target), limit, used, held);
}

void rbp_engine_note_lack(const struct rbp_target *target, enum rbp_stat_id statistic)
{
	rbp_shares_note_lack(whole(target), statistic);
}

double rbp_engine_slowdown(const struct rbp_engine *engine)
{
	return engine->cost.governor.slowdown;
}

uint32_t rbp_engine_check_spacing(const struct rbp_engine *engine)
{
	return check_spacing(engine);
}

void rbp_engine_add_cost(struct rbp_engine *engine, uint64_t ns)
{
	engine->cost.probe_ns += ns;
}

void rbp_engine_exempt_cost(struct rbp_engine *engine, uint64_t ns)
{
	engine->cost.governor.last.cost_ns += ns;
}
