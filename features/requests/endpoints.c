#include "features/requests/endpoints.h"

#include "features/requests/paths.h"
#include "profile/names.h"

#define MAX_REMEMBERED 4096
/* In one process and period. Past this many, a path keeps only its first segment; past twice as many, nothing. */
#define MAX_PATHS 100

struct remembered {
	uint64_t hash;
	uint32_t endpoint;
};

void rbp_endpoints_init(struct requests_target *own)
{
	own->names = RBP_TABLE(struct remembered, hash);
	own->endpoints = RBP_SET(uint32_t);
}

void rbp_endpoints_clear(struct requests_target *own)
{
	rbp_table_clear(&own->names);
	rbp_table_clear(&own->endpoints);
	rbp_namer_clear(&own->namer);
	own->paths = 0;
}

/* 0 if the name is new, and there is no room for it. */
static uint32_t admit(struct requests_target *own, const char *name, bool is_path, uint32_t most_paths)
{
	struct rbp_profile *profile = rbp_engine_profile(own->engine);
	uint32_t endpoint = rbp_profile_find_string(profile, name);

	if (rbp_table_find(&own->endpoints, &endpoint))
		return endpoint;
	/* Forks that have the same endpoints take the room only once. */
	bool is_new = endpoint == RBP_NO_STRING;

	if ((is_path && own->paths >= most_paths) || own->endpoints.count >= MAX_REQUEST_NAMES ||
	    (is_new && !rbp_engine_has_room(own->engine, own->target, MAX_REQUEST_NAMES, own->shared->counts.endpoints,
					    own->endpoints.count)))
		return 0;
	endpoint = rbp_profile_string(profile, name);
	rbp_table_get(&own->endpoints, &endpoint, NULL);
	own->paths += is_path;
	own->shared->counts.endpoints += is_new;
	return endpoint;
}

static uint32_t endpoint_of(struct requests_target *own, const char *name, bool is_path)
{
	uint32_t endpoint = admit(own, name, is_path, MAX_PATHS);
	RBP_CLEANUP(rbp_free) char *shorter = !endpoint && is_path ? rbp_path_name_shorten(name) : NULL;

	if (shorter)
		endpoint = admit(own, shorter, true, 2 * MAX_PATHS);
	return endpoint ? endpoint : rbp_profile_string(rbp_engine_profile(own->engine), RBP_OTHER_ENDPOINTS);
}

uint32_t rbp_endpoints_name(struct requests_target *own, const struct rbp_request_name *name)
{
	uint64_t hash = rbp_name_hash(name);
	const struct remembered *known = rbp_table_find(&own->names, &hash);

	if (known)
		return known->endpoint;
	RBP_CLEANUP(rbp_free) char *text = rbp_name_resolve(&own->namer, name);

	if (!text)
		return 0;
	uint32_t endpoint = endpoint_of(own, text, name->source == RBP_NAME_BY_PATH);

	if (own->names.count >= MAX_REMEMBERED)
		rbp_table_clear(&own->names);
	((struct remembered *)rbp_table_get(&own->names, &hash, NULL))->endpoint = endpoint;
	return endpoint;
}
