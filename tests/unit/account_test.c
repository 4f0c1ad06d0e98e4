/* Replays made-up observations through an account. Times are milliseconds; thread N is named "tN". */
#include "account/account.h"

#include "analysis/methods.h"
#include "support.h"

#define PID 100
#define GVL 0x1000
#define MUTEX 0x2000
#define TICK_MS 10
#define MS(count) ((uint64_t)(count)*RBP_MS)
#define AT(ms) (RBP_SECOND + MS(ms)) /* a time of 0 means none */

static struct rbp_accounting accounting, unsaved;
static struct rbp_account *account;
static struct rbp_gc gc;

/* A thread as it is seen. */
struct seen {
	uint32_t tid;
	const char *stack;
	bool holds_gvl, holds_mutex;
};

/* A span. `ready` and `woken` are its end where they are left out. */
struct offcpu {
	enum rbp_state state;
	uint32_t start, end, ready, woken;
	uint16_t scale;
	uint8_t flags;
	bool polled;
};

static int close_accounting(void **state)
{
	(void)state;
	rbp_account_free(&account);
	rbp_profile_free(&accounting.profile);
	rbp_profile_free(&unsaved.sheet);
	return 0;
}

static void open_accounting(bool timeline)
{
	close_accounting(NULL);
	accounting = (struct rbp_accounting){ .profile = rbp_accounting_new_profile(),
					      .timeline = timeline,
					      .gvl_threshold_ns = MS(10),
					      .long_offcpu_ns = MS(20) };
	gc = (struct rbp_gc){ .flags = RBP_GC_VALID };
	account = rbp_account_new(&accounting, PID, &gc);
}

static struct rbp_observation observe(struct rbp_walk_record *record, enum rbp_record_kind kind, struct seen seen,
				      uint32_t ms)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_format("t%u", seen.tid);

	*record = (struct rbp_walk_record){
		.header = { .kind = kind, .tid = seen.tid, .time_ns = AT(ms) },
		.view = { .thread = 0x10000ULL * seen.tid,
			  .gvl = GVL,
			  .held = { seen.holds_mutex ? MUTEX : 0 },
			  .flags = seen.holds_gvl ? RBP_VIEW_HOLDS_GVL : 0 },
		.gc = gc,
		.period_ns = MS(TICK_MS),
	};
	return (struct rbp_observation){ .record = record,
					 .stack = stack_of(accounting.profile, seen.stack),
					 .whole = true,
					 .name = rbp_profile_string(accounting.profile, name),
					 .named = true };
}

/* A tick in the middle of each period from `start` to `end`. */
static void run(struct seen seen, uint32_t start, uint32_t end)
{
	for (uint32_t ms = start + TICK_MS / 2; ms < end; ms += TICK_MS) {
		struct rbp_walk_record record;
		struct rbp_observation observation = observe(&record, RBP_RECORD_TICK, seen, ms);

		rbp_account_tick(account, &observation);
	}
}

static struct rbp_offcpu kernel_offcpu(struct offcpu offcpu)
{
	uint32_t woken = offcpu.woken ? offcpu.woken : offcpu.end;

	return (struct rbp_offcpu){ .start_ns = AT(offcpu.start),
				    .ready_ns = AT(offcpu.ready ? offcpu.ready : woken),
				    .woken_ns = AT(woken),
				    .scale = offcpu.scale ? offcpu.scale : 1,
				    .group = offcpu.state,
				    .state = offcpu.state,
				    .flags = offcpu.flags };
}

static void block(struct seen seen, struct offcpu offcpu)
{
	struct rbp_walk_record record;
	struct rbp_observation observation = observe(&record, RBP_RECORD_OFFCPU_START, seen, offcpu.start);

	record.offcpu = kernel_offcpu(offcpu);
	record.offcpu.ready_ns = record.offcpu.woken_ns = 0;
	record.view.awaited = offcpu.state == RBP_LOCK ? MUTEX : 0;
	observation.state = offcpu.state;
	rbp_account_offcpu_start(account, &observation, offcpu.polled);
}

static void resume(uint32_t tid, struct offcpu offcpu)
{
	rbp_account_offcpu_end(account, &(struct rbp_offcpu_record){ { RBP_RECORD_OFFCPU_END, tid, 0, AT(offcpu.end) },
								     kernel_offcpu(offcpu) });
}

static void stay(struct seen seen, struct offcpu offcpu)
{
	block(seen, offcpu);
	resume(seen.tid, offcpu);
}

/* The kernel's totals, for a thread that ends on a CPU. */
static void end_thread(struct rbp_thread totals, uint32_t ms)
{
	totals.since_ns = AT(ms);
	if (!totals.cpu_ns)
		totals.cpu_ns = totals.wall_ns[RBP_RUNNING];
	rbp_account_thread_end(account, &totals, AT(ms));
}

static void expect_folded(enum rbp_value type, const char *expected)
{
	RBP_CLEANUP(rbp_free) char *text = folded_text(accounting.profile, type);

	assert_string_equal(text, expected);
}

static int64_t sum(enum rbp_value type, const char *key, const char *text)
{
	return rbp_profile_sum(accounting.profile, type, key, text);
}

TEST(ticks_share_the_threads_cpu_clock)
{
	open_accounting(false);
	run((struct seen){ .tid = 1, .stack = "main;a" }, 0, 300);
	run((struct seen){ .tid = 1, .stack = "main;b" }, 300, 400);
	end_thread(
		(struct rbp_thread){
			.tid = 1, .cpu_base_ns = MS(5000), .cpu_ns = MS(5440), .wall_ns[RBP_RUNNING] = MS(480) },
		480);
	rbp_account_close(account);

	expect_folded(RBP_VALUE_SAMPLES, "main;a 30\nmain;b 10\n");
	expect_folded(RBP_VALUE_CPU, "main;a 330000000\nmain;b 110000000\n");
	expect_folded(RBP_VALUE_WALL, "main;a 360000000\nmain;b 120000000\n");
	assert_int_equal(sum(RBP_VALUE_CPU, "thread_name", "t1"), MS(440));
}

TEST(cpu_time_without_a_stack_says_why)
{
	static const struct {
		uint32_t seen, lost, early, cpu;
		const char *folded;
	} cases[] = {
		{ 100, 300, 0, 400, "[lost] 300000000\na 100000000\n" },
		{ 100, 0, 50, 150, "[unsampled] 50000000\na 100000000\n" },
		{ 0, 0, 0, 3, "[unsampled] 3000000\n" },
		/* One tick is not stretched over a second. */
		{ 10, 0, 0, 1000, "[unsampled] 960000000\na 40000000\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		open_accounting(false);
		run((struct seen){ .tid = 1, .stack = "a" }, 0, cases[i].seen);
		end_thread((struct rbp_thread){ .tid = 1,
						.wall_ns[RBP_RUNNING] = MS(cases[i].cpu),
						.lost_ns[RBP_RUNNING] = MS(cases[i].lost),
						.early_ticks_ns = MS(cases[i].early) },
			   1000);
		rbp_account_close(account);
		expect_folded(RBP_VALUE_CPU, cases[i].folded);
		expect_folded(RBP_VALUE_WALL, cases[i].folded);
	}
}

TEST(swept_spans_keep_their_length_and_sampled_ones_share_the_rest)
{
	open_accounting(false);
	stay((struct seen){ .tid = 1, .stack = "often" }, (struct offcpu){ RBP_IO, 0, .end = 3, .scale = 10 });
	stay((struct seen){ .tid = 1, .stack = "seldom" }, (struct offcpu){ RBP_IO, 100, .end = 105, .scale = 2 });
	stay((struct seen){ .tid = 1, .stack = "swept" },
	     (struct offcpu){ RBP_IO, 200, .end = 700, .scale = 10, .polled = true });

	/* Walked by chance, and then outlasting a poll. */
	struct offcpu overlong = { RBP_IO, 800, .end = 1000, .scale = 10 };
	block((struct seen){ .tid = 1, .stack = "walked" }, overlong);
	rbp_account_poll(account, AT(900));
	resume(1, overlong);
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns[RBP_IO] = MS(800), .lost_ns[RBP_IO] = MS(10) }, 1000);
	rbp_account_close(account);

	expect_folded(RBP_VALUE_WALL,
		      "[lost] 20000000\noften 60000000\nseldom 20000000\nswept 500000000\nwalked 200000000\n");
	assert_int_equal(sum(RBP_VALUE_WALL, "state", "io"), MS(800));
	assert_int_equal(sum(RBP_VALUE_CPU, NULL, NULL), 0);
}

TEST(a_poll_makes_a_lost_span_good)
{
	open_accounting(false);
	stay((struct seen){ .tid = 1, .stack = "read" },
	     (struct offcpu){ RBP_IO, 0, .end = 500, .flags = RBP_OFFCPU_LOST, .polled = true });
	stay((struct seen){ .tid = 1, .stack = "write" }, (struct offcpu){ RBP_IO, 600, .end = 605, .scale = 4 });
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns[RBP_IO] = MS(520), .lost_ns[RBP_IO] = MS(500) }, 700);
	rbp_account_close(account);
	expect_folded(RBP_VALUE_WALL, "read 500000000\nwrite 20000000\n");
}

TEST(a_thread_asleep_throughout_has_all_its_time)
{
	struct rbp_thread totals = {
		.tid = 1,
		.since_ns = AT(0),
		.offcpu = { .start_ns = AT(0), .scale = 1, .group = RBP_EARLY, .state = RBP_UNKNOWN }
	};

	open_accounting(false);
	assert_false(rbp_account_has_offcpu(account, &totals));
	block((struct seen){ .tid = 1, .stack = "sleep" }, (struct offcpu){ RBP_SLEEP, .polled = true });
	assert_true(rbp_account_has_offcpu(account, &totals));
	rbp_account_thread_end(account, &totals, AT(5000));
	rbp_account_close(account);

	expect_folded(RBP_VALUE_WALL, "sleep 5000000000\n");
	assert_int_equal(sum(RBP_VALUE_WALL, "state", "sleep"), MS(5000));
}

TEST(a_span_is_split_where_it_becomes_a_wait_for_the_gvl_and_for_a_core)
{
	open_accounting(false);
	stay((struct seen){ .tid = 1, .stack = "pop" },
	     (struct offcpu){ RBP_WAIT, 0, .ready = 40, .woken = 140, .end = 143 });
	end_thread(
		(struct rbp_thread){
			.tid = 1,
			.wall_ns = { [RBP_WAIT] = MS(40), [RBP_GVL_WAIT] = MS(100), [RBP_RUNNABLE] = MS(3) } },
		143);

	assert_int_equal(rbp_account_close(account).gvl_wait_ns, MS(100));
	expect_folded(RBP_VALUE_WALL, "pop 143000000\n");
	expect_folded(RBP_VALUE_GVL_BLAME, "[unsampled] 100000000\n");
	assert_int_equal(sum(RBP_VALUE_WALL, "state", "wait"), MS(40));
	assert_int_equal(sum(RBP_VALUE_WALL, "state", "gvl_wait"), MS(100));
	assert_int_equal(sum(RBP_VALUE_WALL, "state", "runnable"), MS(3));
}

/* One turn of a thread: it runs and then blocks, and any of that may be unseen or lost. Returns when it ends. */
static uint32_t random_turn(uint64_t *seed, struct rbp_thread *totals, uint32_t now)
{
	static const enum rbp_state states[] = { RBP_IO, RBP_LOCK, RBP_GVL_WAIT, RBP_WAIT, RBP_RUNNABLE };
	struct seen seen = { totals->tid, random_below(seed, 2) ? "a;b" : "a;c", true, random_below(seed, 2) };
	struct offcpu offcpu = { states[random_below(seed, ARRAY_SIZE(states))], now + random_below(seed, 30),
				 .scale = 1 << random_below(seed, 5) };
	uint32_t fate = random_below(seed, 4);

	offcpu.woken = offcpu.start + 1 + random_below(seed, 50);
	offcpu.end = offcpu.woken + random_below(seed, 3);
	offcpu.polled = fate == 1;
	totals->wall_ns[RBP_RUNNING] += MS(offcpu.start - now);
	totals->wall_ns[offcpu.state] += MS(offcpu.woken - offcpu.start);
	totals->wall_ns[RBP_RUNNABLE] += MS(offcpu.end - offcpu.woken);
	if (fate < 2) {
		run(seen, now, offcpu.start);
		stay(seen, offcpu);
	} else if (fate == 2) {
		totals->lost_ns[RBP_RUNNING] += MS(TICK_MS);
		totals->lost_ns[offcpu.state] += MS(offcpu.woken - offcpu.start) * offcpu.scale;
	}
	return offcpu.end;
}

static void expect_close(int64_t value, uint64_t expected)
{
	/* Each sample is rounded to a nanosecond. */
	EXPECT(llabs(value - (int64_t)expected) < 100, "%" PRId64 " is not %" PRIu64, value, expected);
}

TEST(time_adds_up_whatever_was_seen)
{
	for (uint64_t round = 1; round <= 100; round++) {
		struct rbp_thread threads[] = { { .tid = 1 }, { .tid = 2 } };
		uint32_t now[2] = { 0 };
		uint64_t seed = round;

		open_accounting(round % 2);
		for (uint64_t turn = 0; turn < round; turn++) {
			size_t behind = now[1] < now[0];

			now[behind] = random_turn(&seed, &threads[behind], now[behind]);
		}
		for (size_t i = 0; i < 2; i++)
			end_thread(threads[i], now[i]);
		rbp_account_close(account);

		const __u64 *first = threads[0].wall_ns, *second = threads[1].wall_ns;
		expect_close(sum(RBP_VALUE_WALL, NULL, NULL), MS(now[0] + now[1]));
		expect_close(sum(RBP_VALUE_CPU, NULL, NULL), first[RBP_RUNNING] + second[RBP_RUNNING]);
		expect_close(sum(RBP_VALUE_WALL, "state", "io"), first[RBP_IO] + second[RBP_IO]);
		expect_close(sum(RBP_VALUE_GVL_BLAME, NULL, NULL), first[RBP_GVL_WAIT] + second[RBP_GVL_WAIT]);
		expect_close(sum(RBP_VALUE_LOCK_BLAME, NULL, NULL), first[RBP_LOCK] + second[RBP_LOCK]);
	}
}

TEST(gvl_blame_follows_the_holders_three_to_one)
{
	struct offcpu wait = { RBP_GVL_WAIT, 100, .end = 500 };

	open_accounting(false);
	run((struct seen){ 2, "before", .holds_gvl = true }, 0, 100);
	block((struct seen){ .tid = 1, .stack = "victim" }, wait);
	run((struct seen){ 2, "heavy", .holds_gvl = true }, 100, 400);
	run((struct seen){ 3, "light", .holds_gvl = true }, 400, 500);
	run((struct seen){ .tid = 4, .stack = "without the GVL" }, 400, 500);
	resume(1, wait);
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns[RBP_GVL_WAIT] = MS(400) }, 500);
	rbp_account_close(account);

	expect_folded(RBP_VALUE_GVL_BLAME, "heavy 300000000\nlight 100000000\n");
	assert_int_equal(sum(RBP_VALUE_GVL_BLAME, "thread_name", "t2"), MS(300));
	assert_int_equal(sum(RBP_VALUE_GVL_BLAME, "victim_thread_name", "t1"), MS(400));
}

TEST(a_sleeper_that_is_first_seen_in_the_gvls_queue_is_blamed_only_from_its_turn)
{
	struct offcpu wait = { RBP_GVL_WAIT, 0, .end = 150 };
	struct offcpu early = { RBP_GVL_WAIT, 0, .ready = 40, .woken = 140, .end = 150, .polled = true };
	struct rbp_offcpu_record end = { { RBP_RECORD_OFFCPU_END, 2, 0, AT(early.end) }, kernel_offcpu(early) };

	open_accounting(false);
	block((struct seen){ .tid = 1, .stack = "victim" }, wait);
	block((struct seen){ .tid = 2, .stack = "pop" }, early);
	run((struct seen){ 3, "hog", .holds_gvl = true }, 0, 140);
	end.offcpu.group = RBP_EARLY;
	rbp_account_offcpu_end(account, &end);
	resume(1, wait);
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns[RBP_GVL_WAIT] = MS(150) }, 150);
	end_thread(
		(struct rbp_thread){
			.tid = 2,
			.wall_ns = { [RBP_EARLY] = MS(40), [RBP_GVL_WAIT] = MS(100), [RBP_RUNNABLE] = MS(10) } },
		150);

	assert_int_equal(rbp_account_close(account).gvl_wait_ns, MS(250));
	expect_folded(RBP_VALUE_GVL_BLAME, "hog 240000000\npop 10000000\n");
	assert_int_equal(sum(RBP_VALUE_WALL, "state", "unknown"), MS(40));
}

TEST(blame_of_a_crowd_keeps_its_shares_in_few_samples)
{
	const uint32_t victims = 1000, holders = 400, first_holder = 5000;
	struct offcpu wait = { RBP_GVL_WAIT, 0, .end = holders * TICK_MS };

	open_accounting(false);
	for (uint32_t tid = 1; tid <= victims; tid++)
		block((struct seen){ .tid = tid, .stack = "victim" }, wait);
	for (uint32_t i = 0; i < holders; i++) {
		run((struct seen){ first_holder + i, i % 4 ? "heavy" : "light", .holds_gvl = true }, i * TICK_MS,
		    (i + 1) * TICK_MS);
		rbp_account_poll(account, AT((i + 1) * TICK_MS));
	}
	for (uint32_t tid = 1; tid <= victims; tid++) {
		resume(tid, wait);
		end_thread((struct rbp_thread){ .tid = tid, .wall_ns[RBP_GVL_WAIT] = MS(wait.end) }, wait.end);
	}
	rbp_account_close(account);

	RBP_CLEANUP(rbp_free) char *folded = folded_text(accounting.profile, RBP_VALUE_GVL_BLAME);
	assert_null(strstr(folded, "[unsampled]"));
	assert_in_range(strtoull(strstr(folded, "light ") + strlen("light "), NULL, 10), victims * MS(980),
			victims * MS(1020));
	assert_in_range(sum(RBP_VALUE_GVL_BLAME, "victim_thread_name", "t777"), MS(wait.end) - 10, MS(wait.end) + 10);
	assert_in_range(accounting.profile->samples.count, victims, victims * holders / 20);
}

TEST(lock_blame_goes_to_a_holder_that_sleeps)
{
	struct offcpu wait = { RBP_LOCK, 100, .end = 4100 }, first = { RBP_SLEEP, 0, .end = 3100 },
		      second = { RBP_IO, 3100, .end = 9000 };

	open_accounting(false);
	block((struct seen){ 2, "charge;sleep", .holds_mutex = true }, first);
	block((struct seen){ .tid = 1, .stack = "victim" }, wait);
	for (uint32_t ms = 200; ms < 3100; ms += 100)
		rbp_account_poll(account, AT(ms));
	resume(2, first);
	block((struct seen){ 3, "log;write", .holds_mutex = true }, second);
	resume(1, wait);
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns[RBP_LOCK] = MS(4000) }, 4100);
	rbp_account_close(account);

	expect_folded(RBP_VALUE_LOCK_BLAME, "charge;sleep 3000000000\nlog;write 1000000000\n");
	expect_folded(RBP_VALUE_GVL_BLAME, "");
}

TEST(a_hold_that_is_reported_late_hides_no_other)
{
	struct offcpu wait = { RBP_GVL_WAIT, 20, .end = 220 }, nap = { RBP_SLEEP, 0, .ready = 10, .end = 120 };

	open_accounting(false);
	block((struct seen){ 3, "nap", .holds_mutex = true }, nap);
	block((struct seen){ .tid = 1, .stack = "victim" }, wait);
	run((struct seen){ 2, "first", .holds_gvl = true }, 20, 120);
	resume(3, nap);
	run((struct seen){ 3, "second", .holds_gvl = true }, 120, 220);
	resume(1, wait);
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns[RBP_GVL_WAIT] = MS(200) }, 220);
	rbp_account_close(account);

	assert_int_equal(sum(RBP_VALUE_GVL_BLAME, "victim_thread_name", "t1"), MS(200));
	assert_int_equal(sum(RBP_VALUE_GVL_BLAME, "thread_name", "t3"), MS(100));
}

TEST(gc_time_is_rubys_own_figure_unless_that_is_absent_or_absurd)
{
	static const struct {
		uint32_t counter;
		bool scaled;
		const char *folded;
	} cases[] = {
		{ 230, true, "alloc 770000000\nalloc;[GC] 230000000\n" },
		{ 0, false, "alloc 800000000\nalloc;[GC] 200000000\n" },
		{ 900, false, "alloc 800000000\nalloc;[GC] 200000000\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		open_accounting(false);
		gc.flags |= RBP_GC_ACTIVE;
		run((struct seen){ 1, "alloc", .holds_gvl = true }, 0, 200);
		gc = (struct rbp_gc){ .time_ns = MS(cases[i].counter), .flags = RBP_GC_VALID };
		run((struct seen){ 1, "alloc", .holds_gvl = true }, 200, 1000);
		end_thread((struct rbp_thread){ .tid = 1, .wall_ns[RBP_RUNNING] = MS(1000) }, 1000);

		struct rbp_account_summary summary = rbp_account_close(account);
		expect_folded(RBP_VALUE_CPU, cases[i].folded);
		assert_int_equal(summary.gc_scaled, cases[i].scaled);
		expect_close(sum(RBP_VALUE_WALL, "state", "gc"), summary.gc_ns);
	}
}

TEST(a_thread_without_the_gvl_is_not_collecting)
{
	open_accounting(false);
	gc.flags |= RBP_GC_ACTIVE;
	run((struct seen){ .tid = 1, .stack = "deflate" }, 0, 100);
	rbp_account_close(account);
	expect_folded(RBP_VALUE_CPU, "deflate 100000000\n");
}

TEST(each_collection_counts_once_seen_or_not)
{
	/* A minor one for lack of slots, the same again, and a major one that was asked for. */
	static const struct rbp_gc starts[] = { { .count = 1, .info = 0x100 },
						{ .count = 1, .info = 0x100 },
						{ .count = 2, .major_count = 1, .info = 0x408 } };

	open_accounting(false);
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		struct rbp_walk_record record;

		gc = starts[i];
		gc.flags = RBP_GC_VALID;
		struct rbp_observation observation =
			observe(&record, RBP_RECORD_GC, (struct seen){ .tid = 1, .stack = "alloc" }, i);
		rbp_account_collection(account, &observation);
	}
	rbp_account_note_gc(account, &(struct rbp_gc){ .count = 7, .major_count = 2, .flags = RBP_GC_VALID });
	rbp_account_note_gc(account, &gc); /* out of order */

	struct rbp_account_summary summary = rbp_account_close(account);
	assert_int_equal(summary.gc_minor, 5);
	assert_int_equal(summary.gc_major, 2);
	expect_folded(RBP_VALUE_GC_COUNT, "[unsampled] 5\nalloc;[GC] 2\n");
	assert_int_equal(sum(RBP_VALUE_GC_COUNT, "gc_type", "major"), 2);
	assert_int_equal(sum(RBP_VALUE_GC_COUNT, "gc_cause", "newobj"), 1);
	assert_int_equal(sum(RBP_VALUE_GC_COUNT, "gc_cause", "method"), 1);
	assert_int_equal(sum(RBP_VALUE_GC_COUNT, "gc_reason", "force"), 1);
}

TEST(collections_have_no_kind_where_the_counters_failed_their_check)
{
	open_accounting(false);
	rbp_account_note_gc(
		account, &(struct rbp_gc){
				 .count = 3, .major_count = 3, .info = RBP_GC_MAJOR_NO_REASON, .flags = RBP_GC_VALID });

	assert_int_equal(rbp_account_close(account).gc_major, 0);
	expect_folded(RBP_VALUE_GC_COUNT, "[unsampled] 3\n");
	assert_int_equal(sum(RBP_VALUE_GC_COUNT, "gc_type", "major"), 0);
}

static int64_t wall_ending_at(uint64_t timestamp_ns)
{
	int64_t wall = 0;

	for (uint32_t i = 0; i < accounting.profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(accounting.profile, i);
		const struct rbp_label *end =
			rbp_label_find(accounting.profile, sample->key.labels, RBP_LABEL_END_TIMESTAMP_NS);

		EXPECT(end, "sample %u has no end time", i);
		wall += (uint64_t)end->number == timestamp_ns ? sample->values[RBP_VALUE_WALL] : 0;
	}
	return wall;
}

TEST(a_timeline_follows_a_step_of_the_wall_clock)
{
	open_accounting(true);
	accounting.wall_offset_ns = MS(9000);
	run((struct seen){ .tid = 1, .stack = "a" }, 0, 20);
	accounting.wall_offset_ns = MS(4000);
	stay((struct seen){ .tid = 1, .stack = "read" }, (struct offcpu){ RBP_IO, 20, .end = 50 });
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns = { [RBP_RUNNING] = MS(20), [RBP_IO] = MS(30) } }, 50);
	rbp_account_close(account);

	assert_int_equal(wall_ending_at(AT(9005)), MS(10));
	assert_int_equal(wall_ending_at(AT(9015)), MS(10));
	assert_int_equal(wall_ending_at(AT(4050)), MS(30));
}

TEST(a_timeline_joins_a_long_gvl_wait_and_sums_short_ones)
{
	struct seen seen = { .tid = 1, .stack = "a" };

	open_accounting(true);
	stay(seen, (struct offcpu){ RBP_GVL_WAIT, 0, .end = 100 });
	stay(seen, (struct offcpu){ RBP_GVL_WAIT, 100, .end = 105, .flags = RBP_OFFCPU_CONTINUES });
	stay(seen, (struct offcpu){ RBP_GVL_WAIT, 200, .end = 209 });
	stay(seen, (struct offcpu){ RBP_GVL_WAIT, 300, .end = 310 });
	stay(seen, (struct offcpu){ RBP_GVL_WAIT, 400, .end = 402 });
	resume(1, (struct offcpu){ RBP_GVL_WAIT, 500, .end = 550 }); /* not walked */
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns[RBP_GVL_WAIT] = MS(176) }, 600);
	rbp_account_close(account);

	assert_int_equal(wall_ending_at(AT(105)), MS(105));
	assert_int_equal(wall_ending_at(AT(310)), MS(10));
	assert_int_equal(wall_ending_at(AT(402)), MS(11));
	assert_int_equal(wall_ending_at(AT(550)), MS(50));
	expect_folded(RBP_VALUE_WALL, "[unsampled] 50000000\na 126000000\n");
}

TEST(a_long_gvl_wait_keeps_its_time_across_a_step_of_the_wall_clock)
{
	open_accounting(true);
	stay((struct seen){ .tid = 1, .stack = "a" }, (struct offcpu){ RBP_GVL_WAIT, 0, .end = 100 });
	accounting.wall_offset_ns = MS(9000);
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns[RBP_GVL_WAIT] = MS(100) }, 600);
	rbp_account_close(account);
	assert_int_equal(wall_ending_at(AT(100)), MS(100));
}

TEST(many_short_lived_threads_lose_no_time)
{
	open_accounting(false);
	for (uint32_t tid = 1; tid <= 1200; tid++) {
		run((struct seen){ .tid = tid, .stack = "job" }, 10 * tid, 10 * tid + 10);
		end_thread((struct rbp_thread){ .tid = tid, .wall_ns[RBP_RUNNING] = MS(7) }, 10 * tid + 10);
	}
	rbp_account_close(account);
	expect_folded(RBP_VALUE_CPU, "job 8400000000\n");
	assert_int_equal(sum(RBP_VALUE_CPU, "thread_name", "t513"), MS(7));
}

/* The period's samples are dropped, as a cut's caller would have taken them. */
static void next_period(void)
{
	rbp_table_clear(&accounting.profile->samples);
}

static void cut_thread(struct rbp_thread totals, uint32_t ms)
{
	totals.added_ns = AT(0);
	rbp_account_thread_cut(account, &totals, AT(ms));
}

/* Each runs for a millisecond, so one in ten has a tick. */
static void churn(uint32_t count)
{
	open_accounting(false);
	accounting.tick_ns = MS(TICK_MS);
	for (uint32_t tid = 1000; tid < 1000 + count; tid++) {
		struct rbp_walk_record record;
		struct rbp_observation observation = observe(
			&record, RBP_RECORD_TICK, (struct seen){ .tid = tid, .stack = tid % 40 ? "a" : "b" }, tid);

		observation.name = rbp_profile_string(accounting.profile, "/srv/web_server.rb:7");
		observation.named = false;
		if (tid % 10 == 0)
			rbp_account_tick(account, &observation);
		end_thread((struct rbp_thread){ .tid = tid,
						.flags = RBP_THREAD_ENDED,
						.wall_ns = { [RBP_RUNNING] = MS(1), [RBP_RUNNABLE] = MS(2) },
						.comm = "web_server.rb:7" },
			   tid + 1);
	}
	assert_int_equal(rbp_account_close(account).pooled_threads, count > 32 ? count : 0);
	assert_int_equal(sum(RBP_VALUE_WALL, "thread_name", "/srv/web_server.rb:7"), MS(3 * count));
}

TEST(threads_too_brief_for_a_tick_are_scaled_together_and_have_one_name)
{
	churn(40000);
	expect_folded(RBP_VALUE_CPU, "a 30000000000\nb 10000000000\n");
	assert_int_equal(accounting.profile->samples.count, 3);

	/* A few keep their ids and their own clocks. */
	churn(20);
	expect_folded(RBP_VALUE_CPU, "[unsampled] 18000000\na 1000000\nb 1000000\n");
}

TEST(a_span_across_cuts_is_counted_once_also_if_its_state_turns_out_another)
{
	struct rbp_thread asleep = { .tid = 1, .since_ns = AT(0), .offcpu = { AT(0), .group = RBP_LOCK } };

	open_accounting(false);
	block((struct seen){ .tid = 1, .stack = "locks" }, (struct offcpu){ RBP_LOCK, 0, .polled = true });
	for (uint32_t ms = 100; ms <= 200; ms += 100) {
		cut_thread(asleep, ms);
		rbp_account_cut(account);
		expect_folded(RBP_VALUE_WALL, "locks 100000000\n");
		next_period();
	}
	resume(1, (struct offcpu){ RBP_LOCK, 0, .end = 250, .ready = 180 });
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns = { [RBP_LOCK] = MS(180), [RBP_GVL_WAIT] = MS(70) } }, 250);
	rbp_account_close(account);

	expect_folded(RBP_VALUE_WALL, "locks 50000000\n");
	assert_int_equal(sum(RBP_VALUE_WALL, "state", "gvl_wait"), MS(50));
}

TEST(totals_copied_in_the_middle_of_a_switch_do_not_count_a_span_twice)
{
	open_accounting(false);
	cut_thread(
		(struct rbp_thread){
			.tid = 1, .since_ns = AT(0), .offcpu = { AT(0), .group = RBP_IO }, .wall_ns[RBP_IO] = MS(100) },
		100);
	rbp_account_cut(account);
	expect_folded(RBP_VALUE_WALL, "[unsampled] 100000000\n");
}

TEST(a_thread_that_a_cut_misses_keeps_its_rows_and_name_in_a_new_profile)
{
	open_accounting(false);
	run((struct seen){ .tid = 1, .stack = "gone" }, 0, 10);
	end_thread((struct rbp_thread){ .tid = 1, .wall_ns[RBP_RUNNING] = MS(10) }, 10);
	run((struct seen){ .tid = 2, .stack = "main;late" }, 10, 30);
	rbp_account_cut(account);

	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *old = accounting.profile;
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(rbp_profile_new_like(old), old);

	accounting.profile = copier.to;
	rbp_account_renew(account, &copier);
	end_thread((struct rbp_thread){ .tid = 2, .wall_ns[RBP_RUNNING] = MS(20) }, 30);
	rbp_account_close(account);
	expect_folded(RBP_VALUE_CPU, "main;late 20000000\n");
	assert_int_equal(sum(RBP_VALUE_CPU, "thread_name", "t2"), MS(20));
}

/* The account's sheet, as a profile whose stacks are those of the books. */
static void expect_saved(enum rbp_value type, const char *expected)
{
	struct rbp_profile view = *accounting.profile;

	view.samples = unsaved.sheet->samples;
	RBP_CLEANUP(rbp_free) char *text = folded_text(&view, type);

	assert_string_equal(text, expected);
}

static void checkpoint(const struct rbp_thread *threads, size_t count, uint32_t ms)
{
	rbp_table_clear(&unsaved.sheet->samples);
	for (size_t i = 0; i < count; i++)
		rbp_account_thread_checkpoint(account, &threads[i], AT(ms));
	rbp_account_checkpoint(account, false);
}

static void open_accounting_with_checkpoints(void)
{
	open_accounting(false);
	unsaved = accounting;
	unsaved.sheet = rbp_profile_new_like(accounting.profile);
	accounting.unsaved = &unsaved;
	rbp_account_free(&account);
	account = rbp_account_new(&accounting, PID, &gc);
}

TEST(a_checkpoint_has_only_its_part_of_a_span_that_crosses_it)
{
	struct seen first = { .tid = 1, .stack = "first" }, second = { .tid = 1, .stack = "second" };
	struct rbp_thread asleep = { .tid = 1, .since_ns = AT(0), .offcpu = { AT(0), .group = RBP_SLEEP } };

	open_accounting_with_checkpoints();
	block(first, (struct offcpu){ RBP_SLEEP, 0, .polled = true });
	checkpoint(&asleep, 1, 900);
	expect_saved(RBP_VALUE_WALL, "first 900000000\n");

	resume(1, (struct offcpu){ RBP_SLEEP, 0, .end = 1000 });
	stay(second, (struct offcpu){ RBP_SLEEP, 1000, .end = 1300 });
	checkpoint(&(struct rbp_thread){ .tid = 1, .since_ns = AT(1300), .wall_ns[RBP_SLEEP] = MS(1300) }, 1, 1300);
	expect_saved(RBP_VALUE_WALL, "first 100000000\nsecond 300000000\n");
	assert_int_equal(rbp_profile_sum(unsaved.sheet, RBP_VALUE_WALL, "thread_name", "t1"), MS(400));
}

TEST(checkpoints_add_up_and_leave_the_recording_to_be_scaled_as_a_whole)
{
	struct rbp_thread totals = { .tid = 1, .since_ns = AT(100), .cpu_ns = MS(10), .wall_ns[RBP_RUNNING] = MS(10) };

	open_accounting_with_checkpoints();
	checkpoint(&totals, 1, 100);
	expect_saved(RBP_VALUE_CPU, "[unsampled] 10000000\n");

	run((struct seen){ .tid = 1, .stack = "rare" }, 100, 110);
	totals.cpu_ns = totals.wall_ns[RBP_RUNNING] = MS(30);
	end_thread(totals, 200);
	checkpoint(NULL, 0, 300);
	expect_saved(RBP_VALUE_CPU, "rare 20000000\n");

	rbp_account_close(account);
	expect_folded(RBP_VALUE_CPU, "rare 30000000\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ticks_share_the_threads_cpu_clock),
		cmocka_unit_test(cpu_time_without_a_stack_says_why),
		cmocka_unit_test(swept_spans_keep_their_length_and_sampled_ones_share_the_rest),
		cmocka_unit_test(a_poll_makes_a_lost_span_good),
		cmocka_unit_test(a_thread_asleep_throughout_has_all_its_time),
		cmocka_unit_test(a_span_is_split_where_it_becomes_a_wait_for_the_gvl_and_for_a_core),
		cmocka_unit_test(time_adds_up_whatever_was_seen),
		cmocka_unit_test(gvl_blame_follows_the_holders_three_to_one),
		cmocka_unit_test(a_sleeper_that_is_first_seen_in_the_gvls_queue_is_blamed_only_from_its_turn),
		cmocka_unit_test(blame_of_a_crowd_keeps_its_shares_in_few_samples),
		cmocka_unit_test(lock_blame_goes_to_a_holder_that_sleeps),
		cmocka_unit_test(a_hold_that_is_reported_late_hides_no_other),
		cmocka_unit_test(gc_time_is_rubys_own_figure_unless_that_is_absent_or_absurd),
		cmocka_unit_test(a_thread_without_the_gvl_is_not_collecting),
		cmocka_unit_test(each_collection_counts_once_seen_or_not),
		cmocka_unit_test(collections_have_no_kind_where_the_counters_failed_their_check),
		cmocka_unit_test(a_timeline_follows_a_step_of_the_wall_clock),
		cmocka_unit_test(a_timeline_joins_a_long_gvl_wait_and_sums_short_ones),
		cmocka_unit_test(a_long_gvl_wait_keeps_its_time_across_a_step_of_the_wall_clock),
		cmocka_unit_test(many_short_lived_threads_lose_no_time),
		cmocka_unit_test(threads_too_brief_for_a_tick_are_scaled_together_and_have_one_name),
		cmocka_unit_test(a_span_across_cuts_is_counted_once_also_if_its_state_turns_out_another),
		cmocka_unit_test(totals_copied_in_the_middle_of_a_switch_do_not_count_a_span_twice),
		cmocka_unit_test(a_checkpoint_has_only_its_part_of_a_span_that_crosses_it),
		cmocka_unit_test(checkpoints_add_up_and_leave_the_recording_to_be_scaled_as_a_whole),
		cmocka_unit_test(a_thread_that_a_cut_misses_keeps_its_rows_and_name_in_a_new_profile),
	};

	return cmocka_run_group_tests_name("account", tests, NULL, close_accounting);
}
