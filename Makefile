PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test gpu pins

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/wince demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# On a GPU machine, with the Python at hand. The benchmark needs only torch.
gpu:
	$(PYTHON) -m tests.benchmarks.step
	$(PYTHON) -m pytest tests/trainer/training/test_gpu.py

pins: install
	$(BIN)/pip freeze --exclude-editable | grep '==' > constraints.txt
