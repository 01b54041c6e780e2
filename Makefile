# Each target sets up .venv first, if need be.
PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test check benchmark picture

demo: .venv/.test
	$(BIN)/edgeseg demo

test: .venv/.test
	$(BIN)/pytest -q

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.test
	$(BIN)/pip install -q pgeof
	$(BIN)/python benchmarks/speed.py

picture: .venv/.test
	$(BIN)/python benchmarks/picture.py docs/example.png

.venv/.%: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[$*]'
	touch $@
