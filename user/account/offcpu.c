#include "account/offcpu.h"

#include "account/blame.h"
#include "account/places.h"
#include "account/pools.h"
#include "account/threads.h"
#include "profile/names.h"

/* How often a wait that goes on is blamed. */
#define BLAME_INTERVAL_NS RBP_SECOND

struct part {
	enum rbp_state group, state;
	uint64_t start_ns, end_ns;
};

/* An interval has three parts, any of which may be empty: its own wait, then that for the GVL, then that for a core. */
static void split(const struct rbp_offcpu *offcpu, enum rbp_state state, uint64_t end_ns, struct part parts[3])
{
	/* A poll that found the thread in the GVL's queue came too late to see what it had waited for before. */
	if (state == RBP_GVL_WAIT && offcpu->ready_ns < offcpu->woken_ns)
		state = RBP_UNKNOWN;
	parts[0] = (struct part){
		.group = offcpu->group, .state = state, .start_ns = offcpu->start_ns, .end_ns = offcpu->ready_ns
	};
	parts[1] = (struct part){
		.group = RBP_GVL_WAIT, .state = RBP_GVL_WAIT, .start_ns = offcpu->ready_ns, .end_ns = offcpu->woken_ns
	};
	parts[2] = (struct part){ .group = offcpu->group == RBP_STORM ? RBP_STORM : RBP_RUNNABLE,
				  .state = RBP_RUNNABLE,
				  .start_ns = offcpu->woken_ns,
				  .end_ns = end_ns };
}

static void forget_holder(struct rbp_account *account, const struct thread *thread)
{
	RBP_VEC_EACH(holder, &account->holders)
		if (*holder == thread)
			*holder = account->holders.items[--account->holders.count];
}

void rbp_offcpu_drop(struct rbp_account *account, struct thread *thread)
{
	if (thread->open.offcpu.start_ns && rbp_blame_holds_any(&thread->open.holds))
		forget_holder(account, thread);
	thread->open.offcpu.start_ns = 0;
}

static void flush_wait(struct rbp_account *account, struct thread *thread)
{
	struct row *wait = &thread->wait;

	if (!wait->end_ns)
		return;
	if (wait->end_ns - wait->key.time_ns < account->accounting->gvl_threshold_ns)
		wait->key.time_ns = 0;
	rbp_account_add_row(account, thread, wait->key, wait->weight_ns, 0,
			    wait->end_ns + thread->wait_offset_ns - account->accounting->wall_offset_ns);
	*wait = (struct row){ 0 };
}

/* In a timeline a GVL wait is one sample, though the kernel may see it as several intervals. */
static void add_wait(struct rbp_account *account, struct thread *thread, const struct row *piece, bool continues)
{
	struct row *wait = &thread->wait;

	if (!continues || wait->key.place.stack != piece->key.place.stack ||
	    wait->key.place.context != piece->key.place.context || wait->key.exact != piece->key.exact)
		flush_wait(account, thread);
	if (!wait->end_ns)
		wait->key = piece->key;
	wait->weight_ns += piece->weight_ns;
	wait->end_ns = piece->end_ns;
	thread->wait_offset_ns = account->accounting->wall_offset_ns;
}

static struct hold charge_part(struct rbp_account *account, struct thread *thread, const struct part *part)
{
	const struct open_offcpu *open = &thread->open;
	double scale = open_offcpu_weight(open);
	struct hold hold = { .start_ns = part->start_ns,
			     .end_ns = part->end_ns,
			     .weight = scale,
			     .holds = open->holds,
			     .place = open->place };

	hold.place.state = part->state;
	hold.place.pool = part->state == RBP_LOCK ? hold.place.pool : 0;
	struct row row = {
		.key = { .place = hold.place, .group = part->group, .exact = scale == 1, .time_ns = part->start_ns },
		.weight_ns = scale * (double)(part->end_ns - part->start_ns),
		.end_ns = part->end_ns
	};
	if (part->state == RBP_GVL_WAIT && account->accounting->timeline)
		add_wait(account, thread, &row, open->offcpu.flags & RBP_OFFCPU_CONTINUES);
	else
		rbp_account_add_row(account, thread, row.key, row.weight_ns, 0, row.end_ns);

	uint64_t blamed_ns = part->state == open->place.state ? open->blamed_ns : 0;
	rbp_blame_wait(account, thread, part->state, RBP_MAX(part->start_ns, blamed_ns), part->end_ns);
	return hold;
}

/* `offcpu` is the open one as it stands at `end_ns`. Unless `over`, only its period has ended. */
static void charge(struct rbp_account *account, struct thread *thread, const struct rbp_offcpu *offcpu, uint64_t end_ns,
		   bool over)
{
	struct part parts[3];
	bool waited = false;

	split(offcpu, thread->open.place.state, end_ns, parts);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		parts[i].start_ns = RBP_MAX(parts[i].start_ns, thread->open.cut_ns);
		if (parts[i].end_ns <= parts[i].start_ns || parts[i].group >= RBP_GROUPS)
			continue;
		struct hold hold = charge_part(account, thread, &parts[i]);

		/* A waiter is woken when the GVL is its to take, so the others now wait for it to get a core. */
		if (parts[i].state == RBP_GVL_WAIT)
			hold.holds.gvl = 0;
		else if (waited)
			hold.holds.gvl = thread->open.gvl;
		if (over)
			rbp_blame_note(account, hold);
		waited = parts[i].state == RBP_GVL_WAIT;
		if (offcpu->flags & RBP_OFFCPU_LOST)
			thread->recovered_ns[parts[i].group] += (parts[i].end_ns - parts[i].start_ns) * offcpu->scale;
	}
	thread->open.cut_ns = thread->open.blamed_ns = end_ns;
	if (over)
		rbp_offcpu_drop(account, thread);
}

static void open_offcpu(struct rbp_account *account, struct thread *thread, const struct rbp_observation *observation,
			bool polled)
{
	const struct rbp_walk_record *record = observation->record;

	rbp_offcpu_drop(account, thread);
	thread->open =
		(struct open_offcpu){ .offcpu = record->offcpu,
				      .place = rbp_account_place(account, thread, observation, observation->state),
				      .holds = rbp_blame_holdings(account, observation),
				      .gvl = record->view.gvl,
				      .awaited = *observation->pools.name.text ? observation->pools.awaited
									       : record->view.awaited,
				      .leaf = record->leaf,
				      .lock = record->view.lock,
				      .polled = polled };
	thread->open.place.pool = rbp_pool_number(account, &observation->pools.name);
	/* An interval can get its stack after a period has had some of its time. */
	if (thread->at_cut.offcpu.start_ns == record->offcpu.start_ns)
		thread->open.cut_ns = thread->open.blamed_ns = thread->cut_ns;
	if (rbp_blame_holds_any(&thread->open.holds))
		RBP_VEC_PUSH(&account->holders, thread);
}

void rbp_account_offcpu_start(struct rbp_account *account, const struct rbp_observation *observation, bool polled)
{
	open_offcpu(account, rbp_account_thread(account, observation->record->header.tid), observation, polled);
}

void rbp_account_offcpu_end(struct rbp_account *account, const struct rbp_offcpu_record *record)
{
	struct thread *thread = rbp_account_thread(account, record->header.tid);
	const struct rbp_offcpu *offcpu = &record->offcpu;
	uint64_t wait_start = offcpu->group == RBP_GVL_WAIT ? offcpu->start_ns : offcpu->ready_ns;

	if (thread->open.offcpu.start_ns == offcpu->start_ns) {
		charge(account, thread, offcpu, record->header.time_ns, true);
	} else if (account->accounting->timeline && !(offcpu->flags & RBP_OFFCPU_LOST) &&
		   offcpu->woken_ns - wait_start >= account->accounting->gvl_threshold_ns) {
		/* A long wait keeps its time even without a stack. */
		struct place place = { .stack = rbp_profile_push_name(account->accounting->profile, 0,
								      RBP_FRAME_UNSAMPLED),
				       .thread_label = thread->thread_label,
				       .state = RBP_GVL_WAIT };

		rbp_account_add_row(
			account, thread,
			(struct row_key){ .place = place, .group = RBP_GVL_WAIT, .exact = true, .time_ns = wait_start },
			(double)(offcpu->woken_ns - wait_start), 0, offcpu->woken_ns);
	}
}

bool rbp_account_has_offcpu(const struct rbp_account *account, const struct rbp_thread *thread)
{
	const struct thread_entry *entry = rbp_table_find(&account->threads, &thread->tid);

	return entry && entry->thread->open.offcpu.start_ns == thread->offcpu.start_ns;
}

void rbp_account_revise_pools(struct rbp_account *account, rbp_held_pools_reader *read, void *context)
{
	RBP_TABLE_EACH(struct thread_entry, entry, &account->threads) {
		struct open_offcpu *open = &entry->thread->open;

		if (!open->offcpu.start_ns || !read(context, open->holds.thread, open->leaf, open->holds.pools))
			continue;
		forget_holder(account, entry->thread);
		if (rbp_blame_holds_any(&open->holds))
			RBP_VEC_PUSH(&account->holders, entry->thread);
	}
}

void rbp_account_parked(struct rbp_account *account, const struct rbp_observation *observation, uint64_t length_ns)
{
	struct thread *thread = rbp_account_thread(account, 0);
	uint64_t now = observation->record->header.time_ns;
	struct rbp_offcpu offcpu = {
		.start_ns = now - length_ns, .ready_ns = now, .woken_ns = now, .scale = 1, .group = observation->state
	};

	open_offcpu(account, thread, observation, true);
	thread->open.offcpu = offcpu;
	charge(account, thread, &offcpu, now, true);
	flush_wait(account, thread);
}

void rbp_account_poll(struct rbp_account *account, uint64_t now)
{
	RBP_TABLE_EACH(struct thread_entry, entry, &account->threads) {
		struct open_offcpu *open = &entry->thread->open;
		uint64_t from = RBP_MAX(open->offcpu.start_ns, open->blamed_ns);

		if (!open->offcpu.start_ns || open->offcpu.start_ns + account->accounting->long_offcpu_ns > now)
			continue;
		open->polled = true;
		if (from + BLAME_INTERVAL_NS <= now) {
			rbp_blame_wait(account, entry->thread, open->place.state, from, now);
			open->blamed_ns = now;
		}
	}
	account->polled_ns = now;
	rbp_blame_forget(account, now);
}

void rbp_offcpu_finish(struct rbp_account *account, struct thread *thread, uint64_t end_ns, bool last)
{
	struct rbp_thread *totals = &thread->totals;
	struct rbp_offcpu offcpu = totals->offcpu;
	struct part parts[3];

	if (!offcpu.start_ns) {
		totals->wall_ns[RBP_RUNNING] += rbp_excess(end_ns, totals->since_ns);
	} else if (offcpu.start_ns < end_ns && offcpu.group < RBP_GROUPS) {
		if (offcpu.woken_ns < offcpu.start_ns || offcpu.woken_ns > end_ns)
			offcpu.woken_ns = end_ns;
		if (offcpu.ready_ns < offcpu.start_ns || offcpu.ready_ns > offcpu.woken_ns)
			offcpu.ready_ns = offcpu.woken_ns;
		split(&offcpu, offcpu.state, end_ns, parts);
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
			uint64_t length = parts[i].end_ns - parts[i].start_ns;

			totals->wall_ns[parts[i].group] += length;
			totals->lost_ns[parts[i].group] += offcpu.flags & RBP_OFFCPU_LOST ? length * offcpu.scale : 0;
		}
		if (thread->open.offcpu.start_ns == offcpu.start_ns)
			charge(account, thread, &offcpu, end_ns, last);
	}
	if (last)
		rbp_offcpu_drop(account, thread);
	flush_wait(account, thread);
}
