# The tests in QEMU, in tests/kernels. Included by the Makefile; see docs/testing.md.

.PHONY: test-kernels kernel-tools arm64

KERNELS ?= 5.10 6.1 6.12 5.10-arm64 6.1-arm64 6.12-arm64
# CI sets this to nothing, for its share of the tests.
WIDE ?= --wide
SYSROOT := $(or $(RBPERF_TEST_CACHE),/var/cache/rbperf-test)/arm64-libraries
ARM64_LIBRARIES := libbpf-dev libdw-dev libbz2-dev libcapstone-dev libprotobuf-c-dev libdeflate-dev libjansson-dev \
	libncurses-dev libinih-dev libcurl4-openssl-dev libmicrohttpd-dev libunistring-dev

test-kernels: $(KERNELS:%=test-kernel-%) ## record under other kernels and on arm64, in QEMU; narrow with KERNELS="5.10 6.1-arm64"

test-kernel-%: kernel-tools
	@KERNEL=$* RBPERF=$(abspath $(if $(findstring arm64,$*),build-arm64/rbperf-static,$(BUILD)/rbperf)) \
		tests/e2e/run $(WIDE) $(if $(NAME),--name '$(NAME)') tests/kernels

kernel-tools:
	@scripts/install-packages build kernels
	@scripts/install-kernel $(KERNELS)
	@$(MAKE) --no-print-directory $(BUILD)/rbperf $(if $(findstring arm64,$(KERNELS)),arm64)

arm64: ## cross-compile build-arm64/rbperf-static
	@scripts/install-packages build arm64
	@scripts/unpack-arm64 bookworm $(SYSROOT) $(ARM64_LIBRARIES)
	@PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig \
		$(MAKE) --no-print-directory BUILD=build-arm64 CC='aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)' \
		build-arm64/rbperf-static
