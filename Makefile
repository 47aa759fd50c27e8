EXTENSION = mysql_cdc
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" mysql_cdc.control)

PG_CONFIG ?= pg_config
MYSQL_CONFIG ?= mysql_config
export PG_CONFIG MYSQL_CONFIG

COMPRESSION_LIBS = -lzstd -ldeflate -lz

# These install what they need, so they must work before PostgreSQL is there.
TASKS = demo test bench lint dist deb unit unit-% fuzz fuzz-%

ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)

PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
ifeq ($(PGXS),)
$(error "$(PG_CONFIG)" leads to no PGXS: install postgresql-server-dev-NN (Debian, Ubuntu) \
	or postgresqlNN-devel (Red Hat), or set PG_CONFIG)
endif

MODULE_big = mysql_cdc
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
DATA = $(wildcard sql/mysql_cdc--*--*.sql)
DATA_built = build/mysql_cdc--$(EXTVERSION).sql
REGRESS = $(sort $(basename $(notdir $(wildcard expected/*.out))))
EXTRA_CLEAN = $(OBJS:.o=.d) build

MYSQL_INCLUDES := $(shell $(MYSQL_CONFIG) --include 2>/dev/null)
MYSQL_LIBRARY := $(shell scripts/client-library $(MYSQL_CONFIG))

PG_CPPFLAGS = -Isrc -DMYSQL_CDC_VERSION='"$(EXTVERSION)"' \
	-D'PGDLLEXPORT=__attribute__((visibility("default")))' \
	$(patsubst -I%,-isystem %,$(MYSQL_INCLUDES)) \
	-isystem $(includedir_server) -idirafter build/include
PG_CFLAGS = -MMD -MP -fvisibility=hidden -Wextra -Wno-unused-parameter
SHLIB_LINK = $(MYSQL_LIBRARY) -ljansson $(COMPRESSION_LIBS) -lm

# Bitcode helps only functions that the JIT could inline, and these are not.
override with_llvm = no

include $(PGXS)
-include $(OBJS:.o=.d)

# conda-forge's PostgreSQL names a newer compiler, which it does not bring.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = gcc
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif

$(DATA_built): $(sort $(wildcard sql/install/*.sql)) | build/configuration
	cat $^ > $@

$(OBJS): build/configuration

# Rewritten only when it differs, so that another PostgreSQL, client library
# or set of flags rebuilds everything.
CONFIGURATION = $(EXTVERSION) $(PGXS) $(MYSQL_LIBRARY) $(CC) $(CFLAGS)
build/configuration: FORCE
	@echo '$(CONFIGURATION)' | cmp -s - $@ || { \
		scripts/check-headers $(CC) $(CPPFLAGS) && \
		echo '$(CONFIGURATION)' > $@; }

.PHONY: FORCE tidy
tidy: $(OBJS:.o=.tidy)

%.tidy: %.c build/configuration
	@clang-tidy --quiet $< -- -fwrapv $(CPPFLAGS) \
		2>build/$(subst /,-,$@) || { cat build/$(subst /,-,$@); exit 1; }

endif

include scripts/tasks.mk
include test/sanitized.mk
