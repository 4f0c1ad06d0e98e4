#include "proc/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "proc/root.h"

static void parse_line(const char *start, size_t length, struct rbp_maps *maps)
{
	static const char deleted[] = " (deleted)";
	char line[PATH_MAX + 256];
	struct rbp_mapping mapping = { 0 };
	unsigned int major, minor;
	size_t blank = strcspn(start, " \n");
	int path_at = 0;

	/* Most lines are not executable, and sscanf() is slow. Permissions such as "r-xp" follow the first blank. */
	if (blank + 3 >= length || start[blank + 3] != 'x')
		return;
	snprintf(line, sizeof(line), "%.*s", (int)RBP_MIN(length, sizeof(line) - 1), start);
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping.start, &mapping.end,
		   &mapping.offset, &major, &minor, &mapping.inode, &path_at) != 6)
		return;
	if (rbp_ends_with(line + path_at, deleted))
		line[strlen(line) - strlen(deleted)] = 0;
	mapping.device = makedev(major, minor);
	mapping.path = rbp_format("%s", line + path_at);
	RBP_VEC_PUSH(&maps->list, mapping);
}

void rbp_maps_parse(const char *text, struct rbp_maps *maps)
{
	rbp_maps_free(maps);
	while (*text) {
		size_t length = strcspn(text, "\n");

		parse_line(text, length, maps);
		text += length + (text[length] != 0);
	}
}

int rbp_maps_read(const struct rbp_process *process, struct rbp_maps *maps)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	int ret = rbp_process_file(process, "maps", &text);

	/* An ended process has an empty file, which must not displace what is known. */
	if (ret || !text.size)
		return ret ? ret : -ESRCH;
	rbp_maps_parse(text.data, maps);
	return 0;
}

void rbp_maps_free(struct rbp_maps *maps)
{
	RBP_VEC_EACH(mapping, &maps->list)
		free(mapping->path);
	RBP_VEC_FREE(&maps->list);
}

const struct rbp_mapping *rbp_maps_find(const struct rbp_maps *maps, uint64_t address)
{
	RBP_VEC_EACH(mapping, &maps->list)
		if (address >= mapping->start && address < mapping->end)
			return mapping;
	return NULL;
}

int rbp_mapping_open(const struct rbp_process *process, const struct rbp_mapping *mapping)
{
	char link[64];
	struct stat status;

	snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	RBP_CLEANUP(rbp_close) int directory = rbp_process_live_directory(process);
	int fd = rbp_open_regular(directory, link);
	if (fd != -EPERM && fd != -EACCES)
		return fd;

	/* map_files needs CAP_CHECKPOINT_RESTORE. The path serves as long as it still names the same file. */
	fd = rbp_process_open_path(process, mapping->path);
	if (fd >= 0 && !fstat(fd, &status) && status.st_ino == mapping->inode)
		return fd;
	rbp_close(&fd);
	return -EPERM;
}
