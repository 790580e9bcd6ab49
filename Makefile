# Each target sets up all that it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
TOOLS := build/tools
RATTLER := build/rattler
CONDA_FORGE := $(RATTLER)/bin/python packaging/conda_forge.py
# The release that goes into the zip. The same one compiles its byte code here.
ZIPPED_PYTHON := python=3.12
ZIP := dist/bladderwall-windows.zip

.PHONY: demo test lint windows test-windows

demo: .venv/installed
	$(BIN)/bladderwall demo

test: .venv/developing
	$(BIN)/pytest -n auto --ignore tests/windows

lint: .venv/developing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

windows: $(TOOLS)/installed
	$(CONDA_FORGE) build/windows-python $(ZIPPED_PYTHON) --for-windows
	$(TOOLS)/bin/python packaging/windows.py build/windows-python build/windows $(ZIP)

test-windows: windows .venv/developing
	$(TOOLS)/bin/actionlint .github/workflows/*.yml
	BLADDERWALL_ZIP=$(ZIP) $(BIN)/pytest tests/windows

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# torch is held at the release that made the shipped weights.
.venv/developing: .venv/installed
	$(BIN)/pip install --quiet torch==2.13.0 --editable ".[dev,train,cluster,dicom,live]"
	touch $@

# py-rattler is held at one release, since its calls still change.
$(TOOLS)/installed: Makefile
	$(PYTHON) -m venv $(RATTLER)
	$(RATTLER)/bin/pip install --quiet py-rattler==0.30.2
	$(CONDA_FORGE) $(TOOLS) $(ZIPPED_PYTHON) uv actionlint
	touch $@
