/* For LD_PRELOAD: uname() tells of the kernel in $RELEASE and $BUILD, and a bpf() call makes the file "bpf-called". */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
	syscall(SYS_uname, name);
	snprintf(name->release, sizeof(name->release), "%s", getenv("RELEASE"));
	snprintf(name->version, sizeof(name->version), "%s", getenv("BUILD"));
	return 0;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (number == SYS_bpf)
		close(creat("bpf-called", 0600));
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
