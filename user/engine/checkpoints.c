/* What a recording has gained since it was last saved. The cost follows that, and not the recording's length. */
#include "engine/internal.h"

void rbp_checkpoints_open(struct rbp_engine *engine)
{
	engine->unsaved.accounting = engine->accounting;
	engine->unsaved.accounting.sheet = rbp_profile_new_like(engine->accounting.profile);
	engine->unsaved.processes = rbp_statistics_new();
	engine->accounting.unsaved = &engine->unsaved.accounting;
}

void rbp_checkpoints_close(struct rbp_engine *engine)
{
	rbp_profile_free(&engine->unsaved.accounting.sheet);
	rbp_profile_free(&engine->unsaved.given);
	rbp_table_clear(&engine->unsaved.processes);
}

void rbp_checkpoint_account(struct rbp_engine *engine, struct target *target, bool last)
{
	struct rbp_account_summary summary = rbp_account_checkpoint(target->account, last);

	rbp_statistics_add_unsaved(engine, target, &summary);
}

struct rbp_checkpoint rbp_engine_checkpoint(struct rbp_engine *engine)
{
	struct rbp_accounting *accounting = &engine->unsaved.accounting;
	uint64_t now = rbp_period_read_totals(engine, rbp_account_thread_checkpoint);

	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets) {
		if (!entry->target->account || entry->target->only_spawned)
			continue;
		EACH_FEATURE(engine, checkpoint, entry->target);
		rbp_checkpoint_account(engine, entry->target, false);
	}
	/* The first sheet was made before the recording began, and the statistics name the time that it covers. */
	accounting->sheet->start_ns = accounting->profile->start_ns;
	accounting->sheet->period = accounting->profile->period;
	rbp_statistics_write_unsaved(engine, now);

	rbp_profile_free(&engine->unsaved.given);
	engine->unsaved.given = accounting->sheet;
	accounting->sheet = rbp_profile_new_like(accounting->profile);
	accounting->timeline_rows = accounting->span_entries = 0;
	return (struct rbp_checkpoint){ accounting->profile, engine->unsaved.given };
}
