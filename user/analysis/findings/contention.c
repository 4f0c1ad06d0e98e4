/* Findings on threads that wait for each other: for the GVL, or for a lock. */
#include "analysis/findings/contention.h"

#include <math.h>
#include <string.h>

#include "analysis/findings/finder.h"
#include "base/shell.h"
#include "profile/names.h"
#include "profile/statistics.h"

#define MAX_LOCKS 3
#define SOLE_LINE_PERCENT 95 /* of the waits, for them to be called those for one lock */
#define LEAST_SEEN_NS (100 * (int64_t)RBP_MS) /* of the waits, for their holders to stand for all others */
/* Blame sums to the waits, unless a filter has taken more of one than of the other. */
#define BLAME_SLACK_PERCENT 10
#define CUT_BLAME_SLACK_PERCENT 50 /* blame is placed in time only roughly */

static const struct rbp_threshold gvl_threshold = { .of_duration = 10, .of_all_work = 20, .of_endpoint = 25 };
static const struct rbp_threshold lock_threshold = { .of_duration = 10, .of_all_work = 10, .of_endpoint = 25 };

/* The waits for locks that have a holder to see. */
static int64_t knowable_blame(const struct rbp_profile *profile, const struct rbp_tally *blame)
{
	int64_t sum = 0;

	RBP_TABLE_EACH(struct rbp_tally_entry, entry, &blame->entries)
		if (strcmp(rbp_profile_function_name(profile, entry->key[RBP_BY_LEAF]), RBP_FRAME_UNSEEN_HOLDER) != 0)
			rbp_value_add(&sum, entry->value);
	return sum;
}

/*
 * The share of the waits that their holders caused. A holder that is itself waiting for a core is not the cause. The
 * holders that were seen stand for those that were not sampled, but a glimpse of one does so only in part.
 */
static double holders_share(const struct rbp_analysis *analysis, const struct rbp_tally *blame)
{
	int64_t all = rbp_tally_total(blame), knowable = knowable_blame(analysis->profile, blame);
	int64_t seen = all - rbp_tally_sum(blame, RBP_BY_STATE, RBP_UNKNOWN);
	int64_t basis = RBP_MAX(seen, RBP_MIN(knowable, LEAST_SEEN_NS));
	double starved = rbp_percent(rbp_tally_sum(blame, RBP_BY_STATE, RBP_RUNNABLE), basis) / 100;

	return 1 - starved * rbp_percent(knowable, all) / 100;
}

static bool blame_explains(const struct rbp_analysis *analysis, const struct rbp_tally *blame,
			   const struct rbp_tally *waits)
{
	double percent = rbp_percent(rbp_tally_total(blame), rbp_tally_total(waits));

	if (!analysis->filter)
		return percent > 0;
	bool is_cut = rbp_stats_filtered_by_time(analysis->profile);

	return fabs(percent - 100) <= (is_cut ? CUT_BLAME_SLACK_PERCENT : BLAME_SLACK_PERCENT);
}

void rbp_finding_add_holders(struct rbp_finding *finding, const struct rbp_analysis *analysis,
			     const struct rbp_tally *waits, const struct rbp_tally *blame)
{
	if (blame_explains(analysis, blame, waits))
		rbp_finding_add_culprits(finding, RBP_ROLE_HOLDER, analysis, blame);
	else
		rbp_finding_add_detail(finding, RBP_ROLE_HOLDER, "not known for this selection of samples");
}

/* Those of 100 ms or more. */
static uint64_t count_long_gvl_waits(const struct rbp_profile *profile)
{
	uint64_t sum = 0;

	RBP_STAT_EACH(histogram, profile, RBP_STAT_PROCESS_GVL_WAIT_HISTOGRAM)
		sum += rbp_stat_waits(histogram, RBP_WAITS_UNDER_1S) + rbp_stat_waits(histogram, RBP_WAITS_LONGER);
	return sum;
}

void rbp_find_gvl_waits(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	const struct rbp_tally *waits = &analysis->evidence.of[RBP_GVL_WAIT_TIME];
	const struct rbp_tally *blame = &analysis->evidence.of[RBP_GVL_BLAME_TIME];

	if (!rbp_losses_are_notable(analysis, waits, holders_share(analysis, blame), &gvl_threshold))
		return;
	int64_t lost_ns = rbp_tally_total(waits);
	uint64_t long_waits = analysis->filter ? 0 : count_long_gvl_waits(analysis->profile);
	struct rbp_finding *finding = rbp_finding_add(findings, RBP_FINDING_GVL, lost_ns, "--type gvl_blame",
						      "%s waiting for the GVL", rbp_duration_text(lost_ns).text);

	if (long_waits)
		rbp_sentence_add(&finding->title, "; %s wait%s took 100 ms or more", rbp_count_text(long_waits).text,
				 rbp_plural(long_waits));
	rbp_finding_add_holders(finding, analysis, waits, blame);
	rbp_finding_add_victims(finding, analysis, waits);
}

/* What most of the waits were for, if they were for no lock of Ruby code; else NULL. */
static const char *special_lock(const struct rbp_profile *profile, const struct rbp_tally *waits)
{
	struct rbp_share leaf = rbp_tally_heaviest(waits, RBP_BY_LEAF);
	const char *name = rbp_profile_function_name(profile, leaf.key);

	if (leaf.value <= rbp_tally_total(waits) / 2)
		return NULL;
	if (strcmp(name, RBP_FRAME_VM_LOCK) == 0)
		return "the VM lock or another Ractor's garbage collection";
	return strcmp(name, RBP_FRAME_NATIVE_LOCK) == 0 ? "a native lock" : NULL;
}

/* "a lock in Shop#pay (shop.rb:3)". The caller frees it. */
static char *lock_text(const struct rbp_profile *profile, const struct rbp_tally *waits, uint32_t line)
{
	const char *special = special_lock(profile, waits);
	double percent_here = rbp_percent(rbp_tally_sum(waits, RBP_BY_LINE, line), rbp_tally_total(waits));
	RBP_CLEANUP(rbp_free) char *place = rbp_location_text(profile, line);

	if (percent_here >= SOLE_LINE_PERCENT)
		return rbp_format("%s in %s", special ?: "a lock", place);
	return rbp_format("%s, %.0f%% of it in %s", special ?: "locks", percent_here, place);
}

/* A new tally, of the victims that `line_of` gives to this line. */
static struct rbp_tally victims_at(const struct rbp_tally *tally, const uint32_t *line_of, uint32_t line)
{
	struct rbp_tally chosen = rbp_tally_new();

	RBP_TABLE_EACH(struct rbp_tally_entry, entry, &tally->entries)
		if (line_of[entry->key[RBP_BY_VICTIM]] == line)
			rbp_tally_add(&chosen, entry->key, entry->value);
	return chosen;
}

static void judge_lock(const struct rbp_analysis *analysis, rbp_findings *findings, const uint32_t *line_of,
		       uint32_t line)
{
	const struct rbp_evidence *evidence = &analysis->evidence;
	RBP_CLEANUP(rbp_tally_clear)
	struct rbp_tally waits = victims_at(&evidence->of[RBP_LOCK_WAIT_TIME], line_of, line);
	RBP_CLEANUP(rbp_tally_clear)
	struct rbp_tally blame = victims_at(&evidence->of[RBP_LOCK_BLAME_TIME], line_of, line);

	if (!rbp_losses_are_notable(analysis, &waits, holders_share(analysis, &blame), &lock_threshold))
		return;
	int64_t lost_ns = rbp_tally_total(&waits);
	const struct rbp_group *victim =
		rbp_group_at(&analysis->breakdown, rbp_tally_heaviest(&waits, RBP_BY_VICTIM).key);
	RBP_CLEANUP(rbp_free) char *lock = lock_text(analysis->profile, &waits, line);
	struct rbp_finding *finding = rbp_finding_add(findings, RBP_FINDING_LOCK, lost_ns, "--state lock",
						      "%s waiting for %s", rbp_duration_text(lost_ns).text, lock);

	if (victim->key.kind == RBP_GROUP_ENDPOINT) {
		rbp_shell_append(&finding->arguments, "--endpoint");
		rbp_shell_append(&finding->arguments, victim->name);
	}
	finding->site = rbp_place_of(analysis->profile, line);
	rbp_finding_add_holders(finding, analysis, &waits, &blame);
	rbp_finding_add_victims(finding, analysis, &waits);
}

/*
 * For each group, the line where it waits most; 0 if it never waits. A group that only has waits without a stack gets
 * the line of the largest wait that has one. The caller frees the array.
 */
static uint32_t *find_main_lines(const struct rbp_analysis *analysis, const struct rbp_tally *waits)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares pairs = rbp_tally_rank_pairs(waits, RBP_BY_VICTIM, RBP_BY_LINE);
	uint32_t *line_of = rbp_alloc(analysis->breakdown.groups.count, sizeof(*line_of));
	uint32_t largest = 0;

	RBP_VEC_EACH(pair, &pairs) {
		if (!line_of[pair->key] && *rbp_place_of(analysis->profile, pair->second_key).file)
			line_of[pair->key] = pair->second_key;
		largest = largest ?: line_of[pair->key];
	}
	RBP_VEC_EACH(pair, &pairs)
		if (!line_of[pair->key])
			line_of[pair->key] = largest ?: pair->second_key;
	return line_of;
}

/*
 * Each contended lock deserves its own finding, but blame names only its victim, and not the lock. So each victim is
 * taken to wait for one lock, the one at the line where it waits most, and brings all its waits and blame to that line.
 */
void rbp_find_lock_waits(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	const struct rbp_tally *waits = &analysis->evidence.of[RBP_LOCK_WAIT_TIME];
	RBP_CLEANUP(rbp_free) uint32_t *line_of = find_main_lines(analysis, waits);
	RBP_CLEANUP(rbp_tally_clear) struct rbp_tally by_main_line = rbp_tally_new();

	RBP_TABLE_EACH(struct rbp_tally_entry, entry, &waits->entries) {
		uint32_t key[RBP_ASPECTS] = { [RBP_BY_LINE] = line_of[entry->key[RBP_BY_VICTIM]] };

		rbp_tally_add(&by_main_line, key, entry->value);
	}
	RBP_CLEANUP(rbp_shares_free) rbp_shares lines = rbp_tally_rank(&by_main_line, RBP_BY_LINE);

	for (size_t i = 0; i < RBP_MIN(lines.count, MAX_LOCKS); i++)
		judge_lock(analysis, findings, line_of, lines.items[i].key);
}
