#include "export/routes.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/shell.h"
#include "base/text.h"
#include "base/units.h"
#include "format/pprof.h"
#include "http/secret.h"
#include "profile/statistics.h"

#define PREFIX "/debug/pprof/"
#define BEARER "Bearer "
#define DEFAULT_SECONDS 30
#define MAX_SECONDS 300
#define NO_VIEW RBP_VIEWS /* the period as it is */

static const struct route {
	const char *name;
	enum rbp_view_kind view;
	bool cumulative; /* unless asked for some seconds */
	const char *setting; /* of [agent], if it is only recorded with one */
	enum rbp_type_id type; /* which that setting records; it is then the default */
} routes[] = {
	{ .name = "profile", .view = RBP_VIEW_CPU },
	{ .name = "wall", .view = RBP_VIEW_WALL },
	{ .name = "all", .view = NO_VIEW },
	{ .name = "block", .view = RBP_VIEW_BLOCK, .cumulative = true },
	{ .name = "mutex", .view = RBP_VIEW_MUTEX, .cumulative = true },
	{ .name = "allocs",
	  .view = RBP_VIEW_MEMORY,
	  .cumulative = true,
	  .setting = "alloc",
	  .type = RBP_TYPE_ALLOC_SPACE },
	{ .name = "heap",
	  .view = RBP_VIEW_MEMORY,
	  .cumulative = true,
	  .setting = "heap",
	  .type = RBP_TYPE_INUSE_SPACE },
};

static const char index_page[] = "/debug/pprof/profile  CPU time\n"
				 "/debug/pprof/wall     time in any state\n"
				 "/debug/pprof/block    waits for the GVL and for locks\n"
				 "/debug/pprof/mutex    the same waits, on the holder's stack\n"
				 "/debug/pprof/allocs   allocations, with alloc = yes\n"
				 "/debug/pprof/heap     live objects, with heap = yes\n"
				 "/debug/pprof/all      everything, for `rbperf report`\n"
				 "/metrics\n"
				 "/healthz\n"
				 "/livez\n"
				 "\n"
				 "Profiles take ?seconds=N and ?service=NAME.";

static bool is_of_service(const struct rbp_profile *profile, const struct rbp_sample *sample, void *service)
{
	return strcmp(rbp_label_text(profile, sample->key.labels, RBP_LABEL_SERVICE_NAME), service) == 0;
}

/* The statistics are still those of the whole host. */
static void note_service(struct rbp_profile *profile, const char *service)
{
	RBP_CLEANUP(rbp_free) char *words = rbp_format("--service");

	rbp_shell_append(&words, service);
	rbp_stats_note_filter(profile, words, false);
}

static void replace(struct rbp_profile **profile, struct rbp_profile *by)
{
	rbp_profile_free(profile);
	*profile = by;
}

/* It is no error, since a scraper's service may not have started yet. `go tool pprof` shows the comment. */
static void note_absence(struct rbp_pull *pull, struct rbp_profile *profile, const char *service)
{
	RBP_CLEANUP(rbp_free) char *absence = profile->samples.count ? NULL : rbp_pull_absence(pull, service);

	if (absence)
		rbp_stats_remark(profile, absence);
}

static struct rbp_profile *of_service(struct rbp_pull *pull, const struct rbp_profile *period, const char *service)
{
	struct rbp_profile *chosen = rbp_profile_new_like(period);

	rbp_profile_copy(chosen, period, is_of_service, (void *)service);
	rbp_stats_copy(chosen, period);
	rbp_stats_drop_absent(chosen);
	note_service(chosen, service);
	note_absence(pull, chosen, service);
	return chosen;
}

static struct rbp_profile *as_view(const struct rbp_profile *period, enum rbp_view_kind view)
{
	struct rbp_profile *profile = rbp_view_new(view, period);
	struct rbp_slice all = rbp_slice_whole(period);

	rbp_view_add(profile, view, &all, &(struct rbp_view_limits){ 0 });
	rbp_stats_copy(profile, period);
	return profile;
}

static struct rbp_answer answer_failure(const struct route *route, int code)
{
	if (code == -EBUSY)
		return rbp_answer_text(429, "too many profiles are being taken; try again later");
	if (code != -ENOENT)
		return rbp_answer_text(503, "the agent is stopping or stalled");
	RBP_CLEANUP(rbp_free)
	char *line =
		rbp_format("this agent does not record that: set %s = yes in [agent], or stop scraping " PREFIX "%s",
			   route->setting, route->name);

	return rbp_answer_text(404, line);
}

static struct rbp_answer answer_bad_parameter(const char *parameter)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_text_fit(parameter, 60);
	RBP_CLEANUP(rbp_free)
	char *line = rbp_format("unknown or repeated parameter '%s': profiles take seconds=N and service=NAME", name);

	return rbp_answer_text(400, line);
}

static struct rbp_answer answer_profile(struct rbp_pull *pull, const struct route *route, const struct rbp_query *query)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
	bool totals = route->cumulative && !query->seconds;
	uint64_t seconds = DEFAULT_SECONDS;

	if (query->bad_parameter)
		return answer_bad_parameter(query->bad_parameter);
	if (query->seconds && rbp_integer_parse(query->seconds, 1, MAX_SECONDS, &seconds))
		return rbp_answer_text(400, "seconds must be a whole number from 1 to 300");
	if (query->service && !*query->service)
		return rbp_answer_text(400, "service is empty: give a name, or leave it out for every service");
	RBP_CLEANUP(rbp_free) char *scrape_key = rbp_format("%s %s", route->name, query->service ?: "");
	int ret = route->setting ? rbp_pull_check_type(pull, route->type) : 0;

	if (!ret)
		ret = totals ? rbp_pull_totals(pull, route->view, query->service, &profile)
			     : rbp_pull_window(pull, scrape_key, seconds * RBP_SECOND, &profile);
	if (ret)
		return answer_failure(route, ret);
	if (query->service)
		replace(&profile, of_service(pull, profile, query->service));
	if (!totals && route->view != NO_VIEW)
		replace(&profile, as_view(profile, route->view));
	if (route->setting)
		profile->default_type = rbp_type_index(profile, route->type);
	return (struct rbp_answer){ .status = 200,
				    .type = "application/octet-stream",
				    .body = rbp_period_encode(profile, rbp_pprof_write) };
}

struct rbp_answer rbp_routes_answer(struct rbp_pull *pull, const struct rbp_query *query)
{
	const char *path = query->path;

	if (strcmp(path, "/") == 0 || strcmp(path, PREFIX) == 0 || strcmp(path, "/debug/pprof") == 0)
		return rbp_answer_text(200, index_page);
	for (size_t i = 0; i < ARRAY_SIZE(routes) && rbp_starts_with(path, PREFIX); i++)
		if (strcmp(path + strlen(PREFIX), routes[i].name) == 0)
			return answer_profile(pull, &routes[i], query);
	return rbp_answer_text(404, "no such page; " PREFIX " lists them");
}

bool rbp_routes_authorized(const char *token_file, const struct rbp_query *query)
{
	RBP_CLEANUP(rbp_free) char *token = NULL;
	struct rbp_error err;

	if (!query->authorization || strncasecmp(query->authorization, BEARER, strlen(BEARER)) != 0)
		return false;
	if (rbp_secret_read(token_file, &token, &err)) {
		rbp_debug("%s", err.cause);
		return false;
	}
	/* In a time that depends only on what was sent. */
	const char *given = query->authorization + strlen(BEARER);
	size_t length = strlen(token), difference = strlen(given) ^ length;
	for (size_t i = 0; given[i]; i++)
		difference |= (unsigned char)(given[i] ^ token[i % length]);
	return !difference;
}
