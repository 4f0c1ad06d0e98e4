/* The running kernel's functions, from /proc/kallsyms. A zeroed table is empty. */
#pragma once
#include "proc/process.h"

/* Addresses are given from where x86-64 kernels are linked, which keeps the random offset out of profiles. */
#define RBP_KERNEL_TEXT 0xffffffff81000000ULL

struct rbp_kernel_function {
	uint64_t address;
	uint32_t name; /* an offset in `names` */
	uint32_t module; /* 0 for the kernel proper */
};

struct rbp_kernel {
	RBP_VEC(struct rbp_kernel_function) functions; /* by address */
	RBP_VEC(char) names;
	uint64_t text, text_end, scheduler, scheduler_end;
	char build_id[41];
};

/* Returns false if the addresses are hidden. */
bool rbp_kernel_read(struct rbp_kernel *kernel);
bool rbp_kernel_parse(struct rbp_kernel *kernel, FILE *kallsyms);
void rbp_kernel_free(struct rbp_kernel *kernel);

/* NULL for code that was loaded since, or that a BPF program has. */
const struct rbp_kernel_function *rbp_kernel_find(const struct rbp_kernel *kernel, uint64_t address);
/* NULL unless exactly one has the name. This is slow. */
const struct rbp_kernel_function *rbp_kernel_find_name(const struct rbp_kernel *kernel, const char *name);
/* Of a stack taken at a switch, innermost first: how many frames are the scheduler's and rbperf's own. */
size_t rbp_kernel_switch_frames(const struct rbp_kernel *kernel, const uint64_t *addresses, size_t count);

typedef RBP_VEC(char *) rbp_kernel_names;

/* A sleeping thread's kernel frames, innermost first and without the scheduler's. The names point into `text`. */
void rbp_kernel_stack(const struct rbp_process *process, int tid, struct rbp_bytes *text, rbp_kernel_names *names);
