/* Taps on /proc: the targets' memory and files, and what rbperf reads about itself. */
#include <string.h>

#include "capture/limits.h"
#include "proc/descriptors.h"
#include "proc/process.h"
#include "proc/stable_ids.h"
#include "tap.h"

#define MEMORY "memory at %" PRIx64 ", %zu bytes, of PID %d"

/* For a function that returns 0, or an error that it describes. */
#define ASK_FAILURE(call, err, question, ...) \
	({ \
		int ret_ = ASK(call, "the result of " question, __VA_ARGS__); \
		if (ret_) { \
			exchange_text((err)->cause, sizeof((err)->cause), "the cause of the failure"); \
			exchange_text((err)->fix, sizeof((err)->fix), "the fix for the failure"); \
		} \
		ret_; \
	})

static void exchange_text(char *text, size_t room, const char *question)
{
	struct rbp_bytes live = { text, mode == MODE_REPLAY ? 0 : strlen(text) };
	struct rbp_bytes answer = exchange_bytes(live, "%s", question);

	if (mode == MODE_REPLAY)
		snprintf(text, room, "%s", answer.data ?: "");
}

/* For a file that has been read. */
static void exchange_contents(struct rbp_bytes *contents, const char *path)
{
	struct rbp_bytes answer = exchange_bytes(*contents, "the contents of %s", path);

	if (mode == MODE_REPLAY)
		*contents = copy_of(answer.data, answer.size);
}

/* The latest read so far that had these bytes among its own, for an engine that reads in other pieces than it did. */
static const char *within_other_read(int pid, uint64_t address, size_t size)
{
	const struct answer *latest = NULL;
	const char *found = NULL;

	RBP_VEC_EACH(question, &tape->questions) {
		const struct answer *answer = tape_answer(question, (struct when){ tape->now, UINT32_MAX });
		uint64_t start;
		size_t length;
		int owner;

		if (!answer || answer->bytes.size < size || (latest && answer->since.moment < latest->since.moment) ||
		    sscanf(question->text, MEMORY, &start, &length, &owner) != 3 || owner != pid ||
		    address - start > answer->bytes.size - size)
			continue;
		latest = answer;
		found = answer->bytes.data + (address - start);
	}
	return found;
}

static bool was_read_as_such(int pid, uint64_t address, size_t size)
{
	RBP_CLEANUP(rbp_free) char *text = rbp_format(MEMORY, address, size, pid);

	return tape_answer(tape_question(tape, text), (struct when){ tape->now, UINT32_MAX });
}

/* A read that fails has no bytes, and leaves `to` alone. */
TAP(bool, rbp_process_read, const struct rbp_process *process, uint64_t address, void *to, size_t size)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes live = { 0 };
	const char *bytes = NULL;

	if (mode == MODE_REPLAY && !was_read_as_such(process->pid, address, size))
		bytes = within_other_read(process->pid, address, size);
	if (!bytes) {
		LIVE(live.data = rbp_alloc(size, 1),
		     live.size = __real_rbp_process_read(process, address, live.data, size) ? size : 0);
		struct rbp_bytes answer = exchange_bytes(live, MEMORY, address, size, process->pid);

		bytes = answer.size == size ? answer.data : NULL;
	}
	return bytes && memcpy(to, bytes, size);
}

/* The real one calls the real rbp_process_read(), which is in its own file. */
TAP(uint64_t, rbp_process_word, const struct rbp_process *process, uint64_t address)
{
	uint64_t word = 0;

	__wrap_rbp_process_read(process, address, &word, sizeof(word));
	return word;
}

TAP(int, rbp_process_open, struct rbp_process *process, int pid, struct rbp_error *err)
{
	*process = RBP_PROCESS_INIT;
	process->pid = pid;
	return ASK_FAILURE(__real_rbp_process_open(process, pid, err), err, "opening PID %d", pid);
}

TAP(int, rbp_process_file, const struct rbp_process *process, const char *name, struct rbp_bytes *out)
{
	RBP_CLEANUP(rbp_free) char *path = rbp_format("/proc/%d/%s", process->pid, name);
	int ret = ASK(__real_rbp_process_file(process, name, out), "the result of reading %s", path);

	if (!ret)
		exchange_contents(out, path);
	return ret;
}

TAP(int, rbp_file_read, const char *path, size_t limit, struct rbp_bytes *out, struct rbp_error *err)
{
	int ret = ASK_FAILURE(__real_rbp_file_read(path, limit, out, err), err, "reading %s", path);

	if (!ret)
		exchange_contents(out, path);
	return ret;
}

TAP(bool, rbp_process_program, const struct rbp_process *process, char *path, size_t size)
{
	RBP_CLEANUP(rbp_free) char *question = rbp_format("the program of PID %d", process->pid);
	bool found = ASK(__real_rbp_process_program(process, path, size), "whether PID %d has a program", process->pid);

	exchange_text(path, size, question);
	return found;
}

TAP(int, rbp_descriptors_check, size_t wanted, const char *purpose, struct rbp_error *err)
{
	return ASK_FAILURE(__real_rbp_descriptors_check(wanted, purpose, err), err, "needing descriptors to %s",
			   purpose);
}

/* clang-format off */
TAP_QUESTION(bool, rbp_process_is_gone, (int pid), (pid), "whether PID %d is gone", pid)
TAP_QUESTION(bool, rbp_process_is_leaderless, (const struct rbp_process *process), (process),
	     "whether the first thread of PID %d has ended", process->pid)
TAP_QUESTION(uint64_t, rbp_within_descriptors, (uint64_t limit, uint64_t descriptors), (limit, descriptors),
	     "how many of %" PRIu64 " can have %" PRIu64 " descriptors each", limit, descriptors)
TAP_QUESTION(uint64_t, rbp_stable_id_of_place, (void), (), "the id of the place")
TAP_QUESTION(uint64_t, rbp_stable_id_of_process, (const struct rbp_process *process, uint64_t otherwise),
	     (process, otherwise), "the id of PID %d", process->pid)
TAP_QUESTION(uint64_t, rbp_stable_id_of_family, (const int *pids, size_t count, bool children), (pids, count, children),
	     "the id of the processes that were asked for")
/* clang-format on */
