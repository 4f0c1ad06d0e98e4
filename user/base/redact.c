/*
 * A name made at run time may be `OrdersController#show`, which a profile needs, or `GET /users/kim@example.com`, which
 * it must not keep. No list can tell those apart, so this goes by shape. A name is split into words at blanks, and a
 * word into runs of letters and digits. A run passes as code if it can be pronounced and has at most one short number,
 * where a programmer would put one. Ids and tokens seldom do. A word that is shaped as a class or a method gets more
 * leeway, and one that follows a command or a word such as "for" or "token" gets none.
 *
 * In order below: helpers for parts of a name; the tests of runs and words; paths, URLs and SQL; and each kind of name.
 */
#include "base/redact.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define ALNUM LOWER UPPER DIGITS
#define VOWELS "aeiouyAEIOUY"
#define BLANKS " \t\r\n"

#define MAX_SEGMENT_BYTES 24
#define MAX_ROUTE_SEGMENT_BYTES 64
#define MAX_WORD_LETTERS 18
#define MAX_CONSONANTS 5
#define MAX_DIGITS 4
#define MAX_CLASS_DIGITS 5
#define MAX_VERSION_DIGITS 8
#define TASK_NAME_BYTES 15

#define HTTP_METHODS "GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE"
#define SQL_VERBS "SELECT INSERT UPDATE DELETE"
#define SECRET_WORDS "auth authorization bearer key passwd password pin secret token"
#define THREAD_ROLES "cache checker client listener loop poller pool reaper refresher rotator server sync thread worker"
#define NATIVE_LIBRARIES "default grpc grpcpp jemalloc rdk resolver tokio"
#define SHORT_WORDS "as at by db id if in io ip is me my no of on or to ui up"
#define FORMATS ".json .xml .html .ico .txt"

/* A part of a name. Its text goes on to the name's end. */
struct part {
	const char *text;
	size_t length;
};

/* No result is longer than its name, but for a last star. */
struct result {
	char *text;
	size_t length;
};

static struct result result_for(const char *name)
{
	return (struct result){ rbp_alloc(strlen(name) + 2, 1), 0 };
}

static void put(struct result *result, const char *text, size_t length)
{
	memcpy(result->text + result->length, text, length);
	result->length += length;
}

static struct part until(const char *text, const char *ends)
{
	return (struct part){ text, strcspn(text, ends) };
}

static struct part word_after(struct part word)
{
	const char *end = word.text + word.length;

	return until(end + strspn(end, BLANKS), BLANKS);
}

/* The length of the part's start that has only these characters. */
static size_t count_leading(struct part part, const char *characters)
{
	return RBP_MIN(strspn(part.text, characters), part.length);
}

static struct part rest(struct part part, size_t from)
{
	return (struct part){ part.text + from, part.length - from };
}

/* The part's start that has only these characters. */
static struct part leading(struct part part, const char *characters)
{
	return (struct part){ part.text, count_leading(part, characters) };
}

static bool is_all(struct part part, const char *characters)
{
	return count_leading(part, characters) == part.length;
}

static bool has(struct part part, const char *text)
{
	return memmem(part.text, part.length, text, strlen(text));
}

static bool is_among(struct part word, const char *list)
{
	for (struct part entry = until(list, BLANKS); entry.length; entry = word_after(entry))
		if (entry.length == word.length && strncasecmp(entry.text, word.text, word.length) == 0)
			return true;
	return false;
}

static bool ends_with(struct part part, const char *list)
{
	for (struct part entry = until(list, BLANKS); entry.length; entry = word_after(entry))
		if (entry.length <= part.length &&
		    memcmp(entry.text, part.text + part.length - entry.length, entry.length) == 0)
			return true;
	return false;
}

/* Moves to the next run of ASCII letters and digits in the word. The \xNN of a byte that is not UTF-8 is none. */
static bool next_run(struct part word, struct part *run)
{
	for (size_t at = run->text ? run->text + run->length - word.text : 0; at < word.length;) {
		*run = (struct part){ word.text + at, count_leading(rest(word, at), ALNUM) };
		if (run->length)
			return true;
		at += rbp_starts_with(run->text, "\\x") ? 4 : 1;
	}
	return false;
}

static bool is_pronounceable(struct part letters, size_t least)
{
	return letters.length >= least && until(letters.text, VOWELS).length < letters.length;
}

/* The most that come in a row. Those on either side of a word's start, as in `SettingsScreen`, count apart. */
static size_t consonants_of(struct part run)
{
	size_t most = 0;

	for (size_t at = 0, count = 0; at < run.length; at++) {
		struct part next = rest(run, at + 1);

		if (isupper((unsigned char)run.text[at]) && is_pronounceable(leading(next, LOWER), 3))
			count = 0;
		count = strchr(VOWELS DIGITS, run.text[at]) ? 0 : count + 1;
		most = RBP_MAX(most, count);
	}
	return most;
}

/* Are its letters words, as in `orders` and `GetUsersByIDs`, and not drawn by chance? */
static bool reads_as_words(struct part run)
{
	for (size_t at = 0; at < run.length;) {
		size_t upper = count_leading(rest(run, at), UPPER), lower = count_leading(rest(run, at + upper), LOWER);
		bool plural = upper > 1 && upper <= 4 && run.text[at + upper] == 's';

		if (upper + lower > MAX_WORD_LETTERS ||
		    (upper && lower == 1 && !plural &&
		     !is_among((struct part){ run.text + at + upper - 1, 2 }, SHORT_WORDS)))
			return false;
		at += RBP_MAX(upper + lower, 1);
	}
	return consonants_of(run) <= MAX_CONSONANTS || run.length < 2 * MAX_CONSONANTS;
}

/* Dashes and underscores can cut such a token into runs that each look harmless. */
static bool has_base64(struct part word)
{
	for (size_t at = 0; at < word.length; at++) {
		size_t length = count_leading(rest(word, at), ALNUM "-_"), upper = 0;

		for (size_t end = at + length; at < end; at++)
			upper += !!isupper((unsigned char)word.text[at]);
		if (length > MAX_SEGMENT_BYTES && upper > length / 5)
			return true;
	}
	return false;
}

/* Has it at most one short number, placed as in `worker1`, `S3Upload`, `I18n`, `neo4j`, `last30days` or `2fa`? */
static bool has_ordinary_number(struct part run)
{
	struct part before = leading(run, LOWER UPPER), number = leading(rest(run, before.length), DIGITS);
	struct part after = rest(run, before.length + number.length), lower = leading(after, LOWER);

	if (number.length > MAX_DIGITS || !is_all(after, LOWER UPPER))
		return false;
	if (!after.length || (number.length == 1 && run.length <= 3))
		return true;
	if (lower.length == 1)
		return before.length == 1 || (number.length == 1 && is_pronounceable(before, 3));
	return lower.length ? is_pronounceable(before, 3) && is_pronounceable(lower, 4) && consonants_of(run) <= 3
			    : before.length;
}

/* A class's own name may have more: `Ec2ToS3Job`, `Iso20022Job`, `V20240101::Users`. */
static bool has_digits_of_class(struct part word, struct part run)
{
	size_t numbers = 0, digits = 0, most = MAX_CLASS_DIGITS;

	if (!isupper((unsigned char)*run.text) || memchr(word.text, '#', run.text - word.text))
		return false;
	for (size_t at = 1; at < run.length; at++) {
		size_t length = count_leading(rest(run, at), DIGITS);

		numbers += length > 0;
		digits += length;
		at += length;
	}
	if (isdigit((unsigned char)run.text[run.length - 1]) && !rbp_starts_with(run.text + run.length, "::"))
		most = MAX_DIGITS;
	else if (*run.text == 'V' && digits == run.length - 1)
		most = MAX_VERSION_DIGITS;
	return numbers <= 2 && digits <= most;
}

static bool is_version(struct part part)
{
	return part.length > 1 && part.length <= 3 && *part.text == 'v' &&
	       count_leading(rest(part, 1), DIGITS) == part.length - 1;
}

/* `Shop::Order`, `Shop#price` or `InvoiceJob`: its shape says more than its letters do. */
static bool is_surely_code(struct part word)
{
	const char *hash = memchr(word.text, '#', word.length);

	if (!isupper((unsigned char)*word.text))
		return false;
	/* `ErrorsController#404`, but not `Order#404`. */
	if (hash && isdigit((unsigned char)hash[1]))
		return has(word, "Controller#") && hash + 4 == word.text + word.length;
	return hash || has(word, "::") || ends_with(word, "Job Worker Controller Mailer Consumer Channel");
}

/* As `oauth2`, `top10products` and `getProductsV2` are, and few short tokens. */
static bool is_numbered_phrase(struct part run)
{
	struct part first = leading(rest(run, count_leading(run, UPPER) > 0), LOWER);
	size_t upper = 0;

	for (size_t at = 0; at < run.length; at++)
		upper += !!isupper((unsigned char)run.text[at]);
	if (!upper || run.length <= 4)
		return consonants_of(run) <= 3;
	return is_pronounceable(first, 2) && upper <= (run.length + 1) / 3 && consonants_of(run) <= 4;
}

/* Outside a class's name, a number that could be an id is taken for one. In free text only such as `v2` are not. */
static bool has_no_id(struct part run, bool name_is_due)
{
	size_t letters = count_leading(run, LOWER UPPER);

	if (letters == run.length || (letters == 1 && run.length == 2))
		return true;
	return name_is_due && run.length > 1 && has_ordinary_number(run) && is_numbered_phrase(run) &&
	       (letters == run.length - 1 || !is_all(rest(run, letters), DIGITS));
}

static bool has_only_words(struct part word, bool name_is_due)
{
	for (struct part run = { 0 }; next_run(word, &run);)
		if (!reads_as_words(run) || !has_no_id(run, name_is_due))
			return false;
	return !has_base64(word);
}

/* A word that a programmer could have typed. Only where a name is due may it be `i18n:export` or `shop.Orders/List`. */
static bool is_code(struct part word, bool name_is_due)
{
	bool surely_code = is_surely_code(word);

	if (ends_with(word, "...") && !name_is_due)
		return false;
	word.length -= surely_code && ends_with(word, "? !");
	for (size_t at = 0; at < word.length; at++) {
		unsigned char letter = word.text[at];

		if (letter == ':' && word.text[at + 1] == ':')
			at++;
		else if (isascii(letter) && !isalnum(letter) && !strchr(name_is_due ? "_-.#:/" : "_-.#", letter))
			return false;
	}
	if (!surely_code)
		return has_only_words(word, name_is_due);
	for (struct part run = { 0 }; next_run(word, &run);)
		if (!has_ordinary_number(run) && !has_digits_of_class(word, run))
			return false;
	return true;
}

/* Words, placeholders, a format, and Rails' brackets round what is optional. */
static bool fits_route(struct part segment)
{
	for (size_t at = 0; at < segment.length; at++)
		if (segment.text[at] == '.' && !count_leading(rest(segment, at + 1), ":{") &&
		    !is_among(leading(rest(segment, at), "." ALNUM), FORMATS))
			return false;
	return segment.length <= MAX_ROUTE_SEGMENT_BYTES && is_all(segment, ALNUM "_-.:{}<>*()") &&
	       has_only_words(segment, true);
}

/* `:id`, `{id}`, `<id>`, `*path` or `orders(.:format)` */
static bool has_placeholder(struct part segment)
{
	return (count_leading(rest(segment, count_leading(segment, "(")), ":{<*") || has(segment, "(.")) &&
	       fits_route(segment);
}

/* Start with no segment, at the path's first slash. */
static bool next_segment(struct part *segment)
{
	if (segment->text[segment->length] != '/')
		return false;
	*segment = until(segment->text + segment->length + 1, "/?#;");
	return true;
}

static bool is_route(const char *path)
{
	for (struct part segment = { path, 0 }; next_segment(&segment);)
		if (segment.length > 1 && has_placeholder(segment))
			return true;
	return false;
}

static bool is_plain(struct part segment)
{
	struct part stem = leading(segment, LOWER UPPER "_-"), suffix = rest(segment, stem.length);

	return stem.length <= MAX_SEGMENT_BYTES && is_code(stem, false) &&
	       (!suffix.length || is_among(suffix, FORMATS));
}

static void put_path(struct result *result, const char *path)
{
	if (*path == '(')
		put(result, path++, 1);
	bool route = is_route(path);

	for (struct part segment = { path, 0 }; next_segment(&segment);) {
		put(result, "/", 1);
		if (is_version(segment) && !route) {
			put(result, "v*", 2);
		} else if (is_version(segment) || is_among(segment, "v* *") || is_plain(segment) ||
			   (route && fits_route(segment))) {
			put(result, segment.text, segment.length);
		} else {
			put(result, "*", 1);
			return;
		}
	}
}

/* Only its path stays. */
static void put_url(struct result *result, const char *url)
{
	struct part host = until(strstr(url, "://") + 3, "/?#");
	const char *user_end = memrchr(host.text, '@', host.length), *path = host.text + host.length;
	const char *port = strchr(user_end ? user_end : host.text, ':');

	/* A password can have a slash. */
	if (*path != '/' || (port && port < path && port + 1 + strspn(port + 1, DIGITS) != path))
		put(result, "*", 1);
	else
		put_path(result, path);
}

/* The word after FROM, INTO or UPDATE, if that comes before any literal or comment. Else its length is 0. */
static struct part table_of(struct part verb)
{
	bool quoted = false;

	for (struct part word = verb, next; word.length; word = next) {
		next = word_after(word);
		for (size_t at = 0; at < word.length; at++)
			quoted ^= word.text[at] == '"';
		if (until(word.text, "'\\$#/-").length < word.length)
			break;
		/* `SELECT users` is how OpenTelemetry names a query. */
		if (quoted ||
		    !(is_among(word, "FROM INTO UPDATE") || (word.text == verb.text && !next.text[next.length])))
			continue;
		next = until(next.text + count_leading(next, "\"`"), BLANKS "\"`(;,");
		return is_code(next, false) ? next : (struct part){ 0 };
	}
	return (struct part){ 0 };
}

static bool is_command(struct part word)
{
	return word.length && count_leading(word, UPPER) == word.length;
}

/* `/shop.Orders/List` */
static bool is_rpc(struct part word)
{
	struct part service = until(word.text + 1, "/");

	return has(service, ".") && service.length + 2 < word.length &&
	       isupper((unsigned char)service.text[service.length + 1]) && !has(rest(word, service.length + 2), "/") &&
	       is_code(word, true);
}

/* What follows a command is its keys and values, and what follows "for" or "token" is mostly a user's too. */
static bool may_follow(struct part before, struct part word)
{
	if (is_among(before, HTTP_METHODS) && word.length == 3 && count_leading(word, DIGITS) == 3)
		return true;
	if (is_command(before))
		return (is_among(word, HTTP_METHODS) && (is_command(word) || is_among(before, "HTTP"))) ||
		       (has(word, "#") && is_surely_code(word) && is_code(word, false));
	return !is_among(before, "as by for from of to with " SECRET_WORDS) && !ends_with(before, ":") &&
	       is_code(word, false);
}

/* A request's first word, a Rake task or a GraphQL operation. One like `kim7` is more likely a user's. */
static bool is_name(struct part before, struct part word)
{
	bool due = !before.length || (is_among(before, "rake") && is_all(word, ALNUM "_-:")) ||
		   (is_among(before, "query mutation subscription") && is_all(word, ALNUM "_"));
	size_t letters = 1 + count_leading(rest(word, 1), LOWER);

	return due && !is_command(before) &&
	       is_code(word, letters == word.length || !is_all(rest(word, letters), DIGITS));
}

bool rbp_is_http_method(const char *text, size_t length)
{
	return is_among((struct part){ text, length }, HTTP_METHODS);
}

char *rbp_redact_request(const char *name)
{
	struct result result = result_for(name);
	struct part before = { name, 0 };

	for (struct part word = word_after(before); word.length; before = word, word = word_after(word)) {
		if (before.length)
			put(&result, " ", 1);
		if (rbp_starts_with(word.text, "(/") || (*word.text == '/' && (before.length || !is_rpc(word)))) {
			put_path(&result, word.text);
			break;
		}
		if (has(word, "://")) {
			put_url(&result, word.text);
			break;
		}
		struct part task = until(word.text, BLANKS "[");

		if (task.length && task.length < word.length && is_name(before, task)) {
			put(&result, task.text, task.length);
			break;
		}
		if (is_name(before, word) || (before.length && may_follow(before, word))) {
			put(&result, word.text, word.length);
			continue;
		}
		word = is_command(before) && is_among(before, SQL_VERBS) ? table_of(before) : (struct part){ 0 };
		put(&result, word.length ? word.text : "*", RBP_MAX(word.length, 1));
		break;
	}
	return result.text;
}

static bool has_token(struct part word)
{
	bool surely_code = is_surely_code(word);

	if (has_base64(word) && !surely_code)
		return true;
	for (struct part run = { 0 }; next_run(word, &run);)
		if (run.length > MAX_DIGITS && !is_all(run, DIGITS) &&
		    !(has_ordinary_number(run) && (surely_code || reads_as_words(run))) &&
		    !(surely_code && has_digits_of_class(word, run)))
			return true;
	return false;
}

/* Masks in place each long number, also one in groups as a card's, a telephone's or an address's is. */
static void mask_numbers(char *text)
{
	char *to = text;

	for (const char *from = text; *from;) {
		size_t length = strspn(from, DIGITS), digits = length;

		while (length && from[length] && strchr(" -.", from[length]) &&
		       isdigit((unsigned char)from[length + 1])) {
			size_t more = strspn(from + length + 1, DIGITS);

			digits += more;
			length += 1 + more;
		}
		length = rbp_starts_with(from, "\\x") ? strnlen(from, 4) : RBP_MAX(length, 1);
		if (digits > MAX_DIGITS)
			*to++ = '*';
		else
			to = (char *)memmove(to, from, length) + length;
		from += length;
	}
	*to = 0;
}

/* As after `--password` and `token:`, but not in `auth worker-1`. */
static bool is_secret(struct part before, struct part word)
{
	struct part key = rest(before, count_leading(before, "-")), role = leading(word, LOWER UPPER);

	key.length -= ends_with(key, ":");
	return is_among(key, SECRET_WORDS) && !(key.length == before.length && is_among(role, THREAD_ROLES) &&
						is_all(rest(word, role.length), DIGITS "-_"));
}

/* Of what follows `key=` in a word, the value: up to the next key, or a bracket that was opened before it. */
static size_t value_length(const char *name, struct part key, struct part text)
{
	struct part earlier = { name, text.text - name };

	for (struct part run = { 0 }; next_run(key, &run);)
		if (is_among(run, SECRET_WORDS))
			return text.length;
	for (size_t at = 0; at < text.length && key.text[key.length] == '='; at++) {
		struct part after = rest(text, at + 1);
		char letter = text.text[at];

		if (letter == '(' || letter == '[')
			break;
		if ((letter == ')' && has(earlier, "(")) || (letter == ']' && has(earlier, "[")) ||
		    (strchr(",;", letter) && (!after.length || after.text[count_leading(after, ALNUM "_-")] == '=')))
			return at;
	}
	return text.length;
}

static void put_without_values(struct result *result, const char *name, struct part word)
{
	while (word.length) {
		struct part key = until(word.text, BLANKS "=?");

		if (has_token(key)) {
			put(result, "*", 1);
			return;
		}
		size_t kept = RBP_MIN(key.length + 1, word.length), value = value_length(name, key, rest(word, kept));

		put(result, word.text, kept);
		put(result, "*", value > 0);
		word = rest(word, kept + value);
	}
}

char *rbp_redact_label(const char *name)
{
	struct result result = result_for(name);
	struct part before = { name, 0 };

	for (struct part word = word_after(before);; before = word, word = word_after(word)) {
		const char *gap = before.text + before.length;

		put(&result, gap, word.text - gap);
		if (!word.length)
			break;
		if (is_command(word) && is_among(word, HTTP_METHODS " " SQL_VERBS)) {
			RBP_CLEANUP(rbp_free) char *request = rbp_redact_request(word.text);

			put(&result, request, strlen(request));
			break;
		}
		if (is_secret(before, word) || has(word, "@"))
			put(&result, "*", 1);
		else
			put_without_values(&result, name, word);
	}
	mask_numbers(result.text);
	return result.text;
}

char *rbp_redact_action(const char *name)
{
	const char *end = name + strspn(name, LOWER "_");

	return !*end || strcmp(end, "...") == 0 ? rbp_format("%s", name) : rbp_redact_label(name);
}

/* Ruby names a thread that has no name `file.rb:12`, with a star if that is too long. */
static bool is_safe_to_cut(struct part word)
{
	return is_all(word, DIGITS) || has(word, ".rb:") || ends_with(word, "*");
}

char *rbp_redact_task(const char *name)
{
	const char *blank = strrchr(name, ' ');
	struct part last = until(blank ? blank + 1 : name, "");

	if (strlen(name) < TASK_NAME_BYTES || is_safe_to_cut(last) ||
	    (!blank && is_among(until(name, "_-:"), NATIVE_LIBRARIES)))
		return rbp_redact_label(name);
	RBP_CLEANUP(rbp_free) char *whole_words = rbp_format("%.*s*", (int)(last.text - name), name);

	return rbp_redact_label(whole_words);
}

/* Not `ruby@3.4`, `ruby-3.4.1@shop` or `@scope`, which are folders of packages. */
static bool has_address(struct part part)
{
	const char *at = memchr(part.text, '@', part.length);

	if (!at || at == part.text)
		return false;
	size_t domain = count_leading(rest(part, at + 1 - part.text), ALNUM "-.");

	for (size_t i = 2; i < domain; i++)
		if (at[i] == '.' && isalpha((unsigned char)at[i + 1]))
			return true;
	return false;
}

char *rbp_redact_file(const char *path)
{
	struct result result = result_for(path);
	bool is_url = strstr(path, "://");

	for (const char *at = path; *at && !(is_url && *at == '?');) {
		struct part part = until(at, is_url ? "/?" : "/ ");

		part.length = RBP_MAX(part.length, 1);
		if (is_url ? has(part, "@") : has_address(part))
			put(&result, "*", 1);
		else
			put(&result, part.text, part.length);
		at += part.length;
	}
	return result.text;
}
