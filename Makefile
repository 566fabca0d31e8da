PYTHON ?= python3
BIN := .venv/bin
EDITOR_TESTS := $(BIN)/python scripts/editors.py -m pytest -q -m editors
NODE_MODULES := vscode-extension/node_modules/.package-lock.json

.PHONY: demo vsix test test-live editors test-editors test-vscode test-other-editors test-windows lint lint-editors format wire-types bench bench-live budgets fuzz

# PROMPT and DIR are text. make would expand them on export, and the shell would parse them in a recipe, so they travel
# unexpanded under other names. Some shells export a PROMPT of their own, so one from the environment needs a DIR too.
unexport PROMPT DIR
demo: export DEMO_PROMPT := $(if $(value DIR)$(filter command,$(origin PROMPT)),$(value PROMPT))
demo: export DEMO_DIR := $(value DIR)
demo: .venv/.core
	@$(BIN)/python scripts/demo.py --prompt="$$DEMO_PROMPT" --dir="$$DEMO_DIR"

vsix: .venv/.core $(NODE_MODULES)
	rm -f dist/*.whl
	$(BIN)/python -m pip wheel -q --no-deps --wheel-dir dist .
	npm --prefix vscode-extension run -s package

# The spare worker uses a core while another waits for a process.
test: .venv/.dev
	$(BIN)/python -m pytest -q -n $$(( $$(getconf _NPROCESSORS_ONLN) + 1 )) --dist worksteal

test-live: .venv/.dev .venv/.local .venv/.fleet
	$(BIN)/python -m pytest -q -m live

editors: .venv/.dev
	$(BIN)/python scripts/editors.py -c pass

# The two run side by side, since each mostly waits for its editor.
test-editors: editors vsix
	$(MAKE) -j2 --output-sync test-vscode test-other-editors

test-vscode:
	$(EDITOR_TESTS) tests/editors/vscode

test-other-editors:
	$(EDITOR_TESTS) tests/editors --ignore tests/editors/vscode

test-windows: .venv/.dev
	$(BIN)/python scripts/windows.py -m pytest -q -p no:cacheprovider $(ARGS)

lint-editors: .venv/.dev $(NODE_MODULES)
	npm --prefix vscode-extension run -s lint
	$(BIN)/python scripts/lint_lua.py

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

bench: .venv/.dev vsix
	@for each in $(filter-out %/live_suite.py %/budgets.py,$(wildcard benchmarks/[a-z]*.py)); do \
		echo "== $$each"; $(BIN)/python $$each || exit; done

bench-live: .venv/.dev .venv/.local
	$(BIN)/python benchmarks/live_suite.py $(ARGS)

budgets: .venv/.dev
	$(BIN)/python benchmarks/budgets.py

fuzz: .venv/.dev .venv/.fuzz
	@for each in tests/fuzz/seeds/*; do $(BIN)/python tests/fuzz/run.py $${each##*/} -max_total_time=60 || exit; done

$(NODE_MODULES): vscode-extension/package-lock.json
	npm --prefix vscode-extension ci

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

.venv/.fleet: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[ray,e2b,daytona]'
	@touch $@

.venv/.dev .venv/.local .venv/.fuzz: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	@touch $@ .venv/.core
