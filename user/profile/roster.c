#include "profile/roster.h"

#include <inttypes.h>
#include <string.h>

/*
 * An agent that wrote no instances still gave each process a `runtime_id`. The instance made of that is this letter,
 * some digits for the host and more for the id. An exec or a reload of the agent gives a process another.
 */
#define FROM_LABELS "r"
#define HOST_DIGITS 6

/* The first member is the key, and has no instance. */
struct by_pid {
	struct rbp_process_name pid, name;
	bool stated; /* in a comment */
};

struct by_origin {
	struct origin {
		int64_t pid;
		uint64_t host, container;
	} key;
	struct rbp_process_name name;
};

static uint64_t hash_label(const struct rbp_profile *profile, uint32_t labels, const char *key)
{
	return rbp_lasting_hash(0, rbp_profile_label_text(profile, labels, key));
}

static struct origin origin_of(const struct rbp_profile *profile, uint32_t labels, int64_t pid)
{
	return (struct origin){ pid, hash_label(profile, labels, "host"), hash_label(profile, labels, "container_id") };
}

static bool has_agents_labels(const struct rbp_profile *profile, uint32_t labels)
{
	return *rbp_profile_label_text(profile, labels, "host") ||
	       *rbp_profile_label_text(profile, labels, "runtime_id");
}

static void read_instances(struct rbp_roster *roster, const struct rbp_profile *input)
{
	RBP_VEC_EACH(comment, &input->comments) {
		struct rbp_process_name pid, name;
		const char *statistic = rbp_process_statistic(rbp_profile_text(input, *comment), &pid);
		const char *instance = statistic && !*pid.instance ? rbp_statistic_value(statistic, "instance") : NULL;
		RBP_CLEANUP(rbp_free)
		char *qualified = instance ? rbp_format("#process.%" PRId64 "-%s.", pid.pid, instance) : NULL;

		if (qualified && rbp_process_statistic(qualified, &name) && *name.instance &&
		    !rbp_process_is_heap(&name))
			*(struct by_pid *)rbp_table_get(&roster->by_pid, &pid, NULL) =
				(struct by_pid){ pid, name, true };
	}
}

/* Of the programs that ran under one PID in a period, the last is the one that goes on. */
static void read_runtime_ids(struct rbp_roster *roster, const struct rbp_profile *input)
{
	for (uint32_t labels = 0; labels < input->label_sets.entries.count; labels++) {
		struct rbp_process_name pid = rbp_process_of(input, labels), name = pid;

		if (!pid.pid || *pid.instance || !has_agents_labels(input, labels))
			continue;
		struct by_pid *known = rbp_table_get(&roster->by_pid, &pid, NULL);
		struct origin origin = origin_of(input, labels, pid.pid);

		if (known->stated)
			continue;
		snprintf(name.instance, sizeof(name.instance), FROM_LABELS "%0*" PRIx64 "%016" PRIx64, HOST_DIGITS,
			 origin.host >> (64 - 4 * HOST_DIGITS),
			 rbp_lasting_hash(origin.host ^ origin.container << 1,
					  rbp_profile_label_text(input, labels, "runtime_id")));
		((struct by_origin *)rbp_table_get(&roster->by_origin, &origin, NULL))->name = name;
		known->name = name;
	}
}

struct rbp_roster rbp_roster_new(const struct rbp_profile *input)
{
	struct rbp_roster roster = { RBP_TABLE(struct rbp_roster_entry, name), RBP_TABLE(struct by_pid, pid),
				     RBP_TABLE(struct by_origin, key) };
	struct rbp_process_name name;

	read_instances(&roster, input);
	read_runtime_ids(&roster, input);
	for (uint32_t labels = 0; labels < input->label_sets.entries.count; labels++) {
		name = rbp_roster_find(&roster, input, labels);
		bool added;
		struct rbp_roster_entry *entry = name.pid ? rbp_table_get(&roster.processes, &name, &added) : NULL;

		if (entry && added && has_agents_labels(input, labels))
			*entry = (struct rbp_roster_entry){ name, true, hash_label(input, labels, "host") };
	}
	RBP_VEC_EACH(comment, &input->comments) {
		if (!rbp_process_statistic(rbp_profile_text(input, *comment), &name))
			continue;
		name = rbp_roster_resolve(&roster, name);
		rbp_table_get(&roster.processes, &name, NULL);
	}
	return roster;
}

void rbp_roster_clear(struct rbp_roster *roster)
{
	rbp_table_clear(&roster->processes);
	rbp_table_clear(&roster->by_pid);
	rbp_table_clear(&roster->by_origin);
}

struct rbp_process_name rbp_roster_resolve(const struct rbp_roster *roster, struct rbp_process_name name)
{
	const struct by_pid *known = rbp_table_find(&roster->by_pid, &name);

	if (rbp_process_is_heap(&name))
		return (struct rbp_process_name){ .pid = name.pid };
	return known ? known->name : name;
}

struct rbp_process_name rbp_roster_find(const struct rbp_roster *roster, const struct rbp_profile *profile,
					uint32_t labels)
{
	struct rbp_process_name name = rbp_process_of(profile, labels);

	if (roster->by_origin.count && !*name.instance) {
		struct origin origin = origin_of(profile, labels, name.pid);
		const struct by_origin *known = rbp_table_find(&roster->by_origin, &origin);

		if (known)
			return known->name;
	}
	return rbp_roster_resolve(roster, name);
}

uint32_t rbp_roster_count_ambiguous(const struct rbp_table *names, const struct rbp_table *repeated)
{
	struct kinds {
		int64_t pid;
		bool unnamed, labelled, stated, ambiguous;
	};
	RBP_CLEANUP(rbp_table_clear) struct rbp_table pids = RBP_TABLE(struct kinds, pid);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table hosts = RBP_PROCESS_SET;
	uint32_t count = 0;

	RBP_TABLE_EACH(struct rbp_process_name, name, names) {
		struct kinds *kinds = rbp_table_get(&pids, &name->pid, NULL);
		struct rbp_process_name host = { .pid = name->pid };
		bool labelled = rbp_starts_with(name->instance, FROM_LABELS), first = true;

		memcpy(host.instance, name->instance, strlen(FROM_LABELS) + HOST_DIGITS);
		if (labelled)
			rbp_table_get(&hosts, &host, &first);
		*(labelled ? &kinds->labelled : *name->instance ? &kinds->stated : &kinds->unnamed) = true;
		kinds->ambiguous |= !first || rbp_table_find(repeated, name);
	}
	RBP_TABLE_EACH(struct kinds, kinds, &pids)
		count += kinds->ambiguous || kinds->unnamed + kinds->labelled + kinds->stated > 1;
	return count;
}
