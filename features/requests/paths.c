#include "features/requests/paths.h"

#include <string.h>

#include "base/redact.h"
#include "base/util.h"

#define PLAIN_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/_.-"
#define WILDCARDS "*?(\\" /* with any of these, a route can match paths of several lengths */

static const char *method_or_other(const char *method)
{
	return rbp_is_http_method(method, strlen(method)) ? method : "OTHER";
}

/* A client chooses the path. With a colon or a brace it could pass for a route, of which more is kept. */
static char *redact_path(const char *path, size_t length)
{
	size_t plain = RBP_MIN(strspn(path, PLAIN_BYTES), length), skipped = *path == '/';
	RBP_CLEANUP(rbp_free)
	char *request =
		rbp_format("GET /%.*s%s", (int)rbp_excess(plain, skipped), path + skipped, plain < length ? "@" : "");
	RBP_CLEANUP(rbp_free) char *kept = rbp_redact_request(request);

	return rbp_format("%s", kept + strlen("GET "));
}

char *rbp_path_name(const char *method, const char *path)
{
	RBP_CLEANUP(rbp_free) char *kept = redact_path(path, strlen(path));

	return rbp_format("%s %s", method_or_other(method), kept);
}

char *rbp_path_name_shorten(const char *name)
{
	const char *path = strchrnul(name, '/'), *rest = *path ? strchr(path + 1, '/') : NULL;

	return rest ? rbp_format("%.*s/*", (int)(rest - name), name) : rbp_format("%.*s/*", (int)(path - name), name);
}

static size_t count_segments(const char *path)
{
	size_t count = 0;

	for (const char *at = path; *at; at++)
		count += *at != '/' && (at == path || at[-1] == '/');
	return count;
}

/* Where the route's first segment, if that is plain, comes in the path; else 0. */
static size_t find_first_segment(const char *route, const char *path)
{
	size_t length = *route ? 1 + strcspn(route + 1, "/:" WILDCARDS) : 0;

	for (const char *at = path; length > 1 && (at = memmem(at, strlen(at), route, length)); at++)
		if (strchr("/.", at[length]))
			return at - path;
	return 0;
}

/*
 * Rack::URLMap puts the whole path back before the response is sent. What the route did not match is the mount point.
 */
static size_t mount_length(const char *route, const char *path)
{
	if (strpbrk(route, WILDCARDS) || rbp_ends_with(path, "..."))
		return find_first_segment(route, path);
	const char *at = path;

	for (size_t left = rbp_excess(count_segments(path), count_segments(route)); left; left--) {
		at += strspn(at, "/");
		at += strcspn(at, "/");
	}
	return at - path;
}

char *rbp_route_name(const char *method, const char *route, const char *script_name, const char *path_info)
{
	size_t length = *script_name ? strlen(script_name) : mount_length(route, path_info);
	RBP_CLEANUP(rbp_free) char *mount = length ? redact_path(*script_name ? script_name : path_info, length) : NULL;

	return rbp_format("%s %s%s", method_or_other(method), mount ? mount : "",
			  mount && strcmp(route, "/") == 0 ? "" : route);
}
