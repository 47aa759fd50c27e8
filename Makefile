EXTENSION = mysql_cdc
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" mysql_cdc.control)

PG_CONFIG ?= pg_config
MYSQL_CONFIG ?= mysql_config
export PG_CONFIG MYSQL_CONFIG

COMPRESSION_LIBS = -lzstd -ldeflate

# These install what they need, so they must work before PostgreSQL is there.
TASKS = demo test bench lint dist deb unit unit-% fuzz fuzz-%

ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)

PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
ifeq ($(PGXS),)
$(error "$(PG_CONFIG)" leads to no PGXS: install postgresql-server-dev-NN (Debian, Ubuntu) \
	or postgresqlNN-devel (Red Hat), or set PG_CONFIG)
endif

# Each PostgreSQL has its own objects, so that switching costs only a link.
BUILD := build/postgresql-$(word 2,$(shell $(PG_CONFIG) --version))
SOURCES = $(sort $(wildcard src/*.c src/*/*.c))

MODULE_big = mysql_cdc
OBJS = $(SOURCES:%.c=$(BUILD)/%.o)
DATA = $(wildcard sql/mysql_cdc--*.sql)
DATA_built = build/mysql_cdc--$(EXTVERSION).sql
REGRESS = $(sort $(basename $(notdir $(filter-out $(DATA),$(wildcard sql/*.sql)))))
EXTRA_CLEAN = build

MYSQL_INCLUDES := $(shell $(MYSQL_CONFIG) --include 2>/dev/null)
MYSQL_LIBRARY := $(shell sh scripts/client-library $(MYSQL_CONFIG))

PG_CPPFLAGS = -Isrc -DMYSQL_CDC_VERSION='"$(EXTVERSION)"' \
	$(patsubst -I%,-isystem %,$(MYSQL_INCLUDES)) \
	-isystem $(includedir_server) -idirafter build/include
PG_CFLAGS = -fno-semantic-interposition -Wextra -Wno-unused-parameter
SHLIB_LINK = $(MYSQL_LIBRARY) -ljansson $(COMPRESSION_LIBS) -lm \
	-Wl,--version-script=src/exports.map

# Bitcode helps only functions that the JIT could inline, and these are not.
override with_llvm = no

include $(PGXS)
-include $(OBJS:.o=.d)

# conda-forge's PostgreSQL names a newer compiler, which it does not bring.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = gcc
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif

$(OBJS): $(BUILD)/%.o: %.c $(BUILD)/compiler.stamp
	@mkdir -p $(@D)
	$(COMPILE.c) -MMD -MP -o $@ $<

$(filter $(BUILD)/src/client/%,$(OBJS)): $(BUILD)/client.stamp
$(shlib): build/link.stamp

$(DATA_built): $(sort $(wildcard sql/install/*.sql)) build/link.stamp
	cat $(filter %.sql,$^) > $@

# A stamp is rewritten only when its text differs, which rebuilds what needs it.
$(BUILD)/compiler.stamp: STAMP = $(EXTVERSION) $(PGXS) $(CC) $(CFLAGS)
$(BUILD)/client.stamp: STAMP = $(MYSQL_LIBRARY)
build/link.stamp: STAMP = $(OBJS) $(MYSQL_LIBRARY) $(wildcard sql/install/*.sql)

%.stamp: FORCE
	@mkdir -p $(@D)
	@echo '$(STAMP)' | cmp -s - $@ || { \
		sh scripts/check-headers $(CC) $(CPPFLAGS) && echo '$(STAMP)' > $@; }

# A tenth of the analyzer's usual paths for each function, in a quarter of its time.
ANALYZER = -Xclang -analyzer-config -Xclang max-nodes=22000

.PHONY: FORCE tidy
tidy: $(OBJS:.o=.tidy)

# The object stands for the source and every header that it includes.
$(BUILD)/%.tidy: $(BUILD)/%.o .clang-tidy
	@clang-tidy --quiet $*.c -- -fwrapv $(ANALYZER) $(CPPFLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

endif

include scripts/tasks.mk
include test/sanitized.mk
