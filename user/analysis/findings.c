#include "analysis/findings.h"

#include <math.h>
#include <string.h>

#include "analysis/finding.h"
#include "base/shell.h"
#include "base/units.h"
#include "profile/comments.h"
#include "profile/names.h"

#define LEAST_NS (100 * (int64_t)RBP_MS)
#define MAX_LOCKS 3
#define STOP_PERCENT 1 /* of the recording's length */
/* Blame sums to the waits, unless a filter has taken more of one than of the other. */
#define BLAME_SLACK_PERCENT 10
#define CUT_BLAME_SLACK_PERCENT 50 /* blame is placed in time only roughly */

/* In percent. A loss must be large against the recording's length, and against all the work or one endpoint's. */
struct threshold {
	double of_duration, of_all, of_endpoint;
	bool against_cpu; /* rather than against busy time */
};

static const struct threshold gvl_waits = { 10, 20, 25, false };
static const struct threshold lock_waits = { 10, 10, 25, false };
static const struct threshold collecting = { 2, 15, 15, true };
static const struct threshold starving = { 20, 50, 100, true };

struct judge {
	const struct rbp_breakdown *breakdown;
	const struct rbp_profile *profile;
	const struct rbp_table *facts;
	json_t *findings;
};

static int64_t total(const struct rbp_table *facts)
{
	return rbp_facts_sum(facts, RBP_BY_NOTHING, 0);
}

static int64_t cpu_time(const int64_t *states)
{
	int64_t sum = states[RBP_RUNNING];

	rbp_value_add(&sum, states[RBP_GC]);
	return sum;
}

static bool exceeds(const struct judge *judge, double lost_ns, double percent_of_duration, int64_t whole_ns,
		    double percent)
{
	return lost_ns >= LEAST_NS && 100 * lost_ns >= percent_of_duration * (double)judge->profile->duration_ns &&
	       100 * lost_ns >= percent * (double)whole_ns;
}

/* Only `share` of the loss counts. */
static bool is_notable(const struct judge *judge, const struct rbp_table *losses, double share,
		       struct threshold threshold)
{
	const struct rbp_breakdown *breakdown = judge->breakdown;
	RBP_CLEANUP(rbp_shares_free) rbp_shares victims = rbp_facts_rank(losses, RBP_BY_VICTIM, RBP_BY_NOTHING);

	RBP_VEC_EACH(victim, &victims) {
		const struct rbp_party *party = rbp_party_at(breakdown, victim->key[0]);

		if (party->key.kind == RBP_PARTY_ENDPOINT &&
		    exceeds(judge, share * (double)victim->value, threshold.of_duration,
			    threshold.against_cpu ? cpu_time(party->states) : party->busy_ns, threshold.of_endpoint))
			return true;
	}
	return exceeds(judge, share * (double)total(losses), threshold.of_duration,
		       threshold.against_cpu ? cpu_time(breakdown->busy) : breakdown->busy_ns - breakdown->standby_ns,
		       threshold.of_all);
}

/* A holder that is itself waiting for a core is not the cause. Those that were seen stand for the rest. */
static double holders_share(const struct rbp_table *blame)
{
	int64_t seen = total(blame) - rbp_facts_sum(blame, RBP_BY_STATE, RBP_UNKNOWN);

	return 1 - rbp_percent(rbp_facts_sum(blame, RBP_BY_STATE, RBP_RUNNABLE), seen) / 100;
}

static void add_wait(const struct judge *judge, json_t *finding, const struct rbp_table *losses,
		     const struct rbp_table *blame)
{
	const char *filter = rbp_profile_find_comment(judge->profile, RBP_COMMENT_FILTER);
	bool cut = filter && (strstr(filter, "--from ") || strstr(filter, "--to "));
	double explained = rbp_percent(total(blame), total(losses));

	if (filter ? fabs(explained - 100) <= (cut ? CUT_BLAME_SLACK_PERCENT : BLAME_SLACK_PERCENT) : explained > 0)
		rbp_finding_culprits(finding, "holder", judge->breakdown, blame);
	else
		rbp_finding_detail(finding, "holder", "not known for this selection of samples");
	rbp_finding_victims(finding, judge->breakdown, losses);
	json_array_append_new(judge->findings, finding);
}

/* The sum of a number in the comments of all processes, which follows `marker`. 0 if they do not match the samples. */
static uint64_t process_sum(const struct rbp_profile *profile, const char *key, const char *marker)
{
	uint64_t sum = 0;

	RBP_VEC_EACH(comment, &profile->comments) {
		const char *value = rbp_comment_of_process(rbp_profile_text(profile, *comment), key);

		if (value && (value = strstr(value, marker)))
			sum += strtoull(value + strlen(marker), NULL, 10);
	}
	return rbp_profile_find_comment(profile, RBP_COMMENT_FILTER) ? 0 : sum;
}

static void judge_gvl(const struct judge *judge)
{
	const struct rbp_table *losses = &judge->facts[RBP_OF_GVL_WAIT], *blame = &judge->facts[RBP_OF_GVL_BLAME];

	if (!is_notable(judge, losses, holders_share(blame), gvl_waits))
		return;
	uint64_t long_waits = process_sum(judge->profile, "gvl_wait_histogram", " 1s:") +
			      process_sum(judge->profile, "gvl_wait_histogram", " inf:");
	RBP_CLEANUP(rbp_free)
	char *longest = long_waits ? rbp_format("; %s wait%s took 100 ms or more", rbp_count_text(long_waits).text,
						long_waits == 1 ? "" : "s")
				   : NULL;
	add_wait(judge,
		 rbp_finding_new("gvl", total(losses), "--type gvl_blame", "%s waiting for the GVL%s",
				 rbp_duration_text(total(losses)).text, longest ? longest : ""),
		 losses, blame);
}

/* The facts of the victims that mostly wait at this line. */
static struct rbp_table facts_at(const struct rbp_table *facts, const uint32_t *line_of, uint32_t line)
{
	struct rbp_table chosen = RBP_TABLE(struct rbp_fact, key);

	RBP_TABLE_EACH(struct rbp_fact, fact, facts)
		if (line_of[fact->key[RBP_BY_VICTIM]] == line)
			*(struct rbp_fact *)rbp_table_get(&chosen, fact->key, NULL) = *fact;
	return chosen;
}

/* What most of the waits were for, if they were for no lock of Ruby code; else NULL. */
static const char *special_lock(const struct judge *judge, const struct rbp_table *losses)
{
	struct rbp_share leaf = rbp_facts_heaviest(losses, RBP_BY_NOTHING, 0, RBP_BY_LEAF);
	const char *name = rbp_profile_text(judge->profile, rbp_profile_function_at(judge->profile, leaf.key[1])->name);

	if (leaf.value <= total(losses) / 2)
		return NULL;
	if (strcmp(name, RBP_FRAME_VM_LOCK) == 0)
		return "the VM lock or another Ractor's garbage collection";
	return strcmp(name, RBP_FRAME_NATIVE_LOCK) == 0 ? "a native lock" : NULL;
}

static void judge_lock(const struct judge *judge, const uint32_t *line_of, uint32_t line)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table losses = facts_at(&judge->facts[RBP_OF_LOCK_WAIT], line_of, line);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table blame = facts_at(&judge->facts[RBP_OF_LOCK_BLAME], line_of, line);

	if (!is_notable(judge, &losses, holders_share(&blame), lock_waits))
		return;
	const struct rbp_party *victim =
		rbp_party_at(judge->breakdown, rbp_facts_heaviest(&losses, RBP_BY_NOTHING, 0, RBP_BY_VICTIM).key[1]);
	double here = rbp_percent(rbp_facts_sum(&losses, RBP_BY_LINE, line), total(&losses));
	RBP_CLEANUP(rbp_free) char *place = rbp_location_text(judge->profile, line);
	RBP_CLEANUP(rbp_free) char *arguments = rbp_format("--state lock");

	if (victim->key.kind == RBP_PARTY_ENDPOINT) {
		rbp_shell_append(&arguments, "--endpoint");
		rbp_shell_append(&arguments, rbp_profile_text(judge->profile, victim->key.name));
	}
	const char *special = special_lock(judge, &losses);
	RBP_CLEANUP(rbp_free)
	char *what = here >= 95 ? rbp_format("%s", special ? special : "a lock")
				: rbp_format("%s, %.0f%% of it", special ? special : "locks", here);
	json_t *finding = rbp_finding_new("lock", total(&losses), arguments, "%s waiting for %s in %s",
					  rbp_duration_text(total(&losses)).text, what, place);
	json_object_set_new(finding, "site", rbp_location_json(judge->profile, line));
	add_wait(judge, finding, &losses, &blame);
}

static bool has_file(const struct rbp_profile *profile, uint32_t location)
{
	return rbp_profile_function_at(profile, rbp_profile_location_at(profile, location)->function)->file;
}

/*
 * Blame names its victim but not the lock, so victims are grouped by where they wait most. Waits without a stack make
 * no group of their own, but join the largest.
 */
static void judge_locks(const struct judge *judge)
{
	RBP_CLEANUP(rbp_shares_free)
	rbp_shares pairs = rbp_facts_rank(&judge->facts[RBP_OF_LOCK_WAIT], RBP_BY_VICTIM, RBP_BY_LINE);
	RBP_CLEANUP(rbp_free) uint32_t *line_of = rbp_alloc(judge->breakdown->parties.count, sizeof(*line_of));
	RBP_CLEANUP(rbp_table_clear) struct rbp_table groups = RBP_TABLE(struct rbp_fact, key);

	uint32_t largest = 0;

	RBP_VEC_EACH(pair, &pairs) {
		if (!line_of[pair->key[0]] && has_file(judge->profile, pair->key[1]))
			line_of[pair->key[0]] = pair->key[1];
		largest = largest ? largest : line_of[pair->key[0]];
	}
	RBP_VEC_EACH(pair, &pairs) {
		if (!line_of[pair->key[0]])
			line_of[pair->key[0]] = largest ? largest : pair->key[1];
		struct rbp_fact *group =
			rbp_table_get(&groups, (uint32_t[RBP_ASPECTS]){ [RBP_BY_LINE] = line_of[pair->key[0]] }, NULL);
		rbp_value_add(&group->value, pair->value);
	}
	RBP_CLEANUP(rbp_shares_free) rbp_shares lines = rbp_facts_rank(&groups, RBP_BY_LINE, RBP_BY_NOTHING);
	for (size_t i = 0; i < RBP_MIN(lines.count, MAX_LOCKS); i++)
		judge_lock(judge, line_of, lines.items[i].key[0]);
}

/* A thread that stalls in `state` keeps the GVL, so others lose time too. */
static void add_stall(const struct judge *judge, json_t *finding, const struct rbp_table *losses, enum rbp_state state)
{
	int64_t held_up = rbp_facts_sum(&judge->facts[RBP_OF_GVL_BLAME], RBP_BY_STATE, state);

	rbp_finding_victims(finding, judge->breakdown, losses);
	if (held_up >= LEAST_NS)
		rbp_finding_detail(finding, "victim", "other threads meanwhile: %s waiting for the GVL",
				   rbp_duration_text(held_up).text);
	json_array_append_new(judge->findings, finding);
}

static void judge_gc(const struct judge *judge)
{
	const struct rbp_table *losses = &judge->facts[RBP_OF_GC];

	if (!is_notable(judge, losses, 1, collecting))
		return;
	int64_t collections = total(&judge->facts[RBP_OF_COLLECTIONS]);
	uint64_t major = process_sum(judge->profile, "gc_major", "");
	RBP_CLEANUP(rbp_free) char *kinds = major ? rbp_format(" (%s major)", rbp_count_text(major).text) : NULL;
	RBP_CLEANUP(rbp_free)
	char *counts = collections ? rbp_format(", in %s collection%s%s", rbp_count_text(collections).text,
						collections == 1 ? "" : "s", kinds ? kinds : "")
				   : NULL;
	RBP_CLEANUP(rbp_free)
	char *share = rbp_format(": %.0f%% of the time on a CPU",
				 rbp_percent(total(losses), cpu_time(judge->breakdown->busy)));
	json_t *finding = rbp_finding_new("gc", total(losses), "--state gc", "%s collecting garbage%s%s",
					  rbp_duration_text(total(losses)).text, counts ? counts : "",
					  rbp_profile_find_comment(judge->profile, RBP_COMMENT_FILTER) ? "" : share);

	json_object_set_new(finding, "collections", json_integer(collections));
	rbp_finding_culprits(finding, "cause", judge->breakdown, losses);
	add_stall(judge, finding, losses, RBP_GC);
}

static void judge_cores(const struct judge *judge)
{
	const struct rbp_table *losses = &judge->facts[RBP_OF_RUN_QUEUE];

	if (!is_notable(judge, losses, 1, starving))
		return;
	json_t *finding = rbp_finding_new("cpu", total(losses), "--state runnable", "%s waiting for a core",
					  rbp_duration_text(total(losses)).text);

	rbp_finding_detail(finding, "cause", "the machine's cores are busy, or a cgroup's CPU limit is too low");
	add_stall(judge, finding, losses, RBP_RUNNABLE);
}

static void judge_stop(const struct judge *judge)
{
	const struct rbp_breakdown *breakdown = judge->breakdown;
	const struct rbp_table *losses = &judge->facts[RBP_OF_STOP];

	if (!exceeds(judge, (double)breakdown->stopped_ns, STOP_PERCENT, 0, 0))
		return;
	RBP_CLEANUP(rbp_free)
	char *who = breakdown->stopped_processes > 1 ? rbp_format("%s processes were stopped for up to",
								  rbp_count_text(breakdown->stopped_processes).text)
						     : rbp_format("the process was stopped for");
	json_t *finding = rbp_finding_new("stopped", total(losses), "--state stopped", "%s %s", who,
					  rbp_duration_text(breakdown->stopped_ns).text);

	json_object_set_new(finding, "stopped_ns", json_integer(breakdown->stopped_ns));
	rbp_finding_detail(finding, "cause",
			   "a signal such as SIGSTOP or Ctrl-Z, a debugger or tracer, or a paused container");
	rbp_finding_victims(finding, breakdown, losses);
	json_array_append_new(judge->findings, finding);
}

static json_int_t lost_ns(const json_t *findings, size_t index)
{
	return json_integer_value(json_object_get(json_array_get(findings, index), "lost_ns"));
}

json_t *rbp_findings_json(const struct rbp_breakdown *breakdown, const struct rbp_evidence *evidence)
{
	json_auto_t *found = json_array();
	struct judge judge = { breakdown, breakdown->profile, evidence->facts, found };
	json_t *ranked = json_array();

	judge_locks(&judge);
	judge_gvl(&judge);
	judge_gc(&judge);
	judge_cores(&judge);
	judge_stop(&judge);
	for (size_t i = 0; i < json_array_size(found); i++) {
		size_t at = 0;

		while (at < i && lost_ns(ranked, at) >= lost_ns(found, i))
			at++;
		json_array_insert(ranked, at, json_array_get(found, i));
	}
	return ranked;
}
