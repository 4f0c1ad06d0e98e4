#include "analysis/notes.h"

#include <inttypes.h>

#include "analysis/methods.h"
#include "analysis/wording.h"
#include "base/units.h"
#include "profile/coverage.h"
#include "profile/heaps.h"
#include "profile/names.h"
#include "profile/processes.h"
#include "profile/statistics.h"

#define NOTABLE_OBJECTS 10000
#define NOTABLE_SHARE 0.05
#define MAX_NAMED_PROCESSES 5
#define USUAL_UNKNOWN_PERCENT 1
#define BRIEF_FORK_NS (500 * (int64_t)RBP_MS) /* of all its threads together */

enum noted {
	IF_ANY,
	IF_SEVERAL,
	IF_UNUSUAL, /* every recording has a few, from before rbperf knew where to look */
};

/* The statistics of a recording that get a note, in its words and with their value. */
static const struct loss {
	enum rbp_stat_id id;
	enum noted noted;
	const char *what;
} losses[] = {
	{ RBP_STAT_PARTIAL_RECORDINGS, IF_ANY,
	  "Recordings that did not finish, and lack up to their last ten seconds" },
	{ RBP_STAT_UNREAD_BYTES, IF_ANY, "Bytes at their end that are cut short or damaged, and are left out" },
	{ RBP_STAT_FAILED_WALKS, IF_UNUSUAL, "Stacks that could not be read, which are under [unknown]" },
	{ RBP_STAT_LOST_RECORDS, IF_ANY, "Records lost, whose time is under [lost]" },
	{ RBP_STAT_MALFORMED_RECORDS, IF_ANY, "Records left out because the kernel sent malformed ones" },
	{ RBP_STAT_REFUSED_PROCESSES, IF_ANY, "Ruby processes left out for their layout, or for lack of room" },
	{ RBP_STAT_WAITING_PROCESSES, IF_ANY, "Ruby processes that waited for room, in the largest families of forks" },
	{ RBP_STAT_MISSED_PROCESSES, IF_ANY, "Ruby programs that ended before they were recognised" },
	{ RBP_STAT_BRIEF_PROGRAMS, IF_ANY, "Ruby programs that ended before they were recognised" },
	{ RBP_STAT_WITHHELD_PROCESSES, IF_ANY, "Ruby processes left out while their pod was not known" },
	{ RBP_STAT_UNLISTED_PROCESSES, IF_ANY,
	  "Processes without statistics of their own, so that no note speaks for them" },
	{ RBP_STAT_UNTRACKED_THREADS, IF_ANY, "Threads left out for lack of room" },
	{ RBP_STAT_SUMMED_THREADS, IF_ANY,
	  "Threads that ended and are summed by name, so that each name counts as one thread" },
	{ RBP_STAT_UNKNOWN_ENDPOINTS, IF_UNUSUAL,
	  "Samples whose endpoint could not be read, which count for their thread" },
	{ RBP_STAT_OTHER_ENDPOINTS, IF_ANY, "Samples past the limit of endpoints, which count as [other]" },
	{ RBP_STAT_LOST_REQUESTS, IF_ANY, "Requests and jobs whose record was lost, and which are not counted" },
	{ RBP_STAT_UNNAMED_REQUESTS, IF_ANY, "Requests and jobs without a name of their own, which count as [other]" },
	{ RBP_STAT_UNKEPT_REQUESTS, IF_ANY, "Requests and jobs that had no room to keep their stacks" },
	{ RBP_STAT_LOST_CALLS, IF_ANY, "Calls to dependencies whose record was lost, and which are not counted" },
	{ RBP_STAT_UNKNOWN_SPANS, IF_UNUSUAL, "Samples whose span could not be read" },
	{ RBP_STAT_SPANS_LEFT_OUT, IF_ANY, "Samples without their span ids, for lack of room" },
	{ RBP_STAT_BUSY_WALKS, IF_ANY,
	  "Collections and allocations without a stack, as the probe's walker was in use" },
	{ RBP_STAT_LOST_GVL_STAMPS, IF_ANY, "GVL waits whose start was lost, so that GVL wait is a lower bound" },
	{ RBP_STAT_FULL_TIMELINES, IF_ANY,
	  "Full timelines, whose later samples are summed by stack and have no time of their own" },
	{ RBP_STAT_ALLOC_PROCESSES_WITHOUT_BUFFERS, IF_ANY,
	  "Processes whose allocated bytes lack their larger buffers" },
	{ RBP_STAT_ALLOC_CROWDED_PROCESSES, IF_ANY,
	  "Processes that call malloc too often for a probe, whose bytes lack the reuse of buffers up to 57 kB" },
	{ RBP_STAT_ALLOC_WINDOWED_PROCESSES, IF_ANY,
	  "Processes whose large buffers were watched only part of the time, so that rare ones may be missing or "
	  "overstated" },
	{ RBP_STAT_HEAP_DROPPED_SAMPLES, IF_ANY, "Sampled objects lost track of, so that live memory is too low" },
	{ RBP_STAT_HEAP_REFUSED_PROCESSES, IF_ANY, "Processes whose live objects could not be counted" },
	{ RBP_STAT_SKIPPED_PERIODS, IF_ANY, "Periods that the agent dropped while its spool was stalled" },
	{ RBP_STAT_MISSING_NS, IF_ANY, "Time missing between an agent's periods, which were dropped or not recorded" },
	{ RBP_STAT_UNREADABLE_INPUTS, IF_ANY, "Files that could not be read, and are left out" },
	{ RBP_STAT_OVERLAPPING_INPUTS, IF_ANY,
	  "Periods left out, as another agent recorded their processes for part of their time" },
	{ RBP_STAT_SKIPPED_LINES, IF_ANY, "Lines that are not folded stacks, and are left out" },
	{ RBP_STAT_NUMBERED_LINES, IF_ANY,
	  "Lines that end in two numbers, of which the first was taken to be part of a name" },
	{ RBP_STAT_UNCUT_INPUTS, IF_ANY,
	  "Periods or files only partly in the range, which have no timestamps and count whole" },
	{ RBP_STAT_OUT_OF_RANGE_NS, IF_ANY, "Time that is counted though it is out of the range" },
	{ RBP_STAT_CUT_INPUTS, IF_ANY,
	  "Periods or files cut at the range, whose statistics are still those of the whole" },
	{ RBP_STAT_UNTIMED_SAMPLES, IF_ANY,
	  "Samples without a timestamp, such as those of memory, which the range leaves out" },
	{ RBP_STAT_UNCOUNTED_INPUTS, IF_ANY,
	  "Periods or files whose counts of requests are left out, as those can only be filtered by endpoint, PID or "
	  "service" },
	{ RBP_STAT_INPUTS_WITHOUT_CALLS, IF_ANY,
	  "Periods or files whose calls are left out, as those can only be filtered by endpoint, PID, service or "
	  "frame" },
	{ RBP_STAT_AMBIGUOUS_PIDS, IF_ANY,
	  "PIDs in several files that do not say which process they are of, so that the counts of processes, threads "
	  "and live objects may be wrong" },
	{ RBP_STAT_HEAPS_WITHOUT_PID, IF_SEVERAL,
	  "Files whose live objects are summed, as they do not say which process had them" },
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

/* Of the processes in which the statistic is not 0. */
static size_t count_processes(const struct rbp_profile *profile, enum rbp_stat_id id)
{
	size_t count = 0;

	RBP_STAT_EACH(stat, profile, id)
		count += stat->number != 0;
	return count;
}

/* The most that needs no note. */
static uint64_t usual_count(const struct rbp_profile *profile, enum noted noted)
{
	if (noted != IF_UNUSUAL)
		return noted == IF_SEVERAL ? 1 : 0;
	uint64_t walks = rbp_stat_number(profile, RBP_STAT_TICKS) + rbp_stat_number(profile, RBP_STAT_WALKED_SPANS);

	return walks / 100 * USUAL_UNKNOWN_PERCENT;
}

static void add_losses(rbp_notes *notes, const struct rbp_profile *profile)
{
	for (const struct loss *loss = losses; loss < losses + ARRAY_SIZE(losses); loss++) {
		uint64_t count = rbp_stat_number(profile, loss->id);
		bool is_time = rbp_stat_rows[loss->id].unit == RBP_UNIT_NS;

		if (count > INT64_MAX)
			rbp_note_add(notes, "%s: 2^63 or more.", loss->what);
		else if (count > usual_count(profile, loss->noted))
			rbp_note_add(notes, "%s: %s.", loss->what,
				     is_time ? rbp_duration_text(count).text : rbp_count_text(count).text);
	}
}

/* Names the first few processes that have this statistic, with its value if `counted`. */
static void add_lack(rbp_notes *notes, const struct rbp_profile *profile, enum rbp_stat_id id, const char *what,
		     bool counted)
{
	RBP_CLEANUP(rbp_free) char *list = NULL;
	size_t count = 0;

	RBP_STAT_EACH(stat, profile, id) {
		if (count++ >= MAX_NAMED_PROCESSES)
			continue;
		if (list)
			rbp_sentence_add(&list, "; ");
		if (counted)
			rbp_sentence_add(&list, "%s of ", rbp_count_text(stat->number).text);
		rbp_sentence_add(&list, "PID %" PRId64, stat->process.pid);
	}
	if (count > MAX_NAMED_PROCESSES)
		rbp_sentence_add(&list, "; and %s more processes", rbp_count_text(count - MAX_NAMED_PROCESSES).text);
	if (list)
		rbp_note_add(notes, "%s: %s.", what, list);
}

/* How long before the end the oldest count of live objects was made, if a whole input came after it. */
static int64_t age_of_heaps(const struct rbp_profile *profile)
{
	int64_t end_ns = rbp_profile_interval(profile).end_ns, oldest_ns = end_ns;
	uint64_t last_start_ns = rbp_stat_number(profile, RBP_STAT_LAST_START_NS);

	RBP_STAT_EACH(stat, profile, RBP_STAT_PROCESS_HEAP_COUNTED) {
		struct rbp_interval counted = *stat->interval;
		bool has_time = 0 < counted.start_ns && counted.start_ns <= counted.end_ns;

		if (has_time && (uint64_t)rbp_interval_sequel_ns(counted) <= last_start_ns)
			oldest_ns = RBP_MIN(oldest_ns, counted.end_ns);
	}
	return end_ns - oldest_ns;
}

static void add_heaps(rbp_notes *notes, const struct rbp_profile *profile)
{
	size_t left_out = count_processes(profile, RBP_STAT_PROCESS_HEAP_LEFT_OUT);
	size_t ended = count_processes(profile, RBP_STAT_PROCESS_HEAP_ENDED);
	int64_t age_ns = age_of_heaps(profile);

	if (left_out)
		rbp_note_add(notes, "Processes that were gone by the end, whose live objects are left out: %s.",
			     rbp_count_text(left_out).text);
	if (ended && ended < count_processes(profile, RBP_STAT_PROCESS_HEAP_WATCHED_MS))
		rbp_note_add(notes,
			     "Processes that had ended, whose live objects count as of their last collection: %s.",
			     rbp_count_text(ended).text);
	if (age_ns > 0)
		rbp_note_add(notes, "Some live objects were counted up to %s before the end, and may be gone.",
			     rbp_duration_text(age_ns).text);
	if (count_processes(profile, RBP_STAT_PROCESS_HEAP_MAY_HAVE_ENDED) || rbp_heaps_may_have_ended(profile))
		rbp_note_add(notes,
			     "Live objects may include those of processes that had ended: the file does not say.");
	if (count_processes(profile, RBP_STAT_PROCESS_HEAP_UNLISTED_LOSS) ||
	    count_processes(profile, RBP_STAT_PROCESS_HEAP_UNSEEN_LOSS))
		rbp_note_add(notes, "Old objects gained are a lower bound: the classes of some losses are not known.");
}

/* Whether so many of the allocated objects are worth a note. */
static bool are_notable(const struct rbp_profile *profile, double objects)
{
	int type = rbp_type_index(profile, RBP_TYPE_ALLOC_OBJECTS);
	double all = type >= 0 && objects >= NOTABLE_OBJECTS ? (double)rbp_profile_sum(profile, type, NULL, NULL) : 0;

	return all > 0 && objects >= NOTABLE_SHARE * all;
}

static void add_first_pages(rbp_notes *notes, const struct rbp_profile *profile)
{
	double unseen = (double)rbp_stat_number(profile, RBP_STAT_ALLOC_OBJECTS_FIRST_PAGES);

	if (are_notable(profile, unseen))
		rbp_note_add(notes,
			     "Objects made just after a forced collection, whose sites are not known: %s. "
			     "They count for the later sites of their class, so a site that runs first is too low, "
			     "also among live objects.",
			     rbp_count_text((uint64_t)unseen).text);
}

/* Only a sampled object can be seen to live, so the live objects have no [unsampled] of their own. */
static void add_unwatched_objects(rbp_notes *notes, const struct rbp_profile *profile)
{
	int type = rbp_type_index(profile, RBP_TYPE_ALLOC_OBJECTS);
	int64_t unwatched = 0;

	if (type < 0 || rbp_type_index(profile, RBP_TYPE_INUSE_OBJECTS) < 0)
		return;
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		if (sample->values[type] && sample->key.stack &&
		    strcmp(rbp_profile_leaf_name(profile, sample->key.stack), RBP_FRAME_UNSAMPLED) == 0)
			rbp_value_add(&unwatched, sample->values[type]);
	}
	if (are_notable(profile, (double)unwatched))
		rbp_note_add(notes, "Objects made where no sample fell, so that live memory may be too low: %s.",
			     rbp_count_text((uint64_t)unwatched).text);
}

/* The time of all of a process's threads. */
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
	int wall = rbp_type_index(profile, RBP_TYPE_WALL);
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

static void add_gvl_methods(rbp_notes *notes, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table processes = RBP_TABLE(struct lived, process);
	size_t all = 0, unmeasured = 0;

	RBP_STAT_EACH(method, profile, RBP_STAT_PROCESS_GVL_METHOD) {
		all++;
		unmeasured += method->number == RBP_METHOD_NONE;
		if (method->number == RBP_METHOD_LOWER_BOUND)
			rbp_table_get(&processes, &method->process, NULL);
	}
	if (unmeasured)
		rbp_note_add(notes, "Not measured: GVL waits, in at least one process.");
	if (processes.count && processes.count == all)
		rbp_note_add(notes, "GVL waits are a lower bound; `rbperf doctor -p PID` says why.");
	else if (processes.count && !are_brief_forks(profile, &processes))
		rbp_note_add(notes,
			     "GVL waits are a lower bound in %s of %s processes; `rbperf doctor -p PID` says why.",
			     rbp_count_text(processes.count).text, rbp_count_text(all).text);
}

static void add_types(rbp_notes *notes, const struct rbp_profile *profile)
{
	const char *empty = rbp_stat_text(profile, RBP_STAT_EMPTY_DEFAULT_TYPE);
	RBP_CLEANUP(rbp_free) char *partial = NULL;
	size_t listed = 0;

	RBP_STAT_EACH(type, profile, RBP_STAT_PARTIAL_TYPE) {
		enum rbp_type_id id = rbp_sample_type_named(type->text);

		if (id == RBP_TYPE_REQUESTS)
			rbp_note_add(notes,
				     "Only some of the files have counts of requests, so those are a lower bound.");
		else if (id == RBP_TYPE_CALLS)
			rbp_note_add(notes,
				     "Only some of the files have calls to dependencies, so those are a lower bound.");
		else if ((id < RBP_TYPE_REQUESTS || id > RBP_TYPE_CALL_TIME) && listed++ < RBP_MAX_SAMPLE_TYPES)
			rbp_sentence_add(&partial, "%s%s", partial ? ", " : "", type->text);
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
	add_lack(&notes, profile, RBP_STAT_PROCESS_THREADS_WITHOUT_ROOM, "Threads and forks whose time is missing",
		 true);
	add_lack(&notes, profile, RBP_STAT_PROCESS_PROBES_WITHOUT_ROOM,
		 "No room for probes, so that collections or allocations have no stack", false);
	add_lack(&notes, profile, RBP_STAT_PROCESS_WATCH_WITHOUT_ROOM, "No room to count live objects", false);
	add_gvl_methods(&notes, profile);
	add_first_pages(&notes, profile);
	add_unwatched_objects(&notes, profile);
	add_heaps(&notes, profile);
	add_types(&notes, profile);
	return notes;
}
