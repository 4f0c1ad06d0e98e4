#include "profile/window.h"

#include "profile/copy.h"
#include "profile/periods.h"
#include "profile/statistics.h"

static struct rbp_profile **period_at(struct rbp_window *window, size_t index)
{
	return &window->periods[index % ARRAY_SIZE(window->periods)];
}

void rbp_window_add(struct rbp_window *window, struct rbp_profile *period)
{
	struct rbp_profile **slot = period_at(window, window->count++);

	rbp_profile_free(slot);
	*slot = period;
}

static void subtract(struct rbp_profile *sum, const struct rbp_profile *period)
{
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(sum, period);

	for (uint32_t i = 0; i < period->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(period, i);
		int64_t values[RBP_MAX_SAMPLE_TYPES];

		for (uint32_t type = 0; type < period->type_count; type++)
			values[type] = -sample->values[type];
		rbp_copy_sample(&copier, sample->key, values);
	}
}

/* Whether the sum can be brought up to date, by subtracting the periods before `first` and adding the new ones. */
static bool can_slide(const struct rbp_window *window, size_t first, size_t length)
{
	bool overlaps = window->sum && first >= window->first && first < window->end;
	bool has_its_periods = window->count - window->first <= ARRAY_SIZE(window->periods);
	/* Stacks that have left stay in the sum as zeros, so it is built anew now and then. */
	bool is_fresh = first < window->built_from + length;

	return overlaps && has_its_periods && is_fresh;
}

const struct rbp_profile *rbp_window_sum(struct rbp_window *window, size_t length)
{
	size_t first = rbp_excess(window->count, length);

	if (!window->count)
		return NULL;
	if (!can_slide(window, first, length)) {
		rbp_profile_free(&window->sum);
		window->sum = rbp_profile_new_like(*period_at(window, first));
		window->built_from = window->first = window->end = first;
	}
	struct rbp_profile *sum = window->sum;

	for (; window->first < first; window->first++)
		subtract(sum, *period_at(window, window->first));
	for (; window->end < window->count; window->end++)
		rbp_profile_copy(sum, *period_at(window, window->end), NULL, NULL);
	sum->start_ns = (*period_at(window, first))->start_ns;
	sum->duration_ns = 0;
	rbp_stats_drop_all(sum);
	for (size_t i = first; i < window->count; i++) {
		sum->duration_ns += (*period_at(window, i))->duration_ns;
		rbp_stats_copy(sum, *period_at(window, i));
	}
	rbp_stats_combine(sum);
	return sum;
}

void rbp_window_clear(struct rbp_window *window)
{
	for (size_t i = 0; i < ARRAY_SIZE(window->periods); i++)
		rbp_profile_free(&window->periods[i]);
	rbp_profile_free(&window->sum);
	*window = (struct rbp_window){ 0 };
}
