#include "capture/uprobe.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/shares.h"
#include "base/file.h"
#include "capture/limits.h"
#include "proc/descriptors.h"

#define DESCRIPTORS_PER_PROBE 16 /* it needs one for each site, and must leave most to the processes */

/* The part of bpf_attr for RBP_ATTACH_UPROBE_MULTI. */
struct link_attributes {
	uint32_t program, target, attach_type, flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, uprobe_flags, pid, reserved;
};

bool rbp_uprobe_is_link(const struct bpf_program *program)
{
	return (int)bpf_program__expected_attach_type(program) == RBP_ATTACH_UPROBE_MULTI;
}

int rbp_uprobe_link(int program, int pid, const char *path, const struct rbp_sites *sites)
{
	uint64_t semaphores[RBP_MAX_SITES];
	struct link_attributes attributes = { .program = program,
					      .attach_type = RBP_ATTACH_UPROBE_MULTI,
					      .path = (uintptr_t)path,
					      .offsets = (uintptr_t)sites->offsets,
					      .semaphores = (uintptr_t)semaphores,
					      .count = sites->count,
					      .pid = pid };

	for (size_t i = 0; i < RBP_MAX_SITES; i++)
		semaphores[i] = sites->semaphore;
	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

	return link < 0 ? -errno : link;
}

int rbp_uprobe_attach(struct rbp_uprobe *uprobe, const struct bpf_program *program, const struct rbp_uprobe_plan *plan)
{
	const struct rbp_sites *sites = &plan->sites;
	LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = sites->semaphore);
	struct rbp_error ignored;
	/* By descriptor, so that it is the very file that was searched, deleted or not. */
	struct rbp_fd_path file = rbp_fd_path(plan->file);

	if (rbp_descriptors_check(2 * sites->count, "probe", &ignored))
		return -EMFILE;
	if (rbp_uprobe_is_link(program)) {
		uprobe->link = rbp_uprobe_link(bpf_program__fd(program), plan->pid, file.text, sites);
		uprobe->has_link = uprobe->link >= 0;
		return RBP_MIN(uprobe->link, 0);
	}
	for (size_t i = 0; i < sites->count; i++) {
		uprobe->events[i] =
			bpf_program__attach_uprobe_opts(program, plan->pid, file.text, sites->offsets[i], &options);
		if (!uprobe->events[i]) {
			int error = errno ? errno : EINVAL;

			rbp_uprobe_detach(uprobe);
			return -error;
		}
	}
	return 0;
}

void rbp_uprobe_detach(struct rbp_uprobe *uprobe)
{
	if (uprobe->has_link)
		close(uprobe->link);
	for (size_t i = 0; i < RBP_MAX_SITES; i++)
		bpf_link__destroy(uprobe->events[i]);
	*uprobe = (struct rbp_uprobe){ 0 };
}

bool rbp_uprobe_has_room(uint64_t limit, uint64_t used, uint64_t held)
{
	return rbp_share_allows(rbp_within_descriptors(limit, DESCRIPTORS_PER_PROBE), used, held, 1);
}
