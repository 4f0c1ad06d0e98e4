#include "engine/checkpoints.h"

#include "engine/engine.h"
#include "engine/features.h"
#include "engine/flush.h"
#include "engine/statistics.h"
#include "engine/totals.h"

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

struct rbp_checkpoint rbp_engine_checkpoint(struct rbp_engine *engine)
{
	struct rbp_accounting *accounting = &engine->unsaved.accounting;
	uint64_t now = rbp_totals_read(engine, rbp_account_thread_checkpoint);

	EACH_TARGET(target, engine) {
		if (!target->base.account || target->fork.only_spawned)
			continue;
		EACH_FEATURE(target, checkpoint);
		rbp_flush_unsaved(engine, target, false);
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
