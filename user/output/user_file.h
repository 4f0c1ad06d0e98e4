/* A file that the user names with -o. Nothing of theirs is lost to it. */
#pragma once
#include "output/file.h"
#include "profile/profile.h"

/*
 * As rbp_output_open(), but what is there must be empty or of this format, and will be kept as FILE.old. A disk must
 * have some room. Under sudo the file belongs to the user who ran that.
 */
int rbp_user_file_open(struct rbp_output *output, const char *path, const char *format, struct rbp_error *err);
/* Looks again at what is there, which may have changed since it was opened. */
int rbp_user_file_check_again(struct rbp_output *output, const char *format, struct rbp_error *err);
/* As rbp_output_create(), and under sudo the file belongs to the user who ran that. */
int rbp_user_file_create(struct rbp_output *output, const char *path, struct rbp_error *err);

/* Refuses an output that is, or whose FILE.old is, among the inputs: by name, in a directory or as standard input. */
int rbp_user_file_check_inputs(const char *path, char *const *inputs, size_t count, struct rbp_error *err);
/* Refuses to replace a profile that was recorded, and not made from others. */
int rbp_user_file_check_recording(const char *path, struct rbp_error *err);
/* Notes in a recording that what is written from it is a copy, which that check lets be replaced. */
void rbp_user_file_note_copy(struct rbp_profile *profile);
