#include "settings/keys.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"

/* Its `setting` is NULL if there is no such key. */
static struct rbp_listed_setting find(const struct rbp_settings *settings, const char *key)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list list = rbp_settings_list(settings);

	RBP_VEC_EACH(listed, &list)
		if (listed->setting->key && strcmp(listed->setting->key, key) == 0)
			return *listed;
	return (struct rbp_listed_setting){ 0 };
}

int rbp_key_set(const struct rbp_settings *settings, void *values, const char *key, const char *text,
		struct rbp_error *err)
{
	struct rbp_listed_setting found = find(settings, key);
	struct rbp_given given = { .setting = found.setting, .source = RBP_FROM_CONFIG, .name = key, .text = text };

	if (!found.setting)
		return -ENOENT;
	if (!*text)
		return rbp_fail(err, -EINVAL, "give it one, or remove the line", "%s has no value", key);
	return found.setting->kind->parse(&given, (char *)values + found.offset, err) ? -EINVAL : 0;
}

bool rbp_key_repeats(const struct rbp_settings *settings, const char *key)
{
	const struct rbp_setting *row = find(settings, key).setting;

	return row && row->kind->repeats;
}

bool rbp_key_is_on(const struct rbp_cross_check *check, const char *key)
{
	struct rbp_listed_setting found = find(check->outermost, key);

	return found.setting && *(const bool *)((const char *)check->outermost_values + found.offset);
}

/* Where the key is in `order`, or past its end. */
static size_t rank_of(const char *key, const char *order)
{
	RBP_CLEANUP(rbp_free) char *all = rbp_format(" %s ", order ?: "");
	RBP_CLEANUP(rbp_free) char *word = rbp_format(" %s ", key);
	const char *found = strstr(all, word);

	return found ? (size_t)(found - all) : SIZE_MAX;
}

/* The rows that have a key: those in the table's `key_order`, and then the others as they come. */
static struct rbp_setting_list list_keys(const struct rbp_settings *settings)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list all = rbp_settings_list(settings);
	struct rbp_setting_list keys = { 0 };

	RBP_VEC_EACH(listed, &all) {
		if (!listed->setting->key)
			continue;
		size_t rank = rank_of(listed->setting->key, settings->key_order), at = keys.count;

		RBP_VEC_PUSH(&keys, *listed);
		for (; at && rank_of(keys.items[at - 1].setting->key, settings->key_order) > rank; at--)
			keys.items[at] = keys.items[at - 1];
		keys.items[at] = *listed;
	}
	return keys;
}

char *rbp_keys_text(const struct rbp_settings *settings)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list keys = list_keys(settings);
	struct rbp_bytes text;
	FILE *out = rbp_bytes_open(&text);

	RBP_VEC_EACH(listed, &keys)
		fprintf(out, "%s%s", listed == keys.items ? "" : ", ", listed->setting->key);
	fclose(out);
	return text.data;
}

void rbp_keys_print(const struct rbp_settings *settings, const void *values, FILE *to)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list keys = list_keys(settings);

	RBP_VEC_EACH(listed, &keys)
		if (listed->setting->kind->print)
			listed->setting->kind->print(listed->setting->key, (const char *)values + listed->offset, to);
}
