#include "http/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/auxv.h>

int rbp_library_load(const char *file, const char *package, const char *const *names, void *functions,
		     struct rbp_error *err)
{
	/* It would bring a second C library with it. */
	if (!getauxval(AT_BASE))
		return rbp_fail(err, -ENOTSUP, "install the package, or write to a directory",
				"the static rbperf cannot load %s", file);
	RBP_CLEANUP(rbp_free) char *fix = rbp_format("install it; in Debian and Ubuntu it is %s", package);
	void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);

	for (void **function = functions; library && *names; function++, names++)
		if (!(*function = dlsym(library, *names)))
			library = NULL;
	return library ? 0 : rbp_fail(err, -ENOENT, fix, "cannot load %s: %s", file, dlerror());
}
