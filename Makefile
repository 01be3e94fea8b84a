# Everything installs into .venv, and the system's Python is left alone.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint integration lock

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "matrec needs Python 3.11 or later: make PYTHON=...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/matrec demo

test: install
	$(BIN)/pytest -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs the programs that .ci/run installs.
integration: install
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[hpc,kubernetes,s3,reference]'
	$(BIN)/pytest -q tests/integration/test_*.py

# PyTorch is left out, so that each machine can take the build that suits it.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		| grep -vE '^(torch|triton|nvidia|cuda)' > requirements.lock
