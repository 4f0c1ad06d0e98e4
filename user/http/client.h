/* HTTP requests to one server, through libcurl. Certificates are always verified and redirects never followed. */
#pragma once
#include "base/file.h"
#include "http/options.h"

struct rbp_client;

struct rbp_request {
	const char *path; /* added to the URL, unless that ends with it */
	char *headers; /* lines, each ending in \n; may be NULL */
	struct rbp_bytes body; /* with data, the request is a POST */
};

struct rbp_response {
	long status;
	uint64_t retry_after_ns;
	char body[4096]; /* its start, and a NUL */
	size_t size;
	bool quotes_secret;
};

/* What a status other than 2xx finds fault with. */
enum rbp_fault {
	RBP_FAULT_PAYLOAD,
	RBP_FAULT_SETTINGS, /* the URL or the credentials */
	RBP_FAULT_SERVER,
	RBP_FAULT_UNKNOWN, /* any of them, as with 500 */
};

enum rbp_fault rbp_status_fault(long status);

/* Takes the body of a 200 as it comes, in place of rbp_response. Returns false to hang up. */
typedef bool rbp_body_reader(void *context, const char *data, size_t size);

/* `options` are borrowed. Make and free clients on one thread. */
int rbp_client_new(const struct rbp_server_options *options, struct rbp_client **out, struct rbp_error *err);
/* Returns 0 for an answer of any status. `reader` may be NULL. The error never holds a secret. */
int rbp_client_send(struct rbp_client *client, const struct rbp_request *request, uint64_t timeout_ns,
		    rbp_body_reader *reader, void *context, struct rbp_response *response, struct rbp_error *err);
/* Fills err with the status, and with what the server said if that is safe to show. */
void rbp_response_explain(const struct rbp_response *response, const char *said, struct rbp_error *err);
/* Sleeps, and returns false if cancelled. */
bool rbp_client_pause(struct rbp_client *client, uint64_t ns);
/* From any thread: this and every later send fails with -ECANCELED. */
void rbp_client_cancel(struct rbp_client *client);
void rbp_client_free(struct rbp_client **client);

/* The wait after so many failures in a row. It doubles from `least` to `most`, less up to a quarter at random. */
uint64_t rbp_backoff_ns(unsigned int failures, uint64_t least_ns, uint64_t most_ns);
