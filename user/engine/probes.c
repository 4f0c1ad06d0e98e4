/* Which probes each target has. Whatever goes wrong with one turns off only what it would have given. */
#include <errno.h>
#include <string.h>

#include "engine/internal.h"
#include "ruby/vm/sites.h"
#include "ruby/vm/threads.h"

/* What a trap costs the target, which no program can time; and how much of the overhead limit traps may take. */
#define TRAP_NS 1500
#define TRAP_SHARE 0.5
#define HANDOFF_PAUSE_NS (10 * RBP_SECOND)

static const struct {
	const char *name, *loss;
	const struct rbp_sites *(*sites)(const struct rbp_ruby *ruby);
} kinds[RBP_PROBE_KINDS] = {
	[RBP_PROBE_GC] = { "GC", "collections are counted, but have no stack", rbp_sites_gc },
	[RBP_PROBE_HANDOFF] = { "GVL", "GVL wait is a lower bound", rbp_sites_handoff },
	[RBP_PROBE_GC_SWEEP] = { "heap", "it has no live objects in the profile", rbp_sites_gc_sweep },
};

static void give_up(struct rbp_engine *engine, struct target *target, enum rbp_probe_kind kind, const char *why)
{
	target->probes[kind].given_up = true;
	rbp_probe_release(engine->prober, &target->probes[kind].probe);
	if (why && first_warning(engine, WARNED_PROBE + kind))
		rbp_warn(kind == RBP_PROBE_GC_SWEEP
				 ? "go by the growth by class, or by `rbperf snapshot --heap`: they need no probe"
				 : "`rbperf doctor -p PID` says more; --no-probes does without and is silent",
			 "no %s probe in PID %d (%s): %s", kinds[kind].name, target->pid, why, kinds[kind].loss);
}

static void set_attached(struct rbp_engine *engine, struct target *target, enum rbp_probe_kind kind, bool attached)
{
	struct rbp_vm *vm = &target->ruby->vm;

	target->probes[kind].attached = attached;
	target->probes[kind].has_been_attached |= attached;
	if (kind != RBP_PROBE_HANDOFF)
		return;
	vm->flags = attached ? vm->flags & ~RBP_VM_SCAN_QUEUE : vm->flags | RBP_VM_SCAN_QUEUE;
	target->handoffs = 0;
	rbp_capture_set_vm(engine->capture, target->id, vm);
}

static bool is_wanted(const struct target *target, enum rbp_probe_kind kind)
{
	if (kind == RBP_PROBE_GC_SWEEP)
		return target->heap;
	return kind == RBP_PROBE_GC ? target->ruby->vm.gc_minor : rbp_sites_handoff_needed(target->ruby);
}

static void request(struct rbp_engine *engine, struct target *target, enum rbp_probe_kind kind)
{
	const struct rbp_ruby *ruby = target->ruby;

	if (!is_wanted(target, kind)) {
		give_up(engine, target, kind, NULL);
		return;
	}
	const struct rbp_sites *sites = kinds[kind].sites(ruby);
	/* The kernel would accept the probe, and never set it. */
	if (rbp_process_is_leaderless(&ruby->process))
		give_up(engine, target, kind, rbp_threads_main(ruby) ? "its first thread has ended" : NULL);
	else if (ruby->gc_is_loaded && kind != RBP_PROBE_HANDOFF)
		give_up(engine, target, kind, "its collector is a library of its own");
	else if (!sites->count)
		give_up(engine, target, kind, "its code has no place that is sure to be right");
	else
		target->probes[kind].probe =
			rbp_probe_request(engine->prober, kind, target->pid, target->family, ruby->binary, sites);
	if (target->probes[kind].probe || target->probes[kind].given_up)
		return;
	target->lacks.probes = true;
	give_up(engine, target, kind, "too many probes at once");
}

void rbp_probes_update(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	for (int kind = 0; engine->prober && target->ruby && !target->ended_ns && kind < RBP_PROBE_KINDS; kind++) {
		const struct probe_slot *slot = &target->probes[kind];
		int error;

		if (slot->attached || slot->given_up || now < slot->not_before_ns)
			continue;
		if (!slot->probe) {
			request(engine, target, kind);
			continue;
		}
		enum rbp_probe_status status = rbp_probe_status(engine->prober, slot->probe, &error);
		if (status == RBP_PROBE_ATTACHED)
			set_attached(engine, target, kind, true);
		else if (status == RBP_PROBE_FAILED)
			give_up(engine, target, kind,
				error == ESRCH	  ? NULL
				: error == EMFILE ? "ulimit -n is too low"
						  : strerror(error));
	}
}

static uint64_t affordable_hits(const struct rbp_engine *engine, uint64_t interval_ns)
{
	return (uint64_t)(TRAP_SHARE * engine->options.overhead_percent / 100 * (double)interval_ns / TRAP_NS);
}

/* Hits beyond what is affordable get a probe removed. A lower sampling rate would do nothing about them. */
void rbp_probes_charge(struct rbp_engine *engine, uint64_t hits, uint64_t interval_ns)
{
	engine->probe_cost_ns += TRAP_NS * RBP_MIN(hits, affordable_hits(engine, interval_ns));
}

void rbp_probes_limit(struct rbp_engine *engine, struct target *target, uint64_t now, uint64_t interval_ns)
{
	struct probe_slot *slot = &target->probes[RBP_PROBE_HANDOFF];
	struct rbp_vm vm;

	if (!slot->attached || !rbp_capture_get_vm(engine->capture, target->id, &vm))
		return;
	uint64_t hits = vm.handoffs - target->handoffs, since_ns = RBP_MAX(now - target->handoffs_ns, interval_ns);

	target->handoffs = vm.handoffs;
	target->handoffs_ns = now;
	if (hits <= affordable_hits(engine, since_ns))
		return;
	rbp_probe_release(engine->prober, &slot->probe);
	set_attached(engine, target, RBP_PROBE_HANDOFF, false);
	/* Each try costs the process, so they get rarer. */
	slot->not_before_ns = now + (HANDOFF_PAUSE_NS << RBP_MIN(target->handoff_pauses, 5));
	target->handoff_pauses++;
}

void rbp_probes_release(struct rbp_engine *engine, struct target *target)
{
	for (int kind = 0; kind < RBP_PROBE_KINDS; kind++) {
		struct probe_slot *slot = &target->probes[kind];
		int error;

		slot->has_been_attached |=
			slot->probe && rbp_probe_status(engine->prober, slot->probe, &error) == RBP_PROBE_ATTACHED;
		slot->attached = false;
		rbp_probe_release(engine->prober, &slot->probe);
	}
}
