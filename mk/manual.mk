# The man page and the shell completions. Each is a template in manual/, filled in from the tables of settings.

.PHONY: manual install-manual lint-manual

MANUAL := $(addprefix $(BUILD)/gen/rbperf.,man bash zsh)

# So that `sudo make install` after `make` has nothing to compile.
all: $(BUILD)/manual/generate

# It is rbperf with another main().
$(BUILD)/manual/generate: $(BUILD)/manual/generate.o $(filter-out $(BUILD)/user/cmd/main.o,$(OBJECTS))
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -o $@ $^ $(USER_LIBS)

$(MANUAL): $(BUILD)/gen/rbperf.%: manual/rbperf.% $(BUILD)/manual/generate
	$(call say,GEN,$@)
	$(Q)$(BUILD)/manual/generate $* < $< > $@

manual: $(MANUAL) ## build the man page and the shell completions

install: install-manual

install-manual: $(MANUAL)
	install -D -m 644 $(BUILD)/gen/rbperf.man $(DESTDIR)$(PREFIX)/share/man/man1/rbperf.1
	install -D -m 644 $(BUILD)/gen/rbperf.bash $(DESTDIR)$(PREFIX)/share/bash-completion/completions/rbperf
	install -D -m 644 $(BUILD)/gen/rbperf.zsh $(DESTDIR)$(PREFIX)/share/zsh/site-functions/_rbperf

lint-shell: lint-manual

lint-manual: $(MANUAL)
	mandoc -T lint -W warning $(BUILD)/gen/rbperf.man
	shellcheck $(BUILD)/gen/rbperf.bash
	zsh -n $(BUILD)/gen/rbperf.zsh
