/* What `report` does with --request and --slower-than, once the inputs have been through them as filters. */
#pragma once
#include "cmd/formats.h"
#include "cmd/selection.h"

/* Refuses filters that would take only a part of a request, if the format tells requests whole. */
int rbp_report_requests_check(const struct rbp_selection *selection, const struct rbp_output_format *format,
			      struct rbp_error *err);
/*
 * The chosen requests as an ordinary profile, for the caller to own. Fails if that leaves the format nothing to show.
 */
int rbp_report_requests_view(const struct rbp_selection *selection, const struct rbp_output_format *format,
			     const struct rbp_profile *loaded, struct rbp_profile **view, struct rbp_error *err);
