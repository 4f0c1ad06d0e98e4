#include "profile/gains.h"

#include <inttypes.h>
#include <string.h>

#define TOP_CLASSES 20
#define SMALLEST_SLOT_BYTES 40

/* What one process's censuses in some inputs come to. */
struct censuses {
	struct rbp_process_name name;
	struct rbp_interval times; /* of the inputs that had `first` and `last` */
	bool has_first, has_last, has_net, has_unlisted_loss;
	int64_t first, last; /* all old objects */
	int64_t net; /* the sum of each input's last less its first */
	int64_t unlisted_loss, listed;
};

/*
 * A class that an input does not list is taken to have lost the most that it can. So the sum for each class is of what
 * it is known to have gained over that.
 */
struct class_sum {
	struct class_key {
		uint32_t process, name;
	} key;
	int64_t objects, bytes;
};

static const char *take_number(const char *text, int64_t *number)
{
	char *end;

	*number = strtoll(text, &end, 10);
	return end > text && *end == ' ' ? end + 1 : NULL;
}

bool rbp_gain_parse(const char *statistic, struct rbp_gain *gain)
{
	bool top = rbp_starts_with(statistic, "heap_growth.");
	const char *at = top || rbp_starts_with(statistic, "heap_change.") ? strchr(statistic, '=') : NULL;

	at = at ? take_number(at + 1, &gain->objects) : NULL;
	gain->class_name = at ? take_number(at, &gain->bytes) : NULL;
	return gain->class_name && *gain->class_name && (!top || gain->objects > 0);
}

static int compare_gains(const void *left, const void *right)
{
	const struct rbp_gain *a = left, *b = right;

	return a->objects != b->objects ? (a->objects < b->objects ? 1 : -1) : strcmp(a->class_name, b->class_name);
}

void rbp_gains_write(struct rbp_profile *profile, const struct rbp_process_name *process, struct rbp_gain *gains,
		     size_t count, int64_t unlisted_loss)
{
	struct rbp_process_prefix prefix = rbp_process_prefix(process);

	if (count)
		qsort(gains, count, sizeof(*gains), compare_gains);
	for (size_t i = 0; i < count; i++)
		rbp_profile_comment(profile, "%sheap_%s.%zu=%" PRId64 " %" PRId64 " %s", prefix.text,
				    i < TOP_CLASSES && gains[i].objects > 0 ? "growth" : "change", i, gains[i].objects,
				    gains[i].bytes, gains[i].class_name);
	rbp_profile_comment(profile, "%sheap_unlisted_loss=%" PRId64, prefix.text, unlisted_loss);
}

static int64_t negated(int64_t number)
{
	return number == INT64_MIN ? INT64_MAX : number == INT64_MAX ? INT64_MIN : -number;
}

bool rbp_gains_fit(const struct rbp_profile *profile)
{
	int64_t objects = 0, bytes = 0;

	RBP_VEC_EACH(comment, &profile->comments) {
		struct rbp_process_name name;
		struct rbp_gain gain;
		const char *statistic = rbp_process_statistic(rbp_profile_text(profile, *comment), &name);

		if (!statistic || !rbp_gain_parse(statistic, &gain))
			continue;
		rbp_value_add(&objects, RBP_MAX(gain.objects, negated(gain.objects)));
		rbp_value_add(&bytes, RBP_MAX(gain.bytes, negated(gain.bytes)));
	}
	return objects < INT64_MAX && bytes < INT64_MAX;
}

struct rbp_gains rbp_gains_new(void)
{
	return (struct rbp_gains){ .processes = RBP_TABLE(struct censuses, name),
				   .classes = RBP_TABLE(struct class_sum, key) };
}

void rbp_gains_clear(struct rbp_gains *gains)
{
	rbp_table_clear(&gains->processes);
	rbp_table_clear(&gains->classes);
	rbp_pool_clear(&gains->names);
}

bool rbp_gains_take(const char *statistic)
{
	static const char *const starts[] = { "heap_growth.",
					      "heap_change.",
					      "heap_unlisted_loss=",
					      "heap_unseen_loss=",
					      "heap_first_old_objects=",
					      "heap_last_old_objects=",
					      "heap_net_old_objects=",
					      "heap_census_times=" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (rbp_starts_with(statistic, starts[i]))
			return true;
	return false;
}

static bool read_number(const char *statistic, const char *key, int64_t *number)
{
	const char *value = rbp_statistic_value(statistic, key);

	if (value)
		*number = strtoll(value, NULL, 10);
	return value;
}

static void read_statistic(struct censuses *censuses, const char *statistic)
{
	const char *times = rbp_statistic_value(statistic, "heap_census_times");
	struct rbp_gain gain;

	if (rbp_gain_parse(statistic, &gain))
		rbp_value_add(&censuses->listed, gain.objects);
	if (times && (times = take_number(times, &censuses->times.start_ns)))
		censuses->times.end_ns = strtoll(times, NULL, 10);
	censuses->has_first |= read_number(statistic, "heap_first_old_objects", &censuses->first);
	censuses->has_last |= read_number(statistic, "heap_last_old_objects", &censuses->last);
	censuses->has_net |= read_number(statistic, "heap_net_old_objects", &censuses->net);
	censuses->has_unlisted_loss |= read_number(statistic, "heap_unlisted_loss", &censuses->unlisted_loss);
}

static int64_t difference(int64_t a, int64_t b)
{
	rbp_value_add(&a, negated(b));
	return a;
}

/* A file that lists only gains still says, by its totals, how much was lost in all. */
static void complete(struct censuses *censuses)
{
	if (!censuses->has_net && censuses->has_first && censuses->has_last)
		censuses->net = difference(censuses->last, censuses->first);
	censuses->has_net = censuses->has_first && censuses->has_last;
	if (!censuses->has_unlisted_loss && censuses->has_net)
		censuses->unlisted_loss = difference(censuses->listed, censuses->net);
	censuses->unlisted_loss = RBP_MAX(censuses->unlisted_loss, 0);
}

static void add_censuses(struct censuses *sum, const struct censuses *part)
{
	if (part->has_first && (!sum->has_first || part->times.start_ns < sum->times.start_ns ||
				(part->times.start_ns == sum->times.start_ns && part->first > sum->first))) {
		sum->first = part->first;
		sum->times.start_ns = part->times.start_ns;
	}
	if (part->has_last && (!sum->has_last || part->times.end_ns > sum->times.end_ns ||
			       (part->times.end_ns == sum->times.end_ns && part->last < sum->last))) {
		sum->last = part->last;
		sum->times.end_ns = part->times.end_ns;
	}
	sum->has_first |= part->has_first;
	sum->has_last |= part->has_last;
	rbp_value_add(&sum->net, part->net);
	rbp_value_add(&sum->unlisted_loss, part->unlisted_loss);
}

static int64_t slot_bytes(int64_t objects)
{
	return objects > INT64_MAX / SMALLEST_SLOT_BYTES ? INT64_MAX : objects * SMALLEST_SLOT_BYTES;
}

static void add_gain(struct rbp_gains *gains, struct rbp_table *listed, const struct censuses *part,
		     const struct rbp_gain *gain)
{
	struct class_key key = { rbp_table_index(&gains->processes,
						 rbp_table_get(&gains->processes, &part->name, NULL)),
				 rbp_pool_add(&gains->names, gain->class_name, strlen(gain->class_name)) };
	struct class_sum *sum = rbp_table_get(&gains->classes, &key, NULL);
	bool first;

	rbp_table_get(listed, &key, &first);
	rbp_value_add(&sum->objects, gain->objects);
	rbp_value_add(&sum->bytes, gain->bytes);
	rbp_value_add(&sum->objects, first ? part->unlisted_loss : 0);
	rbp_value_add(&sum->bytes, first ? slot_bytes(part->unlisted_loss) : 0);
}

void rbp_gains_add(struct rbp_gains *gains, const struct rbp_roster *roster, const struct rbp_profile *input)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table parts = RBP_TABLE(struct censuses, name);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table listed = RBP_TABLE(struct class_sum, key);
	struct rbp_interval whole = rbp_profile_interval(input);
	struct rbp_process_name name;
	struct rbp_gain gain;

	RBP_VEC_EACH(comment, &input->comments) {
		const char *statistic = rbp_process_statistic(rbp_profile_text(input, *comment), &name);
		bool added;

		if (!statistic || !rbp_gains_take(statistic))
			continue;
		name = rbp_roster_resolve(roster, name);
		struct censuses *part = rbp_table_get(&parts, &name, &added);

		if (added)
			part->times = whole;
		read_statistic(part, statistic);
	}
	RBP_TABLE_EACH(struct censuses, part, &parts) {
		complete(part);
		add_censuses(rbp_table_get(&gains->processes, &part->name, NULL), part);
	}
	RBP_VEC_EACH(comment, &input->comments) {
		const char *statistic = rbp_process_statistic(rbp_profile_text(input, *comment), &name);

		if (!statistic || !rbp_gain_parse(statistic, &gain))
			continue;
		name = rbp_roster_resolve(roster, name);
		add_gain(gains, &listed, rbp_table_get(&parts, &name, NULL), &gain);
	}
}

static void write_totals(const struct censuses *sum, struct rbp_profile *profile)
{
	struct rbp_process_prefix prefix = rbp_process_prefix(&sum->name);

	if (sum->has_first)
		rbp_profile_comment(profile, "%sheap_first_old_objects=%" PRId64, prefix.text, sum->first);
	if (sum->has_last)
		rbp_profile_comment(profile, "%sheap_last_old_objects=%" PRId64, prefix.text, sum->last);
	rbp_profile_comment(profile, "%sheap_census_times=%" PRId64 " %" PRId64, prefix.text, sum->times.start_ns,
			    sum->times.end_ns);
	if (!sum->has_first || !sum->has_last)
		return;
	/* What went between one input's last census and the next one's first, of whichever class. */
	int64_t unseen = difference(sum->net, difference(sum->last, sum->first));

	rbp_profile_comment(profile, "%sheap_net_old_objects=%" PRId64, prefix.text, sum->net);
	if (unseen > 0)
		rbp_profile_comment(profile, "%sheap_unseen_loss=%" PRId64, prefix.text, unseen);
}

bool rbp_gains_finish(const struct rbp_gains *gains, struct rbp_profile *sum)
{
	typedef RBP_VEC(struct rbp_gain) gain_list;
	RBP_CLEANUP(rbp_free) gain_list *lists = rbp_alloc(gains->processes.count, sizeof(*lists));

	RBP_TABLE_EACH(struct class_sum, class_sum, &gains->classes) {
		const struct censuses *process = rbp_table_at(&gains->processes, class_sum->key.process);

		if (class_sum->objects || class_sum->bytes)
			RBP_VEC_PUSH(&lists[class_sum->key.process],
				     { rbp_pool_at(&gains->names, class_sum->key.name)->bytes,
				       difference(class_sum->objects, process->unlisted_loss),
				       difference(class_sum->bytes, slot_bytes(process->unlisted_loss)) });
	}
	for (uint32_t i = 0; i < gains->processes.count; i++) {
		const struct censuses *process = rbp_table_at(&gains->processes, i);

		write_totals(process, sum);
		rbp_gains_write(sum, &process->name, lists[i].items, lists[i].count, process->unlisted_loss);
		RBP_VEC_FREE(&lists[i]);
	}
	return rbp_gains_fit(sum);
}
