#include "features/requests/calls/sites.h"

#include "features/requests/calls/libraries.h"

#define MAX_SITES 65536 /* of all processes */

static void drop_unused(struct rbp_calls *calls)
{
	for (uint32_t i = calls->sites.count; i--;) {
		struct site *site = rbp_table_at(&calls->sites, i);
		uint64_t id = site->id;

		if (site->is_used) {
			site->is_used = false;
			continue;
		}
		rbp_table_remove(&calls->sites, &id);
		calls->all->used[SHARED_SITES]--;
		calls->has_missed = true;
	}
}

static bool make_room(struct rbp_calls *calls)
{
	while (!take_place(calls, SHARED_SITES, MAX_SITES, calls->sites.count)) {
		if (!calls->sites.count)
			return false;
		drop_unused(calls);
	}
	return true;
}

void rbp_site_take(struct rbp_calls *calls, const struct rbp_observation *observation)
{
	struct site site = rbp_site_of(calls, observation);

	site.id = observation->record->requests.site;
	site.is_known = site.is_used = true;
	if (rbp_table_find(&calls->sites, &site.id) || make_room(calls))
		*(struct site *)rbp_table_get(&calls->sites, &site.id, NULL) = site;
}

const struct site *rbp_site_find(struct rbp_calls *calls, uint64_t id)
{
	struct site *site = rbp_table_find(&calls->sites, &id);

	if (site)
		site->is_used = true;
	return site;
}

void rbp_sites_recover(struct rbp_calls *calls)
{
	if (!calls->has_missed)
		return;
	calls->has_missed = false;
	vm_of(calls)->salt++;
	calls->target->ruby->vm.generation++;
}

void rbp_site_renew(struct site *site, struct rbp_copier *copier)
{
	site->stack = rbp_copy_stack(copier, site->stack);
	site->caller = rbp_copy_stack(copier, site->caller);
}

void rbp_sites_renew(struct rbp_calls *calls, struct rbp_copier *copier)
{
	drop_unused(calls);
	RBP_TABLE_EACH(struct site, site, &calls->sites)
		rbp_site_renew(site, copier);
}

void rbp_sites_clear(struct rbp_calls *calls)
{
	calls->all->used[SHARED_SITES] -= calls->sites.count;
	rbp_table_clear(&calls->sites);
}
