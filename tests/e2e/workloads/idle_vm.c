/* Holds a libruby whose VM has yet to start, or has shut down. Usage: idle_vm LIBRUBY before|after */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;

	if (!library)
		return 1;
	if (strcmp(argv[2], "after") == 0) {
		((void (*)(void))dlsym(library, "ruby_init"))();
		((int (*)(int))dlsym(library, "ruby_cleanup"))(0);
	}
	fprintf(stderr, "ready %d\n", getpid());
	pause();
	return 0;
}
