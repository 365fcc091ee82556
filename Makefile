EXTENSION = mysql_cdc
MODULE_big = mysql_cdc
EXTVERSION = 1.1
SQL_INSTALL = mysql_cdc--$(EXTVERSION).sql
SQL_UPDATE = mysql_cdc--1.0--$(EXTVERSION).sql
DATA_built = $(SQL_INSTALL) $(SQL_UPDATE)
SOURCES = $(sort $(wildcard src/*.c src/*/*.c))
OBJS = $(SOURCES:.c=.o)

PG_CONFIG ?= pg_config

# Oracle's libmysqlclient or MariaDB Connector/C, whichever this program describes.
MYSQL_CONFIG ?= $(or $(shell command -v mysql_config mariadb_config | head -1),pkg-config mysqlclient)
MYSQL_CFLAGS ?= $(patsubst -I%,-isystem %,$(filter -I%,$(shell $(MYSQL_CONFIG) --cflags)))
# The library goes by its full name: PGXS searches the system's directory first, and on Debian
# libmysqlclient.so there is a link to MariaDB's.
MYSQL_LDFLAGS = $(shell $(MYSQL_CONFIG) --libs)
MYSQL_LIBRARY = $(firstword $(wildcard $(foreach dir,$(patsubst -L%,%,$(filter -L%,$(MYSQL_LDFLAGS))),\
	$(patsubst -l%,$(dir)/lib%.so,$(filter -lmysqlclient -lmariadb,$(MYSQL_LDFLAGS))))))
MYSQL_RPATH = $(addprefix -Xlinker -rpath=,$(filter-out /usr/lib/% /usr/lib64/%,$(dir $(MYSQL_LIBRARY))))
MYSQL_LIBS ?= $(if $(MYSQL_LIBRARY),$(MYSQL_LIBRARY) $(MYSQL_RPATH),$(MYSQL_LDFLAGS))

PG_CPPFLAGS = -Isrc $(MYSQL_CFLAGS)
# exports.map hides nearly all symbols, so the compiler may assume that none gets replaced.
PG_CFLAGS = -fno-semantic-interposition
SHLIB_LINK = -Wl,--version-script=$(srcdir)/src/exports.map $(MYSQL_LIBS) -lgcrypt -lzstd -lz

# Nothing here gains from JIT inlining.
override with_llvm = no

# These set the machine up first, so they must work before Postgres is installed.
SELF_CONTAINED_GOALS = dist deb demo test test-matrix bench fuzz lint
ifeq ($(filter $(SELF_CONTAINED_GOALS),$(MAKECMDGOALS)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard src/*/*.h)
$(shlib): src/exports.map

# Both scripts begin by checking the schema and the library. The files numbered 10 to 19 create the
# catalog's tables. The later ones define functions and views with CREATE OR REPLACE, so that they
# serve both scripts.
INTERFACE = $(sort $(wildcard sql/install/[2-9]*.sql))

$(SQL_INSTALL): $(sort $(wildcard sql/install/[01]*.sql)) $(INTERFACE)
	cat $^ > $@

$(SQL_UPDATE): sql/update/00_begin.sql sql/install/01_schema.sql sql/install/02_library.sql \
		$(sort $(wildcard sql/update/[0-8]*.sql)) sql/install/03_stored_oids.sql \
		$(sort $(wildcard sql/install/1[7-9]*.sql)) \
		$(sort $(wildcard sql/update/9*.sql)) $(INTERFACE) sql/update/end.sql
	cat $^ > $@
endif

.PHONY: dist deb

dist:
	mkdir -p build
	git archive --prefix=$(EXTENSION)-$(EXTVERSION).0/ -o build/$(EXTENSION)-$(EXTVERSION).0.zip HEAD

deb:
	@test/setup build package
	PG_CONFIG=$(PG_CONFIG) packaging/deb $(EXTVERSION).0 build

-include test/goals.mk
