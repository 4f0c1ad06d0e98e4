#include "cmd/report_requests.h"

#include <errno.h>

#include "profile/kept_view.h"

int rbp_report_requests_check(const struct rbp_selection *selection, const struct rbp_output_format *format,
			      struct rbp_error *err)
{
	const struct rbp_filter *filter = &selection->filter;

	if (format->write_requests && rbp_filter_chooses_requests(filter) && rbp_filter_divides_requests(filter))
		return rbp_fail(err, -EINVAL,
				"leave those out, or choose a format such as -f folded or -o request.html",
				"%s shows requests whole, so --state, --focus and --victim do not apply",
				filter->requests.by_id ? "--request" : "--slower-than");
	return 0;
}

/* The filters that the choice of requests has left for later. */
static struct rbp_profile *divide(const struct rbp_filter *filter, const struct rbp_profile *view)
{
	struct rbp_filter rest = { .focus = filter->focus, .pattern = filter->pattern };

	rest.values[RBP_FILTER_STATE] = filter->values[RBP_FILTER_STATE];
	rest.values[RBP_FILTER_VICTIM] = filter->values[RBP_FILTER_VICTIM];
	return rbp_filter_apply(&rest, view);
}

int rbp_report_requests_view(const struct rbp_selection *selection, const struct rbp_output_format *format,
			     const struct rbp_profile *loaded, struct rbp_profile **view, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *whole = rbp_kept_view(loaded);

	*view = rbp_filter_divides_requests(&selection->filter) ? divide(&selection->filter, whole) : RBP_TAKE(whole);
	if ((*view)->samples.count || format->write_requests)
		return 0;
	return rbp_fail(err, -ENODATA, "leave out a filter; or list the kept requests with --slower-than 0",
			"no samples of a kept request match %s", selection->words);
}
