EXTENSION = mysql_cdc
MODULE_big = mysql_cdc
DATA = sql/mysql_cdc--1.0.sql
SOURCES = $(sort $(wildcard src/*.c src/*/*.c))
OBJS = $(SOURCES:.c=.o)

PG_CONFIG ?= pg_config

# Oracle's libmysqlclient or MariaDB Connector/C, whichever this program describes.
MYSQL_CONFIG ?= $(or $(shell command -v mysql_config mariadb_config | head -1),pkg-config mysqlclient)
MYSQL_CFLAGS ?= $(patsubst -I%,-isystem %,$(filter -I%,$(shell $(MYSQL_CONFIG) --cflags)))
MYSQL_LIBS ?= $(shell $(MYSQL_CONFIG) --libs)

PG_CPPFLAGS = -Isrc $(MYSQL_CFLAGS)
# -Bsymbolic keeps our own names from resolving to those of the server or another extension.
SHLIB_LINK = -Wl,-Bsymbolic $(MYSQL_LIBS) -lzstd -lz

# Nothing here gains from JIT inlining.
override with_llvm = no

# These set the machine up first, so they must work before Postgres is installed.
SELF_CONTAINED_GOALS = demo test bench fuzz lint
ifeq ($(filter $(SELF_CONTAINED_GOALS),$(MAKECMDGOALS)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard src/*/*.h)
endif

-include test/goals.mk
