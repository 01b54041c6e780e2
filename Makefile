# Each target sets up .venv first, if need be.
PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test check benchmark gpu picture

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

gpu: .venv/.test
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'this torch finds no GPU'"
	$(BIN)/pytest -q tests/test_kernels.py -k cuda
	$(BIN)/python benchmarks/gpu.py

picture: .venv/.test
	$(BIN)/python benchmarks/picture.py docs/example.png

.venv/.%: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[$*]'
	touch $@
