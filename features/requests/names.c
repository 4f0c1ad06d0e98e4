#include "features/requests/names.h"

#include <ctype.h>

#include "base/redact.h"
#include "base/time_point.h"
#include "features/requests/paths.h"
#include "features/requests/reading.h"
#include "ruby/objects/classes.h"
#include "ruby/objects/mail.h"
#include "ruby/objects/objects.h"

#define MAX_ROUTES 4096
#define NAMING_TEXTS 3 /* the rest are times */
#define LEAST_MILLISECONDS 1e11 /* a time below this is in seconds */
#define MOST_NS 9e18

struct route {
	uint64_t address;
	char *path;
};

struct rbp_namer rbp_namer_new(const struct rbp_ruby *ruby, uint64_t target, struct rbp_lookup *lookup,
			       struct rbp_reader *reader)
{
	return (struct rbp_namer){ .ruby = ruby,
				   .target = target,
				   .lookup = lookup,
				   .reader = reader,
				   .routes = RBP_TABLE(struct route, address) };
}

void rbp_namer_clear(struct rbp_namer *namer)
{
	RBP_TABLE_EACH(struct route, route, &namer->routes)
		free(route->path);
	rbp_table_clear(&namer->routes);
}

static size_t offset_of(const struct rbp_request_name *name, size_t index)
{
	size_t offset = 0;

	for (size_t i = 0; i < index; i++)
		offset += rbp_name_text_room(name->lengths[i]);
	return offset;
}

bool rbp_name_is_valid(const struct rbp_request_name *name)
{
	return name->source < RBP_NAME_SOURCES && name->bytes == offset_of(name, RBP_NAME_TEXTS);
}

static struct rbp_copied_text copied(const struct rbp_request_name *name, size_t index)
{
	return (struct rbp_copied_text){ name->texts + offset_of(name, index), name->lengths[index],
					 RBP_NAME_TEXT_BYTES };
}

static char *text_at(const struct rbp_request_name *name, size_t index)
{
	struct rbp_copied_text text = copied(name, index);

	return rbp_bytes_text(text.bytes, text.length, text.limit);
}

uint64_t rbp_name_hash(const struct rbp_request_name *name)
{
	uint64_t hash = rbp_salted_hash(name->source, name->object);

	for (size_t i = 0; i < NAMING_TEXTS; i++) {
		struct rbp_copied_text text = copied(name, i);

		hash = rbp_salted_hash(hash, rbp_hash(text.bytes, RBP_MIN(text.length, text.limit)));
	}
	return hash;
}

/* "Admin::UserRolesController" for "admin/user_roles". */
static char *controller_class(const char *path)
{
	RBP_CLEANUP(rbp_free) char *class = rbp_alloc(2 * strlen(path) + 1, 1);
	char *to = class;

	for (const char *at = path; *at; at++)
		if (*at == '/')
			to = stpcpy(to, "::");
		else if (*at != '_')
			*to++ = (char)(at == path || at[-1] == '/' || at[-1] == '_' ? toupper((unsigned char)*at)
										    : *at);
	return rbp_format("%sController", class);
}

/*
 * The route says which controller a request was for, and the class says how that is spelt, as in API::V2. The two
 * differ where one controller hands a request to another. A controller that is itself the Rack application has no
 * route.
 */
static char *name_action(const struct rbp_ruby *ruby, const struct rbp_request_name *name)
{
	RBP_CLEANUP(rbp_free) char *class = rbp_class_name(ruby, rbp_class_real(ruby, name->object));
	RBP_CLEANUP(rbp_free) char *path = rbp_identifier_read(copied(name, 0), "_/");
	RBP_CLEANUP(rbp_free) char *given = text_at(name, 1);

	if (!path || !*given)
		return RBP_TAKE(class);
	RBP_CLEANUP(rbp_free) char *routed = controller_class(path);
	RBP_CLEANUP(rbp_free) char *action = rbp_redact_action(given);

	return rbp_format("%s#%s", class && strcasecmp(class, routed) == 0 ? class : routed, action);
}

static const char *grape_route(struct rbp_namer *namer, uint64_t address)
{
	if (namer->routes.count >= MAX_ROUTES)
		rbp_namer_clear(namer);
	struct route *route = rbp_table_get(&namer->routes, &address, NULL);

	if (!route->path)
		route->path = rbp_grape_route_read(namer->reader, namer->ruby, namer->target, address);
	return route->path;
}

static char *name_by_path(struct rbp_namer *namer, const struct rbp_request_name *name)
{
	RBP_CLEANUP(rbp_free) char *method = text_at(name, 0);
	RBP_CLEANUP(rbp_free) char *script_name = text_at(name, 1);
	RBP_CLEANUP(rbp_free) char *path_info = text_at(name, 2);
	char *space = name->source == RBP_NAME_BY_SINATRA ? strchr(method, ' ') : NULL;
	const char *route = name->source == RBP_NAME_BY_GRAPE ? grape_route(namer, name->object) : NULL;

	if (space) {
		*space = '\0';
		route = space + 1;
	}
	if (route)
		return rbp_route_name(method, route, script_name, path_info);
	RBP_CLEANUP(rbp_free) char *path = rbp_format("%s%s", script_name, path_info);

	return rbp_path_name(method, path);
}

static char *name_job(struct rbp_namer *namer, const struct rbp_request_name *name)
{
	RBP_CLEANUP(rbp_free) char *class = rbp_identifier_read(copied(name, 0), "_:");
	const struct rbp_ruby *ruby = namer->ruby;
	bool is_mail = class && name->lengths[1] &&
		       (rbp_is_mail_job(class) ||
			rbp_class_descends(ruby, rbp_lookup_class(namer->lookup, ruby, class), rbp_is_mail_job));
	char *mail = is_mail ? rbp_mail_name(copied(name, 1), copied(name, 2)) : NULL;

	return mail ? mail : RBP_TAKE(class);
}

char *rbp_name_resolve(struct rbp_namer *namer, const struct rbp_request_name *name)
{
	switch ((enum rbp_name_source)name->source) {
	case RBP_NAME_BY_PATH:
	case RBP_NAME_BY_SINATRA:
	case RBP_NAME_BY_GRAPE:
		return name_by_path(namer, name);
	case RBP_NAME_BY_RAILS:
		return name_action(namer->ruby, name);
	case RBP_NAME_BY_JOB:
		return name_job(namer, name);
	case RBP_NO_NAME:
	case RBP_NAME_SOURCES:
		break;
	}
	return NULL;
}

/* A Fixnum or a flonum (rb_float_flonum_value() in internal/numeric.h); else 0. */
static double number_of(uint64_t value)
{
	uint64_t rotated = (2 - (value >> 63)) | (value & ~3ULL), bits = rotated >> 3 | rotated << 61;
	double number;

	if (value & 1)
		return (double)((int64_t)value >> 1);
	memcpy(&number, &bits, sizeof(number));
	return (value & 3) == 2 ? number : 0;
}

/* Rails 6.1 writes whole seconds, which is too coarse. */
static int64_t time_at(const struct rbp_request_name *name, size_t index)
{
	RBP_CLEANUP(rbp_free) char *text = name->lengths[index] ? text_at(name, index) : NULL;
	struct rbp_time_point point;

	return text && strchr(text, '.') && strchr(text, 'T') && !rbp_time_point_parse(text, 0, &point) ? point.ns : 0;
}

int64_t rbp_name_due_ns(const struct rbp_request_name *name)
{
	double number = number_of(name->enqueued_at);
	double ns = number * (double)(number < LEAST_MILLISECONDS ? RBP_SECOND : RBP_MS);

	if (name->enqueued_at)
		return ns > 0 && ns < MOST_NS ? (int64_t)ns : 0;
	int64_t enqueued_ns = time_at(name, 3), scheduled_ns = time_at(name, 4);

	return enqueued_ns ? RBP_MAX(enqueued_ns, scheduled_ns) : 0;
}
