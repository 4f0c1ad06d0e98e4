/* The probe that counts SQLite's statements, which run in the process and send nothing. */
#pragma once
#include "base/util.h"

struct rbp_all_calls;
struct rbp_calls;

/* Adds the probe once the process has loaded the gem. Returns whether it has just done so. */
bool rbp_sqlite_seek(struct rbp_calls *calls);
/* For a fork. */
void rbp_sqlite_inherit(struct rbp_calls *calls, const struct rbp_calls *parent);
/* The process is dropped. */
void rbp_sqlite_leave(struct rbp_calls *calls);
/* Takes the probe out for a while. */
void rbp_sqlite_pause(struct rbp_calls *calls, uint64_t now);
/* Why statements have passed uncounted in this period, as a value of RBP_STAT_PROCESS_CALLS_UNSEEN; or NULL. */
const char *rbp_sqlite_unseen(const struct rbp_calls *calls);
void rbp_sqlite_files_free(struct rbp_all_calls *all);
