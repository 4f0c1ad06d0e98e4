#include "analysis/summary.h"

#include <string.h>

#include "analysis/finding.h"
#include "analysis/findings.h"
#include "analysis/memory_summary.h"
#include "analysis/methods.h"
#include "analysis/notes.h"
#include "base/shell.h"
#include "base/units.h"
#include "profile/comments.h"
#include "profile/names.h"

#define FIRST_FEW 20

static json_t *process_values(const struct rbp_profile *profile, const char *key)
{
	json_auto_t *seen = json_object();
	json_t *values = json_array();

	RBP_VEC_EACH(comment, &profile->comments) {
		const char *value = rbp_comment_of_process(rbp_profile_text(profile, *comment), key);

		if (value && !json_object_get(seen, value)) {
			json_object_set_new(seen, value, json_true());
			json_array_append_new(values, json_string(value));
		}
	}
	return values;
}

static json_t *recording_json(const struct rbp_profile *profile)
{
	static const char *const keys[] = { "processes",	 "frequency_hz",     "lowest_frequency_hz", "ticks",
					    "lost_records",	 "truncated_stacks", "unknown_frames",	    "frames",
					    "self_cpu_ns",	 "bpf_ns",	     "max_rss_bytes",	    "map_bytes",
					    "unknown_endpoints", "unknown_spans" };

	if (!rbp_profile_find_comment(profile, "rbperf.format"))
		return json_null();
	json_t *recording = json_pack("{so}", "rubies", process_values(profile, "ruby"));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_set_new(recording, keys[i],
				    json_integer((json_int_t)rbp_profile_statistic(profile, keys[i])));
	return recording;
}

static json_t *states_json(const int64_t *states)
{
	json_t *object = json_object();

	for (int state = 0; state < RBP_STATES; state++)
		json_object_set_new(object, rbp_state_names[state], json_integer(states[state]));
	return object;
}

static json_t *threads_json(const struct rbp_breakdown *breakdown)
{
	if (breakdown->keys.wall < 0)
		return json_null();
	return json_pack("{sI sI sI sI so so}", "count", (json_int_t)breakdown->threads, "idle_count",
			 (json_int_t)breakdown->idle_threads, "busy_ns", (json_int_t)breakdown->busy_ns, "idle_ns",
			 (json_int_t)breakdown->idle_ns, "states", states_json(breakdown->busy), "idle_states",
			 states_json(breakdown->idle));
}

static int compare_busy(const void *left, const void *right)
{
	const struct rbp_party *a = left, *b = right;

	if (a->busy_ns != b->busy_ns)
		return a->busy_ns < b->busy_ns ? 1 : -1;
	return memcmp(&a->key, &b->key, sizeof(a->key));
}

static json_t *parties_json(const struct rbp_breakdown *breakdown, bool threads)
{
	RBP_VEC(struct rbp_party) parties = { 0 };
	json_t *rows = json_array();

	RBP_TABLE_EACH(struct rbp_party, party, &breakdown->parties)
		if (party->busy_ns > 0 && party->key.kind != RBP_PARTY_STACKLESS &&
		    (party->key.kind == RBP_PARTY_THREAD) == threads)
			RBP_VEC_PUSH(&parties, *party);
	if (parties.count)
		qsort(parties.items, parties.count, sizeof(*parties.items), compare_busy);
	RBP_VEC_EACH(party, &parties)
		json_array_append_new(rows, json_pack("{ss? sI so}", "name",
						      party->key.kind == RBP_PARTY_OUTSIDE
							      ? NULL
							      : rbp_profile_text(breakdown->profile, party->key.name),
						      "busy_ns", (json_int_t)party->busy_ns, "states",
						      states_json(party->states)));
	RBP_VEC_FREE(&parties);
	return rows;
}

static const struct rbp_party *stackless_party(const struct rbp_breakdown *breakdown)
{
	static const struct rbp_party none;
	const struct rbp_party *party =
		rbp_table_find(&breakdown->parties, &(struct rbp_party_key){ RBP_PARTY_STACKLESS, 0 });

	return party ? party : &none;
}

static json_t *stackless_json(const struct rbp_breakdown *breakdown)
{
	const struct rbp_party *party = stackless_party(breakdown);

	return party->busy_ns > 0 ? json_pack("{sI so}", "busy_ns", (json_int_t)party->busy_ns, "states",
					      states_json(party->states))
				  : json_null();
}

static json_t *waits_json(const struct rbp_profile *profile, const struct rbp_table *facts, size_t most)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares lines = rbp_facts_rank(facts, RBP_BY_LINE, RBP_BY_STATE);
	json_t *rows = json_array();

	for (size_t i = 0; i < RBP_MIN(lines.count, most); i++) {
		json_t *row = rbp_location_json(profile, lines.items[i].key[0]);

		json_object_set_new(row, "state", json_string(rbp_state_names[lines.items[i].key[1]]));
		json_object_set_new(row, "ns", json_integer(lines.items[i].value));
		json_array_append_new(rows, row);
	}
	return rows;
}

struct caller {
	struct caller_key {
		uint32_t callee, location;
	} key;
	int64_t self;
};

/* For each function that has no Ruby source, the responsible line above most of it. The caller frees the array. */
static struct caller *find_callers(const struct rbp_responsible *responsible, uint32_t type)
{
	const struct rbp_profile *profile = responsible->profile;
	RBP_CLEANUP(rbp_table_clear) struct rbp_table callers = RBP_TABLE(struct caller, key);
	struct caller *heaviest = rbp_alloc(profile->functions.count, sizeof(*heaviest));

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		uint32_t leaf = sample->key.stack;

		if (sample->values[type] <= 0 || rbp_leaf_rank(responsible, leaf) != RBP_RANK_NO_SOURCE ||
		    responsible->frames[leaf] == leaf)
			continue;
		struct caller_key key = { rbp_profile_leaf(profile, leaf),
					  rbp_profile_stack_at(profile, responsible->frames[leaf])->location };
		struct caller *caller = rbp_table_get(&callers, &key, NULL);

		rbp_value_add(&caller->self, sample->values[type]);
		if (caller->self > heaviest[key.callee].self)
			heaviest[key.callee] = *caller;
	}
	return heaviest;
}

static json_t *caller_json(const struct rbp_profile *profile, const struct caller *caller)
{
	json_t *row = caller->self ? rbp_location_json(profile, caller->key.location) : NULL;

	if (row)
		json_object_set_new(row, "self", json_integer(caller->self));
	return row;
}

static json_t *methods_json(const struct rbp_responsible *responsible, uint32_t type, size_t most)
{
	const struct rbp_profile *profile = responsible->profile;
	RBP_CLEANUP(rbp_free) struct caller *callers = find_callers(responsible, type);
	rbp_method_totals methods = { 0 };
	json_int_t total = rbp_methods_rank(profile, type, &methods);
	json_t *rows = json_array();

	for (size_t i = 0; i < RBP_MIN(methods.count, most); i++) {
		const struct rbp_method_total *method = &methods.items[i];
		const struct rbp_function *function = rbp_profile_function_at(profile, method->function);

		if (method->self <= 0 && most != SIZE_MAX)
			break;
		json_array_append_new(
			rows, json_pack("{ss ss si sI sI so?}", "name", rbp_profile_text(profile, function->name),
					"file", rbp_profile_text(profile, function->file), "line", method->hottest_line,
					"self", (json_int_t)method->self, "total", (json_int_t)method->total, "caller",
					caller_json(profile, &callers[method->function])));
	}
	RBP_VEC_FREE(&methods);
	return json_pack("{ss ss sI so}", "type", rbp_profile_text(profile, profile->types[type].name), "unit",
			 rbp_profile_text(profile, profile->types[type].unit), "total", total, "rows", rows);
}

static json_t *notes_json(const struct rbp_breakdown *breakdown)
{
	json_t *notes = rbp_notes_json(breakdown->profile);

	int64_t stackless_ns = stackless_party(breakdown)->busy_ns;

	if (stackless_ns > breakdown->busy_ns / 100)
		json_array_append_new(notes, json_sprintf("Time without a stack, whose endpoint is not known: %s.",
							  rbp_duration_text(stackless_ns).text));
	return notes;
}

static json_t *command(const struct rbp_profile *profile, const char *arguments)
{
	return profile->source
		       ? json_sprintf("rbperf report %s %s", rbp_profile_text(profile, profile->source), arguments)
		       : json_null();
}

/* The arguments that show where the busiest endpoint waits, if it mostly does; or NULL. The caller frees them. */
static char *waiting_endpoint(const struct rbp_breakdown *breakdown)
{
	const struct rbp_party *busiest = NULL;
	char *arguments = NULL;

	RBP_TABLE_EACH(struct rbp_party, party, &breakdown->parties)
		if (party->key.kind == RBP_PARTY_ENDPOINT && (!busiest || party->busy_ns > busiest->busy_ns))
			busiest = party;
	if (!busiest || busiest->states[RBP_RUNNING] >= busiest->busy_ns / 2)
		return NULL;
	arguments = rbp_format("--type wall --endpoint");
	rbp_shell_append(&arguments, rbp_profile_text(breakdown->profile, busiest->key.name));
	return arguments;
}

/* A closer look at the worst thing, or the page once the user has begun to narrow things down. */
static json_t *choose_next(const struct rbp_breakdown *breakdown, uint32_t type, json_t *findings)
{
	const struct rbp_profile *profile = breakdown->profile;
	const char *name = rbp_profile_text(profile, profile->types[type].name);
	bool plain = !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_-")];
	RBP_CLEANUP(rbp_free) char *arguments = NULL;
	json_t *finding;
	size_t i;

	json_array_foreach(findings, i, finding) json_object_set_new(
		finding, "next", command(profile, json_string_value(json_object_get(finding, "next"))));
	bool narrowed = rbp_profile_find_comment(profile, RBP_COMMENT_FILTER);

	if (type != profile->default_type && plain)
		arguments = rbp_format("--type %s -o rbperf.html", name);
	else if (!narrowed && json_array_size(findings))
		return json_incref(json_object_get(json_array_get(findings, 0), "next"));
	else if (!narrowed)
		arguments = waiting_endpoint(breakdown);
	return command(profile, arguments ? arguments : "-o rbperf.html");
}

static json_t *summarise(const struct rbp_profile *profile, uint32_t type, size_t most)
{
	RBP_CLEANUP(rbp_responsible_clear) struct rbp_responsible responsible = rbp_responsible_find(profile);
	RBP_CLEANUP(rbp_breakdown_clear) struct rbp_breakdown breakdown = rbp_breakdown_new(&responsible);
	RBP_CLEANUP(rbp_evidence_clear) struct rbp_evidence evidence = rbp_evidence_gather(&breakdown, &responsible);
	json_t *findings = rbp_findings_json(&breakdown, &evidence);
	json_t *memory = rbp_memory_summary(profile, most, findings);

	return rbp_allocated(
		json_pack("{si sI sI ss? so so so so so so so so so so so}", "format", RBP_SUMMARY_FORMAT, "start_ns",
			  (json_int_t)profile->start_ns, "duration_ns", (json_int_t)profile->duration_ns, "filter",
			  rbp_profile_find_comment(profile, RBP_COMMENT_FILTER), "recording", recording_json(profile),
			  "threads", threads_json(&breakdown), "endpoints", parties_json(&breakdown, false),
			  "other_threads", parties_json(&breakdown, true), "stackless", stackless_json(&breakdown),
			  "waits", waits_json(profile, &evidence.facts[RBP_OF_CHOSEN_WAIT], most), "methods",
			  methods_json(&responsible, type, most), "memory", memory, "findings", findings, "notes",
			  notes_json(&breakdown), "next", choose_next(&breakdown, type, findings)));
}

json_t *rbp_summary_json(const struct rbp_profile *profile, uint32_t type)
{
	return summarise(profile, type, FIRST_FEW);
}

json_t *rbp_summary_json_in_full(const struct rbp_profile *profile, uint32_t type)
{
	return summarise(profile, type, SIZE_MAX);
}
