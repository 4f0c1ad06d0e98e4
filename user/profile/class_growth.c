/*
 * A sum of periods must not invent a leak. A class that gains 1,000 objects in one period and loses them in the next
 * has not grown, but an input lists only so many classes, and an older file lists only gains. So each input has a bound
 * on what a class that it does not list can have lost, and the sum assumes that such a class did lose that much. The
 * growth in a sum is therefore a lower bound.
 */
#include "profile/class_growth.h"

#include <string.h>

#include "profile/statistics.h"

#define TOP_CLASSES 20
#define SMALLEST_SLOT_BYTES 40

/* What one process's censuses come to, in one input or in the sum. */
struct censuses {
	struct rbp_process_name name;
	struct rbp_interval times; /* the start of the input that had `first`, and the end of that which had `last` */
	bool has_first, has_last, has_net, has_unlisted_loss;
	int64_t first, last; /* all old objects */
	int64_t net; /* the sum of each input's last less its first */
	int64_t unlisted_loss;
	int64_t listed; /* the sum over the classes that are listed */
};

/*
 * Every class is charged each input's unlisted loss when the sums are written. So an input that lists the class adds
 * that loss here, besides the class's own growth, and the two cancel.
 */
struct class_sum {
	struct class_key {
		uint32_t process, name;
	} key;
	int64_t objects, bytes;
};

bool rbp_class_growth_of(const struct rbp_stat *stat, struct rbp_class_growth *growth)
{
	if (stat->row->type != RBP_DATA_CLASS_GROWTH || stat->malformed)
		return false;
	*growth = (struct rbp_class_growth){ .class_name = stat->text,
					     .objects = stat->growth->objects,
					     .bytes = stat->growth->bytes };
	return stat->id == RBP_STAT_PROCESS_HEAP_CHANGE || growth->objects > 0;
}

static int compare_classes(const void *left, const void *right)
{
	const struct rbp_class_growth *a = left, *b = right;

	return a->objects != b->objects ? (a->objects < b->objects ? 1 : -1) : strcmp(a->class_name, b->class_name);
}

void rbp_class_growth_write(struct rbp_profile *profile, const struct rbp_process_name *process,
			    struct rbp_class_growth *classes, size_t count, int64_t unlisted_loss)
{
	if (count)
		qsort(classes, count, sizeof(*classes), compare_classes);
	for (size_t rank = 0; rank < count; rank++) {
		struct rbp_growth_amount amount = { .objects = classes[rank].objects, .bytes = classes[rank].bytes };
		bool is_top = rank < TOP_CLASSES && amount.objects > 0;
		struct rbp_stat stat = { .id = is_top ? RBP_STAT_PROCESS_HEAP_GROWTH : RBP_STAT_PROCESS_HEAP_CHANGE,
					 .process = *process,
					 .number = rank,
					 .text = classes[rank].class_name,
					 .growth = &amount };

		rbp_stat_append(profile, &stat);
	}
	rbp_stat_put_named(profile, process, RBP_STAT_PROCESS_HEAP_UNLISTED_LOSS, unlisted_loss);
}

/* Like rbp_value_add(), these stay at either end of the range. */
static int64_t negated(int64_t number)
{
	return number == INT64_MIN ? INT64_MAX : number == INT64_MAX ? INT64_MIN : -number;
}

static int64_t difference(int64_t a, int64_t b)
{
	rbp_value_add(&a, negated(b));
	return a;
}

static int64_t slot_bytes(int64_t objects)
{
	return objects > INT64_MAX / SMALLEST_SLOT_BYTES ? INT64_MAX : objects * SMALLEST_SLOT_BYTES;
}

bool rbp_class_growth_fits(const struct rbp_profile *profile)
{
	struct rbp_class_growth growth;
	int64_t objects = 0, bytes = 0;

	RBP_STATS_EACH(stat, profile) {
		if (!rbp_class_growth_of(stat, &growth))
			continue;
		rbp_value_add(&objects, RBP_MAX(growth.objects, negated(growth.objects)));
		rbp_value_add(&bytes, RBP_MAX(growth.bytes, negated(growth.bytes)));
	}
	return objects < INT64_MAX && bytes < INT64_MAX;
}

struct rbp_growth_sums rbp_growth_sums_new(void)
{
	return (struct rbp_growth_sums){ .processes = RBP_TABLE(struct censuses, name),
					 .classes = RBP_TABLE(struct class_sum, key) };
}

void rbp_growth_sums_clear(struct rbp_growth_sums *sums)
{
	rbp_table_clear(&sums->processes);
	rbp_table_clear(&sums->classes);
	rbp_pool_clear(&sums->names);
}

static void read_statistic(struct censuses *censuses, const struct rbp_stat *stat)
{
	struct rbp_class_growth growth;

	switch (stat->id) {
	case RBP_STAT_PROCESS_HEAP_CENSUS_TIMES:
		censuses->times = *stat->interval;
		break;
	case RBP_STAT_PROCESS_HEAP_FIRST_OLD_OBJECTS:
		censuses->first = rbp_stat_capped(stat);
		censuses->has_first = true;
		break;
	case RBP_STAT_PROCESS_HEAP_LAST_OLD_OBJECTS:
		censuses->last = rbp_stat_capped(stat);
		censuses->has_last = true;
		break;
	case RBP_STAT_PROCESS_HEAP_NET_OLD_OBJECTS:
		censuses->net = stat->signed_number;
		censuses->has_net = true;
		break;
	case RBP_STAT_PROCESS_HEAP_UNLISTED_LOSS:
		censuses->unlisted_loss = rbp_stat_capped(stat);
		censuses->has_unlisted_loss = true;
		break;
	default:
		if (rbp_class_growth_of(stat, &growth))
			rbp_value_add(&censuses->listed, growth.objects);
	}
}

/* A file that lists only gains still says, by its totals, how much was lost in all. */
static void fill_in(struct censuses *censuses)
{
	if (!censuses->has_first || !censuses->has_last)
		return;
	if (!censuses->has_net)
		censuses->net = difference(censuses->last, censuses->first);
	if (!censuses->has_unlisted_loss)
		censuses->unlisted_loss = RBP_MAX(difference(censuses->listed, censuses->net), 0);
}

/* Of two censuses at one time, these two take the one that shows less growth. */
static bool has_earlier_first(const struct censuses *input, const struct censuses *sum)
{
	if (!input->has_first || !sum->has_first)
		return input->has_first;
	return input->times.start_ns != sum->times.start_ns ? input->times.start_ns < sum->times.start_ns
							    : input->first > sum->first;
}

static bool has_later_last(const struct censuses *input, const struct censuses *sum)
{
	if (!input->has_last || !sum->has_last)
		return input->has_last;
	return input->times.end_ns != sum->times.end_ns ? input->times.end_ns > sum->times.end_ns
							: input->last < sum->last;
}

static void add_censuses(struct censuses *sum, const struct censuses *input)
{
	if (has_earlier_first(input, sum)) {
		sum->has_first = true;
		sum->first = input->first;
		sum->times.start_ns = input->times.start_ns;
	}
	if (has_later_last(input, sum)) {
		sum->has_last = true;
		sum->last = input->last;
		sum->times.end_ns = input->times.end_ns;
	}
	rbp_value_add(&sum->net, input->net);
	rbp_value_add(&sum->unlisted_loss, input->unlisted_loss);
}

/* `listed` has the classes that this input has listed so far: it may name one twice. */
static void add_class(struct rbp_growth_sums *sums, struct rbp_table *listed, const struct censuses *input,
		      const struct rbp_class_growth *growth)
{
	struct class_key key = {
		.process = rbp_table_index(&sums->processes, rbp_table_get(&sums->processes, &input->name, NULL)),
		.name = rbp_pool_add(&sums->names, growth->class_name, strlen(growth->class_name)),
	};
	struct class_sum *sum = rbp_table_get(&sums->classes, &key, NULL);
	bool first;

	rbp_table_get(listed, &key, &first);
	rbp_value_add(&sum->objects, growth->objects);
	rbp_value_add(&sum->bytes, growth->bytes);
	rbp_value_add(&sum->objects, first ? input->unlisted_loss : 0);
	rbp_value_add(&sum->bytes, first ? slot_bytes(input->unlisted_loss) : 0);
}

void rbp_growth_sums_add(struct rbp_growth_sums *sums, const struct rbp_stats *input, struct rbp_interval time)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table processes = RBP_TABLE(struct censuses, name);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table listed = RBP_SET(struct class_key);
	struct rbp_class_growth growth;

	RBP_VEC_EACH(stat, &input->list) {
		if (stat->row->topic != RBP_TOPIC_GROWTH)
			continue;
		bool added;
		struct censuses *process = rbp_table_get(&processes, &stat->process, &added);

		if (added)
			process->times = time;
		if (!stat->malformed)
			read_statistic(process, stat);
	}
	RBP_TABLE_EACH(struct censuses, process, &processes) {
		fill_in(process);
		add_censuses(rbp_table_get(&sums->processes, &process->name, NULL), process);
	}
	RBP_VEC_EACH(stat, &input->list)
		if (rbp_class_growth_of(stat, &growth))
			add_class(sums, &listed, rbp_table_get(&processes, &stat->process, NULL), &growth);
}

static void write_totals(const struct censuses *sum, struct rbp_profile *profile)
{
	if (sum->has_first)
		rbp_stat_put_named(profile, &sum->name, RBP_STAT_PROCESS_HEAP_FIRST_OLD_OBJECTS, sum->first);
	if (sum->has_last)
		rbp_stat_put_named(profile, &sum->name, RBP_STAT_PROCESS_HEAP_LAST_OLD_OBJECTS, sum->last);
	rbp_stat_append(profile, &(struct rbp_stat){ .id = RBP_STAT_PROCESS_HEAP_CENSUS_TIMES,
						     .process = sum->name,
						     .interval = &sum->times });
	if (!sum->has_first || !sum->has_last)
		return;
	/* What was lost between one input's last census and the next one's first, of whichever class. */
	int64_t unseen = difference(sum->net, difference(sum->last, sum->first));

	rbp_stat_put_named(profile, &sum->name, RBP_STAT_PROCESS_HEAP_NET_OLD_OBJECTS, sum->net);
	if (unseen > 0)
		rbp_stat_put_named(profile, &sum->name, RBP_STAT_PROCESS_HEAP_UNSEEN_LOSS, unseen);
}

bool rbp_growth_sums_write(const struct rbp_growth_sums *sums, struct rbp_profile *profile)
{
	typedef RBP_VEC(struct rbp_class_growth) class_list;
	RBP_CLEANUP(rbp_free) class_list *lists = rbp_alloc(sums->processes.count, sizeof(*lists));

	RBP_TABLE_EACH(struct class_sum, sum, &sums->classes) {
		const struct censuses *process = rbp_table_at(&sums->processes, sum->key.process);

		if (sum->objects || sum->bytes)
			RBP_VEC_PUSH(&lists[sum->key.process],
				     { .class_name = rbp_pool_at(&sums->names, sum->key.name)->bytes,
				       .objects = difference(sum->objects, process->unlisted_loss),
				       .bytes = difference(sum->bytes, slot_bytes(process->unlisted_loss)) });
	}
	for (uint32_t i = 0; i < sums->processes.count; i++) {
		const struct censuses *process = rbp_table_at(&sums->processes, i);

		write_totals(process, profile);
		rbp_class_growth_write(profile, &process->name, lists[i].items, lists[i].count, process->unlisted_loss);
		RBP_VEC_FREE(&lists[i]);
	}
	return rbp_class_growth_fits(profile);
}
