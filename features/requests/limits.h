/* Keeps the cost of requests within bounds: the job probe, and the share of the requests that is counted. */
#pragma once
#include "features/requests/state.h"

/* Puts the probe in or takes it out, as the process's markers and jobs now call for. Returns whether it is new. */
bool rbp_job_probe_update(struct requests_target *own);
/* For an RBP_RECORD_SPARE_HITS. */
void rbp_job_probe_limit(struct requests_target *own, uint64_t now);
/* Notes in own->unseen whether jobs can pass unseen now. */
void rbp_job_probe_review(struct requests_target *own, uint64_t now);

/* At each poll. Changes the VM's generation if more or fewer requests are to be counted. */
void rbp_counting_review(struct requests_target *own, uint64_t now);
