#include "analysis/findings/culprits.h"

#include <string.h>

#include "analysis/percent.h"
#include "analysis/wording.h"
#include "profile/names.h"

#define MAX_CULPRITS 3
#define LEAST_CULPRIT_PERCENT 10 /* for any but the first */
#define MAX_LISTED_GROUPS 3
#define SOLE_GROUP_PERCENT 90 /* of a method's share, for it to be given to one group */

/* Running needs no word, and a collection shows in the stack. */
static const char *activity_word(enum rbp_state state)
{
	if (state == RBP_RUNNING || state == RBP_GC || state == RBP_UNKNOWN)
		return NULL;
	return state == RBP_LOCK ? "waiting for another lock" : rbp_state_activity(state);
}

/*
 * Says what the method was doing for most of its share, if there is one such thing: ", mostly asleep in Kernel#sleep".
 */
static void say_activity(char **text, const struct rbp_profile *profile, const struct rbp_tally *own,
			 struct rbp_share method)
{
	struct rbp_share state = rbp_tally_heaviest(own, RBP_BY_STATE), leaf = rbp_tally_heaviest(own, RBP_BY_LEAF);
	const char *doing = state.value > method.value / 2 ? activity_word(state.key) : NULL;
	bool is_in_one_callee = leaf.value > method.value / 2 && leaf.key != method.key;

	if (doing || is_in_one_callee)
		rbp_sentence_add(text, ", mostly");
	if (doing)
		rbp_sentence_add(text, " %s", doing);
	if (is_in_one_callee) {
		const struct rbp_function *callee = rbp_profile_function_at(profile, leaf.key);
		RBP_CLEANUP(rbp_free) char *name = rbp_name_text(rbp_profile_text(profile, callee->name));

		rbp_sentence_add(text, " in %s", name);
	}
}

static const char *preposition(const struct rbp_group *group)
{
	return group->key.kind == RBP_GROUP_THREAD ? "on" : "for";
}

static bool names_class_of(const char *text, const char *endpoint)
{
	RBP_CLEANUP(rbp_free) char *prefix = rbp_format("%.*s#", (int)strcspn(endpoint, "#"), endpoint);
	const char *found = strstr(text, prefix);

	return found && (found == text || found[-1] == ' ');
}

/* ` on thread "a"`. But OrdersController#checkout goes without saying after OrdersController#charge_card. */
static void say_sole_group(char **text, const struct rbp_group *group)
{
	RBP_CLEANUP(rbp_free) char *who = rbp_group_text(group);

	if (!names_class_of(*text, who))
		rbp_sentence_add(text, " %s %s", preposition(group), who);
}

/* ` on thread "a" (50%) and thread "b" (49%)`, in percent of `total`. */
static void say_groups(char **text, const rbp_group_times *groups, int64_t total)
{
	size_t named = groups->count > MAX_LISTED_GROUPS ? MAX_LISTED_GROUPS - 1 : groups->count;

	for (size_t i = 0; i < named; i++) {
		RBP_CLEANUP(rbp_free) char *who = rbp_group_text(groups->items[i].group);

		if (!i)
			rbp_sentence_add(text, " %s", preposition(groups->items[i].group));
		else
			rbp_sentence_add(text, i + 1 == groups->count ? " and" : ",");
		rbp_sentence_add(text, " %s (%.0f%%)", who, rbp_percent(groups->items[i].ns, total));
	}
	if (named < groups->count)
		rbp_sentence_add(text, " and %zu more", groups->count - named);
}

/* `own` is the part of the tally that is the method's, and is not empty. */
static struct rbp_culprit culprit_of(const struct rbp_analysis *analysis, const struct rbp_tally *own,
				     uint32_t location)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares groups = rbp_tally_rank(own, RBP_BY_GROUP);
	struct rbp_culprit culprit = { .place = rbp_place_of(analysis->profile, location), .ns = rbp_tally_total(own) };

	RBP_VEC_EACH(share, &groups)
		RBP_VEC_PUSH(&culprit.groups,
			     { .group = rbp_group_at(&analysis->breakdown, share->key), .ns = share->value });
	if (rbp_percent(groups.items[0].value, culprit.ns) >= SOLE_GROUP_PERCENT)
		culprit.sole_group = rbp_group_at(&analysis->breakdown, groups.items[0].key);
	return culprit;
}

static void add_culprit(struct rbp_finding *finding, enum rbp_role role, const struct rbp_analysis *analysis,
			const struct rbp_tally *tally, struct rbp_share method)
{
	RBP_CLEANUP(rbp_tally_clear) struct rbp_tally own = rbp_tally_where(tally, RBP_BY_METHOD, method.key);
	uint32_t location = rbp_tally_heaviest(&own, RBP_BY_LINE).key;
	struct rbp_culprit culprit = culprit_of(analysis, &own, location);
	RBP_CLEANUP(rbp_free) char *text = rbp_location_text(analysis->profile, location);
	bool is_placeholder = !*culprit.place.file && *text == '[';
	int64_t total = rbp_tally_total(tally);
	double percent = rbp_percent(method.value, total);

	RBP_VEC_PUSH(&finding->culprits, culprit);
	if (strcmp(text, RBP_FRAME_UNSEEN_HOLDER) == 0 && finding->kind != RBP_FINDING_POOL) {
		rbp_finding_add_detail(finding, role, "%.0f%% not known: this kind of lock does not say who holds it",
				       percent);
		return;
	}
	if (is_placeholder) {
		rbp_finding_add_detail(finding, role, "%.0f%% not seen: %s", percent, text);
		return;
	}
	if (culprit.sole_group)
		say_sole_group(&text, culprit.sole_group);
	else
		say_groups(&text, &culprit.groups, total);
	say_activity(&text, analysis->profile, &own, method);
	rbp_finding_add_detail(finding, role, "%.0f%% %s", percent, text);
}

void rbp_finding_add_culprits(struct rbp_finding *finding, enum rbp_role role, const struct rbp_analysis *analysis,
			      const struct rbp_tally *tally)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares methods = rbp_tally_rank(tally, RBP_BY_METHOD);
	int64_t total = rbp_tally_total(tally);

	for (size_t i = 0; i < RBP_MIN(methods.count, MAX_CULPRITS); i++)
		if (!i || rbp_percent(methods.items[i].value, total) >= LEAST_CULPRIT_PERCENT)
			add_culprit(finding, role, analysis, tally, methods.items[i]);
}
