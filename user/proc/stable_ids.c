#include "proc/stable_ids.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/table.h"
#include "proc/by_pid.h"

/* PROC_PID_INIT_INO in the kernel's proc_ns.h. */
#define FIRST_NAMESPACE 0xEFFFFFFCU

static uint64_t hash_number(uint64_t before, uint64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, number);
	return rbp_stable_hash(before, text) ?: 1;
}

static uint64_t hash_file(uint64_t before, const char *path)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	struct rbp_error ignored;

	return rbp_stable_hash(before, rbp_file_read(path, 4096, &text, &ignored) ? "" : text.data);
}

/* A namespace's number is used again once it is gone, but not with the same start of its first process. */
static uint64_t hash_namespace(uint64_t before)
{
	struct stat status;
	uint64_t number = stat("/proc/self/ns/pid", &status) ? FIRST_NAMESPACE : status.st_ino;

	return hash_number(hash_number(before, number), number == FIRST_NAMESPACE ? 0 : rbp_proc_stat(1).start_ticks);
}

uint64_t rbp_stable_id_of_place(void)
{
	static uint64_t place;

	if (!place)
		place = hash_namespace(hash_file(0, "/proc/sys/kernel/random/boot_id"));
	return place;
}

uint64_t rbp_stable_id_of_host(const char *host)
{
	return hash_namespace(hash_file(rbp_stable_hash(0, host), "/etc/machine-id"));
}

uint64_t rbp_stable_id_of_process(const struct rbp_process *process, uint64_t otherwise)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	struct rbp_proc_stat stat = { .start_ticks = otherwise };

	if (!rbp_process_file(process, "stat", &text))
		rbp_proc_stat_parse(text.data, &stat);
	return hash_number(hash_number(rbp_stable_id_of_place(), process->pid), stat.start_ticks);
}

uint64_t rbp_stable_id_of_family(const int *pids, size_t count, bool children)
{
	uint64_t sum = children;

	for (size_t i = 0; i < count; i++)
		sum += hash_number(hash_number(0, pids[i]), rbp_proc_stat(pids[i]).start_ticks);
	return hash_number(rbp_stable_id_of_place(), sum);
}
