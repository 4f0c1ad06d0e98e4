#include "merge/process_ids.h"

#include <inttypes.h>
#include <string.h>

#include "profile/statistics.h"

/*
 * An agent that wrote no instances still gave each process a `runtime_id`. The instance made of that is this letter,
 * some digits for the host and more for the id. An exec or a reload of the agent gives a process another.
 */
#define FROM_LABELS "r"
#define HOST_DIGITS 6

/* The first member is the key, and has no instance. */
struct by_pid {
	struct rbp_process_name pid, name;
	bool stated; /* by the statistic `instance` */
};

/* One period of an agent can have a PID in several containers, and a sum can have it on several hosts. */
struct by_location {
	struct location {
		int64_t pid;
		uint64_t host, container;
	} key;
	struct rbp_process_name name;
};

static uint64_t hash_label(const struct rbp_profile *profile, uint32_t labels, enum rbp_label_id id)
{
	return rbp_stable_hash(0, rbp_label_text(profile, labels, id));
}

static struct location location_of(const struct rbp_profile *profile, uint32_t labels, int64_t pid)
{
	return (struct location){ .pid = pid,
				  .host = hash_label(profile, labels, RBP_LABEL_HOST),
				  .container = hash_label(profile, labels, RBP_LABEL_CONTAINER_ID) };
}

static bool has_agents_labels(const struct rbp_profile *profile, uint32_t labels)
{
	return *rbp_label_text(profile, labels, RBP_LABEL_HOST) ||
	       *rbp_label_text(profile, labels, RBP_LABEL_RUNTIME_ID);
}

static void read_instances(struct rbp_process_ids *ids, const struct rbp_profile *input)
{
	RBP_STAT_EACH(stat, input, RBP_STAT_PROCESS_INSTANCE) {
		struct rbp_process_name name = { .pid = stat->process.pid };
		size_t length = rbp_process_set_instance(&name, stat->text);
		bool is_instance = length && !stat->text[length] && !rbp_process_is_heap(&name);

		if (is_instance && !*stat->process.instance)
			*(struct by_pid *)rbp_table_get(&ids->by_pid, &stat->process, NULL) =
				(struct by_pid){ .pid = stat->process, .name = name, .stated = true };
	}
}

/* Of the programs that ran under one PID in a period, the last is the one that goes on. */
static void read_runtime_ids(struct rbp_process_ids *ids, const struct rbp_profile *input)
{
	for (uint32_t labels = 0; labels < input->label_sets.entries.count; labels++) {
		struct rbp_process_name pid = rbp_process_of(input, labels), name = pid;

		if (!pid.pid || *pid.instance || !has_agents_labels(input, labels))
			continue;
		struct by_pid *known = rbp_table_get(&ids->by_pid, &pid, NULL);
		struct location location = location_of(input, labels, pid.pid);

		if (known->stated)
			continue;
		snprintf(name.instance, sizeof(name.instance), FROM_LABELS "%0*" PRIx64 "%016" PRIx64, HOST_DIGITS,
			 location.host >> (64 - 4 * HOST_DIGITS),
			 rbp_stable_hash(location.host ^ location.container << 1,
					 rbp_label_text(input, labels, RBP_LABEL_RUNTIME_ID)));
		((struct by_location *)rbp_table_get(&ids->by_location, &location, NULL))->name = name;
		known->name = name;
	}
}

struct rbp_process_ids rbp_process_ids_new(const struct rbp_profile *input)
{
	struct rbp_process_ids ids = { .processes = RBP_TABLE(struct rbp_input_process, name),
				       .by_pid = RBP_TABLE(struct by_pid, pid),
				       .by_location = RBP_TABLE(struct by_location, key) };
	struct rbp_process_name name;

	read_instances(&ids, input);
	read_runtime_ids(&ids, input);
	for (uint32_t labels = 0; labels < input->label_sets.entries.count; labels++) {
		name = rbp_process_ids_of_labels(&ids, input, labels);
		bool added;
		struct rbp_input_process *entry = name.pid ? rbp_table_get(&ids.processes, &name, &added) : NULL;

		if (entry && added && has_agents_labels(input, labels))
			*entry = (struct rbp_input_process){ .name = name,
							     .has_host = true,
							     .host = hash_label(input, labels, RBP_LABEL_HOST) };
	}
	RBP_STATS_EACH(stat, input) {
		if (!stat->process.pid)
			continue;
		name = rbp_process_ids_resolve(&ids, stat->process);
		rbp_table_get(&ids.processes, &name, NULL);
	}
	return ids;
}

void rbp_process_ids_clear(struct rbp_process_ids *ids)
{
	rbp_table_clear(&ids->processes);
	rbp_table_clear(&ids->by_pid);
	rbp_table_clear(&ids->by_location);
}

struct rbp_process_name rbp_process_ids_resolve(const struct rbp_process_ids *ids, struct rbp_process_name name)
{
	const struct by_pid *known = rbp_table_find(&ids->by_pid, &name);

	if (rbp_process_is_heap(&name))
		return (struct rbp_process_name){ .pid = name.pid };
	return known ? known->name : name;
}

struct rbp_process_name rbp_process_ids_of_labels(const struct rbp_process_ids *ids, const struct rbp_profile *profile,
						  uint32_t labels)
{
	struct rbp_process_name name = rbp_process_of(profile, labels);

	if (ids->by_location.count && !*name.instance) {
		struct location location = location_of(profile, labels, name.pid);
		const struct by_location *known = rbp_table_find(&ids->by_location, &location);

		if (known)
			return known->name;
	}
	return rbp_process_ids_resolve(ids, name);
}

/*
 * A PID is ambiguous if its processes were named in different ways, so that one process may have two names; if it has
 * two made-up instances on one host, which an exec or a reload gives; or if several inputs have it with no instance.
 */
uint32_t rbp_count_ambiguous_pids(const struct rbp_table *names, const struct rbp_table *repeated)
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
