#include "capture/abilities.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "capture/uprobe.h"

static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					       { .code = BPF_JMP | BPF_EXIT } };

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
	static const struct rbp_sites site = { .count = 1 };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = (enum bpf_attach_type)RBP_ATTACH_UPROBE_MULTI);

	if (!has_uprobes())
		return false;
	RBP_CLEANUP(rbp_close)
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero, ARRAY_SIZE(return_zero), &options);

	return program >= 0 && rbp_uprobe_link(program, 0, "/", &site) == -EBADF &&
	       rbp_uprobe_link(program, -1, "/", &site) == -EINVAL;
}

/*
 * This program reads more arguments than the tracepoint has. So nothing is attached, and the error tells if it is
 * there.
 */
static bool has_socket_tracepoints(void)
{
	static const struct bpf_insn read_tenth[] = {
		{ .code = BPF_LDX | BPF_MEM | BPF_DW, .src_reg = BPF_REG_1, .off = 9 * 8 },
		{ .code = BPF_JMP | BPF_EXIT }
	};
	RBP_CLEANUP(rbp_close)
	int program =
		bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", read_tenth, ARRAY_SIZE(read_tenth), NULL);

	return program >= 0 && bpf_raw_tracepoint_open("sock_send_length", program) == -EINVAL;
}

/* Some kernels refuse to load such a program, and others to attach it. */
static bool has_socket_fentry(void)
{
	int function = libbpf_find_vmlinux_btf_id("security_socket_sendmsg", BPF_TRACE_FENTRY);
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY, .attach_btf_id = function);

	if (function <= 0)
		return false;
	RBP_CLEANUP(rbp_close)
	int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", return_zero, ARRAY_SIZE(return_zero), &options);
	RBP_CLEANUP(rbp_close) int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);

	return link >= 0;
}

static const struct {
	const char *name;
	bool (*probe)(void);
} abilities[RBP_KERNEL_ABILITIES] = {
	[RBP_KERNEL_UPROBES] = { .name = "uprobes", .probe = has_uprobes },
	[RBP_KERNEL_UPROBE_LINKS] = { .name = "uprobe_links", .probe = has_uprobe_links },
	[RBP_KERNEL_SOCKET_TRACEPOINTS] = { .name = "socket_tracepoints", .probe = has_socket_tracepoints },
	[RBP_KERNEL_SOCKET_FENTRY] = { .name = "socket_fentry", .probe = has_socket_fentry },
};

bool rbp_kernel_can(enum rbp_kernel_ability ability)
{
	const char *hidden = getenv("RBPERF_KERNEL_LACKS"), *name = abilities[ability].name;
	bool can = !(hidden && strstr(hidden, name)) && abilities[ability].probe();

	rbp_debug("The kernel %s %s.", can ? "has" : "lacks", name);
	return can;
}
