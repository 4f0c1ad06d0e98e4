# The offline tests in tests/offline, and their coverage. Included by the Makefile; see docs/testing.md.
#
# Each FOLDER/NAME_test.c is a program. It is linked with the other C files of its folder, and with those of the folders
# that OFFLINE_USES_FOLDER names. A function __wrap_NAME in any of them replaces NAME throughout the program.

.PHONY: offline coverage

OFFLINE_USES_bpf := kernel
OFFLINE_USES_engine := kernel host

OFFLINE_SOURCES := $(wildcard tests/offline/*/*.c)
OFFLINE_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter $(if $(TESTS),$(TESTS:%=%%),%),$(filter %_test.c,$(OFFLINE_SOURCES))))
offline_support = $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_test.c, \
	$(wildcard $(foreach folder,$(1) $(OFFLINE_USES_$(1)),tests/offline/$(folder)/*.c))))
# The linker's flags for each __wrap_ function in these objects.
wrap_flags = $$(nm --defined-only $(1) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

$(BUILD)/tests/offline/%.o: USER_FLAGS += -Itests

.SECONDEXPANSION:
$(OFFLINE_TESTS): $(BUILD)/tests/offline/%: $$@.o $$(call offline_support,$$(*D)) $(UNIT_SUPPORT) $(BUILD)/librbperf.a
	$(Q)$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(USER_LIBS) -lcmocka $(call wrap_flags,$(filter %.o,$^))

offline: $(OFFLINE_TESTS) ## run the offline tests (no root); narrow with TESTS=tests/offline/engine
	$(if $^,,$(error no offline test starts with "$(TESTS)"; give a path under tests/offline))
	$(Q)status=0; for test in $^; do $$test || status=1; done; exit $$status

coverage: ## run the offline tests, and check how many lines of the hard parts they reach
	@rm -f $$(find build-coverage -name '*.gcda' 2>/dev/null)
	@$(MAKE) --no-print-directory BUILD=build-coverage CFLAGS='-O0 -g --coverage' offline
	@tests/offline/coverage build-coverage
