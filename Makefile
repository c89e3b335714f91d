# Each target installs what it needs into $(VENV), at the versions in constraints.txt.
#   PYTHON=python3.15   the interpreter of a new environment
#   DATA_DIR=path       real data sets
#   WORKERS=1           test processes; by default one a core, up to four
#   ARGS="..."          further options for the target's command
OLDEST := $(shell cat .python-version)
NEWEST ?= 3.15
PYTHON ?= $(or $(shell command -v python$(OLDEST)),python3)
VENV ?= .venv
WORKERS ?= auto
PY = $(VENV)/bin/python
DATA = $(if $(DATA_DIR),--data-dir "$(DATA_DIR)")
TEST_DATA = $(if $(DATA_DIR),STRATASCAN_DATA="$$(cd "$(DATA_DIR)" && pwd)")
PYTEST = -m pytest -n $(WORKERS) --maxprocesses 4 --dist loadfile $(ARGS)

.PHONY: run test test-newest constraints lint benchmark quality train data reproduce reproduce-full extras

run: $(VENV)/installed-core
	$(PY) -m stratascan run quick $(ARGS)

test: $(VENV)/installed-dev
	$(TEST_DATA) $(PY) $(PYTEST)

# It ignores constraints.txt, to show what the next release of Python or of a library would break.
test-newest: $(VENV)/installed-dev
	$(PY) -m uv venv --clear --python $(NEWEST) build/$@
	$(PY) -m uv pip install --python build/$@ --all-extras -r pyproject.toml -e .
	$(TEST_DATA) STRATASCAN_SLOW=1 NUMBA_CACHE_DIR="$(CURDIR)/build/$@/numba" build/$@/bin/python $(PYTEST)

constraints: $(VENV)/installed-dev
	$(PY) -m uv pip compile pyproject.toml --all-extras --universal --python-version $(OLDEST) \
		--no-header --no-annotate --upgrade -o constraints.txt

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

data: $(VENV)/installed-core
	$(PY) -m pip install --quiet --constraint constraints.txt --requirement data_prep/requirements.txt
	$(PY) data_prep/suites.py "$(or $(DATA_DIR),data)" $(ARGS)

reproduce: $(VENV)/installed-evoc,flowsom,leiden,umap
	$(PY) -m stratascan reproduce $(DATA) $(ARGS)

reproduce-full: $(VENV)/installed-evoc,flowsom,leiden,umap
	$(PY) -m stratascan reproduce --full $(DATA) $(ARGS)

# Tests of an optional feature are skipped until its extra is installed.
extras: $(VENV)/installed-anndata,dask,flowsom,leiden,plotly,umap

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("StrataSCAN needs Python 3.14 or later: name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

# The name of a stamp lists the extras that it stands for.
$(VENV)/installed-%: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(PY) -m pip install --quiet --constraint constraints.txt --editable ".$(if $(filter-out core,$*),[$*])"
	@touch $@

.NOTPARALLEL:
