/* What the tracking of live objects keeps. */
#pragma once
#include "engine/services.h"
#include "features/memory/heap/growth.h"
#include "features/memory/heap/replaced.h"
#include "features/memory/heap/survivors.h"
#include "features/memory/probes/pacing.h"

struct heap_counts {
	uint64_t dropped, dropped_new, dropped_in_compactions, unseen, followed, probe_ns;
};

struct rbp_live_heaps {
	struct rbp_engine *engine;
	struct rbp_tracker tracker[2]; /* the one last read */
	uint32_t type, tracked; /* the second counts targets */
	uint64_t polled_ns, slice_end_ns; /* of the latest poll with a census; when its time for those ends */
	uint64_t paid_ns; /* when the censuses so far are within their share */
	struct heap_counts counts; /* in this period */
	rbp_heap_lives lives; /* whose counts are in the profile */
	uint64_t refused, census_ns;
	bool has_tracked, has_collected, has_dropped;
	bool warned_refused, warned_census, warned_dropped, warned_cost;
};

struct rbp_live_heap {
	struct rbp_live_heaps *shared;
	struct rbp_engine *engine;
	const struct rbp_target *target;
	const struct rbp_allocated *allocated; /* NULL if the target has no samples */
	struct survivors survivors;
	struct growth growth;
	struct heap_counts counted; /* the tracker's, as of the last period */
	uint64_t counted_ns, began_ns;
	struct rbp_collections earlier, overdue; /* the process's, at the last update and at the one before */
	uint64_t inherited_id; /* of the last object that it has from its parent */
	uint32_t first_epoch, updated_epoch, added;
	bool was_running; /* before the recording began */
};

static inline struct heap_counts counts_of(const struct rbp_tracker *tracker)
{
	return (struct heap_counts){ .dropped = tracker->dropped,
				     .dropped_new = tracker->dropped_new,
				     .dropped_in_compactions = tracker->dropped_in_compactions,
				     .unseen = tracker->unseen,
				     .followed = tracker->followed,
				     .probe_ns = tracker->busy_ns + tracker->hits * RBP_STEPPED_TRAP_NS };
}
