#include "engine/probes.h"

#include <errno.h>
#include <string.h>

#include "engine/shares.h"
#include "ruby/vm/sites.h"

#define TRAP_SHARE 0.5 /* of the overhead limit */
#define FIRST_PAUSE_NS (10 * RBP_SECOND)
#define MOST_PAUSE_DOUBLINGS 5

#define FIX "`rbperf doctor -p PID` says more; --no-probes does without and is silent"

const struct rbp_probe_type rbp_gc_probe = { .program = "on_gc_start",
					     .sites = rbp_sites_gc,
					     .in_collector = true,
					     .name = "GC",
					     .loss = "collections are counted, but have no stack",
					     .fix = FIX };

const struct rbp_probe_type rbp_gvl_probe = { .program = "on_gvl_handoff",
					      .sites = rbp_sites_handoff,
					      .name = "GVL",
					      .loss = "GVL wait is a lower bound",
					      .fix = FIX };

void rbp_probes_add(struct target *target, const struct rbp_probe_type *type, uint64_t not_before_ns)
{
	RBP_VEC_PUSH(&target->probes, { .type = type, .not_before_ns = not_before_ns });
}

void rbp_probes_add_own(struct target *target)
{
	struct rbp_ruby *ruby = target->base.ruby;

	if (ruby->vm.gc_minor)
		rbp_probes_add(target, &rbp_gc_probe, target->probes_from_ns);
	if (rbp_sites_handoff_needed(ruby)) {
		rbp_probes_add(target, &rbp_gvl_probe, target->probes_from_ns);
		ruby->vm.flags |= RBP_VM_SCAN_QUEUE;
	}
}

struct probe_slot *rbp_probes_find(const struct target *target, const struct rbp_probe_type *type)
{
	RBP_VEC_EACH(slot, &target->probes)
		if (slot->type == type)
			return slot;
	return NULL;
}

bool rbp_probes_have_had(const struct target *target, const struct rbp_probe_type *type)
{
	const struct probe_slot *slot = rbp_probes_find(target, type);

	return slot && slot->has_been_attached;
}

bool rbp_probes_have_backed_off(const struct target *target, const struct rbp_probe_type *type)
{
	const struct probe_slot *slot = rbp_probes_find(target, type);

	return slot && slot->back_offs;
}

bool rbp_probes_is_first_warning(struct rbp_engine *engine, const struct rbp_probe_type *type)
{
	RBP_VEC_EACH(known, &engine->warned.probes)
		if (*known == type)
			return false;
	RBP_VEC_PUSH(&engine->warned.probes, type);
	return true;
}

/* `why` is NULL for a process that is ending, which is no cause for a warning. */
static void give_up(struct rbp_engine *engine, const struct target *target, struct probe_slot *slot, const char *why)
{
	const struct rbp_probe_type *type = slot->type;

	slot->given_up = true;
	rbp_probe_release(engine->prober, &slot->probe);
	if (why && rbp_probes_is_first_warning(engine, type))
		rbp_warn(type->fix, "no %s probe in PID %d (%s): %s", type->name, target->base.pid, why, type->loss);
}

static void set_attached(struct rbp_engine *engine, struct target *target, struct probe_slot *slot, bool attached)
{
	struct rbp_vm *vm = &target->base.ruby->vm;

	slot->attached = attached;
	slot->has_been_attached |= attached;
	if (slot->type != &rbp_gvl_probe)
		return;
	vm->flags = attached ? vm->flags & ~RBP_VM_SCAN_QUEUE : vm->flags | RBP_VM_SCAN_QUEUE;
	target->handoffs.hits = 0;
	rbp_capture_set_vm(engine->capture, target->base.id, vm);
}

static void request(struct rbp_engine *engine, struct target *target, struct probe_slot *slot)
{
	const struct rbp_ruby *ruby = target->base.ruby;
	struct rbp_uprobe_plan plan = { .program = slot->type->program,
					.pid = target->base.pid,
					.family = target->base.family,
					.file = slot->place ? slot->place->file : ruby->binary->elf->fd,
					.sites = slot->place ? slot->place->sites : *slot->type->sites(ruby) };

	if (rbp_process_is_leaderless(&ruby->process)) {
		/* The kernel would accept the probe, and never set it. */
		give_up(engine, target, slot, "its first thread has ended");
	} else if (ruby->gc_is_loaded && slot->type->in_collector) {
		give_up(engine, target, slot, "its collector is a library of its own");
	} else if (!plan.sites.count) {
		give_up(engine, target, slot, "its code has no place that is sure to be right");
	} else if (!(slot->probe = rbp_probe_request(engine->prober, &plan))) {
		rbp_shares_note_lack(target, RBP_STAT_PROCESS_PROBES_WITHOUT_ROOM);
		give_up(engine, target, slot, "too many probes at once");
	}
}

static void take_status(struct rbp_engine *engine, struct target *target, struct probe_slot *slot)
{
	int error;
	enum rbp_probe_status status = rbp_probe_status(engine->prober, slot->probe, &error);

	if (status == RBP_PROBE_ATTACHED)
		set_attached(engine, target, slot, true);
	else if (status == RBP_PROBE_FAILED && error == ESRCH)
		give_up(engine, target, slot, NULL);
	else if (status == RBP_PROBE_FAILED)
		give_up(engine, target, slot, error == EMFILE ? "ulimit -n is too low" : strerror(error));
}

void rbp_probes_update(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	if (!engine->prober || !is_live_ruby(target))
		return;
	RBP_VEC_EACH(slot, &target->probes) {
		if (slot->attached || slot->given_up || now < slot->not_before_ns)
			continue;
		if (slot->probe)
			take_status(engine, target, slot);
		else
			request(engine, target, slot);
	}
}

void rbp_probes_pause(struct rbp_engine *engine, struct target *target, struct probe_slot *slot, uint64_t until_ns)
{
	rbp_probe_release(engine->prober, &slot->probe);
	set_attached(engine, target, slot, false);
	slot->not_before_ns = until_ns;
}

/* Each try costs the process, so they get rarer. */
uint64_t rbp_probes_back_off(struct rbp_engine *engine, struct target *target, struct probe_slot *slot, uint64_t now)
{
	rbp_probes_pause(engine, target, slot,
			 now + (FIRST_PAUSE_NS << RBP_MIN(slot->back_offs, MOST_PAUSE_DOUBLINGS)));
	slot->back_offs++;
	return slot->not_before_ns;
}

static uint64_t affordable_hits(const struct rbp_engine *engine, uint64_t interval_ns)
{
	return (uint64_t)(TRAP_SHARE * engine->options.overhead_percent / 100 * (double)interval_ns / RBP_TRAP_NS);
}

/* Hits beyond what is affordable get a probe removed. A lower sampling rate would do nothing about them. */
void rbp_probes_charge(struct rbp_engine *engine, uint64_t hits, uint64_t interval_ns)
{
	engine->cost.probe_ns += RBP_TRAP_NS * RBP_MIN(hits, affordable_hits(engine, interval_ns));
}

void rbp_probes_limit(struct rbp_engine *engine, struct target *target, uint64_t now, uint64_t interval_ns)
{
	struct probe_slot *slot = rbp_probes_find(target, &rbp_gvl_probe);
	struct rbp_vm vm;

	if (!slot || !slot->attached || !rbp_capture_get_vm(engine->capture, target->base.id, &vm))
		return;
	uint64_t hits = vm.handoffs - target->handoffs.hits,
		 since_ns = RBP_MAX(now - target->handoffs.counted_ns, interval_ns);

	target->handoffs.hits = vm.handoffs;
	target->handoffs.counted_ns = now;
	if (hits > affordable_hits(engine, since_ns))
		rbp_probes_back_off(engine, target, slot, now);
}

void rbp_probes_release(struct rbp_engine *engine, struct target *target)
{
	RBP_VEC_EACH(slot, &target->probes) {
		int error;

		slot->has_been_attached |=
			slot->probe && rbp_probe_status(engine->prober, slot->probe, &error) == RBP_PROBE_ATTACHED;
		slot->attached = false;
		rbp_probe_release(engine->prober, &slot->probe);
	}
}
