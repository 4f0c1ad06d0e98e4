#include "settings/setting.h"

#include <assert.h>
#include <errno.h>

static void add_rows(struct rbp_setting_list *list, const struct rbp_settings *settings, size_t offset,
		     unsigned int only)
{
	only = settings->only ?: only;
	for (const struct rbp_setting *row = settings->rows; row < settings->rows + settings->count; row++) {
		if (row->include) {
			add_rows(list, row->include, offset + row->offset, only);
		} else if (!only || (row->tags & only)) {
			assert(row->size == row->kind->size);
			RBP_VEC_PUSH(list, (struct rbp_listed_setting){
						   .setting = row,
						   .offset = offset + row->offset,
						   .help = only && row->brief_help ? row->brief_help : row->help });
		}
	}
}

struct rbp_setting_list rbp_settings_list(const struct rbp_settings *settings)
{
	struct rbp_setting_list list = { 0 };

	add_rows(&list, settings, 0, 0);
	return list;
}

void rbp_setting_list_free(struct rbp_setting_list *list)
{
	RBP_VEC_FREE(list);
}

void rbp_settings_init(const struct rbp_settings *settings, void *values)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list list = rbp_settings_list(settings);

	RBP_VEC_EACH(listed, &list) {
		const struct rbp_setting *row = listed->setting;
		struct rbp_given given = { .setting = row, .name = row->key ?: row->flag, .text = row->initial };
		struct rbp_error err;

		if (row->initial && row->kind->parse(&given, (char *)values + listed->offset, &err)) {
			rbp_log_error(&err);
			abort(); /* the row's own fault, which every run meets */
		}
	}
}

static int run_checks(const struct rbp_settings *settings, char *values, struct rbp_cross_check *check,
		      struct rbp_error *err)
{
	for (const struct rbp_setting *row = settings->rows; row < settings->rows + settings->count; row++)
		if (row->include && run_checks(row->include, values + row->offset, check, err))
			return -EINVAL;
	return settings->check ? settings->check(values, check, err) : 0;
}

int rbp_settings_check(const struct rbp_settings *settings, void *values, struct rbp_cross_check *check,
		       struct rbp_error *err)
{
	check->outermost = settings;
	check->outermost_values = values;
	return run_checks(settings, values, check, err);
}

void rbp_settings_clear(const struct rbp_settings *settings, void *values)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list list = rbp_settings_list(settings);

	RBP_VEC_EACH(listed, &list)
		if (listed->setting->kind->clear)
			listed->setting->kind->clear((char *)values + listed->offset);
}

int rbp_bad_value(const struct rbp_given *given, const char *expected, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *fix = rbp_format("give %s %s", given->name, given->setting->expected ?: expected);

	return rbp_fail(err, -EINVAL, fix, "bad value '%.200s' for %s", given->text, given->name);
}
