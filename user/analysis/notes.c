#include "analysis/notes.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/methods.h"
#include "analysis/wording.h"
#include "base/units.h"
#include "profile/heaps.h"
#include "profile/names.h"
#include "profile/processes.h"

#define NOTABLE_OBJECTS 10000
#define NOTABLE_SHARE 0.05
#define MAX_NAMED_PROCESSES 5
#define USUAL_UNKNOWN_PERCENT 1
#define BRIEF_FORK_NS (500 * (int64_t)RBP_MS) /* of all its threads together */

enum counted {
	ANY,
	SEVERAL,
	UNUSUAL, /* every recording has a few, from before rbperf knew where to look */
	TIME,
};

static const struct {
	const char *key, *what;
	enum counted counted;
} losses[] = {
	{ "partial_recordings", "Recordings that did not finish, and lack up to their last ten seconds", ANY },
	{ "unread_bytes", "Bytes at their end that are cut short or damaged, and are left out", ANY },
	{ "failed_walks", "Stacks that could not be read, which are under [unknown]", UNUSUAL },
	{ "lost_records", "Records lost, whose time is under [lost]", ANY },
	{ "malformed_records", "Records left out because the kernel sent malformed ones", ANY },
	{ "refused_processes", "Ruby processes left out for their layout, or for lack of room", ANY },
	{ "waiting_processes", "Ruby processes that waited for room, in the largest families of forks", ANY },
	{ "missed_processes", "Ruby programs that ended before they were recognised", ANY },
	{ "brief_programs", "Ruby programs that ended before they were recognised", ANY },
	{ "withheld_processes", "Ruby processes left out while their pod was not known", ANY },
	{ "unlisted_processes", "Processes without statistics of their own, so that no note speaks for them", ANY },
	{ "untracked_threads", "Threads left out for lack of room", ANY },
	{ "summed_threads", "Threads that ended and are summed by name, so that each name counts as one thread", ANY },
	{ "unknown_endpoints", "Samples whose endpoint could not be read, which count as outside actions", UNUSUAL },
	{ "other_endpoints", "Samples past the limit of endpoints, which count as [other]", ANY },
	{ "unknown_spans", "Samples whose span could not be read", UNUSUAL },
	{ "spans_left_out", "Samples without their span ids, for lack of room", ANY },
	{ "busy_walks", "Collections and allocations without a stack, as the probe's walker was in use", ANY },
	{ "lost_gvl_stamps", "GVL waits whose start was lost, so that GVL wait is a lower bound", ANY },
	{ "full_timelines", "Full timelines, whose later samples are summed by stack and have no time of their own",
	  ANY },
	{ "alloc_processes_without_buffers", "Processes whose allocated bytes lack their larger buffers", ANY },
	{ "alloc_crowded_processes",
	  "Processes that call malloc too often for a probe, whose bytes lack the reuse of buffers up to 57 kB", ANY },
	{ "alloc_windowed_processes",
	  "Processes whose large buffers were watched only part of the time, so that rare ones may be missing or "
	  "overstated",
	  ANY },
	{ "heap_dropped_samples", "Sampled objects lost track of, so that live memory is too low", ANY },
	{ "heap_refused_processes", "Processes whose live objects could not be counted", ANY },
	{ "skipped_periods", "Periods that the agent dropped while its spool was stalled", ANY },
	{ "missing_ns", "Time missing between an agent's periods, which were dropped or not recorded", TIME },
	{ "unreadable_inputs", "Files that could not be read, and are left out", ANY },
	{ "overlapping_inputs", "Periods left out, as another agent recorded their processes for part of their time",
	  ANY },
	{ "skipped_lines", "Lines that are not folded stacks, and are left out", ANY },
	{ "numbered_lines", "Lines that end in two numbers, of which the first was taken to be part of a name", ANY },
	{ "uncut_inputs", "Periods or files only partly in the range, which have no timestamps and count whole", ANY },
	{ "out_of_range_ns", "Time that is counted though it is out of the range", TIME },
	{ "cut_inputs", "Periods or files cut at the range, whose statistics are still those of the whole", ANY },
	{ "untimed_samples", "Samples without a timestamp, such as those of memory, which the range leaves out", ANY },
	{ "ambiguous_pids",
	  "PIDs in several files that do not say which process they are of, so that the counts of processes, threads "
	  "and live objects may be wrong",
	  ANY },
	{ "heaps_without_pid", "Files whose live objects are summed, as they do not say which process had them",
	  SEVERAL },
};

void rbp_note_add(rbp_notes *notes, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	RBP_VEC_PUSH(notes, { .text = rbp_sentence_new(format, values) });
	va_end(values);
}

void rbp_notes_free(rbp_notes *notes)
{
	RBP_VEC_EACH(note, notes)
		free(note->text);
	RBP_VEC_FREE(notes);
}

/* Of the processes whose statistic has this value; with NULL, any but "0". */
static size_t count_processes(const struct rbp_profile *profile, const char *key, const char *wanted)
{
	size_t count = 0;

	RBP_VEC_EACH(comment, &profile->comments) {
		const char *value = rbp_comment_of_process(rbp_profile_text(profile, *comment), key);

		count += value && (wanted ? strcmp(value, wanted) == 0 : strcmp(value, "0") != 0);
	}
	return count;
}

static void add_losses(rbp_notes *notes, const struct rbp_profile *profile)
{
	uint64_t walks = rbp_profile_statistic(profile, "ticks") + rbp_profile_statistic(profile, "walked_spans");

	for (size_t i = 0; i < ARRAY_SIZE(losses); i++) {
		enum counted counted = losses[i].counted;
		uint64_t count = rbp_profile_statistic(profile, losses[i].key);

		if (count > INT64_MAX)
			rbp_note_add(notes, "%s: 2^63 or more.", losses[i].what);
		else if (count > (counted == UNUSUAL ? walks / 100 * USUAL_UNKNOWN_PERCENT : counted == SEVERAL))
			rbp_note_add(notes, "%s: %s.", losses[i].what,
				     (counted == TIME ? rbp_duration_text : rbp_count_text)(count).text);
	}
}

/* Names the first few processes that have this statistic, with its value if `counted`. */
static void add_lack(rbp_notes *notes, const struct rbp_profile *profile, const char *key, const char *what,
		     bool counted)
{
	RBP_CLEANUP(rbp_free) char *list = NULL;
	size_t count = 0;

	RBP_VEC_EACH(comment, &profile->comments) {
		struct rbp_process_name name;
		const char *value = rbp_comment_with_process(rbp_profile_text(profile, *comment), key, &name);

		if (!value || count++ >= MAX_NAMED_PROCESSES)
			continue;
		RBP_CLEANUP(rbp_free) char *before = list;

		list = rbp_format("%s%s%s%sPID %" PRId64, before ?: "", before ? "; " : "",
				  counted ? rbp_count_text(strtoull(value, NULL, 10)).text : "", counted ? " of " : "",
				  name.pid);
	}
	if (count > MAX_NAMED_PROCESSES)
		rbp_note_add(notes, "%s: %s; and %s more processes.", what, list,
			     rbp_count_text(count - MAX_NAMED_PROCESSES).text);
	else if (count)
		rbp_note_add(notes, "%s: %s.", what, list);
}

/* How long before the end the oldest count was made, if a whole input came after it. */
static int64_t age_of_heaps(const struct rbp_profile *profile)
{
	int64_t end_ns = rbp_profile_interval(profile).end_ns, oldest_ns = end_ns;
	uint64_t last_start_ns = rbp_profile_statistic(profile, "last_start_ns");

	RBP_VEC_EACH(comment, &profile->comments) {
		const char *value = rbp_comment_of_process(rbp_profile_text(profile, *comment), "heap_counted");
		struct rbp_interval counted;

		if (value && sscanf(value, "%" SCNd64 " %" SCNd64, &counted.start_ns, &counted.end_ns) == 2 &&
		    0 < counted.start_ns && counted.start_ns <= counted.end_ns &&
		    (uint64_t)rbp_interval_sequel_ns(counted) <= last_start_ns)
			oldest_ns = RBP_MIN(oldest_ns, counted.end_ns);
	}
	return end_ns - oldest_ns;
}

static void add_heaps(rbp_notes *notes, const struct rbp_profile *profile)
{
	size_t left_out = count_processes(profile, "heap_left_out", NULL);
	size_t ended = count_processes(profile, "heap_ended", NULL);
	int64_t age_ns = age_of_heaps(profile);

	if (left_out)
		rbp_note_add(notes, "Processes that were gone by the end, whose live objects are left out: %s.",
			     rbp_count_text(left_out).text);
	if (ended && ended < count_processes(profile, "heap_watched_ms", NULL))
		rbp_note_add(notes,
			     "Processes that had ended, whose live objects count as of their last collection: %s.",
			     rbp_count_text(ended).text);
	if (age_ns > 0)
		rbp_note_add(notes, "Some live objects were counted up to %s before the end, and may be gone.",
			     rbp_duration_text(age_ns).text);
	if (count_processes(profile, "heap_may_have_ended", NULL) || rbp_heaps_may_have_ended(profile))
		rbp_note_add(notes,
			     "Live objects may include those of processes that had ended: the file does not say.");
	if (count_processes(profile, "heap_unlisted_loss", NULL) || count_processes(profile, "heap_unseen_loss", NULL))
		rbp_note_add(notes, "Old objects gained are a lower bound: the classes of some losses are not known.");
}

static void add_first_pages(rbp_notes *notes, const struct rbp_profile *profile)
{
	int type = rbp_profile_find_type(profile, "alloc_objects");
	double unseen = (double)rbp_profile_statistic(profile, "alloc_objects.first_pages");
	double all = type >= 0 && unseen >= NOTABLE_OBJECTS ? (double)rbp_profile_sum(profile, type, NULL, NULL) : 0;

	if (all > 0 && unseen >= NOTABLE_SHARE * all)
		rbp_note_add(notes,
			     "Objects made just after a forced collection, whose sites are not known: %s. "
			     "They count for the later sites of their class, so a site that runs first is too low, "
			     "also among live objects.",
			     rbp_count_text((uint64_t)unseen).text);
}

struct lived {
	struct rbp_process_name process;
	int64_t wall_ns;
};

/*
 * Every process starts without its probe, so a fork that ends within moments never has one. A few of those say nothing
 * about the rest of the profile.
 */
static bool are_brief_forks(const struct rbp_profile *profile, struct rbp_table *processes)
{
	int wall = rbp_profile_find_type(profile, "wall");
	int64_t own_ns = 0, total_ns = 0;

	for (uint32_t i = 0; wall >= 0 && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		struct rbp_process_name name = rbp_process_of(profile, sample->key.labels);
		struct lived *lived = rbp_table_find(processes, &name);

		rbp_value_add(&total_ns, sample->values[wall]);
		if (!lived)
			continue;
		rbp_value_add(&own_ns, sample->values[wall]);
		rbp_value_add(&lived->wall_ns, sample->values[wall]);
		if (lived->wall_ns >= BRIEF_FORK_NS)
			return false;
	}
	return own_ns < total_ns / 100 * USUAL_UNKNOWN_PERCENT;
}

static void add_lower_bound(rbp_notes *notes, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table processes = RBP_TABLE(struct lived, process);
	size_t all = count_processes(profile, "gvl_method", NULL);

	RBP_VEC_EACH(comment, &profile->comments) {
		struct rbp_process_name name;
		const char *method = rbp_comment_with_process(rbp_profile_text(profile, *comment), "gvl_method", &name);

		if (method && strcmp(method, "lower-bound") == 0)
			rbp_table_get(&processes, &name, NULL);
	}
	if (processes.count && processes.count == all)
		rbp_note_add(notes, "GVL waits are a lower bound; `rbperf doctor -p PID` says why.");
	else if (processes.count && !are_brief_forks(profile, &processes))
		rbp_note_add(notes,
			     "GVL waits are a lower bound in %s of %s processes; `rbperf doctor -p PID` says why.",
			     rbp_count_text(processes.count).text, rbp_count_text(all).text);
}

static void add_types(rbp_notes *notes, const struct rbp_profile *profile)
{
	const char *empty = rbp_profile_find_comment(profile, "empty_default_type");
	RBP_CLEANUP(rbp_free) char *partial = NULL;
	size_t listed = 0;

	RBP_VEC_EACH(comment, &profile->comments) {
		const char *name = rbp_comment_value(rbp_profile_text(profile, *comment), "partial_type");

		if (!name || listed++ >= RBP_MAX_SAMPLE_TYPES)
			continue;
		RBP_CLEANUP(rbp_free) char *before = partial;

		partial = rbp_format("%s%s%s", before ?: "", before ? ", " : "", name);
	}
	if (partial)
		rbp_note_add(notes, "Sample types that only some of the files have: %s.", partial);
	if (empty)
		rbp_note_add(notes,
			     "The file's default sample type, %s, is empty, so this is %s. --type chooses another.",
			     empty, rbp_profile_text(profile, profile->types[profile->default_type].name));
}

rbp_notes rbp_notes_of(const struct rbp_profile *profile)
{
	rbp_notes notes = { 0 };

	add_losses(&notes, profile);
	add_lack(&notes, profile, "threads_without_room", "Threads and forks whose time is missing", true);
	add_lack(&notes, profile, "probes_without_room",
		 "No room for probes, so that collections or allocations have no stack", false);
	add_lack(&notes, profile, "watch_without_room", "No room to count live objects", false);
	if (count_processes(profile, "gvl_method", "none"))
		rbp_note_add(&notes, "Not measured: GVL waits, in at least one process.");
	add_lower_bound(&notes, profile);
	add_first_pages(&notes, profile);
	add_heaps(&notes, profile);
	add_types(&notes, profile);
	return notes;
}
