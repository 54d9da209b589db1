PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Most tests wait on other processes, so there are more workers than cores.
WORKERS ?= 4
RECORDER = $(wildcard recorder/*.[ch] recorder/capture/*.[ch])

.PHONY: demo test test-long lint clean

# triage exits 1 when it finds trouble, which here is the point.
demo: $(VENV)/installed
	$(BIN)/stallscope triage demo; test $$? -eq 1

test: $(VENV)/built
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "not long"

test-long: $(VENV)/built
	$(BIN)/pytest -n 2 --dist worksteal -m "long and not alone" --timeout 1200
	$(BIN)/pytest -m alone

lint: $(VENV)/built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict supervisor kernels
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run -Werror $(RECORDER)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml $(RECORDER) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q supervisor kernels
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	$(BIN)/python -m compileall -q supervisor kernels
	touch $(VENV)/installed $@

# Unlike an install, this takes warnings for errors, and fails if the recorder does not build.
$(VENV)/built: $(VENV)/installed-dev $(RECORDER) recorder/build.py
	$(BIN)/python recorder/build.py
	touch $@

clean:
	rm -rf $(VENV) supervisor/probes/rings/lib build dist *.egg-info
