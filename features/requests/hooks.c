#include "features/requests/hooks.h"

#include "capture/abilities.h"
#include "rbperf.skel.h"

/* The ways to see sends and reads, from the best. */
enum way {
	TRACEPOINTS = 1 << 0,
	FENTRY = 1 << 1,
	PACKETS = 1 << 2,
};

struct hook {
	struct bpf_program *program;
	struct bpf_link **link;
	unsigned ways;
};

struct hooks {
	struct hook items[7];
};

#define HOOK(name, in_ways) \
	{ \
		bpf->progs.name, &bpf->links.name, (in_ways) \
	}

static struct hooks hooks_of(struct rbperf_bpf *bpf)
{
	return (struct hooks){ {
		HOOK(on_tcp_read, TRACEPOINTS | FENTRY | PACKETS),
		HOOK(on_send, TRACEPOINTS),
		HOOK(on_read, TRACEPOINTS),
		HOOK(on_arrival, TRACEPOINTS),
		HOOK(before_send, FENTRY),
		HOOK(before_read, FENTRY),
		HOOK(on_packet, PACKETS),
	} };
}

static enum way best_way(void)
{
	if (rbp_kernel_can(RBP_KERNEL_SOCKET_TRACEPOINTS))
		return TRACEPOINTS;
	return rbp_kernel_can(RBP_KERNEL_SOCKET_FENTRY) ? FENTRY : PACKETS;
}

void rbp_socket_hooks_choose(struct rbperf_bpf *bpf, bool wanted)
{
	const struct hooks hooks = hooks_of(bpf);
	unsigned way = wanted ? best_way() : 0;

	for (size_t i = 0; i < ARRAY_SIZE(hooks.items); i++) {
		bpf_program__set_autoload(hooks.items[i].program, hooks.items[i].ways & way);
		bpf_program__set_autoattach(hooks.items[i].program, false);
	}
}

enum rbp_socket_view rbp_socket_hooks_attach(struct rbp_capture *capture)
{
	struct rbperf_bpf *bpf = rbp_capture_bpf(capture);
	const struct hooks hooks = hooks_of(bpf);

	bpf->bss->some_marked = true;
	for (const struct hook *hook = hooks.items; hook < hooks.items + ARRAY_SIZE(hooks.items); hook++) {
		if (!bpf_program__autoload(hook->program))
			continue;
		*hook->link = bpf_program__attach(hook->program);
		if (*hook->link)
			continue;
		rbp_warn("rerun with -v to see what the kernel said; --no-requests does without",
			 "cannot attach to %s (%m): short requests may be missed",
			 bpf_program__section_name(hook->program));
		return RBP_SEES_NO_SOCKETS;
	}
	return bpf->links.on_packet ? RBP_SEES_TCP : RBP_SEES_ALL_SOCKETS;
}
