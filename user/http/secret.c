#include "http/secret.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/text_file.h"

#define MAX_SECRET_BYTES 65536
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

/* Whether all users can pass through every directory above it. */
static bool is_in_reach(const char *real_path)
{
	RBP_CLEANUP(rbp_free) char *directory = rbp_format("%s", real_path);
	struct stat status;

	for (char *slash; (slash = strrchr(directory, '/')) > directory;) {
		*slash = 0;
		if (stat(directory, &status) == 0 && !(status.st_mode & S_IXOTH))
			return false;
	}
	return true;
}

/*
 * Container runtimes give a secret a mode that suits any user of the container, and keep the host's users out by other
 * means. Kubernetes keeps a volume's files in ..DATE/, and Docker and Podman theirs in /run/secrets. Any of them can
 * also mount one file by itself.
 */
static bool is_from_runtime(const char *real_path, const struct statx *status)
{
	struct statvfs disk;
	bool read_only = statvfs(real_path, &disk) == 0 && disk.f_flag & ST_RDONLY;

	if (rbp_starts_with(real_path, "/run/secrets/") && !(status->stx_mode & (S_IWUSR | S_IWGRP | S_IWOTH)))
		return true;
	return read_only && (status->stx_attributes & STATX_ATTR_MOUNT_ROOT || !fnmatch("*/..[0-9]*/*", real_path, 0));
}

int rbp_secret_check_access(const char *path, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *real_path = realpath(path, NULL);
	struct statx status;

	if (!real_path || statx(AT_FDCWD, real_path, 0, STATX_MODE, &status))
		return rbp_fail(err, -errno, "check the path", "cannot read %s: %m", path);
	if (!(status.stx_mode & (S_IROTH | S_IWOTH)) || !is_in_reach(real_path) || is_from_runtime(real_path, &status))
		return 0;
	RBP_CLEANUP(rbp_free) char *fix = rbp_format("chmod 600 %s", path);

	return rbp_fail(err, -EPERM, fix, "any user can %s the secret in %s, whose mode is %03o",
			status.stx_mode & S_IROTH ? "read" : "replace", path, status.stx_mode & ACCESSPERMS);
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = 0;
	return text + strspn(text, " \t\r\n");
}

static bool is_one_line(const char *text)
{
	while (*text && (*text == '\t' || !iscntrl((unsigned char)*text)))
		text++;
	return !*text;
}

static int read_text(const char *path, struct rbp_bytes *file, struct rbp_error *err)
{
	struct stat status;

	/* A pipe would block, and could be read only once. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return rbp_fail(err, -EINVAL, "name the file that holds the secret", "%s is not a regular file", path);
	return rbp_text_file_read(path, MAX_SECRET_BYTES, file, err);
}

int rbp_secret_read(const char *path, char **secret, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
	int ret = read_text(path, &file, err);

	if (ret)
		return ret;
	const char *text = trim(file.data);

	if (!*text || !is_one_line(text))
		return rbp_fail(err, -EINVAL, "put the secret in it, alone on one line", "%s %s", path,
				*text ? "has more than one line" : "is empty");
	*secret = rbp_format("%s", text);
	return 0;
}

char *rbp_secret_base64(const char *secret)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	const unsigned char *bytes = (const unsigned char *)secret;
	size_t bits = 8 * strlen(secret);
	char *text = rbp_alloc(bits / 6 + 2, 1);

	for (size_t bit = 0; bit < bits; bit += 6)
		text[bit / 6] = digits[(bytes[bit / 8] << 8 | bytes[bit / 8 + 1]) >> (10 - bit % 8) & 63];
	return text;
}

int rbp_secret_read_headers(const char *path, char **headers, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes file = { 0 };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes lines = { 0 };
	RBP_CLEANUP(rbp_fclose) FILE *out = rbp_bytes_open(&lines);
	int ret = read_text(path, &file, err);
	char *text = file.data;

	for (int number = 1; !ret && text; number++) {
		char *line = trim(strsep(&text, "\n"));
		size_t length = strspn(line, NAME_CHARACTERS);
		char *colon = line + length + strspn(line + length, " \t");

		if (!*line || *line == '#')
			continue;
		if (!length || *colon != ':' || !*trim(colon + 1) || !is_one_line(line))
			return rbp_fail(err, -EINVAL, "write each header as Name: value",
					"line %d of %s is not a header", number, path);
		fprintf(out, "%.*s: %s\n", (int)length, line, trim(colon + 1));
	}
	rbp_fclose(&out);
	if (!ret)
		*headers = RBP_TAKE(lines.data);
	return ret;
}
