# Each target installs what it needs into $(VENV), at the versions in constraints.txt.
#   PYTHON=python3.13   the interpreter of a new environment
#   DATA_DIR=path       real data sets
#   ARGS="..."          further options for the target's command
PYTHON ?= python3
VENV ?= .venv
PY = $(VENV)/bin/python
DATA = $(if $(DATA_DIR),--data-dir "$(DATA_DIR)")

.PHONY: run test lint benchmark quality train reproduce reproduce-full extras

run: $(VENV)/installed-core
	$(PY) -m stratascan run quick $(ARGS)

test: $(VENV)/installed-dev
	$(if $(DATA_DIR),STRATASCAN_DATA="$$(cd "$(DATA_DIR)" && pwd)") $(PY) -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/installed-dev
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy stratascan

benchmark: $(VENV)/installed-core
	$(PY) -m benchmarks $(DATA) $(ARGS)

quality: $(VENV)/installed-core
	$(PY) -m benchmarks quality $(DATA) $(ARGS)

train: $(VENV)/installed-dev
	$(PY) -m stratascan.valleys.training $(ARGS)

reproduce: $(VENV)/installed-flowsom,leiden
	$(PY) -m stratascan reproduce $(DATA) $(ARGS)

reproduce-full: $(VENV)/installed-flowsom,leiden
	$(PY) -m stratascan reproduce --full $(DATA) $(ARGS)

# Tests of an optional feature are skipped until its extra is installed.
extras: $(VENV)/installed-anndata,dask,flowsom,leiden,plotly

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("StrataSCAN needs Python 3.11 or later: name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

# The name of a stamp lists the extras that it stands for.
$(VENV)/installed-%: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(PY) -m pip install --quiet --constraint constraints.txt --editable ".$(if $(filter-out core,$*),[$*])"
	@touch $@

.NOTPARALLEL:
