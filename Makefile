VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build$(if $(SANITIZE),-sanitize)
CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool) $(shell command -v bpftool) $(wildcard /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g
ARCH := $(if $(filter aarch64-%,$(shell $(CC) -dumpmachine 2>/dev/null || echo $$(uname -m)-)),arm64,x86_64)
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $(2))

PACKAGES := libbpf libdw libelf libprotobuf-c zlib libdeflate capstone jansson ncursesw
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
USER_FLAGS = -std=gnu11 -D_GNU_SOURCE -DRBP_VERSION='"$(VERSION)"' -Iuser -Iinclude -I$(BUILD)/include -iquote . -isystem $(BUILD)/gen $(WARNINGS) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
USER_LIBS = $(shell pkg-config --libs $(PACKAGES)) -lm -pthread
BPF_FLAGS := -target bpf -mcpu=v2 -std=gnu11 -O2 -g -D__TARGET_ARCH_$(ARCH:x86_64=x86) -Iinclude -I$(BUILD)/include -Ivmlinux -Ibpf -iquote . \
	-Wall -Wextra -Werror -Wno-unused-parameter

FEATURES := $(shell sed 's/\#.*//' features/list)
FEATURE_HEADERS := $(patsubst %,$(BUILD)/include/all_features/%.h,names settings abi/ivars abi/sample abi/thread abi/walk walker/hooks bpf/hooks)
ALL_SOURCES := $(sort $(shell find user $(FEATURES:%=features/%) -name '*.c'))
SOURCES := $(filter-out user/machine/$(filter-out $(ARCH),x86_64 arm64).c,$(ALL_SOURCES))
PROTOS := $(wildcard user/format/*.proto)
PROTO_SOURCES := $(PROTOS:user/format/%.proto=$(BUILD)/gen/%.pb-c.c)
LAYOUTS := $(sort $(wildcard user/ruby/layouts/*.layout))
GENERATED := $(FEATURE_HEADERS) $(PROTO_SOURCES) $(BUILD)/gen/rbperf.skel.h $(BUILD)/gen/layouts.inc
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(PROTO_SOURCES:.c=.o)
LIBRARY_OBJECTS := $(filter-out $(BUILD)/user/cmd/%,$(OBJECTS))
UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c)))
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
C_FILES = $(shell find bpf include vmlinux user features manual tests -name '*.[ch]')

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: FORCE all install clean help unit core format tidy lint-c

all: $(BUILD)/rbperf ## build build/rbperf

$(BUILD)/rbperf: $(OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(USER_LIBS)

$(BUILD)/%.o: %.c | $(GENERATED)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -MD -MP -c -o $@ $<

$(BUILD)/gen/%.pb-c.o: $(BUILD)/gen/%.pb-c.c
	$(Q)$(CC) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -c -o $@ $<

$(BUILD)/gen/%.pb-c.c: user/format/%.proto
	$(call say,PROTO,$<)
	@mkdir -p $(@D)
	$(Q)protoc-c --proto_path=user/format --c_out=$(@D) $<

# A feature can gain or lose a file at any time, so these are made on each run, and replaced only if they differ.
$(FEATURE_HEADERS): $(BUILD)/include/all_features/%.h: FORCE
	@mkdir -p $(@D)
	$(Q)scripts/list-features $* $(FEATURES) > $@.new && { cmp -s $@.new $@ && rm $@.new || mv $@.new $@; }

$(BUILD)/%.bpf.o: %.bpf.c | $(FEATURE_HEADERS)
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<
	$(Q)llvm-strip -g $@

$(BUILD)/gen/rbperf.skel.h: $(BUILD)/bpf/rbperf.bpf.o
	@mkdir -p $(@D)
	$(Q){ echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $< name rbperf_bpf && echo '// NOLINTEND'; } > $@

# Each layout file becomes one C string. On arm64 the values of its namesake in arm64/ come first, and win.
$(BUILD)/gen/layouts.inc: $(LAYOUTS) $(wildcard user/ruby/layouts/arm64/*)
	@mkdir -p $(@D)
	$(Q)set -e; for name in $(notdir $(LAYOUTS)); do \
		awk '/^[a-z]/ && !seen[$$1]++ { print "\"" $$0 "\\n\"" } END { print "," }' \
			$(if $(filter arm64,$(ARCH)),user/ruby/layouts/arm64/$$name) user/ruby/layouts/$$name; \
	done > $@

$(BUILD)/librbperf.a: $(LIBRARY_OBJECTS)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/tests/unit/%_test: $(BUILD)/tests/unit/%_test.o $(UNIT_SUPPORT) $(BUILD)/librbperf.a
	$(Q)$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(USER_LIBS) -lcmocka

unit: $(UNIT_TESTS) ## run the unit tests (no root; SANITIZE=1 adds ASan and UBSan)
	$(Q)status=0; for test in $^; do $$test || status=1; done; exit $$status

core: ## build build-core/rbperf with no feature at all, which shows that the core needs none
	@$(MAKE) --no-print-directory BUILD=build-core FEATURES= CFLAGS=-O0 all

install: $(BUILD)/rbperf ## install under DESTDIR and PREFIX
	install -D -m 755 $< $(DESTDIR)$(PREFIX)/bin/rbperf

format: ## rewrite the C files in the project's style
	clang-format -i $(C_FILES)

tidy: $(GENERATED) ## run clang-tidy on the user-space code; narrow with FILES="a.c b.c"
	$(Q)printf '%s\n' $(or $(FILES),$(ALL_SOURCES) $(wildcard manual/*.c tests/unit/*.c tests/fuzz/*.c) $(OFFLINE_SOURCES)) | \
		xargs -P "$$(nproc)" -I {} scripts/tidy {} $(USER_FLAGS) -Itests

lint-c: tidy $(OBJECTS)
	scripts/check-layers $(BUILD)
	scripts/check-versions
	clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.bpf.c,$(C_FILES)) | xargs -I {} scripts/tidy {} $(BPF_FLAGS)

compile_commands.json: ## describe the build to clangd (needs bear)
	bear -- $(MAKE) --always-make all

clean: ## remove what was built
	rm -rf build build-*

help: ## list these targets
	@sed -n 's/^\([a-z0-9_.-]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | awk -F '\t' '{ printf "%-22s %s\n", $$1, $$2 }'

include $(wildcard mk/*.mk)
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
