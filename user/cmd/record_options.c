#include "cmd/record_options.h"

#include <errno.h>
#include <string.h>

#include "abi/records.h"
#include "base/units.h"

#define MAX_FREQUENCY_HZ 10000
#define MAX_BUFFER_BYTES (1 << 30)

enum {
	TIMELINE = 256,
	NO_CHILDREN,
	NO_PROBES,
	MAX_FRAMES,
	OVERHEAD,
	LAYOUT,
	BUFFER,
	GVL_THRESHOLD,
	NATIVE,
	ALLOC,
	HEAP,
	ENDPOINT_FRAME,
	NO_ENDPOINTS,
	NO_TRACE_CONTEXT,
	PATCHED_KERNEL,
};

const char rbp_record_help[] =
	"Usage: rbperf record -p PID... [OPTIONS]\n"
	"       rbperf record [OPTIONS] -- COMMAND...\n"
	"\n"
	"Records Ruby processes and their children until Ctrl-C, the duration or their end.\n"
	"\n"
	"  -p, --pid PID             a Ruby process, or a parent of some; repeatable\n"
	"  -d, --duration TIME       30s, 250ms, 5m; a bare number is seconds\n"
	"  -F, --frequency HZ        samples a second on each CPU (default 99)\n"
	"  -o, --output FILE         default rbperf.pb.gz; - is standard output; the extension sets the format\n"
	"  -f, --format FORMAT       pprof (default), summary, json, html, folded, speedscope, timeline or datadog\n"
	"  -q, --quiet               only warnings and errors\n"
	"  -v, --verbose             also what libbpf and the kernel say\n"
	"      --alloc               also sample allocations\n"
	"      --heap                also find which of them stay alive; implies --alloc\n"
	"      --native              add native and kernel frames below the Ruby leaf\n"
	"      --endpoint-frame NAME make the method 'Class#method' or 'Class.method' an endpoint; repeatable\n"
	"      --no-endpoints        do not look for Rails actions and jobs\n"
	"      --no-trace-context    do not read span and trace ids\n"
	"      --timeline            keep each sample's end time\n"
	"      --gvl-threshold TIME  in a timeline, shorter GVL waits are summed (default 10ms)\n"
	"      --no-children         leave out child processes\n"
	"      --no-probes           set no breakpoint in the target; see docs/waits.md for the price\n"
	"      --max-frames N        keep this many of a stack, from both ends (default 1024)\n"
	"      --overhead PERCENT    lower the rate to stay under this cost (default 2)\n"
	"      --buffer SIZE         the ring buffer (default 2M to 16M, by rate and CPUs)\n"
	"      --layout FILE         the output of `rbperf layout`, for a Ruby that rbperf does not know\n"
	"      --patched-kernel      go on with a kernel that is refused as unsafe, because it has the fix\n"
	"\n"
	"Examples:\n"
	"  sudo rbperf record -p 4127 -d 30s\n"
	"  sudo rbperf record -o test.pb.gz -- bundle exec rake test\n";

static bool take_count(const char *flag, const char *value, uint32_t least, uint32_t most, uint32_t *count,
		       struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *expected = rbp_format("a whole number from %u to %u", least, most);
	uint64_t number = 0;
	int status = rbp_integer_parse(value, least, most, &number);

	*count = number;
	return rbp_option_checked(status, flag, value, expected, err);
}

static bool take_buffer(const char *value, uint32_t *buffer_bytes, struct rbp_error *err)
{
	uint64_t bytes = 0;
	bool good = !rbp_size_parse(value, &bytes) && bytes <= MAX_BUFFER_BYTES;

	*buffer_bytes = bytes;
	return rbp_option_checked(good ? 0 : -EINVAL, "--buffer", value, "a size up to 1G, such as 8M", err);
}

/* `-p "$(pgrep puma)"` and `-p 1,2` give several at once. */
static bool take_pids(const char *value, rbp_pids *pids, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *list = rbp_format("%s", value);
	char *rest = NULL, *word = strtok_r(list, ", \t\r\n", &rest);
	int pid;

	do {
		bool repeated = false;

		if (!rbp_option_pid(word ? word : value, &pid, err))
			return false;
		RBP_VEC_EACH(known, pids)
			repeated |= *known == pid;
		if (!repeated)
			RBP_VEC_PUSH(pids, pid);
	} while ((word = strtok_r(NULL, ", \t\r\n", &rest)));
	return true;
}

static bool take_endpoint_frame(const char *value, struct rbp_record_options *options, struct rbp_error *err)
{
	size_t owner = strcspn(value, "#.");

	RBP_VEC_PUSH(&options->endpoint_frames, value);
	options->engine.context.endpoint_frames = options->endpoint_frames.items;
	options->engine.context.endpoint_frame_count = options->endpoint_frames.count;
	return rbp_option_checked(owner && value[owner] && value[owner + 1] ? 0 : -EINVAL, "--endpoint-frame", value,
				  "a method as a profile names it, such as 'Shop#price' or 'Shop.open'", err);
}

static bool take(void *context, int option, const char *value, struct rbp_error *err)
{
	static const char a_time[] = "a time such as 30s, 250ms or 5m";
	struct rbp_record_options *options = context;
	struct rbp_engine_options *engine = &options->engine;

	switch (option) {
	case 'p':
		return take_pids(value, &options->pids, err);
	case 'd':
		return rbp_option_checked(rbp_duration_parse(value, &options->duration_ns), "-d", value, a_time, err);
	case GVL_THRESHOLD:
		return rbp_option_checked(rbp_duration_parse(value, &engine->gvl_threshold_ns), "--gvl-threshold",
					  value, a_time, err);
	case 'F':
		return take_count("-F", value, 1, MAX_FREQUENCY_HZ, &engine->frequency_hz, err);
	case MAX_FRAMES:
		return take_count("--max-frames", value, 4, RBP_MAX_FRAMES, &engine->max_frames, err);
	case OVERHEAD:
		return rbp_option_checked(rbp_percent_parse(value, &engine->overhead_percent), "--overhead", value,
					  "a percentage above 0 and up to 100", err);
	case BUFFER:
		return take_buffer(value, &engine->buffer_bytes, err);
	case 'f':
		return (options->format = rbp_output_format(value, err));
	case 'o':
		options->output = value;
		break;
	case LAYOUT:
		options->layout = value;
		break;
	case PATCHED_KERNEL:
		options->patched_kernel = true;
		break;
	case 'q':
		rbp_log_set_level(RBP_LOG_QUIET);
		break;
	case TIMELINE:
		engine->timeline = true;
		break;
	case NATIVE:
		engine->native.enabled = true;
		break;
	case HEAP:
		engine->memory.heap = engine->memory.alloc = true;
		break;
	case ALLOC:
		engine->memory.alloc = true;
		break;
	case ENDPOINT_FRAME:
		return take_endpoint_frame(value, options, err);
	case NO_ENDPOINTS:
		engine->context.endpoints = false;
		break;
	case NO_TRACE_CONTEXT:
		engine->context.trace_context = false;
		break;
	case NO_CHILDREN:
		engine->children = false;
		break;
	case NO_PROBES:
		engine->probes = false;
		break;
	default:
		break;
	}
	return true;
}

static const struct option names[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "duration", required_argument, NULL, 'd' },
	{ "frequency", required_argument, NULL, 'F' },
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, 'f' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "timeline", no_argument, NULL, TIMELINE },
	{ "gvl-threshold", required_argument, NULL, GVL_THRESHOLD },
	{ "no-children", no_argument, NULL, NO_CHILDREN },
	{ "no-probes", no_argument, NULL, NO_PROBES },
	{ "max-frames", required_argument, NULL, MAX_FRAMES },
	{ "overhead", required_argument, NULL, OVERHEAD },
	{ "buffer", required_argument, NULL, BUFFER },
	{ "layout", required_argument, NULL, LAYOUT },
	{ "native", no_argument, NULL, NATIVE },
	{ "alloc", no_argument, NULL, ALLOC },
	{ "heap", no_argument, NULL, HEAP },
	{ "endpoint-frame", required_argument, NULL, ENDPOINT_FRAME },
	{ "no-endpoints", no_argument, NULL, NO_ENDPOINTS },
	{ "no-trace-context", no_argument, NULL, NO_TRACE_CONTEXT },
	{ "patched-kernel", no_argument, NULL, PATCHED_KERNEL },
	{ 0 },
};

const struct rbp_option_set rbp_record_option_set = { "p:d:F:o:f:q", names, take, true };

int rbp_record_options_parse(const struct rbp_command *command, int argc, char **argv,
			     struct rbp_record_options *options)
{
	*options = (struct rbp_record_options){ .engine = rbp_engine_defaults };
	int status = rbp_parse_options(command, &rbp_record_option_set, options, argc, argv);
	if (status >= 0)
		return status;

	if (options->engine.memory.alloc && !options->engine.probes)
		return rbp_usage_error(command,
				       "leave out --no-probes, or use `rbperf snapshot --heap`, which needs none",
				       "--alloc and --heap need a probe");
	struct rbp_error err;

	if (!options->format && !(options->format = rbp_output_format_for(options->output, "pprof", &err)))
		return rbp_usage_error(command, err.fix, "%s", err.cause);
	options->engine.timeline |= strcmp(options->format->name, "timeline") == 0;
	if (!options->output)
		options->output = options->format->binary ? "rbperf.pb.gz" : "-";
	if (optind < argc && strcmp(argv[optind - 1], "--") != 0)
		return rbp_usage_error(command, "put -p before each PID, or -- before a command",
				       "unexpected argument '%s'", argv[optind]);
	options->command = optind < argc ? argv + optind : NULL;
	if (!options->command && !options->pids.count)
		return rbp_usage_error(command, "pass -p PID, or -- COMMAND", "no process or command to record");
	return -1;
}

void rbp_record_options_free(struct rbp_record_options *options)
{
	RBP_VEC_FREE(&options->pids);
	RBP_VEC_FREE(&options->endpoint_frames);
}
