/* An HTTP listener, through libmicrohttpd. Each connection has a thread, so a handler may block. */
#pragma once
#include "base/file.h"

struct rbp_server;

/* Texts are NULL when the request has none. */
struct rbp_query {
	const char *path, *authorization, *seconds, *service;
	const char *bad_parameter; /* the name of a parameter that is unknown or repeated */
};

struct rbp_answer {
	unsigned int status;
	const char *type;
	struct rbp_bytes body; /* the server frees it */
};

struct rbp_answer rbp_answer_text(unsigned int status, const char *line);

typedef struct rbp_answer rbp_handler(void *context, const struct rbp_query *query);

/* `listen` is as rbp_listen_address() reads it. */
int rbp_server_new(const char *listen, rbp_handler *handler, void *context, struct rbp_server **out,
		   struct rbp_error *err);
bool rbp_server_listens_on(const struct rbp_server *server, const char *listen);
/* Waits for the handlers that are running. */
void rbp_server_free(struct rbp_server **server);
