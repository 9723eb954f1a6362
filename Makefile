PYTHON ?= python3
OLDEST_PYTHON := 3.11
# The newest that numba supports.
NEWEST_PYTHON := 3.15
JOBS ?= auto
BIN := .venv/bin
UV := $(or $(shell command -v uv),.tools/bin/uv)

.PHONY: lab test lint check-install check-versions record lock setup

lab: setup
	$(BIN)/xlalab lab notebooks

test: setup
	$(BIN)/pytest --numprocesses $(JOBS) --maxprocesses 4 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install: setup
	scripts/check_install.sh $(UV)

check-versions: | $(UV)
	scripts/check_versions.sh $(UV) $(OLDEST_PYTHON) lowest-direct
	scripts/check_versions.sh $(UV) $(NEWEST_PYTHON) highest

record: setup
	$(BIN)/python scripts/record.py

lock: | $(UV)
	$(UV) pip compile --universal --python-version 3.11 --no-header --quiet \
		--extra jax --group dev --group front-ends --group peers pyproject.toml -o requirements.lock

setup: .venv/installed

.venv/installed: pyproject.toml requirements.lock | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv -r requirements.lock -e .
	touch $@

.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools uv
