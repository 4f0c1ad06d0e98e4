#include "features/requests/support.h"

#include "capture/abilities.h"
#include "features/requests/markers.h"

/* "Puma, ActiveJob", or NULL. The caller frees it. */
static char *servers_of(const struct rbp_ruby *ruby)
{
	struct rbp_ruby copy = *ruby;
	const struct rbp_needs needs = { 0 };
	RBP_CLEANUP(rbp_markers_clear) struct rbp_markers markers = rbp_markers_new(&needs, NULL);
	char *servers = NULL;

	rbp_markers_seek(&markers, &copy);
	for (uint32_t i = 0; i < copy.vm.requests.marker_count; i++) {
		const char *server = rbp_marked_method(&needs, &copy.vm.requests.markers[i]).server;

		if (!server)
			continue;
		RBP_CLEANUP(rbp_free) char *before = servers;

		servers = before ? rbp_format("%s, %s", before, server) : rbp_format("%s", server);
	}
	return servers;
}

void rbp_requests_diagnose(const struct rbp_ruby *ruby, rbp_diagnosis *say)
{
	RBP_CLEANUP(rbp_free) char *servers = servers_of(ruby);

	if (!servers) {
		say(true, "requests", "none to count: it has loaded no server or job runner that rbperf knows", NULL);
		return;
	}
	bool sees_all = rbp_kernel_can(RBP_KERNEL_SOCKET_TRACEPOINTS) || rbp_kernel_can(RBP_KERNEL_SOCKET_FENTRY);
	RBP_CLEANUP(rbp_free)
	char *finding = rbp_format("those of %s are counted%s", servers,
				   sees_all ? "" : "; on this kernel, short ones on a unix socket can be missed");

	say(sees_all, "requests", finding,
	    sees_all ? NULL : "have the server listen on TCP, or use Linux 6.3 or later");
}
