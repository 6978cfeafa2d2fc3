PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SPARK_VENV ?= .venv-spark
FLOORS_VENV ?= .venv-floors
AIRFLOW_VENV ?= .venv-airflow
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo docs test lint format test-install test-floors test-browser spark test-spark postgres test-sql test-airflow bench bench-quick bench-spark

# Each environment is rebuilt when the dependencies change.
$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[report]'
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: $(VENV)/.installed
	$(BIN)/polars-fair demo --report demo.html

$(VENV)/.docs: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[docs]'
	touch $@

docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

test: lint
	$(BIN)/pytest --quiet --numprocesses auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

format: $(VENV)/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# A built wheel and a git install each run an audit from outside the checkout.
test-install: $(VENV)/.installed
	PYTHON=$(BIN)/python bash tests/install.sh

# What users install is held to its lowest declared version. The tests' own tools are not.
$(FLOORS_VENV)/.installed: pyproject.toml tests/floors.py
	$(PYTHON) -m venv $(FLOORS_VENV)
	$(PYTHON) tests/floors.py > $(FLOORS_VENV)/floors.txt
	$(FLOORS_VENV)/bin/pip install --quiet --constraint $(FLOORS_VENV)/floors.txt --editable '.[dev]'
	touch $@

test-floors: $(FLOORS_VENV)/.installed
	$(FLOORS_VENV)/bin/pytest --quiet --numprocesses auto

$(VENV)/.browser: $(VENV)/.dev
	$(BIN)/pip install --quiet playwright axe-playwright-python pypdf
	touch $@

test-browser: $(VENV)/.browser
	command -v chromium || command -v chromium-browser || \
		{ $(SUDO) apt-get update -qq && $(SUDO) apt-get install -qq -y chromium; }
	$(BIN)/pytest --quiet tests/browser

# Spark has an environment of its own, so that `make test` shows that nothing else needs it.
$(SPARK_VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(SPARK_VENV)
	$(SPARK_VENV)/bin/pip install --quiet --editable '.[spark]' 'pyspark[connect]' pytest hypothesis
	touch $@

spark: $(SPARK_VENV)/.installed
	command -v java || \
		{ $(SUDO) apt-get update -qq && $(SUDO) apt-get install -qq -y default-jre-headless; }

test-spark: spark
	$(SPARK_VENV)/bin/pytest --quiet tests/spark

postgres:
	command -v initdb || ls /usr/lib/postgresql/*/bin/initdb || \
		{ $(SUDO) apt-get update -qq && $(SUDO) apt-get install -qq -y postgresql; }

# The tests start a server of their own, on loopback.
test-sql: $(VENV)/.dev postgres
	$(BIN)/pytest --quiet --numprocesses auto tests/sql polars_fair/sql

# Airflow only runs the command, so it has an environment of its own. pip takes minutes to resolve it.
$(AIRFLOW_VENV)/.installed:
	$(PYTHON) -m venv $(AIRFLOW_VENV)
	$(AIRFLOW_VENV)/bin/pip install --quiet uv
	$(AIRFLOW_VENV)/bin/uv pip install --quiet --python $(AIRFLOW_VENV) 'apache-airflow>=3,<4'
	touch $@

test-airflow: $(VENV)/.dev $(AIRFLOW_VENV)/.installed
	AIRFLOW=$(abspath $(AIRFLOW_VENV))/bin/airflow $(BIN)/pytest --quiet tests/airflow

bench: $(VENV)/.dev postgres
	$(BIN)/python -m bench $(SUITES)

bench-quick: $(VENV)/.dev postgres
	$(BIN)/python -m bench --quick $(SUITES)

bench-spark: spark
	$(SPARK_VENV)/bin/python -m bench $(FLAGS) spark
