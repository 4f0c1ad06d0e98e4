/*
 * A batch of periods becomes requests, which are sent in order. The spool records each that is done, so a restart goes
 * on from there. A request that fails is tried again for as long as it takes, unless the server says that the request
 * itself is at fault.
 *
 * An answer such as 500 does not say that: the server may be down, or this one request may crash it, and then hold up
 * all that follow. To find out, after SUSPECT_TRIES such answers a request of a later period is sent ahead of its turn.
 * If the server takes that, and straight afterwards fails on the suspect again, the suspect is dropped.
 */
#include "export/sender.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <zlib.h>

#include "base/threads.h"
#include "export/protocol.h"
#include "format/pprof.h"
#include "profile/calls.h"
#include "profile/requests.h"
#include "store/directory.h"

#define SUSPECT_TRIES 10
#define REMIND_NS (600 * RBP_SECOND)

enum state {
	RUNNING,
	DRAINING,
	STOPPING,
};

enum result {
	ACCEPTED,
	REJECTED,
	FAILED, /* for now */
	MISDIRECTED, /* until the settings, or the server's, are put right */
	EXPIRED,
	STOPPED,
	RESULTS
};

struct rbp_sender {
	const struct rbp_output_options *options;
	const struct rbp_protocol *protocol; /* NULL for a directory */
	struct rbp_spool *spool;
	struct rbp_client *client;
	struct rbp_directory *directory;
	pthread_t thread;
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	enum state state;
	bool woken;
	RBP_VEC(struct rbp_piece) pieces; /* for the directory, which only this thread may use */
	bool warned_failing;
	uint64_t next_warning_ns[RESULTS];
};

/* What is being sent. */
struct batch {
	struct rbp_progress progress;
	struct rbp_http_requests requests;
	int64_t start_ns, duration_ns;
};

int rbp_sender_new(const struct rbp_output_options *options, struct rbp_spool *spool, struct rbp_sender **out,
		   struct rbp_error *err)
{
	static const struct rbp_protocol *const protocols[] = { [RBP_OUTPUT_PYROSCOPE] = &rbp_pyroscope,
								[RBP_OUTPUT_OTLP] = &rbp_otlp,
								[RBP_OUTPUT_DATADOG] = &rbp_datadog };
	RBP_CLEANUP(rbp_sender_free) struct rbp_sender *sender = rbp_alloc(1, sizeof(*sender));

	*sender = (struct rbp_sender){ .options = options,
				       .protocol = protocols[options->kind],
				       .spool = spool,
				       .mutex = PTHREAD_MUTEX_INITIALIZER,
				       .changed = PTHREAD_COND_INITIALIZER };
	int ret = sender->protocol ? rbp_client_new(&options->server, &sender->client, err)
				   : rbp_directory_new(options->name, &options->directory, &sender->directory, err);
	if (!ret)
		*out = RBP_TAKE(sender);
	return ret;
}

static enum state state_of(struct rbp_sender *sender)
{
	RBP_LOCK(&sender->mutex);

	return sender->state;
}

static bool is_retried(enum result result)
{
	return result == FAILED || result == MISDIRECTED;
}

static void report(struct rbp_sender *sender, enum result result, const struct rbp_error *err)
{
	uint64_t *next_ns = &sender->next_warning_ns[result];

	if (result == ACCEPTED && sender->warned_failing) {
		rbp_info("Output %s works again.", sender->options->name);
		sender->warned_failing = false;
	} else if (result != ACCEPTED && rbp_now_ns() >= *next_ns) {
		rbp_warn(err->fix, "output %s: %s; %s", sender->options->name, err->cause,
			 is_retried(result) ? "it will be tried again"
			 : sender->protocol ? "that request is dropped"
					    : "that period is dropped");
		sender->warned_failing |= is_retried(result);
		*next_ns = rbp_now_ns() + REMIND_NS;
	} else if (result != ACCEPTED) {
		rbp_debug("output %s: %s", sender->options->name, err->cause);
	}
}

static enum result count_write(struct rbp_sender *sender, const uint64_t *removed, int ret)
{
	rbp_spool_count_write(sender->spool, removed, ret);
	/* A period kept until the other agent has gone would lie beside that agent's, and count twice. */
	if (ret == -EBUSY || ret == -EFBIG)
		return REJECTED;
	return ret ? FAILED : ACCEPTED;
}

static enum result write_file(struct rbp_sender *sender, const struct batch *batch, const struct rbp_bytes *period,
			      struct rbp_error *err)
{
	uint64_t removed[RBP_REMOVALS] = { 0 };
	int ret = rbp_directory_write(sender->directory, period, batch->start_ns, batch->duration_ns, removed, err);

	return count_write(sender, removed, ret);
}

static enum result attempt(struct rbp_sender *sender, const struct batch *batch, const struct rbp_request *request,
			   struct rbp_response *response, struct rbp_error *err)
{
	const struct rbp_protocol *protocol = sender->protocol;

	if (!protocol)
		return write_file(sender, batch, &request->body, err);
	if (protocol->max_age_ns && batch->start_ns + protocol->max_age_ns < rbp_clock_ns(CLOCK_REALTIME)) {
		rbp_error_set(err, NULL, "a period has become too old for the server");
		return EXPIRED;
	}
	int ret =
		rbp_client_send(sender->client, request, sender->options->server.timeout_ns, NULL, NULL, response, err);
	if (ret)
		return ret == -ECANCELED ? STOPPED : FAILED;
	if (response->status / 100 == 2)
		return protocol->refuses_part && protocol->refuses_part(response, err) ? REJECTED : ACCEPTED;
	rbp_response_explain(response, response->body, err);
	enum rbp_fault fault = rbp_status_fault(response->status);

	return fault == RBP_FAULT_PAYLOAD ? REJECTED : fault == RBP_FAULT_SETTINGS ? MISDIRECTED : FAILED;
}

static uint64_t add_checksum(uint64_t checksum, const struct rbp_request *request)
{
	return crc32_z(checksum, (const unsigned char *)request->body.data, request->body.size);
}

/* A back end would make series of the ids and times of the application's requests, so only a directory gets those. */
static int decode(const struct rbp_sender *sender, const struct rbp_bytes *file, struct rbp_profile **period,
		  struct rbp_error *err)
{
	int ret = rbp_pprof_read(file, "a period", period, err);

	if (!ret && sender->protocol)
		rbp_period_drop_types(period, rbp_request_types(*period) | rbp_call_types(*period));
	return ret;
}

/*
 * Returns whether the server takes a request of a later period. That may be at fault too, so each `turn` has another.
 */
static bool send_ahead(struct rbp_sender *sender, unsigned int turn)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *period = NULL;
	RBP_CLEANUP(rbp_http_requests_clear) struct rbp_http_requests requests = { 0 };
	uint64_t number = rbp_spool_read_later(sender->spool, turn, &file);
	struct rbp_response response = { 0 };
	struct rbp_error err;

	if (number && !decode(sender, &file, &period, &err))
		sender->protocol->encode(period, sender->options, &requests);
	if (!requests.count)
		return false;
	const struct rbp_request *request = &requests.items[turn % requests.count];
	enum result result = attempt(sender, &(struct batch){ .start_ns = period->start_ns }, request, &response, &err);

	if (response.status / 100 != 2 || (result != ACCEPTED && result != REJECTED))
		return false;
	rbp_spool_note_ahead(sender->spool, number,
			     (struct rbp_ahead){ .sent = true,
						 .rejected = result == REJECTED,
						 .checksum = add_checksum(0, request) });
	return true;
}

/* Returns whether to try again. An order to drain brings one last try forward, unless the server set the time. */
static bool back_off(struct rbp_sender *sender, unsigned int failures, uint64_t retry_after_ns)
{
	uint64_t delay_ns = rbp_backoff_ns(failures, sender->options->retry_min_ns, sender->options->retry_max_ns);
	uint64_t now = rbp_now_ns(), deadline_ns = now + RBP_MAX(delay_ns, retry_after_ns);
	RBP_LOCK(&sender->mutex);

	if (sender->state != RUNNING)
		return false;
	while (sender->state == RUNNING && rbp_wait_until(&sender->changed, &sender->mutex, deadline_ns))
		;
	return sender->state != STOPPING && rbp_now_ns() >= now + retry_after_ns;
}

/* Tries until the request has a final result. */
static enum result deliver(struct rbp_sender *sender, const struct batch *batch, const struct rbp_request *request)
{
	struct rbp_ahead ahead = rbp_spool_ahead(sender->spool);
	bool overtaken = false;

	if (ahead.sent && ahead.checksum == add_checksum(0, request))
		return ahead.rejected ? REJECTED : ACCEPTED;
	for (unsigned int failures = 1, faults = 0; state_of(sender) != STOPPING; failures++) {
		struct rbp_response response = { 0 };
		struct rbp_error err;
		enum result result = attempt(sender, batch, request, &response, &err);

		if (result == STOPPED)
			break;
		bool suspect = result == FAILED && response.status >= 400 &&
			       rbp_status_fault(response.status) == RBP_FAULT_UNKNOWN;

		if (suspect && overtaken)
			result = REJECTED;
		report(sender, result, &err);
		if (!is_retried(result))
			return result;
		rbp_spool_count_retry(sender->spool);
		if (!back_off(sender, failures, response.retry_after_ns))
			break;
		overtaken = suspect && ++faults >= SUSPECT_TRIES && send_ahead(sender, faults - SUSPECT_TRIES);
	}
	return STOPPED;
}

/* Waits out a shortage. Gives -EINTR if stopped meanwhile. */
static int read_period(struct rbp_sender *sender, size_t index, struct rbp_bytes *file)
{
	for (unsigned int failures = 1;; failures++) {
		int ret = rbp_spool_read(sender->spool, index, file);
		struct rbp_error err;

		if (!rbp_spool_is_shortage(ret))
			return ret;
		rbp_fail(&err, ret, "raise the agent's limits on open files and memory", "cannot read the spool: %s",
			 strerror(-ret));
		report(sender, FAILED, &err);
		if (!back_off(sender, failures, 0))
			return -EINTR;
	}
}

/* Makes the requests for the periods taken, and drops any that a crash has left damaged. Returns false if stopped. */
static bool prepare(struct rbp_sender *sender, struct batch *batch)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *sum = NULL;

	for (size_t i = 0; i < batch->progress.periods;) {
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *period = NULL;
		struct rbp_error err;
		int ret = read_period(sender, i, &file);

		if (ret == -EINTR)
			return false;
		if (ret || decode(sender, &file, &period, &err)) {
			rbp_warn(NULL, "output %s: dropped a period whose file in the spool is damaged or gone",
				 sender->options->name);
			rbp_spool_finish(sender->spool, i, 1, RBP_DROPPED_DAMAGED);
			batch->progress = (struct rbp_progress){ .periods = batch->progress.periods - 1 };
			continue;
		}
		if (!sender->protocol)
			RBP_VEC_PUSH(&batch->requests,
				     (struct rbp_request){ .body = { RBP_TAKE(file.data), file.size } });
		if (i++)
			rbp_period_append(&sum, period);
		else
			sum = RBP_TAKE(period);
	}
	batch->start_ns = sum ? sum->start_ns : 0;
	batch->duration_ns = sum ? sum->duration_ns : 0;
	if (sum && sender->protocol)
		sender->protocol->encode(sum, sender->options, &batch->requests);
	return true;
}

/* An earlier run's progress holds only if it made the same requests, which other settings or versions may not. */
static void check_progress(struct batch *batch)
{
	uint64_t checksum = 0;

	for (size_t i = 0; i < RBP_MIN(batch->progress.requests_done, batch->requests.count); i++)
		checksum = add_checksum(checksum, &batch->requests.items[i]);
	if (checksum != batch->progress.checksum)
		batch->progress = (struct rbp_progress){ .periods = batch->progress.periods };
}

/* Returns false if stopped before the end. */
static bool send_batch(struct rbp_sender *sender, struct rbp_progress taken)
{
	struct batch batch = { .progress = taken };
	struct rbp_progress *progress = &batch.progress;
	enum result result = ACCEPTED;

	if (!prepare(sender, &batch)) {
		rbp_http_requests_clear(&batch.requests);
		return false;
	}
	check_progress(&batch);
	while (progress->requests_done < batch.requests.count) {
		const struct rbp_request *request = &batch.requests.items[progress->requests_done];

		result = deliver(sender, &batch, request);
		if (result == STOPPED || result == EXPIRED)
			break;
		progress->requests_done++;
		progress->requests_rejected += result == REJECTED;
		progress->checksum = add_checksum(progress->checksum, request);
		rbp_spool_advance(sender->spool, progress);
	}
	rbp_http_requests_clear(&batch.requests);
	if (result == STOPPED)
		return false;
	enum rbp_fate fate = progress->requests_rejected ? RBP_DROPPED_REJECTED : RBP_DELIVERED;
	rbp_spool_finish(sender->spool, 0, progress->periods, result == EXPIRED ? RBP_DROPPED_EXPIRED : fate);
	return true;
}

static bool next_piece(struct rbp_sender *sender, struct rbp_piece *piece)
{
	RBP_LOCK(&sender->mutex);

	if (!sender->pieces.count)
		return false;
	*piece = sender->pieces.items[0];
	memmove(sender->pieces.items, sender->pieces.items + 1, --sender->pieces.count * sizeof(*piece));
	return true;
}

/* Each gets one try, since the whole period will follow. */
static void write_pieces(struct rbp_sender *sender)
{
	for (struct rbp_piece piece; next_piece(sender, &piece); rbp_bytes_free(&piece.file)) {
		uint64_t removed[RBP_REMOVALS] = { 0 };
		struct rbp_error err;
		int ret = rbp_directory_write_piece(sender->directory, &piece, removed, &err);

		report(sender, count_write(sender, removed, ret), &err);
	}
}

static void drop_pieces(struct rbp_sender *sender)
{
	RBP_LOCK(&sender->mutex);

	RBP_VEC_EACH(piece, &sender->pieces)
		rbp_bytes_free(&piece->file);
	RBP_VEC_FREE(&sender->pieces);
}

static void wait_for_work(struct rbp_sender *sender)
{
	RBP_LOCK(&sender->mutex);

	while (sender->state == RUNNING && !sender->woken)
		pthread_cond_wait(&sender->changed, &sender->mutex);
	sender->woken = false;
}

static void *run(void *argument)
{
	struct rbp_sender *sender = argument;

	for (enum state state; (state = state_of(sender)) != STOPPING;) {
		struct rbp_progress taken =
			rbp_spool_take(sender->spool, sender->options->interval_ns, state == DRAINING);

		if (taken.periods) {
			if (!send_batch(sender, taken))
				break;
		} else if (state == DRAINING) {
			break;
		} else {
			write_pieces(sender);
			wait_for_work(sender);
		}
	}
	return NULL;
}

void rbp_sender_start(struct rbp_sender *sender)
{
	sender->thread = rbp_thread_start("rbperf-output", run, sender);
}

static void wake(struct rbp_sender *sender)
{
	RBP_LOCK(&sender->mutex);

	sender->woken = true;
	pthread_cond_signal(&sender->changed);
}

void rbp_sender_push(struct rbp_sender *sender, const struct rbp_bytes *period, uint64_t duration_ns,
		     uint64_t max_bytes)
{
	/* Before the push, or a piece could be written over the finished period. */
	drop_pieces(sender);
	rbp_spool_push(sender->spool, period, duration_ns, max_bytes);
	wake(sender);
}

static void queue_piece(struct rbp_sender *sender, struct rbp_piece piece)
{
	RBP_LOCK(&sender->mutex);

	piece.file = rbp_bytes_copy(piece.file.data, piece.file.size);
	RBP_VEC_PUSH(&sender->pieces, piece);
}

void rbp_sender_save_piece(struct rbp_sender *sender, const struct rbp_piece *piece)
{
	if (sender->protocol) {
		rbp_spool_save_piece(sender->spool, piece);
		return;
	}
	queue_piece(sender, *piece);
	wake(sender);
}

void rbp_sender_stop(struct rbp_sender *sender, bool drain)
{
	RBP_LOCK(&sender->mutex);

	sender->state = drain ? DRAINING : STOPPING;
	pthread_cond_signal(&sender->changed);
}

void rbp_sender_join(struct rbp_sender *sender, uint64_t deadline_ns)
{
	if (rbp_thread_join_until(sender->thread, deadline_ns))
		return;
	rbp_sender_stop(sender, false);
	if (sender->client)
		rbp_client_cancel(sender->client);
	pthread_join(sender->thread, NULL);
}

void rbp_sender_free(struct rbp_sender **sender)
{
	if (!*sender)
		return;
	drop_pieces(*sender);
	rbp_client_free(&(*sender)->client);
	rbp_directory_free(&(*sender)->directory);
	rbp_free(sender);
}
