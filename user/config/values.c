#include "config/values.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "base/words.h"
#include "export/identity.h"
#include "http/secret.h"
#include "http/url.h"
#include "kubernetes/options.h"

#define MIN_SIZE 1024
#define MAX_LABEL_KEY 317
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"

/* Stores another text than the one that was given. */
static int store(const struct rbp_given *given, const char *text, void *member, struct rbp_error *err)
{
	struct rbp_given other = *given;

	other.text = text;
	return rbp_text_parse(&other, member, err);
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
static int parse_address(const struct rbp_given *given, const char *const *schemes, const char *fix, void *member,
			 struct rbp_error *err)
{
	while (*schemes && strncasecmp(given->text, *schemes, strlen(*schemes)) != 0)
		schemes++;
	if (!*schemes)
		return rbp_fail(err, -EINVAL, fix, "%s is not a URL that rbperf can use", given->name);

	const char *rest = given->text + strlen(*schemes);
	size_t authority = strcspn(rest, "/"), length = strlen(rest);
	bool is_socket = strcmp(*schemes, RBP_UNIX_SCHEME) == 0;
	bool is_well_formed = is_socket ? *rest == '/' : is_authority(rest, authority) && !strpbrk(rest, " #\"'<>");

	if (!is_socket && strpbrk(rest, "@?"))
		return rbp_fail(err, -EINVAL,
				"keep secrets in files: see password_file, token_file and proxy_credentials_file",
				"%s has a user name or a query in it", given->name);
	if (!is_well_formed)
		return rbp_fail(err, -EINVAL, fix, "%s is not a well-formed URL", given->name);
	while (length && rest[length - 1] == '/')
		length--;
	RBP_CLEANUP(rbp_free) char *url = rbp_format("%s%.*s", *schemes, (int)length, rest);
	return store(given, url, member, err);
}

static int parse_url(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	static const char *const schemes[] = { "http://", "https://", "unix://", NULL };

	return parse_address(given, schemes, "write it as https://host:port, http://host:port or unix:///path", member,
			     err);
}

const struct rbp_value_kind rbp_url_value = RBP_TEXT_KIND(parse_url);

static int parse_proxy(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	static const char *const schemes[] = { "http://", "https://", "socks5://", "socks5h://", NULL };

	if (strcasecmp(given->text, "none") == 0)
		return store(given, "none", member, err);
	return parse_address(given, schemes, "write it as http://host:port or socks5://host:port, or none", member,
			     err);
}

const struct rbp_value_kind rbp_proxy_value = RBP_TEXT_KIND(parse_proxy);

static int parse_listen(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	struct sockaddr_storage address;

	if (!rbp_listen_address(given->text, &address))
		return rbp_bad_value(given, "a port, such as 9494, or an IP address and one: 0.0.0.0:9494", err);
	return rbp_text_parse(given, member, err);
}

const struct rbp_value_kind rbp_listen_value = RBP_TEXT_KIND(parse_listen);

static int parse_directory(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	struct stat status;

	if (*given->text == '~' || *given->text == '$')
		return rbp_fail(err, -EINVAL, "write the path in full", "~ and $ are not expanded, as in '%s'",
				given->text);
	if (stat(given->text, &status) == 0 ? !S_ISDIR(status.st_mode) : errno == ENOTDIR)
		return rbp_fail(err, -ENOTDIR, "name a directory; it is made if it is missing", "%s is not a directory",
				given->text);
	return rbp_text_parse(given, member, err);
}

const struct rbp_value_kind rbp_directory_value = RBP_TEXT_KIND(parse_directory);

static int parse_pem_file(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	struct stat status;

	if (stat(given->text, &status) || eaccess(given->text, R_OK))
		return rbp_fail(err, -errno, "check the path", "cannot read %s: %m", given->text);
	if (!S_ISREG(status.st_mode))
		return rbp_fail(err, -EINVAL, "name a PEM file", "%s is not a regular file", given->text);
	return rbp_text_parse(given, member, err);
}

const struct rbp_value_kind rbp_pem_file_value = RBP_TEXT_KIND(parse_pem_file);

static int parse_key_file(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	return parse_pem_file(given, member, err) ?: rbp_secret_check_access(given->text, err);
}

const struct rbp_value_kind rbp_key_file_value = RBP_TEXT_KIND(parse_key_file);

/* What is no file may be the secret itself, so it is not quoted. */
static int check_secret_path(const struct rbp_given *given, struct rbp_error *err)
{
	if (!access(given->text, F_OK))
		return 0;
	if (errno == EACCES)
		return rbp_fail(err, -EINVAL, "rerun with sudo", "the file of %s is out of this user's reach",
				given->name);
	return rbp_fail(err, -EINVAL, "put the secret in a file, and give that file's full path", "%s names no file",
			given->name);
}

static int parse_secret_file(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *secret = NULL;

	if (check_secret_path(given, err) || rbp_secret_read(given->text, &secret, err) ||
	    rbp_secret_check_access(given->text, err))
		return -EINVAL;
	return rbp_text_parse(given, member, err);
}

const struct rbp_value_kind rbp_secret_file_value = RBP_TEXT_KIND(parse_secret_file);

static int parse_headers_file(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *headers = NULL;

	if (check_secret_path(given, err) || rbp_secret_read_headers(given->text, &headers, err) ||
	    rbp_secret_check_access(given->text, err))
		return -EINVAL;
	return rbp_text_parse(given, member, err);
}

const struct rbp_value_kind rbp_headers_file_value = RBP_TEXT_KIND(parse_headers_file);

static int parse_strict_time(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	const char *unit = rbp_unit_of(given->text);

	if (rbp_duration_parse(given->text, member))
		return rbp_bad_value(given, "a time above zero, such as 500ms, 30s, 5m, 24h or 7d", err);
	if (!*unit)
		return rbp_fail(err, -EINVAL, "add ms, s, m (minutes), h or d, as in 30s or 7d", "%s = %s has no unit",
				given->name, given->text);
	if (strcmp(unit, "M") == 0)
		return rbp_fail(err, -EINVAL, "write minutes as 5m, and months in days, as 30d",
				"%s = %s could be minutes or months", given->name, given->text);
	return 0;
}

const struct rbp_value_kind rbp_strict_time_value = { .size = sizeof(uint64_t),
						      .parse = parse_strict_time,
						      .print = rbp_time_print };

static int parse_strict_size(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	uint64_t *bytes = member;
	int ret = rbp_size_parse(given->text, bytes);

	if (!ret && !*rbp_unit_of(given->text))
		return rbp_fail(err, -EINVAL, "add B, K, M or G, as in 500M", "%s = %s has no unit", given->name,
				given->text);
	if (ret || *bytes < MIN_SIZE)
		return rbp_bad_value(given, "a size of at least 1K, such as 512K, 64M or 2G", err);
	return 0;
}

/* In the largest unit that leaves a whole number. */
static void print_size(const char *key, const void *member, FILE *to)
{
	static const char *const units[] = { "B", "K", "M", "G" };
	uint64_t size = *(const uint64_t *)member;
	size_t unit = 0;

	for (; unit + 1 < ARRAY_SIZE(units) && size % 1024 == 0; unit++)
		size /= 1024;
	fprintf(to, "%s = %" PRIu64 "%s\n", key, size, units[unit]);
}

const struct rbp_value_kind rbp_strict_size_value = { .size = sizeof(uint64_t),
						      .parse = parse_strict_size,
						      .print = print_size };

static int parse_switched_off(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	bool on = true;
	int ret = rbp_switch_value.parse(given, &on, err);

	*(bool *)member = !on;
	return ret;
}

static void print_switched_off(const char *key, const void *member, FILE *to)
{
	rbp_switch_value.print(key, &(bool){ !*(const bool *)member }, to);
}

const struct rbp_value_kind rbp_switched_off_value = { .size = sizeof(bool),
						       .parse = parse_switched_off,
						       .print = print_switched_off };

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

static int parse_labels(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *copy = rbp_format("%s", given->text);
	char *rest;
	int ret = 0;

	for (char *label = strtok_r(copy, ", \t", &rest); label && !ret; label = strtok_r(NULL, ", \t", &rest))
		ret = add_label(member, label, err);
	return ret;
}

static void print_labels(const char *key, const void *member, FILE *to)
{
	RBP_VEC_EACH(label, (const struct rbp_words *)member)
		rbp_text_print(key, label, to);
}

static void clear_labels(void *member)
{
	rbp_words_clear(member);
}

const struct rbp_value_kind rbp_pod_labels_value = { .size = sizeof(struct rbp_words),
						     .parse = parse_labels,
						     .print = print_labels,
						     .clear = clear_labels,
						     .repeats = true };
