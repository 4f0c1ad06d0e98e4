#include "profile/parts.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "profile/comments.h"
#include "profile/fingerprint.h"
#include "profile/names.h"

/* "RECORDING SELECTION START+LENGTH OFFSET", then " FORM" and " TRAITS..." unless they are 0. */
#define PART "#part="
/* "RECORDING PROCESS...", where a merge has several recordings or a conversion has lost the labels. */
#define MEMBERS "#part_processes="
/* The selection as the engine writes it. The agent may yet serve only some of the period: see selection_of(). */
#define AS_THE_FILE 0
/* So that a time less an offset cannot overflow. */
#define LATEST_NS (INT64_MAX / 2)
#define MAX_UNLISTED 16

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
	parts->tidied = parts->list.count + kept;
}

void rbp_parts_clear(struct rbp_parts *parts)
{
	RBP_VEC_FREE(&parts->list);
	RBP_VEC_FREE(&parts->members);
}

static bool is_part(const char *comment)
{
	return rbp_starts_with(comment, PART);
}

bool rbp_parts_take(const char *comment)
{
	return is_part(comment) || rbp_starts_with(comment, MEMBERS);
}

/* It has some length, so that it overlaps its copy. */
static struct rbp_interval bounded(int64_t start_ns, int64_t length_ns)
{
	start_ns = RBP_MIN(RBP_MAX(start_ns, 0), LATEST_NS - 1);
	return (struct rbp_interval){ start_ns, start_ns + RBP_MIN(RBP_MAX(length_ns, 1), LATEST_NS - start_ns) };
}

static void read_list(const struct rbp_profile *profile, struct rbp_parts *parts)
{
	size_t most = parts->list.count + RBP_MAX_PARTS;

	RBP_VEC_EACH(comment, &profile->comments) {
		const char *text = rbp_profile_text(profile, *comment);
		struct rbp_part part = { 0 };
		int64_t start_ns, length_ns;
		int end = 0;

		if (!is_part(text) || parts->list.count == most ||
		    sscanf(text, PART "%" SCNx64 " %" SCNx64 " %" SCNd64 "+%" SCNd64 " %" SCNd64 " %" SCNx32 "%n",
			   &part.recording, &part.selection, &start_ns, &length_ns, &part.offset_ns, &part.form,
			   &end) < 5)
			continue;
		char *rest = (char *)text + end;

		for (int i = 0; end && i < RBP_DIGEST_LABELS; i++)
			part.labels.bits[i] = strtoull(rest, &rest, 16);
		part.time = bounded(start_ns, length_ns);
		part.offset_ns = RBP_MIN(RBP_MAX(part.offset_ns, -LATEST_NS), LATEST_NS);
		RBP_VEC_PUSH(&parts->list, part);
	}
}

static void write_part(struct rbp_profile *profile, const struct rbp_part *part)
{
	char form[sizeof(" ffffffffffffffff") * (1 + RBP_DIGEST_LABELS)] = "";

	if (part->form)
		snprintf(form, sizeof(form), " %" PRIx32, part->form);
	for (int i = 0; i < RBP_DIGEST_LABELS && part->labels.bits[i]; i++)
		snprintf(form + strlen(form), sizeof(form) - strlen(form), " %" PRIx64, part->labels.bits[i]);
	rbp_profile_comment(profile, PART "%016" PRIx64 " %" PRIx64 " %" PRId64 "+%" PRId64 " %" PRId64 "%s",
			    part->recording, part->selection, part->time.start_ns,
			    part->time.end_ns - part->time.start_ns, part->offset_ns, form);
}

static int compare_ends(const void *left, const void *right)
{
	const struct rbp_part *a = left, *b = right;

	return compare_numbers(b->time.end_ns, a->time.end_ns) ?: compare_parts(a, b);
}

/* The oldest become one part of a recording that no other file has, so that this one is never left out for them. */
static void forget_excess(struct rbp_parts *parts, struct rbp_profile *profile)
{
	if (parts->list.count <= RBP_MAX_PARTS)
		return;
	struct rbp_part *rest = &parts->list.items[RBP_MAX_PARTS - 1];

	qsort(parts->list.items, parts->list.count, sizeof(*rest), compare_ends);
	rbp_comments_count(profile, RBP_COMMENT_FORGOTTEN, parts->list.count - (RBP_MAX_PARTS - 1));
	for (const struct rbp_part *part = rest; part < parts->list.items + parts->list.count; part++)
		rest->time.start_ns = RBP_MIN(rest->time.start_ns, part->time.start_ns);
	rest->recording = rbp_fingerprint(profile) | RBP_RECORDING_BIT;
	parts->list.count = RBP_MAX_PARTS;
	tidy(parts);
}

static void write_list(struct rbp_parts *parts, struct rbp_profile *profile)
{
	tidy(parts);
	rbp_comments_drop(profile, is_part);
	forget_excess(parts, profile);
	RBP_VEC_EACH(part, &parts->list)
		write_part(profile, part);
}

/* Of a file as a whole. Only rbperf's own can say that they lack some of a recording's types. */
static uint64_t selection_of(const struct rbp_profile *profile, bool own)
{
	const char *filters = rbp_profile_find_comment(profile, RBP_COMMENT_FILTER);
	bool view = own && (rbp_profile_find_type(profile, "cpu") < 0 || rbp_profile_find_type(profile, "wall") < 0);
	uint64_t hash = rbp_lasting_hash(0, filters ?: "");

	for (uint32_t type = 0; view && type < profile->type_count; type++)
		hash = rbp_lasting_hash(hash, rbp_profile_text(profile, profile->types[type].name));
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

/* An agent's periods share one id, so that a sum of them stays small. */
static uint64_t stand_in_recording(const struct rbp_profile *profile)
{
	uint32_t labels = profile->samples.count ? rbp_profile_sample_at(profile, 0)->key.labels : 0;
	const char *host = rbp_profile_label_text(profile, labels, "host");

	if (rbp_profile_find_comment(profile, "missed_processes") && (*host || !profile->samples.count))
		return rbp_lasting_hash(0, host) & ~RBP_RECORDING_BIT;
	return (rbp_fingerprint_of_statistics(profile) ?: rbp_fingerprint(profile)) | RBP_RECORDING_BIT;
}

uint32_t rbp_form_of_type(const struct rbp_profile *profile, uint32_t type)
{
	uint32_t hash = rbp_lasting_hash(0, rbp_profile_text(profile, profile->types[type].name));

	return (hash & RBP_FORM_TYPE) ?: RBP_FORM_TYPE;
}

void rbp_parts_infer(struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_parts_clear) struct rbp_parts parts = { 0 };
	RBP_CLEANUP(rbp_intervals_free) rbp_intervals times = { 0 };

	read_selections(profile, &parts);
	if (!parts.list.count) {
		uint64_t recording = stand_in_recording(profile);
		uint64_t selection = selection_of(profile, rbp_fingerprint_of_statistics(profile));
		bool folded = profile->type_count == 1 && !profile->start_ns && profile->label_sets.entries.count <= 1;

		rbp_coverage_read(profile, &times);
		RBP_VEC_EACH(time, &times)
			RBP_VEC_PUSH(&parts.list, { .recording = recording,
						    .selection = selection,
						    .time = bounded(time->start_ns, time->end_ns - time->start_ns),
						    .form = folded ? rbp_form_of_type(profile, 0) : 0 });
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
			part->selection = RBP_MAX(rbp_lasting_hash(how, before), RBP_WHOLE + 1);
		if (range.end_ns)
			part->time = rbp_interval_common(part->time, range);
		if (part->time.start_ns < part->time.end_ns)
			parts.list.items[kept++] = *part;
	}
	parts.list.count = kept;
	write_list(&parts, profile);
}

/* The labels that say which process a sample is of. */
struct origin {
	int64_t pid;
	uint32_t instance, host, container, reserved;
};

struct stated {
	int64_t pid;
	const char *instance;
};

/* Instances that are not in hex are a merge's stand-ins. A host runs one process under a PID at a time. */
static uint64_t process_of(const struct rbp_profile *profile, const struct origin *origin,
			   const struct rbp_table *stated)
{
	const struct stated *known = rbp_table_find(stated, &origin->pid);
	const char *instance =
		origin->instance || !known ? rbp_profile_text(profile, origin->instance) : known->instance;

	if (origin->pid && *instance && !instance[strspn(instance, "0123456789abcdef")])
		return rbp_lasting_hash(origin->pid, instance);
	if (!origin->pid || !origin->host || !rbp_profile_find_comment(profile, "rbperf.format"))
		return 0;
	return rbp_lasting_hash(rbp_lasting_hash(origin->pid, rbp_profile_text(profile, origin->host)),
				rbp_profile_text(profile, origin->container));
}

/* A set of the hashes. */
static struct rbp_table processes_of(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table stated = RBP_TABLE(struct stated, pid);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table origins = RBP_SET(struct origin);
	struct rbp_table processes = RBP_SET(uint64_t);
	struct rbp_process_labels keys = rbp_process_labels(profile);
	uint32_t host = rbp_profile_find_string(profile, "host");
	uint32_t container = rbp_profile_find_string(profile, "container_id");

	RBP_VEC_EACH(comment, &profile->comments) {
		struct rbp_process_name name;
		const char *statistic = rbp_process_statistic(rbp_profile_text(profile, *comment), &name);
		const char *instance = statistic && !*name.instance ? rbp_statistic_value(statistic, "instance") : NULL;

		if (instance)
			((struct stated *)rbp_table_get(&stated, &name.pid, NULL))->instance = instance;
	}
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		uint32_t labels = rbp_profile_sample_at(profile, i)->key.labels;

		rbp_table_get(&origins,
			      &(struct origin){ .pid = rbp_profile_label(profile, labels, keys.pid).number,
						.instance = rbp_profile_label(profile, labels, keys.instance).text,
						.host = rbp_profile_label(profile, labels, host).text,
						.container = rbp_profile_label(profile, labels, container).text },
			      NULL);
	}
	RBP_TABLE_EACH(struct origin, origin, &origins)
		rbp_table_get(&processes, &(uint64_t){ process_of(profile, origin, &stated) }, NULL);
	return processes;
}

static bool has_conversion(const struct rbp_parts *parts, size_t first)
{
	while (first < parts->list.count && !parts->list.items[first].form)
		first++;
	return first < parts->list.count;
}

/* Those that are present, or all if that is NULL. Returns whether the profile lists any. */
static bool read_members(const struct rbp_profile *profile, const struct rbp_table *present, struct rbp_parts *parts)
{
	bool listed = false;

	RBP_VEC_EACH(comment, &profile->comments) {
		const char *text = rbp_profile_text(profile, *comment);
		char *at, *end;

		if (!rbp_starts_with(text, MEMBERS))
			continue;
		struct rbp_member member = { .recording = strtoull(text + strlen(MEMBERS), &at, 16) };

		listed = true;
		for (; member.process = strtoull(at, &end, 16), end > at; at = end)
			if (!present || rbp_table_find(present, &member.process))
				RBP_VEC_PUSH(&parts->members, member);
	}
	return listed;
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
	/* Without a list it is of one recording, or of the few that reloads of an agent put into one pull. */
	size_t unlisted = read_members(profile, nameless ? NULL : &present, parts) ? 0 : MAX_UNLISTED;

	for (size_t i = first; i < parts->list.count && unlisted; i++) {
		if (i > first && parts->list.items[i].recording == parts->list.items[i - 1].recording)
			continue;
		unlisted--;
		RBP_TABLE_EACH(uint64_t, process, &present)
			RBP_VEC_PUSH(&parts->members, { parts->list.items[i].recording, *process });
	}
	if (parts->list.count + parts->members.count > 2 * parts->tidied)
		tidy(parts);
}

static int compare_recordings(const void *recording, const void *part)
{
	return compare_numbers(*(const uint64_t *)recording, ((const struct rbp_part *)part)->recording);
}

static void write_members(const struct rbp_member *first, const struct rbp_member *end, struct rbp_profile *profile)
{
	if (!end[-1].process)
		return;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes list = { 0 };
	FILE *out = rbp_bytes_open(&list);

	for (const struct rbp_member *member = first; member < end; member++)
		fprintf(out, " %" PRIx64, member->process);
	fclose(out);
	rbp_profile_comment(profile, MEMBERS "%016" PRIx64 "%s", first->recording, list.data);
}

void rbp_parts_write(struct rbp_parts *parts, struct rbp_profile *profile)
{
	write_list(parts, profile);
	if (!parts->list.count ||
	    (parts->list.items[0].recording == parts->list.items[parts->list.count - 1].recording &&
	     !has_conversion(parts, 0)))
		return;
	for (size_t first = 0, end = 0; first < parts->members.count; first = end) {
		const struct rbp_member *members = parts->members.items;

		while (end < parts->members.count && members[end].recording == members[first].recording)
			end++;
		if (bsearch(&members[first].recording, parts->list.items, parts->list.count, sizeof(struct rbp_part),
			    compare_recordings))
			write_members(members + first, members + end, profile);
	}
}

/* Folded stacks have nothing of another type's, and Datadog's names are not converted again. */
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
	rbp_comments_count(to, RBP_COMMENT_FORGOTTEN, rbp_profile_statistic(from, RBP_COMMENT_FORGOTTEN));
}
