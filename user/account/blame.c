#include "account/blame.h"

#include <math.h>
#include <string.h>

#include "account/contexts.h"
#include "account/pending.h"
#include "account/pools.h"
#include "account/threads.h"
#include "profile/names.h"

/* A long wait is charged as it goes, so that little history is needed. */
#define HISTORY_NS (10 * RBP_SECOND)
#define MAX_HISTORY 65536
#define MAX_SUSPENDED 64

/*
 * Rows grow with victims times holders. So where more than THIN_FROM threads wait at once, each victim keeps only one
 * charge for every so long that it waits; and from NAMELESS_FROM, holders are told apart by all but their thread.
 */
#define THIN_FROM 16
#define NAMELESS_FROM 64
#define CHARGES_A_SECOND 1600
#define MAX_STEP_NS (250.0 * RBP_MS)
#define GOLDEN_RATIO 0.6180339887

static void note_suspended(struct rbp_account *account, const struct holdings *holds, uint64_t now)
{
	for (size_t i = 0; holds->suspended && i < RBP_MAX_HELD; i++) {
		if (!(holds->suspended >> i & 1) || (account->suspended.count == MAX_SUSPENDED &&
						     !rbp_table_find(&account->suspended, &holds->mutexes[i])))
			continue;
		struct rbp_suspended_hold *hold = rbp_table_get(&account->suspended, &holds->mutexes[i], NULL);

		hold->thread = holds->thread;
		hold->seen_ns = now;
	}
}

struct holdings rbp_blame_holdings(struct rbp_account *account, const struct rbp_observation *observation)
{
	const struct rbp_walk_record *record = observation->record;
	const struct rbp_view *view = &record->view;
	struct holdings holds = { .gvl = view->flags & RBP_VIEW_HOLDS_GVL ? view->gvl : 0,
				  .thread = view->thread,
				  .suspended = view->suspended,
				  .awaits_pool = *observation->pools.name.text };

	holds.vm_lock = holds.gvl && (view->flags & RBP_VIEW_HOLDS_VM_LOCK);
	memcpy(holds.mutexes, view->held, sizeof(holds.mutexes));
	memcpy(holds.pools, observation->pools.held, sizeof(holds.pools));
	note_suspended(account, &holds, record->header.time_ns);
	return holds;
}

struct rbp_table *rbp_account_suspended_holds(struct rbp_account *account)
{
	return &account->suspended;
}

bool rbp_blame_holds_any(const struct holdings *holds)
{
	return holds->gvl || holds->mutexes[0] || holds->pools[0] || holds->awaits_pool;
}

static void drop_oldest(struct rbp_account *account, size_t count)
{
	account->history.count -= count;
	memmove(account->history.items, account->history.items + count, account->history.count * sizeof(struct hold));
}

void rbp_blame_note(struct rbp_account *account, struct hold hold)
{
	if (!rbp_blame_holds_any(&hold.holds))
		return;
	if (account->history.count == MAX_HISTORY)
		drop_oldest(account, MAX_HISTORY / 2);
	hold.noted_ns = account->history.count ? account->history.items[account->history.count - 1].noted_ns : 0;
	hold.noted_ns = RBP_MAX(hold.noted_ns, hold.end_ns);
	RBP_VEC_PUSH(&account->history, hold);
}

void rbp_blame_forget(struct rbp_account *account, uint64_t now)
{
	size_t half = account->history.count / 2;
	struct crowd *crowd = &account->crowd;

	if (now >= crowd->since_ns + RBP_SECOND)
		*crowd =
			(struct crowd){ .since_ns = now, .before = crowd->waited_ns / (double)(now - crowd->since_ns) };
	if (half && account->history.items[half].noted_ns + HISTORY_NS < now)
		drop_oldest(account, half);
	RBP_VEC_EACH(holder, &account->holders)
		note_suspended(account, &(*holder)->open.holds, now);
	for (uint32_t i = account->suspended.count; i--;) {
		struct rbp_suspended_hold hold = *(struct rbp_suspended_hold *)rbp_table_at(&account->suspended, i);

		if (hold.seen_ns + HISTORY_NS < now)
			rbp_table_remove(&account->suspended, &hold.mutex);
	}
}

struct wait {
	struct thread *victim;
	enum rbp_state state;
	uint64_t wanted, start_ns, end_ns;
	double crowd; /* how many threads have lately been waiting at once */
};

/* The Mutex's place among those held, or -1. */
static int find_mutex(const struct holdings *holds, const struct wait *wait)
{
	for (int i = 0; wait->state == RBP_LOCK && i < RBP_MAX_HELD; i++)
		if (holds->mutexes[i] == wait->wanted)
			return i;
	return -1;
}

/* The number of the pool that the wait is for, or 0. */
static uint16_t pool_of(const struct wait *wait)
{
	return wait->state == RBP_LOCK ? wait->victim->open.place.pool : 0;
}

static bool has_connection(const struct holdings *holds, uint64_t pool)
{
	for (int i = 0; i < RBP_MAX_HELD; i++)
		if (holds->pools[i] == pool)
			return true;
	return false;
}

static bool includes(const struct holdings *holds, const struct wait *wait)
{
	if (wait->state == RBP_GVL_WAIT)
		return holds->gvl == wait->wanted;
	if (pool_of(wait))
		return has_connection(holds, wait->wanted);
	if (wait->victim->open.lock == RBP_LOCK_VM)
		return holds->vm_lock;
	if (wait->victim->open.lock == RBP_LOCK_AUTOLOAD)
		return holds->thread == wait->wanted;
	return find_mutex(holds, wait) >= 0;
}

/* A Mutex belongs to a fiber. While its thread runs another, what that one does is not the holder's doing. */
static struct place holders_place(struct rbp_account *account, const struct wait *wait, const struct hold *hold)
{
	int index = find_mutex(&hold->holds, wait);

	if (index < 0 || !(hold->holds.suspended >> index & 1))
		return hold->place;
	const struct rbp_suspended_hold *known = rbp_table_find(&account->suspended, &wait->wanted);

	return (struct place){ .stack = rbp_profile_push_name(account->accounting->profile, known ? known->stack : 0,
							      RBP_FRAME_SUSPENDED),
			       .thread_label = hold->place.thread_label,
			       .state = RBP_WAIT };
}

static double join_crowd(struct crowd *crowd, const struct thread *victim, uint64_t start_ns, uint64_t end_ns)
{
	crowd->since_ns = crowd->since_ns ? crowd->since_ns : start_ns;
	crowd->waited_ns += (double)(end_ns - start_ns) * open_offcpu_weight(&victim->open);
	return fmax(crowd->before, crowd->waited_ns / (double)RBP_MAX(rbp_excess(end_ns, crowd->since_ns), RBP_SECOND));
}

/* The weight that a charge is kept with, or 0. Victims are out of step, so that together they see every holder. */
static double thin(const struct wait *wait, double weight)
{
	struct thread *victim = wait->victim;
	double step = fmin(wait->crowd * RBP_SECOND / CHARGES_A_SECOND, MAX_STEP_NS);

	if (wait->crowd <= THIN_FROM || weight >= step)
		return weight;
	double before = victim->thinned_steps + victim->tid * GOLDEN_RATIO;

	victim->thinned_steps += weight / step;
	return floor(before + weight / step) > floor(before) ? step : 0;
}

void rbp_account_listen(struct rbp_account *account, rbp_charge_listener *listener, void *context)
{
	account->listener = listener;
	account->listener_context = context;
}

static void tell_listener(const struct rbp_account *account, const struct wait *wait, struct place holder,
			  double weight)
{
	const struct thread_label *thread_label = rbp_table_at(&account->thread_labels, holder.thread_label);

	if (account->listener)
		account->listener(account->listener_context,
				  &(struct rbp_charge){ .tid = wait->victim->tid,
							.state = wait->state,
							.start_ns = wait->start_ns,
							.weight_ns = weight,
							.stack = holder.stack,
							.endpoint = rbp_context_endpoint(account, holder.context),
							.thread_name = thread_label->name,
							.pending = rbp_pending_request(account, holder.context) });
}

static void add_charge(struct rbp_account *account, const struct wait *wait, struct place holder, double weight)
{
	const struct open_offcpu *open = &wait->victim->open;
	struct row_key key = { .place = holder,
			       .victim = open->place.thread_label,
			       .victim_context = rbp_pending_without_span(account, open->place.context),
			       .kind = wait->state == RBP_LOCK ? ROW_LOCK_BLAME : ROW_GVL_BLAME };

	tell_listener(account, wait, holder, weight / open_offcpu_weight(open));
	key.place.context = rbp_pending_without_span(account, key.place.context);
	key.place.pool = pool_of(wait);
	if (wait->crowd > NAMELESS_FROM)
		key.place.thread_label = THREAD_LABEL_NATIVE;
	if (wait->end_ns - open->offcpu.start_ns >= account->accounting->gvl_threshold_ns)
		key.time_ns = open->offcpu.start_ns;
	rbp_account_add_row(account, wait->victim, key, weight, 0, wait->end_ns);
}

static bool is_to_blame(const struct hold *hold, const struct wait *wait)
{
	if (hold->start_ns >= wait->end_ns || hold->end_ns < wait->start_ns)
		return false;
	/* A holder is stopped together with those who wait for it. */
	return hold->holds.thread != wait->victim->open.holds.thread && hold->place.state != RBP_STOPPED &&
	       includes(&hold->holds, wait);
}

/* Takes a holder of what was awaited, and how much of the wait it answers for. */
typedef void holder_taker(struct rbp_account *account, const struct wait *wait, const struct hold *hold, double weight);

static void charge(struct rbp_account *account, const struct wait *wait, const struct hold *hold, double weight)
{
	if (pool_of(wait))
		weight /= RBP_MAX(rbp_pool_numbered(account, pool_of(wait))->name.size, 1U);
	weight = thin(wait, weight * open_offcpu_weight(&wait->victim->open));
	if (weight > 0)
		add_charge(account, wait, holders_place(account, wait, hold), weight);
}

static void offer(struct rbp_account *account, const struct wait *wait, const struct hold *hold, holder_taker *take)
{
	double weight = hold->weight;

	if (!is_to_blame(hold, wait))
		return;
	if (hold->start_ns != hold->end_ns)
		weight *= (double)(RBP_MIN(hold->end_ns, wait->end_ns) - RBP_MAX(hold->start_ns, wait->start_ns));
	take(account, wait, hold, weight);
}

static void find_holders(struct rbp_account *account, const struct wait *wait, holder_taker *take)
{
	for (size_t i = account->history.count; i-- && account->history.items[i].noted_ns >= wait->start_ns;)
		offer(account, wait, &account->history.items[i], take);
	RBP_VEC_EACH(holder, &account->holders) {
		const struct open_offcpu *open = &(*holder)->open;

		offer(account, wait,
		      &(struct hold){ .start_ns = open->offcpu.start_ns,
				      .end_ns = UINT64_MAX,
				      .weight = open_offcpu_weight(open),
				      .holds = open->holds,
				      .place = open->place },
		      take);
	}
}

static void tell(struct rbp_account *account, const struct wait *wait, const struct hold *hold, double weight)
{
	tell_listener(account, wait, hold->place, weight);
}

/* Which GVL it needs is known from its last wait that had a stack. */
void rbp_account_tell_gvl_holders(struct rbp_account *account, uint32_t tid, uint64_t start_ns, uint64_t end_ns)
{
	struct thread *victim = rbp_account_thread(account, tid);
	struct wait wait = { .victim = victim,
			     .state = RBP_GVL_WAIT,
			     .wanted = victim->open.gvl,
			     .start_ns = start_ns,
			     .end_ns = end_ns };

	if (wait.wanted)
		find_holders(account, &wait, tell);
}

/* Without this, the holders of the victim's other locks would be scaled up to answer for the wait. */
static void charge_unseen(struct rbp_account *account, struct thread *victim, uint64_t start_ns, uint64_t end_ns)
{
	struct place holder = { .stack =
					rbp_profile_push_name(account->accounting->profile, 0, RBP_FRAME_UNSEEN_HOLDER),
				.state = RBP_UNKNOWN };

	add_charge(account,
		   &(struct wait){ .victim = victim, .state = RBP_LOCK, .start_ns = start_ns, .end_ns = end_ns },
		   holder, (double)(end_ns - start_ns) * open_offcpu_weight(&victim->open));
}

/* Counts the threads that waited for the victim's pool at one moment of its wait. Only waits with a stack are known. */
static void count_waiters(struct rbp_account *account, const struct thread *victim, uint64_t at_ns)
{
	uint16_t number = victim->open.place.pool;
	struct connection_pool *pool = rbp_pool_numbered(account, number);
	uint32_t count = 1;

	for (size_t i = account->history.count; i-- && account->history.items[i].noted_ns >= at_ns;) {
		const struct hold *hold = &account->history.items[i];

		count += hold->place.pool == number && hold->start_ns <= at_ns && at_ns < hold->end_ns;
	}
	RBP_VEC_EACH(other, &account->holders)
		count += *other != victim && (*other)->open.place.pool == number &&
			 (*other)->open.offcpu.start_ns <= at_ns;
	pool->most_waiters = RBP_MAX(pool->most_waiters, count);
}

void rbp_blame_wait(struct rbp_account *account, struct thread *victim, enum rbp_state state, uint64_t start_ns,
		    uint64_t end_ns)
{
	uint64_t wanted = state == RBP_LOCK ? victim->open.awaited : victim->open.gvl;

	if (state == RBP_LOCK && victim->open.place.pool && start_ns < end_ns)
		count_waiters(account, victim, start_ns + (end_ns - start_ns) / 2);
	if (state == RBP_LOCK && !wanted && start_ns < end_ns)
		charge_unseen(account, victim, start_ns, end_ns);
	if ((state != RBP_LOCK && state != RBP_GVL_WAIT) || !wanted || start_ns >= end_ns)
		return;
	struct wait wait = { .victim = victim,
			     .state = state,
			     .wanted = wanted,
			     .start_ns = start_ns,
			     .end_ns = end_ns,
			     .crowd = join_crowd(&account->crowd, victim, start_ns, end_ns) };

	find_holders(account, &wait, charge);
}
