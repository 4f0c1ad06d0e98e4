#include "engine/records.h"

#include "engine/candidates.h"
#include "engine/discovery.h"
#include "engine/features.h"
#include "engine/forks.h"
#include "engine/observation.h"
#include "engine/recognition.h"
#include "engine/selection.h"
#include "engine/targets.h"

/* False if its target is not Ruby. */
static bool observe(struct rbp_engine *engine, struct target *target, const struct rbp_walk_record *record,
		    enum rbp_state state, struct rbp_observation *observation)
{
	/* Only a forked Ruby whose announcement was lost is walked before it is recognised. */
	if (!target->base.ruby && target->look.next_ns)
		rbp_recognition_look(engine, rbp_capture_now(engine->capture));
	if (target->base.ruby)
		*observation = rbp_observation_make(engine, target, record, state);
	return target->base.ruby;
}

static void take_tick(struct rbp_engine *engine, struct target *target, const struct rbp_walk_record *record)
{
	struct rbp_observation observation;

	if (!observe(engine, target, record, RBP_RUNNING, &observation))
		return;
	engine->first_tick_ns = engine->first_tick_ns ? engine->first_tick_ns : record->header.time_ns;
	rbp_fork_ticked(engine, target, &observation);
	rbp_account_tick(target->base.account, &observation);
}

static void take_collection(struct rbp_engine *engine, struct target *target, const struct rbp_walk_record *record)
{
	struct rbp_observation observation;

	if (observe(engine, target, record, RBP_RUNNING, &observation))
		rbp_account_collection(target->base.account, &observation);
}

static void take_offcpu_start(struct rbp_engine *engine, struct target *target, const struct rbp_walk_record *record)
{
	struct rbp_observation observation;

	engine->cost.wait_records++;
	if (!observe(engine, target, record, record->offcpu.state, &observation))
		return;
	if (observation.incomplete) {
		/* As if it had not been walked: a poll reads it if it is long. */
		ask_for_thread_table(engine);
		return;
	}
	engine->period.counts.walked_offcpu++;
	rbp_account_offcpu_start(target->base.account, &observation, false);
}

static void take_offcpu_end(struct target *target, const struct rbp_offcpu_record *record)
{
	if (target->base.account)
		rbp_account_offcpu_end(target->base.account, record);
	if (record->offcpu.flags & RBP_OFFCPU_WALKED)
		EACH_FEATURE(target, wake, record);
}

/* A walk is named even if its feature has no use for it, because the next may share frames with it. */
static void give_to_feature(struct rbp_engine *engine, struct target *target, const struct rbp_record *record)
{
	int id = rbp_record_feature(record);
	const struct rbp_feature *feature = rbp_features[id];
	struct rbp_observation observation;

	if (!rbp_record_is_walk(record)) {
		if (engine->features[id])
			feature->record(engine->features[id], target->features[id], record);
	} else if (observe(engine, target, (const void *)record, RBP_RUNNING, &observation) && target->features[id] &&
		   feature->walk) {
		feature->walk(target->features[id], &observation);
	}
}

void rbp_engine_take_record(struct rbp_engine *engine, const struct rbp_record *record)
{
	const void *whole = record;

	engine->cost.records++;
	if (!rbp_record_is_cores(record)) {
		give_to_feature(engine, rbp_target_get(engine, record->target), record);
		return;
	}
	switch ((enum rbp_record_kind)record->kind) {
	case RBP_RECORD_TICK:
		take_tick(engine, rbp_target_get(engine, record->target), whole);
		break;
	case RBP_RECORD_GC:
		take_collection(engine, rbp_target_get(engine, record->target), whole);
		break;
	case RBP_RECORD_OFFCPU_START:
		take_offcpu_start(engine, rbp_target_get(engine, record->target), whole);
		break;
	case RBP_RECORD_OFFCPU_END:
		take_offcpu_end(rbp_target_get(engine, record->target), whole);
		break;
	case RBP_RECORD_THREAD_END:
		rbp_target_thread_ended(engine, &((const struct rbp_thread_record *)whole)->thread, record->time_ns);
		break;
	case RBP_RECORD_TARGET:
		rbp_recognition_announced(engine, rbp_target_get(engine, record->target), whole);
		break;
	case RBP_RECORD_CODE:
		rbp_recognition_code_changed(engine, rbp_target_get(engine, record->target));
		break;
	case RBP_RECORD_CHANGE:
		rbp_selection_changed(engine, rbp_target_get(engine, record->target), whole);
		break;
	case RBP_RECORD_UNFOLLOWED_CHANGE:
		rbp_discovery_changed(engine, (int)record->tid);
		break;
	case RBP_RECORD_UNFOLLOWED_FORK:
		rbp_candidates_forked(engine, (int)record->tid,
				      (int)((const struct rbp_fork_record *)whole)->parent_pid);
		break;
	}
}
