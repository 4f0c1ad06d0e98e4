#include "analysis/finding.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "profile/names.h"

#define MAX_LISTED 3
#define MAX_VICTIMS 3
#define MAX_PARTIES 20
#define LEAST_CULPRIT_PERCENT 10
#define SOLE_PARTY_PERCENT 90 /* of a method's share, for it to be given to one party */
#define LEAST_VICTIM_PERCENT 4
#define LEAST_SERVER_PERCENT 25
#define NAME_WIDTH 100
#define PLACE_WIDTH 60

json_t *rbp_finding_new(const char *kind, int64_t lost_ns, const char *arguments, const char *title, ...)
{
	va_list values;

	va_start(values, title);
	json_t *text = json_vsprintf(title, values);
	va_end(values);
	return rbp_allocated(json_pack("{ss sI so s[] s[] s[] ss}", "kind", kind, "lost_ns", (json_int_t)lost_ns,
				       "title", text, "details", "culprits", "victims", "next", arguments));
}

void rbp_finding_detail(json_t *finding, const char *role, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	json_array_append_new(json_object_get(finding, "details"),
			      json_pack("{ss so}", "role", role, "text", json_vsprintf(format, values)));
	va_end(values);
}

char *rbp_name_text(const char *name)
{
	return rbp_text_fit(name, NAME_WIDTH);
}

static const char *file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* `shown` is an end of `path`. Ruby calls some files <internal:/a/path.rb>, and some (eval at /a/path.rb:6). */
static char *place_from(const char *path, const char *shown, int64_t line)
{
	int length = (int)strlen(shown) - (shown > path && *path == '<' && rbp_ends_with(shown, ">"));
	const char *eval = shown > path && rbp_starts_with(path, "(eval at ") ? "(eval at " : "";

	return line ? rbp_format("%s%.*s:%" PRId64, eval, length, shown, line)
		    : rbp_format("%s%.*s", eval, length, shown);
}

char *rbp_shortest_place_text(const char *path, int64_t line)
{
	RBP_CLEANUP(rbp_free) char *place = place_from(path, file_name(path), line);

	return rbp_text_printable(place);
}

/* A Rails application has many an index.html.erb and base.rb, so a path under app/ or lib/ keeps its folders. */
char *rbp_place_text(const char *path, int64_t line, size_t width)
{
	const char *shown = file_name(path);

	for (const char *at = strchr(path, '/'); at; at = strchr(at + 1, '/'))
		if ((rbp_starts_with(at, "/app/") || rbp_starts_with(at, "/lib/")) && at > path &&
		    rbp_text_width(at + strlen("/app/")) + strlen(":1000") <= width)
			shown = at + strlen("/app/");
	RBP_CLEANUP(rbp_free) char *place = place_from(path, shown, line);

	return rbp_text_fit(place, width);
}

json_t *rbp_location_json(const struct rbp_profile *profile, uint32_t location)
{
	const struct rbp_location *place = rbp_profile_location_at(profile, location);
	const struct rbp_function *function = rbp_profile_function_at(profile, place->function);

	return json_pack("{ss ss si}", "name", rbp_profile_text(profile, function->name), "file",
			 rbp_profile_text(profile, function->file), "line", place->line);
}

char *rbp_location_text(const struct rbp_profile *profile, uint32_t location)
{
	const struct rbp_location *place = rbp_profile_location_at(profile, location);
	const struct rbp_function *function = rbp_profile_function_at(profile, place->function);
	RBP_CLEANUP(rbp_free) char *name = rbp_name_text(rbp_profile_text(profile, function->name));
	/* A leaf in JIT code has no line, so the method's first one has to do. */
	RBP_CLEANUP(rbp_free)
	char *file = rbp_place_text(rbp_profile_text(profile, function->file),
				    place->line ? place->line : function->start_line, PLACE_WIDTH);

	return *file ? rbp_format("%s (%s)", name, file) : RBP_TAKE(name);
}

static char *party_text(const struct rbp_breakdown *breakdown, const struct rbp_party *party)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_name_text(rbp_profile_text(breakdown->profile, party->key.name));

	if (party->key.kind == RBP_PARTY_OUTSIDE)
		return rbp_format("requests outside their action");
	if (party->key.kind == RBP_PARTY_STACKLESS)
		return rbp_format("time without a stack");
	if (party->key.kind == RBP_PARTY_THREAD)
		return *name ? rbp_format("thread \"%s\"", name) : rbp_format("an unknown thread");
	return RBP_TAKE(name);
}

static void set_party(json_t *object, const struct rbp_breakdown *breakdown, const struct rbp_party *party)
{
	const char *name = rbp_profile_text(breakdown->profile, party->key.name);

	json_object_update_new(object, json_pack("{ss? ss? sb}", "endpoint",
						 party->key.kind == RBP_PARTY_ENDPOINT ? name : NULL, "thread",
						 party->key.kind == RBP_PARTY_THREAD && *name ? name : NULL,
						 "outside_actions", party->key.kind == RBP_PARTY_OUTSIDE));
}

/* What the method was doing for most of its share, as ", asleep in Kernel#sleep"; or "". */
static char *activity_text(const struct rbp_profile *profile, const struct rbp_table *facts, struct rbp_share method)
{
	static const char *const doings[RBP_STATES] = { "",
							"",
							" waiting for a core",
							" waiting for the GVL",
							" waiting for another lock",
							" blocked on I/O",
							" asleep",
							" waiting",
							" stopped",
							"" };
	struct rbp_share state = rbp_facts_heaviest(facts, RBP_BY_METHOD, method.key[0], RBP_BY_STATE);
	struct rbp_share leaf = rbp_facts_heaviest(facts, RBP_BY_METHOD, method.key[0], RBP_BY_LEAF);
	const char *doing = state.value > method.value / 2 ? doings[state.key[1]] : "";
	RBP_CLEANUP(rbp_free)
	char *name = rbp_name_text(rbp_profile_text(profile, rbp_profile_function_at(profile, leaf.key[1])->name));

	if (leaf.value > method.value / 2 && leaf.key[1] != method.key[0])
		return rbp_format(", mostly%s in %s", doing, name);
	return rbp_format("%s%s", *doing ? ", mostly" : "", doing);
}

/* OrdersController#checkout goes without saying beside OrdersController#charge_card. */
static bool shares_class(const char *method, const char *endpoint)
{
	const char *found = strchr(endpoint, '#');
	RBP_CLEANUP(rbp_free)
	char *class = rbp_format("%.*s#", (int)(found ? found - endpoint : (long)strlen(endpoint)), endpoint);

	found = strstr(method, class);
	return found && (found == method || found[-1] == ' ');
}

/* Those of the facts' parties that have a share of the method, the largest first. */
static rbp_shares parties_of(const struct rbp_table *facts, uint32_t method)
{
	rbp_shares shares = rbp_facts_rank(facts, RBP_BY_METHOD, RBP_BY_PARTY);
	size_t kept = 0;

	RBP_VEC_EACH(share, &shares)
		if (share->key[0] == method)
			shares.items[kept++] = *share;
	shares.count = kept;
	return shares;
}

static const char *preposition(const struct rbp_party *party)
{
	return party->key.kind == RBP_PARTY_THREAD ? "on" : "for";
}

/* ` on thread "a" (50%) and thread "b" (49%)`, in percent of `total`. */
static char *parties_text(const struct rbp_breakdown *breakdown, const rbp_shares *owners, int64_t total)
{
	size_t named = owners->count > MAX_LISTED ? MAX_LISTED - 1 : owners->count;
	char *text = rbp_format(" %s", preposition(rbp_party_at(breakdown, owners->items[0].key[1])));

	for (size_t i = 0; i <= named && i < owners->count; i++) {
		RBP_CLEANUP(rbp_free) char *before = text;
		RBP_CLEANUP(rbp_free)
		char *who = party_text(breakdown, rbp_party_at(breakdown, owners->items[i].key[1]));

		if (i == named)
			text = rbp_format("%s and %zu more", before, owners->count - named);
		else
			text = rbp_format("%s%s %s (%.0f%%)", before,
					  !i			   ? ""
					  : i + 1 == owners->count ? " and"
								   : ",",
					  who, rbp_percent(owners->items[i].value, total));
	}
	return text;
}

static json_t *parties_json(const struct rbp_breakdown *breakdown, const rbp_shares *owners)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < RBP_MIN(owners->count, MAX_PARTIES); i++) {
		json_t *row = json_pack("{sI}", "ns", (json_int_t)owners->items[i].value);

		set_party(row, breakdown, rbp_party_at(breakdown, owners->items[i].key[1]));
		json_array_append_new(rows, row);
	}
	return rows;
}

static void add_culprit(json_t *finding, const char *role, const struct rbp_breakdown *breakdown,
			const struct rbp_table *facts, struct rbp_share method)
{
	static const struct rbp_party several = { .key = { RBP_PARTY_THREAD, 0 } };
	const struct rbp_profile *profile = breakdown->profile;
	uint32_t location = rbp_facts_heaviest(facts, RBP_BY_METHOD, method.key[0], RBP_BY_LINE).key[1];
	RBP_CLEANUP(rbp_shares_free) rbp_shares owners = parties_of(facts, method.key[0]);
	const struct rbp_party *party = rbp_party_at(breakdown, owners.items[0].key[1]);
	bool sole = rbp_percent(owners.items[0].value, method.value) >= SOLE_PARTY_PERCENT;
	int64_t total = rbp_facts_sum(facts, RBP_BY_NOTHING, 0);
	double percent = rbp_percent(method.value, total);
	json_t *culprit = rbp_location_json(profile, location);
	RBP_CLEANUP(rbp_free) char *place = rbp_location_text(profile, location);
	RBP_CLEANUP(rbp_free) char *activity = activity_text(profile, facts, method);
	RBP_CLEANUP(rbp_free) char *who = sole ? party_text(breakdown, party) : parties_text(breakdown, &owners, total);

	set_party(culprit, breakdown, sole ? party : &several);
	json_object_set_new(culprit, "ns", json_integer(method.value));
	json_object_set_new(culprit, "parties", parties_json(breakdown, &owners));
	json_array_append_new(json_object_get(finding, "culprits"), culprit);
	if (strcmp(place, RBP_FRAME_UNSEEN_HOLDER) == 0)
		rbp_finding_detail(finding, role, "%.0f%% not known: this kind of lock does not say who holds it",
				   percent);
	else if (!rbp_profile_function_at(profile, method.key[0])->file && *place == '[')
		rbp_finding_detail(finding, role, "%.0f%% not seen: %s", percent, place);
	else if (!sole)
		rbp_finding_detail(finding, role, "%.0f%% %s%s%s", percent, place, who, activity);
	else if (shares_class(place, who))
		rbp_finding_detail(finding, role, "%.0f%% %s%s", percent, place, activity);
	else
		rbp_finding_detail(finding, role, "%.0f%% %s %s %s%s", percent, place, preposition(party), who,
				   activity);
}

void rbp_finding_culprits(json_t *finding, const char *role, const struct rbp_breakdown *breakdown,
			  const struct rbp_table *facts)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares methods = rbp_facts_rank(facts, RBP_BY_METHOD, RBP_BY_NOTHING);
	int64_t total = rbp_facts_sum(facts, RBP_BY_NOTHING, 0);

	for (size_t i = 0; i < RBP_MIN(methods.count, MAX_LISTED); i++)
		if (!i || rbp_percent(methods.items[i].value, total) >= LEAST_CULPRIT_PERCENT)
			add_culprit(finding, role, breakdown, facts, methods.items[i]);
}

static void describe_victim(json_t *finding, const struct rbp_breakdown *breakdown, const struct rbp_share *victim)
{
	const struct rbp_party *party = rbp_party_at(breakdown, victim->key[0]);
	RBP_CLEANUP(rbp_free) char *who = party_text(breakdown, party);

	if (rbp_profile_find_comment(breakdown->profile, RBP_COMMENT_FILTER))
		rbp_finding_detail(finding, "victim", "%s: %s", who, rbp_duration_text(victim->value).text);
	else
		rbp_finding_detail(finding, "victim", "%s: %s, %.0f%% of %s busy time", who,
				   rbp_duration_text(victim->value).text, rbp_percent(victim->value, party->busy_ns),
				   party->key.kind == RBP_PARTY_OUTSIDE ? "their" : "its");
}

/* The victims of one sort that have no line of their own. */
struct rest {
	const struct rbp_party *largest;
	size_t count;
	int64_t lost_ns;
};

static void describe_rest(json_t *finding, const struct rbp_breakdown *breakdown, const struct rest *rest)
{
	RBP_CLEANUP(rbp_free) char *who = party_text(breakdown, rest->largest);

	if (rest->count == 1)
		rbp_finding_detail(finding, "victim", "%s: %s", who, rbp_duration_text(rest->lost_ns).text);
	else
		rbp_finding_detail(finding, "victim", "%s and %zu more: %s", who, rest->count - 1,
				   rbp_duration_text(rest->lost_ns).text);
}

void rbp_finding_victims(json_t *finding, const struct rbp_breakdown *breakdown, const struct rbp_table *facts)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares victims = rbp_facts_rank(facts, RBP_BY_VICTIM, RBP_BY_NOTHING);
	int64_t total = rbp_facts_sum(facts, RBP_BY_NOTHING, 0), of_servers = 0, stackless = 0;
	struct rest rests[2] = { 0 }; /* endpoints, then threads */
	size_t listed = 0;

	RBP_VEC_EACH(victim, &victims)
		if (rbp_party_at(breakdown, victim->key[0])->key.kind != RBP_PARTY_THREAD)
			rbp_value_add(&of_servers, victim->value);
	RBP_VEC_EACH(victim, &victims) {
		const struct rbp_party *party = rbp_party_at(breakdown, victim->key[0]);

		if (party->key.kind == RBP_PARTY_STACKLESS) {
			stackless = victim->value;
			continue;
		}
		json_t *row = json_pack("{sI sI}", "lost_ns", (json_int_t)victim->value, "busy_ns",
					(json_int_t)party->busy_ns);
		double percent = rbp_percent(victim->value, total);
		/* A server's own threads would crowd out its endpoints. */
		bool minor =
			party->key.kind == RBP_PARTY_THREAD && rbp_percent(of_servers, total) >= LEAST_SERVER_PERCENT;

		set_party(row, breakdown, party);
		json_array_append_new(json_object_get(finding, "victims"), row);
		if (minor || listed == MAX_VICTIMS || (listed && percent < LEAST_VICTIM_PERCENT)) {
			struct rest *rest = &rests[party->key.kind == RBP_PARTY_THREAD];

			rest->largest = rest->count++ ? rest->largest : party;
			rbp_value_add(&rest->lost_ns, victim->value);
		} else {
			describe_victim(finding, breakdown, victim);
			listed++;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(rests); i++)
		if (rests[i].largest && rbp_percent(rests[i].lost_ns, total) >= LEAST_VICTIM_PERCENT)
			describe_rest(finding, breakdown, &rests[i]);
	if (rbp_percent(stackless, total) >= LEAST_VICTIM_PERCENT)
		rbp_finding_detail(finding, "victim", "not known for %s, which has no stack",
				   rbp_duration_text(stackless).text);
}
