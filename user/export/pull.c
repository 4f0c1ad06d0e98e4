/*
 * A request for N seconds of profile is a window. It asks the capture thread for a cut to begin at, sums the cuts that
 * follow, and after N seconds asks for one to end at. A scraper comes back some time after its answer, and would miss
 * the time in between. So the cuts of that gap are kept for a few seconds, and begin its next window.
 */
#include "export/pull.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/shell.h"
#include "base/threads.h"
#include "export/totals.h"

#define MAX_WAITING 48 /* fewer than the server's connections, so that /metrics and /healthz still answer */
#define MAX_GAPS MAX_WAITING
#define MAX_GAP_NS (5 * RBP_SECOND)
#define CUT_TIMEOUT_NS (10 * RBP_SECOND)
#define MAX_TOTAL_ENTRIES 200000
#define MAX_NAMED_SERVICES 20

/* A request that is waiting. */
struct window {
	const char *scrape_key; /* NULL if it only waits for a cut */
	uint64_t duration_ns, edge_ns; /* the first cut from edge_ns on begins it, or once begun ends it */
	bool begun, ended;
	struct rbp_profile *sum;
};

/* What has been recorded since a window ended, kept for the next request of its scraper. */
struct gap {
	char *scrape_key;
	uint64_t duration_ns, until_ns;
	struct rbp_profile *sum; /* NULL until there is a cut */
};

struct rbp_pull {
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	int cut_fd;
	bool interrupted;
	struct window *windows[MAX_WAITING];
	RBP_VEC(struct gap) gaps; /* the oldest first */
	struct rbp_totals *totals[RBP_VIEWS]; /* NULL until asked for */
	struct rbp_profile *types; /* of the last cut */
	struct rbp_pool services; /* likewise */
};

struct rbp_pull *rbp_pull_new(int cut_fd)
{
	struct rbp_pull *pull = rbp_alloc(1, sizeof(*pull));

	*pull = (struct rbp_pull){ .mutex = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER,
				   .cut_fd = cut_fd };
	return pull;
}

static void remove_gap(struct rbp_pull *pull, size_t index)
{
	struct gap *gap = &pull->gaps.items[index];

	rbp_free(&gap->scrape_key);
	rbp_profile_free(&gap->sum);
	memmove(gap, gap + 1, (--pull->gaps.count - index) * sizeof(*gap));
}

static void expire_gaps(struct rbp_pull *pull, uint64_t now_ns)
{
	for (size_t i = pull->gaps.count; i--;)
		if (now_ns > pull->gaps.items[i].until_ns)
			remove_gap(pull, i);
}

/* A gap expires within a window, or one that nobody came back for would make a scraper get each window twice. */
static void begin_gap(struct rbp_pull *pull, const struct window *window, uint64_t cut_ns)
{
	if (pull->gaps.count == MAX_GAPS)
		remove_gap(pull, 0);
	RBP_VEC_PUSH(&pull->gaps, { .scrape_key = rbp_format("%s", window->scrape_key),
				    .duration_ns = window->duration_ns,
				    .until_ns = cut_ns + RBP_MIN(window->duration_ns / 4 * 3, MAX_GAP_NS) });
}

/* Scrapers with one key come back in the order in which they left, so each takes the oldest gap. */
static void take_gap(struct rbp_pull *pull, struct window *window)
{
	expire_gaps(pull, window->edge_ns);
	RBP_VEC_EACH(gap, &pull->gaps) {
		if (gap->duration_ns != window->duration_ns || strcmp(gap->scrape_key, window->scrape_key) != 0)
			continue;
		window->sum = RBP_TAKE(gap->sum);
		window->begun = true;
		window->edge_ns += window->duration_ns;
		remove_gap(pull, gap - pull->gaps.items);
		return;
	}
}

static void note_contents(struct rbp_pull *pull, const struct rbp_profile *cut)
{
	uint32_t key = rbp_label_key(cut, RBP_LABEL_SERVICE_NAME);

	rbp_profile_free(&pull->types);
	pull->types = rbp_profile_new_like(cut);
	rbp_pool_clear(&pull->services);
	for (uint32_t set = 0; set < cut->label_sets.entries.count; set++) {
		const char *name = rbp_profile_text(cut, rbp_profile_label(cut, set, key).text);

		if (*name)
			rbp_pool_add(&pull->services, name, strlen(name));
	}
}

void rbp_pull_add(struct rbp_pull *pull, const struct rbp_profile *cut, uint64_t cut_ns)
{
	RBP_LOCK(&pull->mutex);

	note_contents(pull, cut);
	for (enum rbp_view_kind view = 0; view < RBP_VIEWS; view++)
		if (pull->totals[view])
			rbp_totals_add(pull->totals[view], cut, cut_ns);
	expire_gaps(pull, cut_ns);
	RBP_VEC_EACH(gap, &pull->gaps)
		rbp_period_append(&gap->sum, cut);
	for (size_t i = 0; i < MAX_WAITING; i++) {
		struct window *window = pull->windows[i];

		if (!window || window->ended)
			continue;
		if (window->begun && window->scrape_key) {
			rbp_period_append(&window->sum, cut);
			window->ended = cut_ns >= window->edge_ns;
			if (window->ended)
				begin_gap(pull, window, cut_ns);
		} else if (cut_ns >= window->edge_ns) {
			window->begun = true;
			window->edge_ns = cut_ns + window->duration_ns;
		}
	}
	pthread_cond_broadcast(&pull->changed);
}

static bool wait_for(struct rbp_pull *pull, const bool *done, uint64_t deadline_ns)
{
	while (!*done && !pull->interrupted && rbp_wait_until(&pull->changed, &pull->mutex, deadline_ns))
		;
	return *done;
}

/* Asks for a cut, and waits for one to set *done. */
static bool cut_for(struct rbp_pull *pull, const bool *done)
{
	if (!*done)
		eventfd_write(pull->cut_fd, 1);
	return wait_for(pull, done, rbp_now_ns() + CUT_TIMEOUT_NS);
}

static struct window **free_place(struct rbp_pull *pull)
{
	for (size_t i = 0; i < MAX_WAITING; i++)
		if (!pull->windows[i])
			return &pull->windows[i];
	return NULL;
}

int rbp_pull_window(struct rbp_pull *pull, const char *scrape_key, uint64_t duration_ns, struct rbp_profile **out)
{
	RBP_LOCK(&pull->mutex);
	struct window window = { .scrape_key = scrape_key, .duration_ns = duration_ns, .edge_ns = rbp_now_ns() };
	struct window **place = free_place(pull);

	if (!place)
		return -EBUSY;
	take_gap(pull, &window);
	*place = &window;
	if (cut_for(pull, &window.begun) && !wait_for(pull, &window.ended, window.edge_ns) && !pull->interrupted)
		cut_for(pull, &window.ended);
	*place = NULL;
	if (!window.ended) {
		rbp_profile_free(&window.sum);
		return -EAGAIN;
	}
	*out = window.sum;
	return 0;
}

static int cut_now(struct rbp_pull *pull)
{
	struct window window = { .edge_ns = rbp_now_ns() }, **place = free_place(pull);

	if (!place)
		return -EBUSY;
	*place = &window;
	cut_for(pull, &window.begun);
	*place = NULL;
	return window.begun ? 0 : -EAGAIN;
}

int rbp_pull_totals(struct rbp_pull *pull, enum rbp_view_kind view, const char *service, struct rbp_profile **out)
{
	RBP_LOCK(&pull->mutex);
	int ret = 0;

	if (!pull->totals[view])
		pull->totals[view] = rbp_totals_new(view, MAX_TOTAL_ENTRIES);
	while (!ret && !(*out = rbp_totals_scrape(pull->totals[view], service)))
		ret = cut_now(pull);
	return ret;
}

static bool had_type(const struct rbp_pull *pull, enum rbp_type_id type)
{
	return pull->types && rbp_type_index(pull->types, type) >= 0;
}

int rbp_pull_check_type(struct rbp_pull *pull, enum rbp_type_id type)
{
	RBP_LOCK(&pull->mutex);

	if (had_type(pull, type))
		return 0;
	/* A reload may have turned it on since the last cut. */
	int ret = cut_now(pull);

	return ret || had_type(pull, type) ? ret : -ENOENT;
}

char *rbp_pull_absence(struct rbp_pull *pull, const char *service)
{
	RBP_LOCK(&pull->mutex);
	RBP_CLEANUP(rbp_free) char *asked = NULL;
	RBP_CLEANUP(rbp_free) char *running = NULL;
	uint32_t count = pull->services.entries.count, id;

	if (rbp_pool_find(&pull->services, service, strlen(service), &id))
		return NULL;
	rbp_shell_append(&asked, service);
	for (id = 0; id < count && id < MAX_NAMED_SERVICES; id++)
		rbp_shell_append(&running, rbp_pool_at(&pull->services, id)->bytes);
	return rbp_format("No service named %s is running. %s%s%s", asked,
			  running ? "These are: " : "Nor is any other.", running ?: "", id < count ? " and more" : "");
}

void rbp_pull_interrupt(struct rbp_pull *pull, bool interrupted)
{
	RBP_LOCK(&pull->mutex);

	pull->interrupted = interrupted;
	pthread_cond_broadcast(&pull->changed);
}

void rbp_pull_free(struct rbp_pull **pull)
{
	struct rbp_pull *old = *pull;

	if (!old)
		return;
	for (enum rbp_view_kind view = 0; view < RBP_VIEWS; view++)
		rbp_totals_free(&old->totals[view]);
	expire_gaps(old, UINT64_MAX);
	RBP_VEC_FREE(&old->gaps);
	rbp_profile_free(&old->types);
	rbp_pool_clear(&old->services);
	rbp_free(pull);
}
