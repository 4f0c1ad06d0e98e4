#include "features/context/facts.h"

#include "rbperf.skel.h"

__u64 *rbp_capture_facts(const struct rbp_capture *capture)
{
	return rbp_capture_bpf(capture)->bss->facts;
}
