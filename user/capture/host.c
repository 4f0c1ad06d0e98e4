#include "capture/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privileges.h"
#include "capture/release.h"
#include "proc/descriptors.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define LOCKDOWN_PATH "/sys/kernel/security/lockdown"
#define MAX_FILE_BYTES 4096

int rbp_host_check_kernel(bool patched, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes signature = { 0 };
	struct utsname system;
	bool is_signed = !rbp_file_read("/proc/version_signature", MAX_FILE_BYTES, &signature, err);

	uname(&system);
	int ret = rbp_release_check(&(struct rbp_release){ .name = system.release,
							   .build = system.version,
							   .signature = is_signed ? signature.data : "" },
				    patched, err);
	size_t length = strlen(err->cause);

	if (!ret)
		snprintf(err->cause + length, sizeof(err->cause) - length, " on %s", system.machine);
	return ret;
}

/* The file has every mode, with brackets round the one that is on. Integrity mode forbids nothing that rbperf does. */
static int check_lockdown(struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes modes = { 0 };
	bool known = !rbp_file_read(LOCKDOWN_PATH, MAX_FILE_BYTES, &modes, err);

	if (known && strstr(modes.data, "[confidentiality]"))
		return rbp_fail(err, -EPERM, "boot with lockdown=integrity; `rbperf snapshot` needs no BPF",
				"cannot load the BPF programs: kernel lockdown is in confidentiality mode");
	rbp_error_set(err, NULL, known ? "does not forbid BPF" : "none that " LOCKDOWN_PATH " shows");
	return 0;
}

static int check_files(struct rbp_error *err)
{
	rbp_descriptors_raise_limit();
	int ret = rbp_descriptors_check(0, "start", err);

	if (!ret)
		rbp_error_set(err, NULL, "%d may be open", getdtablesize());
	return ret;
}

static int check_btf(struct rbp_error *err)
{
	struct stat status;

	if (stat(BTF_PATH, &status) || !status.st_size)
		return rbp_fail(
			err, -ENOENT,
			"boot a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, mount /sys/kernel/btf",
			"the kernel offers no BTF type information at " BTF_PATH);
	rbp_error_set(err, NULL, BTF_PATH);
	return 0;
}

static int check_privileges(struct rbp_error *err)
{
	uint64_t held = rbp_privileges_held();
	bool bpf = held & RBP_CAP(BPF), perfmon = held & RBP_CAP(PERFMON), admin = held & RBP_CAP(SYS_ADMIN);

	if (!admin && !(bpf && perfmon))
		return rbp_fail(err, -EPERM,
				"rerun with sudo, or give the container CAP_BPF, CAP_PERFMON, CAP_SYS_PTRACE and "
				"CAP_DAC_READ_SEARCH",
				"cannot load the BPF programs: this process lacks %s",
				bpf	  ? "CAP_PERFMON"
				: perfmon ? "CAP_BPF"
					  : "CAP_BPF and CAP_PERFMON");
	rbp_error_set(err, NULL, "%s", admin ? "CAP_SYS_ADMIN" : "CAP_BPF and CAP_PERFMON");
	return 0;
}

static int check_proc(struct rbp_error *err)
{
	char self[32] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || atoi(self) != getpid())
		return rbp_fail(err, -ENOENT, "mount a /proc for this PID namespace: `mount -t proc proc /proc`",
				"/proc is missing, or belongs to another PID namespace");
	rbp_error_set(err, NULL, "mounted for this PID namespace");
	return 0;
}

const struct rbp_host_check rbp_host_checks[] = {
	{ "BTF", check_btf },	 { "privileges", check_privileges }, { "lockdown", check_lockdown },
	{ "/proc", check_proc }, { "files", check_files },	     { 0 },
};

int rbp_host_check(bool patched_kernel, struct rbp_error *err)
{
	int ret = rbp_host_check_kernel(patched_kernel, err);

	for (const struct rbp_host_check *check = rbp_host_checks; check->subject && !ret; check++)
		ret = check->run(err);
	return ret;
}
