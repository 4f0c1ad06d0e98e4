#include "store/search.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

#include "output/saving.h"
#include "store/counters.h"
#include "store/directory.h"

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* An output's spool holds copies of periods that are in the agent's directory too. */
static bool is_spool(const FTSENT *entry)
{
	if (entry->fts_info != FTS_D)
		return false;
	RBP_CLEANUP(rbp_free) char *path = rbp_format("%s/" RBP_COUNTERS_FILE, entry->fts_path);

	return rbp_spool_counters_exist(path);
}

static bool is_profile(const FTSENT *entry)
{
	const char *name = entry->fts_name;
	bool is_partial = strstr(name, RBP_PERIOD_SUFFIX ".") && rbp_ends_with(name, RBP_PARTIAL_SUFFIX);

	return entry->fts_info == FTS_F && (rbp_ends_with(name, RBP_PERIOD_SUFFIX) || is_partial);
}

int rbp_store_search(const char *directory, rbp_store_visitor *visit, void *context, struct rbp_error *err)
{
	char *roots[] = { (char *)directory, NULL };
	FTS *tree = rbp_allocated(fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_names));
	bool found = false;
	int ret = 0;

	for (FTSENT *entry; !ret && (entry = fts_read(tree));) {
		if (entry->fts_level && (entry->fts_name[0] == '.' || is_spool(entry))) {
			fts_set(tree, entry, FTS_SKIP);
		} else if (entry->fts_info == FTS_DNR || entry->fts_errno == EACCES) {
			ret = rbp_fail(err, -EACCES, "rerun as its owner, or with sudo", "cannot read %s: %s",
				       entry->fts_path, strerror(entry->fts_errno));
		} else if (is_profile(entry)) {
			found = true;
			visit(context, entry->fts_path, entry->fts_statp);
		}
	}
	fts_close(tree);
	if (ret || found)
		return ret;
	return rbp_fail(err, -ENOENT, "pass a profile, or the directory of `rbperf agent -o` once a period has ended",
			"%s is a directory with no *" RBP_PERIOD_SUFFIX " files", directory);
}

bool rbp_store_is_piece(const char *path)
{
	return strstr(path, "Z" RBP_PIECE_INFIX);
}
