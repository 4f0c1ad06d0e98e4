#include "analysis/sections/groups.h"

#include <string.h>

static int compare_busy(const void *left, const void *right)
{
	const struct rbp_group *a = *(const struct rbp_group *const *)left,
			       *b = *(const struct rbp_group *const *)right;

	if (a->busy.total_ns != b->busy.total_ns)
		return a->busy.total_ns < b->busy.total_ns ? 1 : -1;
	return memcmp(&a->key, &b->key, sizeof(a->key));
}

static void sort(rbp_group_list *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof(const struct rbp_group *), compare_busy);
}

struct rbp_busy_groups rbp_busy_groups_of(const struct rbp_breakdown *breakdown)
{
	struct rbp_busy_groups groups = { 0 };

	RBP_TABLE_EACH(struct rbp_group, group, &breakdown->groups) {
		rbp_group_list *list = group->key.kind == RBP_GROUP_THREAD ? &groups.threads : &groups.endpoints;

		if (group->busy.total_ns <= 0)
			continue;
		if (group->key.kind == RBP_GROUP_STACKLESS)
			groups.stackless = group;
		else
			RBP_VEC_PUSH(list, group);
	}
	sort(&groups.endpoints);
	sort(&groups.threads);
	return groups;
}

void rbp_busy_groups_clear(struct rbp_busy_groups *groups)
{
	RBP_VEC_FREE(&groups->endpoints);
	RBP_VEC_FREE(&groups->threads);
}
