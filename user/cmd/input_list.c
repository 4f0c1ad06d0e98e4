#include "cmd/input_list.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "output/saving.h"
#include "store/search.h"

/* How far a file system's clock may be behind. */
#define CLOCK_SLACK_S 300

struct search {
	struct rbp_input_list *list;
	char *newest_skipped;
	time_t newest_skipped_time;
};

static bool is_directory(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A period is written after it ends, so one written before the range need not be read. */
static bool is_too_old(const struct rbp_input_list *list, const struct stat *status)
{
	return list->from.kind == RBP_TIME_POINT_CLOCK && list->to.kind != RBP_TIME_POINT_OFFSET &&
	       status->st_mtime + CLOCK_SLACK_S < list->from.ns / (int64_t)RBP_SECOND;
}

static void visit(void *context, const char *path, const struct stat *status)
{
	struct search *search = context;

	if (!is_too_old(search->list, status)) {
		RBP_VEC_PUSH(&search->list->files,
			     (struct rbp_input_file){ .path = rbp_format("%s", path), .found = true });
	} else if (!search->newest_skipped || status->st_mtime >= search->newest_skipped_time) {
		free(search->newest_skipped);
		search->newest_skipped = rbp_format("%s", path);
		search->newest_skipped_time = status->st_mtime;
	}
}

static int list_directory(struct rbp_input_list *list, const char *path, struct rbp_error *err)
{
	struct search search = { .list = list };
	size_t before = list->files.count;
	int ret = rbp_store_search(path, visit, &search, err);

	/* It is out of range, but lets the message say when there is data for. */
	if (!ret && list->files.count == before)
		RBP_VEC_PUSH(&list->files,
			     (struct rbp_input_file){ .path = RBP_TAKE(search.newest_skipped), .found = true });
	free(search.newest_skipped);
	return ret;
}

static void resolve_duration(struct rbp_time_point *moment, bool ago)
{
	if (moment->kind == RBP_TIME_POINT_DURATION && ago)
		*moment = (struct rbp_time_point){ .kind = RBP_TIME_POINT_CLOCK,
						   .ns = (int64_t)rbp_clock_ns(CLOCK_REALTIME) - moment->ns };
	else if (moment->kind == RBP_TIME_POINT_DURATION)
		moment->kind = RBP_TIME_POINT_OFFSET;
}

/* What a recording that did not finish has left stands in for a file that is missing. The caller frees the path. */
static char *file_for(const char *path, bool alone)
{
	bool missing = access(path, F_OK);
	RBP_CLEANUP(rbp_free)
	char *partial = strcmp(path, "-") != 0 && (missing || alone) ? rbp_saving_find(path) : NULL;

	if (partial && missing) {
		rbp_info("Reading %s, since the recording into %s has not finished.", partial, path);
		return RBP_TAKE(partial);
	}
	if (partial) {
		RBP_CLEANUP(rbp_free) char *fix = rbp_format("to see that one, pass %s", partial);

		rbp_warn(fix, "%s is from before a recording that has not finished", path);
	}
	return rbp_format("%s", path);
}

int rbp_input_list_fill(struct rbp_input_list *list, char *const *paths, size_t count, struct rbp_error *err)
{
	bool directories = false;
	int ret = 0;

	for (size_t i = 0; i < count; i++)
		directories |= is_directory(paths[i]);
	resolve_duration(&list->from, directories);
	resolve_duration(&list->to, directories);
	if (list->from.kind && list->from.kind == list->to.kind && list->from.ns >= list->to.ns)
		return rbp_fail(err, -EINVAL,
				directories ? "for a directory, durations count back from now: --from 10m --to 5m"
					    : "swap them",
				"--from is not before --to");
	for (size_t i = 0; i < count && !ret; i++) {
		if (is_directory(paths[i]))
			ret = list_directory(list, paths[i], err);
		else
			RBP_VEC_PUSH(&list->files, (struct rbp_input_file){ .path = file_for(paths[i], count == 1) });
	}
	return ret;
}

void rbp_input_list_clear(struct rbp_input_list *list)
{
	RBP_VEC_EACH(file, &list->files)
		free(file->path);
	RBP_VEC_FREE(&list->files);
}
