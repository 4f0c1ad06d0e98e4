# The end-to-end tests on examples/redmine, which CI leaves out. Included by the Makefile; see docs/testing.md.

.PHONY: test-redmine

test-redmine: $(BUILD)/rbperf ## set up examples/redmine and test rbperf's diagnoses of it (needs root and Debian 12)
	@scripts/install-packages test
	@REDMINE_DIR=$${REDMINE_DIR:-$${RBPERF_TEST_CACHE:-/var/cache/rbperf-test}/redmine} examples/redmine/redmine.sh setup
	@RBPERF_TEST_STRICT=1 $(RUN_E2E) --wide tests/e2e/redmine
