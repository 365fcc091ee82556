# The goals that set the machine up first, and so work without PGXS. test/README.md has their
# variables, which make hands on through the environment.

.PHONY: demo test test-debian test-matrix bench fuzz lint lint-setup

demo:
	@test/setup build servers
	@test/demo

test:
	@test/setup build servers load
	@test/run $(TESTS)

PART ?= replication $(if $(WORK),,survey copy verify watching objects history cutover destination growth)
bench:
	@test/setup build servers $(if $(PERF),perf)
	@status=0; for part in $(PART); do test/bench/$$part || status=1; echo; done; exit $$status

fuzz:
	@test/setup build fuzz
	@test/fuzz/run $(FUZZ_SECONDS)

# A goal of its own, since the client library's flags can be read only once it is installed.
lint-setup:
	@test/setup build lint

lint: lint-setup
	@MYSQL_CFLAGS='$(MYSQL_CFLAGS)' test/lint

# Debian 12 and 13, as a new user has them.
RELEASES ?= bookworm trixie
test-debian:
	@test/setup roots
	@for release in $(RELEASES); do \
		test/new_root $$release test/installation && test/new_root $$release make demo test || exit; \
	done

# Each version of Postgres, each source and each client library, at least once.
test-matrix:
	$(MAKE) test SOURCE=mariadb
	$(MAKE) test SOURCE=mysql57 PG_CONFIG=pg16
	$(MAKE) test SOURCE=mysql80 PG_CONFIG=pg17 MYSQL_CONFIG=client84
	$(MAKE) test SOURCE=mysql84 PG_CONFIG=pg18 MYSQL_CONFIG=client84
	$(MAKE) test SOURCE=mysql96 PG_CONFIG=pg18
	$(MAKE) test SOURCE=mysql84 PG_CONFIG=cassert
	$(MAKE) test-debian
