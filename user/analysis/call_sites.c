/*
 * A call has the stack of its send, and its wait that of the read. They share the activation of the client's method,
 * but need not be at the same line of it. So a site is a function and its callers' stack.
 */
#include "analysis/call_sites.h"

#include "analysis/labels.h"

struct site {
	struct site_key {
		uint32_t callers, function;
	} key;
	enum rbp_dependency dependency;
};

static struct site_key key_of(const struct rbp_profile *profile, uint32_t stack)
{
	return (struct site_key){ rbp_profile_stack_at(profile, stack)->parent, rbp_profile_leaf(profile, stack) };
}

/* A call by an unknown client ends in Ruby's own methods, such as IO#write. Its client is the caller of those. */
static uint32_t client_of(const struct rbp_responsible *responsible, const struct rbp_call *call)
{
	uint32_t stack = call->stack;

	while (stack && !call->operation && rbp_leaf_rank(responsible, stack) == RBP_RANK_NO_SOURCE)
		stack = rbp_profile_stack_at(responsible->profile, stack)->parent;
	return stack;
}

struct rbp_call_sites rbp_call_sites_of(const struct rbp_responsible *responsible,
					const struct rbp_kept_request *request)
{
	struct rbp_call_sites sites = { .responsible = responsible, .sites = RBP_TABLE(struct site, key) };

	RBP_VEC_EACH(calls, &request->calls) {
		uint32_t client = client_of(responsible, &calls->call);

		if (!client || rbp_is_stackless(responsible->profile, client))
			continue;
		struct site_key key = key_of(responsible->profile, client);
		bool is_new;
		struct site *site = rbp_table_get(&sites.sites, &key, &is_new);

		site->dependency = is_new || site->dependency == calls->call.dependency ? calls->call.dependency
											: RBP_NO_DEPENDENCY;
	}
	return sites;
}

void rbp_call_sites_clear(struct rbp_call_sites *sites)
{
	rbp_table_clear(&sites->sites);
}

enum rbp_dependency rbp_call_sites_dependency(const struct rbp_call_sites *sites, uint32_t stack)
{
	const struct rbp_profile *profile = sites->responsible->profile;
	uint32_t own = sites->responsible->frames[stack];
	/* Outside the application's innermost line is a call that only gave it a block. */
	uint32_t end =
		rbp_leaf_rank(sites->responsible, own) == RBP_RANK_APP ? rbp_profile_stack_at(profile, own)->parent : 0;

	for (; sites->sites.count && stack != end; stack = rbp_profile_stack_at(profile, stack)->parent) {
		struct site_key key = key_of(profile, stack);
		const struct site *site = rbp_table_find(&sites->sites, &key);

		if (site)
			return site->dependency;
	}
	return RBP_NO_DEPENDENCY;
}
