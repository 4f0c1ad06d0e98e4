/*
 * A directory that only this process may write to. The claim is a lock on the directory itself, so it holds by any
 * path, leaves no file and ends with the process. One process can hold several claims on one directory.
 */
#pragma once
#include <stdbool.h>

/*
 * Makes *fd, which is -1 or an earlier claim, a claim on the directory that `path` names now. `shared` is as for
 * rbp_disk_open_directory(). Returns 1 if that is another directory than before, 0 if it is the same, -EBUSY if another
 * process has it, or another negative errno.
 */
int rbp_claim_take(int *fd, const char *path, bool shared);
void rbp_claim_release(int *fd);
