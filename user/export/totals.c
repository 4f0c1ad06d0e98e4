/*
 * Go's block, mutex and memory profiles count from the start, and a scraper subtracts one scrape from the next. Such
 * totals grow for ever, so some must be forgotten. The scraper already has what it was served, and takes totals that
 * fall for a restart. So each service's totals are kept in two parts, and the served part is the first to go.
 */
#include "export/totals.h"

#include <string.h>

#include "base/log.h"
#include "export/identity.h"
#include "profile/parts.h"
#include "profile/statistics.h"

/* Processes name themselves, so their number of names needs a bound. */
#define MAX_SERVICES 1000
#define GONE_NS (3600 * RBP_SECOND)

struct service {
	char *name;
	struct rbp_profile *served, *unserved; /* up to its last scrape, and since; either may be NULL */
	struct rbp_slice arriving; /* its samples in the cut that is being added */
	uint64_t seen_ns;
	bool scraped;
};

struct rbp_totals {
	enum rbp_view_kind view;
	size_t max_entries;
	struct rbp_profile *blank; /* the time that they cover, without samples */
	RBP_VEC(struct service) services;
	uint64_t restarted, dropped;
};

struct rbp_totals *rbp_totals_new(enum rbp_view_kind view, size_t max_entries)
{
	struct rbp_totals *totals = rbp_alloc(1, sizeof(*totals));

	*totals = (struct rbp_totals){ .view = view, .max_entries = max_entries };
	return totals;
}

static size_t entries(const struct rbp_profile *profile)
{
	return profile && profile->samples.count ? profile->samples.count + profile->stacks.count : 0;
}

static size_t service_entries(const struct service *service)
{
	return entries(service->served) + entries(service->unserved);
}

static void drop_unserved(struct rbp_totals *totals, struct service *service)
{
	if (entries(service->unserved)) {
		totals->dropped++;
		if (service->scraped)
			rbp_warn("scrape them more often, or with ?seconds=N",
				 "the %s totals are full: what %s added since its last scrape is dropped",
				 rbp_view_name(totals->view), service->name);
		service->scraped = false;
	}
	rbp_profile_free(&service->unserved);
}

static void clear_service(struct service *service)
{
	rbp_profile_free(&service->served);
	rbp_profile_free(&service->unserved);
	rbp_free(&service->name);
}

/* Gives up one thing, if there are too many: a service that has gone, else what was served, else what was not. */
static bool make_room(struct rbp_totals *totals, uint64_t now_ns)
{
	struct service *largest = totals->services.items, *stalest = largest;
	bool too_many_services = totals->services.count > MAX_SERVICES;
	size_t sum = 0;

	RBP_VEC_EACH(service, &totals->services) {
		sum += service_entries(service);
		if (service_entries(service) > service_entries(largest))
			largest = service;
		if (service->seen_ns < stalest->seen_ns)
			stalest = service;
	}
	if (!largest || (sum <= totals->max_entries && !too_many_services))
		return false;
	if (too_many_services || now_ns - stalest->seen_ns > GONE_NS) {
		totals->restarted += entries(stalest->served) > 0;
		drop_unserved(totals, stalest);
		clear_service(stalest);
		*stalest = totals->services.items[--totals->services.count];
	} else if (largest->served) {
		totals->restarted++;
		rbp_profile_free(&largest->served);
	} else {
		drop_unserved(totals, largest);
	}
	return true;
}

static struct service *find_service(const struct rbp_totals *totals, const char *name)
{
	RBP_VEC_EACH(service, &totals->services)
		if (strcmp(service->name, name) == 0)
			return service;
	return NULL;
}

static struct rbp_profile *copy_of(const struct rbp_profile *profile)
{
	struct rbp_profile *copy = NULL;

	if (profile)
		rbp_period_append(&copy, profile);
	return copy;
}

/* Not those that are new for each process, thread or request. */
static bool is_lasting_label(const char *key)
{
	bool is_id = rbp_key_is(key, RBP_LABEL_PID) || rbp_ends_with(key, "_id");

	return rbp_key_is(key, RBP_LABEL_CONTAINER_ID) || (!is_id && !rbp_is_time_label(key));
}

static void append(struct rbp_profile **sum, enum rbp_view_kind view, const struct rbp_profile *cut,
		   struct rbp_slice slice)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *part = rbp_view_new(view, cut);

	if (slice.count)
		rbp_view_add(part, view, &slice, &(struct rbp_view_limits){ .keep_label = is_lasting_label });
	rbp_parts_copy(part, cut);
	rbp_period_append(sum, part);
}

void rbp_totals_add(struct rbp_totals *totals, const struct rbp_profile *cut, uint64_t cut_ns)
{
	RBP_CLEANUP(rbp_groups_clear) struct rbp_groups groups = rbp_groups_new(cut, rbp_is_service_label);

	/* First, so that the newest cut is always whole. */
	while (make_room(totals, cut_ns))
		;
	RBP_VEC_EACH(slice, &groups.slices) {
		const char *name = rbp_label_text(cut, rbp_slice_labels(slice), RBP_LABEL_SERVICE_NAME);
		struct service *service = find_service(totals, name);

		if (!service) {
			RBP_VEC_PUSH(&totals->services,
				     { .name = rbp_format("%s", name), .unserved = copy_of(totals->blank) });
			service = &totals->services.items[totals->services.count - 1];
		}
		service->arriving = *slice;
		service->seen_ns = cut_ns;
	}
	/* Those without samples too: they have no live objects any more. */
	RBP_VEC_EACH(service, &totals->services) {
		append(&service->unserved, totals->view, cut, service->arriving);
		service->arriving = (struct rbp_slice){ 0 };
	}
	append(&totals->blank, totals->view, cut, (struct rbp_slice){ 0 });
}

static const struct rbp_profile *serve(struct service *service)
{
	if (service->unserved)
		rbp_period_append(&service->served, service->unserved);
	rbp_profile_free(&service->unserved);
	service->scraped = true;
	return service->served;
}

struct rbp_profile *rbp_totals_scrape(struct rbp_totals *totals, const char *name)
{
	struct service *named = name ? find_service(totals, name) : NULL;
	struct rbp_profile *profile = copy_of(named ? serve(named) : totals->blank);

	if (!profile)
		return NULL;
	if (!name)
		RBP_VEC_EACH(service, &totals->services)
			rbp_profile_copy(profile, serve(service), NULL, NULL);
	rbp_stat_add(profile, RBP_STAT_RESTARTED_TOTALS, totals->restarted);
	rbp_stat_add(profile, RBP_STAT_DROPPED_TOTALS, totals->dropped);
	return profile;
}

void rbp_totals_free(struct rbp_totals **totals)
{
	if (!*totals)
		return;
	RBP_VEC_EACH(service, &(*totals)->services)
		clear_service(service);
	RBP_VEC_FREE(&(*totals)->services);
	rbp_profile_free(&(*totals)->blank);
	rbp_free(totals);
}
