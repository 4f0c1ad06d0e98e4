/* Merging in any order and any grouping gives the same report. */
#include "merge/merge.h"

#include "format/pprof.h"
#include "support.h"
#include "ui/json/summary.h"

#define ROUNDS 80
#define MAX_INPUTS 7
#define EPOCH_S 1700000000
#define PERIOD_S 10

/* Who wrote a file decides how much it says of its processes. */
enum writer {
	RECORD,
	AGENT,
	OLD_RECORD,
	OLD_AGENT,
	WRITERS
};

/* Everything is drawn from few values, so that PIDs collide and rankings have ties. */
struct maker {
	uint64_t seed;
	struct rbp_profile *profile;
	enum writer writer;
	uint32_t host, period;
	bool has_heap;
};

#define DRAW(maker, ...) \
	((const char *[]){ __VA_ARGS__ })[random_below(&(maker)->seed, ARRAY_SIZE(((const char *[]){ __VA_ARGS__ })))]

static uint32_t draw(struct maker *maker, uint32_t bound)
{
	return random_below(&maker->seed, bound);
}

static uint32_t draw_stack(struct maker *maker)
{
	struct rbp_profile *profile = maker->profile;
	uint32_t stack = 0;

	for (uint32_t depth = 1 + draw(maker, 2); depth; depth--) {
		struct rbp_function function = { rbp_profile_string(profile, DRAW(maker, "Shop#a", "Shop#b", "<main>")),
						 rbp_profile_string(profile, DRAW(maker, "/x/a.rb", "/y/a.rb")), 1 };
		struct rbp_location location = { .function = rbp_profile_function(profile, function),
						 .line = 1 + (int32_t)draw(maker, 2) };

		stack = rbp_profile_push(profile, stack, rbp_profile_location(profile, location));
	}
	return stack;
}

static void add_value(struct maker *maker, uint32_t stack, struct rbp_labels labels, const char *type, int64_t value)
{
	struct rbp_profile *profile = maker->profile;

	rbp_profile_sample(profile, stack,
			   rbp_profile_labels(profile, &labels))[rbp_profile_find_type(profile, type)] += value;
}

static void add_time(struct maker *maker, struct rbp_labels labels)
{
	struct rbp_profile *profile = maker->profile;
	const char *state = DRAW(maker, "running", "gvl_wait", "lock", "gc", "sleep");
	uint32_t stack = draw_stack(maker);

	rbp_labels_number(profile, &labels, "thread_id", 1 + draw(maker, 2));
	rbp_labels_text(profile, &labels, "thread_name", DRAW(maker, "web", "job"));
	rbp_labels_text(profile, &labels, "endpoint", DRAW(maker, "", "A#a", "B#b"));
	rbp_labels_text(profile, &labels, "state", state);
	add_value(maker, stack, labels, "wall", 4 * RBP_SECOND);
	if (strcmp(state, "running") != 0)
		return;
	add_value(maker, stack, labels, "cpu", 4 * RBP_SECOND);
	rbp_labels_text(profile, &labels, "victim_thread_name", DRAW(maker, "web", "job"));
	add_value(maker, stack, labels, DRAW(maker, "gvl_blame", "lock_blame"), 4 * RBP_SECOND);
}

static void add_census(struct maker *maker, int pid)
{
	struct rbp_profile *profile = maker->profile;
	int gain = 2000 * (int)draw(maker, 3), loss = 2000 * (int)draw(maker, 3),
	    first = 10000 + 2000 * (int)draw(maker, 3);

	add_comment(profile, "#process.%d.heap_first_old_objects=%d", pid, first);
	add_comment(profile, "#process.%d.heap_last_old_objects=%d", pid, first + gain - loss);
	if (gain)
		add_comment(profile, "#process.%d.heap_growth.0=%d %d %s", pid, gain, 40 * gain,
			    DRAW(maker, "Event", "String"));
	if (maker->writer >= OLD_RECORD)
		return;
	add_comment(profile, "#process.%d.heap_change.1=%d %d %s", pid, -loss, -40 * loss,
		    DRAW(maker, "Event", "String"));
	add_comment(profile, "#process.%d.heap_unlisted_loss=0", pid);
}

/* Whether this is a leak depends on the statistics that go with it. */
static void add_heap(struct maker *maker, int pid, struct rbp_labels own)
{
	struct rbp_profile *profile = maker->profile;
	uint32_t stack = draw_stack(maker);

	rbp_labels_text(profile, &own, "allocation_class", DRAW(maker, "Event", "String"));
	add_value(maker, stack, own, "alloc_objects", draw(maker, 2) ? 10000 : 1000000);
	for (int age = 1; age <= 10; age++) {
		struct rbp_labels labels = own;

		rbp_labels_number(profile, &labels, "gc_age", age);
		rbp_labels_number(profile, &labels, "born_ms", 1000 - 100 * age);
		add_value(maker, stack, labels, "inuse_objects", 500);
	}
	add_comment(profile, "#process.%d.heap_collections=%u", pid, 5 + 5 * draw(maker, 2));
	add_comment(profile, "#process.%d.heap_judged_ms=%s", pid, DRAW(maker, "900", "900", "9000"));
	add_comment(profile, "#process.%d.heap_watched_ms=%s", pid, DRAW(maker, "1000", "1000", "9000"));
	if (draw(maker, 2))
		add_comment(profile, "#process.%d.heap_major_age=%s", pid, DRAW(maker, "2", "20"));
	if (maker->writer == RECORD && !draw(maker, 3))
		add_comment(profile, "#process.%d.heap_ended=1", pid);
}

static void add_process(struct maker *maker, int pid)
{
	struct rbp_profile *profile = maker->profile;
	struct rbp_labels labels = { .count = 0 };
	RBP_CLEANUP(rbp_free) char *instance = rbp_format("%x%x%x", maker->host, pid, maker->period / 3);

	rbp_labels_number(profile, &labels, "pid", pid);
	if (maker->writer == AGENT || maker->writer == OLD_AGENT) {
		rbp_labels_text(profile, &labels, "host", maker->host ? "web1" : "web0");
		rbp_labels_text(profile, &labels, "runtime_id", instance);
	}
	if (maker->writer < OLD_RECORD)
		add_comment(profile, "#process.%d.instance=%s", pid, instance);
	add_comment(profile, "#process.%d.ruby=%s", pid, DRAW(maker, "3.3.6", "3.4.1"));
	add_comment(profile, "#process.%d.gvl_method=%s", pid, DRAW(maker, "scheduler", "lower-bound", "none"));
	add_comment(profile, "#process.%d.gc_method=%s", pid, DRAW(maker, "usdt", "uprobe", "counted"));
	add_comment(profile, "#process.%d.gc_major=%u", pid, draw(maker, 9));
	add_comment(profile, "#process.%d.gvl_wait_histogram=10ms:3 1s:%u inf:1", pid, draw(maker, 9));
	for (uint32_t count = 1 + draw(maker, 4); count; count--)
		add_time(maker, labels);
	if (maker->has_heap && draw(maker, 4))
		add_heap(maker, pid, labels);
	if (maker->has_heap && draw(maker, 4))
		add_census(maker, pid);
}

/* The `index` keeps two inputs from ending in the same nanosecond, as no two recordings do. */
static struct rbp_profile *make_input(uint64_t seed, uint32_t index)
{
	static const char *const times[] = { "cpu", "wall", "gvl_blame", "lock_blame" };
	struct maker maker = { .seed = seed + index, .profile = rbp_profile_new() };
	struct rbp_profile *profile = maker.profile;

	maker.writer = draw(&maker, 3) ? seed % WRITERS : draw(&maker, WRITERS);
	maker.host = draw(&maker, 2);
	maker.period = draw(&maker, 6);
	maker.has_heap = draw(&maker, 5);
	for (size_t i = 0, first = draw(&maker, 2); i < ARRAY_SIZE(times); i++)
		rbp_profile_add_type(profile, times[(first + i) % ARRAY_SIZE(times)], "nanoseconds");
	if (maker.has_heap) {
		rbp_profile_add_type(profile, "alloc_objects", "count");
		rbp_profile_add_type(profile, "inuse_objects", "count");
	}
	profile->period = 1000 + draw(&maker, 3);
	profile->start_ns = (int64_t)((EPOCH_S + PERIOD_S * maker.period + 4 * !draw(&maker, 4)) * RBP_SECOND);
	profile->duration_ns = (int64_t)(PERIOD_S * RBP_SECOND + index);
	add_comment(profile, "#rbperf.format=1");
	add_comment(profile, "#rbperf.version=%s", DRAW(&maker, "0.1.0", "0.2.0"));
	add_comment(profile, "#ticks=%u", draw(&maker, 100));
	add_comment(profile, "#final_frequency_hz=%u", draw(&maker, 100));
	add_comment(profile, "%s", DRAW(&maker, "a remark", "another", "another", "#filter=--state gc"));
	if (maker.writer == AGENT || maker.writer == OLD_AGENT)
		add_comment(profile, "#missed_processes=0");
	if (maker.writer < OLD_RECORD) {
		add_comment(profile, "#scope=a%x%x", maker.host, maker.writer == AGENT ? 9 : draw(&maker, 2));
		add_comment(profile, "#place=b%x", maker.host);
	}
	for (int pid = 1; pid <= 3; pid++)
		if (draw(&maker, 3))
			add_process(&maker, pid);
	return profile;
}

/* Frees the profile. */
static struct rbp_profile *through_a_file(struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = pprof_bytes(profile);
	struct rbp_error err;

	rbp_profile_free(&profile);
	EXPECT_OK(rbp_pprof_read(&file, "the copy", &profile, &err), err);
	return profile;
}

/* With `chance`, runs of the inputs are merged and stored first, and so on. */
static struct rbp_profile *sum_of(uint64_t seed, const uint32_t *order, uint32_t count, uint64_t *chance)
{
	RBP_CLEANUP(rbp_merge_free) struct rbp_merge *merge = rbp_merge_new();
	struct rbp_profile *sum = NULL;
	struct rbp_error err;

	for (uint32_t i = 0, size; i < count; i += size) {
		size = chance ? 1 + random_below(chance, count - i - !i) : 1;
		struct rbp_profile *part =
			size == 1 ? make_input(seed, order[i]) : through_a_file(sum_of(seed, order + i, size, chance));

		EXPECT_OK(rbp_merge_add(merge, &part, NULL, "an input", &err), err);
	}
	EXPECT_OK(rbp_merge_finish(merge, &sum, &err), err);
	return sum;
}

/* Frees the profile. */
static char *report_of(struct rbp_profile *profile)
{
	struct rbp_bytes text;
	FILE *out = rbp_bytes_open(&text);
	RBP_CLEANUP(rbp_free) char *comments = comments_text(profile, "\n");

	fprintf(out, "default type %u, period %" PRId64 "\n", profile->default_type, profile->period);
	fprintf(out, "%s\n", comments);
	for (uint32_t type = 0; type < profile->type_count; type++)
		rbp_summary_write_full_json(profile, type, out);
	fclose(out);
	rbp_profile_free(&profile);
	return text.data;
}

static void expect_same(const char *expected, const char *actual, uint64_t round, const char *how)
{
	size_t at = 0, line = 0;

	for (; expected[at] && expected[at] == actual[at]; at++)
		line = expected[at] == '\n' ? at + 1 : line;
	EXPECT(expected[at] == actual[at], "round %" PRIu64 ", %s:\n%.200s\nbecame\n%.200s", round, how,
	       expected + line, actual + line);
}

TEST(any_order_and_grouping_gives_the_same_report)
{
	static const char *const wanted[] = {
		"\"kind\": \"leak\"", "\"kind\": \"gvl\"", "heap_left_out", "#intervals=",
		"#ambiguous_pids=",   "#missing_ns=",	   "#process.1-",   "unseen_loss"
	};
	uint32_t seen[ARRAY_SIZE(wanted)] = { 0 };

	for (uint64_t round = 0, chance = 1; round < ROUNDS; round++) {
		uint64_t seed = random_next(&chance);
		uint32_t count = 2 + random_below(&chance, MAX_INPUTS - 1), order[MAX_INPUTS] = { 0, 1, 2, 3, 4, 5, 6 };
		RBP_CLEANUP(rbp_free) char *expected = report_of(sum_of(seed, order, count, NULL));

		for (uint32_t i = 1; i < RBP_MIN(count, MAX_INPUTS); i++) {
			uint32_t other = random_next(&chance) % (i + 1), moved = order[other];

			order[other] = order[i];
			order[i] = moved;
		}
		RBP_CLEANUP(rbp_free) char *shuffled = report_of(sum_of(seed, order, count, NULL));
		RBP_CLEANUP(rbp_free) char *grouped = report_of(through_a_file(sum_of(seed, order, count, &chance)));

		expect_same(expected, shuffled, round, "in another order");
		expect_same(expected, grouped, round, "in groups");
		for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
			seen[i] += strstr(expected, wanted[i]) != NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		EXPECT(seen[i] > 1 && seen[i] < ROUNDS - 1, "%u rounds had %s", seen[i], wanted[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_order_and_grouping_gives_the_same_report),
	};

	return cmocka_run_group_tests_name("merge", tests, NULL, NULL);
}
