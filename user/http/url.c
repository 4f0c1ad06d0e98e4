#include "http/url.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "base/util.h"

/* The address of all zeros leads to this host too. */
static bool is_local_v4(struct in_addr address)
{
	return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || !address.s_addr;
}

bool rbp_url_is_local(const char *url)
{
	const char *start = strstr(url, "://") + strlen("://");
	bool bracketed = *start == '[';
	RBP_CLEANUP(rbp_free)
	char *host = rbp_allocated(strndup(start + bracketed, strcspn(start + bracketed, bracketed ? "]" : ":/")));
	struct in6_addr v6;
	struct in_addr v4;

	if (rbp_starts_with(url, RBP_UNIX_SCHEME))
		return true;
	if (!bracketed)
		return strcasecmp(host, "localhost") == 0 || (inet_aton(host, &v4) && is_local_v4(v4));
	if (inet_pton(AF_INET6, host, &v6) != 1)
		return false;
	return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6) ||
	       (IN6_IS_ADDR_V4MAPPED(&v6) && is_local_v4((struct in_addr){ v6.s6_addr32[3] }));
}

const char *rbp_server_proxy(const struct rbp_server_options *server)
{
	bool direct =
		!server->proxy || strcmp(server->proxy, "none") == 0 || rbp_starts_with(server->url, RBP_UNIX_SCHEME);

	return direct ? NULL : server->proxy;
}

bool rbp_server_is_cleartext(const struct rbp_server_options *server)
{
	const char *proxy = rbp_server_proxy(server);

	return rbp_starts_with(server->url, "http://") &&
	       (!rbp_url_is_local(server->url) || (proxy && !rbp_url_is_local(proxy)));
}

socklen_t rbp_listen_address(const char *text, struct sockaddr_storage *address)
{
	struct sockaddr_in *v4 = (struct sockaddr_in *)address;
	struct sockaddr_in6 *v6 = (struct sockaddr_in6 *)address;
	const char *colon = strrchr(text, ':');
	RBP_CLEANUP(rbp_free) char *host = rbp_format("%.*s", colon ? (int)(colon - text) : 0, text);
	uint64_t port;

	memset(address, 0, sizeof(*address));
	if (rbp_integer_parse(colon ? colon + 1 : text, 0, UINT16_MAX, &port))
		return 0;
	if (*host == '[' && rbp_ends_with(host, "]")) {
		host[strlen(host) - 1] = 0;
		*v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
		return inet_pton(AF_INET6, host + 1, &v6->sin6_addr) == 1 ? sizeof(*v6) : 0;
	}
	*v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	bool loopback = !*host || strcasecmp(host, "localhost") == 0;
	return inet_pton(AF_INET, loopback ? "127.0.0.1" : host, &v4->sin_addr) == 1 ? sizeof(*v4) : 0;
}
