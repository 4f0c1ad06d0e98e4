#include "analysis/findings/call_loops.h"

#include <math.h>

#include "analysis/findings/call_habits.h"
#include "analysis/findings/told.h"

#define MAX_TRANSACTIONS 100 /* lines that only begin and end them */
#define MAX_LINES 32 /* that are compared with one another */

/* One line of one loop, in all endpoints. */
struct total {
	struct total_key {
		uint32_t location, loop;
	} key;
	int64_t ns;
};

struct ranking {
	const struct rbp_profile *profile;
	struct rbp_table totals;
};

/* The largest loss in the block of that one's `transaction`; or NULL. */
static struct rbp_call_loss *loss_inside(const struct rbp_profile *profile, const rbp_call_losses *losses,
					 const struct rbp_call_loss *outer)
{
	struct rbp_call_loss *inner = NULL;

	RBP_VEC_EACH(loss, losses)
		if (loss->cost->group == outer->cost->group && (!inner || loss->ns > inner->ns) &&
		    loss->is_few == outer->is_few && !rbp_call_is_of_transaction(profile, loss->call) &&
		    rbp_stack_has_line(profile, loss->call->stack, outer->cost->key.location))
			inner = loss;
	return inner;
}

void rbp_join_transactions(const struct rbp_profile *profile, rbp_call_losses *losses)
{
	size_t joined = 0;

	RBP_VEC_EACH(outer, losses) {
		if (!rbp_call_is_of_transaction(profile, outer->call) || joined++ >= MAX_TRANSACTIONS)
			continue;
		struct rbp_call_loss *inner = loss_inside(profile, losses, outer);

		if (!inner)
			continue;
		rbp_value_add(&inner->ns, outer->ns);
		rbp_value_add(&inner->all.ns, outer->all.ns);
		rbp_value_add(&inner->gvl_wait_ns, outer->gvl_wait_ns);
		outer->ns = 0;
	}
}

static struct total *total_of(struct ranking *ranking, const struct rbp_call_loss *loss)
{
	return rbp_table_get(&ranking->totals, &(struct total_key){ loss->cost->key.location, loss->loop }, NULL);
}

/* 0 for those that may be joined. Another dependency needs another fix, and a few calls have another threshold. */
static int sort_order(const struct rbp_call_loss *a, const struct rbp_call_loss *b)
{
	if (a->cost->key.group != b->cost->key.group)
		return RBP_COMPARE(a->cost->key.group, b->cost->key.group);
	return RBP_COMPARE(a->call->dependency, b->call->dependency) ?: RBP_COMPARE(a->is_few, b->is_few);
}

/* Lines go by their totals, so that a loop that endpoints share has the same first line in each. */
static int loss_order(const void *left, const void *right, void *context)
{
	const struct rbp_call_loss *a = left, *b = right;
	struct ranking *ranking = context;
	const int orders[] = { sort_order(a, b),
			       RBP_COMPARE(rbp_call_is_of_transaction(ranking->profile, a->call),
					   rbp_call_is_of_transaction(ranking->profile, b->call)),
			       RBP_COMPARE(total_of(ranking, b)->ns, total_of(ranking, a)->ns) };

	for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
		if (orders[i])
			return orders[i];
	return RBP_COMPARE(a->cost->key.location, b->cost->key.location);
}

/* Under one iterator, or one under the other, as a callback is; and in about as many requests. */
static bool are_of_one_loop(const struct rbp_profile *profile, const struct rbp_call_loss *a,
			    const struct rbp_call_loss *b)
{
	if (RBP_MIN(a->requests, b->requests) < RBP_MAX(a->requests, b->requests) / 2)
		return false;
	return (a->loop && a->loop == b->loop) || rbp_stack_has_line(profile, a->call->stack, b->cost->key.location) ||
	       rbp_stack_has_line(profile, b->call->stack, a->cost->key.location);
}

static void add_line(struct rbp_call_loss *loop, const struct rbp_call_loss *line)
{
	rbp_value_add(&loop->ns, line->ns);
	rbp_value_add(&loop->all.ns, line->all.ns);
	rbp_value_add(&loop->gvl_wait_ns, line->gvl_wait_ns);
	rbp_value_add(&loop->joined.trips, line->named.trips);
	rbp_value_add(&loop->joined.ns, line->ns);
	loop->part = fmax(loop->part, line->part);
}

/* There are MAX_LINES at most. */
static void join_lines(const struct rbp_profile *profile, struct rbp_call_loss *lines, size_t count,
		       rbp_call_losses *loops)
{
	size_t firsts[MAX_LINES]; /* for each line, the first of its loop */

	for (size_t i = 0; i < count; i++) {
		firsts[i] = i;
		for (size_t other = 0; other < i; other++) {
			size_t kept = RBP_MIN(firsts[i], firsts[other]), given_up = RBP_MAX(firsts[i], firsts[other]);

			if (kept == given_up || !are_of_one_loop(profile, &lines[i], &lines[other]))
				continue;
			for (size_t at = 0; at <= i; at++)
				firsts[at] = firsts[at] == given_up ? kept : firsts[at];
		}
	}
	for (size_t first = 0; first < count; first++) {
		struct rbp_call_loss loop = lines[first];

		for (size_t i = count; --i > first;) {
			if (firsts[i] != first)
				continue;
			add_line(&loop, &lines[i]);
			lines[i].next = loop.next;
			loop.next = &lines[i];
		}
		if (firsts[first] == first)
			RBP_VEC_PUSH(loops, loop);
	}
}

rbp_call_losses rbp_join_loops(const struct rbp_profile *profile, rbp_call_losses *losses)
{
	struct ranking ranking = { .profile = profile, .totals = RBP_TABLE(struct total, key) };
	rbp_call_losses loops = { 0 };

	RBP_VEC_EACH(loss, losses)
		rbp_value_add(&total_of(&ranking, loss)->ns, loss->ns);
	if (losses->count)
		qsort_r(losses->items, losses->count, sizeof(*losses->items), loss_order, &ranking);
	rbp_table_clear(&ranking.totals);
	for (size_t first = 0, end = 0; first < losses->count; first = end) {
		while (end < losses->count && end - first < MAX_LINES &&
		       sort_order(&losses->items[first], &losses->items[end]) == 0)
			end++;
		join_lines(profile, &losses->items[first], end - first, &loops);
	}
	return loops;
}
