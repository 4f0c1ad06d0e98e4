#include "account/scale.h"

#include <math.h>

#include "account/emit.h"
#include "account/pools.h"
#include "profile/names.h"

/* How much of a total each kind of weight stands for. */
struct share {
	double exact, sampled, lost; /* sums of weights */
	double exact_scale, sampled_scale, rest;
};

/* A thread's waits for one connection pool. */
struct pool_waits {
	double weight, ns; /* of their rows, before and after scaling */
	struct share blame;
};

struct scaling {
	struct rbp_account *account;
	const struct thread *thread;
	const struct rbp_table *names;
	double names_weight;
	struct share groups[RBP_GROUPS]; /* RBP_RUNNING and RBP_GC are in CPU time */
	struct share blame[2];
	struct pool_waits pools[MAX_CONNECTION_POOLS + 1]; /* by number */
	double wall_per_cpu;
	double state_ns[RBP_STATES]; /* without the waits for pools */
};

static void fit_within(struct share *share, double total, double most_scale)
{
	double left = fmax(total - share->exact, 0), weight = share->sampled + share->lost;

	share->exact_scale = share->exact > total ? total / share->exact : 1;
	share->sampled_scale = weight > 0 ? fmin(left / weight, most_scale) : 0;
	share->rest = fmax(left - weight * share->sampled_scale, 0);
}

static void fit(struct share *share, double total)
{
	fit_within(share, total, RBP_MAX_SCALE_UP);
}

static struct share *share_of(struct scaling *scaling, const struct row_key *key)
{
	if (key->kind != ROW_TIME && key->place.pool)
		return &scaling->pools[key->place.pool].blame;
	if (key->kind != ROW_TIME)
		return &scaling->blame[key->kind == ROW_LOCK_BLAME];
	return &scaling->groups[key->place.state == RBP_GC ? RBP_GC : key->group];
}

/*
 * Ruby's own figure for GC time is exact where ticks are few, but it is the whole process's CPU time during the
 * collector's steps, and it can be turned off. It is used unless the ticks are too far from it for chance.
 */
static double gc_time_ns(struct rbp_account *account)
{
	double counter = (double)(account->last_gc.time_ns - account->first_gc.time_ns), ticks = account->gc_tick_ns;

	if (!account->gc_ticks || counter <= 0)
		return 0;
	counter *= account->seen_tick_ns / (account->seen_tick_ns + account->lost_tick_ns);
	double period = ticks / (double)account->gc_ticks;
	return fabs(counter - ticks) <= 0.15 * ticks + 4 * sqrt(fmax(counter, ticks) * period) ? counter : 0;
}

static void fit_cpu(struct scaling *scaling)
{
	const struct rbp_thread *totals = &scaling->thread->totals;
	struct share *running = &scaling->groups[RBP_RUNNING], *gc = &scaling->groups[RBP_GC];
	struct rbp_account *account = scaling->account;
	double cpu = (double)rbp_excess(totals->cpu_ns, totals->cpu_base_ns), early = (double)totals->early_ticks_ns;
	double weight = running->sampled + running->lost + early + gc->sampled, counter = gc_time_ns(account);

	if (gc->sampled > 0) {
		gc->sampled_scale = counter > 0 ? fmin(counter / account->gc_tick_ns, cpu / gc->sampled)
						: fmin(cpu / weight, RBP_MAX_SCALE_UP);
		account->summary.gc_scaled |= counter > 0;
	}
	running->sampled += early;
	fit(running, cpu - gc->sampled * gc->sampled_scale);
	running->rest += early * running->sampled_scale;
	scaling->wall_per_cpu = cpu > 0 ? (double)totals->wall_ns[RBP_RUNNING] / cpu : 0;
}

static void emit_one(struct scaling *scaling, const struct row *row, double ns)
{
	double values[RBP_VALUES] = { 0 };

	if (row->key.kind == ROW_COLLECTION) {
		values[RBP_VALUE_GC_COUNT] = (double)row->count;
	} else if (row->key.kind != ROW_TIME) {
		values[row->key.kind == ROW_LOCK_BLAME ? RBP_VALUE_LOCK_BLAME : RBP_VALUE_GVL_BLAME] = ns;
	} else if (row->key.group == RBP_RUNNING) {
		values[RBP_VALUE_SAMPLES] = (double)row->count;
		values[RBP_VALUE_CPU] = ns;
		values[RBP_VALUE_WALL] = ns * scaling->wall_per_cpu;
	} else {
		values[RBP_VALUE_WALL] = ns;
	}
	if (row->key.kind == ROW_TIME && row->key.place.pool)
		scaling->pools[row->key.place.pool].ns += round(ns);
	else if (row->key.kind == ROW_TIME)
		scaling->state_ns[row->key.place.state] += round(ns); /* as the sample has it */
	rbp_emit(scaling->account, scaling->thread, row, values);
}

/* A count is not divided: it goes to the first name. */
static void emit(struct scaling *scaling, const struct row *row, double ns)
{
	struct row part = *row;

	if (*row_own_thread_label(&part.key) != THREAD_LABEL_NATIVE || scaling->names_weight <= 0) {
		emit_one(scaling, row, ns);
		return;
	}
	RBP_TABLE_EACH(struct name_share, name, scaling->names) {
		*row_own_thread_label(&part.key) = name->thread_label;
		emit_one(scaling, &part, ns * name->weight / scaling->names_weight);
		part.count = 0;
	}
}

static void emit_rows(struct scaling *scaling, bool blame)
{
	for (struct row_cursor at = { .rows = &scaling->thread->rows }; rbp_rows_next(&at);) {
		const struct row *row = &at.row;
		const struct share *share = share_of(scaling, &row->key);

		if (blame == row_is_blame(&row->key))
			emit(scaling, row,
			     row->weight_ns * (row->key.exact ? share->exact_scale : share->sampled_scale));
	}
}

static void emit_stackless(struct scaling *scaling, const char *frame, struct row_key key, double ns, uint64_t count)
{
	struct row row = { .key = key, .count = count, .end_ns = scaling->thread->end_wall_ns };

	if (ns < 1 && !count)
		return;
	row.key.place.stack = rbp_profile_push_name(scaling->account->accounting->profile, 0, frame);
	emit(scaling, &row, ns);
}

static void emit_remainders(struct scaling *scaling)
{
	const struct thread *thread = scaling->thread;

	for (uint32_t group = 0; group < RBP_GROUPS; group++) {
		const struct share *share = &scaling->groups[group];
		/* Only the stack tells a sleep from a wait with a deadline. */
		uint32_t state = group >= RBP_STATES || group == RBP_SLEEP ? RBP_UNKNOWN : group;
		struct row_key key = { .place = { .thread_label = thread->thread_label, .state = state },
				       .group = group };

		emit_stackless(scaling, RBP_FRAME_LOST, key, share->lost * share->sampled_scale,
			       group == RBP_RUNNING ? thread->totals.lost_ticks : 0);
		emit_stackless(scaling, RBP_FRAME_UNSAMPLED, key, share->rest, 0);
	}
	/* On a CPU for so short a time that the kernel's clock of it has not moved. */
	if (scaling->wall_per_cpu <= 0)
		emit_stackless(
			scaling, RBP_FRAME_UNSAMPLED,
			(struct row_key){ .place = { .thread_label = thread->thread_label, .state = RBP_RUNNING },
					  .group = RBP_EARLY },
			(double)thread->totals.wall_ns[RBP_RUNNING], 0);
}

/*
 * A pool has several holders at once, so those that were seen cannot stand for the rest. Their blame is scaled up only
 * as much as the waits were.
 */
static void fit_pool_blame(struct pool_waits *waits)
{
	fit_within(&waits->blame, waits->ns, waits->weight > 0 ? waits->ns / waits->weight : 0);
}

static void scale_blame(struct scaling *scaling)
{
	uint32_t pool_count = scaling->account->connection_pools.count;

	for (uint32_t pool = 1; pool <= pool_count; pool++)
		fit_pool_blame(&scaling->pools[pool]);
	fit(&scaling->blame[0], scaling->state_ns[RBP_GVL_WAIT]);
	fit(&scaling->blame[1], scaling->state_ns[RBP_LOCK]);
	emit_rows(scaling, true);
	for (int lock = 0; lock < 2; lock++)
		emit_stackless(scaling, RBP_FRAME_UNSAMPLED,
			       (struct row_key){ .place.state = RBP_UNKNOWN,
						 .victim = scaling->thread->thread_label,
						 .kind = lock ? ROW_LOCK_BLAME : ROW_GVL_BLAME },
			       scaling->blame[lock].rest, 0);
	for (uint32_t pool = 1; pool <= pool_count; pool++)
		emit_stackless(scaling, RBP_FRAME_UNSEEN_HOLDER,
			       (struct row_key){ .place = { .state = RBP_UNKNOWN, .pool = pool },
						 .victim = scaling->thread->thread_label,
						 .kind = ROW_LOCK_BLAME },
			       scaling->pools[pool].blame.rest, 0);
}

void rbp_scale_thread(struct rbp_account *account, const struct thread *thread, const struct rbp_table *names)
{
	struct scaling scaling = { .account = account, .thread = thread, .names = names };
	struct rbp_account_summary *summary = &account->summary;

	for (struct row_cursor at = { .rows = &thread->rows }; rbp_rows_next(&at);) {
		const struct row *row = &at.row;
		struct share *share = share_of(&scaling, &row->key);

		*(row->key.exact ? &share->exact : &share->sampled) += row->weight_ns;
		if (row->key.kind == ROW_TIME)
			scaling.pools[row->key.place.pool].weight += row->weight_ns;
	}
	for (int group = 0; group < RBP_GROUPS; group++) {
		scaling.groups[group].lost =
			(double)rbp_excess(thread->totals.lost_ns[group], thread->recovered_ns[group]);
		if (group != RBP_RUNNING && group != RBP_GC)
			fit(&scaling.groups[group], (double)thread->totals.wall_ns[group]);
	}
	for (uint32_t i = 0; names && i < names->count; i++)
		scaling.names_weight += ((const struct name_share *)rbp_table_at(names, i))->weight;
	fit_cpu(&scaling);
	emit_rows(&scaling, false);
	emit_remainders(&scaling);
	scale_blame(&scaling);

	summary->gvl_wait_ns += (uint64_t)scaling.state_ns[RBP_GVL_WAIT];
	summary->gc_ns += (uint64_t)scaling.state_ns[RBP_GC];
	summary->storm_ns += thread->totals.wall_ns[RBP_STORM];
	for (int i = 0; i < RBP_WAIT_BUCKETS; i++)
		summary->gvl_waits[i] += thread->totals.gvl_waits[i];
}

void rbp_scale_collections(struct rbp_account *account)
{
	struct rbp_account_summary *summary = &account->summary;
	struct rbp_profile *profile = account->accounting->profile;

	summary->gc_major = account->last_gc.major_count - account->first_gc.major_count;
	summary->gc_minor = rbp_excess(account->last_gc.count - account->first_gc.count, summary->gc_major);
	for (int major = 0; major < 2; major++) {
		uint64_t missed = major ? rbp_excess(summary->gc_major, account->seen_major)
					: rbp_excess(summary->gc_minor, account->seen_minor);
		struct row row = { .key.kind = ROW_COLLECTION,
				   .end_ns = account->polled_ns + account->accounting->wall_offset_ns };
		double values[RBP_VALUES] = { [RBP_VALUE_GC_COUNT] = (double)missed };

		if (!missed)
			continue;
		row.key.place.stack = rbp_profile_push_name(profile, 0, RBP_FRAME_UNSAMPLED);
		row.key.place.state = RBP_GC;
		row.key.place.gc_info = GC_INFO_KNOWN | (major ? RBP_GC_MAJOR_NO_REASON : 0);
		rbp_emit(account, NULL, &row, values);
	}
	if (!rbp_account_knows_gc_kinds(account))
		summary->gc_major = 0;
}
