/* Addresses: which way a request goes, and where to listen. A URL must be well-formed, with its scheme in lower case.
 */
#pragma once
#include <sys/socket.h>

#include "http/options.h"

#define RBP_UNIX_SCHEME "unix://"

/* Whether it is a socket's or a loopback host's. No name is looked up. */
bool rbp_url_is_local(const char *url);
/* The proxy that the settings send requests through, or NULL. */
const char *rbp_server_proxy(const struct rbp_server_options *server);
/* Whether requests leave this host unencrypted. */
bool rbp_server_is_cleartext(const struct rbp_server_options *server);

/* "9494", "127.0.0.1:9494", "localhost:9494" or "[::1]:9494". Returns the address's size, or 0 if it is none. */
socklen_t rbp_listen_address(const char *text, struct sockaddr_storage *address);
