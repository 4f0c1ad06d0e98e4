/*
 * What a profile may hold of a name that an application made at run time, and so maybe from a user's data. Every such
 * name passes through here where it is read. A star stands for what was left out. The caller frees each
 * result. docs/context.md has the rules.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Are these bytes one of the standard methods, such as GET? */
bool rbp_is_http_method(const char *text, size_t length);

/* A request, job or operation. Only what looks like code stays, up to the first thing that does not. */
char *rbp_redact_request(const char *name);
/* A thread, a Ractor or a process. Each word stays unless it looks like data. */
char *rbp_redact_label(const char *name);
/* Likewise the kernel's name for one, which may have been cut before the part that would give it away. */
char *rbp_redact_task(const char *name);
/* A controller's action, which a route with `:action` takes from the path. A label, unless spelt as methods are. */
char *rbp_redact_action(const char *name);
/* The file of some code, which `eval` takes from its caller. Only e-mail addresses and a URL's secrets go. */
char *rbp_redact_file(const char *path);
