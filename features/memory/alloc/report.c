#include "features/memory/alloc/report.h"

#include <math.h>

#include "base/units.h"
#include "features/memory/alloc/state.h"
#include "profile/statistics.h"

#define NOTABLE_SHARE 0.1
#define NOTABLE_OBJECTS 100000
#define NOTABLE_ERROR 0.25

static bool is_notable(const struct rbp_allocation_figures *figures, uint64_t objects)
{
	return objects >= NOTABLE_OBJECTS && (double)objects >= NOTABLE_SHARE * (double)figures->objects;
}

static void warn_of_skew(struct rbp_allocations *shared, const struct rbp_allocation_figures *figures)
{
	double error = sqrt(figures->bytes_variance) / fmax((double)figures->bytes, 1);

	if (is_notable(figures, figures->after_gc) && rbp_is_first_time(&shared->warned.after_gc))
		rbp_warn(
			"trust their number and classes, but not their stacks",
			"%.0f%% of the objects are of classes that were sampled only just after a collection: they are "
			"charged to the site that makes one first",
			100.0 * (double)figures->after_gc / (double)figures->objects);
	if (is_notable(figures, figures->unsampled) && !shared->warned.no_probe &&
	    rbp_is_first_time(&shared->warned.unsampled))
		rbp_warn("record for longer, or raise --overhead",
			 "%.0f%% of the objects were allocated where no sample fell: they are under [unsampled]",
			 100.0 * (double)figures->unsampled / (double)figures->objects);
	if (error > NOTABLE_ERROR && rbp_is_first_time(&shared->warned.few_buffers))
		rbp_warn("record for longer, or raise --overhead",
			 "a few samples of buffers stand for many: alloc_space may be %.0f%% off", 100 * error);
	if (figures->samples_cut_short && rbp_is_first_time(&shared->warned.rows))
		rbp_warn("record for less time, or pass --no-trace-context",
			 "the table of allocations is full: %s samples have no thread or endpoint, or are [unsampled]",
			 rbp_count_text(figures->samples_cut_short).text);
}

void rbp_allocations_describe(const struct rbp_allocations *shared, struct rbp_profile *profile)
{
	bool is_checkpoint = profile == rbp_engine_unsaved(shared->engine)->sheet;
	const struct rbp_allocation_figures *figures = &shared->accounting.figures;
	const struct rbp_allocation_figures *scaled = is_checkpoint ? &shared->unsaved.figures : figures;
	struct caveats caveats = shared->caveats;

	for (size_t i = 0; is_checkpoint && i < shared->targets.count; i++)
		add_caveats(&caveats, shared->targets.items[i]);
	const struct {
		enum rbp_stat_id id;
		uint64_t value;
	} statistics[] = {
		{ RBP_STAT_ALLOC_SAMPLES, figures->samples },
		{ RBP_STAT_ALLOC_PROBE_HITS, shared->hits },
		{ RBP_STAT_ALLOC_OBJECTS_IN_WINDOWS, scaled->in_windows },
		{ RBP_STAT_ALLOC_OBJECTS_AFTER_GC, scaled->after_gc },
		{ RBP_STAT_ALLOC_OBJECTS_FIRST_PAGES, scaled->first_pages },
		{ RBP_STAT_ALLOC_OBJECTS_UNKNOWN_CLASS, scaled->unknown_class },
		{ RBP_STAT_ALLOC_BUFFER_SAMPLES, figures->buffer_samples },
		{ RBP_STAT_ALLOC_BUFFER_PROBE_HITS, shared->buffer_hits },
		{ RBP_STAT_ALLOC_SPACE_IN_WINDOWS, figures->buffer_bytes_in_windows },
		{ RBP_STAT_ALLOC_PROCESSES_WITHOUT_BUFFERS, caveats.without_buffers },
		{ RBP_STAT_ALLOC_CROWDED_PROCESSES, caveats.crowded },
		{ RBP_STAT_ALLOC_WINDOWED_PROCESSES, caveats.windowed },
	};

	for (size_t i = 0; i < ARRAY_SIZE(statistics); i++)
		rbp_stat_set(profile, statistics[i].id, statistics[i].value);
}

void rbp_allocations_report(struct rbp_allocations *shared)
{
	warn_of_skew(shared, &shared->accounting.figures);
	shared->hits = shared->buffer_hits = 0;
	shared->caveats = (struct caveats){ 0 };
	shared->accounting.figures = (struct rbp_allocation_figures){ 0 };
}
