PYTHON ?= python3
BIN := .venv/bin
NOTEBOOKS := $(wildcard notebooks/*.ipynb)
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

# The tests start dozens of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test test-slow lint docs notebooks frontend frontend-check

demo: .venv/.installed
	@$(BIN)/onnxlab demo
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/onnxlab open; else echo "For the tour in JupyterLab: $(BIN)/onnxlab open"; fi

check: .venv/.installed-dev
	$(PYTEST) tests --quiet -m "not (slow or integration or hypothesis or browser or download or gpu)"

test: .venv/.installed-dev
	$(PYTEST) -m "not slow"

test-slow: .venv/.installed-dev
	$(PYTEST) -m slow

docs: .venv/.installed-dev
	$(BIN)/mkdocs build --strict

notebooks: .venv/.installed-dev
	$(BIN)/python -m tests.support.notebooks $(NOTEBOOKS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Only these two need Node.
frontend: frontend/node_modules
	cd frontend && npm run build

frontend-check: frontend/node_modules
	cd frontend && npm run check

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "onnxlab needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# An install copies the notebooks, so a changed one needs a new one.
.venv/.installed: pyproject.toml $(NOTEBOOKS) | $(BIN)/pip
	@echo "Installing onnxlab into .venv. This takes a minute or two."
	$(BIN)/pip install --quiet --editable ".[hub]"
	@touch $@

.venv/.installed-dev: pyproject.toml $(NOTEBOOKS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@ .venv/.installed

frontend/node_modules: frontend/package-lock.json
	cd frontend && npm ci
	@touch $@
