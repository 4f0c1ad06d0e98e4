#include "features/requests/keeper.h"

/* Past this many in all, an endpoint gets no more places than it has, or one if it has none. */
#define MAX_KEPT 4096

struct kept {
	struct rbp_kept_request request;
	uint64_t target;
	struct rbp_request_names names;
	bool is_saved;
};

struct shelf {
	struct shelf_key {
		struct rbp_request_names names;
		uint32_t family;
	} key;
	RBP_VEC(struct kept) kept;
};

/* One of the two reasons to keep a request. */
struct role {
	size_t places;
	bool is_slowest;
};

static const struct role roles[] = { { RBP_KEPT_SLOWEST, true }, { RBP_KEPT_ORDINARY, false } };

struct rbp_keeper rbp_keeper_new(void)
{
	return (struct rbp_keeper){ .shelves = RBP_TABLE(struct shelf, key) };
}

static bool *flag_of(struct rbp_kept_request *request, const struct role *role)
{
	return role->is_slowest ? &request->is_slowest : &request->is_ordinary;
}

static int64_t merit_of(const struct rbp_kept_request *request, const struct role *role)
{
	return role->is_slowest ? request->duration_ns : -request->id;
}

/* Returns whether the request gets a place in the role. One that has to make way loses its own. */
static bool compete(struct rbp_keeper *keeper, struct shelf *shelf, const struct rbp_kept_request *request,
		    const struct role *role)
{
	struct rbp_kept_request *weakest = NULL;
	size_t taken = 0;

	RBP_VEC_EACH(kept, &shelf->kept) {
		if (!*flag_of(&kept->request, role))
			continue;
		taken++;
		if (!weakest || merit_of(&kept->request, role) < merit_of(weakest, role))
			weakest = &kept->request;
	}
	if (!weakest || (taken < role->places && keeper->count < MAX_KEPT))
		return true;
	keeper->refused += taken < role->places && role->is_slowest;
	if (merit_of(request, role) <= merit_of(weakest, role))
		return false;
	*flag_of(weakest, role) = false;
	return true;
}

/* Frees those that have no role left. */
static void sweep(struct rbp_keeper *keeper, struct shelf *shelf)
{
	for (size_t i = shelf->kept.count; i--;) {
		struct kept *kept = &shelf->kept.items[i];

		if (kept->request.is_slowest || kept->request.is_ordinary)
			continue;
		rbp_kept_request_clear(&kept->request);
		*kept = shelf->kept.items[--shelf->kept.count];
		keeper->count--;
	}
}

struct rbp_kept_request *rbp_keeper_offer(struct rbp_keeper *keeper, const struct rbp_offer *offer,
					  const struct rbp_kept_request *request)
{
	struct shelf_key key = { { offer->names.own, offer->root_differs ? offer->names.root : 0 }, offer->family };
	struct shelf *shelf = rbp_table_get(&keeper->shelves, &key, NULL);
	struct kept kept = { .request = *request, .target = offer->target, .names = offer->names };

	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		*flag_of(&kept.request, &roles[i]) = compete(keeper, shelf, request, &roles[i]);
	if (!kept.request.is_slowest && !kept.request.is_ordinary)
		return NULL;
	sweep(keeper, shelf);
	RBP_VEC_PUSH(&shelf->kept, kept);
	keeper->count++;
	keeper->taken++;
	return &shelf->kept.items[shelf->kept.count - 1].request;
}

void rbp_keeper_name_holder(struct rbp_keeper *keeper, uint32_t stand_in, uint32_t endpoint)
{
	RBP_TABLE_EACH(struct shelf, shelf, &keeper->shelves)
		RBP_VEC_EACH(kept, &shelf->kept)
			RBP_VEC_EACH(holder, &kept->request.holders)
				holder->endpoint = holder->endpoint == stand_in ? endpoint : holder->endpoint;
}

static void write_kept(struct kept *kept, const struct rbp_sink *sink)
{
	kept->request.endpoint = rbp_roots_endpoint(sink->roots, sink->family, kept->names);
	rbp_kept_write(sink->to, sink->names, &kept->request);
}

void rbp_keeper_save(struct rbp_keeper *keeper, uint64_t target, const struct rbp_sink *sink)
{
	RBP_TABLE_EACH(struct shelf, shelf, &keeper->shelves) {
		RBP_VEC_EACH(kept, &shelf->kept) {
			if (kept->target != target || kept->is_saved)
				continue;
			write_kept(kept, sink);
			kept->is_saved = true;
		}
	}
}

void rbp_keeper_flush(struct rbp_keeper *keeper, uint64_t target, const struct rbp_sink *sink)
{
	for (uint32_t i = keeper->shelves.count; i--;) {
		struct shelf *shelf = rbp_table_at(&keeper->shelves, i);
		struct shelf_key key = shelf->key;

		RBP_VEC_EACH(kept, &shelf->kept) {
			if (kept->target != target)
				continue;
			if (sink)
				write_kept(kept, sink);
			kept->request.is_slowest = kept->request.is_ordinary = false;
		}
		sweep(keeper, shelf);
		if (shelf->kept.count)
			continue;
		RBP_VEC_FREE(&shelf->kept);
		rbp_table_remove(&keeper->shelves, &key);
	}
}
