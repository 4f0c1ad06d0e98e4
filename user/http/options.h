/* How to reach a server. docs/backends.md describes each setting. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Texts are NULL unless set. Secrets stay in their files, which are read for each request. */
struct rbp_server_options {
	char *url, *proxy, *proxy_credentials_file;
	char *ca_file, *cert_file, *key_file;
	char *token_file, *username, *password_file, *api_key_file, *headers_file, *tenant;
	uint64_t timeout_ns;
	bool cleartext_secrets; /* may be sent */
};
