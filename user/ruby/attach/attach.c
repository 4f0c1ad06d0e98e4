#include "ruby/attach/attach.h"

#include <errno.h>
#include <string.h>

#include "ruby/attach/check.h"

/* Where a thread keeps its Ruby thread is known for glibc, and for musl's thread-local storage on x86-64. */
static bool is_libc_supported(const struct rbp_ruby *ruby)
{
	RBP_VEC_EACH(mapping, &ruby->maps.list)
		if (strstr(mapping->path, "/ld-musl-") || rbp_ends_with(mapping->path, "-linux-musl/libc.so"))
			return !RBP_ARM64 && ruby->layout.current_thread == RBP_EC_IN_TLS;
	return true;
}

/* The name of the collector that a modular build has loaded in place of its own, such as "mmtk.so"; or NULL. */
static const char *loaded_collector(const struct rbp_ruby *ruby)
{
	static const char prefix[] = "/librubygc.";

	RBP_VEC_EACH(mapping, &ruby->maps.list)
		if (strstr(mapping->path, prefix))
			return strstr(mapping->path, prefix) + strlen(prefix);
	return NULL;
}

int rbp_ruby_attach(int pid, struct rbp_binaries *binaries, struct rbp_ruby **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = rbp_alloc(1, sizeof(*ruby));
	struct rbp_binary *plain;
	int ret = rbp_ruby_open(ruby, pid, err);

	if (ret)
		return ret;
	rbp_error_set(err, "pass the PID of a CRuby process", "PID %d is not a CRuby process", pid);
	if (rbp_maps_read(&ruby->process, &ruby->maps))
		return -ENOEXEC;
	ret = rbp_binaries_find(binaries, &ruby->process, &ruby->maps, &plain, &ruby->bias, err);
	if (ret)
		return ret;

	const struct rbp_binary *binary = ruby->binary = rbp_binaries_describe(binaries, plain, &ruby->process);
	if (binary->layout_error.cause[0])
		return rbp_fail(err, -ENOTSUP, binary->layout_error.fix, "PID %d: %s", pid, binary->layout_error.cause);
	rbp_ruby_set_layout(ruby, &binary->layout);
	if (!is_libc_supported(ruby))
		return rbp_fail(err, -ENOTSUP, "use a Ruby that is linked to glibc",
				"PID %d is linked to musl, which is supported only from Ruby 3.0 and on x86-64", pid);
	/* A program that is starting can load its collector while its binary is being read. */
	if (ruby->layout.may_have_modular_gc && rbp_maps_read(&ruby->process, &ruby->maps))
		return -ENOEXEC;
	const char *collector = loaded_collector(ruby);

	if (collector && !rbp_starts_with(collector, "default."))
		return rbp_fail(err, -ENOTSUP, "run it without RUBY_GC_LIBRARY",
				"PID %d has loaded another garbage collector, and rbperf reads only Ruby's default one",
				pid);
	ruby->gc_is_loaded = collector;
	if ((ret = rbp_ruby_check(ruby, plain, err)))
		return ret;
	*out = RBP_TAKE(ruby);
	return 0;
}
