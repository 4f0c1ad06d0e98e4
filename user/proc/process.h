/* Another process, read through /proc. The handle stays with one address space, across PID reuse and exec. */
#pragma once
#include "base/file.h"
#include "base/vec.h"

struct rbp_process {
	int pid;
	int directory, memory;
};

#define RBP_PROCESS_INIT ((struct rbp_process){ .directory = -1, .memory = -1 })

/* Returns -ESRCH when there is no such process, or it has no memory: a zombie or a kernel thread. */
int rbp_process_open(struct rbp_process *process, int pid, struct rbp_error *err);
void rbp_process_close(struct rbp_process *process);

/* A zombie has not gone yet. */
bool rbp_process_is_gone(int pid);
/* Has its first thread ended while others go on? They also outlast it for a moment in an exit or an exec. */
bool rbp_process_is_leaderless(const struct rbp_process *process);
/* A new descriptor of a folder in /proc that shows its memory and files: its own, or a living thread's. Or -1. */
int rbp_process_live_directory(const struct rbp_process *process);
/* The path of its executable. */
bool rbp_process_program(const struct rbp_process *process, char *path, size_t size);

/* All of it, or false. */
bool rbp_process_read(const struct rbp_process *process, uint64_t address, void *to, size_t size);
/* 0 when unreadable. */
uint64_t rbp_process_word(const struct rbp_process *process, uint64_t address);
/* One of its files in /proc, such as "maps". */
int rbp_process_file(const struct rbp_process *process, const char *name, struct rbp_bytes *out);

struct rbp_process_status {
	int pid, parent, group; /* `group` differs from `pid` for a thread */
	char name[64];
	uint64_t age_ns;
};

int rbp_process_status(int pid, struct rbp_process_status *status);

typedef RBP_VEC(int) rbp_pids;

/* Appends the ids of its threads. */
void rbp_process_threads(const struct rbp_process *process, rbp_pids *tids);
/* Appends every process that /proc shows. */
void rbp_process_list(rbp_pids *pids);
/* Appends the process's descendants, nearest first. */
void rbp_process_descendants(int pid, rbp_pids *pids);
