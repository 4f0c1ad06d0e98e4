/*
 * A program at some places in one process's code. From Linux 6.10 it is a uprobe_multi link. Before, it is a perf
 * event bound to the process's first thread, which adds some 300 ns to each switch of that thread.
 */
#pragma once
#include "ruby/vm/binary.h"

struct bpf_link;
struct bpf_program;

/* Zeroed, it is not attached. */
struct rbp_uprobe {
	bool has_link;
	int link;
	struct bpf_link *events[RBP_MAX_SITES];
};

/* Chooses the link where the kernel has it. Before the program is loaded. */
void rbp_uprobe_prepare(struct bpf_program *program);
bool rbp_uprobe_is_link(const struct bpf_program *program);
/* At all the sites of the open `file`, or at none. Returns 0 or a negative errno. */
int rbp_uprobe_attach(struct rbp_uprobe *uprobe, const struct bpf_program *program, int pid, int file,
		      const struct rbp_sites *sites);
void rbp_uprobe_detach(struct rbp_uprobe *uprobe);
