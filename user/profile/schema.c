#include "profile/schema.h"

#include <string.h>

const char *const rbp_unit_names[RBP_UNITS] = {
	[RBP_UNIT_NONE] = "",		[RBP_UNIT_COUNT] = "count", [RBP_UNIT_NS] = "nanoseconds",
	[RBP_UNIT_MS] = "milliseconds", [RBP_UNIT_BYTES] = "bytes", [RBP_UNIT_HZ] = "hertz",
};

/* clang-format would give each field a line of its own. */
/* clang-format off */
const struct rbp_type_row rbp_type_rows[RBP_TYPE_IDS] = {
	[RBP_TYPE_SAMPLES] = {
		.name = "samples", .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Ticks that found the thread on a CPU" },
	[RBP_TYPE_CPU] = {
		.name = "cpu", .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "CPU time. A thread's sum is its kernel CPU clock" },
	[RBP_TYPE_WALL] = {
		.name = "wall", .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "Time in any state. A thread's sum is the time that it lived during the recording" },
	[RBP_TYPE_GVL_BLAME] = {
		.name = "gvl_blame", .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "Other threads' time waiting for the GVL, on the stack that held it meanwhile" },
	[RBP_TYPE_LOCK_BLAME] = {
		.name = "lock_blame", .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "Other threads' time waiting for a lock, on the stack that held it meanwhile" },
	[RBP_TYPE_GC_COUNT] = {
		.name = "gc_count", .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Collections, on the stack that started each" },
	[RBP_TYPE_ALLOC_OBJECTS] = {
		.name = "alloc_objects", .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "With `--alloc`: objects made" },
	[RBP_TYPE_ALLOC_SPACE] = {
		.name = "alloc_space", .unit = RBP_UNIT_BYTES, .merge = RBP_MERGE_SUM,
		.meaning = "With `--alloc`: their slots, and the buffers of strings, arrays and hashes" },
	[RBP_TYPE_INUSE_OBJECTS] = {
		.name = "inuse_objects", .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_LAST,
		.meaning = "With `--heap`: objects made during the recording that were alive at the last collection" },
	[RBP_TYPE_INUSE_SPACE] = {
		.name = "inuse_space", .unit = RBP_UNIT_BYTES, .merge = RBP_MERGE_LAST,
		.meaning = "With `--heap`: their slots and buffers" },
	[RBP_TYPE_REQUESTS] = {
		.name = "requests", .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Requests and jobs that ended, by their `latency_ns`" },
	[RBP_TYPE_REQUEST_TIME] = {
		.name = "request_time", .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "Their whole time, by `state`, without their time in a queue" },
	[RBP_TYPE_QUEUE_TIME] = {
		.name = "queue_time", .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "The time that they waited before they began" },
	[RBP_TYPE_KEPT_REQUESTS] = {
		.name = "kept_requests", .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Those that kept their stacks, one to a sample" },
	[RBP_TYPE_KEPT_WALL] = {
		.name = "kept_wall", .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "The steps of those. This time is also in `wall`" },
	[RBP_TYPE_KEPT_BLAME] = {
		.name = "kept_blame", .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "Their waits for the GVL or a lock, on the stack that held it meanwhile" },
	[RBP_TYPE_KEPT_CALLS] = {
		.name = "kept_calls", .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Their calls to dependencies" },
	[RBP_TYPE_CALLS] = {
		.name = "calls", .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Calls to dependencies: statements, commands and HTTP requests" },
	[RBP_TYPE_CALL_TIME] = {
		.name = "call_time", .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "How long the dependencies took to answer. This time is also in `wall`" },
};

const struct rbp_label_row rbp_label_rows[RBP_LABEL_IDS] = {
	[RBP_LABEL_PID] = {
		.name = "pid", .type = RBP_DATA_NUMBER,
		.meaning = "On every sample: the process, as rbperf's PID namespace sees it" },
	[RBP_LABEL_THREAD_ID] = {
		.name = "thread_id", .type = RBP_DATA_NUMBER,
		.meaning = "The thread, likewise. An M:N thread has a stand-in above 4194304. Summed threads have "
			   "none" },
	[RBP_LABEL_THREAD_NAME] = {
		.name = "thread_name", .type = RBP_DATA_TEXT,
		.meaning = "The thread's name" },
	[RBP_LABEL_STATE] = {
		.name = "state", .type = RBP_DATA_TEXT,
		.meaning = "`running`, `gc`, `runnable`, `gvl_wait`, `lock`, `io`, `sleep`, `wait`, `stopped` or "
			   "`unknown`" },
	[RBP_LABEL_GC_TYPE] = {
		.name = "gc_type", .type = RBP_DATA_TEXT,
		.meaning = "Under `[GC]`: `minor` or `major`" },
	[RBP_LABEL_GC_CAUSE] = {
		.name = "gc_cause", .type = RBP_DATA_TEXT,
		.meaning = "Under `[GC]`: `newobj`, `malloc`, `method`, `capi` or `stress`, as "
			   "`GC.latest_gc_info[:gc_by]`" },
	[RBP_LABEL_GC_REASON] = {
		.name = "gc_reason", .type = RBP_DATA_TEXT,
		.meaning = "In a major collection: `nofree`, `oldgen`, `shady`, `force` or `oldmalloc`, as "
			   "`:major_by`" },
	[RBP_LABEL_ENDPOINT] = {
		.name = "endpoint", .type = RBP_DATA_TEXT,
		.meaning = "In a request or a job: its name" },
	[RBP_LABEL_SPAN_ID] = {
		.name = "span_id", .type = RBP_DATA_TEXT,
		.meaning = "In a span: its id, as 16 hexadecimal digits" },
	[RBP_LABEL_LOCAL_ROOT_SPAN_ID] = {
		.name = "local_root_span_id", .type = RBP_DATA_TEXT,
		.meaning = "In a span: the id of the outermost span in this process, as 16 hexadecimal digits" },
	[RBP_LABEL_TRACE_ID] = {
		.name = "trace_id", .type = RBP_DATA_TEXT,
		.meaning = "In a span: the id of its trace, as 32 hexadecimal digits" },
	[RBP_LABEL_VICTIM_THREAD_NAME] = {
		.name = "victim_thread_name", .type = RBP_DATA_TEXT,
		.meaning = "On blame: the thread that waited. The other labels and the stack are the holder's" },
	[RBP_LABEL_VICTIM_ENDPOINT] = {
		.name = "victim_endpoint", .type = RBP_DATA_TEXT,
		.meaning = "On blame: the endpoint that waited" },
	[RBP_LABEL_END_TIMESTAMP_NS] = {
		.name = "end_timestamp_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.meaning = "With `--timeline`: when the sample ended, since the Unix epoch" },
	[RBP_LABEL_ALLOCATION_CLASS] = {
		.name = "allocation_class", .type = RBP_DATA_TEXT,
		.meaning = "On allocations and live objects: the nearest class with a name, or `(Buffer)`" },
	[RBP_LABEL_VM_TYPE] = {
		.name = "vm_type", .type = RBP_DATA_TEXT,
		.meaning = "On allocations and live objects: `T_STRING`, `T_OBJECT` and so on" },
	[RBP_LABEL_GC_AGE] = {
		.name = "gc_age", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.meaning = "On live objects: the collections that the object has survived" },
	[RBP_LABEL_BORN_MS] = {
		.name = "born_ms", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_MS,
		.meaning = "On live objects: when the object was made, from the process's first sample" },
	[RBP_LABEL_LATENCY_NS] = {
		.name = "latency_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.meaning = "On `requests`: the middle of their bucket of durations. On a kept request: its exact "
			   "duration" },
	[RBP_LABEL_COUNT_IS] = {
		.name = "count_is", .type = RBP_DATA_TEXT,
		.meaning = "On `requests`, if their count is not exact: `estimate` or `lower_bound`" },
	[RBP_LABEL_QUEUE_IS] = {
		.name = "queue_is", .type = RBP_DATA_TEXT,
		.meaning = "On `requests`: `unknown`, if their time in a queue could not be seen" },
	[RBP_LABEL_REQUEST_ID] = {
		.name = "request_id", .type = RBP_DATA_NUMBER,
		.meaning = "On a kept request, its steps and its blame: a number that tells it from the others" },
	[RBP_LABEL_REQUEST_START_NS] = {
		.name = "request_start_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.meaning = "Likewise: when it began, since the Unix epoch" },
	[RBP_LABEL_QUEUE_NS] = {
		.name = "queue_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.meaning = "On a kept request: its time in a queue, if that could be seen" },
	[RBP_LABEL_KEPT_AS] = {
		.name = "kept_as", .type = RBP_DATA_TEXT,
		.meaning = "On a kept request: `slowest`, `ordinary` or `both`" },
	[RBP_LABEL_STEP_NS] = {
		.name = "step_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.meaning = "On a step and its blame: when the step began, from the request's start" },
	[RBP_LABEL_STEP_SAMPLES] = {
		.name = "step_samples", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.meaning = "On a step: how many stacks it rests on" },
	[RBP_LABEL_HOLDER_ENDPOINT] = {
		.name = "holder_endpoint", .type = RBP_DATA_TEXT,
		.meaning = "On a kept request's blame: the holder's endpoint. The other labels are the request's" },
	[RBP_LABEL_HOLDER_THREAD_NAME] = {
		.name = "holder_thread_name", .type = RBP_DATA_TEXT,
		.meaning = "Likewise: the holder's thread" },
	[RBP_LABEL_DEPENDENCY] = {
		.name = "dependency", .type = RBP_DATA_TEXT,
		.meaning = "On calls and waits on sockets: `postgres`, `mysql`, `sqlite`, `redis`, `memcached`, "
			   "`http` or `other`" },
	[RBP_LABEL_PEER] = {
		.name = "peer", .type = RBP_DATA_TEXT,
		.meaning = "Likewise: the address and port, or the path, of the other end" },
	[RBP_LABEL_OPERATION] = {
		.name = "operation", .type = RBP_DATA_TEXT,
		.meaning = "On calls: a verb and a table, a command, or an HTTP method and host" },
	[RBP_LABEL_STATEMENT] = {
		.name = "statement", .type = RBP_DATA_TEXT,
		.meaning = "With `--sql`: the text of a statement, with its literals masked" },
	[RBP_LABEL_BATCH] = {
		.name = "batch", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.meaning = "On calls that were pipelined: how many each round trip had" },
	[RBP_LABEL_REPEATS] = {
		.name = "repeats", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.meaning = "On calls: how many such round trips their request made, to within 7%" },
	[RBP_LABEL_CALL_NS] = {
		.name = "call_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.meaning = "On calls: their mean time, rounded down to 1, 2, 4... ms. On `kept_calls`: their "
			   "whole time" },
	[RBP_LABEL_POOL] = {
		.name = "pool", .type = RBP_DATA_TEXT,
		.meaning = "On waits for a connection pool, and their blame: its library, and then its "
			   "name if it has one" },
	[RBP_LABEL_POOL_SIZE] = {
		.name = "pool_size", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.meaning = "Likewise: how many connections it may have" },
	[RBP_LABEL_POOL_WAITERS] = {
		.name = "pool_waiters", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.meaning = "Likewise: the most threads that were seen to wait for it at once" },
	[RBP_LABEL_ACTIVITY] = {
		.name = "activity", .type = RBP_DATA_TEXT,
		.meaning = "On waits outside endpoints, once `report` has filtered the file: `busy`, `idle` or "
			   "`standby`, as judged before the filter" },
	[RBP_LABEL_PROCESS_INSTANCE] = {
		.name = "process_instance", .type = RBP_DATA_TEXT,
		.meaning = "In a merge, on processes that share a PID: the process's `instance`" },
	[RBP_LABEL_SERVICE_NAME] = {
		.name = "service_name", .type = RBP_DATA_TEXT,
		.meaning = "From the agent: the service" },
	[RBP_LABEL_ENV] = {
		.name = "env", .type = RBP_DATA_TEXT,
		.meaning = "From the agent: the service's environment" },
	[RBP_LABEL_VERSION] = {
		.name = "version", .type = RBP_DATA_TEXT,
		.meaning = "From the agent: the service's version" },
	[RBP_LABEL_HOST] = {
		.name = "host", .type = RBP_DATA_TEXT,
		.meaning = "From the agent: the host's name" },
	[RBP_LABEL_CONTAINER_ID] = {
		.name = "container_id", .type = RBP_DATA_TEXT,
		.meaning = "From the agent: the container's id" },
	[RBP_LABEL_RUBY_VERSION] = {
		.name = "ruby_version", .type = RBP_DATA_TEXT,
		.meaning = "From the agent: the process's Ruby" },
	[RBP_LABEL_RUNTIME_ID] = {
		.name = "runtime_id", .type = RBP_DATA_TEXT,
		.meaning = "From the agent: a random UUID, new at each fork and exec" },
	[RBP_LABEL_POD] = {
		.name = "pod", .type = RBP_DATA_TEXT,
		.meaning = "From the agent, in Kubernetes: the pod" },
	[RBP_LABEL_NAMESPACE] = {
		.name = "namespace", .type = RBP_DATA_TEXT,
		.meaning = "From the agent, in Kubernetes: the pod's namespace" },
	[RBP_LABEL_CONTAINER] = {
		.name = "container", .type = RBP_DATA_TEXT,
		.meaning = "From the agent, in Kubernetes: the container's name" },
	[RBP_LABEL_BLAME] = {
		.name = "blame", .type = RBP_DATA_TEXT,
		.meaning = "In the agent's `mutex` profile: `gvl` or `lock`" },
	[RBP_LABEL_DATADOG_THREAD_NAME] = {
		.name = "thread name", .type = RBP_DATA_TEXT,
		.meaning = "In a `datadog` file: its `thread_name`" },
	[RBP_LABEL_DATADOG_ENDPOINT] = {
		.name = "trace endpoint", .type = RBP_DATA_TEXT,
		.meaning = "In a `datadog` file: its `endpoint`" },
};

const struct rbp_stat_row rbp_stat_rows[RBP_STAT_IDS] = {
	[RBP_STAT_UNKNOWN] = { .type = RBP_DATA_TEXT, .merge = RBP_MERGE_DISTINCT },
	/* The recording */
	[RBP_STAT_FORMAT] = {
		.key = "rbperf.format", .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_LARGEST,
		.meaning = "The version of the file's format" },
	[RBP_STAT_VERSION] = {
		.key = "rbperf.version", .type = RBP_DATA_TEXT, .merge = RBP_MERGE_DISTINCT,
		.meaning = "The version of the rbperf that recorded it" },
	[RBP_STAT_PLACE] = {
		.key = "place", .type = RBP_DATA_ID, .merge = RBP_MERGE_DISTINCT, .topic = RBP_TOPIC_ONE_INPUT,
		.meaning = "This boot of the host, and rbperf's PID namespace" },
	[RBP_STAT_SCOPE] = {
		.key = "scope", .type = RBP_DATA_ID, .merge = RBP_MERGE_DISTINCT, .topic = RBP_TOPIC_ONE_INPUT,
		.meaning = "The processes that were asked for, or the agent's host" },
	[RBP_STAT_PART] = {
		.key = "part", .type = RBP_DATA_PART, .merge = RBP_MERGE_DISTINCT, .topic = RBP_TOPIC_PARTS,
		.meaning = "A period of a recording that the file holds" },
	[RBP_STAT_PART_PROCESSES] = {
		.key = "part_processes", .type = RBP_DATA_PART_PROCESSES, .merge = RBP_MERGE_DISTINCT,
		.topic = RBP_TOPIC_PARTS,
		.meaning = "The processes that the file has of one recording" },
	[RBP_STAT_FREQUENCY_HZ] = {
		.key = "frequency_hz", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_HZ, .merge = RBP_MERGE_LARGEST,
		.meaning = "The sampling rate that was asked for" },
	[RBP_STAT_LOWEST_FREQUENCY_HZ] = {
		.key = "lowest_frequency_hz", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_HZ,
		.merge = RBP_MERGE_SMALLEST,
		.meaning = "The lowest rate that the cost limit set" },
	[RBP_STAT_FINAL_FREQUENCY_HZ] = {
		.key = "final_frequency_hz", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_HZ, .merge = RBP_MERGE_LAST,
		.meaning = "The rate at the end" },
	[RBP_STAT_PROCESSES] = {
		.key = "processes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_LARGEST,
		.meaning = "Ruby processes in the profile. A merge counts the different ones, if that gives more" },
	[RBP_STAT_REFUSED_PROCESSES] = {
		.key = "refused_processes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Ruby processes left out for their layout or for lack of room" },
	[RBP_STAT_WAITING_PROCESSES] = {
		.key = "waiting_processes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_LARGEST,
		.meaning = "Ruby processes that waited for room" },
	[RBP_STAT_BRIEF_PROGRAMS] = {
		.key = "brief_programs", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Ruby programs that ended before they were recognised" },
	[RBP_STAT_SPAWNING_FORKS] = {
		.key = "spawning_forks", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Forks that only started another program, and are left out" },
	[RBP_STAT_UNLISTED_PROCESSES] = {
		.key = "unlisted_processes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_LARGEST,
		.meaning = "Processes past the first 1,000, which have no statistics of their own" },
	[RBP_STAT_SUMMED_THREADS] = {
		.key = "summed_threads", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Threads that ended and are summed by name" },
	[RBP_STAT_TICKS] = {
		.key = "ticks", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "On-CPU samples" },
	[RBP_STAT_WALKED_SPANS] = {
		.key = "walked_spans", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Waits off CPU whose stack was read in the kernel" },
	[RBP_STAT_SWEPT_SPANS] = {
		.key = "swept_spans", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Waits off CPU whose stack was read from user space" },
	[RBP_STAT_UNWALKED_SPANS] = {
		.key = "unwalked_spans", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Waits off CPU that the kernel timed without a stack" },
	[RBP_STAT_UNCLASSIFIED_SPANS] = {
		.key = "unclassified_spans", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Waits off CPU that were skipped because the thread switched too often" },
	[RBP_STAT_LOST_RECORDS] = {
		.key = "lost_records", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Records that found no room in the ring buffer" },
	[RBP_STAT_MALFORMED_RECORDS] = {
		.key = "malformed_records", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Records with a wrong size, count or kind, and the stacks that may have shared frames "
			   "with one. Any is a fault in rbperf" },
	[RBP_STAT_UNTRACKED_THREADS] = {
		.key = "untracked_threads", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Threads that found no room in the kernel's table" },
	[RBP_STAT_FAILED_WALKS] = {
		.key = "failed_walks", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Stacks that could not be read" },
	[RBP_STAT_BUSY_WALKS] = {
		.key = "busy_walks", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Collections and allocations without a stack, because the probe's stack walker was in use"
			   " on that CPU" },
	[RBP_STAT_LOST_GVL_STAMPS] = {
		.key = "lost_gvl_stamps", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "GVL waits whose start was lost" },
	[RBP_STAT_FULL_TIMELINES] = {
		.key = "full_timelines", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "1 if the timeline reached its limit" },
	[RBP_STAT_FRAMES] = {
		.key = "frames", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Frames in all the stacks that were read" },
	[RBP_STAT_TRUNCATED_STACKS] = {
		.key = "truncated_stacks", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Stacks that were cut at `--max-frames`" },
	[RBP_STAT_HALF_BUILT_FRAMES] = {
		.key = "half_built_frames", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Leaves that Ruby was still pushing. Their time goes to the caller" },
	[RBP_STAT_UNKNOWN_FRAMES] = {
		.key = "unknown_frames", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Frames that could not be named: the sum of the next three" },
	[RBP_STAT_UNKNOWN_FRAMES_UNREADABLE] = {
		.key = "unknown_frames.unreadable", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Those whose memory could not be read" },
	[RBP_STAT_UNKNOWN_FRAMES_COLLECTED] = {
		.key = "unknown_frames.collected", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Those for which a collection came before the name was read" },
	[RBP_STAT_UNKNOWN_FRAMES_PROCESS_GONE] = {
		.key = "unknown_frames.process_gone", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Those whose process ended before the name was read" },
	[RBP_STAT_GVL_WAIT_NS] = {
		.key = "gvl_wait_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "The GVL wait of all processes" },
	[RBP_STAT_FIRST_TICK_NS] = {
		.key = "first_tick_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_LARGEST,
		.meaning = "From loading the BPF programs to the first tick" },
	[RBP_STAT_SELF_CPU_NS] = {
		.key = "self_cpu_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "rbperf's own CPU time, after its start-up" },
	[RBP_STAT_BPF_NS] = {
		.key = "bpf_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "Time in the BPF programs" },
	[RBP_STAT_PROBE_HITS] = {
		.key = "probe_hits", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "How often the probes ran" },
	[RBP_STAT_MAX_RSS_BYTES] = {
		.key = "max_rss_bytes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_BYTES, .merge = RBP_MERGE_LARGEST,
		.meaning = "rbperf's peak memory" },
	[RBP_STAT_MAP_BYTES] = {
		.key = "map_bytes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_BYTES, .merge = RBP_MERGE_LARGEST,
		.meaning = "The memory of the BPF maps" },
	/* Endpoints and spans */
	[RBP_STAT_UNKNOWN_ENDPOINTS] = {
		.key = "unknown_endpoints", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Samples whose endpoint could not be read" },
	[RBP_STAT_UNKNOWN_SPANS] = {
		.key = "unknown_spans", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Samples whose span could not be read" },
	[RBP_STAT_SPANS_LEFT_OUT] = {
		.key = "spans_left_out", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Samples without their span ids, for lack of room" },
	[RBP_STAT_OTHER_ENDPOINTS] = {
		.key = "other_endpoints", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Samples past the limit of endpoints, which are under `[other]`" },
	/* Requests and jobs */
	[RBP_STAT_LOST_REQUESTS] = {
		.key = "lost_requests", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Requests and jobs that ended, and whose record was lost" },
	[RBP_STAT_UNNAMED_REQUESTS] = {
		.key = "unnamed_requests", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Those whose name could not be read, or was past the limit of names: they are under "
			   "`[other]`" },
	[RBP_STAT_UNKEPT_REQUESTS] = {
		.key = "unkept_requests", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Those that should have kept their stacks, and found no room" },
	[RBP_STAT_LOST_CALLS] = {
		.key = "lost_calls", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Calls to dependencies that were not counted, for lack of room or of a free walker" },
	/* Native frames */
	[RBP_STAT_NATIVE_STACKS] = {
		.key = "native_stacks", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Native stacks that rbperf tried to read" },
	[RBP_STAT_NATIVE_CUT] = {
		.key = "native_cut", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Those that end in `[unwind cut]`" },
	[RBP_STAT_NATIVE_FAILED] = {
		.key = "native_failed", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Those that end in `[unwind failed]`" },
	[RBP_STAT_NATIVE_LOST] = {
		.key = "native_lost", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Those that are `[native lost]`: the sum of the next three" },
	[RBP_STAT_NATIVE_LOST_NO_ROOM] = {
		.key = "native_lost.no_room", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Lost because the ring buffer was half full" },
	[RBP_STAT_NATIVE_LOST_THREAD_RAN] = {
		.key = "native_lost.thread_ran", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Lost because a sleeping thread ran while it was read" },
	[RBP_STAT_NATIVE_LOST_TOO_MANY] = {
		.key = "native_lost.too_many", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Lost past the limit of different native stacks" },
	/* Allocations */
	[RBP_STAT_ALLOC_SAMPLES] = {
		.key = "alloc_samples", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Refills of the allocator that got a stack" },
	[RBP_STAT_ALLOC_PROBE_HITS] = {
		.key = "alloc_probe_hits", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Refills that the probe saw" },
	[RBP_STAT_ALLOC_BUFFER_SAMPLES] = {
		.key = "alloc_buffer_samples", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Buffers that got a stack" },
	[RBP_STAT_ALLOC_BUFFER_PROBE_HITS] = {
		.key = "alloc_buffer_probe_hits", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Buffers that the probe saw" },
	[RBP_STAT_ALLOC_OBJECTS_IN_WINDOWS] = {
		.key = "alloc_objects.in_windows", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Objects estimated while the probe was attached for only part of the time" },
	[RBP_STAT_ALLOC_OBJECTS_AFTER_GC] = {
		.key = "alloc_objects.after_gc", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Objects charged to the first site after a collection" },
	[RBP_STAT_ALLOC_OBJECTS_FIRST_PAGES] = {
		.key = "alloc_objects.first_pages", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Objects in the first pages after collections, which count for later sites" },
	[RBP_STAT_ALLOC_OBJECTS_UNKNOWN_CLASS] = {
		.key = "alloc_objects.unknown_class", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Objects whose class is not known" },
	[RBP_STAT_ALLOC_SPACE_IN_WINDOWS] = {
		.key = "alloc_space.in_windows", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_BYTES,
		.merge = RBP_MERGE_SUM,
		.meaning = "`(Buffer)` estimated while its probe was attached for only part of the time" },
	[RBP_STAT_ALLOC_PROCESSES_WITHOUT_BUFFERS] = {
		.key = "alloc_processes_without_buffers", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Processes with no probes for buffers" },
	[RBP_STAT_ALLOC_CROWDED_PROCESSES] = {
		.key = "alloc_crowded_processes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_LARGEST,
		.meaning = "Processes whose buffers up to 57 kB were counted with their objects" },
	[RBP_STAT_ALLOC_WINDOWED_PROCESSES] = {
		.key = "alloc_windowed_processes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_LARGEST,
		.meaning = "Processes whose buffers over 57 kB were watched for only part of the time" },
	/* Live objects */
	[RBP_STAT_HEAP_DROPPED_SAMPLES] = {
		.key = "heap_dropped_samples", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Sampled live objects that rbperf lost track of" },
	[RBP_STAT_HEAP_DROPPED_NEW_SAMPLES] = {
		.key = "heap_dropped_new_samples", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Sampled objects that it lost track of before their first collection" },
	[RBP_STAT_HEAP_MOVED_SAMPLES] = {
		.key = "heap_moved_samples", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Moves of sampled objects that it followed" },
	[RBP_STAT_HEAP_UNSEEN_COLLECTIONS] = {
		.key = "heap_unseen_collections", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Collections whose marks were not read" },
	[RBP_STAT_HEAP_REFUSED_PROCESSES] = {
		.key = "heap_refused_processes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_LARGEST,
		.meaning = "Processes whose live objects could not be counted" },
	[RBP_STAT_HEAP_CENSUS_NS] = {
		.key = "heap_census_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "The CPU time of all censuses" },
	[RBP_STAT_HEAP_PROBE_NS] = {
		.key = "heap_probe_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "What the probe cost the processes" },
	/* The agent */
	[RBP_STAT_MISSED_PROCESSES] = {
		.key = "missed_processes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "The agent's name for `brief_programs`. Each of its periods has this key" },
	[RBP_STAT_WITHHELD_PROCESSES] = {
		.key = "withheld_processes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_LARGEST,
		.meaning = "Ruby processes left out while their pod was not known" },
	[RBP_STAT_RELOADS_FAILED] = {
		.key = "reloads_failed", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Reloads that kept the old configuration" },
	[RBP_STAT_SKIPPED_PERIODS] = {
		.key = "skipped_periods", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Periods dropped while the spool was stalled" },
	[RBP_STAT_RESTARTED_TOTALS] = {
		.key = "restarted_totals", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Times that a service's totals started again from their last scrape" },
	[RBP_STAT_DROPPED_TOTALS] = {
		.key = "dropped_totals", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Times that a service's totals lost what no scrape had fetched" },
	/* Reports and merges */
	[RBP_STAT_FILTER] = {
		.key = "filter", .type = RBP_DATA_FILTER, .merge = RBP_MERGE_DISTINCT, .topic = RBP_TOPIC_ONE_INPUT,
		.meaning = "The filters that `report -f pprof` applied. A merge keeps them if all its inputs have "
			   "the same" },
	[RBP_STAT_COPIES] = {
		.key = "copies", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "1 in a plain copy that `report` made of a recording" },
	[RBP_STAT_EMPTY_DEFAULT_TYPE] = {
		.key = "empty_default_type", .type = RBP_DATA_TEXT, .merge = RBP_MERGE_DISTINCT,
		.meaning = "The default sample type of another tool's file, if it was empty and `report` chose "
			   "another" },
	[RBP_STAT_PARTIAL_RECORDINGS] = {
		.key = "partial_recordings", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Recordings that did not finish" },
	[RBP_STAT_UNREAD_BYTES] = {
		.key = "unread_bytes", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_BYTES, .merge = RBP_MERGE_SUM,
		.meaning = "Bytes at their end that are no whole checkpoint" },
	[RBP_STAT_SKIPPED_LINES] = {
		.key = "skipped_lines", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Lines of a folded file that are not stacks" },
	[RBP_STAT_NUMBERED_LINES] = {
		.key = "numbered_lines", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Folded lines that end in two numbers, of which the first was taken to be part of a name" },
	[RBP_STAT_INPUTS] = {
		.key = "inputs", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Recordings and periods that were merged. Only a merge has this key" },
	[RBP_STAT_UNREADABLE_INPUTS] = {
		.key = "unreadable_inputs", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Files of a directory that could not be read" },
	[RBP_STAT_OVERLAPPING_INPUTS] = {
		.key = "overlapping_inputs", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Periods left out because another agent recorded their processes for part of their time" },
	[RBP_STAT_UNCUT_INPUTS] = {
		.key = "uncut_inputs", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Inputs without timestamps that are partly in the range, and count whole" },
	[RBP_STAT_OUT_OF_RANGE_NS] = {
		.key = "out_of_range_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.meaning = "Their time outside the range" },
	[RBP_STAT_CUT_INPUTS] = {
		.key = "cut_inputs", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Timelines that were cut at the range" },
	[RBP_STAT_UNTIMED_SAMPLES] = {
		.key = "untimed_samples", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Their samples without a time, which are left out" },
	[RBP_STAT_UNCOUNTED_INPUTS] = {
		.key = "uncounted_inputs", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Inputs whose counts of requests are left out, because a filter cannot be applied to them" },
	[RBP_STAT_INPUTS_WITHOUT_CALLS] = {
		.key = "inputs_without_calls", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Likewise, those whose calls to dependencies are left out" },
	[RBP_STAT_PARTIAL_TYPE] = {
		.key = "partial_type", .type = RBP_DATA_TEXT, .merge = RBP_MERGE_DISTINCT,
		.meaning = "A sample type that only some inputs have" },
	[RBP_STAT_INTERVALS] = {
		.key = "intervals", .type = RBP_DATA_INTERVALS, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_DISTINCT,
		.topic = RBP_TOPIC_ONE_INPUT,
		.meaning = "The times that a merge covers, if it has gaps" },
	[RBP_STAT_LAST_START_NS] = {
		.key = "last_start_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_LARGEST,
		.meaning = "When the latest input began, since the Unix epoch" },
	[RBP_STAT_AGENT] = {
		.key = "agent", .type = RBP_DATA_AGENT_TIME, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_DISTINCT,
		.topic = RBP_TOPIC_AGENTS,
		.meaning = "For one agent: when its first period began, when its last ended, and the time that they "
			   "cover" },
	[RBP_STAT_MISSING_NS] = {
		.key = "missing_ns", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_SUM,
		.topic = RBP_TOPIC_ONE_INPUT,
		.meaning = "Time between an agent's periods that no input covers" },
	[RBP_STAT_AMBIGUOUS_PIDS] = {
		.key = "ambiguous_pids", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.topic = RBP_TOPIC_ONE_INPUT,
		.meaning = "PIDs that may be counted as one process too few or too many" },
	[RBP_STAT_HEAPS_WITHOUT_PID] = {
		.key = "heaps_without_pid", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Inputs whose live objects are summed, for lack of a PID" },
	[RBP_STAT_HEAP_SCOPE] = {
		.key = "heap_scope", .type = RBP_DATA_SCOPE_START, .unit = RBP_UNIT_NS, .merge = RBP_MERGE_DISTINCT,
		.topic = RBP_TOPIC_HEAP_HISTORY,
		.meaning = "For one `scope` or `place`: when its latest recording began" },
	[RBP_STAT_FORGOTTEN_PARTS] = {
		.key = "forgotten_parts", .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT, .merge = RBP_MERGE_SUM,
		.meaning = "Parts past the limit of 10,000, which are only counted" },
	/* Each process */
	[RBP_STAT_PROCESS_INSTANCE] = {
		.key = "instance", .of_process = true, .type = RBP_DATA_TEXT, .merge = RBP_MERGE_DISTINCT,
		.topic = RBP_TOPIC_ONE_INPUT,
		.meaning = "An id that lasts from its fork to its exit, and differs for any other process with that "
			   "PID" },
	[RBP_STAT_PROCESS_RUBY] = {
		.key = "ruby", .of_process = true, .type = RBP_DATA_TEXT, .merge = RBP_MERGE_DISTINCT,
		.meaning = "Its version of Ruby" },
	[RBP_STAT_PROCESS_LAUNCHED] = {
		.key = "launched", .of_process = true, .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_LARGEST,
		.meaning = "1 if it is the command of `record -- COMMAND`, or a program that the command ran" },
	[RBP_STAT_PROCESS_GVL_METHOD] = {
		.key = "gvl_method", .of_process = true, .type = RBP_DATA_METHOD, .merge = RBP_MERGE_WEAKEST,
		.meaning = "How its GVL wait was measured: `scheduler`, `scheduler+uprobe`, `lower-bound` or `none`" },
	[RBP_STAT_PROCESS_GVL_WAIT_NS] = {
		.key = "gvl_wait_ns", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.merge = RBP_MERGE_SUM,
		.meaning = "Its GVL wait, short waits included" },
	[RBP_STAT_PROCESS_GVL_WAITS] = {
		.key = "gvl_waits", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "The number of those waits" },
	[RBP_STAT_PROCESS_GVL_WAIT_HISTOGRAM] = {
		.key = "gvl_wait_histogram", .of_process = true, .type = RBP_DATA_HISTOGRAM, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Those waits by length: under `10us`, `100us`, `1ms`, `10ms`, `100ms`, `1s` and `inf`. "
			   "Not cumulative" },
	[RBP_STAT_PROCESS_PARTLY_CLASSIFIED_NS] = {
		.key = "partly_classified_ns", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.merge = RBP_MERGE_SUM,
		.meaning = "Time off CPU while its threads switched too often to classify each wait. The histogram "
			   "leaves that out" },
	[RBP_STAT_PROCESS_MN_THREADS] = {
		.key = "mn_threads", .of_process = true, .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_LARGEST,
		.meaning = "1 if it has M:N threads" },
	[RBP_STAT_PROCESS_GC_METHOD] = {
		.key = "gc_method", .of_process = true, .type = RBP_DATA_METHOD, .merge = RBP_MERGE_WEAKEST,
		.meaning = "How its collections were seen: `usdt`, `uprobe` or `counted`" },
	[RBP_STAT_PROCESS_GC_MINOR] = {
		.key = "gc_minor", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Minor collections" },
	[RBP_STAT_PROCESS_GC_MAJOR] = {
		.key = "gc_major", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "Major collections" },
	[RBP_STAT_PROCESS_GC_NS] = {
		.key = "gc_ns", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.merge = RBP_MERGE_SUM,
		.meaning = "The CPU time of its collections" },
	[RBP_STAT_PROCESS_GC_TIME_SOURCE] = {
		.key = "gc_time_source", .of_process = true, .type = RBP_DATA_METHOD, .merge = RBP_MERGE_WEAKEST,
		.meaning = "`counter` if that time was scaled to `GC.total_time`, else `ticks`" },
	[RBP_STAT_PROCESS_THREADS_WITHOUT_ROOM] = {
		.key = "threads_without_room", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_LARGEST,
		.meaning = "Its threads and forks that were left out for lack of room" },
	[RBP_STAT_PROCESS_PROBES_WITHOUT_ROOM] = {
		.key = "probes_without_room", .of_process = true, .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_LARGEST,
		.meaning = "1 if there was no room for one of its probes" },
	[RBP_STAT_PROCESS_WATCH_WITHOUT_ROOM] = {
		.key = "watch_without_room", .of_process = true, .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_LARGEST,
		.meaning = "1 if there was no room to count its live objects" },
	[RBP_STAT_PROCESS_INPUTS_WITHOUT_INSTANCE] = {
		.key = "inputs_without_instance", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM,
		.meaning = "In a merge: the inputs that have this PID, and do not say which process it is" },
	[RBP_STAT_PROCESS_SERVER] = {
		.key = "server", .of_process = true, .type = RBP_DATA_TEXT, .merge = RBP_MERGE_DISTINCT,
		.meaning = "A server or job runner whose requests or jobs it was seen to run, such as `Puma`" },
	[RBP_STAT_PROCESS_REQUESTS_UNSEEN] = {
		.key = "requests_unseen", .of_process = true, .type = RBP_DATA_TEXT, .merge = RBP_MERGE_DISTINCT,
		.meaning = "What hides some of them: `no_probe`, `probe_paused`, `no_socket_hook`, `unix_socket` or "
			   "`mn_threads`" },
	[RBP_STAT_PROCESS_CALLS_UNSEEN] = {
		.key = "calls_unseen", .of_process = true, .type = RBP_DATA_TEXT, .merge = RBP_MERGE_DISTINCT,
		.meaning = "What hides some of its calls: `no_probe` or `probe_paused` for SQLite's, `no_socket_hook` "
			   "or `unix_socket`" },
	/* Each process's live objects */
	[RBP_STAT_PROCESS_HEAP_SAMPLES] = {
		.key = "heap_samples", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM, .topic = RBP_TOPIC_LIVE_OBJECTS,
		.meaning = "Sampled objects not known to be dead" },
	[RBP_STAT_PROCESS_HEAP_COLLECTIONS] = {
		.key = "heap_collections", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_LARGEST, .topic = RBP_TOPIC_LIVE_OBJECTS,
		.meaning = "Collections since sampling began, in this process or its parent" },
	[RBP_STAT_PROCESS_HEAP_WATCHED_MS] = {
		.key = "heap_watched_ms", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_MS,
		.merge = RBP_MERGE_LARGEST, .topic = RBP_TOPIC_LIVE_OBJECTS,
		.meaning = "The time since sampling began" },
	[RBP_STAT_PROCESS_HEAP_JUDGED_MS] = {
		.key = "heap_judged_ms", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_MS,
		.merge = RBP_MERGE_LARGEST, .topic = RBP_TOPIC_LIVE_OBJECTS,
		.meaning = "The time of the last collection, on the scale of `born_ms`" },
	[RBP_STAT_PROCESS_HEAP_MAJOR_AGE] = {
		.key = "heap_major_age", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_LARGEST, .topic = RBP_TOPIC_LIVE_OBJECTS,
		.meaning = "The least `gc_age` of an object that has outlived a major collection" },
	[RBP_STAT_PROCESS_HEAP_ENDED] = {
		.key = "heap_ended", .of_process = true, .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_LARGEST,
		.topic = RBP_TOPIC_LIVE_OBJECTS,
		.meaning = "1 if the process ended" },
	[RBP_STAT_PROCESS_HEAP_MAY_HAVE_ENDED] = {
		.key = "heap_may_have_ended", .of_process = true, .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_LARGEST,
		.topic = RBP_TOPIC_LIVE_OBJECTS,
		.meaning = "In a merge: 1 if its input does not say whether it ended, and it may have" },
	[RBP_STAT_PROCESS_HEAP_COUNTED] = {
		.key = "heap_counted", .of_process = true, .type = RBP_DATA_COUNTED_IN, .unit = RBP_UNIT_NS,
		.merge = RBP_MERGE_DISTINCT, .topic = RBP_TOPIC_LIVE_OBJECTS,
		.meaning = "In a merge: the start, end and scope of the input that its live objects come from" },
	[RBP_STAT_PROCESS_HEAP_LEFT_OUT] = {
		.key = "heap_left_out", .of_process = true, .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_LARGEST,
		.topic = RBP_TOPIC_HEAP_HISTORY,
		.meaning = "1 if its live objects are left out, because it was replaced or is gone" },
	[RBP_STAT_PROCESS_HEAP_LAST_COUNT] = {
		.key = "heap_last_count", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.merge = RBP_MERGE_LARGEST, .topic = RBP_TOPIC_HEAP_HISTORY,
		.meaning = "In a merge: when its live objects were last counted, since the Unix epoch" },
	[RBP_STAT_PROCESS_HEAP_GROWTH_NS] = {
		.key = "heap_growth_ns", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_NS,
		.merge = RBP_MERGE_SUM,
		.meaning = "The time between its first census and its last" },
	[RBP_STAT_PROCESS_HEAP_FIRST_OLD_OBJECTS] = {
		.key = "heap_first_old_objects", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_FIRST, .topic = RBP_TOPIC_GROWTH,
		.meaning = "Old objects in the first census" },
	[RBP_STAT_PROCESS_HEAP_LAST_OLD_OBJECTS] = {
		.key = "heap_last_old_objects", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_LAST, .topic = RBP_TOPIC_GROWTH,
		.meaning = "Old objects in the last census" },
	[RBP_STAT_PROCESS_HEAP_GROWTH] = {
		.key = "heap_growth", .of_process = true, .type = RBP_DATA_CLASS_GROWTH, .merge = RBP_MERGE_ALL,
		.topic = RBP_TOPIC_GROWTH,
		.meaning = "Old objects, and the bytes of their slots, gained by one of the 20 classes that gained "
			   "most" },
	[RBP_STAT_PROCESS_HEAP_CHANGE] = {
		.key = "heap_change", .of_process = true, .type = RBP_DATA_CLASS_GROWTH, .merge = RBP_MERGE_ALL,
		.topic = RBP_TOPIC_GROWTH,
		.meaning = "The same for one of the other classes. A loss is negative" },
	[RBP_STAT_PROCESS_HEAP_UNLISTED_LOSS] = {
		.key = "heap_unlisted_loss", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM, .topic = RBP_TOPIC_GROWTH,
		.meaning = "The most objects that a class which is not listed can have lost" },
	[RBP_STAT_PROCESS_HEAP_CENSUS_TIMES] = {
		.key = "heap_census_times", .of_process = true, .type = RBP_DATA_INTERVAL, .unit = RBP_UNIT_NS,
		.merge = RBP_MERGE_DISTINCT, .topic = RBP_TOPIC_GROWTH,
		.meaning = "In a merge: the start of the input with the first census, and the end of that with the "
			   "last" },
	[RBP_STAT_PROCESS_HEAP_NET_OLD_OBJECTS] = {
		.key = "heap_net_old_objects", .of_process = true, .type = RBP_DATA_SIGNED, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_DISTINCT, .topic = RBP_TOPIC_GROWTH,
		.meaning = "In a merge: the sum of each input's last census less its first" },
	[RBP_STAT_PROCESS_HEAP_UNSEEN_LOSS] = {
		.key = "heap_unseen_loss", .of_process = true, .type = RBP_DATA_NUMBER, .unit = RBP_UNIT_COUNT,
		.merge = RBP_MERGE_SUM, .topic = RBP_TOPIC_GROWTH,
		.meaning = "In a merge: old objects of any class lost between one input's last census and the next "
			   "one's first" },
};
/* clang-format on */

enum rbp_type_id rbp_sample_type_named(const char *name)
{
	enum rbp_type_id type = 0;

	while (type < RBP_TYPE_IDS && strcmp(rbp_sample_type_name(type), name) != 0)
		type++;
	return type;
}

enum rbp_label_id rbp_label_named(const char *name)
{
	enum rbp_label_id label = 0;

	while (label < RBP_LABEL_IDS && strcmp(rbp_label_name(label), name) != 0)
		label++;
	return label;
}
