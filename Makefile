# Each target installs what it needs into $(VENV) first. ARGS goes to the command that it runs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLINK ?= .tools/flink
HOME_ASSISTANT ?= .tools/home-assistant
# One worker a core. ARGS=-n0 runs the tests in one process, as a debugger needs.
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal

.PHONY: help install demo test test-quick test-flink test-home-assistant lint bench check-install check-floors check-deploy

help:  ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1: /p' Makefile

install: $(VENV)/.with-demo $(VENV)/.with-test $(VENV)/.with-lint  ## Install what the checks need

demo: $(VENV)/.with-demo  ## Watch streamphi learn a simulated packaging line
	$(BIN)/streamphi demo $(ARGS)

test: $(VENV)/.with-demo $(VENV)/.with-test  ## Run all tests but Flink's and Home Assistant's, and list any that were skipped
	$(PYTEST) $(ARGS)

test-quick: $(VENV)/.with-demo $(VENV)/.with-test  ## Leave out tests/e2e and the tests marked slow
	$(PYTEST) -m "not slow" --durations=5 --durations-min=1 $(ARGS)

test-flink: $(FLINK)/.installed $(FLINK)/jars/.fetched  ## Run the job on a real Flink and Kafka. It needs Java 17 and Maven
	$(FLINK)/bin/python -m pytest tests/flink/on_cluster.py $(ARGS)

test-home-assistant: $(VENV)/.with-test $(HOME_ASSISTANT)/.installed  ## Try the home guide in a real Home Assistant
	HOME_ASSISTANT=$(HOME_ASSISTANT) $(BIN)/python -m pytest tests/home_assistant/test_guide.py $(ARGS)

lint: $(VENV)/.with-demo $(VENV)/.with-lint  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.with-demo $(VENV)/.with-test $(VENV)/.with-bench  ## Measure every figure in the docs
	$(BIN)/python -m benchmarks $(ARGS)

check-install: $(VENV)/.with-test  ## Install from a wheel and from a git URL, and use each
	bash .ci/check-install $(BIN)/python

check-floors: | $(BIN)/pip  ## Test with the oldest dependencies that pyproject.toml allows
	bash .ci/check-floors $(BIN)/python

check-deploy:  ## Validate deploy/ with docker-compose, kustomize and systemd-analyze
	bash .ci/check-deploy

$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	@echo "Installing streamphi[$*] into $(VENV)"
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

# Flink holds numpy and protobuf back, and takes about 1 GB.
$(FLINK)/.installed: pyproject.toml
	$(PYTHON) -m venv $(FLINK)
	$(FLINK)/bin/pip install --quiet --disable-pip-version-check --editable ".[flink]" \
		confluent-kafka==2.16.1 psutil pytest pytest-asyncio pyyaml
	@touch $@

$(FLINK)/jars/.fetched: tests/flink/pom.xml
	rm -rf $(@D)
	mvn --quiet --batch-mode --file $< -DoutputDirectory=$(abspath $(@D)) \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	@touch $@

# Home Assistant needs a newer Python than streamphi does, and pins its own packages: about 700 MB.
$(HOME_ASSISTANT)/.installed: tests/home_assistant/requirements.txt
	@command -v micromamba >/dev/null || { echo "This needs micromamba, to fetch Python 3.13." >&2; exit 1; }
	micromamba create -y -q -p $(abspath $(HOME_ASSISTANT)) -c conda-forge python=3.13 pip
	$(HOME_ASSISTANT)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"streamphi needs Python 3.11 or newer: name one, as in make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
