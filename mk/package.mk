# Ways to put rbperf on a host that has no compiler. Included by the Makefile.

.PHONY: deb static

DEB_TREE := $(BUILD)/deb/rbperf-$(VERSION)

deb: ## build a Debian package in build/deb
	@scripts/install-packages build deb
	$(Q)rm -rf $(BUILD)/deb && mkdir -p $(DEB_TREE)
	$(Q)cp -r Makefile *.md bpf debian docs examples features include manual mk scripts user vmlinux $(DEB_TREE)
	$(Q)cd $(DEB_TREE) && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign

static: ## build build/rbperf-static, which needs no libraries
	@scripts/install-packages build static
	@$(MAKE) --no-print-directory $(BUILD)/rbperf-static

# What some releases of libdw lack as a static library.
STATIC_SOURCES := mk/static_libdw.c
C_FILES += $(STATIC_SOURCES)

# glibc warns of the calls that load its modules. docs/install.md says what works without them.
$(BUILD)/rbperf-static: $(OBJECTS) $(STATIC_SOURCES:%.c=$(BUILD)/%.o)
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -static -s -o $@ $^ $(shell pkg-config --static --libs $(PACKAGES)) $(UNISTRING_LIBS) -lm -pthread
