PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs check-install check-gpu benchmark benchmark-known benchmark-errors benchmark-agm clean

demo: $(VENV)/.ready
	$(BIN)/tegraph demo

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

check-install:
	bash .ci/check-install

check-gpu: $(VENV)/.dev
	$(BIN)/python benchmarks/agm_devices.py

benchmark: $(VENV)/.dev
	$(BIN)/pip install --quiet --requirement benchmarks/requirements.txt
	$(BIN)/python benchmarks/networks.py
	$(BIN)/python benchmarks/nonlinear.py
	$(BIN)/python benchmarks/bridges.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/rivals.py
	$(BIN)/python benchmarks/features.py

benchmark-known: $(VENV)/.dev
	$(BIN)/pip install --quiet --requirement benchmarks/requirements.txt
	$(BIN)/pip install --quiet --no-deps --requirement benchmarks/requirements-lingam.txt
	$(BIN)/python benchmarks/known.py $(DATA)

benchmark-errors: $(VENV)/.dev
	$(BIN)/python benchmarks/calibration.py
	$(BIN)/python benchmarks/power.py
	$(BIN)/python benchmarks/same_step.py

benchmark-agm: $(VENV)/.dev
	$(BIN)/python benchmarks/agm_accuracy.py
	$(BIN)/python benchmarks/agm_levels.py
	$(BIN)/python benchmarks/agm_speed.py

clean:
	rm -rf $(VENV) build dist site .mypy_cache .pytest_cache .ruff_cache

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.ready constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
