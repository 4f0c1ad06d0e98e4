/* The finding on threads that wait for a connection from a pool. docs/pools.md has the rules. */
#include <string.h>

#include "analysis/findings/contention.h"
#include "analysis/findings/finder.h"
#include "profile/pools.h"

#define MAX_FINDINGS 3
#define SOLE_LINE_PERCENT 95 /* of the waits, for them to be said to be at one line */
#define MAIN_HOLDER_PERCENT 50 /* of the blame that has a stack */

static const struct rbp_threshold threshold = { .of_duration = 10, .of_all_work = 10, .of_endpoint = 25 };

/* Of one pool. Each process has its own copy, so a count is the largest of any process. A count of 0 is not known. */
struct pool {
	const char *label;
	enum rbp_pool_library library;
	struct rbp_tally waits, blame;
	int64_t size, most_waiters, threads;
};

struct process_threads {
	uint64_t process;
	int64_t count;
};

static void pool_clear(struct pool *pool)
{
	rbp_tally_clear(&pool->waits);
	rbp_tally_clear(&pool->blame);
}

/* A thread uses the pool if it waited for it, or held one of its connections meanwhile. */
static void read_counts(struct pool *pool, const struct rbp_analysis *analysis, uint32_t label)
{
	const struct rbp_profile *profile = analysis->profile;
	const struct rbp_label_keys *keys = &analysis->breakdown.keys;
	uint32_t pool_key = rbp_label_key(profile, RBP_LABEL_POOL);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table threads = RBP_SET(struct rbp_thread_key);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table processes = RBP_TABLE(struct process_threads, process);

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		uint32_t labels = rbp_profile_sample_at(profile, i)->key.labels;
		bool is_new;

		if (rbp_profile_label(profile, labels, pool_key).text != label)
			continue;
		pool->size = RBP_MAX(pool->size, rbp_label_number(profile, labels, RBP_LABEL_POOL_SIZE));
		pool->most_waiters =
			RBP_MAX(pool->most_waiters, rbp_label_number(profile, labels, RBP_LABEL_POOL_WAITERS));
		if (!rbp_profile_label(profile, labels, keys->thread_id).number)
			continue;
		struct rbp_thread_key thread = rbp_thread_key_of(keys, labels);
		struct process_threads *process = rbp_table_get(&processes, &thread.process, NULL);

		rbp_table_get(&threads, &thread, &is_new);
		process->count += is_new;
		pool->threads = RBP_MAX(pool->threads, process->count);
	}
}

/* `ActiveRecord's pool "primary"`. The caller frees it. */
static char *pool_text(const struct pool *pool)
{
	const char *library = rbp_pool_library_names[pool->library], *rest = pool->label + strlen(library);
	RBP_CLEANUP(rbp_free) char *which = rbp_name_text(rest + (*rest == ' '));

	if (pool->library == RBP_NO_POOL)
		return rbp_format("the pool \"%s\"", which);
	if (pool->library == RBP_POOL_OF_GEM)
		return *which ? rbp_format("the ConnectionPool made at %s", which) : rbp_format("a ConnectionPool");
	return *which ? rbp_format("%s's pool \"%s\"", library, which) : rbp_format("%s's pool", library);
}

/* The share is of the time of all endpoints if they lost most; else of that of the threads that waited. */
static void say_share(struct rbp_finding *finding, const struct rbp_analysis *analysis, const struct pool *pool)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares victims = rbp_tally_rank(&pool->waits, RBP_BY_VICTIM);
	int64_t endpoints_lost_ns = 0, endpoints_ns = 0, victims_ns = 0;

	RBP_VEC_EACH(victim, &victims) {
		const struct rbp_group *group = rbp_group_at(&analysis->breakdown, victim->key);

		rbp_value_add(&victims_ns, group->busy.total_ns);
		rbp_value_add(&endpoints_lost_ns, group->key.kind == RBP_GROUP_ENDPOINT ? victim->value : 0);
	}
	RBP_TABLE_EACH(struct rbp_group, group, &analysis->breakdown.groups)
		rbp_value_add(&endpoints_ns, group->key.kind == RBP_GROUP_ENDPOINT ? group->busy.total_ns : 0);
	bool is_of_endpoints = endpoints_lost_ns > finding->lost_ns / 2;

	rbp_finding_add_figure(finding, "busy_ns", is_of_endpoints ? endpoints_ns : victims_ns);
	if (is_of_endpoints)
		rbp_sentence_add(&finding->title, ", %.0f%% of the %ss' time",
				 rbp_percent(endpoints_lost_ns, endpoints_ns),
				 rbp_request_noun(analysis->requests.count ? analysis->requests.items[0].kind
									   : RBP_WEB_REQUEST));
	else
		rbp_sentence_add(&finding->title, ", %.0f%% of the threads' time",
				 rbp_percent(finding->lost_ns, victims_ns));
}

static void add_cause(struct rbp_finding *finding, const struct pool *pool)
{
	RBP_CLEANUP(rbp_free) char *text = rbp_format("the pool is exhausted");

	if (pool->size && pool->threads > pool->size)
		rbp_sentence_add(&text, ": %s threads share %s connection%s", rbp_count_text(pool->threads).text,
				 rbp_count_text(pool->size).text, rbp_plural(pool->size));
	else if (pool->size)
		rbp_sentence_add(&text, ": it has %s connection%s", rbp_count_text(pool->size).text,
				 rbp_plural(pool->size));
	if (pool->most_waiters)
		rbp_sentence_add(&text, "; up to %s waited at once", rbp_count_text(pool->most_waiters).text);
	rbp_finding_add_detail(finding, RBP_ROLE_CAUSE, "%s", text);
	if (pool->size)
		rbp_finding_add_figure(finding, "pool_size", pool->size);
	if (pool->most_waiters)
		rbp_finding_add_figure(finding, "most_waiters", pool->most_waiters);
}

static void add_site(struct rbp_finding *finding, const struct rbp_profile *profile, const struct pool *pool)
{
	struct rbp_share line = rbp_tally_heaviest(&pool->waits, RBP_BY_LINE);
	RBP_CLEANUP(rbp_free) char *place = rbp_location_text(profile, line.key);
	double percent = rbp_percent(line.value, finding->lost_ns);

	finding->site = rbp_place_of(profile, line.key);
	if (percent >= SOLE_LINE_PERCENT)
		rbp_finding_add_detail(finding, RBP_ROLE_VICTIM, "%s, which only asks for the connection", place);
	else
		rbp_finding_add_detail(finding, RBP_ROLE_VICTIM, "%.0f%% %s, which only asks for the connection",
				       percent, place);
}

static int64_t blame_in(const struct rbp_tally *blame, enum rbp_state state)
{
	return rbp_tally_sum(blame, RBP_BY_STATE, state);
}

/* The time in which holders ran Ruby, or were about to. */
static int64_t ruby_blame(const struct rbp_tally *blame)
{
	static const enum rbp_state states[] = { RBP_RUNNING, RBP_GC, RBP_GVL_WAIT, RBP_RUNNABLE };
	int64_t sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		rbp_value_add(&sum, blame_in(blame, states[i]));
	return sum;
}

/* "raise `pool` in database.yml to 8". The caller frees it. */
static char *raise_text(const struct pool *pool)
{
	static const char *const settings[RBP_POOL_LIBRARIES] = {
		[RBP_NO_POOL] = "the pool's size",
		[RBP_POOL_OF_ACTIVE_RECORD] = "`pool` or `max_connections` in database.yml",
		[RBP_POOL_OF_GEM] = "the pool's `size`",
		[RBP_POOL_OF_SEQUEL] = "`max_connections`",
	};
	int64_t wanted = pool->size;

	rbp_value_add(&wanted, pool->most_waiters);
	/* Threads that come and go are many, but not at once. */
	if (pool->threads > pool->size)
		wanted = RBP_MIN(wanted, pool->threads);
	if (!pool->size || wanted <= pool->size)
		return rbp_format("raise %s to the number of threads", settings[pool->library]);
	return rbp_format("raise %s to %s", settings[pool->library], rbp_count_text(wanted).text);
}

static void add_advice(struct rbp_finding *finding, const struct pool *pool)
{
	RBP_CLEANUP(rbp_free) char *text = raise_text(pool);
	int64_t seen_ns = rbp_tally_total(&pool->blame) - blame_in(&pool->blame, RBP_UNKNOWN);

	if (finding->culprits.count && *finding->culprits.items[0].place.file &&
	    rbp_percent(finding->culprits.items[0].ns, seen_ns) >= MAIN_HOLDER_PERCENT)
		rbp_sentence_add(&text, ", or make the holder quicker or run it without a connection");
	else if (rbp_percent(ruby_blame(&pool->blame), seen_ns) >= MAIN_HOLDER_PERCENT)
		rbp_sentence_add(&text, "; the holders mostly run Ruby, so more speed also takes more processes");
	rbp_finding_add_detail(finding, RBP_ROLE_TRY, "%s", text);
}

static void judge_pool(const struct rbp_analysis *analysis, rbp_findings *findings, uint32_t label)
{
	const struct rbp_evidence *evidence = &analysis->evidence;
	RBP_CLEANUP(pool_clear)
	struct pool pool = { .label = rbp_profile_text(analysis->profile, label),
			     .waits = rbp_tally_where(&evidence->of[RBP_POOL_WAIT_TIME], RBP_BY_POOL, label),
			     .blame = rbp_tally_where(&evidence->of[RBP_POOL_BLAME_TIME], RBP_BY_POOL, label) };

	if (!rbp_losses_are_notable(analysis, &pool.waits, 1, &threshold))
		return;
	pool.library = rbp_pool_library_of(pool.label);
	read_counts(&pool, analysis, label);
	int64_t lost_ns = rbp_tally_total(&pool.waits);
	RBP_CLEANUP(rbp_free) char *name = pool_text(&pool);
	struct rbp_finding *finding = rbp_finding_add(findings, RBP_FINDING_POOL, lost_ns, "--type lock_blame",
						      "%s waiting for %s", rbp_duration_text(lost_ns).text, name);

	if (!analysis->filter)
		say_share(finding, analysis, &pool);
	add_cause(finding, &pool);
	rbp_finding_add_holders(finding, analysis, &pool.waits, &pool.blame);
	add_site(finding, analysis->profile, &pool);
	rbp_finding_add_victims(finding, analysis, &pool.waits);
	add_advice(finding, &pool);
}

void rbp_find_pool_waits(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	RBP_CLEANUP(rbp_shares_free)
	rbp_shares pools = rbp_tally_rank(&analysis->evidence.of[RBP_POOL_WAIT_TIME], RBP_BY_POOL);

	for (size_t i = 0; i < RBP_MIN(pools.count, MAX_FINDINGS); i++)
		judge_pool(analysis, findings, pools.items[i].key);
}
