/* Which uprobes each target has. Whatever goes wrong with one turns off only what it would have given. */
#pragma once
#include "engine/state.h"

extern const struct rbp_probe_type rbp_gc_probe, rbp_gvl_probe;

/* For a target that has just been recognised: plans those two, if its Ruby has a use for them. */
void rbp_probes_add_own(struct target *target);
void rbp_probes_add(struct target *target, const struct rbp_probe_type *type, uint64_t not_before_ns);
/* NULL if the target was never to have it. */
struct probe_slot *rbp_probes_find(const struct target *target, const struct rbp_probe_type *type);
bool rbp_probes_have_had(const struct target *target, const struct rbp_probe_type *type);
bool rbp_probes_have_backed_off(const struct target *target, const struct rbp_probe_type *type);
/* Each type is warned of once. */
bool rbp_probes_is_first_warning(struct rbp_engine *engine, const struct rbp_probe_type *type);

/* Asks for those that are due, and notes what has become of those asked for. */
void rbp_probes_update(struct rbp_engine *engine, struct target *target, uint64_t now);
/* Removes the GVL probe while it is hit so often that it slows the process. */
void rbp_probes_limit(struct rbp_engine *engine, struct target *target, uint64_t now, uint64_t interval_ns);
/* Adds the traps' cost to the engine's. */
void rbp_probes_charge(struct rbp_engine *engine, uint64_t hits, uint64_t interval_ns);
void rbp_probes_release(struct rbp_engine *engine, struct target *target);
/* Takes one out until this time. */
void rbp_probes_pause(struct rbp_engine *engine, struct target *target, struct probe_slot *slot, uint64_t until_ns);
/* As rbp_engine_back_off_probe(). */
uint64_t rbp_probes_back_off(struct rbp_engine *engine, struct target *target, struct probe_slot *slot, uint64_t now);
