/* The settings of an INI file, however it was typed or saved. */
#pragma once
#include "base/log.h"
#include "base/vec.h"

/* A section's own line is one too, with neither key nor value. */
struct rbp_ini_setting {
	char *section, *key; /* in lower case, with single spaces; a key has _ for - */
	char *value; /* without quotes or a comment, and never empty */
	int line;
};

struct rbp_ini {
	const char *path; /* borrowed */
	RBP_VEC(struct rbp_ini_setting) settings;
};

/* Errors name the line, but never quote one that may hold a secret. Clear `ini` either way. */
int rbp_ini_read(const char *path, struct rbp_ini *ini, struct rbp_error *err);
void rbp_ini_clear(struct rbp_ini *ini);
/* Puts the file and, unless it is 0, the line in front of the error's cause. Returns -EINVAL. */
int rbp_ini_blame(const struct rbp_ini *ini, int line, struct rbp_error *err);
