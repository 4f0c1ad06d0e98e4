/* Some samples of a period as an OTLP ExportProfilesServiceRequest, with a resource for each process. */
#pragma once
#include "export/slice.h"

/* `slice` is a run of the samples of `processes`. The result is not compressed. */
struct rbp_bytes rbp_otlp_message(const struct rbp_slice *slice, const struct rbp_groups *processes);
