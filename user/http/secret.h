/* Files that hold secrets. Errors name the file and never quote it. The caller frees each result. */
#pragma once
#include "base/log.h"

/* Fails if any local user can read the file or write to it. */
int rbp_secret_check_access(const char *path, struct rbp_error *err);
/* One line, without the byte order mark and the white space that an editor may have put around it. */
int rbp_secret_read(const char *path, char **secret, struct rbp_error *err);
/* As Basic authentication sends it, without padding. */
char *rbp_secret_base64(const char *secret);
/* Lines of `Name: value`, each ending in \n. Blank lines and # comments are left out. */
int rbp_secret_read_headers(const char *path, char **headers, struct rbp_error *err);
