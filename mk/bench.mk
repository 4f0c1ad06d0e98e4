# The benchmarks in tests/bench. Included by the Makefile.

.PHONY: bench bench-tools

BENCH_BUILD := $(BUILD)/tests/bench/tools
BENCH_TOOLS := $(addprefix $(BENCH_BUILD)/,bpf_stats empty_hooks socket_cost switch_cost ticker trap_cost)

bench: ## measure rbperf's cost (needs root); narrow with ONLY="walk lost" ROUNDS=3 MINUTES=1
	@scripts/install-packages build bench
	@$(MAKE) --no-print-directory bench-tools
	@BUILD=$(abspath $(BUILD)) ROUNDS=$(ROUNDS) MINUTES=$(MINUTES) tests/bench/run $(ONLY)

bench-tools: $(BUILD)/rbperf $(BENCH_TOOLS)
	@:

$(BUILD)/gen/baselines.skel.h: $(BENCH_BUILD)/baselines.bpf.o
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $< name baselines_bpf > $@

$(addprefix $(BENCH_BUILD)/,empty_hooks.o ticker.o trap_cost.o): $(BUILD)/gen/baselines.skel.h

$(BENCH_TOOLS): %: %.o $(BUILD)/librbperf.a
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(USER_LIBS)
