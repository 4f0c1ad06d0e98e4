/* Findings on threads that the kernel kept from running: for lack of a core, or because their process was stopped. */
#include "analysis/findings/finder.h"

#define STOP_PERCENT 1 /* of the recording's length */

static const struct rbp_threshold core_threshold = {
	.of_duration = 20,
	.of_all_work = 50,
	.of_endpoint = 100,
	.against_cpu = true,
};

void rbp_find_core_waits(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	const struct rbp_tally *losses = &analysis->evidence.of[RBP_RUN_QUEUE_TIME];

	if (!rbp_losses_are_notable(analysis, losses, 1, &core_threshold))
		return;
	int64_t lost_ns = rbp_tally_total(losses);
	struct rbp_finding *finding = rbp_finding_add(findings, RBP_FINDING_CPU, lost_ns, "--state runnable",
						      "%s waiting for a core", rbp_duration_text(lost_ns).text);

	rbp_finding_add_detail(finding, RBP_ROLE_CAUSE,
			       "the machine's cores are busy, or a cgroup's CPU limit is too low");
	rbp_finding_add_victims(finding, analysis, losses);
	rbp_finding_add_gvl_victims(finding, analysis, RBP_RUNNABLE);
}

void rbp_find_stops(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	const struct rbp_breakdown *breakdown = &analysis->breakdown;
	const struct rbp_tally *losses = &analysis->evidence.of[RBP_STOPPED_TIME];

	if (!rbp_loss_is_long(analysis, (double)breakdown->stopped_ns, STOP_PERCENT))
		return;
	RBP_CLEANUP(rbp_free)
	char *who = breakdown->stopped_processes > 1 ? rbp_format("%s processes were stopped for up to",
								  rbp_count_text(breakdown->stopped_processes).text)
						     : rbp_format("the process was stopped for");
	struct rbp_finding *finding =
		rbp_finding_add(findings, RBP_FINDING_STOPPED, rbp_tally_total(losses), "--state stopped", "%s %s", who,
				rbp_duration_text(breakdown->stopped_ns).text);

	rbp_finding_add_figure(finding, "stopped_ns", breakdown->stopped_ns);
	rbp_finding_add_detail(finding, RBP_ROLE_CAUSE,
			       "a signal such as SIGSTOP or Ctrl-Z, a debugger or tracer, or a paused container");
	rbp_finding_add_victims(finding, analysis, losses);
}
