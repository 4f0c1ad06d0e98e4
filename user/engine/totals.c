#include "engine/totals.h"

void rbp_totals_note_gc(struct rbp_engine *engine)
{
	EACH_TARGET(target, engine) {
		struct rbp_gc gc = is_live_ruby(target) ? rbp_ruby_gc(target->base.ruby) : (struct rbp_gc){ 0 };

		if (gc.flags)
			rbp_account_note_gc(target->base.account, &gc);
	}
}

uint64_t rbp_totals_read(struct rbp_engine *engine,
			 void (*give)(struct rbp_account *, const struct rbp_thread *, uint64_t))
{
	rbp_totals_note_gc(engine);
	uint64_t cut_ns = rbp_capture_now(engine->capture);

	rbp_capture_totals(engine->capture, &engine->period.totals);
	/* Whatever led to these totals must be in the accounts. A thread that ends meanwhile is struck off. */
	rbp_capture_drain(engine->capture);
	RBP_VEC_EACH(thread, &engine->period.totals.threads) {
		const struct target *target = find_target(engine, thread->target);

		if (target && is_live_ruby(target))
			give(target->base.account, thread, cut_ns);
	}
	engine->period.totals.threads.count = 0;
	return cut_ns;
}
