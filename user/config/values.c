#include "config/values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "config/options.h"
#include "export/identity.h"
#include "http/secret.h"
#include "http/url.h"

#define MIN_SIZE 1024
#define MAX_LABEL_KEY 317
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"

int rbp_parse_text(const char *key, const char *text, void *field, struct rbp_error *err)
{
	for (const char *at = text; *at; at++)
		if (iscntrl((unsigned char)*at))
			return rbp_fail(err, -EINVAL, "remove it", "%s has a control character in it", key);
	rbp_free(field);
	*(char **)field = rbp_format("%s", text);
	return 0;
}

/* "host", "host:port" or "[address]:port". */
static bool is_authority(const char *text, size_t length)
{
	RBP_CLEANUP(rbp_free) char *copy = rbp_format("%.*s", (int)length, text);
	const char *port = *copy == '[' ? strchr(copy, ']') : copy + strcspn(copy, ":");
	uint64_t number;

	if (!port || port == copy)
		return false;
	port += *port == ']';
	return !*port || (*port == ':' && rbp_integer_parse(port + 1, 1, UINT16_MAX, &number) == 0);
}

/* Errors do not quote the URL, which may have a password in it. */
static int parse_address(const char *key, const char *text, const char *const *schemes, const char *fix, void *field,
			 struct rbp_error *err)
{
	while (*schemes && strncasecmp(text, *schemes, strlen(*schemes)) != 0)
		schemes++;
	if (!*schemes)
		return rbp_fail(err, -EINVAL, fix, "%s is not a URL that rbperf can use", key);

	const char *rest = text + strlen(*schemes);
	size_t authority = strcspn(rest, "/"), length = strlen(rest);
	bool local = strcmp(*schemes, "unix://") == 0;

	if (!local && (strchr(rest, '@') || strchr(rest, '?')))
		return rbp_fail(err, -EINVAL,
				"keep secrets in files: see password_file, token_file and proxy_credentials_file",
				"%s has a user name or a query in it", key);
	if (local ? *rest != '/' : !is_authority(rest, authority) || strpbrk(rest, " #\"'<>"))
		return rbp_fail(err, -EINVAL, fix, "%s is not a well-formed URL", key);
	while (length && rest[length - 1] == '/')
		length--;
	RBP_CLEANUP(rbp_free) char *url = rbp_format("%s%.*s", *schemes, (int)length, rest);
	return rbp_parse_text(key, url, field, err);
}

int rbp_parse_url(const char *key, const char *text, void *field, struct rbp_error *err)
{
	static const char *const schemes[] = { "http://", "https://", "unix://", NULL };

	return parse_address(key, text, schemes, "write it as https://host:port, http://host:port or unix:///path",
			     field, err);
}

int rbp_parse_proxy(const char *key, const char *text, void *field, struct rbp_error *err)
{
	static const char *const schemes[] = { "http://", "https://", "socks5://", "socks5h://", NULL };

	if (strcasecmp(text, "none") == 0)
		return rbp_parse_text(key, "none", field, err);
	return parse_address(key, text, schemes, "write it as http://host:port or socks5://host:port, or none", field,
			     err);
}

int rbp_parse_listen(const char *key, const char *text, void *field, struct rbp_error *err)
{
	struct sockaddr_storage address;

	if (!rbp_listen_address(text, &address))
		return rbp_fail(err, -EINVAL, "write a port, such as 9494, or an IP address and one: 0.0.0.0:9494",
				"%s cannot be '%s'", key, text);
	return rbp_parse_text(key, text, field, err);
}

int rbp_parse_directory(const char *key, const char *text, void *field, struct rbp_error *err)
{
	struct stat status;

	if (*text == '~' || *text == '$')
		return rbp_fail(err, -EINVAL, "write the path in full", "~ and $ are not expanded, as in '%s'", text);
	if (stat(text, &status) == 0 ? !S_ISDIR(status.st_mode) : errno == ENOTDIR)
		return rbp_fail(err, -ENOTDIR, "name a directory; it is made if it is missing", "%s is not a directory",
				text);
	return rbp_parse_text(key, text, field, err);
}

int rbp_parse_file(const char *key, const char *text, void *field, struct rbp_error *err)
{
	struct stat status;

	if (stat(text, &status) || eaccess(text, R_OK))
		return rbp_fail(err, -errno, "check the path", "cannot read %s: %m", text);
	if (!S_ISREG(status.st_mode))
		return rbp_fail(err, -EINVAL, "name a PEM file", "%s is not a regular file", text);
	return rbp_parse_text(key, text, field, err);
}

int rbp_parse_key_file(const char *key, const char *text, void *field, struct rbp_error *err)
{
	return rbp_parse_file(key, text, field, err) ?: rbp_secret_check_access(text, err);
}

/* What is no file may be the secret itself, so it is not quoted. */
static int check_secret_path(const char *key, const char *text, struct rbp_error *err)
{
	if (!access(text, F_OK))
		return 0;
	if (errno == EACCES)
		return rbp_fail(err, -EINVAL, "rerun with sudo", "the file of %s is out of this user's reach", key);
	return rbp_fail(err, -EINVAL, "put the secret in a file, and give that file's full path", "%s names no file",
			key);
}

int rbp_parse_secret_file(const char *key, const char *text, void *field, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *secret = NULL;

	if (check_secret_path(key, text, err) || rbp_secret_read(text, &secret, err) ||
	    rbp_secret_check_access(text, err))
		return -EINVAL;
	return rbp_parse_text(key, text, field, err);
}

int rbp_parse_headers_file(const char *key, const char *text, void *field, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *headers = NULL;

	if (check_secret_path(key, text, err) || rbp_secret_read_headers(text, &headers, err) ||
	    rbp_secret_check_access(text, err))
		return -EINVAL;
	return rbp_parse_text(key, text, field, err);
}

/* Unlike on the command line, it is never guessed: a limit that is misread deletes data. */
static const char *unit_of(const char *text)
{
	return text + strspn(text, "0123456789. ");
}

int rbp_parse_duration(const char *key, const char *text, void *field, struct rbp_error *err)
{
	if (rbp_duration_parse(text, field))
		return rbp_fail(err, -EINVAL, "write a time above zero, such as 500ms, 30s, 5m, 24h or 7d",
				"%s cannot be '%s'", key, text);
	if (!*unit_of(text))
		return rbp_fail(err, -EINVAL, "add ms, s, m (minutes), h or d, as in 30s or 7d", "%s = %s has no unit",
				key, text);
	if (strcmp(unit_of(text), "M") == 0)
		return rbp_fail(err, -EINVAL, "write minutes as 5m, and months in days, as 30d",
				"%s = %s could be minutes or months", key, text);
	return 0;
}

int rbp_parse_size(const char *key, const char *text, void *field, struct rbp_error *err)
{
	int ret = rbp_size_parse(text, field);

	if (!ret && !*unit_of(text))
		return rbp_fail(err, -EINVAL, "add B, K, M or G, as in 500M", "%s = %s has no unit", key, text);
	if (ret || *(uint64_t *)field < MIN_SIZE)
		return rbp_fail(err, -EINVAL, "write a size of at least 1K, such as 512K, 64M or 2G",
				"%s cannot be '%s'", key, text);
	return 0;
}

int rbp_parse_switch(const char *key, const char *text, void *field, struct rbp_error *err)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*(bool *)field = i % 2;
			return 0;
		}
	}
	return rbp_fail(err, -EINVAL, "write yes or no", "%s cannot be '%s'", key, text);
}

int rbp_parse_switch_off(const char *key, const char *text, void *field, struct rbp_error *err)
{
	bool on = true;
	int ret = rbp_parse_switch(key, text, &on, err);

	*(bool *)field = !on;
	return ret;
}

static int add_label(struct rbp_words *labels, const char *label, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *plain = rbp_plain_label(label);

	if (label[strspn(label, LABEL_CHARACTERS)] || strlen(label) > MAX_LABEL_KEY)
		return rbp_fail(err, -EINVAL, "list keys, such as: team, app.kubernetes.io/component",
				"'%s' is not the key of a Kubernetes label", label);
	RBP_VEC_EACH(earlier, labels) {
		RBP_CLEANUP(rbp_free) char *other = rbp_plain_label(*earlier);

		if (strcmp(plain, other) == 0)
			return rbp_fail(err, -EINVAL, "remove one", "the labels %s and %s would have the same name",
					*earlier, label);
	}
	if (labels->count == RBP_MAX_POD_LABELS)
		return rbp_fail(err, -EINVAL, "choose fewer", "there can be at most %d labels", RBP_MAX_POD_LABELS);
	RBP_VEC_PUSH(labels, rbp_format("%s", label));
	return 0;
}

int rbp_parse_labels(const char *key, const char *text, void *field, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *copy = rbp_format("%s", text);
	char *rest;
	int ret = 0;

	(void)key;
	for (char *label = strtok_r(copy, ", \t", &rest); label && !ret; label = strtok_r(NULL, ", \t", &rest))
		ret = add_label(field, label, err);
	return ret;
}

static void write_text(const char *key, const char *text, FILE *to)
{
	bool plain =
		!strchr("#;\"' ", *text) && !rbp_ends_with(text, " ") && !strstr(text, " #") && !strstr(text, " ;");
	const char *quote = plain ? "" : strchr(text, '"') ? "'" : "\"";

	fprintf(to, "%s = %s%s%s\n", key, quote, text, quote);
}

static void write_size(const char *key, uint64_t size, FILE *to)
{
	static const char *const units[] = { "B", "K", "M", "G" };
	size_t unit = 0;

	for (; unit + 1 < ARRAY_SIZE(units) && size % 1024 == 0; unit++)
		size /= 1024;
	fprintf(to, "%s = %" PRIu64 "%s\n", key, size, units[unit]);
}

void rbp_value_write(rbp_value_parser *parse, const char *key, const void *field, FILE *to)
{
	if (parse == rbp_parse_switch || parse == rbp_parse_switch_off) {
		write_text(key, *(const bool *)field == (parse == rbp_parse_switch) ? "yes" : "no", to);
	} else if (parse == rbp_parse_labels) {
		RBP_VEC_EACH(label, (const struct rbp_words *)field)
			write_text(key, *label, to);
	} else if (parse == rbp_parse_duration || parse == rbp_parse_size) {
		uint64_t number = *(const uint64_t *)field;

		if (number && parse == rbp_parse_size)
			write_size(key, number, to);
		else if (number)
			fprintf(to, "%s = %.9gs\n", key, (double)number / RBP_SECOND);
	} else if (*(char *const *)field) {
		write_text(key, *(char *const *)field, to);
	}
}
