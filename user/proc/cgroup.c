#include "proc/cgroup.h"

#include <fnmatch.h>
#include <string.h>

#include "base/util.h"

#define HEX "0123456789abcdef"
#define CONMON "conmon-"

/* A line is "number:controllers:path", and a path may have colons. Returns NULL after the last; the caller frees it. */
static char *next_path(const char **text)
{
	const char *line = *text + strspn(*text, "\n"), *end = strchrnul(line, '\n'), *path = line;

	*text = end;
	for (int colons = 0; path < end && colons < 2; path++)
		colons += *path == ':';
	return *line ? rbp_format("%.*s", (int)(end - path), path) : NULL;
}

/* conmon has a container's id in the name of its cgroup, but runs outside that container. */
static bool is_of_conmon(const char *path, const char *id)
{
	size_t length = strlen(CONMON);

	return id >= path + length && rbp_starts_with(id - length, CONMON);
}

/* Nested runtimes give several ids, of which the last counts. */
static const char *find_container(const char *path, struct rbp_placement *placement)
{
	const char *found = NULL;

	for (const char *at = path; *at; at += RBP_MAX(strspn(at, HEX), 1))
		if (strspn(at, HEX) == sizeof(placement->container_id) - 1 && !is_of_conmon(path, at))
			found = at;
	if (found)
		memcpy(placement->container_id, found, sizeof(placement->container_id) - 1);
	return found;
}

/* A UUID, with underscores under systemd; or for a static pod a hash of 32 digits. */
static void find_pod(const char *path, const char *before, struct rbp_placement *placement)
{
	for (const char *at = path; (at = strstr(at, "pod")) && (!before || at < before);) {
		size_t length = strspn(at += strlen("pod"), HEX "-_");

		if (length != 36 && length != 32)
			continue;
		for (size_t i = 0; i < length; i++)
			placement->pod_uid[i] = (char)(at[i] == '_' ? '-' : at[i]);
		placement->pod_uid[length] = 0;
	}
}

/* user@UID.service is the manager of a user's session, and no service of theirs. */
static void find_unit(char *path, struct rbp_placement *placement)
{
	for (const char *name; (name = strsep(&path, "/"));)
		if (rbp_ends_with(name, ".service") && !rbp_starts_with(name, "user@"))
			snprintf(placement->unit, sizeof(placement->unit), "%.*s",
				 (int)(strlen(name) - strlen(".service")), name);
}

/* Each hierarchy has its own path. The one that tells most counts. */
static int rank(const struct rbp_placement *placement)
{
	return 4 * !!*placement->pod_uid + 2 * !!*placement->container_id + !!*placement->unit;
}

struct rbp_placement rbp_cgroup_placement(const char *cgroups)
{
	struct rbp_placement best = { 0 };

	for (char *path; (path = next_path(&cgroups)); rbp_free(&path)) {
		struct rbp_placement placement = { 0 };
		const char *container = find_container(path, &placement);

		find_pod(path, container, &placement);
		/* Above a container, a service is its runtime's. */
		if (!container)
			find_unit(path, &placement);
		if (rank(&placement) >= rank(&best))
			best = placement;
	}
	return best;
}

bool rbp_cgroup_matches(const char *cgroups, const char *pattern)
{
	bool found = false;

	for (char *path; (path = next_path(&cgroups)); rbp_free(&path))
		found |= strcmp(pattern, "/") == 0 || !fnmatch(pattern, path, FNM_LEADING_DIR | FNM_NOESCAPE);
	return found;
}
