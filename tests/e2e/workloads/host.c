/*
 * A program that embeds Ruby. Usage: host LIBRUBY now|late|leaderless RUBY_ARGUMENTS...
 * `late` works for a while, then waits for a line of input, before it loads the library. With `leaderless`, Ruby runs
 * on a second thread and the first one ends.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int count;
static char **arguments, *path;

static void *run(void *stack)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);

	((void (*)(int *, char ***))dlsym(library, "ruby_sysinit"))(&count, &arguments);
	((void (*)(void *))dlsym(library, "ruby_init_stack"))(&stack);
	((void (*)(void))dlsym(library, "ruby_init"))();
	void *program = ((void *(*)(int, char **))dlsym(library, "ruby_options"))(count, arguments);

	exit(((int (*)(void *))dlsym(library, "ruby_run_node"))(program));
}

int main(int argc, char **argv)
{
	pthread_t thread;
	char line;

	path = argv[1];
	count = argc - 2;
	arguments = argv + 2;
	if (strcmp(argv[2], "late") == 0) {
		while (clock() < CLOCKS_PER_SEC / 20)
			;
		fprintf(stderr, "waiting\n");
		if (read(STDIN_FILENO, &line, 1) != 1)
			return 1;
	}
	if (strcmp(argv[2], "leaderless") != 0)
		run(NULL);
	pthread_create(&thread, NULL, run, NULL);
	pthread_exit(NULL);
}
