# Tests of the code that needs no server.
#
#	make -C test/unit check [TESTS="cursor binlog"] [BUILD=directory] [PG_CONFIG=program]
#
# test/fuzz/run builds its programs here too, with other CC and CFLAGS.

ROOT = ../..
BUILD ?= $(ROOT)/build/unit
PG_CONFIG ?= pg_config
TESTS ?= $(patsubst %_test.c,%,$(wildcard *_test.c))
CFLAGS ?= -g -O1

PG_INCLUDES := $(shell $(PG_CONFIG) --includedir-server)
PG_LIBRARIES := $(firstword $(dir $(wildcard \
	$(addsuffix /libpgcommon.a,$(shell $(PG_CONFIG) --pkglibdir --libdir)))))

ALL_CFLAGS = -D_GNU_SOURCE -I$(ROOT)/src -I. -isystem $(PG_INCLUDES) -idirafter ../compat \
	-MMD -MP $(CPPFLAGS) \
	-Wall -Werror -Wmissing-prototypes -Wdeclaration-after-statement \
	-fwrapv -fno-strict-aliasing $(CFLAGS)
LIBRARIES = $(PG_LIBRARIES)libpgcommon.a $(PG_LIBRARIES)libpgport.a -lgcrypt -lzstd -lz -lm

# Every program gets base/, and the further code that its name calls for here.
SOURCES_binlog = src/binlog/*.c
SOURCES_dsn = src/mysql/dsn*.c
SOURCES_ddl = src/schema/*.c
SOURCES_schema = src/schema/*.c
SOURCES_syntax = src/schema/*.c

objects = $(patsubst $(ROOT)/%.c,$(BUILD)/%.o,$(wildcard $(addprefix $(ROOT)/, \
	test/unit/shim_*.c src/base/*.c $(SOURCES_$(firstword $(subst _, ,$1))))))

.PHONY: check
.SECONDARY:
.SECONDEXPANSION:

check: $(TESTS:%=$(BUILD)/%_test)
	prove --exec 'timeout --foreground $(or $(DEADLINE),1200)' $(PROVE_FLAGS) $^

$(BUILD)/%_test: $(BUILD)/test/unit/%_test.o $(BUILD)/test/unit/unit.o $$(call objects,$$*)
	$(CC) $(CFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/%_fuzz: $(BUILD)/test/fuzz/%_fuzz.o $$(call objects,$$*)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

$(BUILD)/%.o: $(ROOT)/%.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -c -o $@ $<

-include $(wildcard $(BUILD)/*/*/*.d)
