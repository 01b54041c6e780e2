# Each target sets up .venv first, if need be.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test check benchmark gpu picture

demo: $(VENV)/.test
	$(BIN)/edgeseg demo

test: $(VENV)/.test
	$(BIN)/pytest -q

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/.test
	$(BIN)/pip install -q pgeof
	$(BIN)/python benchmarks/speed.py

gpu: $(VENV)/.test
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'this torch finds no GPU'"
	$(BIN)/pytest -q tests/test_kernels.py -k cuda
	$(BIN)/python benchmarks/gpu.py

picture: $(VENV)/.test
	$(BIN)/python benchmarks/picture.py docs/example.png

$(VENV)/.%: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e '.[$*]'
	touch $@
