/* pprof, the one stored format. */
#pragma once
#include "base/file.h"
#include "profile/profile.h"

/* Writes gzipped pprof. Errors stay in the stream. */
void rbp_pprof_write(const struct rbp_profile *profile, FILE *out);
/* Reads pprof, gzipped or not. `name` is for messages. The caller owns *out. */
int rbp_pprof_read(const struct rbp_bytes *file, const char *name, struct rbp_profile **out, struct rbp_error *err);
