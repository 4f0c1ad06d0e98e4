#include "agent/subject.h"

#include <ctype.h>
#include <string.h>
#include <sys/random.h>

#include "base/text.h"
#include "proc/by_pid.h"
#include "proc/environment.h"

static void set_name(char *name, const char *text)
{
	snprintf(name, RBP_MAX_NAME_BYTES, "%.*s", (int)rbp_whole_characters(text, RBP_MAX_NAME_BYTES - 1), text);
}

/* Each of these leaves a name that is known alone. */
static void take_variable(char *name, const struct rbp_bytes *environment, const char *variable)
{
	const char *value = rbp_environment_find(environment, variable);

	if (!*name && value)
		set_name(name, value);
}

/* Of "key=value,key=value", with %-escapes. */
static void take_attribute(char *name, const struct rbp_bytes *environment, const char *key)
{
	const char *at = *name ? NULL : rbp_environment_find(environment, "OTEL_RESOURCE_ATTRIBUTES");
	char value[RBP_MAX_NAME_BYTES + 1] = "";
	size_t length = 0;

	for (; at; at = strchr(at, ',')) {
		at += strspn(at, ", ");
		if (rbp_starts_with(at, key) && at[strlen(key)] == '=')
			break;
	}
	if (!at)
		return;
	for (at += strlen(key) + 1; *at && *at != ',' && length < RBP_MAX_NAME_BYTES; length++) {
		bool escaped = *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);

		value[length] = (char)(escaped ? strtol((char[]){ at[1], at[2], 0 }, NULL, 16) : *at);
		at += escaped ? 3 : 1;
	}
	set_name(name, value);
}

static void take_names(struct rbp_subject *subject, const struct rbp_bytes *environment)
{
	take_variable(subject->service, environment, "OTEL_SERVICE_NAME");
	take_variable(subject->service, environment, "DD_SERVICE");
	take_attribute(subject->service, environment, "service.name");
	take_variable(subject->environment, environment, "DD_ENV");
	take_attribute(subject->environment, environment, "deployment.environment.name");
	take_attribute(subject->environment, environment, "deployment.environment");
	take_variable(subject->version, environment, "DD_VERSION");
	take_attribute(subject->version, environment, "service.version");
}

/* A random UUID. */
static void make_runtime_id(char id[37])
{
	uint16_t words[8] = { 0 };

	if (getrandom(words, sizeof(words), 0) != sizeof(words))
		memcpy(words, &(uint64_t){ rbp_now_ns() }, sizeof(uint64_t));
	sprintf(id, "%04x%04x-%04x-%04x-%04x-%04x%04x%04x", words[0], words[1], words[2], (words[3] & 0xfff) | 0x4000,
		(words[4] & 0x3fff) | 0x8000, words[5], words[6], words[7]);
}

static void read_process(struct rbp_subject *subject, const struct rbp_ruby *ruby)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes environment = rbp_environment_read(&ruby->process, &ruby->maps);
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes cgroups = { 0 };

	take_names(subject, &environment);
	subject->ruby_version = rbp_version_text(ruby->binary->version);
	if (!rbp_process_file(&ruby->process, "cgroup", &cgroups))
		subject->placement = rbp_cgroup_placement(cgroups.data);
}

static void set_pod(struct rbp_subject *subject, const struct rbp_pod *pod)
{
	if (!subject->pod)
		subject->pod = rbp_alloc(1, sizeof(*pod));
	*subject->pod = *pod;
}

struct rbp_subject *rbp_subject_new(const struct rbp_ruby *ruby, const struct rbp_subject *parent)
{
	struct rbp_subject *subject = rbp_alloc(1, sizeof(*subject));

	if (parent)
		*subject = *parent;
	else
		read_process(subject, ruby);
	rbp_invocation_hold(subject->invocation);
	subject->pod = NULL;
	if (parent && parent->pod)
		set_pod(subject, parent->pod);
	subject->pid = ruby->process.pid;
	make_runtime_id(subject->runtime_id);
	return subject;
}

void rbp_subject_free(struct rbp_subject **subject)
{
	if (!*subject)
		return;
	free((*subject)->pod);
	rbp_invocation_release(&(*subject)->invocation);
	rbp_free(subject);
}

void rbp_subject_move(struct rbp_subject *subject)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes cgroups = { 0 };

	if (rbp_proc_read(subject->pid, "cgroup", &cgroups))
		return;
	struct rbp_placement placement = rbp_cgroup_placement(cgroups.data);

	if (strcmp(placement.pod_uid, subject->placement.pod_uid) != 0)
		rbp_free(&subject->pod);
	subject->placement = placement;
}

void rbp_subject_find_pod(struct rbp_subject *subject, struct rbp_pods *pods)
{
	struct rbp_pod pod;

	if (pods && rbp_pods_find(pods, subject->placement.container_id, subject->placement.pod_uid, &pod))
		set_pod(subject, &pod);
}

static const char *either(const char *first, const char *second)
{
	return *first ? first : second;
}

struct rbp_identity rbp_subject_identity(const struct rbp_subject *subject, const char *host, const char *environment)
{
	static const struct rbp_pod no_pod;
	const struct rbp_pod *pod = subject->pod ? subject->pod : &no_pod;
	struct rbp_identity identity = {
		.service = either(subject->service, either(pod->service, either(subject->placement.unit, "ruby"))),
		.environment = either(subject->environment, either(pod->environment, environment)),
		.version = either(subject->version, pod->version),
		.host = host,
		.container_id = subject->placement.container_id,
		.ruby_version = subject->ruby_version.text,
		.runtime_id = subject->runtime_id,
		.pod = pod->name,
		.namespace = pod->namespace,
		.container = pod->container,
	};

	for (size_t i = 0; i < pod->label_count; i++)
		identity.pod_labels[i] = (struct rbp_tag){ .key = pod->labels[i].key, .value = pod->labels[i].value };
	return identity;
}
