/* A spool's counters. Its periods are pprof files, which profile_fuzz.c covers. */
#include "fuzz.h"
#include "store/counters.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	RBP_CLEANUP(rbp_close) int fd = file_of(data, size, 0);
	struct rbp_spool_counters counters, again;
	struct rbp_error err;

	if (rbp_spool_counters_read(fd, "spool", &counters, &err))
		return 0;
	REQUIRE(rbp_spool_counters_write(fd, &counters) && rbp_spool_counters_read(fd, "spool", &again, &err) == 0);
	REQUIRE(memcmp(&counters, &again, sizeof(counters)) == 0);
	return 0;
}
