#include "profile/parts.h"

#include <inttypes.h>
#include <string.h>

#include "profile/fingerprint.h"
#include "profile/processes.h"
#include "profile/statistics.h"

/*
 * The selection as the engine writes it. The agent may yet serve only one service or some sample types of the period,
 * so the real one is worked out from the rest of the file when it is read: see selection_of().
 */
#define AS_THE_FILE 0
/* So that a time less an offset cannot overflow. */
#define LATEST_NS (INT64_MAX / 2)
/* Of the recordings of a file that lists no processes, so many are taken to have all the processes of the file. */
#define MAX_UNLISTED_RECORDINGS 16

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_kinds(const struct rbp_part *a, const struct rbp_part *b)
{
	return compare_numbers(a->recording, b->recording)   ?:
	       compare_numbers(a->selection, b->selection) ?:
	       compare_numbers(a->form, b->form) ?:
							     compare_numbers(a->offset_ns, b->offset_ns);
}

static int compare_parts(const void *left, const void *right)
{
	const struct rbp_part *a = left, *b = right;

	return compare_kinds(a, b) ?: compare_numbers(a->time.start_ns, b->time.start_ns);
}

static int compare_members(const void *left, const void *right)
{
	const struct rbp_member *a = left, *b = right;

	return compare_numbers(a->recording, b->recording) ?: compare_numbers(a->process, b->process);
}

/* Sorts both lists, joins the parts that touch, and leaves each member once. */
static void tidy(struct rbp_parts *parts)
{
	size_t kept = 0;

	if (parts->list.count)
		qsort(parts->list.items, parts->list.count, sizeof(struct rbp_part), compare_parts);
	RBP_VEC_EACH(part, &parts->list) {
		struct rbp_part *last = kept ? &parts->list.items[kept - 1] : NULL;

		if (last && !compare_kinds(last, part) && part->time.start_ns <= last->time.end_ns) {
			last->time.end_ns = RBP_MAX(last->time.end_ns, part->time.end_ns);
			rbp_label_digest_add(&last->labels, &part->labels);
		} else {
			parts->list.items[kept++] = *part;
		}
	}
	parts->list.count = kept;
	kept = 0;
	if (parts->members.count)
		qsort(parts->members.items, parts->members.count, sizeof(struct rbp_member), compare_members);
	RBP_VEC_EACH(member, &parts->members)
		if (!kept || compare_members(&parts->members.items[kept - 1], member))
			parts->members.items[kept++] = *member;
	parts->members.count = kept;
	parts->count_when_tidied = parts->list.count + kept;
}

void rbp_parts_clear(struct rbp_parts *parts)
{
	RBP_VEC_FREE(&parts->list);
	RBP_VEC_FREE(&parts->members);
}

/* It gets a length of at least 1 ns, so that it overlaps its own copy. */
static struct rbp_interval bounded(int64_t start_ns, int64_t length_ns)
{
	start_ns = RBP_MIN(RBP_MAX(start_ns, 0), LATEST_NS - 1);
	return (struct rbp_interval){ start_ns, start_ns + RBP_MIN(RBP_MAX(length_ns, 1), LATEST_NS - start_ns) };
}

static void read_list(const struct rbp_profile *profile, struct rbp_parts *parts)
{
	size_t most = parts->list.count + RBP_MAX_PARTS;

	RBP_STAT_EACH(stat, profile, RBP_STAT_PART) {
		struct rbp_part part = *stat->part;

		if (parts->list.count == most)
			break;
		part.time = bounded(part.time.start_ns, part.time.end_ns - part.time.start_ns);
		part.offset_ns = RBP_MIN(RBP_MAX(part.offset_ns, -LATEST_NS), LATEST_NS);
		RBP_VEC_PUSH(&parts->list, part);
	}
}

static void write_part(struct rbp_profile *profile, const struct rbp_part *part)
{
	rbp_stat_append(profile, &(struct rbp_stat){ .id = RBP_STAT_PART, .part = part });
}

static int compare_ends(const void *left, const void *right)
{
	const struct rbp_part *a = left, *b = right;

	return compare_numbers(b->time.end_ns, a->time.end_ns) ?: compare_parts(a, b);
}

/*
 * Past the limit, the oldest parts become one, of a made-up recording that no other file has. So a merge never takes
 * this file for a repeat of others, which would lose the samples of those parts.
 */
static void forget_excess(struct rbp_parts *parts, struct rbp_profile *profile)
{
	if (parts->list.count <= RBP_MAX_PARTS)
		return;
	struct rbp_part *rest = &parts->list.items[RBP_MAX_PARTS - 1];

	qsort(parts->list.items, parts->list.count, sizeof(*rest), compare_ends);
	rbp_stat_add(profile, RBP_STAT_FORGOTTEN_PARTS, parts->list.count - (RBP_MAX_PARTS - 1));
	for (const struct rbp_part *part = rest; part < parts->list.items + parts->list.count; part++)
		rest->time.start_ns = RBP_MIN(rest->time.start_ns, part->time.start_ns);
	rest->recording = rbp_fingerprint(profile) | RBP_RECORDING_BIT;
	parts->list.count = RBP_MAX_PARTS;
	tidy(parts);
}

static void write_list(struct rbp_parts *parts, struct rbp_profile *profile)
{
	tidy(parts);
	rbp_stats_drop(profile, RBP_STAT_PART);
	forget_excess(parts, profile);
	RBP_VEC_EACH(part, &parts->list)
		write_part(profile, part);
}

/*
 * The selection that a file is as a whole: a hash of its filters, or RBP_WHOLE. One of rbperf's `own` files that lacks
 * `cpu` or `wall` is a view that the agent served, so its sample types are part of the selection too.
 */
static uint64_t selection_of(const struct rbp_profile *profile, bool own)
{
	const char *filters = rbp_stat_text(profile, RBP_STAT_FILTER);
	bool view = own && (rbp_type_index(profile, RBP_TYPE_CPU) < 0 || rbp_type_index(profile, RBP_TYPE_WALL) < 0);
	uint64_t hash = rbp_stable_hash(0, filters ?: "");

	for (uint32_t type = 0; view && type < profile->type_count; type++)
		hash = rbp_stable_hash(hash, rbp_profile_text(profile, profile->types[type].name));
	return filters || view ? RBP_MAX(hash, RBP_WHOLE + 1) : RBP_WHOLE;
}

static void read_selections(const struct rbp_profile *profile, struct rbp_parts *parts)
{
	size_t first = parts->list.count;
	uint64_t selection = selection_of(profile, true);

	read_list(profile, parts);
	for (size_t i = first; i < parts->list.count; i++)
		if (parts->list.items[i].selection == AS_THE_FILE)
			parts->list.items[i].selection = selection;
}

void rbp_parts_begin(struct rbp_profile *profile, uint64_t recording, uint64_t monotonic_ns)
{
	write_part(profile, &(struct rbp_part){ .recording = recording | RBP_RECORDING_BIT,
						.selection = AS_THE_FILE,
						.time = bounded(profile->start_ns, profile->duration_ns),
						.offset_ns = profile->start_ns - (int64_t)monotonic_ns });
}

/* An id for a file without one. An agent's periods all get their host's, so that a sum of them has few parts. */
static uint64_t stand_in_recording(const struct rbp_profile *profile)
{
	uint32_t labels = profile->samples.count ? rbp_profile_sample_at(profile, 0)->key.labels : 0;
	const char *host = rbp_label_text(profile, labels, RBP_LABEL_HOST);

	if (rbp_stats_are_of_agent(profile) && (*host || !profile->samples.count))
		return rbp_stable_hash(0, host) & ~RBP_RECORDING_BIT;
	return (rbp_fingerprint_of_statistics(profile) ?: rbp_fingerprint(profile)) | RBP_RECORDING_BIT;
}

uint32_t rbp_form_of_type(const struct rbp_profile *profile, uint32_t type)
{
	uint32_t hash = rbp_stable_hash(0, rbp_profile_text(profile, profile->types[type].name));

	return (hash & RBP_FORM_TYPE) ?: RBP_FORM_TYPE;
}

static bool looks_folded(const struct rbp_profile *profile)
{
	return profile->type_count == 1 && !profile->start_ns && profile->label_sets.entries.count <= 1;
}

void rbp_parts_infer(struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_parts_clear) struct rbp_parts parts = { 0 };
	RBP_CLEANUP(rbp_intervals_free) rbp_intervals times = { 0 };

	read_selections(profile, &parts);
	if (!parts.list.count) {
		uint64_t recording = stand_in_recording(profile);
		uint64_t selection = selection_of(profile, rbp_fingerprint_of_statistics(profile));

		rbp_coverage_read(profile, &times);
		RBP_VEC_EACH(time, &times)
			RBP_VEC_PUSH(&parts.list, { .recording = recording,
						    .selection = selection,
						    .time = bounded(time->start_ns, time->end_ns - time->start_ns),
						    .form = looks_folded(profile) ? rbp_form_of_type(profile, 0) : 0 });
	}
	write_list(&parts, profile);
}

void rbp_parts_join(struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_parts_clear) struct rbp_parts parts = { 0 };

	read_list(profile, &parts);
	write_list(&parts, profile);
}

void rbp_parts_copy(struct rbp_profile *to, const struct rbp_profile *from)
{
	RBP_CLEANUP(rbp_parts_clear) struct rbp_parts parts = { 0 };

	read_list(from, &parts);
	write_list(&parts, to);
}

void rbp_parts_narrow(struct rbp_profile *profile, uint64_t how, struct rbp_interval range)
{
	RBP_CLEANUP(rbp_parts_clear) struct rbp_parts parts = { 0 };
	size_t kept = 0;

	read_selections(profile, &parts);
	RBP_VEC_EACH(part, &parts.list) {
		char before[24];

		snprintf(before, sizeof(before), "%" PRIx64, part->selection);
		if (how)
			part->selection = RBP_MAX(rbp_stable_hash(how, before), RBP_WHOLE + 1);
		if (range.end_ns)
			part->time = rbp_interval_common(part->time, range);
		if (part->time.start_ns < part->time.end_ns)
			parts.list.items[kept++] = *part;
	}
	parts.list.count = kept;
	write_list(&parts, profile);
}

/* The labels that say which process a sample is of. */
struct process_labels {
	int64_t pid;
	uint32_t instance, host, container, reserved;
};

/* From the statistic `instance`. */
struct stated {
	int64_t pid;
	const char *instance;
};

/*
 * A hash that is the same for a process in every file, or 0. It is of the instance, unless that is not in hex and so
 * made up by a merge. Else it is of the host and the container, which run one process under a PID at a time.
 */
static uint64_t process_of(const struct rbp_profile *profile, const struct process_labels *labels,
			   const struct rbp_table *stated)
{
	const struct stated *known = rbp_table_find(stated, &labels->pid);
	const char *instance =
		labels->instance || !known ? rbp_profile_text(profile, labels->instance) : known->instance;

	if (labels->pid && *instance && !instance[strspn(instance, "0123456789abcdef")])
		return rbp_stable_hash(labels->pid, instance);
	if (!labels->pid || !labels->host || !rbp_stat_find(profile, RBP_STAT_FORMAT))
		return 0;
	return rbp_stable_hash(rbp_stable_hash(labels->pid, rbp_profile_text(profile, labels->host)),
			       rbp_profile_text(profile, labels->container));
}

/* The set of those hashes, for the processes that have samples. */
static struct rbp_table processes_of(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table stated = RBP_TABLE(struct stated, pid);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table distinct = RBP_SET(struct process_labels);
	struct rbp_table processes = RBP_SET(uint64_t);
	struct rbp_process_labels keys = rbp_process_labels(profile);
	uint32_t host = rbp_label_key(profile, RBP_LABEL_HOST);
	uint32_t container = rbp_label_key(profile, RBP_LABEL_CONTAINER_ID);

	RBP_STAT_EACH(stat, profile, RBP_STAT_PROCESS_INSTANCE)
		if (!*stat->process.instance)
			((struct stated *)rbp_table_get(&stated, &stat->process.pid, NULL))->instance = stat->text;
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		uint32_t set = rbp_profile_sample_at(profile, i)->key.labels;

		rbp_table_get(&distinct,
			      &(struct process_labels){ .pid = rbp_profile_label(profile, set, keys.pid).number,
							.instance = rbp_profile_label(profile, set, keys.instance).text,
							.host = rbp_profile_label(profile, set, host).text,
							.container = rbp_profile_label(profile, set, container).text },
			      NULL);
	}
	RBP_TABLE_EACH(struct process_labels, labels, &distinct)
		rbp_table_get(&processes, &(uint64_t){ process_of(profile, labels, &stated) }, NULL);
	return processes;
}

static bool has_conversion(const struct rbp_parts *parts, size_t first)
{
	while (first < parts->list.count && !parts->list.items[first].form)
		first++;
	return first < parts->list.count;
}

/* Adds the listed processes that are in `present`, or all if that is NULL. Returns whether the profile has a list. */
static bool read_members(const struct rbp_profile *profile, const struct rbp_table *present, struct rbp_parts *parts)
{
	RBP_STAT_EACH(stat, profile, RBP_STAT_PART_PROCESSES)
		for (size_t i = 0; i < stat->count; i++)
			if (!present || rbp_table_find(present, &stat->processes[i]))
				RBP_VEC_PUSH(&parts->members,
					     { .recording = stat->number, .process = stat->processes[i] });
	return rbp_stat_find(profile, RBP_STAT_PART_PROCESSES);
}

void rbp_parts_add(struct rbp_parts *parts, const struct rbp_profile *profile)
{
	size_t first = parts->list.count;

	read_selections(profile, parts);
	if (parts->list.count == first)
		return;
	RBP_CLEANUP(rbp_table_clear) struct rbp_table present = processes_of(profile);
	/* A filter may have left out some processes, but converted samples do not say whose they are. */
	bool nameless = has_conversion(parts, first) && rbp_table_find(&present, &(uint64_t){ 0 });
	/* A file without a list is of one recording, or of the few that an agent's reloads put into one response. */
	size_t unlisted = read_members(profile, nameless ? NULL : &present, parts) ? 0 : MAX_UNLISTED_RECORDINGS;

	for (size_t i = first; i < parts->list.count && unlisted; i++) {
		if (i > first && parts->list.items[i].recording == parts->list.items[i - 1].recording)
			continue;
		unlisted--;
		RBP_TABLE_EACH(uint64_t, process, &present)
			RBP_VEC_PUSH(&parts->members, { parts->list.items[i].recording, *process });
	}
	/* Only when the lists have doubled, so that many inputs take time in proportion to their number. */
	if (parts->list.count + parts->members.count > 2 * parts->count_when_tidied)
		tidy(parts);
}

static int compare_recordings(const void *recording, const void *part)
{
	return compare_numbers(*(const uint64_t *)recording, ((const struct rbp_part *)part)->recording);
}

/* They are of one recording, and sorted. A list of nothing but unknown processes says nothing. */
static void write_members(const struct rbp_member *members, size_t count, struct rbp_profile *profile)
{
	if (!members[count - 1].process)
		return;
	RBP_CLEANUP(rbp_free) uint64_t *processes = rbp_alloc(count, sizeof(*processes));

	for (size_t i = 0; i < count; i++)
		processes[i] = members[i].process;
	rbp_stat_append(profile, &(struct rbp_stat){ .id = RBP_STAT_PART_PROCESSES,
						     .number = members->recording,
						     .processes = processes,
						     .count = count });
}

/* The labels of one unconverted recording say which processes it has. The parts are sorted. */
static bool needs_members(const struct rbp_parts *parts)
{
	const struct rbp_part *list = parts->list.items;

	return parts->list.count &&
	       (list[0].recording != list[parts->list.count - 1].recording || has_conversion(parts, 0));
}

void rbp_parts_write(struct rbp_parts *parts, struct rbp_profile *profile)
{
	write_list(parts, profile);
	if (!needs_members(parts))
		return;
	for (size_t first = 0, end = 0; first < parts->members.count; first = end) {
		const struct rbp_member *members = parts->members.items;

		while (end < parts->members.count && members[end].recording == members[first].recording)
			end++;
		if (bsearch(&members[first].recording, parts->list.items, parts->list.count, sizeof(struct rbp_part),
			    compare_recordings))
			write_members(members + first, end - first, profile);
	}
}

/*
 * Whether a conversion to the form has any of the part's samples. Folded stacks of one type have none of another
 * type's, and a conversion to Datadog's names drops the sample types that have those names already.
 */
static bool survives(const struct rbp_part *part, uint32_t form)
{
	if (form == RBP_FORM_DATADOG)
		return !(part->form & RBP_FORM_DATADOG);
	return !(part->form & RBP_FORM_TYPE) || (part->form & RBP_FORM_TYPE) == form;
}

void rbp_parts_convert(struct rbp_profile *to, const struct rbp_profile *from, uint32_t form, uint32_t types,
		       size_t most_processes)
{
	RBP_CLEANUP(rbp_parts_clear) struct rbp_parts parts = { 0 };
	struct rbp_label_digest digest = rbp_label_digest_of(from, types);
	size_t kept = 0;

	rbp_parts_add(&parts, from);
	RBP_VEC_EACH(part, &parts.list) {
		if (!survives(part, form))
			continue;
		if (!part->form && part->selection != RBP_WHOLE)
			part->labels = digest;
		part->form |= form;
		parts.list.items[kept++] = *part;
	}
	parts.list.count = kept;
	if (parts.members.count > most_processes)
		parts.members.count = 0;
	rbp_parts_write(&parts, to);
	rbp_stat_add(to, RBP_STAT_FORGOTTEN_PARTS, rbp_stat_number(from, RBP_STAT_FORGOTTEN_PARTS));
}
