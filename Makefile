# Shortcuts around CMake. Each installs the packages that it lacks, and says which.
BUILD ?= build
SANITIZE ?=
WERROR ?= OFF
# The system's own Python is the one that sees the system's pytest.
PYTHON ?= /usr/bin/python3
JUDDER := $(BUILD)/bin/judder
# Their programs race threads against each other, which other tests would crowd off the processors, and so would
# a sanitized recorder. They wait for whatever holds cores.lock in the build folder.
SOLITARY_TESTS := tests/e2e/test_causes.py
VIEWER_TOOLS := viewer/node_modules/.package-lock.json
export JUDDER_BUILD := $(BUILD)

# $(call compile,PACKAGE LISTS,WITH TESTS)
define compile
@scripts/install-packages build $(1)
@cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) --log-level=WARNING \
    -DJUDDER_TESTS=$(2) -DJUDDER_WERROR=$(WERROR) -DJUDDER_SANITIZE=$(SANITIZE)
@cmake --build $(BUILD) --parallel $$(($$(nproc) + 1))
endef

# $(call pytest,TESTS,OPTIONS). A stall of the machine is a real spike, and can outweigh a planted one. So a test that
# fails runs once more, alone, and must pass then.
pytest = $(PYTHON) -m pytest -q --cache-clear $(1) $(2) || $(PYTHON) -m pytest -q --last-failed $(1)

.PHONY: all package abi-baseline demo test-build test-tools test bench lint clean

all:
	$(call compile,,OFF)

package: all
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/packages

abi-baseline: test-build
	$(PYTHON) tests/abi/abi.py renew $(BUILD)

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
	$(call pytest,tests/e2e $(addprefix --ignore=,$(SOLITARY_TESTS)),--numprocesses 4 --dist loadfile)
	$(if $(SANITIZE),,npm --prefix viewer test)
	@flock $(BUILD)/cores.lock true
	$(if $(SANITIZE),,$(call pytest,$(SOLITARY_TESTS)))

bench: test-build
	@scripts/install-packages bench
	$(PYTHON) bench/run.py $(addprefix --only ,$(ONLY))

lint: test-tools
	@scripts/install-packages lint
	scripts/lint $(BUILD)

clean:
	rm -rf $(BUILD)
