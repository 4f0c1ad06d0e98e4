/*
 * Says which connection pool a thread waits for, and which pools it has a connection from. To see the latter takes
 * reads in every walk, so a pool is watched only while threads wait for it. docs/pools.md has the method.
 */
#include "engine/services.h"
#include "features/pools/methods.h"
#include "features/pools/reading.h"

#define WATCH_NS (30 * RBP_SECOND) /* after the last wait */
/* The second sees the records that were on their way at the first. */
#define REVISIONS 2
#define NEAR_FRAMES 32 /* from the leaf of a wait, reach the method that asks */

_Static_assert(RBP_POOLS_OF_THREAD == RBP_MAX_HELD, "an observation has room for the pools of a walk");

struct pools {
	struct rbp_engine *engine;
	struct rbp_reader *reader;
};

struct watch {
	struct rbp_pool_name name; /* empty if the watch is a fork's copy */
	uint64_t waited_ns;
	uint32_t revisions_due;
};

struct pools_target {
	struct pools *shared;
	const struct rbp_target *target;
	struct watch watches[RBP_WATCHED_POOLS]; /* beside the VM's `watched` */
	uint64_t methods_told_ns, learned_ns;
};

static bool is_valid(const struct rbp_walk_record *walk)
{
	return walk->pools.held_count <= RBP_POOLS_OF_THREAD;
}

static void *open_pools(struct rbp_engine *engine)
{
	struct pools *pools = rbp_alloc(1, sizeof(*pools));

	*pools = (struct pools){ .engine = engine, .reader = rbp_reader_new(NEAR_FRAMES, NULL) };
	return pools;
}

static uint8_t tag(void *state, const struct rbp_code *code)
{
	(void)state;
	return rbp_pool_method_tag(code);
}

static void close_pools(void *state)
{
	rbp_reader_free(&((struct pools *)state)->reader);
	free(state);
}

static void *adopt(void *state, const struct rbp_target *target, bool is_fork, void *parent)
{
	struct pools_target *own = rbp_alloc(1, sizeof(*own));

	(void)is_fork, (void)parent;
	*own = (struct pools_target){ .shared = state, .target = target };
	return own;
}

static void tell_walker(struct pools_target *own)
{
	own->target->ruby->vm.generation++;
	rbp_engine_update_vm(own->shared->engine, own->target);
}

/* Reading the holders from here fills the cache of ivars for the kernel. */
static void learn(struct pools_target *own, const struct rbp_walk_record *record)
{
	rbp_reader_learn(own->shared->reader, own->target->ruby, record->header, record->view.thread);
	own->learned_ns = rbp_engine_now(own->shared->engine);
}

/* The index of the pool among the watched, or RBP_WATCHED_POOLS. With 0, that of a free place. */
static size_t place_of(const struct rbp_ruby *ruby, uint64_t pool)
{
	size_t place = 0;

	while (place < RBP_WATCHED_POOLS && ruby->vm.pools.watched[place].pool != pool)
		place++;
	return place;
}

/* Also if there is no room to watch it, this gives its name. */
static struct rbp_pool_name watch_pool(struct pools_target *own, const struct rbp_walk_record *record,
				       enum rbp_pool_library library, uint64_t pool)
{
	struct rbp_ruby *ruby = own->target->ruby;
	uint64_t now = rbp_engine_now(own->shared->engine);
	size_t place = pool ? place_of(ruby, pool) : RBP_WATCHED_POOLS;

	if (place < RBP_WATCHED_POOLS && *own->watches[place].name.text) {
		own->watches[place].waited_ns = now;
		return own->watches[place].name;
	}
	struct rbp_pool_facts facts = rbp_pool_read(own->shared->reader, ruby, own->target->id, library, pool);

	if (pool && place == RBP_WATCHED_POOLS)
		place = place_of(ruby, 0);
	if (place < RBP_WATCHED_POOLS) {
		ruby->vm.pools.watched[place] = facts.watched;
		own->watches[place] =
			(struct watch){ .name = facts.name, .waited_ns = now, .revisions_due = REVISIONS };
		learn(own, record);
		tell_walker(own);
	}
	return facts.name;
}

/* A walk of the Ruby thread as it is now; or NULL unless it is still at this leaf. */
static const struct rbp_pools_walk *walk_again(struct rbp_reader *reader, const struct rbp_target *target,
					       uint64_t thread, uint64_t leaf)
{
	struct rbp_record header = { .kind = RBP_RECORD_OFFCPU_START, .target = target->id };
	const struct rbp_walk_record *record = rbp_reader_walk_thread(reader, target->ruby, header, thread, 0);

	return record && record->leaf == leaf ? &record->pools : NULL;
}

/* The pool that the innermost method asks, or 0. A walk lacks it until the walker knows that method. */
static uint64_t find_asked(struct pools_target *own, struct rbp_observation *observation)
{
	const struct rbp_walk_record *record = observation->record;

	if (rbp_pool_methods_take(own->target->ruby, observation->tagged, observation->tagged_count)) {
		tell_walker(own);
		own->methods_told_ns = rbp_engine_now(own->shared->engine);
	} else if (record->pools.asked || record->header.time_ns > own->methods_told_ns) {
		return record->pools.asked;
	}
	const struct rbp_pools_walk *again =
		walk_again(own->shared->reader, own->target, record->view.thread, record->leaf);

	observation->incomplete |= !again;
	return again ? again->asked : 0;
}

static void observe_wait(struct pools_target *own, struct rbp_observation *observation, enum rbp_pool_library library)
{
	if (rbp_pool_methods_asked(observation->tagged, observation->tagged_count) == library)
		observation->pools.awaited = find_asked(own, observation);
	observation->pools.name = watch_pool(own, observation->record, library, observation->pools.awaited);
}

static void observe(void *adopted, struct rbp_observation *observation)
{
	struct pools_target *own = adopted;
	const struct rbp_walk_record *record = observation->record;

	memcpy(observation->pools.held, record->pools.held, record->pools.held_count * sizeof(*record->pools.held));
	if (record->pools.is_unlearned && record->header.time_ns >= own->learned_ns)
		learn(own, record);
	if (observation->state != RBP_LOCK)
		return;
	enum rbp_pool_library library = rbp_pool_awaited(rbp_engine_profile(own->shared->engine), observation->stack);

	if (library)
		observe_wait(own, observation, library);
}

struct revision {
	const struct rbp_target *target;
	struct rbp_reader *reader;
};

static bool read_held(void *context, uint64_t thread, uint64_t leaf, uint64_t held[RBP_MAX_HELD])
{
	const struct revision *revision = context;
	const struct rbp_pools_walk *again = walk_again(revision->reader, revision->target, thread, leaf);

	if (again)
		memcpy(held, again->held, sizeof(again->held));
	return again;
}

/* A thread that fell asleep before a pool was watched may have one of its connections, and hang on to it for long. */
static void revise_sleepers(struct pools_target *own)
{
	uint32_t frames = NEAR_FRAMES;

	for (size_t i = 0; i < RBP_WATCHED_POOLS; i++)
		if (own->target->ruby->vm.pools.watched[i].test == RBP_HOLDER_IS_IN_METHOD)
			frames = rbp_engine_options(own->shared->engine)->max_frames;
	RBP_CLEANUP(rbp_reader_free) struct rbp_reader *reader = rbp_reader_new(frames, NULL);

	rbp_account_revise_pools(own->target->account, read_held,
				 &(struct revision){ .target = own->target, .reader = reader });
}

static void poll_pools(void *adopted, uint64_t now)
{
	struct pools_target *own = adopted;
	bool must_revise = false;

	for (size_t i = 0; i < RBP_WATCHED_POOLS; i++) {
		struct rbp_watched_pool *watched = &own->target->ruby->vm.pools.watched[i];
		struct watch *watch = &own->watches[i];

		if (watch->revisions_due) {
			watch->revisions_due--;
			must_revise = true;
		}
		if (!watched->pool || (watch->waited_ns && now < watch->waited_ns + WATCH_NS))
			continue;
		if (rbp_account_awaits_pool(own->target->account, watched->pool)) {
			watch->waited_ns = now;
		} else {
			*watched = (struct rbp_watched_pool){ 0 };
			*watch = (struct watch){ 0 };
			tell_walker(own);
		}
	}
	if (must_revise)
		revise_sleepers(own);
}

const struct rbp_feature rbp_pools_feature = {
	.checks.walk = is_valid,
	.open = open_pools,
	.tag = tag,
	.close = close_pools,
	.adopt = adopt,
	.observe = observe,
	.poll = poll_pools,
	.drop = free,
};
