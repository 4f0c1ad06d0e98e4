#include "capture/limits.h"

#include <sys/resource.h>

uint64_t rbp_within_descriptors(uint64_t limit, uint64_t descriptors)
{
	struct rlimit files;

	return getrlimit(RLIMIT_NOFILE, &files) ? limit : RBP_MIN(limit, files.rlim_cur / descriptors);
}
