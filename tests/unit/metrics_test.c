#include "export/metrics.h"

#include "export/endpoint_metrics.h"
#include "profile/kept.h"
#include "profile/statistics.h"
#include "support.h"

#define DURATION "rbperf_request_duration_seconds"
#define QUEUE "rbperf_request_queue_seconds"
#define MINUTE (60 * RBP_SECOND)
#define SHOP(endpoint, count_is) \
	"service_name=\"shop\",endpoint=\"" endpoint "\",kind=\"request\",count_is=\"" count_is "\""

/* Like requests of one process. Half of their time is `running`, and half is `io`. */
struct batch {
	const char *service, *endpoint;
	int64_t pid, count, ns;
	int64_t queue_ns; /* of each; 0 if it is not known */
	enum rbp_count_quality quality;
	enum rbp_request_kind kind;
};

static struct rbp_profile *new_cut(void)
{
	struct rbp_profile *cut = rbp_profile_new();

	rbp_type_add(cut, RBP_TYPE_CPU);
	rbp_request_types_add(cut);
	return cut;
}

static void add_batch(struct rbp_profile *cut, struct batch batch)
{
	struct rbp_labels shared = { .count = 0 }, labels;
	uint32_t stack = rbp_request_stack(cut, batch.kind);

	rbp_label_add_text(cut, &shared, RBP_LABEL_SERVICE_NAME, batch.service ?: "shop");
	rbp_label_add_text(cut, &shared, RBP_LABEL_ENDPOINT, batch.endpoint);
	rbp_label_add_number(cut, &shared, RBP_LABEL_PID, batch.pid);
	labels = shared;
	rbp_label_add_number(cut, &labels, RBP_LABEL_LATENCY_NS, rbp_latency_bucket(batch.ns));
	rbp_label_add_text(cut, &labels, RBP_LABEL_COUNT_IS, rbp_count_quality_names[batch.quality]);
	rbp_label_add_text(cut, &labels, RBP_LABEL_QUEUE_IS, batch.queue_ns ? "" : RBP_QUEUE_UNKNOWN);
	rbp_sample_add(cut, stack, &labels, RBP_TYPE_REQUESTS, batch.count);
	rbp_sample_add(cut, stack, &labels, RBP_TYPE_QUEUE_TIME, batch.count * batch.queue_ns);
	for (int half = 0; half < 2; half++) {
		labels = shared;
		rbp_label_add_text(cut, &labels, RBP_LABEL_STATE, half ? "io" : "running");
		rbp_sample_add(cut, stack, &labels, RBP_TYPE_REQUEST_TIME, batch.count * batch.ns / 2);
	}
}

static void submit(struct rbp_metrics *metrics, struct rbp_profile *cut, uint64_t at_ns)
{
	rbp_metrics_add(metrics, cut, at_ns, false, 0);
	rbp_profile_free(&cut);
}

static void submit_batch(struct rbp_metrics *metrics, struct batch batch, uint64_t at_ns)
{
	struct rbp_profile *cut = new_cut();

	add_batch(cut, batch);
	submit(metrics, cut, at_ns);
}

/* One request each, for endpoints that are numbered from `first`. */
static void submit_names(struct rbp_metrics *metrics, const char *service, int first, int count, uint64_t at_ns)
{
	struct rbp_profile *cut = new_cut();

	for (int i = first; i < first + count; i++) {
		RBP_CLEANUP(rbp_free) char *name = rbp_format("e%d", i);

		add_batch(cut, (struct batch){ .service = service, .endpoint = name, .count = 1, .ns = RBP_MS });
	}
	submit(metrics, cut, at_ns);
}

static char *scrape(const struct rbp_metrics *metrics)
{
	struct rbp_bytes text = { 0 };
	FILE *out = rbp_bytes_open(&text);

	rbp_metrics_write_endpoints(metrics, out);
	fclose(out);
	return text.data;
}

static int occurrences(const char *text, const char *part)
{
	size_t length = strlen(part);
	int count = 0;

	for (; *text; text++)
		count += *text == *part && strncmp(text, part, length) == 0;
	return count;
}

TEST(requests_add_up_over_processes_and_cuts)
{
	RBP_CLEANUP(rbp_metrics_free) struct rbp_metrics *metrics = rbp_metrics_new();
	struct rbp_profile *cut = new_cut();

	add_batch(cut, (struct batch){ .endpoint = "a", .pid = 1, .count = 3, .ns = 98 * RBP_MS, .queue_ns = RBP_MS });
	add_batch(cut, (struct batch){ .endpoint = "a", .pid = 2, .count = 2, .ns = 102 * RBP_MS });
	add_batch(cut, (struct batch){ .endpoint = "b", .pid = 2, .count = 1, .ns = RBP_MS, .kind = RBP_JOB });
	submit(metrics, cut, 0);
	submit(metrics, new_cut(), MINUTE);
	submit_batch(metrics, (struct batch){ .endpoint = "a", .pid = 3, .count = 1, .ns = 10 * MINUTE }, 2 * MINUTE);
	RBP_CLEANUP(rbp_free) char *text = scrape(metrics);

	EXPECT_CONTAINS(text, DURATION "_bucket{" SHOP("a", "exact") ",le=\"0.05\"} 0\n");
	EXPECT_CONTAINS(text, DURATION "_bucket{" SHOP("a", "exact") ",le=\"0.1\"} 3\n");
	EXPECT_CONTAINS(text, DURATION "_bucket{" SHOP("a", "exact") ",le=\"300\"} 5\n");
	EXPECT_CONTAINS(text, DURATION "_bucket{" SHOP("a", "exact") ",le=\"+Inf\"} 6\n");
	EXPECT_CONTAINS(text, DURATION "_count{" SHOP("a", "exact") "} 6\n");
	EXPECT_CONTAINS(text, DURATION "_sum{" SHOP("a", "exact") "} 600.498000000\n");
	EXPECT_CONTAINS(text, "_state_seconds_total{" SHOP("a", "exact") ",state=\"io\"} 300.249000000\n");
	EXPECT_CONTAINS(text, QUEUE "_sum{" SHOP("a", "exact") "} 0.003000000\n");
	EXPECT_CONTAINS(text, QUEUE "_count{" SHOP("a", "exact") "} 3\n");
	EXPECT_CONTAINS(text,
			DURATION "_count{service_name=\"shop\",endpoint=\"b\",kind=\"job\",count_is=\"exact\"} 1\n");
	assert_int_equal(occurrences(text, QUEUE "_count"), 1);
}

TEST(counts_that_are_not_exact_have_series_of_their_own)
{
	RBP_CLEANUP(rbp_metrics_free) struct rbp_metrics *metrics = rbp_metrics_new();
	struct rbp_profile *lossy = new_cut();

	for (enum rbp_count_quality quality = 0; quality < RBP_COUNT_QUALITIES; quality++)
		submit_batch(metrics,
			     (struct batch){ .endpoint = "a", .count = 1 << quality, .ns = RBP_MS, .quality = quality },
			     0);
	add_batch(lossy, (struct batch){ .endpoint = "a", .count = 8, .ns = RBP_MS });
	rbp_stat_set(lossy, RBP_STAT_LOST_REQUESTS, 1);
	submit(metrics, lossy, 0);
	RBP_CLEANUP(rbp_free) char *text = scrape(metrics);

	EXPECT_CONTAINS(text, DURATION "_count{" SHOP("a", "exact") "} 1\n");
	EXPECT_CONTAINS(text, DURATION "_count{" SHOP("a", "estimate") "} 2\n");
	EXPECT_CONTAINS(text, DURATION "_count{" SHOP("a", "lower_bound") "} 12\n");
}

TEST(names_are_escaped_and_cut_between_characters)
{
	RBP_CLEANUP(rbp_metrics_free) struct rbp_metrics *metrics = rbp_metrics_new();
	RBP_CLEANUP(rbp_free) char *name = rbp_format("%254sé", "x");

	submit_batch(metrics, (struct batch){ .endpoint = "a\"} 1\n\\", .count = 1, .ns = RBP_MS }, 0);
	submit_batch(metrics, (struct batch){ .endpoint = name, .count = 1, .ns = RBP_MS }, 0);
	RBP_CLEANUP(rbp_free) char *text = scrape(metrics);

	EXPECT_CONTAINS(text, DURATION "_count{" SHOP("a\\\"} 1\\n\\\\", "exact") "} 1\n");
	EXPECT_CONTAINS(text, "  x\",kind=");
}

TEST(names_past_the_limit_are_summed_until_idle_ones_make_room)
{
	RBP_CLEANUP(rbp_metrics_free) struct rbp_metrics *metrics = rbp_metrics_new();

	submit_names(metrics, "shop", 0, RBP_ENDPOINTS_PER_SERVICE, 0);
	submit_names(metrics, "shop", RBP_ENDPOINTS_PER_SERVICE - 1, 51, 50 * MINUTE);
	RBP_CLEANUP(rbp_free) char *full = scrape(metrics);

	assert_int_equal(occurrences(full, DURATION "_count"), RBP_ENDPOINTS_PER_SERVICE + 1);
	EXPECT_CONTAINS(full, DURATION "_count{" SHOP("[other]", "exact") "} 50\n");
	EXPECT_CONTAINS(full, "rbperf_request_overflow_total{service_name=\"shop\"} 50\n");

	submit_names(metrics, "shop", 1000, 1, 61 * MINUTE);
	RBP_CLEANUP(rbp_free) char *later = scrape(metrics);

	assert_int_equal(occurrences(later, DURATION "_count"), 3);
	EXPECT_CONTAINS(later, DURATION "_count{" SHOP("e199", "exact") "} 2\n");
	EXPECT_CONTAINS(later, DURATION "_count{" SHOP("e1000", "exact") "} 1\n");
	EXPECT_CONTAINS(later, DURATION "_count{" SHOP("[other]", "exact") "} 50\n");
}

static void submit_greedy(struct rbp_metrics *metrics, int services, int names)
{
	for (int i = 0; i < services; i++) {
		RBP_CLEANUP(rbp_free) char *service = rbp_format("greedy-%d", i);

		submit_names(metrics, service, 0, names, 0);
	}
}

static int named_series(const struct rbp_metrics *metrics, const char *service)
{
	RBP_CLEANUP(rbp_free) char *text = scrape(metrics);
	RBP_CLEANUP(rbp_free) char *start = rbp_format(DURATION "_count{service_name=\"%s", service);
	int count = 0;

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		count += rbp_starts_with(line, start) && !strstr(line, "[other]");
	return count;
}

TEST(services_with_endless_names_leave_room_for_another_and_are_forgotten_when_gone)
{
	RBP_CLEANUP(rbp_metrics_free) struct rbp_metrics *metrics = rbp_metrics_new();

	submit_greedy(metrics, 1, RBP_ENDPOINTS_IN_ALL);
	submit_names(metrics, "shop", 0, RBP_ENDPOINTS_PER_SERVICE, 0);
	assert_int_equal(named_series(metrics, "shop"), RBP_ENDPOINTS_PER_SERVICE);
	submit_greedy(metrics, 20, RBP_ENDPOINTS_PER_SERVICE);
	submit_names(metrics, "late", 0, 2 * RBP_FEW_ENDPOINTS, 0);
	assert_int_equal(named_series(metrics, "late"), RBP_FEW_ENDPOINTS);
	submit_greedy(metrics, 200, RBP_FEW_ENDPOINTS);
	assert_int_equal(named_series(metrics, ""), RBP_ENDPOINTS_IN_ALL);

	submit_names(metrics, "late", 0, 1, 61 * MINUTE);
	submit_names(metrics, "late", 0, 2 * RBP_FEW_ENDPOINTS, 62 * MINUTE);
	assert_int_equal(named_series(metrics, ""), 2 * RBP_FEW_ENDPOINTS);
}

TEST(a_period_without_the_request_types_has_no_trace_of_them)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *period = new_cut();
	struct rbp_kept_request kept = { .id = 7, .duration_ns = RBP_MS };

	period->default_type = rbp_type_add(period, RBP_TYPE_WALL);
	rbp_sample_add(period, stack_of(period, "main"), &(struct rbp_labels){ 0 }, RBP_TYPE_WALL, 5);
	add_batch(period, (struct batch){ .endpoint = "a", .count = 1, .ns = RBP_MS });
	RBP_VEC_PUSH(&kept.steps, { .ns = RBP_MS, .stack = stack_of(period, "main;step") });
	rbp_kept_write(period, period, &kept);
	rbp_kept_request_clear(&kept);
	rbp_period_drop_types(&period, rbp_request_types(period) | rbp_call_types(period));
	RBP_CLEANUP(rbp_free) char *wall = folded_text(period, period->default_type);

	assert_string_equal(wall, "main 5\n");
	assert_int_equal(period->type_count, 2);
	assert_int_equal(period->samples.count, 1);
	assert_int_equal(rbp_label_key(period, RBP_LABEL_REQUEST_ID), RBP_NO_STRING);
	assert_int_equal(rbp_profile_find_string(period, "step"), RBP_NO_STRING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(requests_add_up_over_processes_and_cuts),
		cmocka_unit_test(counts_that_are_not_exact_have_series_of_their_own),
		cmocka_unit_test(names_are_escaped_and_cut_between_characters),
		cmocka_unit_test(names_past_the_limit_are_summed_until_idle_ones_make_room),
		cmocka_unit_test(services_with_endless_names_leave_room_for_another_and_are_forgotten_when_gone),
		cmocka_unit_test(a_period_without_the_request_types_has_no_trace_of_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
