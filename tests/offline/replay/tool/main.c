/* rbperf-replay: rbperf itself, with the taps linked in and another command line. See ../README.md. */
#include <string.h>

#include "cmd/command.h"
#include "format/pprof.h"
#include "offline/replay/replay.h"
#include "output/file.h"

int __real_main(int argc, char **argv);
int __wrap_main(int argc, char **argv);

/* `argv` is rbperf's, but for its first word, which is the capture's path. */
static int save(int argc, char **argv)
{
	RBP_CLEANUP(rbp_output_close) struct rbp_output output = RBP_OUTPUT_INIT;
	RBP_CLEANUP(tape_clear) struct tape tape = { 0 };
	struct rbp_error err;

	if (rbp_output_open(&output, argv[0], &err))
		return rbp_failure(&err);
	save_to(&tape);
	int status = __real_main(argc, argv);

	if (!is_whole(&tape))
		return status;
	tape_write(&tape, output.stream);
	return rbp_output_commit(&output, &err) ? rbp_failure(&err) : status;
}

static int play(const char *capture, const char *path)
{
	RBP_CLEANUP(rbp_output_close) struct rbp_output output = RBP_OUTPUT_INIT;
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
	RBP_CLEANUP(tape_clear) struct tape tape = { 0 };
	struct rbp_error err;

	if (tape_read(&tape, capture, &err) || rbp_output_open(&output, path, &err) || replay(&tape, &profile, &err))
		return rbp_failure(&err);
	rbp_pprof_write(profile, output.stream);
	return rbp_output_commit(&output, &err) ? rbp_failure(&err) : 0;
}

int __wrap_main(int argc, char **argv)
{
	if (argc > 3 && strcmp(argv[1], "save") == 0 && strcmp(argv[3], "record") == 0)
		return save(argc - 2, argv + 2);
	if (argc == 4 && strcmp(argv[1], "play") == 0)
		return play(argv[2], argv[3]);
	fputs("Usage: rbperf-replay save CAPTURE record [OPTIONS]\n       rbperf-replay play CAPTURE PROFILE\n",
	      stderr);
	return RBP_EXIT_USAGE;
}
