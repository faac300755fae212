# ONNX Runtime has no build for a later Python yet.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
TESTS ?= -m "not slow"

.PHONY: demo test lint vsix

demo: $(VENV)/installed
	$(BIN)/archspec build specs/inception_resnet_v2.yaml

test: $(VENV)/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(TESTS)

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

vsix:
	cd editors/vscode && npm install --no-package-lock --no-audit --no-fund && npm run package

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	$(BIN)/python -m compileall -q archspec
	touch $@

$(VENV)/installed-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[test]"
	$(BIN)/python -m compileall -q archspec
	touch $@

$(VENV)/installed-lint: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[test,lint]"
	touch $@
