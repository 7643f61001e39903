PYTHON ?= python3
BIN := .venv/bin
PARALLEL := --numprocesses=auto --maxprocesses=4 --dist=worksteal
HAS_NODE := $(shell command -v npm)

.PHONY: demo test test-all test-oldest lint bundle notebooks bench

# Opens JupyterLab only when a terminal is attached.
demo: .venv/has-demo
	@$(BIN)/python scripts/demo.py
	@if [ -t 0 ] && [ -t 1 ]; then \
	  PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab --ip=127.0.0.1 \
	    $$([ "$$(id -u)" = 0 ] && echo --allow-root) notebooks/quickstart.ipynb; \
	else \
	  echo; echo "For the live widget, run: $(BIN)/jupyter lab notebooks/quickstart.ipynb"; \
	fi

test: .venv/has-test
	$(BIN)/python -m pytest $(PARALLEL) -m "not slow" --ignore=tests/browser $(ARGS)

# The rest: browsers, notebooks, the manual's examples, clusters and long experiments.
test-all: .venv/has-test $(if $(HAS_NODE),js/node_modules/.package-lock.json)
	$(BIN)/python -m pytest $(PARALLEL) -m slow $(ARGS)

# The engine's tests and the widget's basic ones, on the oldest versions that pyproject.toml allows.
test-oldest: .venv-oldest/ready
	.venv-oldest/bin/python -m pytest $(PARALLEL) tests/_utils tests/rules tests/search \
	  tests/model tests/explain tests/tabular tests/results tests/widget/test_anchor_widget.py \
	  --ignore=tests/tabular/test_libraries.py --ignore=tests/explain/test_dask.py

lint: .venv/has-lint js/node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd js && npm run --silent check

bundle: js/node_modules/.package-lock.json
	$(BIN)/python scripts/generate_types.py
	cd js && npm run --silent build

notebooks: .venv/has-test
	$(BIN)/python scripts/refresh_notebooks.py

# make bench DATA=folder ARGS="--quick"
bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(ARGS)

.venv/pyvenv.cfg .venv-oldest/pyvenv.cfg .venv-bench/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	  "Python 3.11 or later is needed. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(@D)

.PRECIOUS: .venv/has-%
.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing into .venv, which takes a minute or two the first time."
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@

.venv-oldest/ready: pyproject.toml tests/oldest.txt | .venv-oldest/pyvenv.cfg
	$(@D)/bin/python -m pip install --quiet --editable . --requirement tests/oldest.txt
	@touch $@

.venv-bench/ready: pyproject.toml $(wildcard benchmarks/*.txt) | .venv-bench/pyvenv.cfg
	$(@D)/bin/python -m pip install --quiet --editable . --requirement benchmarks/requirements.txt
	$(@D)/bin/python -m pip install --quiet --no-deps --requirement benchmarks/requirements-no-deps.txt
	@touch $@

js/node_modules/.package-lock.json: js/package-lock.json
	cd js && npm ci --silent
