#include "settings/flags.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "base/file.h"

/* getopt gives a short flag as its letter, and a long one as this plus its place in the list. */
#define FIRST_LONG 256

static int set_log_level(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	(void)member, (void)err;
	rbp_log_set_level(given->setting->variant);
	return 0;
}

const struct rbp_value_kind rbp_log_level_value = { .parse = set_log_level };

static const struct rbp_setting help_flag = { .flag = "help", .letter = 'h' }, verbose_flag = { RBP_VERBOSE_FLAG };

static const struct rbp_listed_setting *find(const struct rbp_setting_list *flags, int option)
{
	RBP_VEC_EACH(listed, flags)
		if (option == FIRST_LONG + (listed - flags->items) || option == listed->setting->letter)
			return listed;
	return NULL;
}

static struct rbp_setting_list list_flags(const struct rbp_settings *settings)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list all = rbp_settings_list(settings);
	struct rbp_setting_list flags = { 0 };

	RBP_VEC_PUSH(&flags, (struct rbp_listed_setting){ .setting = &help_flag });
	RBP_VEC_EACH(listed, &all)
		if (listed->setting->flag)
			RBP_VEC_PUSH(&flags, *listed);
	if (!find(&flags, verbose_flag.letter))
		RBP_VEC_PUSH(&flags, (struct rbp_listed_setting){ .setting = &verbose_flag });
	return flags;
}

/* The caller frees it. */
static char *short_options(const struct rbp_setting_list *flags, bool stop_at_operand)
{
	struct rbp_bytes letters;
	FILE *out = rbp_bytes_open(&letters);

	fputs(stop_at_operand ? "+:" : ":", out);
	RBP_VEC_EACH(listed, flags)
		if (listed->setting->letter)
			fprintf(out, "%c%s", listed->setting->letter, listed->setting->argument ? ":" : "");
	fclose(out);
	return letters.data;
}

/* The caller frees them. */
static struct option *long_options(const struct rbp_setting_list *flags)
{
	struct option *options = rbp_alloc(flags->count + 1, sizeof(*options));

	for (size_t i = 0; i < flags->count; i++) {
		const struct rbp_setting *row = flags->items[i].setting;

		options[i] = (struct option){ .name = row->flag,
					      .has_arg = row->argument ? required_argument : no_argument,
					      .val = FIRST_LONG + (int)i };
	}
	return options;
}

/* What getopt has refused. */
static int refuse(int option, char **argv, struct rbp_error *err)
{
	bool is_letter = optopt > ' ' && optopt < 128;

	if (option == ':')
		return rbp_fail(err, -EINVAL, NULL, "%s needs a value", argv[optind - 1]);
	if (is_letter)
		return rbp_fail(err, -EINVAL, NULL, "unknown option -%c", optopt);
	return rbp_fail(err, -EINVAL, NULL, "unknown option %s", argv[optind - 1]);
}

static int take(const struct rbp_listed_setting *listed, void *values, char **argv, struct rbp_error *err)
{
	const struct rbp_setting *row = listed->setting;
	RBP_CLEANUP(rbp_free) char *name = row->letter ? rbp_format("-%c", row->letter) : rbp_format("--%s", row->flag);
	const char *implied = rbp_starts_with(row->flag, "no-") ? "no" : "yes";
	struct rbp_given given = { .setting = row,
				   .source = RBP_FROM_FLAG,
				   .name = name,
				   .text = row->argument ? optarg : implied,
				   .next_word = argv[optind] };

	return row->kind->parse(&given, (char *)values + listed->offset, err);
}

int rbp_flags_parse(const struct rbp_usage *usage, void *values, int argc, char **argv, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list flags = list_flags(&usage->settings);
	/* A command to run has flags of its own. */
	RBP_CLEANUP(rbp_free) char *letters = short_options(&flags, usage->operands == RBP_COMPLETE_COMMAND);
	RBP_CLEANUP(rbp_free) struct option *options = long_options(&flags);

	rbp_settings_init(&usage->settings, values);
	optind = 0; /* start afresh */
	for (int option; (option = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
		const struct rbp_listed_setting *listed = find(&flags, option);

		if (!listed)
			return refuse(option, argv, err);
		if (listed->setting == &help_flag)
			return RBP_HELP_WANTED;
		if (take(listed, values, argv, err))
			return -EINVAL;
	}
	return rbp_settings_check(&usage->settings, values, &(struct rbp_cross_check){ .source = RBP_FROM_FLAG }, err);
}
