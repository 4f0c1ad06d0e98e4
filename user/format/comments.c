#include "format/comments.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "format/input_limits.h"

#define PROCESS_PREFIX "#process."
#define DIGITS "0123456789"
#define MAX_PID_DIGITS 19

static const char *const method_names[RBP_METHODS] = {
	[RBP_METHOD_NONE] = "none",
	[RBP_METHOD_LOWER_BOUND] = "lower-bound",
	[RBP_METHOD_COUNTED] = "counted",
	[RBP_METHOD_TICKS] = "ticks",
	[RBP_METHOD_SCHEDULER_AND_UPROBE] = "scheduler+uprobe",
	[RBP_METHOD_SCHEDULER] = "scheduler",
	[RBP_METHOD_UPROBE] = "uprobe",
	[RBP_METHOD_USDT] = "usdt",
	[RBP_METHOD_COUNTER] = "counter",
};

/* A statistic that is being read, with room for its items. */
struct reading {
	struct rbp_stat stat;
	const char *key_suffix; /* what follows the row's key and a dot: the 3 of `heap_growth.3` */
	const char *at; /* the rest of the value */
	RBP_VEC(struct rbp_interval) intervals;
	RBP_VEC(uint64_t) processes;
	RBP_VEC(struct rbp_bucket) buckets;
	union {
		struct rbp_interval interval;
		struct rbp_part part;
		struct rbp_growth_amount growth;
		int64_t start_ns;
		struct rbp_agent_time agent;
	} item;
};

/* Each of these skips blanks, takes one number, and returns whether there was one. */
static bool take_signed(struct reading *reading, int64_t *number)
{
	const char *start = reading->at;

	*number = strtoll(start, (char **)&reading->at, 10);
	return reading->at > start;
}

static bool take_hex(struct reading *reading, uint64_t *number)
{
	const char *start = reading->at;

	*number = strtoull(start, (char **)&reading->at, 16);
	return reading->at > start;
}

static bool take_character(struct reading *reading, char wanted)
{
	bool found = *reading->at == wanted;

	reading->at += found;
	return found;
}

/* "START END" */
static bool take_bounds(struct reading *reading, struct rbp_interval *interval)
{
	return take_signed(reading, &interval->start_ns) && take_signed(reading, &interval->end_ns);
}

/* "START+LENGTH" */
static bool take_interval(struct reading *reading, struct rbp_interval *interval)
{
	int64_t start_ns, length_ns;

	if (!take_signed(reading, &start_ns) || !take_character(reading, '+') || !take_signed(reading, &length_ns))
		return false;
	*interval = rbp_interval_of(start_ns, length_ns);
	return true;
}

static void write_interval(struct rbp_interval interval, FILE *out)
{
	fprintf(out, "%" PRId64 "+%" PRId64, interval.start_ns, interval.end_ns - interval.start_ns);
}

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, DIGITS)];
}

static bool read_number(struct reading *reading)
{
	reading->stat.number = strtoull(reading->at, NULL, 10);
	return is_number(reading->at);
}

static void write_number(const struct rbp_stat *stat, FILE *out)
{
	fprintf(out, "=%" PRIu64, stat->number);
}

static bool read_signed(struct reading *reading)
{
	return take_signed(reading, &reading->stat.signed_number) && !*reading->at;
}

static void write_signed(const struct rbp_stat *stat, FILE *out)
{
	fprintf(out, "=%" PRId64, stat->signed_number);
}

static bool read_text(struct reading *reading)
{
	reading->stat.text = reading->at;
	return true;
}

static void write_text(const struct rbp_stat *stat, FILE *out)
{
	fprintf(out, "=%s", stat->text);
}

static bool read_id(struct reading *reading)
{
	return take_hex(reading, &reading->stat.number) && !*reading->at;
}

static void write_id(const struct rbp_stat *stat, FILE *out)
{
	fprintf(out, "=%016" PRIx64, stat->number);
}

static bool read_method(struct reading *reading)
{
	for (enum rbp_measuring_method method = RBP_METHOD_NONE; method < RBP_METHODS; method++)
		if (strcmp(reading->at, method_names[method]) == 0)
			reading->stat.number = method;
	return reading->stat.number != RBP_METHOD_UNKNOWN || read_text(reading);
}

static void write_method(const struct rbp_stat *stat, FILE *out)
{
	fprintf(out, "=%s", method_names[stat->number] ?: stat->text);
}

static bool read_filter(struct reading *reading)
{
	reading->stat.number = strstr(reading->at, "--from ") || strstr(reading->at, "--to ");
	return read_text(reading);
}

/* "BOUND:COUNT BOUND:COUNT ..." */
static bool read_histogram(struct reading *reading)
{
	do {
		struct rbp_bucket bucket = { 0 };
		size_t length = strcspn(reading->at, ": ");

		if (length >= sizeof(bucket.bound) || reading->buckets.count == RBP_MAX_BUCKETS)
			return false;
		memcpy(bucket.bound, reading->at, length);
		reading->at += length;
		if (!take_character(reading, ':') || !strspn(reading->at, DIGITS))
			return false;
		bucket.count = strtoull(reading->at, (char **)&reading->at, 10);
		RBP_VEC_PUSH(&reading->buckets, bucket);
	} while (take_character(reading, ' '));
	reading->stat.buckets = reading->buckets.items;
	reading->stat.count = reading->buckets.count;
	return !*reading->at;
}

static void write_histogram(const struct rbp_stat *stat, FILE *out)
{
	for (size_t i = 0; i < stat->count; i++)
		fprintf(out, "%c%s:%" PRIu64, i ? ' ' : '=', stat->buckets[i].bound, stat->buckets[i].count);
}

static bool read_bounds(struct reading *reading)
{
	reading->stat.interval = &reading->item.interval;
	return take_bounds(reading, &reading->item.interval);
}

static void write_bounds(const struct rbp_stat *stat, FILE *out)
{
	fprintf(out, "=%" PRId64 " %" PRId64, stat->interval->start_ns, stat->interval->end_ns);
}

/* "START+LENGTH START+LENGTH ..." */
static bool read_intervals(struct reading *reading)
{
	for (struct rbp_interval interval; take_interval(reading, &interval);)
		RBP_VEC_PUSH(&reading->intervals, interval);
	reading->stat.intervals = reading->intervals.items;
	reading->stat.count = reading->intervals.count;
	return reading->stat.count;
}

static void write_intervals(const struct rbp_stat *stat, FILE *out)
{
	for (size_t i = 0; i < stat->count; i++) {
		putc(i ? ' ' : '=', out);
		write_interval(stat->intervals[i], out);
	}
}

/* "RECORDING SELECTION START+LENGTH OFFSET", then " FORM" and the words of the label digest unless they are 0. */
static bool read_part(struct reading *reading)
{
	struct rbp_part *part = &reading->item.part;
	uint64_t form;

	*part = (struct rbp_part){ 0 };
	if (!take_hex(reading, &part->recording) || !take_hex(reading, &part->selection) ||
	    !take_interval(reading, &part->time) || !take_signed(reading, &part->offset_ns))
		return false;
	take_hex(reading, &form);
	part->form = (uint32_t)form;
	for (int i = 0; i < RBP_DIGEST_LABELS; i++)
		take_hex(reading, &part->labels.bits[i]);
	reading->stat.part = part;
	return true;
}

static void write_part(const struct rbp_stat *stat, FILE *out)
{
	const struct rbp_part *part = stat->part;

	fprintf(out, "=%016" PRIx64 " %" PRIx64 " ", part->recording, part->selection);
	write_interval(part->time, out);
	fprintf(out, " %" PRId64, part->offset_ns);
	if (part->form)
		fprintf(out, " %" PRIx32, part->form);
	for (int i = 0; i < RBP_DIGEST_LABELS && part->labels.bits[i]; i++)
		fprintf(out, " %" PRIx64, part->labels.bits[i]);
}

/* "RECORDING PROCESS PROCESS ..." */
static bool read_part_processes(struct reading *reading)
{
	take_hex(reading, &reading->stat.number);
	for (uint64_t process; take_hex(reading, &process);)
		RBP_VEC_PUSH(&reading->processes, process);
	reading->stat.processes = reading->processes.items;
	reading->stat.count = reading->processes.count;
	return true;
}

static void write_part_processes(const struct rbp_stat *stat, FILE *out)
{
	write_id(stat, out);
	for (size_t i = 0; i < stat->count; i++)
		fprintf(out, " %" PRIx64, stat->processes[i]);
}

/* "KEY.RANK=OBJECTS BYTES CLASS" */
static bool read_class_growth(struct reading *reading)
{
	struct rbp_growth_amount *growth = &reading->item.growth;

	reading->stat.number = strtoull(reading->key_suffix, NULL, 10);
	reading->stat.growth = growth;
	return take_signed(reading, &growth->objects) && take_character(reading, ' ') &&
	       take_signed(reading, &growth->bytes) && take_character(reading, ' ') && *reading->at &&
	       read_text(reading);
}

static void write_class_growth(const struct rbp_stat *stat, FILE *out)
{
	fprintf(out, ".%" PRIu64 "=%" PRId64 " %" PRId64 " %s", stat->number, stat->growth->objects,
		stat->growth->bytes, stat->text);
}

/* "START END SCOPE" */
static bool read_counted_in(struct reading *reading)
{
	if (!read_bounds(reading))
		return false;
	take_hex(reading, &reading->stat.number);
	return true;
}

static void write_counted_in(const struct rbp_stat *stat, FILE *out)
{
	write_bounds(stat, out);
	fprintf(out, " %016" PRIx64, stat->number);
}

static bool read_scope_in_key(struct reading *reading)
{
	char *end;

	reading->stat.number = strtoull(reading->key_suffix, &end, 16);
	return end > reading->key_suffix && !*end;
}

/* "KEY.SCOPE=START" */
static bool read_scope_start(struct reading *reading)
{
	reading->stat.start_ns = &reading->item.start_ns;
	return read_scope_in_key(reading) && take_signed(reading, &reading->item.start_ns);
}

static void write_scope_start(const struct rbp_stat *stat, FILE *out)
{
	fprintf(out, ".%016" PRIx64 "=%" PRId64, stat->number, *stat->start_ns);
}

/* "KEY.SCOPE=START END COVERED" */
static bool read_agent_time(struct reading *reading)
{
	struct rbp_agent_time *agent = &reading->item.agent;

	reading->stat.agent = agent;
	return read_scope_in_key(reading) && take_bounds(reading, &agent->time) &&
	       take_signed(reading, &agent->covered_ns);
}

static void write_agent_time(const struct rbp_stat *stat, FILE *out)
{
	fprintf(out, ".%016" PRIx64 "=%" PRId64 " %" PRId64 " %" PRId64, stat->number, stat->agent->time.start_ns,
		stat->agent->time.end_ns, stat->agent->covered_ns);
}

static const struct {
	bool (*read)(struct reading *reading); /* false if the value is malformed */
	void (*write)(const struct rbp_stat *stat, FILE *out); /* all that follows the row's key */
	bool has_key_suffix;
} syntaxes[RBP_DATA_TYPES] = {
	[RBP_DATA_NUMBER] = { .read = read_number, .write = write_number },
	[RBP_DATA_SIGNED] = { .read = read_signed, .write = write_signed },
	[RBP_DATA_TEXT] = { .read = read_text, .write = write_text },
	[RBP_DATA_ID] = { .read = read_id, .write = write_id },
	[RBP_DATA_METHOD] = { .read = read_method, .write = write_method },
	[RBP_DATA_FILTER] = { .read = read_filter, .write = write_text },
	[RBP_DATA_HISTOGRAM] = { .read = read_histogram, .write = write_histogram },
	[RBP_DATA_INTERVAL] = { .read = read_bounds, .write = write_bounds },
	[RBP_DATA_INTERVALS] = { .read = read_intervals, .write = write_intervals },
	[RBP_DATA_PART] = { .read = read_part, .write = write_part },
	[RBP_DATA_PART_PROCESSES] = { .read = read_part_processes, .write = write_part_processes },
	[RBP_DATA_CLASS_GROWTH] = { .read = read_class_growth, .write = write_class_growth, .has_key_suffix = true },
	[RBP_DATA_COUNTED_IN] = { .read = read_counted_in, .write = write_counted_in },
	[RBP_DATA_SCOPE_START] = { .read = read_scope_start, .write = write_scope_start, .has_key_suffix = true },
	[RBP_DATA_AGENT_TIME] = { .read = read_agent_time, .write = write_agent_time, .has_key_suffix = true },
};

/* What follows "#process.PID." or "#process.PID-INSTANCE.", or else "#". NULL for a comment without the '#'. */
static const char *skip_prefix(const char *comment, struct rbp_process_name *process)
{
	const char *after_hash = *comment == '#' ? comment + 1 : NULL;

	*process = (struct rbp_process_name){ 0 };
	if (!rbp_starts_with(comment, PROCESS_PREFIX))
		return after_hash;
	const char *at = comment + strlen(PROCESS_PREFIX);
	size_t digits = strspn(at, DIGITS);

	if (!digits || digits > MAX_PID_DIGITS)
		return after_hash;
	struct rbp_process_name name = { .pid = strtoll(at, NULL, 10) };

	at += digits;
	if (*at == '-')
		at += 1 + rbp_process_set_instance(&name, at + 1);
	if (*at != '.' || !name.pid)
		return after_hash;
	*process = name;
	return at + 1;
}

static void write_prefix(const struct rbp_process_name *process, FILE *out)
{
	if (process->pid)
		fprintf(out, PROCESS_PREFIX "%" PRId64 "%s%s.", process->pid, *process->instance ? "-" : "",
			process->instance);
	else
		putc('#', out);
}

static enum rbp_stat_id id_of(const char *key, bool of_process)
{
	for (enum rbp_stat_id id = RBP_STAT_UNKNOWN + 1; id < RBP_STAT_IDS; id++) {
		const struct rbp_stat_row *row = &rbp_stat_rows[id];

		if (row->of_process == of_process && *row->key == *key && rbp_starts_with(key, row->key) &&
		    key[strlen(row->key)] == (syntaxes[row->type].has_key_suffix ? '.' : 0))
			return id;
	}
	return RBP_STAT_UNKNOWN;
}

/*
 * A key that the schema lacks may be a later release's, so it is merged as its name suggests: like the known key that
 * it ends in, or by these endings. Any other number is a count.
 */
static const struct rbp_stat_row *guess_row(const char *key)
{
	static const struct rbp_stat_row guesses[] = {
		{ .key = "_hz", .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_LARGEST },
		{ .key = "_without_room", .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_LARGEST },
		{ .key = "_histogram", .type = RBP_DATA_HISTOGRAM, .merge = RBP_MERGE_SUM },
		{ .key = "", .type = RBP_DATA_NUMBER, .merge = RBP_MERGE_SUM },
	};
	const struct rbp_stat_row *best = guesses;
	size_t length = strlen(key);

	while (!rbp_ends_with(key, best->key))
		best++;
	for (const struct rbp_stat_row *row = rbp_stat_rows + 1; row < rbp_stat_rows + RBP_STAT_IDS; row++) {
		bool is_plain = !row->topic && (row->type == RBP_DATA_NUMBER || row->type == RBP_DATA_METHOD);
		size_t ending = is_plain ? strlen(row->key) : 0;

		if (ending && ending <= length && strcmp(key + length - ending, row->key) == 0 &&
		    ending > strlen(best->key))
			best = row;
	}
	return best;
}

static bool read_as(struct reading *reading, enum rbp_stat_id id, const char *value)
{
	struct rbp_stat *stat = &reading->stat;

	*stat = (struct rbp_stat){ .id = id,
				   .row = id == RBP_STAT_UNKNOWN ? guess_row(stat->key) : &rbp_stat_rows[id],
				   .key = stat->key,
				   .process = stat->process,
				   .comment = stat->comment };
	reading->at = value;
	if (syntaxes[stat->row->type].has_key_suffix)
		reading->key_suffix = stat->key + strlen(stat->row->key) + 1;
	return syntaxes[stat->row->type].read(reading);
}

static void read_value(struct reading *reading, const char *key, const char *value)
{
	struct rbp_stat *stat = &reading->stat;
	enum rbp_stat_id id = id_of(key, stat->process.pid);

	stat->key = key;
	if (read_as(reading, id, value))
		return;
	/* A key such as `agent.restarts` only starts like the schema's. */
	if (id == RBP_STAT_AGENT && read_as(reading, RBP_STAT_UNKNOWN, value))
		return;
	stat->malformed = true;
	stat->text = value;
	stat->items = NULL;
	stat->count = 0;
}

void rbp_comment_read(struct rbp_stats *stats, const char *comment)
{
	struct reading reading = { .stat = { .comment = comment } };
	const char *rest = skip_prefix(comment, &reading.stat.process), *equals = rest ? strchr(rest, '=') : NULL;
	RBP_CLEANUP(rbp_free) char *key = equals ? rbp_allocated(strndup(rest, equals - rest)) : NULL;

	if (key)
		read_value(&reading, key, equals + 1);
	else
		reading.stat.text = reading.stat.process.pid ? rest : comment;
	rbp_stats_push(stats, &reading.stat);
	RBP_VEC_FREE(&reading.intervals);
	RBP_VEC_FREE(&reading.processes);
	RBP_VEC_FREE(&reading.buckets);
}

char *rbp_comment_of(const struct rbp_stat *stat)
{
	struct rbp_process_name as_read;
	const char *rest = stat->comment ? skip_prefix(stat->comment, &as_read) : NULL;
	struct rbp_bytes text = { 0 };

	if (stat->comment && memcmp(&as_read, &stat->process, sizeof(as_read)) == 0)
		return rbp_format("%s", stat->comment);
	if (!stat->comment && !stat->key)
		return rbp_format("%s", stat->text);
	FILE *out = rbp_bytes_open(&text);

	write_prefix(&stat->process, out);
	/* With a comment, a merge has only given the process another name. */
	fputs(rest ?: stat->key, out);
	if (!rest)
		syntaxes[stat->row->type].write(stat, out);
	fclose(out);
	return text.data;
}

bool rbp_comments_read(struct rbp_profile *profile, const uint32_t *strings, size_t count)
{
	size_t bytes = 0;

	/* A file can name one long string many times. */
	for (size_t i = 0; i < count; i++)
		bytes += rbp_pool_at(&profile->strings, strings[i])->size;
	if (count > RBP_INPUT_MAX_COMMENTS || bytes > RBP_INPUT_MAX_BYTES)
		return false;
	RBP_VEC_RESERVE(&profile->stats.list, count);
	for (size_t i = 0; i < count; i++)
		rbp_comment_read(&profile->stats, rbp_profile_text(profile, strings[i]));
	return true;
}

struct rbp_comment_list rbp_comment_list_of(const struct rbp_profile *profile)
{
	struct rbp_comment_list list = { .strings = rbp_alloc(profile->stats.list.count, sizeof(*list.strings)) };

	RBP_VEC_EACH(stat, &profile->stats.list) {
		RBP_CLEANUP(rbp_free) char *comment = rbp_comment_of(stat);
		uint32_t string = rbp_profile_find_string(profile, comment);

		if (string == RBP_NO_STRING)
			string = profile->strings.entries.count +
				 rbp_pool_add(&list.more_strings, comment, strlen(comment));
		list.strings[list.count++] = string;
	}
	return list;
}

void rbp_comment_list_clear(struct rbp_comment_list *list)
{
	free(list->strings);
	rbp_pool_clear(&list->more_strings);
}

struct spelled {
	char *comment;
	struct rbp_stat stat;
};

static int compare_comments(const void *left, const void *right)
{
	return strverscmp(((const struct spelled *)left)->comment, ((const struct spelled *)right)->comment);
}

void rbp_comments_sort(struct rbp_stats *stats)
{
	RBP_CLEANUP(rbp_free) struct spelled *sorted = rbp_alloc(stats->list.count, sizeof(*sorted));

	for (size_t i = 0; i < stats->list.count; i++)
		sorted[i] = (struct spelled){ rbp_comment_of(&stats->list.items[i]), stats->list.items[i] };
	qsort(sorted, stats->list.count, sizeof(*sorted), compare_comments);
	for (size_t i = 0; i < stats->list.count; i++) {
		stats->list.items[i] = sorted[i].stat;
		free(sorted[i].comment);
	}
}
