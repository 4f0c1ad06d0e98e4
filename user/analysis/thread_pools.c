#include "analysis/thread_pools.h"

#include <ctype.h>
#include <string.h>

struct rbp_thread_pools rbp_thread_pools_new(void)
{
	return (struct rbp_thread_pools){ .members = RBP_TABLE(struct rbp_pool_member, name) };
}

void rbp_thread_pools_clear(struct rbp_thread_pools *pools)
{
	rbp_pool_clear(&pools->patterns);
	RBP_VEC_FREE(&pools->leaders);
	rbp_table_clear(&pools->members);
}

/* In "server.rb:12", the name of a thread that has none, the number is a line. The caller frees the result. */
static char *pattern_of(const char *name)
{
	size_t end = strlen(name);

	while (end && !isdigit((unsigned char)name[end - 1]))
		end--;
	size_t start = end;

	while (start && isdigit((unsigned char)name[start - 1]))
		start--;
	if (start == end || (start && name[start - 1] == ':'))
		return rbp_format("%s", name);
	return rbp_format("%.*s*%s", (int)start, name, name + end);
}

struct rbp_pool_member rbp_thread_pool_of(struct rbp_thread_pools *pools, const struct rbp_profile *profile,
					  uint32_t name)
{
	bool is_new;
	struct rbp_pool_member *member = rbp_table_get(&pools->members, &name, &is_new);

	if (!is_new)
		return *member;
	RBP_CLEANUP(rbp_free) char *pattern = pattern_of(rbp_profile_text(profile, name));
	uint32_t id = rbp_pool_add(&pools->patterns, pattern, strlen(pattern));

	if (id == pools->leaders.count)
		RBP_VEC_PUSH(&pools->leaders, name);
	member->leader = pools->leaders.items[id];
	member->pattern = rbp_pool_at(&pools->patterns, id)->bytes;
	return *member;
}
