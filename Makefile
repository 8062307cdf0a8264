PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-slow

install: .venv/installed

demo: .venv/installed
	$(BIN)/yolov1 demo

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

test-slow: .venv/installed
	$(BIN)/pytest -m slow -s

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
