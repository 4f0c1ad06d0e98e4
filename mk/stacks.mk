# The real gems that the end-to-end tests profile. Included by the Makefile; see docs/testing.md.

.PHONY: stacks

stacks: ## install Rails 8, its servers, job runners, clients and tracers for the tests (needs root and micromamba)
	@scripts/install-stacks
