/* The lines of an INI file that say something. */
#pragma once
#include "base/log.h"
#include "base/vec.h"

/* A section's own line is one too, with neither key nor value. */
struct rbp_ini_entry {
	char *section, *key; /* in lower case, with single spaces; a key has _ for - */
	char *value; /* without quotes or a comment, and never empty */
	int line;
};

/* A zeroed one stands for no file. */
struct rbp_ini {
	const char *path; /* borrowed */
	RBP_VEC(struct rbp_ini_entry) entries;
};

/* Errors name the line, but never quote one that may hold a secret. Clear `ini` either way. */
int rbp_ini_read(const char *path, struct rbp_ini *ini, struct rbp_error *err);
void rbp_ini_clear(struct rbp_ini *ini);
/* The first line of the section that has this key, or for NULL the section's own. 0 if there is none. */
int rbp_ini_line(const struct rbp_ini *ini, const char *section, const char *key);
/* Puts the file, if any, and the line, unless it is 0, in front of the error's cause. Returns -EINVAL. */
int rbp_ini_blame(const struct rbp_ini *ini, int line, struct rbp_error *err);
