/*
 * The schema of a profile: its sample types, labels and statistics, in one table each. It is the file format, so it
 * also lists what the features write, and a build without a feature opens that feature's profiles. Code names an entry
 * by its enum. docs/profile.md has the same tables, and tests/unit/schema_test.c keeps the two alike.
 */
#pragma once
#include <stdbool.h>

/* The value of RBP_STAT_FORMAT in the files that this release writes. It refuses those with a higher one. */
#define RBP_PROFILE_FORMAT 1

/* format/comments.c spells each of these, and struct rbp_stat says which of its fields holds it. */
enum rbp_data_type {
	RBP_DATA_NUMBER,
	RBP_DATA_SIGNED,
	RBP_DATA_TEXT,
	RBP_DATA_ID,
	RBP_DATA_METHOD,
	RBP_DATA_FILTER,
	RBP_DATA_HISTOGRAM,
	RBP_DATA_INTERVAL,
	RBP_DATA_INTERVALS,
	RBP_DATA_PART,
	RBP_DATA_PART_PROCESSES,
	RBP_DATA_CLASS_GROWTH,
	RBP_DATA_COUNTED_IN,
	RBP_DATA_SCOPE_START,
	RBP_DATA_AGENT_TIME,
	RBP_DATA_TYPES,
};

enum rbp_unit {
	RBP_UNIT_NONE, /* an id, a flag or a text */
	RBP_UNIT_COUNT,
	RBP_UNIT_NS,
	RBP_UNIT_MS,
	RBP_UNIT_BYTES,
	RBP_UNIT_HZ,
	RBP_UNITS,
};

/* What several values of one key become, when periods or files are put together. */
enum rbp_merge_rule {
	RBP_MERGE_SUM, /* of a histogram: bucket by bucket, if the bounds are the same */
	RBP_MERGE_LARGEST,
	RBP_MERGE_SMALLEST,
	RBP_MERGE_FIRST, /* in time */
	RBP_MERGE_LAST,
	RBP_MERGE_WEAKEST, /* see enum rbp_measuring_method */
	RBP_MERGE_DISTINCT, /* each different value, once */
	RBP_MERGE_ALL, /* every value, also those that repeat */
	RBP_MERGE_RULES,
};

/*
 * Some statistics only make sense together. When files are merged, one module takes all those of a topic and writes
 * them anew. Their rule then serves only for the periods of one recording.
 */
enum rbp_topic {
	RBP_TOPIC_NONE,
	RBP_TOPIC_ONE_INPUT, /* true of one input only, so a merge leaves it out or works it out again */
	RBP_TOPIC_PARTS, /* profile/parts.h */
	RBP_TOPIC_AGENTS, /* the gaps between an agent's periods */
	RBP_TOPIC_LIVE_OBJECTS, /* describes one count of a process's live objects, and goes where that count goes */
	RBP_TOPIC_HEAP_HISTORY, /* lets a later merge decide which of those counts are out of date */
	RBP_TOPIC_GROWTH, /* profile/class_growth.h */
	RBP_TOPICS,
};

/* In the order in which rbperf writes them. */
enum rbp_type_id {
	RBP_TYPE_SAMPLES,
	RBP_TYPE_CPU,
	RBP_TYPE_WALL,
	RBP_TYPE_GVL_BLAME,
	RBP_TYPE_LOCK_BLAME,
	RBP_TYPE_GC_COUNT,
	RBP_TYPE_ALLOC_OBJECTS,
	RBP_TYPE_ALLOC_SPACE,
	RBP_TYPE_INUSE_OBJECTS,
	RBP_TYPE_INUSE_SPACE,
	RBP_TYPE_REQUESTS,
	RBP_TYPE_REQUEST_TIME,
	RBP_TYPE_QUEUE_TIME,
	RBP_TYPE_KEPT_REQUESTS,
	RBP_TYPE_KEPT_WALL,
	RBP_TYPE_KEPT_BLAME,
	RBP_TYPE_IDS,
};

struct rbp_type_row {
	const char *name;
	enum rbp_unit unit;
	enum rbp_merge_rule merge; /* RBP_MERGE_LAST for what was alive at the end, rather than happened meanwhile */
	const char *meaning;
};

enum rbp_label_id {
	RBP_LABEL_PID,
	RBP_LABEL_THREAD_ID,
	RBP_LABEL_THREAD_NAME,
	RBP_LABEL_STATE,
	RBP_LABEL_GC_TYPE,
	RBP_LABEL_GC_CAUSE,
	RBP_LABEL_GC_REASON,
	RBP_LABEL_ENDPOINT,
	RBP_LABEL_SPAN_ID,
	RBP_LABEL_LOCAL_ROOT_SPAN_ID,
	RBP_LABEL_TRACE_ID,
	RBP_LABEL_VICTIM_THREAD_NAME,
	RBP_LABEL_VICTIM_ENDPOINT,
	RBP_LABEL_END_TIMESTAMP_NS,
	RBP_LABEL_ALLOCATION_CLASS,
	RBP_LABEL_VM_TYPE,
	RBP_LABEL_GC_AGE,
	RBP_LABEL_BORN_MS,
	RBP_LABEL_LATENCY_NS,
	RBP_LABEL_COUNT_IS,
	RBP_LABEL_QUEUE_IS,
	RBP_LABEL_REQUEST_ID,
	RBP_LABEL_REQUEST_START_NS,
	RBP_LABEL_QUEUE_NS,
	RBP_LABEL_KEPT_AS,
	RBP_LABEL_STEP_NS,
	RBP_LABEL_STEP_SAMPLES,
	RBP_LABEL_HOLDER_ENDPOINT,
	RBP_LABEL_HOLDER_THREAD_NAME,
	RBP_LABEL_ACTIVITY,
	RBP_LABEL_PROCESS_INSTANCE,
	RBP_LABEL_SERVICE_NAME,
	RBP_LABEL_ENV,
	RBP_LABEL_VERSION,
	RBP_LABEL_HOST,
	RBP_LABEL_CONTAINER_ID,
	RBP_LABEL_RUBY_VERSION,
	RBP_LABEL_RUNTIME_ID,
	RBP_LABEL_POD,
	RBP_LABEL_NAMESPACE,
	RBP_LABEL_CONTAINER,
	RBP_LABEL_BLAME,
	RBP_LABEL_DATADOG_THREAD_NAME,
	RBP_LABEL_DATADOG_ENDPOINT,
	RBP_LABEL_IDS,
};

/* Labels have no merge rule: samples add up if their stacks and all their labels are the same. */
struct rbp_label_row {
	const char *name;
	enum rbp_data_type type; /* a number or a text */
	enum rbp_unit unit;
	const char *meaning;
};

enum rbp_stat_id {
	RBP_STAT_UNKNOWN, /* a key of another tool or of a later release, or a comment that has no key */
	/* The recording */
	RBP_STAT_FORMAT,
	RBP_STAT_VERSION,
	RBP_STAT_PLACE,
	RBP_STAT_SCOPE,
	RBP_STAT_PART,
	RBP_STAT_PART_PROCESSES,
	RBP_STAT_FREQUENCY_HZ,
	RBP_STAT_LOWEST_FREQUENCY_HZ,
	RBP_STAT_FINAL_FREQUENCY_HZ,
	RBP_STAT_PROCESSES,
	RBP_STAT_REFUSED_PROCESSES,
	RBP_STAT_WAITING_PROCESSES,
	RBP_STAT_BRIEF_PROGRAMS,
	RBP_STAT_SPAWNING_FORKS,
	RBP_STAT_UNLISTED_PROCESSES,
	RBP_STAT_SUMMED_THREADS,
	RBP_STAT_TICKS,
	RBP_STAT_WALKED_SPANS,
	RBP_STAT_SWEPT_SPANS,
	RBP_STAT_UNWALKED_SPANS,
	RBP_STAT_UNCLASSIFIED_SPANS,
	RBP_STAT_LOST_RECORDS,
	RBP_STAT_MALFORMED_RECORDS,
	RBP_STAT_UNTRACKED_THREADS,
	RBP_STAT_FAILED_WALKS,
	RBP_STAT_BUSY_WALKS,
	RBP_STAT_LOST_GVL_STAMPS,
	RBP_STAT_FULL_TIMELINES,
	RBP_STAT_FRAMES,
	RBP_STAT_TRUNCATED_STACKS,
	RBP_STAT_HALF_BUILT_FRAMES,
	RBP_STAT_UNKNOWN_FRAMES,
	RBP_STAT_UNKNOWN_FRAMES_UNREADABLE,
	RBP_STAT_UNKNOWN_FRAMES_COLLECTED,
	RBP_STAT_UNKNOWN_FRAMES_PROCESS_GONE,
	RBP_STAT_GVL_WAIT_NS,
	RBP_STAT_FIRST_TICK_NS,
	RBP_STAT_SELF_CPU_NS,
	RBP_STAT_BPF_NS,
	RBP_STAT_PROBE_HITS,
	RBP_STAT_MAX_RSS_BYTES,
	RBP_STAT_MAP_BYTES,
	/* Endpoints and spans */
	RBP_STAT_UNKNOWN_ENDPOINTS,
	RBP_STAT_UNKNOWN_SPANS,
	RBP_STAT_SPANS_LEFT_OUT,
	RBP_STAT_OTHER_ENDPOINTS,
	/* Requests and jobs */
	RBP_STAT_LOST_REQUESTS,
	RBP_STAT_UNNAMED_REQUESTS,
	RBP_STAT_UNKEPT_REQUESTS,
	/* Native frames */
	RBP_STAT_NATIVE_STACKS,
	RBP_STAT_NATIVE_CUT,
	RBP_STAT_NATIVE_FAILED,
	RBP_STAT_NATIVE_LOST,
	RBP_STAT_NATIVE_LOST_NO_ROOM,
	RBP_STAT_NATIVE_LOST_THREAD_RAN,
	RBP_STAT_NATIVE_LOST_TOO_MANY,
	/* Allocations */
	RBP_STAT_ALLOC_SAMPLES,
	RBP_STAT_ALLOC_PROBE_HITS,
	RBP_STAT_ALLOC_BUFFER_SAMPLES,
	RBP_STAT_ALLOC_BUFFER_PROBE_HITS,
	RBP_STAT_ALLOC_OBJECTS_IN_WINDOWS,
	RBP_STAT_ALLOC_OBJECTS_AFTER_GC,
	RBP_STAT_ALLOC_OBJECTS_FIRST_PAGES,
	RBP_STAT_ALLOC_OBJECTS_UNKNOWN_CLASS,
	RBP_STAT_ALLOC_SPACE_IN_WINDOWS,
	RBP_STAT_ALLOC_PROCESSES_WITHOUT_BUFFERS,
	RBP_STAT_ALLOC_CROWDED_PROCESSES,
	RBP_STAT_ALLOC_WINDOWED_PROCESSES,
	/* Live objects */
	RBP_STAT_HEAP_DROPPED_SAMPLES,
	RBP_STAT_HEAP_DROPPED_NEW_SAMPLES,
	RBP_STAT_HEAP_MOVED_SAMPLES,
	RBP_STAT_HEAP_UNSEEN_COLLECTIONS,
	RBP_STAT_HEAP_REFUSED_PROCESSES,
	RBP_STAT_HEAP_CENSUS_NS,
	RBP_STAT_HEAP_PROBE_NS,
	/* The agent */
	RBP_STAT_MISSED_PROCESSES,
	RBP_STAT_WITHHELD_PROCESSES,
	RBP_STAT_RELOADS_FAILED,
	RBP_STAT_SKIPPED_PERIODS,
	RBP_STAT_RESTARTED_TOTALS,
	RBP_STAT_DROPPED_TOTALS,
	/* Reports and merges */
	RBP_STAT_FILTER,
	RBP_STAT_COPIES,
	RBP_STAT_EMPTY_DEFAULT_TYPE,
	RBP_STAT_PARTIAL_RECORDINGS,
	RBP_STAT_UNREAD_BYTES,
	RBP_STAT_SKIPPED_LINES,
	RBP_STAT_NUMBERED_LINES,
	RBP_STAT_INPUTS,
	RBP_STAT_UNREADABLE_INPUTS,
	RBP_STAT_OVERLAPPING_INPUTS,
	RBP_STAT_UNCUT_INPUTS,
	RBP_STAT_OUT_OF_RANGE_NS,
	RBP_STAT_CUT_INPUTS,
	RBP_STAT_UNTIMED_SAMPLES,
	RBP_STAT_PARTIAL_TYPE,
	RBP_STAT_INTERVALS,
	RBP_STAT_LAST_START_NS,
	RBP_STAT_AGENT,
	RBP_STAT_MISSING_NS,
	RBP_STAT_AMBIGUOUS_PIDS,
	RBP_STAT_HEAPS_WITHOUT_PID,
	RBP_STAT_HEAP_SCOPE,
	RBP_STAT_FORGOTTEN_PARTS,
	/* Each process */
	RBP_STAT_PROCESS_INSTANCE,
	RBP_STAT_PROCESS_RUBY,
	RBP_STAT_PROCESS_LAUNCHED,
	RBP_STAT_PROCESS_GVL_METHOD,
	RBP_STAT_PROCESS_GVL_WAIT_NS,
	RBP_STAT_PROCESS_GVL_WAITS,
	RBP_STAT_PROCESS_GVL_WAIT_HISTOGRAM,
	RBP_STAT_PROCESS_PARTLY_CLASSIFIED_NS,
	RBP_STAT_PROCESS_MN_THREADS,
	RBP_STAT_PROCESS_GC_METHOD,
	RBP_STAT_PROCESS_GC_MINOR,
	RBP_STAT_PROCESS_GC_MAJOR,
	RBP_STAT_PROCESS_GC_NS,
	RBP_STAT_PROCESS_GC_TIME_SOURCE,
	RBP_STAT_PROCESS_THREADS_WITHOUT_ROOM,
	RBP_STAT_PROCESS_PROBES_WITHOUT_ROOM,
	RBP_STAT_PROCESS_WATCH_WITHOUT_ROOM,
	RBP_STAT_PROCESS_INPUTS_WITHOUT_INSTANCE,
	RBP_STAT_PROCESS_SERVER,
	RBP_STAT_PROCESS_REQUESTS_UNSEEN,
	/* Each process's live objects */
	RBP_STAT_PROCESS_HEAP_SAMPLES,
	RBP_STAT_PROCESS_HEAP_COLLECTIONS,
	RBP_STAT_PROCESS_HEAP_WATCHED_MS,
	RBP_STAT_PROCESS_HEAP_JUDGED_MS,
	RBP_STAT_PROCESS_HEAP_MAJOR_AGE,
	RBP_STAT_PROCESS_HEAP_ENDED,
	RBP_STAT_PROCESS_HEAP_MAY_HAVE_ENDED,
	RBP_STAT_PROCESS_HEAP_COUNTED,
	RBP_STAT_PROCESS_HEAP_LEFT_OUT,
	RBP_STAT_PROCESS_HEAP_LAST_COUNT,
	RBP_STAT_PROCESS_HEAP_GROWTH_NS,
	RBP_STAT_PROCESS_HEAP_FIRST_OLD_OBJECTS,
	RBP_STAT_PROCESS_HEAP_LAST_OLD_OBJECTS,
	RBP_STAT_PROCESS_HEAP_GROWTH,
	RBP_STAT_PROCESS_HEAP_CHANGE,
	RBP_STAT_PROCESS_HEAP_UNLISTED_LOSS,
	RBP_STAT_PROCESS_HEAP_CENSUS_TIMES,
	RBP_STAT_PROCESS_HEAP_NET_OLD_OBJECTS,
	RBP_STAT_PROCESS_HEAP_UNSEEN_LOSS,
	RBP_STAT_IDS,
};

struct rbp_stat_row {
	const char *key;
	bool of_process; /* else it is of the whole recording */
	enum rbp_data_type type;
	enum rbp_unit unit;
	enum rbp_merge_rule merge;
	enum rbp_topic topic;
	const char *meaning;
};

extern const struct rbp_type_row rbp_type_rows[RBP_TYPE_IDS];
extern const struct rbp_label_row rbp_label_rows[RBP_LABEL_IDS];
extern const struct rbp_stat_row rbp_stat_rows[RBP_STAT_IDS];
/* As pprof spells them: "nanoseconds". */
extern const char *const rbp_unit_names[RBP_UNITS];

static inline const char *rbp_sample_type_name(enum rbp_type_id type)
{
	return rbp_type_rows[type].name;
}

static inline const char *rbp_sample_type_unit(enum rbp_type_id type)
{
	return rbp_unit_names[rbp_type_rows[type].unit];
}

static inline const char *rbp_label_name(enum rbp_label_id label)
{
	return rbp_label_rows[label].name;
}

/* RBP_TYPE_IDS for another tool's type. */
enum rbp_type_id rbp_sample_type_named(const char *name);
/* RBP_LABEL_IDS for another tool's label. */
enum rbp_label_id rbp_label_named(const char *name);
