#include "agent.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

struct agent agent;

static void append(char *text, size_t size, const char *format, va_list arguments)
{
	vsnprintf(text + strlen(text), size - strlen(text), format, arguments);
}

static RBP_PRINTF(3, 4) void add(char *text, size_t size, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append(text, size, format, arguments);
	va_end(arguments);
}

void __wrap_rbp_warn(const char *fix, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append(agent.log, sizeof(agent.log), format, arguments);
	va_end(arguments);
	add(agent.log, sizeof(agent.log), fix && *fix ? " [%s]\n" : "\n", fix);
}

void __wrap_rbp_info(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append(agent.log, sizeof(agent.log), format, arguments);
	va_end(arguments);
	add(agent.log, sizeof(agent.log), "\n");
}

int times_logged(const char *text)
{
	int count = 0;

	for (const char *at = agent.log; (at = strstr(at, text)); at++)
		count++;
	return count;
}

int start_afresh(void **state)
{
	static bool is_inside;
	char directory[] = "run-XXXXXX";

	(void)state;
	if (agent.sender)
		kill_agent();
	rbp_spool_free(&agent.spool);
	clock_reset();
	disk = (struct disk){ 0 };
	memset(&server, 0, sizeof(server));
	agent = (struct agent){ .options = { .kind = RBP_OUTPUT_OTLP,
					     .name = "out",
					     .server.timeout_ns = TIMEOUT_NS,
					     .max_request_bytes = 1 << 20,
					     .retry_min_ns = RETRY_MIN_NS,
					     .retry_max_ns = RETRY_MAX_NS,
					     .directory.path = "profiles",
					     .directory.max_bytes = 1 << 30,
					     .directory.max_age_ns = NEVER }, /* files have real times */
				.root = "spool",
				.max_bytes = UINT64_MAX,
				.services = 1 };
	EXPECT(!(is_inside && chdir("..")) && mkdtemp(directory) && !chdir(directory), "cannot make a directory");
	is_inside = true;
	return 0;
}

int leave_agent(void **state)
{
	return start_afresh(state) || leave_scratch_directory(state);
}

void start_agent(void)
{
	struct rbp_error err;

	EXPECT_OK(rbp_spool_open(agent.root, agent.options.name, &agent.spool, &err), err);
	EXPECT_OK(rbp_sender_new(&agent.options, agent.spool, &agent.sender, &err), err);
	rbp_sender_start(agent.sender);
	pass_time(0);
}

static struct rbp_spool_counts end_agent(bool drain, uint64_t grace_ns)
{
	rbp_sender_stop(agent.sender, drain);
	rbp_sender_join(agent.sender, rbp_now_ns() + grace_ns);
	struct rbp_spool_counts counts = rbp_spool_counts(agent.spool);

	rbp_sender_free(&agent.sender);
	rbp_spool_free(&agent.spool);
	return counts;
}

struct rbp_spool_counts stop_agent(bool drain)
{
	return end_agent(drain, GRACE_NS);
}

void kill_agent(void)
{
	size_t logged = strlen(agent.log);

	disk.killed = true;
	if (agent.sender)
		end_agent(false, 0);
	agent.log[logged] = 0;
	disk.killed = false;
	disk.steps_left = 0;
}

static struct rbp_bytes encode(int number, int first_part, int parts, uint64_t duration_ns)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *period = rbp_profile_new();

	rbp_type_add(period, RBP_TYPE_CPU);
	period->start_ns = WALL_START_NS + elapsed_ns() - duration_ns;
	period->duration_ns = duration_ns;
	for (int part = first_part; part < first_part + parts; part++) {
		RBP_CLEANUP(rbp_free) char *frame = rbp_format(PART_FRAME, number, 'a' + part);
		struct rbp_labels labels = { 0 };

		rbp_label_add_text(period, &labels, RBP_LABEL_SERVICE_NAME, (char[]){ (char)('a' + part), 0 });
		rbp_label_add_number(period, &labels, RBP_LABEL_PID, 100 + part);
		*rbp_profile_sample(period, stack_of(period, frame), rbp_profile_labels(period, &labels)) = RBP_SECOND;
	}
	return pprof_bytes(period);
}

struct rbp_bytes make_period(int number)
{
	return encode(number, 0, agent.services, PERIOD_NS);
}

void push(int count)
{
	while (count--) {
		RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes period = make_period(++agent.periods);

		rbp_sender_push(agent.sender, &period, PERIOD_NS, agent.max_bytes);
		pass_time(0);
	}
}

void save_piece(uint32_t index)
{
	RBP_CLEANUP(rbp_bytes_free)
	struct rbp_bytes file = encode(agent.periods + 1, (int)index, 1, PERIOD_NS / MAX_PARTS);

	rbp_sender_save_piece(agent.sender, &(struct rbp_piece){ file, WALL_START_NS - PERIOD_NS, index });
}

const char *counts_text(struct rbp_spool_counts counts)
{
	static char text[256];

	snprintf(text, sizeof(text), "accepted %" PRIu64, counts.counters.accepted);
	for (int fate = 0; fate < RBP_FATES; fate++)
		if (counts.counters.fates[fate])
			add(text, sizeof(text), ", %s %" PRIu64, rbp_fate_names[fate], counts.counters.fates[fate]);
	if (counts.waiting)
		add(text, sizeof(text), ", waiting %" PRIu64, counts.waiting);
	return text;
}

const char *files_in(const char *directory)
{
	static char text[1024];
	struct dirent **entries;
	int count = scandir(directory, &entries, NULL, alphasort);

	EXPECT(count >= 0, "cannot list %s", directory);
	*text = 0;
	for (int i = 0; i < count; i++) {
		if (entries[i]->d_type != DT_DIR)
			add(text, sizeof(text), "%s%s", *text ? " " : "", entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return text;
}
