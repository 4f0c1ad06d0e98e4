/*
 * Keeps other agents from writing to a directory. It is a flock() on the directory itself, so it holds by any path,
 * leaves no file and ends with the process. One process can lock a directory several times, as it does in a reload.
 */
#pragma once
#include <stdbool.h>

/*
 * Makes *fd, which is -1 or an earlier lock, a locked descriptor of the directory that `path` names now. `shared` is as
 * for rbp_disk_open_directory(). Returns 1 if that is another directory than before, 0 if it is the same, -EBUSY if
 * another process has it, or another negative errno.
 */
int rbp_directory_lock(int *fd, const char *path, bool shared);
void rbp_directory_unlock(int *fd);
