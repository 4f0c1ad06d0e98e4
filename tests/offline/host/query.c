#include "offline/host/query.h"

#include "unit/support.h"

struct label_text {
	char text[256];
};

static struct label_text text_of(const struct rbp_profile *profile, const struct rbp_label *label)
{
	struct label_text out = { "" };

	if (label && label->text)
		snprintf(out.text, sizeof(out.text), "%s", rbp_profile_text(profile, label->text));
	else if (label)
		snprintf(out.text, sizeof(out.text), "%" PRId64, label->number);
	return out;
}

/* NULL stands for any value. */
static bool has_label(const struct rbp_profile *profile, uint32_t labels, const char *key, const char *value)
{
	return !value ||
	       strcmp(text_of(profile, rbp_label_find(profile, labels, rbp_label_named(key))).text, value) == 0;
}

static bool has_frame(const struct rbp_profile *profile, uint32_t stack, const char *name)
{
	while (stack && strcmp(rbp_profile_leaf_name(profile, stack), name) != 0)
		stack = rbp_profile_stack_at(profile, stack)->parent;
	return stack;
}

static bool matches(const struct rbp_profile *profile, struct rbp_sample_key key, const struct query *query)
{
	const struct rbp_label *pid = rbp_label_find(profile, key.labels, RBP_LABEL_PID);
	const struct rbp_profile *names = query->names ?: profile;

	for (int i = 0; i < QUERY_LABELS && query->labels[i]; i++) {
		const char *label = query->labels[i];
		RBP_CLEANUP(rbp_free) char *name = rbp_format("%.*s", (int)strcspn(label, "="), label);

		if (!has_label(profile, key.labels, name, strchr(label, '=') + 1))
			return false;
	}
	return (!query->under || has_frame(names, key.stack, query->under)) &&
	       (!query->leaf || strcmp(rbp_profile_leaf_name(names, key.stack), query->leaf) == 0) &&
	       (!query->pid || (pid && pid->number == query->pid)) &&
	       has_label(profile, key.labels, "thread_name", query->thread) &&
	       has_label(profile, key.labels, "state", query->state);
}

int64_t query_sum(const struct rbp_profile *profile, struct query query)
{
	int type = rbp_profile_find_type(profile, query.type);
	int64_t sum = 0;

	EXPECT(type >= 0, "the profile has no sample type '%s'", query.type);
	for (uint32_t i = 0; i < profile->samples.count; i++)
		if (matches(profile, rbp_profile_sample_at(profile, i)->key, &query))
			sum += rbp_profile_sample_at(profile, i)->values[type];
	return sum;
}

const char *query_process(const struct rbp_profile *profile, int pid, const char *key)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_format("process.%d.%s", pid, key);

	return comment_value(profile, name) ?: "";
}

static void print_sample(const struct rbp_profile *profile, const struct rbp_sample *sample)
{
	size_t count;
	const struct rbp_label *labels = rbp_profile_labels_at(profile, sample->key.labels, &count);

	for (uint32_t type = 0; type < profile->type_count; type++)
		if (sample->values[type])
			printf("%s=%" PRId64 " ", rbp_profile_text(profile, profile->types[type].name),
			       sample->values[type]);
	for (size_t i = 0; i < count; i++)
		printf("%s=%s ", rbp_profile_text(profile, labels[i].key), text_of(profile, &labels[i]).text);
	printf("\n   ");
	for (uint32_t stack = sample->key.stack; stack; stack = rbp_profile_stack_at(profile, stack)->parent)
		printf(" < %s", rbp_profile_leaf_name(profile, stack));
	printf("\n");
}

void query_print(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_free) char *comments = comments_text(profile, " ");

	for (uint32_t i = 0; i < profile->samples.count; i++)
		print_sample(profile, rbp_profile_sample_at(profile, i));
	printf("%s\n", comments);
	fflush(stdout);
}

void query_expect(const struct rbp_profile *profile, int64_t expected, struct query query, const char *file, int line)
{
	int64_t sum = query_sum(profile, query);

	if (sum != expected && !query.names)
		query_print(profile);
	EXPECT(sum == expected, "%s:%d: %s is %" PRId64 ", not %" PRId64, file, line, query.type, sum, expected);
}
