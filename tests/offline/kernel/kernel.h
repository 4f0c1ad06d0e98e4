/*
 * A simulated kernel that runs bpf/rbperf.bpf.c, compiled for the host. Nothing happens unless a test calls for it:
 * time passes in kernel_advance(), and each event runs the program that is attached to it. Not thread-safe.
 */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "abi/records.h"

#define KERNEL_CPUS 4
#define KERNEL_JIFFY_NS 1000000ULL
#define KERNEL_BOOT_NS 1000000000000ULL /* the clock after a reset */
#define KERNEL_RING_BYTES (1 << 20) /* after a reset */
#define KERNEL_FRAMES \
	{ \
		0xffffffff81000010, 0xffffffff81000020, 0xffffffff81000030 \
	} /* of every kernel stack */

struct kernel_task;
struct kernel_record;

/* Tests may change any of these at any time. */
extern struct kernel {
	uint64_t now_ns; /* CLOCK_MONOTONIC */
	uint64_t seed; /* of bpf_get_prandom_u32() */
	bool detached; /* events still happen, but no tracepoint's program hears of them */
	char hooks[512]; /* the sections of the programs on sockets that are attached */
	/* Reads the current task's memory, all or nothing. NULL: every task has the test's own memory. */
	bool (*read_user)(const struct kernel_task *task, void *to, size_t size, uint64_t from);
	/* Called as each record enters the ring buffer, in the middle of its program. May be NULL. */
	void (*on_record)(const struct kernel_record *record);
} kernel;

/*
 * Call it first. Forgets all tasks, records and user memory, and gives the maps and globals the sizes and values that
 * they have in the source. The maps that have no size there get one for KERNEL_CPUS and KERNEL_RING_BYTES.
 */
void kernel_reset(void);
/* The tasks that are on a CPU run for this long. */
void kernel_advance(uint64_t ns);
/* The next call of bpf_get_prandom_u32() that has no forced value yet returns this one. Up to 64 can wait. */
void kernel_force_random(uint32_t value);
/* Zeroed user memory, until the next reset. It is quicker to read than the test's other memory. */
void *kernel_user_memory(size_t size, size_t alignment);

/* The programs' global variables. */

struct kernel_global {
	const char *name, *section; /* ".rodata", ".data" or ".bss" */
	size_t offset, size; /* in that section of the real object, and so in the skeleton's struct */
	void *address;
	bool is_static; /* the skeleton has padding in its place */
};

extern const struct kernel_global kernel_globals[]; /* the last has no name */

/* Fails the test unless there is one of that name and size. */
void *kernel_global(const char *name, size_t size);
/* Can be assigned to, even if it is const: KERNEL_GLOBAL(bool, discover) = true. */
#define KERNEL_GLOBAL(type, name) (*(__typeof__(type) *)kernel_global(#name, sizeof(type)))

/* Maps. */

struct kernel_map {
	const char *name;
	uint32_t type, key_size, value_size, max_entries;
	uint32_t count; /* of a hash map's entries */
	int index; /* from 0 */
};

/* Fails the test if there is none. */
struct kernel_map *kernel_map(const char *name);
/* NULL past the last. */
struct kernel_map *kernel_map_at(int index);
/* Also empties it. A size of 0 stays as it is. A ring buffer's max_entries is its size in bytes. */
void kernel_map_resize(struct kernel_map *map, uint32_t max_entries, uint32_t value_size);
/* The value itself, until it is deleted; or NULL. In a per-CPU map, KERNEL_CPUS values in a row. */
void *kernel_map_lookup(struct kernel_map *map, const void *key);
/* As the system call: these return 0 or a negative errno, -E2BIG if the map is full. `flags` is BPF_ANY (0) or such. */
int kernel_map_update(struct kernel_map *map, const void *key, const void *value, uint64_t flags);
int kernel_map_delete(struct kernel_map *map, const void *key);
/* Of a hash map. Gives the first key if `key` is NULL or not in the map, and -ENOENT after the last. */
int kernel_map_next_key(struct kernel_map *map, const void *key, void *next);

/* The ring buffer. */

struct kernel_record {
	size_t size;
	bool wakes; /* user space */
	void *data;
};

/* Consumes the oldest record, which is valid until the next call. NULL if there is none. */
const struct kernel_record *kernel_ring_next(void);
/* Takes up all but `free_bytes` with something that is no record, until kernel_ring_next() has passed over it. */
void kernel_ring_fill(size_t free_bytes);
size_t kernel_ring_unread_bytes(void);

/* Tasks. They and their processes stay readable until the next reset, even after they end. */

enum kernel_state {
	KERNEL_RUNNABLE, /* on a CPU, or waiting for one */
	KERNEL_ASLEEP,
	KERNEL_STOPPED, /* by a signal or a debugger */
	KERNEL_FROZEN_V1, /* by the freezer of cgroup v1 */
	KERNEL_FROZEN_V1_OLD, /* the same before Linux 6.1 */
	KERNEL_FROZEN_V2,
	KERNEL_DEAD,
};

struct kernel_process {
	/* Tests may change these. A fork inherits them. */
	char file[32]; /* the last part of its executable's path */
	uint64_t code_pages;
	uint64_t command, command_bytes; /* in user memory */
	uint32_t user;
	uint32_t cgroup; /* any number below 256 */
	bool in_freezer; /* its cgroup v1 is frozen */
	bool hidden; /* from rbperf's PID namespace */
	void *context; /* the test's own */

	/* The simulator keeps these. */
	int pid, live_threads;
	struct kernel_task *leader;
	struct kernel_process *parent;
};

struct kernel_task {
	/* Tests may change these. A fork or a clone inherits the first four. */
	char comm[16];
	uint64_t thread_pointer;
	struct rbp_user_registers registers; /* as saved on entry to the kernel; at first, in no system call */
	void *context; /* the test's own */
	enum kernel_state state; /* a change is no event, as when a sleeping task is frozen */
	uint64_t cpu_ns; /* how long it has run */
	uint64_t cpu_lag_ns; /* the programs see so much less, until it leaves its CPU */

	/* The simulator keeps these. */
	int tid;
	int cpu; /* -1: on none */
	bool exiting, killed; /* the second: by another thread's exit or exec */
	uint64_t key; /* the address of its task_struct */
	uint64_t start_ns;
	struct kernel_process *process;
};

/* A process with one sleeping thread, which no program has heard of. For an id of 0, here and below, one is chosen. */
struct kernel_task *kernel_spawn(int pid, const char *file);
/* The next new task has the address of this dead one, and so takes its place. */
void kernel_reuse(struct kernel_task *dead);
/* NULL if there is none, or it is dead. */
struct kernel_task *kernel_find_task(int tid);
/* The task that is on the CPU, or NULL. */
struct kernel_task *kernel_running(int cpu);
/* Sets the saved registers to those of a system call. A number of -1 stands for none. */
void kernel_set_call(struct kernel_task *task, long number, uint64_t first, uint64_t second, uint64_t third);

/* Events. The task that causes one is the current task, on its CPU, or on CPU 0 if it has none. */

/* The CPU's task, if any, leaves it in the state `leaving`, and `next`, unless it is NULL, gets it. */
void kernel_switch(int cpu, enum kernel_state leaving, struct kernel_task *next);
/* The task gets an idle CPU. */
void kernel_run(struct kernel_task *task);
/* The task leaves its CPU idle: KERNEL_RUNNABLE for a preemption. */
void kernel_leave(struct kernel_task *task, enum kernel_state state);
/* The task becomes runnable. `waker` is NULL for an interrupt. */
void kernel_wake(struct kernel_task *task, struct kernel_task *waker);
/* The CPU clock's interrupt finds the task in its own code, at its saved registers; or in the kernel's. */
void kernel_tick(struct kernel_task *task);
void kernel_tick_in_kernel(struct kernel_task *task);

/* Each returns the new task, which waits for a CPU. */
struct kernel_task *kernel_clone(struct kernel_task *parent, int tid);
struct kernel_task *kernel_fork(struct kernel_task *parent, int pid);
struct kernel_task *kernel_vfork(struct kernel_task *parent, int pid);
/* The process's other threads exit first, and the task becomes its leader. */
void kernel_exec(struct kernel_task *task, const char *file);
/* The task begins to exit with this wait status, and stays on its CPU. */
void kernel_begin_exit(struct kernel_task *task, int status);
/* The task gets a CPU if it has none, begins to exit if it has yet to, and leaves its CPU for good. */
void kernel_exit(struct kernel_task *task);
/* exit_group(): the task exits, and then each other thread of its process. */
void kernel_exit_group(struct kernel_task *task, int status);
/* Another process moves the task's to a cgroup. */
void kernel_move(struct kernel_task *task, uint32_t cgroup);

/* Sockets. They last until the next reset. A program hears of their events once its section is in `kernel.hooks`. */

struct kernel_socket;

/* `accepted`: it came from a listener. */
struct kernel_socket *kernel_socket(bool is_unix, bool accepted);
/* Outgoing ones with a peer, which those above lack. The first is to 127.0.0.1. */
struct kernel_socket *kernel_connection(uint16_t port, bool is_datagram);
struct kernel_socket *kernel_unix_connection(const char *path);
/* The same in every task. */
int kernel_descriptor(struct kernel_socket *socket);
/* The task falls asleep in a read or a write. */
void kernel_wait_on(struct kernel_task *task, struct kernel_socket *socket, bool to_write);
/* Data reaches it now, from a task that is not simulated. */
void kernel_arrive(struct kernel_socket *socket);
/* TCP acknowledges that, which is no event. */
void kernel_acknowledge(struct kernel_socket *socket);
void kernel_read(struct kernel_task *task, struct kernel_socket *socket);
void kernel_send(struct kernel_task *task, struct kernel_socket *socket);

/* Runs the task iterator, in order of ids. Returns what it wrote, valid until the next call. `size` may be NULL. */
const void *kernel_list_tasks(size_t *size);
/* Runs a uprobe's or a perf event's program, with the task's saved registers if `registers` is NULL. */
int kernel_hit(const char *program, struct kernel_task *task, const struct rbp_user_registers *registers);
/* Runs any program in rbperf's own task, as BPF_PROG_TEST_RUN does. Both return what the program does. */
int kernel_test_run(const char *program, const void *context);
