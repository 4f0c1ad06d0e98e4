/* Real recordings, replayed. `renew` says what they are of. Run it from the top of the repository. */
#include <jansson.h>
#include <math.h>

#include "abi/machine.h"
#include "format/pprof.h"
#include "offline/replay/replay.h"
#include "unit/support.h"

#define CAPTURES "tests/offline/replay/captures/"
#define MAX_FILE_BYTES (64 << 20)
#define HEAP_FORK_COUNT 20000

static struct rbp_bytes contents_of(const char *name, const char *suffix)
{
	RBP_CLEANUP(rbp_free) char *path = rbp_format(CAPTURES "%s.%s", name, suffix);
	struct rbp_bytes bytes;
	struct rbp_error err;

	EXPECT_OK(rbp_file_read(path, MAX_FILE_BYTES, &bytes, &err), err);
	return bytes;
}

static struct tape tape_of(const char *name)
{
	RBP_CLEANUP(rbp_free) char *path = rbp_format(CAPTURES "%s.capture.gz", name);
	struct tape saved = { 0 };
	struct rbp_error err;

	if (RBP_ARM64)
		skip();
	EXPECT_OK(tape_read(&saved, path, &err), err);
	return saved;
}

static struct rbp_profile *replayed(const char *name)
{
	RBP_CLEANUP(tape_clear) struct tape saved = tape_of(name);
	struct rbp_profile *profile;
	struct rbp_error err;

	EXPECT(!replay(&saved, &profile, &err), "%s\n  fix: %s", err.cause, err.fix);
	return profile;
}

typedef RBP_VEC(char *) texts;

static void texts_free(texts *list)
{
	RBP_VEC_EACH(text, list)
		free(*text);
	RBP_VEC_FREE(list);
}

static int by_text(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Such as "<Shop#price> shop.rb:3:5 <<main>> shop.rb:0:9 pid=7 state=io ": free of the ids that a profile gives. */
static char *sample_text(const struct rbp_profile *profile, const struct rbp_sample *sample)
{
	RBP_CLEANUP(texts_free) texts words = { 0 };
	struct rbp_bytes text;
	FILE *out = rbp_allocated(open_memstream(&text.data, &text.size));
	size_t count;
	const struct rbp_label *labels = rbp_profile_labels_at(profile, sample->key.labels, &count);

	for (uint32_t at = sample->key.stack; at; at = rbp_profile_stack_at(profile, at)->parent) {
		const struct rbp_location *place =
			rbp_profile_location_at(profile, rbp_profile_stack_at(profile, at)->location);
		const struct rbp_function *function = rbp_profile_function_at(profile, place->function);

		fprintf(out, "<%s> %s:%d:%d ", rbp_profile_text(profile, function->name),
			rbp_profile_text(profile, function->file), function->start_line, place->line);
	}
	for (const struct rbp_label *label = labels; label < labels + count; label++) {
		const char *key = rbp_profile_text(profile, label->key);

		RBP_VEC_PUSH(&words, label->text ? rbp_format("%s=%s", key, rbp_profile_text(profile, label->text))
						 : rbp_format("%s=%" PRId64, key, label->number));
	}
	if (words.items)
		qsort(words.items, count, sizeof(*words.items), by_text);
	RBP_VEC_EACH(word, &words)
		fprintf(out, "%s ", *word);
	fclose(out);
	return text.data;
}

/* A line for each value of each sample, in order. */
static texts lines_of(const struct rbp_profile *profile)
{
	texts lines = { 0 };

	RBP_VEC_PUSH(&lines, rbp_format("from %" PRId64 " for %" PRId64, profile->start_ns, profile->duration_ns));
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		RBP_CLEANUP(rbp_free) char *text = sample_text(profile, sample);

		for (uint32_t type = 0; type < profile->type_count; type++)
			if (sample->values[type])
				RBP_VEC_PUSH(&lines, rbp_format("%s%s %" PRId64, text,
								rbp_profile_text(profile, profile->types[type].name),
								sample->values[type]));
	}
	qsort(lines.items, lines.count, sizeof(*lines.items), by_text);
	return lines;
}

#define IF_MEANT "\nIf this change is meant, run `sudo make captures`."

/* A later version may add statistics. */
static void expect_as_live(const struct rbp_profile *profile, const char *name)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = contents_of(name, "pb.gz");
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *live = NULL;
	struct rbp_error err;

	EXPECT_OK(rbp_pprof_read(&file, name, &live, &err), err);
	RBP_CLEANUP(texts_free) texts wanted = lines_of(live);
	RBP_CLEANUP(texts_free) texts got = lines_of(profile);

	for (size_t i = 0; i < RBP_MIN(wanted.count, got.count); i++)
		EXPECT(strcmp(wanted.items[i], got.items[i]) == 0, "\nlive:   %s\nreplay: %s" IF_MEANT, wanted.items[i],
		       got.items[i]);
	assert_int_equal(got.count, wanted.count);
	RBP_CLEANUP(rbp_free) char *joined = comments_text(profile, "\n");
	RBP_CLEANUP(rbp_free) char *replayed = rbp_format("\n%s\n", joined);

	RBP_VEC_EACH(stat, &live->stats.list) {
		RBP_CLEANUP(rbp_free) char *line = rbp_format("\n%s\n", stat->comment);

		EXPECT(strstr(replayed, line) || stat->id == RBP_STAT_VERSION, "the replay lacks %s" IF_MEANT,
		       stat->comment);
	}
}

/* Of a process's samples whose text has both parts. */
static double total(const struct rbp_profile *profile, const char *type, double pid, const char *part,
		    const char *other)
{
	RBP_CLEANUP(rbp_free) char *label = rbp_format(" pid=%.0f ", pid);
	int column = rbp_profile_find_type(profile, type);
	int64_t sum = 0;

	EXPECT(column >= 0, "no sample type %s", type);
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		RBP_CLEANUP(rbp_free) char *text = sample_text(profile, sample);

		sum += strstr(text, label) && strstr(text, part) && strstr(text, other) ? sample->values[column] : 0;
	}
	return (double)sum;
}

/* What the workload that printed this line measured, by a path such as "threads.victim.cpu_s". */
static double truth(const char *name, int line, const char *path)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = contents_of(name, "json");
	RBP_CLEANUP(rbp_free) char *keys = rbp_format("%s", path);
	char *lines = file.data;

	while (line--)
		strsep(&lines, "\n");
	json_t *root = json_loads(lines, JSON_DISABLE_EOF_CHECK, NULL), *value = root;

	for (char *rest = keys; rest;)
		value = json_object_get(value, strsep(&rest, "."));
	EXPECT(json_is_number(value), "%s.json has no %s", name, path);
	double number = json_number_value(value);

	json_decref(root);
	return number;
}

#define EXPECT_NEAR(got, wanted, slack) \
	EXPECT(fabs((got) - (wanted)) <= (slack), #got " is %g, and not %g", (double)(got), (double)(wanted))

enum {
	GVL_BLAME,
	LOCK_BLAME,
	FAMILY
};

TEST(a_replay_gives_the_profile_that_the_live_run_wrote)
{
	static const char *const names[] = { "waits", "heap" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = replayed(names[i]);

		expect_as_live(profile, names[i]);
	}
}

TEST(gvl_blame_follows_the_hogs_and_a_thread_has_its_cpu_time)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = replayed("waits");
	double pid = truth("waits", GVL_BLAME, "pid"), cpu_s = truth("waits", GVL_BLAME, "threads.hog-1.cpu_s");
	double blame = total(profile, "gvl_blame", pid, "", "");

	EXPECT_NEAR(total(profile, "gvl_blame", pid, "<Hog#heavy>", "") / blame,
		    truth("waits", GVL_BLAME, "share.heavy"), 0.05);
	EXPECT_NEAR(total(profile, "cpu", pid, " thread_name=hog-1 ", "") / RBP_SECOND, cpu_s, 0.01 * cpu_s);
	/* The victim is blocked only for the GVL, and for the sleep of a millisecond before each wait. */
	double blocked_s = truth("waits", GVL_BLAME, "threads.victim.blocked_s");

	EXPECT_NEAR(total(profile, "gvl_blame", pid, " victim_thread_name=victim ", "") / RBP_SECOND, blocked_s,
		    0.05 * blocked_s);
}

TEST(lock_blame_has_the_time_that_each_holder_kept_its_victim_waiting)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = replayed("waits");
	static const char *const cases[][3] = {
		{ "threads.mutex-owner.result.long", "<Owner#long>", "victim_thread_name=mutex-victim " },
		{ "threads.mutex-owner.result.short", "<Owner#short>", "victim_thread_name=mutex-victim " },
		{ "threads.monitor-owner.result.long", "<Owner#long>", "victim_thread_name=monitor-victim " },
		{ "threads.monitor-owner.result.short", "<Owner#short>", "victim_thread_name=monitor-victim " },
	};
	double pid = truth("waits", LOCK_BLAME, "pid");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		double waited_s = truth("waits", LOCK_BLAME, cases[i][0]);

		EXPECT_NEAR(total(profile, "lock_blame", pid, cases[i][1], cases[i][2]) / RBP_SECOND, waited_s,
			    0.05 * waited_s);
	}
}

TEST(each_fork_has_its_own_work_and_none_of_the_others)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = replayed("waits");
	static const char *const members[][2] = { { "pid", "<Family.parent>" },
						  { "elder", "<Family.elder>" },
						  { "younger", "<Family.younger>" } };

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		for (size_t j = 0; j < ARRAY_SIZE(members); j++)
			assert_int_equal(
				total(profile, "cpu", truth("waits", FAMILY, members[i][0]), members[j][1], "") > 0,
				i == j);
}

TEST(each_fork_has_the_live_objects_that_it_holds)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = replayed("heap");
	static const char *const sites[] = { "<Family#both>", "<Family#parent_only>", "<Family#child_only>" };
	static const struct {
		const char *process;
		bool holds[3];
	} cases[] = { { "pid", { true, true, false } },
		      { "worker", { true, false, true } },
		      { "job", { false, false, true } } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (size_t site = 0; site < ARRAY_SIZE(sites); site++) {
			double held = cases[i].holds[site] ? HEAP_FORK_COUNT : 0;

			EXPECT_NEAR(
				total(profile, "inuse_objects", truth("heap", 0, cases[i].process), sites[site], ""),
				held, 0.1 * held);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_replay_gives_the_profile_that_the_live_run_wrote),
		cmocka_unit_test(gvl_blame_follows_the_hogs_and_a_thread_has_its_cpu_time),
		cmocka_unit_test(lock_blame_has_the_time_that_each_holder_kept_its_victim_waiting),
		cmocka_unit_test(each_fork_has_its_own_work_and_none_of_the_others),
		cmocka_unit_test(each_fork_has_the_live_objects_that_it_holds),
	};

	rbp_log_set_level(RBP_LOG_QUIET);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
