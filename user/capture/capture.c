#include "capture/capture.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/abilities.h"
#include "capture/clocks.h"
#include "capture/uprobe.h"
#include "proc/descriptors.h"
#include "rbperf.skel.h"
#include "walker/walker.h"

#define RECORDS_PER_DRAIN 20000
#define THREAD_BATCH 256
#define VERIFIER_STATISTICS 4 /* BPF_LOG_STATS */
#define PROCESS_DESCRIPTORS 9 /* with its binary, its probes and the hooks on sockets */
#define FIX_LOAD "run `rbperf doctor`, and rerun with -v to see what the kernel said"

struct rbp_capture {
	struct rbp_capture_options options;
	struct rbperf_bpf *bpf;
	struct ring_buffer *ring;
	struct rbp_clocks *clocks;
	struct rbp_checker checker;
	int cpus, wakeups, budget;
	int64_t clock_skew_ns;
};

static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	bool wanted = level != LIBBPF_DEBUG || strstr(format, "PROG LOAD LOG");

	return wanted && rbp_log_enabled(RBP_LOG_VERBOSE) ? vfprintf(stderr, format, arguments) : 0;
}

static uint64_t jiffy_ns(void)
{
	struct timespec step = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &step);
	return step.tv_nsec;
}

/* One for each map, program and clock; the spare ones do for the links. libbpf would take a lack for the kernel's. */
static int check_descriptors(const struct rbp_capture *capture, struct rbp_error *err)
{
	const struct bpf_object_skeleton *skeleton = capture->bpf->skeleton;

	return rbp_descriptors_check(skeleton->map_cnt + skeleton->prog_cnt + get_nprocs(), "load the BPF programs",
				     err);
}

static void prepare_programs(struct rbp_capture *capture, uint32_t verifier_log)
{
	/* A fork inherits the breakpoints, and only a perf event's are taken out again when it is not a target. */
	bool links = capture->options.follow_children && rbp_kernel_can(RBP_KERNEL_UPROBE_LINKS);
	struct bpf_program *program;

	bpf_object__for_each_program(program, capture->bpf->obj) {
		bpf_program__set_log_level(program, verifier_log);
		if (links && strcmp(bpf_program__section_name(program), "uprobe") == 0)
			bpf_program__set_expected_attach_type(program, (enum bpf_attach_type)RBP_ATTACH_UPROBE_MULTI);
	}
}

static int load_with(struct rbp_capture *capture, uint32_t verifier_log, struct rbp_error *err)
{
	const struct rbp_capture_options *options = &capture->options;
	struct rbperf_bpf *bpf = capture->bpf = rbperf_bpf__open();

	if (!bpf)
		return rbp_fail(err, -errno, FIX_LOAD, "cannot open the BPF programs: %m");
	bpf->rodata->max_frames = options->max_frames;
	bpf->rodata->wake_at_bytes = options->buffer_bytes / 4;
	bpf->rodata->long_offcpu_ns = options->long_offcpu_ns;
	bpf->rodata->jiffy_ns = jiffy_ns();
	bpf->rodata->follow_children = options->follow_children;
	bpf->rodata->discover = options->discover;
	bpf->rodata->walk_every_collection = options->walk_every_collection;
	bpf->rodata->own_pid = getpid();
	bpf_map__set_max_entries(bpf->maps.records, options->buffer_bytes);
	bpf_map__set_max_entries(bpf->maps.unwanted, options->discover ? RBP_MAX_PROCESSES : 1);
	bpf_map__set_max_entries(bpf->maps.periods, capture->cpus);
	bpf_map__set_max_entries(bpf->maps.walkers, capture->checker.walkers);
	bpf_map__set_value_size(bpf->maps.walkers, RBP_WALKER_BYTES(options->max_frames));

	options->prepare(options->context, bpf);
	prepare_programs(capture, verifier_log);

	int ret = check_descriptors(capture, err);
	if (ret)
		return ret;
	ret = rbperf_bpf__load(bpf);
	/* libbpf has just freed its copy of the kernel's BTF. */
	malloc_trim(0);
	if (!ret)
		ret = rbperf_bpf__attach(bpf);
	if (ret == -EPERM)
		return rbp_fail(err, ret,
				"run as the host's root, outside any user namespace, seccomp filter or kernel lockdown",
				"cannot load the BPF programs: the kernel does not permit it");
	/* Lockdown hides helpers from the verifier, and a container may not have the file that tells of it. */
	if (ret == -EINVAL)
		return rbp_fail(
			err, ret,
			"check on the host that /sys/kernel/security/lockdown is not [confidentiality]; else " FIX_LOAD,
			"cannot load the BPF programs: the kernel rejects them");
	return ret ? rbp_fail(err, ret, FIX_LOAD, "cannot load the BPF programs: %s", strerror(-ret)) : 0;
}

/* With -v the verifier gives its statistics. It then leaves out its trace, which a failure needs. */
static int load(struct rbp_capture *capture, struct rbp_error *err)
{
	if (rbp_log_enabled(RBP_LOG_VERBOSE) && !load_with(capture, VERIFIER_STATISTICS, err))
		return 0;
	rbperf_bpf__destroy(capture->bpf);
	return load_with(capture, 0, err);
}

static int on_ring_record(void *context, void *data, size_t size)
{
	struct rbp_capture *capture = context;

	if (rbp_check_record(&capture->checker, data, size))
		capture->options.on_record(capture->options.context, data);
	return --capture->budget > 0 ? 0 : -EAGAIN;
}

static int open_ring(struct rbp_capture *capture, struct rbp_error *err)
{
	int fd = bpf_map__fd(capture->bpf->maps.records);

	/* Edge-triggered, or any record would end a wait, and not only one that asks to. */
	capture->wakeups = epoll_create1(EPOLL_CLOEXEC);
	capture->ring = ring_buffer__new(fd, on_ring_record, capture, NULL);
	if (!capture->ring ||
	    epoll_ctl(capture->wakeups, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return rbp_fail(err, -errno, "pass a smaller --buffer", "cannot map the ring buffer: %m");
	return 0;
}

int rbp_capture_new(const struct rbp_capture_options *options, struct rbp_rates rates, struct rbp_capture **out,
		    struct rbp_error *err)
{
	RBP_CLEANUP(rbp_capture_free) struct rbp_capture *capture = rbp_alloc(1, sizeof(*capture));
	int ret;

	libbpf_set_print(log_libbpf);
	capture->options = *options;
	capture->wakeups = -1;
	capture->cpus = libbpf_num_possible_cpus();
	if (capture->cpus < 0)
		return rbp_fail(err, capture->cpus, "mount /sys", "cannot count the CPUs");
	capture->checker = rbp_checker_new(options->max_frames, 2 * capture->cpus, capture->options.checks);
	if ((ret = load(capture, err)) || (ret = open_ring(capture, err)) ||
	    (ret = rbp_clocks_new(capture->cpus, bpf_program__fd(capture->bpf->progs.on_tick),
				  bpf_map__fd(capture->bpf->maps.periods), rates.tick_ns, &capture->clocks, err)) ||
	    (ret = rbp_descriptors_check(PROCESS_DESCRIPTORS, "read any process", err)))
		return ret;
	rbp_capture_set_rates(capture, rates);
	*out = RBP_TAKE(capture);
	return 0;
}

void rbp_capture_free(struct rbp_capture **capture)
{
	if (!*capture)
		return;
	rbp_clocks_free(&(*capture)->clocks);
	rbp_close(&(*capture)->wakeups);
	ring_buffer__free((*capture)->ring);
	rbperf_bpf__destroy((*capture)->bpf);
	rbp_checker_free(&(*capture)->checker);
	rbp_free(capture);
}

/* Runs the iterator over all tasks. `out`, which may be NULL, gets what it wrote. */
static int list_tasks(struct rbp_capture *capture, enum rbp_listing purpose, struct rbp_thread_table *out)
{
	RBP_CLEANUP(rbp_close) int fd = bpf_iter_create(bpf_link__fd(capture->bpf->links.list_tasks));
	RBP_CLEANUP(rbp_free) struct rbp_thread *threads = NULL;
	size_t filled = 0, room = 0;
	ssize_t got;

	if (fd < 0)
		return fd;
	capture->bpf->bss->listing = purpose;
	do {
		if (filled == room * sizeof(*threads))
			threads = rbp_realloc(threads, room = 2 * room + 1, sizeof(*threads));
		got = read(fd, (char *)threads + filled, room * sizeof(*threads) - filled);
		filled += RBP_MAX(got, 0);
	} while (got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)));
	capture->bpf->bss->listing = RBP_LIST_NOTHING;

	int ret = got < 0 ? -errno : 0;
	size_t count = rbp_check_threads(&capture->checker, threads, filled);

	for (size_t i = 0; out && i < count; i++)
		RBP_VEC_PUSH(&out->threads, threads[i]);
	return ret;
}

int rbp_capture_follow(struct rbp_capture *capture, const int *pids, size_t count, struct rbp_error *err)
{
	int wanted = bpf_map__fd(capture->bpf->maps.wanted), ret = 0;

	for (size_t i = 0; i < count && !ret; i++)
		ret = bpf_map_update_elem(wanted, &pids[i], &(bool){ true }, BPF_ANY);
	/* The second listing finds what was forked, during the first, by a thread that it had yet to reach. */
	for (int pass = 0; pass < 2 && !ret; pass++)
		ret = list_tasks(capture, RBP_LIST_ADOPT, NULL);
	for (size_t i = 0; i < count && capture->options.discover; i++)
		bpf_map_delete_elem(wanted, &pids[i]);
	if (ret)
		return rbp_fail(err, ret, FIX_LOAD, "cannot list the threads to follow: %s", strerror(-ret));

	int64_t skew = (int64_t)(capture->bpf->bss->listed_ns - rbp_now_ns());
	capture->clock_skew_ns = llabs(skew) > (int64_t)RBP_SECOND ? skew : 0;
	return 0;
}

void rbp_capture_disown(struct rbp_capture *capture, const uint64_t *targets, size_t count)
{
	int unwanted = bpf_map__fd(capture->bpf->maps.unwanted);

	for (size_t i = 0; i < count; i++)
		bpf_map_update_elem(unwanted, &targets[i], &(bool){ true }, BPF_ANY);
	list_tasks(capture, RBP_LIST_DISOWN, NULL);
	for (size_t i = 0; i < count; i++)
		bpf_map_delete_elem(unwanted, &targets[i]);
}

void rbp_capture_follow_freezer(struct rbp_capture *capture)
{
	if (!capture->bpf->bss->freezing)
		return;
	capture->bpf->bss->freezing = false;
	list_tasks(capture, RBP_LIST_FREEZER, NULL);
}

void rbp_capture_totals(struct rbp_capture *capture, struct rbp_thread_table *thread_table)
{
	thread_table->keys.count = thread_table->threads.count = 0;
	list_tasks(capture, RBP_LIST_TOTALS, thread_table);
}

uint64_t rbp_capture_now(const struct rbp_capture *capture)
{
	return rbp_now_ns() + capture->clock_skew_ns;
}

uint64_t rbp_capture_stop(struct rbp_capture *capture)
{
	capture->bpf->bss->stopped = true;
	uint64_t now = rbp_capture_now(capture);

	list_tasks(capture, RBP_LIST_NOTHING, NULL);
	return now;
}

void rbp_capture_set_rates(struct rbp_capture *capture, struct rbp_rates rates)
{
	rbp_clocks_set_period(capture->clocks, rates.tick_ns);
	capture->bpf->data->storm_scale = rates.storm_scale;
	capture->bpf->bss->tick_ns = rates.tick_ns;
	capture->bpf->bss->walk_interval_ns = rates.walk_interval_ns;
}

uint64_t rbp_capture_vary(struct rbp_capture *capture, uint64_t mean_ns)
{
	return rbp_clocks_vary(capture->clocks, mean_ns);
}

int rbp_capture_fd(const struct rbp_capture *capture)
{
	return capture->wakeups;
}

void rbp_capture_drain(struct rbp_capture *capture)
{
	struct epoll_event event;

	epoll_wait(capture->wakeups, &event, 1, 0);
	capture->budget = capture->bpf->bss->stopped ? INT32_MAX : RECORDS_PER_DRAIN;
	ring_buffer__consume(capture->ring);
	rbp_clocks_follow_cpus(capture->clocks);
}

bool rbp_capture_get_vm(const struct rbp_capture *capture, uint64_t target, struct rbp_vm *vm)
{
	return !bpf_map_lookup_elem(bpf_map__fd(capture->bpf->maps.vms), &target, vm);
}

bool rbp_capture_set_vm(struct rbp_capture *capture, uint64_t target, const struct rbp_vm *vm)
{
	int map = bpf_map__fd(capture->bpf->maps.vms);

	return !(vm ? bpf_map_update_elem(map, &target, vm, BPF_ANY) : bpf_map_delete_elem(map, &target));
}

void rbp_capture_thread_table(const struct rbp_capture *capture, struct rbp_thread_table *thread_table)
{
	uint64_t position = 0;

	thread_table->keys.count = thread_table->threads.count = 0;
	for (bool first = true, more = true; more; first = false) {
		size_t done = thread_table->keys.count;
		uint32_t count = THREAD_BATCH;

		RBP_VEC_RESERVE(&thread_table->keys, done + count);
		RBP_VEC_RESERVE(&thread_table->threads, done + count);
		int ret = bpf_map_lookup_batch(bpf_map__fd(capture->bpf->maps.threads), first ? NULL : &position,
					       &position, thread_table->keys.items + done,
					       thread_table->threads.items + done, &count, NULL);
		more = !ret;
		thread_table->keys.count = thread_table->threads.count = done + (!ret || ret == -ENOENT ? count : 0);
	}
}

bool rbp_capture_get_thread(const struct rbp_capture *capture, uint64_t key, struct rbp_thread *thread)
{
	return !bpf_map_lookup_elem(bpf_map__fd(capture->bpf->maps.threads), &key, thread);
}

void rbp_capture_remove_thread(struct rbp_capture *capture, uint64_t key)
{
	bpf_map_delete_elem(bpf_map__fd(capture->bpf->maps.threads), &key);
}

struct rbp_counters rbp_capture_counters(const struct rbp_capture *capture)
{
	enum {
		WORDS = sizeof(struct rbp_counters) / sizeof(uint64_t)
	};
	RBP_CLEANUP(rbp_free) uint64_t *words = rbp_alloc(capture->cpus, sizeof(struct rbp_counters));
	struct rbp_counters total;

	bpf_map_lookup_elem(bpf_map__fd(capture->bpf->maps.counters), &(uint32_t){ 0 }, words);
	for (int i = WORDS; i < capture->cpus * WORDS; i++)
		words[i % WORDS] += words[i];
	memcpy(&total, words, sizeof(total));
	total.malformed_records = capture->checker.refused;
	return total;
}

__u64 *rbp_capture_known(const struct rbp_capture *capture)
{
	return capture->bpf->bss->known;
}

__u64 *rbp_capture_ivar_cache(const struct rbp_capture *capture)
{
	return capture->bpf->bss->ivar_cache;
}

uint64_t rbp_capture_map_bytes(const struct rbp_capture *capture)
{
	const struct bpf_map *map;
	uint64_t total = 0;

	bpf_object__for_each_map(map, capture->bpf->obj) {
		RBP_CLEANUP(rbp_free) char *path = rbp_format("/proc/self/fdinfo/%d", bpf_map__fd(map));
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes info = { 0 };
		struct rbp_error ignored;

		rbp_file_read(path, 65536, &info, &ignored);
		total += rbp_bytes_number(&info, "memlock:");
	}
	return total;
}

bool rbp_capture_has_stopped(const struct rbp_capture *capture)
{
	return capture->bpf->bss->stopped;
}

const struct bpf_program *rbp_capture_program(const struct rbp_capture *capture, const char *name)
{
	return bpf_object__find_program_by_name(capture->bpf->obj, name);
}

struct rbperf_bpf *rbp_capture_bpf(const struct rbp_capture *capture)
{
	return capture->bpf;
}
