#include "capture/abilities.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "capture/uprobe.h"

static bool has_uprobes(void)
{
	return !access("/sys/bus/event_source/devices/uprobe/type", R_OK);
}

/*
 * Linux 6.6 brought these links, but at first their PID filter let only one thread through. The fix for that also made
 * the kernel refuse a negative PID, before it looks at the file. So this asks twice for a link to a directory, which
 * attaches nothing: a kernel with links objects to the file, and one with the fix to the PID.
 */
static bool has_uprobe_links(void)
{
	static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						       { .code = BPF_JMP | BPF_EXIT } };
	static const struct rbp_sites site = { .count = 1 };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = (enum bpf_attach_type)RBP_ATTACH_UPROBE_MULTI);

	if (!has_uprobes())
		return false;
	RBP_CLEANUP(rbp_close)
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero, ARRAY_SIZE(return_zero), &options);

	return program >= 0 && rbp_uprobe_link(program, 0, "/", &site) == -EBADF &&
	       rbp_uprobe_link(program, -1, "/", &site) == -EINVAL;
}

static const struct {
	const char *name;
	bool (*probe)(void);
} abilities[RBP_KERNEL_ABILITIES] = {
	[RBP_KERNEL_UPROBES] = { .name = "uprobes", .probe = has_uprobes },
	[RBP_KERNEL_UPROBE_LINKS] = { .name = "uprobe_links", .probe = has_uprobe_links },
};

bool rbp_kernel_can(enum rbp_kernel_ability ability)
{
	const char *hidden = getenv("RBPERF_KERNEL_LACKS"), *name = abilities[ability].name;
	bool can = !(hidden && strstr(hidden, name)) && abilities[ability].probe();

	rbp_debug("The kernel %s %s.", can ? "has" : "lacks", name);
	return can;
}
