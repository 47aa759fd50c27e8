EXTENSION = mysql_cdc
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" mysql_cdc.control)

PG_CONFIG ?= pg_config
MYSQL_CONFIG ?= mysql_config

MODULE_big = mysql_cdc
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
DATA_built = sql/mysql_cdc--$(EXTVERSION).sql
EXTRA_CLEAN = $(OBJS:.o=.d)

PG_CPPFLAGS = -Isrc -DMYSQL_CDC_VERSION='"$(EXTVERSION)"' \
	-D'PGDLLEXPORT=__attribute__((visibility("default")))' \
	$(patsubst -I%,-isystem %,$(shell $(MYSQL_CONFIG) --include))
PG_CFLAGS = -MMD -MP -fvisibility=hidden -Wextra -Wno-unused-parameter
COMPRESSION_LIBS = -lzstd -ldeflate -lz
SHLIB_LINK = $(shell $(MYSQL_CONFIG) --libs) -ljansson $(COMPRESSION_LIBS)

# Bitcode helps only functions that the JIT could inline, and these are not.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
-include $(OBJS:.o=.d)

$(DATA_built): $(sort $(wildcard sql/install/*.sql))
	cat $^ > $@

include test/sanitized.mk
