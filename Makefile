PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Most tests wait on other processes, so there are more workers than cores.
WORKERS ?= 4

.PHONY: demo test test-long lint clean

# triage exits 1 when it finds trouble, which here is the point.
demo: $(VENV)/installed
	$(BIN)/stallscope triage demo; test $$? -eq 1

test: $(VENV)/installed-dev
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "not long"

test-long: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "long and not alone" --timeout 1200
	$(BIN)/pytest -m alone

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict supervisor kernels
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q supervisor kernels
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	$(BIN)/python -m compileall -q supervisor kernels
	touch $(VENV)/installed $@

clean:
	rm -rf $(VENV) build dist *.egg-info
