# Everything installs into .venv, and the system's Python is left alone.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test docs lint integration lowest lock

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

# The reference pages, from the code.
docs: install
	$(BIN)/python docs/reference/generate.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs the programs that .ci/run installs.
integration: install
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[hpc,kubernetes,s3,reference]'
	$(BIN)/pytest -q tests/integration/test_*.py

# The lowest versions that pyproject.toml admits, on the tests that between them use every library.
LOWEST_TESTS := tests/test_formats.py tests/test_guest.py tests/cli/test_resuming.py tests/execution/test_runner.py \
	tests/data/test_reading.py tests/data/test_scientific.py tests/data/test_tables.py tests/networks/test_export.py \
	tests/labelling/test_server.py tests/maps/test_folder.py tests/execution/test_kmeans.py
lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install --quiet uv
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --only-binary :all: --editable .
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest hypothesis pytest
	NUMBA_CACHE_DIR=.venv-lowest/numba .venv-lowest/bin/pytest -q $(LOWEST_TESTS)

# PyTorch is left out, so that each machine can take the build that suits it.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		| grep -vE '^(torch|triton|nvidia|cuda)' > requirements.lock
