# Shortcuts around CMake. Each installs the packages that it lacks, and says which.
BUILD ?= build
SANITIZE ?=
WERROR ?= OFF
# The system's own Python is the one that sees the system's pytest.
PYTHON ?= /usr/bin/python3
JUDDER := $(BUILD)/bin/judder
VIEWER_TOOLS := viewer/node_modules/.package-lock.json
export JUDDER_BUILD := $(BUILD)

# $(call compile,PACKAGE LISTS,WITH TESTS)
define compile
@scripts/install-packages build $(1)
@cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) --log-level=WARNING \
    -DJUDDER_TESTS=$(2) -DJUDDER_WERROR=$(WERROR) -DJUDDER_SANITIZE=$(SANITIZE)
@cmake --build $(BUILD) --parallel $$(($$(nproc) + 1))
endef

.PHONY: all package abi-baseline docs demo test-build test-tools test test-runtimes test-races outside-tests bench lint clean

all:
	$(call compile,,OFF)

package: all
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/packages

abi-baseline: test-build
	$(PYTHON) tests/api/abi/abi.py renew $(BUILD)

docs: all
	cp $(BUILD)/src/app/docgen/commands.md docs/reference/commands.md

demo: all
	$(JUDDER) record -o $(BUILD)/demo.judder -- $(BUILD)/examples/game
	@echo
	$(JUDDER) frames $(BUILD)/demo.judder
	@echo
	$(JUDDER) why $(BUILD)/demo.judder

test-build:
	$(call compile,test,ON)

$(VIEWER_TOOLS): viewer/package-lock.json | test-build
	npm --prefix viewer ci

test-tools: test-build $(if $(SANITIZE),,$(VIEWER_TOOLS))

test: test-tools
	ctest --test-dir $(BUILD) --parallel $$(nproc) --output-on-failure
	$(PYTHON) -m pytest -q tests -m "not calm and not optional_runtime" --numprocesses $(if $(SANITIZE),3,4) --dist loadfile
	$(PYTHON) -m pytest -q tests -m "calm and not optional_runtime" --numprocesses 2 --dist loadfile
	$(if $(SANITIZE),,npm --prefix viewer test)

test-runtimes: test-build
	@scripts/install-packages wine
	@scripts/install-runtimes >/dev/null
	$(PYTHON) -m pytest -q tests -m optional_runtime --numprocesses 2 --dist loadgroup

test-races: override BUILD := $(BUILD)-thread
test-races: override SANITIZE := thread
test-races:
	$(call compile,test,ON)
	ctest --test-dir $(BUILD) --parallel $$(nproc) --output-on-failure
	JUDDER_BUILD=$(BUILD) $(PYTHON) -m pytest -q tests -m "concurrent and not optional_runtime" --numprocesses 2

outside-tests: all
	@scripts/install-packages outside
	$(PYTHON) scripts/outside-tests.py $(ONLY)

bench: test-build
	@scripts/install-packages bench $(if $(filter real,$(or $(ONLY),real)),real wine)
	$(PYTHON) bench/run.py $(addprefix --only ,$(ONLY))

lint: test-tools
	@scripts/install-packages lint
	scripts/lint $(BUILD)

clean:
	rm -rf $(BUILD)
