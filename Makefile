PYTHON ?= python3
BIN := .venv/bin
UV := $(or $(shell command -v uv),.tools/bin/uv)

.PHONY: lab test lint check-install record lock setup

lab: setup
	$(BIN)/xlalab lab notebooks

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install: setup
	scripts/check_install.sh $(UV)

record: setup
	$(BIN)/python scripts/record.py

lock: | $(UV)
	$(UV) pip compile --universal --python-version 3.11 --no-header --quiet \
		--extra jax --group dev --group peers pyproject.toml -o requirements.lock

setup: .venv/installed

.venv/installed: pyproject.toml requirements.lock | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv -r requirements.lock -e .
	touch $@

.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools uv
