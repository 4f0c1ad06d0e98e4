#include "features/requests/hooks.h"

#include "capture/abilities.h"
#include "rbperf.skel.h"

static struct bpf_program *best_for_sends(const struct rbperf_bpf *bpf)
{
	if (rbp_kernel_can(RBP_KERNEL_SOCKET_TRACEPOINTS))
		return bpf->progs.on_send;
	return rbp_kernel_can(RBP_KERNEL_SOCKET_FENTRY) ? bpf->progs.before_send : bpf->progs.on_packet;
}

void rbp_socket_hooks_choose(struct rbperf_bpf *bpf, bool wanted)
{
	const struct bpf_program *sends = wanted ? best_for_sends(bpf) : NULL;
	const struct {
		struct bpf_program *program;
		bool is_chosen;
	} hooks[] = { { bpf->progs.on_tcp_read, wanted },
		      { bpf->progs.on_send, sends == bpf->progs.on_send },
		      { bpf->progs.on_unix_read, sends == bpf->progs.on_send },
		      { bpf->progs.before_send, sends == bpf->progs.before_send },
		      { bpf->progs.before_unix_read, sends == bpf->progs.before_send },
		      { bpf->progs.on_packet, sends == bpf->progs.on_packet } };

	bpf->rodata->counts_calls = wanted;
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
		bpf_program__set_autoload(hooks[i].program, hooks[i].is_chosen);
		bpf_program__set_autoattach(hooks[i].program, false);
	}
}

/* The skeleton owns the link. One that was not loaded counts as attached. */
static bool attach(const struct bpf_program *program, struct bpf_link **link)
{
	if (!bpf_program__autoload(program))
		return true;
	*link = bpf_program__attach(program);
	if (!*link)
		rbp_warn("rerun with -v to see what the kernel said; --no-requests does without",
			 "cannot attach to %s (%m): calls and short requests may be missed",
			 bpf_program__section_name(program));
	return *link;
}

enum rbp_socket_view rbp_socket_hooks_attach(struct rbp_capture *capture)
{
	struct rbperf_bpf *bpf = rbp_capture_bpf(capture);

	if (!attach(bpf->progs.on_tcp_read, &bpf->links.on_tcp_read) ||
	    !attach(bpf->progs.on_send, &bpf->links.on_send) ||
	    !attach(bpf->progs.before_send, &bpf->links.before_send) ||
	    !attach(bpf->progs.on_unix_read, &bpf->links.on_unix_read) ||
	    !attach(bpf->progs.before_unix_read, &bpf->links.before_unix_read) ||
	    !attach(bpf->progs.on_packet, &bpf->links.on_packet))
		return RBP_SEES_NO_SOCKETS;
	return bpf->links.on_packet ? RBP_SEES_TCP : RBP_SEES_ALL_SOCKETS;
}

void rbp_markers_enable(struct rbp_capture *capture)
{
	rbp_capture_bpf(capture)->bss->some_marked = true;
}

uint64_t rbp_lost_calls(const struct rbp_capture *capture)
{
	return rbp_capture_bpf(capture)->bss->lost_calls;
}

uint64_t rbp_lost_requests(const struct rbp_capture *capture)
{
	return rbp_capture_bpf(capture)->bss->lost_requests;
}
