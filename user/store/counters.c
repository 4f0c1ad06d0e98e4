#include "store/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAGIC "rbperf-spool "
#define VERSION 1
#define LINES (RBP_FATES + 6)

const char *const rbp_fate_names[RBP_FATES] = { "delivered", "rejected", "overflow", "expired", "damaged", "lost" };

struct line {
	const char *name;
	uint64_t *value;
};

static void list_lines(struct rbp_spool_counters *counters, struct line lines[LINES])
{
	*lines++ = (struct line){ "accepted", &counters->accepted };
	for (int fate = 0; fate < RBP_FATES; fate++)
		*lines++ = (struct line){ rbp_fate_names[fate], &counters->fates[fate] };
	*lines++ = (struct line){ "sending_periods", &counters->progress.periods };
	*lines++ = (struct line){ "sending_requests_done", &counters->progress.requests_done };
	*lines++ = (struct line){ "sending_requests_rejected", &counters->progress.requests_rejected };
	*lines++ = (struct line){ "sending_checksum", &counters->progress.checksum };
	*lines = (struct line){ "counted_up_to", &counters->counted_up_to };
}

bool rbp_spool_counters_exist(const char *path)
{
	RBP_CLEANUP(rbp_close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char start[sizeof(MAGIC)] = "";

	return pread(fd, start, sizeof(start) - 1, 0) > 0 && strcmp(start, MAGIC) == 0;
}

int rbp_spool_counters_read(int fd, const char *directory, struct rbp_spool_counters *counters, struct rbp_error *err)
{
	char text[1024] = "", start[64];
	struct line lines[LINES];

	*counters = (struct rbp_spool_counters){ 0 };
	if (pread(fd, text, sizeof(text) - 1, 0) <= 0 || !rbp_starts_with(text, MAGIC))
		return 0;
	unsigned long version = strtoul(text + strlen(MAGIC), NULL, 10);
	if (version != VERSION)
		return rbp_fail(err, -EPROTO, "run the rbperf that wrote it, or move the directory away",
				"the spool in %s has format %lu, and this rbperf reads format %d", directory, version,
				VERSION);
	list_lines(counters, lines);
	for (size_t i = 0; i < LINES; i++) {
		int length = snprintf(start, sizeof(start), "\n%s ", lines[i].name);
		const char *line = strstr(text, start);

		*lines[i].value = line ? strtoull(line + length, NULL, 10) : 0;
	}
	return 0;
}

bool rbp_spool_counters_write(int fd, const struct rbp_spool_counters *counters)
{
	struct rbp_spool_counters copy = *counters;
	struct line lines[LINES];
	char text[1024];
	int size = snprintf(text, sizeof(text), MAGIC "%d\n", VERSION);

	list_lines(&copy, lines);
	for (size_t i = 0; i < LINES; i++)
		size += snprintf(text + size, sizeof(text) - size, "%s %20" PRIu64 "\n", lines[i].name,
				 *lines[i].value);
	return pwrite(fd, text, size, 0) == size;
}
