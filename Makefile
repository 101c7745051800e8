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

# pip chooses for the Python that runs it, which may be newer than the oldest that the pins must hold for.
pins: install
	$(BIN)/pytest --quiet tests/test_pins.py
	$(BIN)/pip freeze --exclude-editable | grep '==' > constraints.txt
