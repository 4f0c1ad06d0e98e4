/*
 * Counts and times every request and job, and keeps the stacks of the slowest. docs/requests.md has the method. calls/
 * does the same for their calls to dependencies.
 */
#include <errno.h>

#include "features/requests/calls/clients.h"
#include "features/requests/calls/sqlite.h"
#include "features/requests/endpoints.h"
#include "features/requests/limits.h"
#include "features/requests/running.h"
#include "features/requests/snapshot.h"
#include "features/requests/support.h"
#include "profile/kept_trim.h"
#include "profile/statistics.h"
#include "rbperf.skel.h"

/* Between two searches for markers. */
#define LEAST_SEARCH_NS (20 * RBP_MS)
#define MOST_SEARCH_NS RBP_SECOND
/* For so long after a process last defined something, it is taken to be loading code. */
#define LOADING_NS (300 * RBP_MS)
/* Between two searches for clients meanwhile. Each takes some forty reads, and walks can come far more often. */
#define CLIENT_SEARCH_NS (2 * RBP_MS)

static const char *const unseen_names[UNSEEN_CAUSES] = {
	[UNSEEN_NO_PROBE] = "no_probe",
	[UNSEEN_PROBE_PAUSED] = "probe_paused",
	[UNSEEN_NO_SOCKET_HOOK] = "no_socket_hook",
	[UNSEEN_UNIX_SOCKET] = "unix_socket",
	[UNSEEN_MN_THREADS] = "mn_threads",
};

static int check(const struct rbp_engine_options *options, const struct rbp_ruby *ruby, struct rbp_error *err)
{
	(void)ruby;
	if (options->requests.sql && !options->requests.enabled)
		return rbp_fail(err, -EINVAL, "leave out one of the two",
				"--sql has no effect with --no-requests, which turns calls off");
	return 0;
}

static void prepare(const struct rbp_engine_options *options, struct rbperf_bpf *bpf)
{
	rbp_socket_hooks_choose(bpf, options->requests.enabled);
	bpf_program__set_autoload(bpf->progs.on_constant, options->requests.enabled && options->probes);
	bpf_program__set_autoload(bpf->progs.on_statement, options->requests.enabled && options->probes);
}

static bool name_is_valid(const struct rbp_name_record *record, size_t size)
{
	size_t head = offsetof(struct rbp_name_record, name.texts);

	return size >= head && size <= sizeof(*record) && size - head == record->name.bytes && record->start_ns &&
	       rbp_name_is_valid(&record->name);
}

static bool is_valid(const struct rbp_record *record, size_t size, uint32_t walkers)
{
	const struct rbp_wait_record *wait = (const void *)record;
	const struct rbp_end_record *end = (const void *)record;

	(void)walkers;
	switch (record->kind) {
	case RBP_RECORD_REQUEST_NAME:
		return name_is_valid((const void *)record, size);
	case RBP_RECORD_REQUEST_WAIT:
		return size == sizeof(*wait) && wait->request.start_ns;
	case RBP_RECORD_REQUEST_END:
		return size == sizeof(*end) && end->marker < RBP_MARKERS && end->start_ns &&
		       end->start_ns <= record->time_ns;
	case RBP_RECORD_SPARE_HITS:
	case RBP_RECORD_MN_REQUEST:
		return size == sizeof(*record);
	default:
		return rbp_calls_record_is_valid(record, size);
	}
}

static bool walk_is_valid(const struct rbp_walk_record *walk)
{
	return walk->requests.marker < RBP_MARKERS;
}

static void *open_requests(struct rbp_engine *engine)
{
	if (!rbp_engine_options(engine)->requests.enabled)
		return NULL;
	struct requests *requests = rbp_alloc(1, sizeof(*requests));

	*requests = (struct requests){ .engine = engine,
				       .reader = rbp_reader_new(0, NULL),
				       .view = rbp_socket_hooks_attach(rbp_engine_capture(engine)),
				       .keeper = rbp_keeper_new(),
				       .roots = rbp_roots_new() };
	requests->calls = rbp_all_calls_new(engine, requests->reader, &requests->roots);
	rbp_request_types_add(rbp_engine_profile(engine));
	return requests;
}

static uint8_t tag(void *state, const struct rbp_code *code)
{
	return rbp_markers_tag(rbp_engine_needs(((struct requests *)state)->engine), code) ?: rbp_clients_tag(code);
}

static void enable_markers(struct requests_target *own)
{
	if (!own->target->ruby->vm.requests.marker_count || own->search.marked_ns)
		return;
	own->search.marked_ns = rbp_engine_now(own->engine);
	rbp_markers_enable(rbp_engine_capture(own->engine));
}

static void update_probe(struct requests_target *own)
{
	if (!own->target->ended_ns && rbp_job_probe_update(own))
		rbp_engine_attach_probes(own->engine, own->target);
}

static void tell_kernel(struct requests_target *own)
{
	if (own->search.generation == own->target->ruby->vm.generation)
		return;
	own->search.generation = own->target->ruby->vm.generation;
	enable_markers(own);
	rbp_engine_update_vm(own->engine, own->target);
	update_probe(own);
}

static void seek_clients(struct requests_target *own, uint64_t now)
{
	own->search.clients_ns = now;
	rbp_clients_seek(own->calls);
	if (rbp_sqlite_seek(own->calls))
		rbp_engine_attach_probes(own->engine, own->target);
}

/*
 * A server must be found between its loading and its first request. One that has served, or defines nothing, can wait.
 */
static void search(struct requests_target *own, uint64_t now)
{
	uint64_t interval_ns =
		RBP_MIN(RBP_MAX(rbp_excess(now, own->search.changed_ns) / 8, LEAST_SEARCH_NS), MOST_SEARCH_NS);
	uint64_t due_ns = own->search.last_ns +
			  (own->served ? MOST_SEARCH_NS : interval_ns) * rbp_engine_check_spacing(own->engine);
	bool is_loading = !own->served && now < own->search.changed_ns + LOADING_NS;

	if (!own->search.has_run)
		return;
	/* A script's calls closely follow the loading of their library. SQLite's pass unseen until its probe is in. */
	if (now >= due_ns || (is_loading && now >= own->search.clients_ns + CLIENT_SEARCH_NS))
		seek_clients(own, now);
	if (now < due_ns)
		return;
	rbp_markers_seek(&own->markers, own->target->ruby);
	own->search.last_ns = now;
	own->search.changed_ns = own->markers.lookup.readings == own->search.readings ? own->search.changed_ns : now;
	own->search.readings = own->markers.lookup.readings;
	own->search.has_run = false;
}

static void take_record(void *state, void *adopted, const struct rbp_record *record)
{
	struct requests_target *own = adopted;
	const void *whole = record;

	(void)state;
	if (!own)
		return;
	if (record->kind == RBP_RECORD_REQUEST_NAME) {
		rbp_running_name(own, whole);
	} else if (record->kind == RBP_RECORD_REQUEST_WAIT) {
		rbp_running_wait(own, whole);
	} else if (record->kind == RBP_RECORD_REQUEST_END) {
		uint32_t served = own->served;

		rbp_running_end(own, whole);
		if (own->served != served)
			update_probe(own);
	} else if (record->kind == RBP_RECORD_SPARE_HITS) {
		rbp_job_probe_limit(own, record->time_ns);
	} else if (record->kind == RBP_RECORD_MN_REQUEST) {
		own->has_mn_requests = true;
	} else {
		rbp_calls_take(own->calls, record);
	}
}

static void describe(void *state, struct rbp_profile *profile)
{
	struct requests *requests = state;

	requests->lost = (struct losses){ rbp_lost_requests(rbp_engine_capture(requests->engine)),
					  rbp_lost_calls(rbp_engine_capture(requests->engine)) };
	rbp_stat_set(profile, RBP_STAT_LOST_REQUESTS, requests->lost.requests - requests->lost_before.requests);
	rbp_stat_set(profile, RBP_STAT_LOST_CALLS, requests->lost.calls - requests->lost_before.calls);
	rbp_stat_set(profile, RBP_STAT_UNNAMED_REQUESTS, requests->counts.unnamed);
	rbp_stat_set(profile, RBP_STAT_UNKEPT_REQUESTS, requests->keeper.refused);
}

static void report(void *state)
{
	struct requests *requests = state;

	/* Each fork that ended early has left its own. */
	rbp_kept_trim(rbp_engine_profile(requests->engine));
	requests->counts = (struct request_counts){ 0 };
	requests->keeper.refused = 0;
	requests->lost_before = requests->lost;
}

static void renew(void *state, struct rbp_copier *copier)
{
	rbp_roots_renew(&((struct requests *)state)->roots, copier);
}

static void close_requests(void *state)
{
	struct requests *requests = state;

	rbp_all_calls_free(&requests->calls);
	rbp_reader_free(&requests->reader);
	rbp_table_clear(&requests->keeper.shelves);
	rbp_table_clear(&requests->roots);
	free(requests);
}

static void *adopt(void *state, const struct rbp_target *target, bool is_fork, void *forked_from)
{
	struct requests *requests = state;
	const struct requests_target *parent = forked_from;
	struct requests_target *own = rbp_alloc(1, sizeof(*own));

	*own = (struct requests_target){
		.shared = requests,
		.engine = requests->engine,
		.target = target,
		.markers = rbp_markers_new(rbp_engine_needs(requests->engine), parent ? &parent->markers : NULL),
		.namer = rbp_namer_new(target->ruby, target->id, &own->markers.lookup, requests->reader),
		.naming = parent ? parent->naming : NAMED_BY_NOTHING_YET,
		.has_tracer = parent && parent->has_tracer,
		.tallies = rbp_tallies_new(),
		.unsaved = rbp_tallies_new(),
		.pace.since_ns = target->seen_ns
	};
	rbp_endpoints_init(own);
	rbp_running_init(own);
	own->calls = rbp_calls_new(requests->calls, target, &own->markers.lookup, parent ? parent->calls : NULL);
	/* A program that has only just started has loaded nothing yet. A server forks as soon as it has. */
	if (is_fork ? !target->ruby->vm.requests.marker_count : !target->from_exec)
		rbp_markers_seek(&own->markers, target->ruby);
	if (!is_fork && !target->from_exec) {
		rbp_clients_seek(own->calls);
		rbp_sqlite_seek(own->calls);
	}
	own->search.readings = own->markers.lookup.readings;
	own->search.generation = target->ruby->vm.generation;
	own->search.changed_ns = own->search.last_ns = target->seen_ns;
	enable_markers(own);
	rbp_job_probe_update(own);
	return own;
}

static void observe(void *adopted, struct rbp_observation *observation)
{
	struct requests_target *own = adopted;
	const struct rbp_walk_record *record = observation->record;

	if (record->requests.site && record->walker != RBP_NO_WALKER && !record->view.thread)
		rbp_calls_observe(own->calls, observation);
	if (!record->view.thread || !record->header.tid)
		return;
	own->search.has_run = true;
	search(own, record->header.time_ns);
	bool is_marked =
		rbp_markers_take(&own->markers, own->target->ruby, observation->tagged, observation->tagged_count);

	rbp_calls_observe(own->calls, observation);
	tell_kernel(own);
	rbp_running_observe(own, observation, is_marked);
}

static void wake(void *adopted, const struct rbp_offcpu_record *record)
{
	struct requests_target *own = adopted;

	rbp_calls_wake(own->calls, record);
	rbp_running_wake(own, record);
}

static void poll(void *adopted, uint64_t now)
{
	struct requests_target *own = adopted;

	search(own, now);
	rbp_counting_review(own, now);
	rbp_calls_poll(own->calls, now);
	tell_kernel(own);
	rbp_job_probe_review(own, now);
	rbp_running_poll(own, now);
}

static void put_statistics(const struct requests_target *own, struct rbp_profile *to)
{
	uint32_t unseen = own->unseen | own->has_mn_requests << UNSEEN_MN_THREADS;

	for (uint32_t marker = 0; marker < RBP_MARKERS; marker++)
		if ((own->served >> marker & 1) && method_of(own, marker).server)
			rbp_stat_put_text(to, own->target->pid, RBP_STAT_PROCESS_SERVER, method_of(own, marker).server);
	for (int cause = 0; cause < UNSEEN_CAUSES; cause++)
		if (unseen >> cause & 1)
			rbp_stat_put_text(to, own->target->pid, RBP_STAT_PROCESS_REQUESTS_UNSEEN, unseen_names[cause]);
	rbp_calls_describe(own->calls, own->shared->view, to);
}

static struct rbp_sink sink_for(const struct requests_target *own, struct rbp_profile *to)
{
	return (struct rbp_sink){ .to = to,
				  .names = rbp_engine_profile(own->engine),
				  .roots = &own->shared->roots,
				  .pid = own->target->pid,
				  .family = own->target->family,
				  .misses_jobs = own->unseen & (1 << UNSEEN_NO_PROBE | 1 << UNSEEN_PROBE_PAUSED) };
}

static void flush(void *adopted)
{
	struct requests_target *own = adopted;

	rbp_job_probe_review(own, rbp_engine_now(own->engine));
	struct rbp_sink sink = sink_for(own, rbp_engine_profile(own->engine));

	rbp_running_name_holders(own);
	rbp_tallies_write(&own->tallies, &sink);
	rbp_running_count_calls(own);
	if (own->served)
		rbp_keeper_flush(&own->shared->keeper, own->target->id, &sink);
	put_statistics(own, sink.to);
	rbp_calls_flush(own->calls);
	rbp_endpoints_clear(own);
	own->unseen = 0;
}

static void checkpoint(void *adopted)
{
	struct requests_target *own = adopted;
	struct rbp_sink sink = sink_for(own, rbp_engine_unsaved(own->engine)->sheet);

	rbp_running_name_holders(own);
	rbp_tallies_write(&own->unsaved, &sink);
	rbp_calls_checkpoint(own->calls);
	if (own->served)
		rbp_keeper_save(&own->shared->keeper, own->target->id, &sink);
	put_statistics(own, sink.to);
}

static void renew_target(void *adopted, struct rbp_copier *copier)
{
	struct requests_target *own = adopted;

	rbp_calls_renew(own->calls, copier);
	rbp_running_renew(own, copier);
}

static void drop(void *adopted)
{
	struct requests_target *own = adopted;

	if (own->served)
		rbp_keeper_flush(&own->shared->keeper, own->target->id, NULL);
	rbp_running_clear(own);
	rbp_calls_free(&own->calls);
	rbp_endpoints_clear(own);
	rbp_tallies_clear(&own->tallies);
	rbp_tallies_clear(&own->unsaved);
	rbp_markers_clear(&own->markers);
	free(own);
}

const struct rbp_feature rbp_requests_feature = {
	.check = check,
	.diagnose = rbp_requests_diagnose,
	.prepare = prepare,
	.checks = { .record = is_valid, .walk = walk_is_valid },
	.endpoint_of = rbp_requests_endpoint_of,
	.open = open_requests,
	.tag = tag,
	.record = take_record,
	.describe = describe,
	.report = report,
	.renew = renew,
	.close = close_requests,
	.adopt = adopt,
	.observe = observe,
	.wake = wake,
	.poll = poll,
	.flush = flush,
	.checkpoint = checkpoint,
	.renew_target = renew_target,
	.drop = drop,
};
