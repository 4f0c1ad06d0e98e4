/*
 * A BPF program at some places in one process's code. Where the kernel can, it is a uprobe_multi link. Otherwise it is
 * a perf event bound to the process's first thread, which adds some 300 ns to each switch of that thread.
 */
#pragma once
#include "ruby/vm/binary.h"

/* BPF_TRACE_UPROBE_MULTI, which Debian 12's libbpf and headers are too old to have. */
#define RBP_ATTACH_UPROBE_MULTI 48

struct bpf_link;
struct bpf_program;

/* Which program goes where. */
struct rbp_uprobe_plan {
	const char *program; /* its name */
	int pid;
	uint32_t family; /* whose share of all probes it counts against */
	int file; /* an open descriptor */
	struct rbp_sites sites; /* in that file */
};

/* Zeroed, it is not attached. */
struct rbp_uprobe {
	bool has_link;
	int link;
	struct bpf_link *events[RBP_MAX_SITES];
};

/* Was the program loaded for links? */
bool rbp_uprobe_is_link(const struct bpf_program *program);
/* Returns the descriptor of a new link, or a negative errno. */
int rbp_uprobe_link(int program, int pid, const char *path, const struct rbp_sites *sites);

/* At all the plan's sites, or at none. `program` is the one that it names. Returns 0 or a negative errno. */
int rbp_uprobe_attach(struct rbp_uprobe *uprobe, const struct bpf_program *program, const struct rbp_uprobe_plan *plan);
void rbp_uprobe_detach(struct rbp_uprobe *uprobe);

/* May a family that has `held` of the `used` probes have another, if at most `limit` are allowed? */
bool rbp_uprobe_has_room(uint64_t limit, uint64_t used, uint64_t held);
