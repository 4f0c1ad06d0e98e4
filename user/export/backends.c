/*
 * The capture thread must never wait for a disk or a network, so it only puts each cut in a short queue. One thread,
 * the dispatcher, takes it from there to the pulls, the metrics and each output's spool. Each output has a thread that
 * sends from its spool, and each HTTP connection has one too.
 */
#include "export/backends.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/threads.h"
#include "export/metrics.h"
#include "export/outputs.h"
#include "export/routes.h"
#include "format/pprof.h"
#include "profile/statistics.h"

#define MAX_QUEUED 16
#define MIN_STALL_NS (5 * RBP_SECOND)
#define TOKEN_FIX "set token_file in [http], or public_pprof = yes to serve them to anyone who can connect"

struct cut {
	struct rbp_profile *profile;
	uint64_t at_ns;
	uint64_t skipped; /* the cuts just before it that found the queue full */
	bool early; /* its period goes on */
	bool ends_piece;
};

struct rbp_backends {
	int cut_fd;
	pthread_t dispatcher;
	struct rbp_pull *pull;
	struct rbp_server *server;

	pthread_mutex_t queue_mutex; /* never held for long */
	pthread_cond_t queued;
	RBP_VEC(struct cut) queue;
	uint64_t skipped, healthy_until_ns, stall_ns;
	struct rbp_piece_clock clock;
	bool ending;

	pthread_mutex_t mutex; /* may be held while a disk is written to */
	const struct rbp_backend_options *options;
	struct rbp_outputs outputs;
	struct rbp_pieces pieces;
	struct rbp_metrics *metrics;
};

static void save_piece(struct rbp_backends *backends)
{
	struct rbp_piece piece = rbp_pieces_take(&backends->pieces);

	RBP_VEC_EACH(output, &backends->outputs)
		rbp_sender_save_piece(output->sender, &piece);
	rbp_bytes_free(&piece.file);
}

/* Keeps an early cut for the end of its period, and gives a whole period to every output. */
static void distribute(struct rbp_backends *backends, const struct cut *cut)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
	RBP_LOCK(&backends->mutex);
	struct rbp_pieces *pieces = &backends->pieces;

	if (cut->early || pieces->sum)
		rbp_pieces_add(pieces, cut->profile);
	bool unfinished = cut->early && !rbp_pieces_are_full(pieces);

	rbp_metrics_add(backends->metrics, cut->profile, cut->at_ns, unfinished, cut->skipped);
	if (unfinished && cut->ends_piece)
		save_piece(backends);
	if (unfinished)
		return;

	uint64_t duration_ns = (pieces->sum ?: cut->profile)->duration_ns;
	if (backends->outputs.count)
		file = pieces->sum ? rbp_pieces_encode(pieces) : rbp_period_encode(cut->profile, rbp_pprof_write);
	RBP_VEC_EACH(output, &backends->outputs)
		rbp_sender_push(output->sender, &file, duration_ns, output->spool_max_bytes);
	rbp_pieces_clear(pieces);
}

/* Asks for a cut when a piece is due. */
static bool next_cut(struct rbp_backends *backends, struct cut *cut)
{
	RBP_LOCK(&backends->queue_mutex);

	while (!backends->queue.count && !backends->ending) {
		uint64_t due_ns = rbp_piece_due_ns(&backends->clock);
		bool due = rbp_now_ns() >= due_ns;

		if (due)
			eventfd_write(backends->cut_fd, 1);
		if (due || due_ns == UINT64_MAX)
			pthread_cond_wait(&backends->queued, &backends->queue_mutex);
		else
			rbp_wait_until(&backends->queued, &backends->queue_mutex, due_ns);
	}
	if (!backends->queue.count)
		return false;
	*cut = backends->queue.items[0];
	memmove(backends->queue.items, backends->queue.items + 1, --backends->queue.count * sizeof(*cut));
	backends->healthy_until_ns = rbp_now_ns() + backends->stall_ns;
	return true;
}

static void *dispatch(void *backends)
{
	for (struct cut cut; next_cut(backends, &cut); rbp_profile_free(&cut.profile)) {
		rbp_pull_add(((struct rbp_backends *)backends)->pull, cut.profile, cut.at_ns);
		distribute(backends, &cut);
	}
	return NULL;
}

void rbp_backends_submit(struct rbp_backends *backends, struct rbp_profile *period, bool early)
{
	eventfd_t asked;

	eventfd_read(backends->cut_fd, &asked);

	RBP_LOCK(&backends->queue_mutex);
	uint64_t now = rbp_now_ns();
	bool ends_piece = rbp_piece_clock_cut(&backends->clock, now, period->duration_ns, early);

	if (backends->queue.count == MAX_QUEUED) {
		if (!backends->skipped++)
			rbp_warn("move the spool to a faster disk", "periods are being dropped: the spool has stalled");
		rbp_profile_free(&period);
		return;
	}
	rbp_stat_add(period, RBP_STAT_SKIPPED_PERIODS, backends->skipped);
	RBP_VEC_PUSH(&backends->queue, (struct cut){ .profile = period,
						     .at_ns = now,
						     .skipped = backends->skipped,
						     .early = early,
						     .ends_piece = ends_piece });
	backends->skipped = 0;
	pthread_cond_signal(&backends->queued);
}

int rbp_backends_cut_fd(const struct rbp_backends *backends)
{
	return backends->cut_fd;
}

static struct rbp_answer answer_liveness(struct rbp_backends *backends)
{
	RBP_LOCK(&backends->queue_mutex);

	return rbp_now_ns() < backends->healthy_until_ns ? rbp_answer_text(200, "ok")
							 : rbp_answer_text(503, "no period has been finished lately");
}

/* The caller frees the result, which is NULL if all is well. Anyone may read it, so it has no path. */
static char *failing_write(struct rbp_backends *backends)
{
	RBP_LOCK(&backends->mutex);

	RBP_VEC_EACH(output, &backends->outputs) {
		struct rbp_spool_counts counts = rbp_spool_counts(output->spool);
		bool directory = output->options->kind == RBP_OUTPUT_DIRECTORY;

		/* While a directory works, nothing stays in its spool. */
		if (directory ? counts.write_failing : counts.disk_failing)
			return rbp_format("output %s cannot write to its %s; the agent's log says why",
					  output->options->name, directory ? "directory" : "spool");
	}
	return NULL;
}

static struct rbp_answer answer_health(struct rbp_backends *backends)
{
	struct rbp_answer answer = answer_liveness(backends);
	RBP_CLEANUP(rbp_free) char *failure = answer.status == 200 ? failing_write(backends) : NULL;

	if (!failure)
		return answer;
	rbp_bytes_free(&answer.body);
	return rbp_answer_text(503, failure);
}

static struct rbp_answer answer_metrics(struct rbp_backends *backends)
{
	RBP_LOCK(&backends->mutex);
	struct rbp_answer answer = { .status = 200, .type = "text/plain; version=0.0.4; charset=utf-8" };
	RBP_CLEANUP(rbp_free) struct rbp_output_figures *figures = rbp_alloc(backends->outputs.count, sizeof(*figures));
	FILE *out = rbp_bytes_open(&answer.body);

	for (size_t i = 0; i < backends->outputs.count; i++) {
		const struct rbp_running_output *output = &backends->outputs.items[i];

		figures[i] = (struct rbp_output_figures){ .name = output->options->name,
							  .directory = output->options->kind == RBP_OUTPUT_DIRECTORY,
							  .counts = rbp_spool_counts(output->spool) };
	}
	rbp_metrics_write(backends->metrics, figures, backends->outputs.count, out);
	if (!backends->options->no_endpoint_metrics)
		rbp_metrics_write_endpoints(backends->metrics, out);
	fclose(out);
	return answer;
}

/* Status 0 if the query may go on. */
static struct rbp_answer refusal(struct rbp_backends *backends, const struct rbp_query *query)
{
	RBP_LOCK(&backends->mutex);
	const struct rbp_backend_options *options = backends->options;
	bool metrics = strcmp(query->path, "/metrics") == 0;
	bool public = metrics ? options->public_metrics || !options->listen_token_file : options->public_pprof;

	if (!options->listen)
		return rbp_answer_text(503, "the agent has stopped listening");
	if (!metrics && options->no_pprof)
		return rbp_answer_text(404, "only /metrics, /healthz and /livez are served; see pprof in [http]");
	if (!public && !options->listen_token_file)
		return rbp_answer_text(403, "profiles need a token, and this agent has none: " TOKEN_FIX);
	if (!public && !rbp_routes_authorized(options->listen_token_file, query))
		return rbp_answer_text(401, "send the agent's token, as Authorization: Bearer TOKEN");
	return (struct rbp_answer){ 0 };
}

static struct rbp_answer answer(void *context, const struct rbp_query *query)
{
	struct rbp_backends *backends = context;

	if (strcmp(query->path, "/healthz") == 0)
		return answer_health(backends);
	if (strcmp(query->path, "/livez") == 0)
		return answer_liveness(backends);
	struct rbp_answer refused = refusal(backends, query);
	if (refused.status)
		return refused;
	return strcmp(query->path, "/metrics") == 0 ? answer_metrics(backends)
						    : rbp_routes_answer(backends->pull, query);
}

static void stop_server(struct rbp_backends *backends, struct rbp_server **server)
{
	rbp_pull_interrupt(backends->pull, true);
	rbp_server_free(server);
	rbp_pull_interrupt(backends->pull, false);
}

static void expect_periods(struct rbp_backends *backends, uint64_t period_ns, bool in_pieces)
{
	RBP_LOCK(&backends->queue_mutex);

	backends->stall_ns = RBP_MAX(3 * period_ns, MIN_STALL_NS);
	backends->healthy_until_ns = rbp_now_ns() + backends->stall_ns;
	backends->clock.period_ns = in_pieces ? period_ns : 0;
	pthread_cond_signal(&backends->queued);
}

/* The lock keeps a new listener from answering by the old options. */
static int apply(struct rbp_backends *backends, const struct rbp_backend_options *options, struct rbp_server **server,
		 struct rbp_error *err)
{
	RBP_CLEANUP(rbp_outputs_clear) struct rbp_outputs outputs = { 0 };
	RBP_LOCK(&backends->mutex);
	int ret = rbp_outputs_prepare(&backends->outputs, options, &outputs, err);

	if (!ret && options->listen && !*server)
		ret = rbp_server_new(options->listen, answer, backends, server, err);
	if (ret)
		return ret;
	rbp_outputs_swap(&backends->outputs, &outputs);
	/* A new output has none of the pieces so far. */
	rbp_pieces_rewind(&backends->pieces);
	backends->options = options;
	return 0;
}

static bool withholds_profiles(const struct rbp_backend_options *options)
{
	return options->listen && !options->no_pprof && !options->listen_token_file && !options->public_pprof;
}

int rbp_backends_reload(struct rbp_backends *backends, const struct rbp_backend_options *options, uint64_t period_ns,
			struct rbp_error *err)
{
	bool same = backends->server && options->listen && rbp_server_listens_on(backends->server, options->listen);
	struct rbp_server *server = same ? backends->server : NULL;
	int ret = apply(backends, options, &server, err);

	if (ret)
		return ret;
	expect_periods(backends, period_ns, options->outputs.count);
	if (backends->server && !same)
		stop_server(backends, &backends->server);
	backends->server = server;
	if (withholds_profiles(options))
		rbp_warn(TOKEN_FIX "; pprof = no if nothing pulls them",
			 "no profiles are served on %s, because [http] has no token", options->listen);
	return 0;
}

int rbp_backends_new(const struct rbp_backend_options *options, uint64_t period_ns, struct rbp_backends **out,
		     struct rbp_error *err)
{
	int cut_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (cut_fd < 0)
		return rbp_fail(err, -errno, "raise the limit on open files", "cannot make an eventfd: %m");
	RBP_CLEANUP(rbp_backends_free) struct rbp_backends *backends = rbp_alloc(1, sizeof(*backends));
	*backends = (struct rbp_backends){ .cut_fd = cut_fd,
					   .pull = rbp_pull_new(cut_fd),
					   .queue_mutex = PTHREAD_MUTEX_INITIALIZER,
					   .queued = PTHREAD_COND_INITIALIZER,
					   .clock.begun_ns = rbp_now_ns(),
					   .mutex = PTHREAD_MUTEX_INITIALIZER,
					   .metrics = rbp_metrics_new() };
	expect_periods(backends, period_ns, false);
	backends->dispatcher = rbp_thread_start("rbperf-periods", dispatch, backends);

	int ret = rbp_backends_reload(backends, options, period_ns, err);
	if (!ret)
		*out = RBP_TAKE(backends);
	return ret;
}

static void end_queue(struct rbp_backends *backends)
{
	RBP_LOCK(&backends->queue_mutex);

	backends->ending = true;
	pthread_cond_signal(&backends->queued);
}

void rbp_backends_free(struct rbp_backends **backends)
{
	struct rbp_backends *old = *backends;

	if (!old)
		return;
	end_queue(old);
	pthread_join(old->dispatcher, NULL);
	stop_server(old, &old->server);
	rbp_outputs_stop(&old->outputs, true);
	rbp_outputs_clear(&old->outputs);
	rbp_metrics_free(&old->metrics);
	rbp_pull_free(&old->pull);
	rbp_pieces_clear(&old->pieces);
	RBP_VEC_FREE(&old->queue);
	rbp_close(&old->cut_fd);
	rbp_free(backends);
}
