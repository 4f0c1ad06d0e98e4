/* The formats that `record` and `report` write. */
#pragma once
#include "analysis/story_choice.h"
#include "base/file.h"
#include "output/file.h"
#include "profile/profile.h"
#include "settings/setting.h"

/* What `record` writes, and `report` reads, if no file is named. */
#define RBP_DEFAULT_PROFILE "rbperf.pb.gz"

typedef void rbp_format_writer(const struct rbp_profile *profile, uint32_t type, FILE *out);

/* `view` is rbp_kept_view() of the chosen requests' profile, and `type` one of its types. */
typedef void rbp_requests_writer(const struct rbp_chosen_requests *chosen, const struct rbp_profile *view,
				 uint32_t type, bool all, FILE *out);

struct rbp_output_format {
	const char *name;
	/* Errors stay in the stream. */
	rbp_format_writer *write, *write_in_full; /* the second is for --all, and may be NULL */
	rbp_requests_writer *write_requests; /* for --request and --slower-than; NULL if it takes them as filters */
	const char *type; /* what it shows without --type; NULL for the profile's default */
	bool binary, for_viewer;
};

extern const struct rbp_value_kind rbp_format_value; /* const struct rbp_output_format * */
const char *rbp_format_choice(size_t index);

/* Each is the start of a row. */
#define RBP_FORMAT_FLAG \
	.flag = "format", .letter = 'f', .argument = "FORMAT", .kind = &rbp_format_value, .choice = rbp_format_choice
#define RBP_OUTPUT_FLAG .flag = "output", .letter = 'o', .argument = "FILE", .completes = RBP_COMPLETE_FILE

/* NULL, with err filled, for an unknown name. */
const struct rbp_output_format *rbp_output_format(const char *name, struct rbp_error *err);
/* By the path's extension, or else the one named `otherwise`. The path may be NULL. Refuses a picture's. */
const struct rbp_output_format *rbp_output_format_for(const char *path, const char *otherwise, struct rbp_error *err);
/* Refuses to send a terminal what is not meant to be read there. */
int rbp_output_format_check(const struct rbp_output_format *format, FILE *out, struct rbp_error *err);
/* Writes and commits a recording. */
int rbp_output_recording(const struct rbp_output_format *format, const struct rbp_profile *profile,
			 struct rbp_output *output, struct rbp_error *err);
/* Gives its summary on standard error. `written` is the file that has it in this format, or NULL. */
void rbp_output_summarize(const struct rbp_output_format *format, struct rbp_profile *profile, const char *written);
