#include "store/pieces.h"

#include "format/pprof.h"
#include "profile/kept_trim.h"
#include "store/tickless.h"

#define MAX_WHOLE_NS (10 * RBP_SECOND)
#define MAX_PIECE_NS (9 * RBP_SECOND)
/* So that a cut that came a little early does not add a piece. */
#define SLACK_NS (500 * RBP_MS)
#define MIN_GROWTH_BYTES (256 << 10)
#define MAX_SAMPLES 500000

uint64_t rbp_piece_due_ns(const struct rbp_piece_clock *clock)
{
	if (clock->period_ns <= MAX_WHOLE_NS)
		return UINT64_MAX;
	/* A period whose end was skipped runs on into the next. */
	uint64_t left_ns = clock->period_ns - clock->before_ns % clock->period_ns;
	uint64_t count = (rbp_excess(left_ns, SLACK_NS) + MAX_PIECE_NS - 1) / MAX_PIECE_NS;

	return count > 1 ? clock->begun_ns + left_ns / count : UINT64_MAX;
}

bool rbp_piece_clock_cut(struct rbp_piece_clock *clock, uint64_t now, uint64_t duration_ns, bool early)
{
	clock->recorded_ns = early ? clock->recorded_ns + duration_ns : 0;
	if (early && now < rbp_piece_due_ns(clock))
		return false;
	clock->begun_ns = now;
	clock->before_ns = clock->recorded_ns;
	return early;
}

static size_t name_bytes(const struct rbp_profile *profile)
{
	return profile->strings.bytes + profile->label_sets.bytes;
}

/*
 * Each cut leaves behind the texts of the statistics, and the labels of the live objects, that it replaced. It also
 * brings as many kept requests as the whole period should have.
 */
static void compact(struct rbp_pieces *pieces)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *old = pieces->sum;

	rbp_kept_trim(old);
	pieces->sum = rbp_profile_duplicate(old);
	pieces->compact_bytes = name_bytes(pieces->sum);
}

void rbp_pieces_add(struct rbp_pieces *pieces, const struct rbp_profile *cut)
{
	rbp_period_append(&pieces->sum, cut);
	rbp_tickless_note(&pieces->tickless, cut);
	if (name_bytes(pieces->sum) > 2 * pieces->compact_bytes + MIN_GROWTH_BYTES)
		compact(pieces);
	if (pieces->count)
		rbp_period_append(&pieces->unsaved, cut);
}

struct rbp_bytes rbp_pieces_encode(struct rbp_pieces *pieces)
{
	rbp_tickless_spread(&pieces->tickless, pieces->sum);
	compact(pieces);
	return rbp_period_encode(pieces->sum, rbp_pprof_write);
}

struct rbp_piece rbp_pieces_take(struct rbp_pieces *pieces)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *unsaved = RBP_TAKE(pieces->unsaved);

	return (struct rbp_piece){ .file = rbp_period_encode(unsaved ?: pieces->sum, rbp_pprof_write),
				   .period_start_ns = pieces->sum->start_ns,
				   .index = pieces->count++ };
}

void rbp_pieces_rewind(struct rbp_pieces *pieces)
{
	rbp_profile_free(&pieces->unsaved);
	pieces->count = 0;
}

bool rbp_pieces_are_full(const struct rbp_pieces *pieces)
{
	return pieces->sum && pieces->sum->samples.count > MAX_SAMPLES;
}

void rbp_pieces_clear(struct rbp_pieces *pieces)
{
	rbp_pieces_rewind(pieces);
	rbp_profile_free(&pieces->sum);
	rbp_table_clear(&pieces->tickless);
	pieces->compact_bytes = 0;
}
