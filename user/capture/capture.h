/* The BPF programs: loading them, steering them, and reading what they send. All of it ends with the process. */
#pragma once
#include "abi/records.h"
#include "base/log.h"
#include "base/vec.h"
#include "capture/check.h"

struct rbp_capture;
struct bpf_program;
struct rbperf_bpf;

struct rbp_capture_options {
	uint32_t max_frames;
	uint32_t buffer_bytes; /* a power of two, and at least a page */
	uint64_t long_offcpu_ns;
	bool follow_children, discover, walk_every_collection;
	struct rbp_record_checks checks[RBP_FEATURE_COUNT];
	/* Called when the programs are open and yet to be loaded. */
	void (*prepare)(void *context, struct rbperf_bpf *bpf);
	/* Records have been checked (check.h), and are good only during the call. */
	void (*on_record)(void *context, const struct rbp_record *record);
	void *context;
};

struct rbp_rates {
	uint64_t tick_ns; /* between two ticks on a CPU */
	uint64_t walk_interval_ns; /* this and the next: see bpf/maps.h */
	uint16_t storm_scale;
};

/* Loads and attaches the programs. No process is followed yet. */
int rbp_capture_new(const struct rbp_capture_options *options, struct rbp_rates rates, struct rbp_capture **out,
		    struct rbp_error *err);
void rbp_capture_free(struct rbp_capture **capture);

/* Follows these processes and, if the options say so, their descendants. */
int rbp_capture_follow(struct rbp_capture *capture, const int *pids, size_t count, struct rbp_error *err);
/* Follows these targets no further. At most RBP_MAX_PROCESSES at once. */
void rbp_capture_disown(struct rbp_capture *capture, const uint64_t *targets, size_t count);
/* While a cgroup v1 is frozen, corrects the intervals of its sleepers: see bpf/freezer.h. Else it costs nothing. */
void rbp_capture_follow_freezer(struct rbp_capture *capture);
/* Freezes every thread's totals, with its CPU clock up to date. Returns the time of that. */
uint64_t rbp_capture_stop(struct rbp_capture *capture);
void rbp_capture_set_rates(struct rbp_capture *capture, struct rbp_rates rates);
/* Keeps the ticks out of step with any work. Returns when to call it again: after a random time with this mean. */
uint64_t rbp_capture_vary(struct rbp_capture *capture, uint64_t mean_ns);

/* The clock of the records. It is not rbperf's own inside a time namespace. */
uint64_t rbp_capture_now(const struct rbp_capture *capture);

/* Readable when records should be read without delay. */
int rbp_capture_fd(const struct rbp_capture *capture);
/*
 * Passes the waiting records to on_record; returns in time even if they come faster than they are handled. Also
 * notices CPUs that have come online.
 */
void rbp_capture_drain(struct rbp_capture *capture);

bool rbp_capture_get_vm(const struct rbp_capture *capture, uint64_t target, struct rbp_vm *vm);
/* NULL removes it. Returns false when there is no room. */
bool rbp_capture_set_vm(struct rbp_capture *capture, uint64_t target, const struct rbp_vm *vm);

/* A copy of the kernel's table of threads. */
struct rbp_thread_table {
	RBP_VEC(uint64_t) keys;
	RBP_VEC(struct rbp_thread) threads;
};

void rbp_capture_thread_table(const struct rbp_capture *capture, struct rbp_thread_table *thread_table);
/* Dearer, and without keys: the threads that go on, with their CPU clocks and open intervals up to date. */
void rbp_capture_totals(struct rbp_capture *capture, struct rbp_thread_table *thread_table);
bool rbp_capture_get_thread(const struct rbp_capture *capture, uint64_t key, struct rbp_thread *thread);
void rbp_capture_remove_thread(struct rbp_capture *capture, uint64_t key);

struct rbp_counters rbp_capture_counters(const struct rbp_capture *capture);
/* These two are in memory that the walker shares: see abi/known.h and abi/ivars.h. */
__u64 *rbp_capture_known(const struct rbp_capture *capture);
__u64 *rbp_capture_ivar_cache(const struct rbp_capture *capture);
/* The kernel's memory for the maps. */
uint64_t rbp_capture_map_bytes(const struct rbp_capture *capture);

bool rbp_capture_has_stopped(const struct rbp_capture *capture);

/* A program that was loaded, by the name of its function. */
const struct bpf_program *rbp_capture_program(const struct rbp_capture *capture, const char *name);
/* The skeleton (rbperf.skel.h): for the files of this folder, and for a feature's own maps and variables. */
struct rbperf_bpf *rbp_capture_bpf(const struct rbp_capture *capture);
