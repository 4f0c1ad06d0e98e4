/*
 * A file that gets its name only once it is whole, so that no reader sees a part of it. It is private to its owner. As
 * system calls do, these return -1 and set errno.
 */
#pragma once

/* Returns a descriptor. EOPNOTSUPP means that the file system has no such files, as with NFS. */
int rbp_unnamed_create(int directory);
/* Never replaces a file: that gives EEXIST. */
int rbp_unnamed_link(int fd, int directory, const char *name);
/* Where those fail: a new file under a temporary name, for the caller to rename. */
int rbp_named_create(int directory, const char *temporary);
