#include "http/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/threads.h"
#include "http/library.h"
#include "http/url.h"

#define FUNCTIONS(X) \
	X(MHD_start_daemon) \
	X(MHD_stop_daemon) \
	X(MHD_lookup_connection_value) \
	X(MHD_get_connection_values) \
	X(MHD_create_response_from_buffer) \
	X(MHD_add_response_header) \
	X(MHD_queue_response) \
	X(MHD_destroy_response)

#define MAX_CONNECTIONS 64U
#define IDLE_TIMEOUT_S 20U

static struct {
	FUNCTIONS(RBP_LIBRARY_MEMBER)
} lib;

struct rbp_server {
	struct MHD_Daemon *daemon;
	struct sockaddr_storage address; /* as asked for */
	rbp_handler *handler;
	void *context;
};

static enum MHD_Result respond(struct MHD_Connection *connection, struct rbp_answer answer)
{
	struct MHD_Response *response = rbp_allocated(
		lib.MHD_create_response_from_buffer(answer.body.size, answer.body.data, MHD_RESPMEM_MUST_FREE));

	lib.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, answer.type);
	lib.MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	if (answer.status == MHD_HTTP_UNAUTHORIZED)
		lib.MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
	if (answer.status == MHD_HTTP_METHOD_NOT_ALLOWED)
		lib.MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	/* Without this, `go tool pprof` does not show what went wrong. */
	if (answer.status != MHD_HTTP_OK)
		lib.MHD_add_response_header(response, "X-Go-Pprof", "1");
	enum MHD_Result result = lib.MHD_queue_response(connection, answer.status, response);
	lib.MHD_destroy_response(response);
	return result;
}

static enum MHD_Result on_parameter(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
	struct rbp_query *query = context;

	(void)kind;
	if (strcmp(name, "seconds") == 0 && !query->seconds)
		query->seconds = value ?: "";
	else if (strcmp(name, "service") == 0 && !query->service)
		query->service = value ?: "";
	/* Go's server takes these two, so its clients send them. */
	else if (strcmp(name, "debug") != 0 && strcmp(name, "gc") != 0 && (*name || value))
		query->bad_parameter = name;
	return MHD_YES;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *upload, size_t *upload_size,
				  void **state)
{
	struct rbp_server *server = context;

	(void)version;
	(void)upload;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return respond(connection, rbp_answer_text(MHD_HTTP_METHOD_NOT_ALLOWED, "use GET"));
	/* The first call has only the headers. An answer to it would close the connection. */
	if (!*state || *upload_size) {
		*state = server;
		*upload_size = 0;
		return MHD_YES;
	}
	struct rbp_query query = {
		.path = path,
		.authorization =
			lib.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION),
	};

	lib.MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, on_parameter, &query);
	return respond(connection, server->handler(server->context, &query));
}

struct rbp_answer rbp_answer_text(unsigned int status, const char *line)
{
	return (struct rbp_answer){ .status = status,
				    .type = "text/plain; charset=utf-8",
				    .body = { .data = rbp_format("%s\n", line), .size = strlen(line) + 1 } };
}

static int open_socket(struct rbp_server *server, const char *text, struct rbp_error *err)
{
	socklen_t size = rbp_listen_address(text, &server->address);
	int fd = socket(server->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), code;

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(fd, (struct sockaddr *)&server->address, size) == 0 && listen(fd, MAX_CONNECTIONS) == 0)
		return fd;
	code = errno;
	rbp_close(&fd);
	return rbp_fail(err, -code,
			code == EADDRINUSE
				? "choose another port, or stop what listens there; if that is this agent, restart it"
				: "choose an address of this host, and a port above 1023",
			"cannot listen on %s: %s", text, strerror(code));
}

static void announce(int fd)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) == 0)
		rbp_info(strchr(host, ':') ? "Listening on http://[%s]:%s" : "Listening on http://%s:%s", host, port);
}

int rbp_server_new(const char *listen, rbp_handler *handler, void *context, struct rbp_server **out,
		   struct rbp_error *err)
{
	static const char *const names[] = { FUNCTIONS(RBP_LIBRARY_NAME) NULL };
	RBP_CLEANUP(rbp_free) struct rbp_server *server = rbp_alloc(1, sizeof(*server));
	int ret = lib.MHD_destroy_response
			  ? 0
			  : rbp_library_load("libmicrohttpd.so.12", "libmicrohttpd12", names, &lib, err);
	int fd = ret ? ret : open_socket(server, listen, err);
	sigset_t all, old;

	if (fd < 0)
		return fd;
	server->handler = handler;
	server->context = context;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	server->daemon = lib.MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request,
		server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!server->daemon)
		return rbp_fail(err, -EIO, "raise the limits on threads and open files", "cannot serve HTTP on %s",
				listen);
	announce(fd);
	*out = RBP_TAKE(server);
	return 0;
}

bool rbp_server_listens_on(const struct rbp_server *server, const char *listen)
{
	struct sockaddr_storage address;
	socklen_t size = rbp_listen_address(listen, &address);

	return memcmp(&address, &server->address, size) == 0;
}

void rbp_server_free(struct rbp_server **server)
{
	if (*server)
		lib.MHD_stop_daemon((*server)->daemon);
	rbp_free(server);
}
