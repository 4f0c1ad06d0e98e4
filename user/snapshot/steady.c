#include "snapshot/steady.h"

#include <string.h>

#include "ruby/frames/reader.h"

#define WALKS 10
#define MAX_ROUNDS 30

struct rbp_steady {
	struct rbp_ruby *ruby;
	struct rbp_reader *reader;
	struct rbp_resolver resolver;
	struct rbp_table names;
	rbp_endpoint_reader *endpoint_of;
	void *endpoint_cache;
	__u64 known[RBP_KNOWN_WORDS]; /* spares a walk most of its reads, so that ten take less time */
	struct rbp_walk_record first; /* of a round */
	struct rbp_frame frames[RBP_MAX_FRAMES + 1];
};

_Static_assert(offsetof(struct rbp_steady, frames) ==
		       offsetof(struct rbp_steady, first) + sizeof(struct rbp_walk_record),
	       "a record's frames follow it");

struct rbp_steady *rbp_steady_new(struct rbp_ruby *ruby, struct rbp_profile *profile, rbp_endpoint_reader *endpoint_of)
{
	struct rbp_steady *steady = rbp_alloc(1, sizeof(*steady));

	steady->ruby = ruby;
	steady->reader = rbp_reader_new(RBP_MAX_FRAMES, steady->known);
	steady->resolver = (struct rbp_resolver){ .profile = profile, .known = steady->known };
	steady->names = rbp_resolver_cache();
	steady->endpoint_of = endpoint_of;
	return steady;
}

void rbp_steady_free(struct rbp_steady **steady)
{
	if (!*steady)
		return;
	if ((*steady)->endpoint_cache)
		(*steady)->endpoint_of((*steady)->ruby, &(*steady)->endpoint_cache, 0);
	rbp_reader_free(&(*steady)->reader);
	rbp_resolver_free(&(*steady)->resolver);
	rbp_table_clear(&(*steady)->names);
	rbp_free(steady);
}

static const struct rbp_walk_record *walk(struct rbp_steady *steady, uint64_t thread)
{
	return rbp_reader_walk_thread(steady->reader, steady->ruby,
				      (struct rbp_record){ .kind = RBP_RECORD_OFFCPU_START }, thread, 0);
}

/* How many frames from the root, up to `most`, both have. The last of them may be at different lines. */
static uint32_t count_shared(const struct rbp_walk_record *a, const struct rbp_walk_record *b, uint32_t most,
			     bool *moved)
{
	most = RBP_MIN(most, b->frame_count);
	for (uint32_t depth = 0; depth < most; depth++) {
		const struct rbp_frame *x = &rbp_record_frames(a)[a->frame_count - 1 - depth];
		const struct rbp_frame *y = &rbp_record_frames(b)[b->frame_count - 1 - depth];

		if (x->kind != y->kind || x->iseq != y->iseq || x->method != y->method)
			return depth;
		if (x->pc != y->pc) {
			*moved = true;
			return depth + 1;
		}
	}
	return most;
}

static bool is_same_wait(const struct rbp_view *a, const struct rbp_view *b)
{
	return a->state == b->state && a->awaited == b->awaited && !((a->flags ^ b->flags) & ~RBP_VIEW_GVL_FREE);
}

static uint32_t read_endpoint(struct rbp_steady *steady, uint64_t ec)
{
	RBP_CLEANUP(rbp_free)
	char *name = steady->endpoint_of && ec ? steady->endpoint_of(steady->ruby, &steady->endpoint_cache, ec) : NULL;

	return name ? rbp_profile_string(steady->resolver.profile, name) : 0;
}

/* Returns false, and leaves the look without an endpoint, if that has changed. */
static bool confirm_endpoint(struct rbp_steady *steady, struct rbp_steady_look *look)
{
	if (!look->moved || read_endpoint(steady, look->view.ec) == look->endpoint)
		return true;
	look->endpoint = 0;
	return false;
}

/* Leaves the frames that are believed in steady->first. */
static bool walk_round(struct rbp_steady *steady, uint64_t thread, struct rbp_steady_look *look)
{
	const struct rbp_walk_record *record = walk(steady, thread);
	struct rbp_walk_record *first = &steady->first;

	if (!record)
		return false;
	*first = *record;
	memcpy(steady->frames, rbp_record_frames(record), record->frame_count * sizeof(struct rbp_frame));
	*look = (struct rbp_steady_look){
		.view = first->view, .gc = first->gc, .depth = first->frame_count, .complete = true
	};
	look->endpoint = read_endpoint(steady, look->view.ec);
	for (int i = 1; i < WALKS; i++) {
		if (!(record = walk(steady, thread)))
			return false;
		look->depth = count_shared(first, record, look->depth, &look->moved);
		look->complete &= record->frame_count == first->frame_count && record->failed == first->failed;
		look->moved |= !is_same_wait(&first->view, &record->view);
	}
	look->complete &= look->depth == first->frame_count;
	look->moved |= !look->complete;
	memmove(steady->frames, steady->frames + first->frame_count - look->depth,
		look->depth * sizeof(struct rbp_frame));
	first->frame_count = look->depth;
	return true;
}

/* Returns whether every frame has a name. */
static bool resolve(struct rbp_steady *steady, struct rbp_steady_look *look)
{
	bool named = true;

	if (look->depth || look->complete)
		look->stack = rbp_resolve(&steady->resolver, steady->ruby, &steady->names, &steady->first, &named);
	if (!look->complete)
		look->stack = rbp_profile_push_name(steady->resolver.profile, look->stack, RBP_FRAME_CHANGING);
	return named;
}

bool rbp_steady_read(struct rbp_steady *steady, uint64_t thread, uint64_t deadline_ns, struct rbp_steady_look *look)
{
	uint64_t best = 0;

	for (int round = 0; round < MAX_ROUNDS && (!round || rbp_now_ns() < deadline_ns); round++) {
		struct rbp_steady_look tried;

		if (!walk_round(steady, thread, &tried))
			return false;
		bool confirmed = confirm_endpoint(steady, &tried), named = resolve(steady, &tried);
		/* Names count most, then the endpoint, then a whole stack, then depth. */
		uint64_t merit = (uint64_t)named << 34 | (uint64_t)confirmed << 33 | (uint64_t)tried.complete << 32 |
				 tried.depth;

		if (merit >= best) {
			best = merit;
			*look = tried;
		}
		if (named && confirmed && tried.complete)
			break;
	}
	return true;
}
