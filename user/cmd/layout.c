#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cmd/command.h"
#include "proc/root.h"
#include "ruby/layout/file.h"
#include "ruby/vm/binary.h"

static const struct rbp_usage usage = {
	.synopsis = "rbperf layout RUBY_BINARY\n",
	.description =
		"Prints the layout of a ruby or libruby: from its DWARF or debug file, else from the built-in table.\n"
		"Use it to profile a stripped Ruby that this rbperf does not know.\n",
	.examples = "rbperf layout build-with-symbols/libruby.so > ruby.layout\n"
		    "sudo rbperf record -p 4127 --layout ruby.layout\n",
	.one_example = true,
	.operands = RBP_COMPLETE_FILE,
};

/* Where a `ruby` program finds its libruby, relative to itself. Running it to ask would be running the input. */
static const char *const library_folders[] = { "../lib", "../lib/x86_64-linux-gnu", "../lib/aarch64-linux-gnu",
					       "../lib64", "." };

static int open_binary(const char *path, struct rbp_binary **binary)
{
	int fd = rbp_open_regular(AT_FDCWD, path);

	return fd < 0 ? fd : rbp_binary_new(fd, NULL, binary);
}

static int open_library_of(const char *program, struct rbp_binary **binary)
{
	RBP_CLEANUP(rbp_elf_free) struct rbp_elf *elf = NULL;
	char real[PATH_MAX];
	int fd = rbp_open_regular(AT_FDCWD, program);

	if (fd < 0 || rbp_elf_new(fd, &elf) || !realpath(program, real))
		return -ENOEXEC;
	RBP_CLEANUP(rbp_free) char *library = rbp_elf_needed(elf, "libruby");
	const char *folder = dirname(real);

	for (size_t i = 0; library && i < ARRAY_SIZE(library_folders); i++) {
		RBP_CLEANUP(rbp_free) char *path = rbp_format("%s/%s/%s", folder, library_folders[i], library);

		if (!open_binary(path, binary))
			return 0;
	}
	return -ENOEXEC;
}

static int run(const struct rbp_command *command, int argc, char **argv)
{
	RBP_CLEANUP(rbp_binary_free) struct rbp_binary *plain = NULL;
	RBP_CLEANUP(rbp_binaries_free) struct rbp_binaries binaries = { 0 };
	struct rbp_error err;
	int status = rbp_parse_options(command, NULL, argc, argv);

	if (status != RBP_GO_ON)
		return status;
	if (argc - optind != 1)
		return rbp_usage_error(command, "pass one path: `rbperf layout /usr/bin/ruby`",
				       "layout takes one RUBY_BINARY");
	const char *path = argv[optind];
	int ret = open_binary(path, &plain);

	if (ret == -ENOEXEC)
		ret = open_library_of(path, &plain);
	if (ret == -ENOEXEC)
		rbp_error_set(&err, "pass the path of libruby, or of a ruby built without one",
			      "%s is not a CRuby binary, and has no libruby beside it", path);
	else if (ret)
		rbp_error_set(&err, "pass the path of ruby or libruby", "cannot open %s: %s", path, strerror(-ret));
	if (ret)
		return rbp_failure(&err);
	const struct rbp_binary *binary = rbp_binaries_describe(&binaries, plain, NULL);

	if (binary->layout_error.cause[0])
		return rbp_failure(&binary->layout_error);
	printf("# An rbperf layout, from %s.\n", binary->layout_source);
	rbp_layout_write(&binary->layout, stdout);
	return 0;
}

const struct rbp_command rbp_layout_command = {
	.name = "layout",
	.purpose = "print where a Ruby binary keeps its VM's fields",
	.usage = &usage,
	.privileges = RBP_FOR_PATHS,
	.run = run,
};
