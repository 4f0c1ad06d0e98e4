/* Taps on the probes. These have threads of their own, so a replay has only what the engine heard from them. */
#include "capture/prober.h"
#include "features/memory/probes/pacer.h"
#include "features/memory/probes/watchpoint.h"
#include "features/requests/hooks.h"
#include "tap.h"

/* What the engine holds in place of a probe or a probe. */
struct handle {
	void *real;
	uint64_t owner; /* a PID or a target */
	int kind; /* of a probe */
	const char *program; /* of a probe */
};

static void *handle_for(struct handle handle)
{
	return copy_of(&handle, sizeof(handle)).data;
}

/* Frees the handle, which may be NULL, and returns what it stood for. */
static void *unwrap(void *handle)
{
	void *real = handle ? ((struct handle *)handle)->real : NULL;

	free(handle);
	return real;
}

TAP(struct rbp_prober *, rbp_prober_new, const struct rbp_capture *capture)
{
	struct rbp_prober *prober = (void *)tape; /* anything but NULL */

	LIVE(prober = __real_rbp_prober_new(capture));
	return prober;
}

TAP(struct rbp_probe *, rbp_probe_request, struct rbp_prober *prober, const struct rbp_uprobe_plan *plan)
{
	struct rbp_probe *real = NULL;
	bool granted = ASK((bool)(real = __real_rbp_probe_request(prober, plan)), "whether probe %s of PID %d has room",
			   plan->program, plan->pid);

	return granted ? handle_for((struct handle){ .real = real, .owner = plan->pid, .program = plan->program })
		       : NULL;
}

TAP(enum rbp_probe_status, rbp_probe_status, struct rbp_prober *prober, const struct rbp_probe *probe, int *error)
{
	const struct handle *handle = (const void *)probe;
	enum rbp_probe_status status = ASK(__real_rbp_probe_status(prober, handle->real, error),
					   "the status of probe %s of PID %" PRIu64, handle->program, handle->owner);

	EXCHANGE(*error, "the error of probe %s of PID %" PRIu64, handle->program, handle->owner);
	return status;
}

TAP(void, rbp_probe_release, struct rbp_prober *prober, struct rbp_probe **probe)
{
	*probe = unwrap(*probe);
	LIVE(__real_rbp_probe_release(prober, probe));
}

TAP(struct rbp_pacer *, rbp_pacer_new, const struct rbp_capture *capture)
{
	struct rbp_pacer *pacer = (void *)tape; /* anything but NULL */

	LIVE(pacer = __real_rbp_pacer_new(capture));
	return pacer;
}

TAP(struct rbp_paced_probe *, rbp_pacer_start, struct rbp_pacer *pacer, struct rbp_window_key key,
    const struct rbp_uprobe_plan *plan, struct rbp_pace pace)
{
	struct rbp_paced_probe *real = NULL;

	LIVE(real = __real_rbp_pacer_start(pacer, key, plan, pace));
	return handle_for((struct handle){ .real = real, .owner = key.target, .kind = (int)key.kind });
}

TAP(int, rbp_pacer_steer, struct rbp_pacer *pacer, struct rbp_paced_probe *probe, struct rbp_pace pace)
{
	const struct handle *handle = (const void *)probe;

	return ASK(__real_rbp_pacer_steer(pacer, handle->real, pace), "the error of paced probe %d of target %" PRIx64,
		   handle->kind, handle->owner);
}

TAP(void, rbp_pacer_release, struct rbp_pacer *pacer, struct rbp_paced_probe **probe)
{
	*probe = unwrap(*probe);
	LIVE(__real_rbp_pacer_release(pacer, probe));
}

/* clang-format off */
TAP_QUESTION(bool, rbp_watchpoint_is_idle, (struct rbp_watchpoint *watchpoint), (watchpoint),
	     "whether the watchpoint is idle")

TAP_QUESTION(enum rbp_socket_view, rbp_socket_hooks_attach, (struct rbp_capture *capture), (capture),
	     "which sockets are seen")
TAP_QUESTION(uint64_t, rbp_lost_requests, (const struct rbp_capture *capture), (capture), "the lost requests")
TAP_QUESTION(uint64_t, rbp_lost_calls, (const struct rbp_capture *capture), (capture), "the lost calls")
TAP_ORDER(rbp_markers_enable, (struct rbp_capture *capture), (capture))

TAP_ORDER(rbp_prober_wait, (struct rbp_prober *prober), (prober))
TAP_ORDER(rbp_prober_free, (struct rbp_prober **prober), (prober))
TAP_ORDER(rbp_pacer_wait, (struct rbp_pacer *pacer, const struct rbp_paced_probe *probe),
	  (pacer, ((const struct handle *)probe)->real))
TAP_ORDER(rbp_pacer_free, (struct rbp_pacer **pacer), (pacer))
TAP_ORDER(rbp_watchpoint_start, (struct rbp_watchpoint *watchpoint, int program, int tid, uint64_t address, int hits),
	  (watchpoint, program, tid, address, hits))
/* clang-format on */
