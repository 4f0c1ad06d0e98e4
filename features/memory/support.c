#include "features/memory/support.h"

#include <errno.h>

#include "capture/abilities.h"
#include "features/memory/vm/refills.h"
#include "ruby/vm/sites.h"

int rbp_memory_check(const struct rbp_engine_options *options, const struct rbp_ruby *ruby, struct rbp_error *err)
{
	if (!options->memory.alloc)
		return 0;
	if (ruby)
		return rbp_refills_check(ruby, err);
	if (!rbp_kernel_can(RBP_KERNEL_UPROBES))
		return rbp_fail(err, -ENOTSUP, "boot a kernel built with CONFIG_UPROBE_EVENTS=y, and mount /sys",
				"--alloc and --heap need uprobes, and the kernel offers none");
	return 0;
}

void rbp_memory_diagnose(const struct rbp_ruby *ruby, rbp_diagnosis *say)
{
	bool uprobes = rbp_kernel_can(RBP_KERNEL_UPROBES);
	struct rbp_error why;

	if (!uprobes)
		say(false, "--alloc", "not available without uprobes", NULL);
	else if (rbp_refills_check(ruby, &why))
		say(false, "--alloc", why.cause, why.fix);
	else if (ruby->binary->refill_sites.at_store)
		say(true, "--alloc",
		    "a uprobe at each refill of the allocator; the kernel steps over it, so samples cost more", NULL);
	else
		say(true, "--alloc", "a uprobe at each refill of the allocator", NULL);

	if (uprobes && rbp_sites_gc_sweep(ruby)->count)
		say(true, "--heap", "a uprobe at the start of each sweep", NULL);
	else
		say(false, "--heap",
		    "the start of a sweep cannot be probed, so there is growth by class, but no live objects", NULL);
}
