# The unit tests and fuzz targets, which link the plain C folders under ASan
# and UBSan and need no PostgreSQL. UNIT and FUZZ choose some by name.

SANITIZED = build/sanitized
SANITIZED_CC = clang
SANITIZED_CFLAGS = -std=gnu11 -g -O1 -MMD -MP -Isrc -Itest/unit \
	-Wall -Wextra -Wno-unused-parameter $(COPT) \
	-fsanitize=address,undefined -fno-sanitize-recover=all

PLAIN_SOURCES = $(wildcard src/base/*.c src/binlog/*.c src/schema/*.c src/translate/*.c)
PLAIN_OBJS = $(PLAIN_SOURCES:%.c=$(SANITIZED)/%.o)
PLAIN_LIBRARY = $(SANITIZED)/libplain.a

UNIT = $(patsubst test/unit/%_test.c,%,$(wildcard test/unit/*_test.c))
FUZZ = $(patsubst test/fuzz/%_fuzz.c,%,$(wildcard test/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 10

$(PLAIN_OBJS): $(SANITIZED)/%.o: %.c
	@mkdir -p $(@D)
	@$(SANITIZED_CC) $(SANITIZED_CFLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

$(PLAIN_LIBRARY): $(PLAIN_OBJS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(SANITIZED)/%_test: test/unit/%_test.c $(PLAIN_LIBRARY)
	@$(SANITIZED_CC) $(SANITIZED_CFLAGS) -o $@ $< $(PLAIN_LIBRARY) $(COMPRESSION_LIBS) -lm

$(SANITIZED)/%_fuzz: test/fuzz/%_fuzz.c $(PLAIN_LIBRARY)
	@$(SANITIZED_CC) $(SANITIZED_CFLAGS) -fsanitize=fuzzer -o $@ $< $(PLAIN_LIBRARY) \
		$(COMPRESSION_LIBS) -lm

$(SANITIZED)/%: test/tools/%.c $(PLAIN_LIBRARY)
	@$(SANITIZED_CC) $(SANITIZED_CFLAGS) -o $@ $< $(PLAIN_LIBRARY) $(COMPRESSION_LIBS) -lm

# Programs that pytest drives.
unit-tools: $(patsubst test/tools/%.c,$(SANITIZED)/%,$(wildcard test/tools/*.c))

.PHONY: unit unit-tools fuzz
.PRECIOUS: $(SANITIZED)/%_test $(SANITIZED)/%_fuzz

unit: $(UNIT:%=unit-%)
fuzz: $(FUZZ:%=fuzz-%)

unit-%: $(SANITIZED)/%_test
	$<

# A target may have seeds in test/fuzz/NAME_seeds/ and a test/fuzz/NAME.dict.
fuzz-%: $(SANITIZED)/%_fuzz
	@mkdir -p build/corpus/$*
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=build/$*- \
		$(addprefix -dict=,$(wildcard test/fuzz/$*.dict)) \
		build/corpus/$* $(wildcard test/fuzz/$*_seeds) 2>build/$*-fuzz.log \
		|| { tail -n 60 build/$*-fuzz.log; exit 1; }
	@echo "$*_fuzz: $$(tail -n 1 build/$*-fuzz.log)"

-include $(PLAIN_OBJS:.o=.d) $(wildcard $(SANITIZED)/*.d)
