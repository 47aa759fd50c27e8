# The tasks around the build. Each installs what it lacks first.

PYTHON = /usr/bin/python3
ARCHIVE = mysql_cdc-$(EXTVERSION).0

# Each worker has servers of its own; they wait more than they compute.
TEST_WORKERS ?= 3

.PHONY: demo test test-applications bench lint dist deb

demo:
	@scripts/setup demo
	@$(PYTHON) scripts/demo

test:
	@scripts/setup test
	@$(MAKE) --no-print-directory -s -j$$(nproc) all unit
	$(PYTHON) -m pytest -q -ra -n $(TEST_WORKERS) $(PYTEST_OPTIONS)

test-applications:
	@scripts/setup test applications
	APPLICATIONS=1 $(PYTHON) -m pytest -q -ra test/manual/test_applications.py $(PYTEST_OPTIONS)

bench:
	@scripts/setup bench
	PYTHONPATH=test $(PYTHON) -m bench $(BENCH_OPTIONS)

lint:
	@scripts/setup lint
	@scripts/lint

dist:
	@mkdir -p build
	git archive --prefix=$(ARCHIVE)/ -o build/$(ARCHIVE).zip HEAD

deb:
	@scripts/setup package
	@scripts/build-deb
