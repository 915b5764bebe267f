PYTHON ?= python3
BIN := .venv/bin

# Hundreds of tests start gradetui, which would be compiled each time if Python kept no bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long test-matrix lint check-install bench docs

demo: .venv/.installed
	$(BIN)/gradetui demo
	@echo 'To use gradetui in this shell: source .venv/bin/activate'

test: .venv/.installed-dev
	$(BIN)/pytest -q -n auto

# A thousand kills, and far more fuzzing.
test-long: .venv/.installed-dev
	GRADETUI_KILLS=1000 FUZZ_EXAMPLES=2000 $(BIN)/pytest -q -rP -n auto --timeout 0 \
		tests/durability tests/labelling tests/files tests/ledger tests/status/test_following.py

# Needs python3.11 to python3.14 on PATH. To narrow it: make test-matrix ARGS='--only 3.14 tests/gate'
test-matrix:
	$(PYTHON) scripts/matrix.py $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes oxlint@1.89.0 src

check-install: .venv/.installed
	$(BIN)/python scripts/check_install.py

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks.environments
	$(BIN)/python -m benchmarks

docs: .venv/.installed-dev
	$(BIN)/python scripts/command_reference.py
	$(BIN)/python scripts/screenshot.py
	$(BIN)/python scripts/page_screenshot.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable '.[dev]'
	touch $@ .venv/.installed
