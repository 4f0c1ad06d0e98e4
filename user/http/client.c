#include "http/client.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "base/table.h"
#include "base/text.h"
#include "base/words.h"
#include "http/library.h"
#include "http/secret.h"
#include "http/url.h"

#undef curl_easy_setopt
#undef curl_easy_getinfo

#define FUNCTIONS(X) \
	X(curl_global_init) \
	X(curl_easy_init) \
	X(curl_easy_setopt) \
	X(curl_easy_getinfo) \
	X(curl_easy_strerror) \
	X(curl_easy_cleanup) \
	X(curl_multi_init) \
	X(curl_multi_add_handle) \
	X(curl_multi_perform) \
	X(curl_multi_poll) \
	X(curl_multi_wakeup) \
	X(curl_multi_info_read) \
	X(curl_multi_remove_handle) \
	X(curl_multi_cleanup) \
	X(curl_slist_append) \
	X(curl_slist_free_all)

#define SET(transfer, option, value) lib.curl_easy_setopt((transfer)->easy, CURLOPT_##option, value)
#define CONNECT_TIMEOUT_MS 10000L
#define MAX_RETRY_AFTER_S 3600

static struct {
	FUNCTIONS(RBP_LIBRARY_MEMBER)
} lib;

struct rbp_client {
	const struct rbp_server_options *options;
	CURLM *multi; /* keeps the connection between requests */
	atomic_bool cancelled;
};

struct transfer {
	CURL *easy;
	struct curl_slist *headers;
	struct rbp_words secrets; /* in each form that was sent, so that an answer that quotes one is not logged */
	rbp_body_reader *reader;
	void *context;
	struct rbp_response *response;
	char error[CURL_ERROR_SIZE];
};

static int load_library(struct rbp_error *err)
{
	static const char *const names[] = { FUNCTIONS(RBP_LIBRARY_NAME) NULL };
	static bool loaded;
	int ret = loaded ? 0 : rbp_library_load("libcurl.so.4", "libcurl4", names, &lib, err);

	if (ret || loaded)
		return ret;
	if (lib.curl_global_init(CURL_GLOBAL_DEFAULT))
		return rbp_fail(err, -EIO, "check the system's OpenSSL configuration", "cannot start libcurl");
	loaded = true;
	return 0;
}

int rbp_client_new(const struct rbp_server_options *options, struct rbp_client **out, struct rbp_error *err)
{
	int ret = load_library(err);

	if (ret)
		return ret;
	*out = rbp_alloc(1, sizeof(**out));
	(*out)->options = options;
	(*out)->multi = rbp_allocated(lib.curl_multi_init());
	return 0;
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;
	struct rbp_response *response = transfer->response;
	size_t kept = RBP_MIN(size, sizeof(response->body) - 1 - response->size);

	(void)one;
	lib.curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &response->status);
	if (transfer->reader && response->status == 200)
		return transfer->reader(transfer->context, data, size) ? size : 0;
	memcpy(response->body + response->size, data, kept);
	response->size += kept;
	return size;
}

static void add_header(struct transfer *transfer, const char *start, const char *rest)
{
	RBP_CLEANUP(rbp_free) char *line = rest ? rbp_format("%s%s", start, rest) : NULL;

	if (line)
		transfer->headers = rbp_allocated(lib.curl_slist_append(transfer->headers, line));
}

static void add_headers(struct transfer *transfer, const char *lines, bool secret)
{
	RBP_CLEANUP(rbp_free) char *copy = rbp_format("%s", lines ? lines : "");
	char *rest;

	for (char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		add_header(transfer, "", line);
		if (secret)
			RBP_VEC_PUSH(&transfer->secrets, rbp_format("%s", strrchr(line, ' ') + 1));
	}
}

/* Leaves *secret NULL if there is no such file. */
static int read_secret(struct transfer *transfer, const char *path, char **secret, struct rbp_error *err)
{
	int ret = path ? rbp_secret_read(path, secret, err) : 0;

	if (*secret)
		RBP_VEC_PUSH(&transfer->secrets, *secret);
	return ret;
}

static int set_credentials(struct transfer *transfer, const struct rbp_server_options *options, struct rbp_error *err)
{
	char *token = NULL, *key = NULL, *password = NULL, *proxy = NULL;
	RBP_CLEANUP(rbp_free) char *headers = NULL;

	if (read_secret(transfer, options->token_file, &token, err) ||
	    read_secret(transfer, options->api_key_file, &key, err) ||
	    read_secret(transfer, options->password_file, &password, err) ||
	    read_secret(transfer, options->proxy_credentials_file, &proxy, err) ||
	    (options->headers_file && rbp_secret_read_headers(options->headers_file, &headers, err)))
		return -EACCES;
	add_header(transfer, "Authorization: Bearer ", token);
	add_header(transfer, "DD-API-KEY: ", key);
	add_header(transfer, "X-Scope-OrgID: ", options->tenant);
	add_headers(transfer, headers, true);
	if (password) {
		RBP_CLEANUP(rbp_free) char *pair = rbp_format("%s:%s", options->username, password);

		RBP_VEC_PUSH(&transfer->secrets, rbp_secret_base64(pair));
		SET(transfer, USERNAME, options->username);
		SET(transfer, PASSWORD, password);
	}
	if (proxy) {
		RBP_CLEANUP(rbp_free) char *pair = rbp_format("%s", proxy);
		char *rest = pair;

		RBP_VEC_PUSH(&transfer->secrets, rbp_secret_base64(pair));
		SET(transfer, PROXYUSERNAME, strsep(&rest, ":"));
		if (rest && *rest)
			RBP_VEC_PUSH(&transfer->secrets, rbp_format("%s", rest));
		SET(transfer, PROXYPASSWORD, rest);
	}
	return 0;
}

static void set_destination(struct transfer *transfer, const struct rbp_server_options *options, const char *path)
{
	bool local = rbp_starts_with(options->url, RBP_UNIX_SCHEME);
	const char *base = local ? "http://localhost" : options->url;
	RBP_CLEANUP(rbp_free) char *url = rbp_format("%s%s", base, rbp_ends_with(base, path) ? "" : path);

	SET(transfer, URL, url);
	if (local)
		SET(transfer, UNIX_SOCKET_PATH, options->url + strlen(RBP_UNIX_SCHEME));
	if (rbp_server_proxy(options)) {
		SET(transfer, PROXY, options->proxy);
		SET(transfer, NOPROXY, "");
	} else if (options->proxy || rbp_url_is_local(options->url)) {
		SET(transfer, PROXY, ""); /* not the environment's */
	}
	if (options->ca_file) {
		SET(transfer, CAINFO, options->ca_file);
		SET(transfer, CAPATH, NULL);
	}
	SET(transfer, SSLCERT, options->cert_file);
	SET(transfer, SSLKEY, options->key_file);
	SET(transfer, KEYPASSWD, ""); /* or OpenSSL would ask on the terminal */
}

static void set_request(struct transfer *transfer, const struct rbp_request *request, uint64_t timeout_ns)
{
	add_headers(transfer, request->headers, false);
	add_header(transfer, "Expect:", "");
	SET(transfer, HTTPHEADER, transfer->headers);
	SET(transfer, USERAGENT, "rbperf/" RBP_VERSION);
	SET(transfer, NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	SET(transfer, QUICK_EXIT, 1L); /* or giving up a request waits for a silent name server */
#endif
	SET(transfer, TCP_KEEPALIVE, 1L);
	SET(transfer, TIMEOUT_MS, (long)(timeout_ns / RBP_MS + 1));
	SET(transfer, CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
	SET(transfer, ERRORBUFFER, transfer->error);
	SET(transfer, WRITEFUNCTION, on_body);
	SET(transfer, WRITEDATA, transfer);
	if (request->body.data) {
		SET(transfer, POSTFIELDS, request->body.data);
		SET(transfer, POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
	}
}

static CURLcode perform(struct rbp_client *client, CURL *easy)
{
	CURLcode result = CURLE_ABORTED_BY_CALLBACK;
	int running, left;

	lib.curl_multi_add_handle(client->multi, easy);
	while (!client->cancelled && lib.curl_multi_perform(client->multi, &running) == CURLM_OK && running)
		lib.curl_multi_poll(client->multi, NULL, 0, 60000, NULL);
	const CURLMsg *message = lib.curl_multi_info_read(client->multi, &left);
	if (message)
		result = message->data.result;
	lib.curl_multi_remove_handle(client->multi, easy);
	return result;
}

static void finish_transfer(struct transfer *transfer)
{
	lib.curl_easy_cleanup(transfer->easy);
	lib.curl_slist_free_all(transfer->headers);
	rbp_words_clear(&transfer->secrets);
}

int rbp_client_send(struct rbp_client *client, const struct rbp_request *request, uint64_t timeout_ns,
		    rbp_body_reader *reader, void *context, struct rbp_response *response, struct rbp_error *err)
{
	RBP_CLEANUP(finish_transfer)
	struct transfer transfer = {
		.easy = rbp_allocated(lib.curl_easy_init()), .reader = reader, .context = context, .response = response
	};
	curl_off_t retry_after = 0;
	int ret = set_credentials(&transfer, client->options, err);

	*response = (struct rbp_response){ 0 };
	if (ret)
		return ret;
	set_destination(&transfer, client->options, request->path);
	set_request(&transfer, request, timeout_ns);

	CURLcode result = perform(client, transfer.easy);
	if (result)
		return rbp_fail(err, client->cancelled ? -ECANCELED : -EIO,
				result == CURLE_PEER_FAILED_VERIFICATION
					? "check the name in url, and set ca_file to the authority that signed the "
					  "server's certificate"
					: "check url, and that the server is up",
				"%s", *transfer.error ? transfer.error : lib.curl_easy_strerror(result));
	lib.curl_easy_getinfo(transfer.easy, CURLINFO_RESPONSE_CODE, &response->status);
	lib.curl_easy_getinfo(transfer.easy, CURLINFO_RETRY_AFTER, &retry_after);
	response->retry_after_ns = RBP_MIN(RBP_MAX(retry_after, 0), MAX_RETRY_AFTER_S) * RBP_SECOND;
	RBP_VEC_EACH(secret, &transfer.secrets)
		response->quotes_secret |= memmem(response->body, response->size, *secret, strlen(*secret)) != NULL;
	return 0;
}

enum rbp_fault rbp_status_fault(long status)
{
	switch (status) {
	case 400:
	case 409:
	case 413:
	case 415:
	case 422:
		return RBP_FAULT_PAYLOAD;
	case 401:
	case 403:
	case 404:
	case 405:
	case 407:
		return RBP_FAULT_SETTINGS;
	case 408:
	case 429:
	case 502:
	case 503:
	case 504:
		return RBP_FAULT_SERVER;
	default:
		return status / 100 == 3 ? RBP_FAULT_SETTINGS : RBP_FAULT_UNKNOWN;
	}
}

void rbp_response_explain(const struct rbp_response *response, const char *said, struct rbp_error *err)
{
	bool denied = response->status == 401 || response->status == 403 || response->status == 407;
	RBP_CLEANUP(rbp_free) char *text = rbp_text_fit(denied || response->quotes_secret ? "" : said, 300);
	const char *fix = NULL;

	if (response->status == 407)
		fix = "check proxy_credentials_file";
	else if (denied)
		fix = "check the credentials, and what they allow";
	else if (response->status == 413)
		fix = "lower max_request_size";
	else if (response->status / 100 == 3)
		fix = "set url to where the server redirects; redirects are not followed";
	else if (rbp_status_fault(response->status) == RBP_FAULT_SETTINGS)
		fix = "check url, and that the server takes profiles";
	rbp_error_set(err, fix, "the server answered %ld%s%s", response->status, *text ? ": " : "", text);
}

bool rbp_client_pause(struct rbp_client *client, uint64_t ns)
{
	uint64_t deadline = rbp_now_ns() + ns;

	while (!client->cancelled && (ns = rbp_excess(deadline, rbp_now_ns())))
		lib.curl_multi_poll(client->multi, NULL, 0, (int)(ns / RBP_MS + 1), NULL);
	return !client->cancelled;
}

void rbp_client_cancel(struct rbp_client *client)
{
	client->cancelled = true;
	lib.curl_multi_wakeup(client->multi);
}

void rbp_client_free(struct rbp_client **client)
{
	if (*client)
		lib.curl_multi_cleanup((*client)->multi);
	rbp_free(client);
}

uint64_t rbp_backoff_ns(unsigned int failures, uint64_t least_ns, uint64_t most_ns)
{
	uint64_t delay = least_ns, now = rbp_now_ns();

	while (failures-- > 1 && delay < most_ns)
		delay *= 2;
	delay = RBP_MIN(delay, most_ns);
	return delay - rbp_hash(&now, sizeof(now)) % (delay / 4 + 1);
}
