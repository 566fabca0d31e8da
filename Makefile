PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-live lint format wire-types bench

# PROMPT and DIR are text. make would expand them on export, and the shell would parse them in a recipe, so they travel
# unexpanded under other names. Some shells export a PROMPT of their own, so one from the environment needs a DIR too.
unexport PROMPT DIR
demo: export DEMO_PROMPT := $(if $(value DIR)$(filter command,$(origin PROMPT)),$(value PROMPT))
demo: export DEMO_DIR := $(value DIR)
demo: .venv/.core
	@$(BIN)/python scripts/demo.py --prompt="$$DEMO_PROMPT" --dir="$$DEMO_DIR"

test: .venv/.dev
	$(BIN)/python -m pytest -q -n auto

test-live: .venv/.dev .venv/.local
	$(BIN)/python -m pytest -q -m live

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/mypy --platform darwin
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff format -q .
	$(BIN)/ruff check -q --fix .

wire-types: .venv/.core
	$(BIN)/python scripts/wire_types.py

bench: .venv/.core
	@for each in benchmarks/[a-z]*.py; do echo "== $$each"; $(BIN)/python $$each || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/.dev .venv/.local: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	@touch $@
