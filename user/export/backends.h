/*
 * All that becomes of a finished period: outputs, their spools, /debug/pprof/, /metrics and /healthz. The work happens
 * on threads of its own, with every signal blocked. Call these functions from one thread.
 */
#pragma once
#include "base/log.h"
#include "export/identity.h"
#include "export/options.h"
#include "profile/profile.h"

struct rbp_backends;

/*
 * `options` must be finished, and are borrowed until the next reload that succeeds, or the end. /livez and /healthz
 * fail once no period has come for three times `period_ns`.
 */
int rbp_backends_new(const struct rbp_backend_options *options, uint64_t period_ns, struct rbp_backends **out,
		     struct rbp_error *err);
/* Keeps counters and what is waiting to be sent. On failure the old options stay in force. */
int rbp_backends_reload(struct rbp_backends *backends, const struct rbp_backend_options *options, uint64_t period_ns,
			struct rbp_error *err);

/*
 * Takes the period, which has start_ns and duration_ns, and whose statistics are this cut's alone. Never waits for a
 * disk or a network. `early` marks a cut that only rbp_backends_cut_fd() asked for: outputs get it as part of the next.
 */
void rbp_backends_submit(struct rbp_backends *backends, struct rbp_profile *period, bool early);
/* An eventfd: readable when a pull wants a cut, or a piece of a long period is due. The next submit clears it. */
int rbp_backends_cut_fd(const struct rbp_backends *backends);

/* Gives the outputs up to 5 s to send what they hold; the rest stays in the spool. */
void rbp_backends_free(struct rbp_backends **backends);
