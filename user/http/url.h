/* Which way a request goes. URLs are as rbp_parse_url() leaves them. */
#pragma once
#include "config/options.h"

#define RBP_UNIX_SCHEME "unix://"

/* Whether it is a socket's or a loopback host's. No name is looked up. */
bool rbp_url_is_local(const char *url);
/* The proxy that the settings send requests through, or NULL. */
const char *rbp_server_proxy(const struct rbp_server_options *server);
/* Whether requests leave this host unencrypted. */
bool rbp_server_is_cleartext(const struct rbp_server_options *server);
