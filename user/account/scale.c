/* Scales a thread's rows to its totals. What the rows cannot answer for goes to [lost] or [unsampled]. */
#include <math.h>

#include "account/internal.h"
#include "account/stretch.h"
#include "profile/names.h"

/* How much of a total each kind of weight stands for. */
struct share {
	double exact, sampled, lost; /* sums of weights */
	double exact_scale, sampled_scale, rest;
};

struct settlement {
	struct rbp_account *account;
	const struct thread *thread;
	const struct rbp_table *names;
	double names_weight;
	struct share groups[RBP_GROUPS]; /* RBP_RUNNING and RBP_GC are in CPU time */
	struct share blame[2];
	double wall_per_cpu;
	double state_ns[RBP_STATES];
};

static void fit(struct share *share, double total)
{
	double left = fmax(total - share->exact, 0), weight = share->sampled + share->lost;

	share->exact_scale = share->exact > total ? total / share->exact : 1;
	share->sampled_scale = weight > 0 ? fmin(left / weight, RBP_MAX_STRETCH) : 0;
	share->rest = fmax(left - weight * share->sampled_scale, 0);
}

static struct share *share_of(struct settlement *settlement, const struct row_key *key)
{
	if (key->kind != ROW_TIME)
		return &settlement->blame[key->kind == ROW_LOCK_BLAME];
	return &settlement->groups[key->place.state == RBP_GC ? RBP_GC : key->group];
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

static void fit_cpu(struct settlement *settlement)
{
	const struct rbp_thread *totals = &settlement->thread->totals;
	struct share *running = &settlement->groups[RBP_RUNNING], *gc = &settlement->groups[RBP_GC];
	struct rbp_account *account = settlement->account;
	double cpu = (double)rbp_excess(totals->cpu_ns, totals->cpu_base_ns), early = (double)totals->early_ticks_ns;
	double weight = running->sampled + running->lost + early + gc->sampled, counter = gc_time_ns(account);

	if (gc->sampled > 0) {
		gc->sampled_scale = counter > 0 ? fmin(counter / account->gc_tick_ns, cpu / gc->sampled)
						: fmin(cpu / weight, RBP_MAX_STRETCH);
		account->summary.gc_scaled |= counter > 0;
	}
	running->sampled += early;
	fit(running, cpu - gc->sampled * gc->sampled_scale);
	running->rest += early * running->sampled_scale;
	settlement->wall_per_cpu = cpu > 0 ? (double)totals->wall_ns[RBP_RUNNING] / cpu : 0;
}

static void emit_one(struct settlement *settlement, const struct row *row, double ns)
{
	double values[RBP_VALUES] = { 0 };

	if (row->key.kind == ROW_COLLECTION) {
		values[RBP_VALUE_GC_COUNT] = (double)row->count;
	} else if (row->key.kind != ROW_TIME) {
		values[row->key.kind == ROW_LOCK_BLAME ? RBP_VALUE_LOCK_BLAME : RBP_VALUE_GVL_BLAME] = ns;
	} else if (row->key.group == RBP_RUNNING) {
		values[RBP_VALUE_SAMPLES] = (double)row->count;
		values[RBP_VALUE_CPU] = ns;
		values[RBP_VALUE_WALL] = ns * settlement->wall_per_cpu;
	} else {
		values[RBP_VALUE_WALL] = ns;
	}
	if (row->key.kind == ROW_TIME)
		settlement->state_ns[row->key.place.state] += round(ns); /* as the sample has it */
	rbp_emit(settlement->account, settlement->thread, row, values);
}

/* A count is not divided: it goes to the first name. */
static void emit(struct settlement *settlement, const struct row *row, double ns)
{
	struct row part = *row;

	if (*row_own_thread_label(&part.key) != THREAD_LABEL_NATIVE || settlement->names_weight <= 0) {
		emit_one(settlement, row, ns);
		return;
	}
	RBP_TABLE_EACH(struct name_share, name, settlement->names) {
		*row_own_thread_label(&part.key) = name->thread_label;
		emit_one(settlement, &part, ns * name->weight / settlement->names_weight);
		part.count = 0;
	}
}

static void emit_rows(struct settlement *settlement, bool blame)
{
	for (struct row_cursor at = { .rows = &settlement->thread->rows }; rbp_rows_next(&at);) {
		const struct row *row = &at.row;
		const struct share *share = share_of(settlement, &row->key);

		if (blame == (row->key.kind == ROW_GVL_BLAME || row->key.kind == ROW_LOCK_BLAME))
			emit(settlement, row,
			     row->weight_ns * (row->key.exact ? share->exact_scale : share->sampled_scale));
	}
}

static void emit_stackless(struct settlement *settlement, const char *frame, struct row_key key, double ns,
			   uint64_t count)
{
	struct row row = { key, .count = count, .end_ns = settlement->thread->end_wall_ns };

	if (ns < 1 && !count)
		return;
	row.key.place.stack = rbp_profile_push_name(settlement->account->accounting->profile, 0, frame);
	emit(settlement, &row, ns);
}

static void emit_remainders(struct settlement *settlement)
{
	const struct thread *thread = settlement->thread;

	for (uint32_t group = 0; group < RBP_GROUPS; group++) {
		const struct share *share = &settlement->groups[group];
		/* Only the stack tells a sleep from a wait with a deadline. */
		uint32_t state = group >= RBP_STATES || group == RBP_SLEEP ? RBP_UNKNOWN : group;
		struct row_key key = { { .thread_label = thread->thread_label, .state = state }, .group = group };

		emit_stackless(settlement, RBP_FRAME_LOST, key, share->lost * share->sampled_scale,
			       group == RBP_RUNNING ? thread->totals.lost_ticks : 0);
		emit_stackless(settlement, RBP_FRAME_UNSAMPLED, key, share->rest, 0);
	}
	/* On a CPU for so short a time that the kernel's clock of it has not moved. */
	if (settlement->wall_per_cpu <= 0)
		emit_stackless(settlement, RBP_FRAME_UNSAMPLED,
			       (struct row_key){ { .thread_label = thread->thread_label, .state = RBP_RUNNING },
						 .group = RBP_EARLY },
			       (double)thread->totals.wall_ns[RBP_RUNNING], 0);
}

static void scale_blame(struct settlement *settlement)
{
	fit(&settlement->blame[0], settlement->state_ns[RBP_GVL_WAIT]);
	fit(&settlement->blame[1], settlement->state_ns[RBP_LOCK]);
	emit_rows(settlement, true);
	for (int lock = 0; lock < 2; lock++)
		emit_stackless(settlement, RBP_FRAME_UNSAMPLED,
			       (struct row_key){ { .state = RBP_UNKNOWN },
						 settlement->thread->thread_label,
						 .kind = lock ? ROW_LOCK_BLAME : ROW_GVL_BLAME },
			       settlement->blame[lock].rest, 0);
}

void rbp_scale_thread(struct rbp_account *account, const struct thread *thread, const struct rbp_table *names)
{
	struct settlement settlement = { .account = account, .thread = thread, .names = names };
	struct rbp_account_summary *summary = &account->summary;

	for (struct row_cursor at = { .rows = &thread->rows }; rbp_rows_next(&at);) {
		const struct row *row = &at.row;
		struct share *share = share_of(&settlement, &row->key);

		*(row->key.exact ? &share->exact : &share->sampled) += row->weight_ns;
	}
	for (int group = 0; group < RBP_GROUPS; group++) {
		settlement.groups[group].lost =
			(double)rbp_excess(thread->totals.lost_ns[group], thread->recovered_ns[group]);
		if (group != RBP_RUNNING && group != RBP_GC)
			fit(&settlement.groups[group], (double)thread->totals.wall_ns[group]);
	}
	for (uint32_t i = 0; names && i < names->count; i++)
		settlement.names_weight += ((const struct name_share *)rbp_table_at(names, i))->weight;
	fit_cpu(&settlement);
	emit_rows(&settlement, false);
	emit_remainders(&settlement);
	scale_blame(&settlement);

	summary->gvl_wait_ns += (uint64_t)settlement.state_ns[RBP_GVL_WAIT];
	summary->gc_ns += (uint64_t)settlement.state_ns[RBP_GC];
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
