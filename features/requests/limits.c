#include "features/requests/limits.h"

#include "machine/code.h"
#include "ruby/objects/classes.h"
#include "ruby/objects/methods.h"
#include "ruby/objects/objects.h"

/* What one costs in all, about. */
#define HIT_NS 2000
#define REQUEST_NS 3000

/* Hits that begin no job may take this share of the cost limit, after a burst such as that of a boot. */
#define SPARE_SHARE 0.25
#define BURST_NS (20 * RBP_SECOND) /* of that allowance */

/* Counts are thinned only once the cost limit has slowed all else this much, and to no avail. */
#define HOPELESS_SLOWDOWN 100
#define REVIEW_NS (10 * RBP_SECOND)
#define MOST_SCALE 64

/* The C function of Module#const_get has no symbol, but its method knows where it is. */
static const struct rbp_sites *const_get_sites(const struct rbp_ruby *ruby)
{
	static struct rbp_sites sites;
	RBP_CLEANUP(rbp_lookup_clear) struct rbp_lookup lookup = rbp_lookup_new(NULL);
	uint64_t class =
		rbp_class_real(ruby, rbp_ruby_word(ruby, rbp_class_root(ruby) + offsetof(struct rbp_slot, class)));
	uint64_t module = rbp_class_real(ruby, rbp_class_super(ruby, class));
	struct rbp_definition definition;

	sites.count = rbp_lookup_own_method(&lookup, ruby, module, "const_get", &definition) &&
		      definition.type == RBP_METHOD_C &&
		      rbp_code_entry_site(ruby->binary->elf, definition.code - ruby->bias, &sites.offsets[0]);
	return &sites;
}

static const struct rbp_probe_type job_probe = { .program = "on_constant",
						 .sites = const_get_sites,
						 .name = "job",
						 .loss = "short jobs may be missed",
						 .fix = "--no-probes does without and is silent" };

/* A web server has usually loaded ActiveJob only to enqueue, and its requests should not pay for the probe. */
static bool runs_jobs(const struct requests_target *own, bool is_certain)
{
	const struct rbp_ruby *ruby = own->target->ruby;
	bool is_server = rbp_markers_have(ruby, RBP_MARKS_RACK) || rbp_markers_have(ruby, RBP_MARKS_RACK_AND_READ);

	for (uint32_t i = 0; i < ruby->vm.requests.marker_count; i++)
		if (rbp_marks_job(marker_of(own, i)) && (own->served >> i & 1))
			return true;
	return rbp_markers_have(ruby, RBP_MARKS_SIDEKIQ) ||
	       (!is_certain && !is_server && rbp_markers_have(ruby, RBP_MARKS_ACTIVE_JOB));
}

bool rbp_job_probe_update(struct requests_target *own)
{
	bool is_wanted = runs_jobs(own, false);

	if (is_wanted == own->probe.is_wanted || !rbp_engine_options(own->engine)->probes)
		return false;
	own->probe.is_wanted = is_wanted;
	if (rbp_is_first_time(&own->probe.is_added))
		rbp_engine_add_probe(own->target, &job_probe);
	else
		rbp_engine_pause_probe(own->engine, own->target, &job_probe,
				       is_wanted ? own->probe.paused_until_ns : UINT64_MAX);
	return is_wanted;
}

static double cost_limit(const struct requests_target *own)
{
	return rbp_engine_options(own->engine)->overhead_percent / 100;
}

void rbp_job_probe_limit(struct requests_target *own, uint64_t now)
{
	if (!own->probe.is_wanted || now < own->probe.paused_until_ns)
		return;
	own->probe.paid_ns = RBP_MAX(own->probe.paid_ns, now) +
			     (uint64_t)(RBP_SPARE_HITS * HIT_NS / (SPARE_SHARE * cost_limit(own)));
	if (own->probe.paid_ns < now + BURST_NS)
		return;
	own->probe.paused_until_ns = rbp_engine_back_off_probe(own->engine, own->target, &job_probe, now);
	if (runs_jobs(own, true) && rbp_is_first_time(&own->shared->warned.paused))
		rbp_warn("raise --overhead to count every job",
			 "PID %d calls const_get too often for the job probe to stay in: short jobs may be missed",
			 own->target->pid);
}

void rbp_job_probe_review(struct requests_target *own, uint64_t now)
{
	if (!runs_jobs(own, true))
		return;
	if (!rbp_engine_options(own->engine)->probes || rbp_engine_probe_has_failed(own->target, &job_probe))
		own->unseen |= 1 << UNSEEN_NO_PROBE;
	else if (now < own->probe.paused_until_ns)
		own->unseen |= 1 << UNSEEN_PROBE_PAUSED;
}

void rbp_counting_review(struct requests_target *own, uint64_t now)
{
	struct rbp_vm *vm = &own->target->ruby->vm;
	uint32_t before = RBP_MAX(vm->requests.scale, 1), scale = before;

	/* The kernel cannot tell calls apart without counting them. */
	if (now < own->pace.since_ns + REVIEW_NS || own->markers.needs->endpoint_frame_count)
		return;
	/* Of the limit, if all were counted. */
	double share = (double)(own->pace.count * REQUEST_NS) / (double)(now - own->pace.since_ns) / cost_limit(own);

	while (rbp_engine_slowdown(own->engine) >= HOPELESS_SLOWDOWN && share / scale > 0.5 && scale < MOST_SCALE)
		scale *= 2;
	while (scale > 1 && share / scale < 0.2)
		scale /= 2;
	own->pace.since_ns = now;
	own->pace.count = 0;
	if (scale == before)
		return;
	vm->requests.scale = scale;
	vm->generation++;
	if (scale > 1 && rbp_is_first_time(&own->shared->warned.thinned))
		rbp_warn("raise --overhead to count them all",
			 "PID %d has too many requests for the overhead limit of %g%%: their counts are now estimates",
			 own->target->pid, 100 * cost_limit(own));
}
