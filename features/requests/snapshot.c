#include "features/requests/snapshot.h"

#include "features/requests/markers.h"
#include "features/requests/names.h"
#include "features/requests/reading.h"
#include "ruby/objects/ivars.h"

struct cache {
	struct rbp_needs needs;
	struct rbp_markers markers;
	struct rbp_namer namer;
	__u64 ivar_cache[RBP_IVAR_CACHE_WORDS];
};

static struct cache *cache_new(struct rbp_ruby *ruby)
{
	struct cache *cache = rbp_alloc(1, sizeof(*cache));

	cache->markers = rbp_markers_new(&cache->needs, NULL);
	cache->namer = rbp_namer_new(ruby, ruby->process.pid, &cache->markers.lookup, rbp_reader_new(0, NULL));
	ruby->ivars = rbp_ivars_new(cache->ivar_cache, NULL);
	rbp_markers_seek(&cache->markers, ruby);
	return cache;
}

static void cache_free(struct cache *cache, struct rbp_ruby *ruby)
{
	rbp_ivars_free(&ruby->ivars);
	rbp_namer_clear(&cache->namer);
	rbp_reader_free(&cache->namer.reader);
	rbp_markers_clear(&cache->markers);
	free(cache);
}

char *rbp_requests_endpoint_of(struct rbp_ruby *ruby, void **cache, uint64_t ec)
{
	struct rbp_request_name name;

	if (!ec) {
		if (*cache)
			cache_free(RBP_TAKE(*cache), ruby);
		return NULL;
	}
	if (!*cache)
		*cache = cache_new(ruby);
	struct rbp_namer *namer = &((struct cache *)*cache)->namer;

	return rbp_request_read(namer->reader, ruby, namer->target, ec, &name) < 0 ? NULL
										   : rbp_name_resolve(namer, &name);
}
