# The end-to-end tests on examples/redmine. Included by the Makefile; see docs/testing.md.

.PHONY: redmine test-redmine

redmine: ## set up examples/redmine for the end-to-end tests (needs root and Debian 12)
	@scripts/install-packages test
	@REDMINE_DIR=$${REDMINE_DIR:-$${RBPERF_TEST_CACHE:-/var/cache/rbperf-test}/redmine} examples/redmine/redmine.sh setup

test-redmine: $(BUILD)/rbperf redmine ## test all of rbperf's diagnoses of it; CI runs four
	@RBPERF_TEST_STRICT=1 $(RUN_E2E) --wide tests/e2e/redmine
