PYTHON ?= python3
BIN := .venv/bin
# Two test processes that each start a thread for every core mostly wait for one another.
ONE_THREAD := TF_NUM_INTRAOP_THREADS=1 TF_NUM_INTEROP_THREADS=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
DEVICE_TESTS := -m pytest tests/device -p no:cacheprovider

.PHONY: install demo test test-slow test-guides test-py38 test-py313 test-aarch64

install: .venv/installed

demo: .venv/installed
	$(BIN)/yolov1 demo

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(ONE_THREAD) $(BIN)/pytest --numprocesses 2 --dist worksteal

test-slow: .venv/installed
	$(BIN)/pytest -m slow -s

# The Pi's and the Jetson's install commands. SYSTEMS=bookworm tests one; all need Python 3.8 and 3.10 to 3.13.
test-guides: .venv/installed
	$(BIN)/pytest tests/device/test_guides.py -m install -k '$(SYSTEMS)'

# The device side alone, as a Jetson and a new Pi have it. PYENV_VERSION matters only where pyenv supplies Python.
test-py38 test-py313: test-%: .venv-%/installed
	.venv-$*/bin/python $(DEVICE_TESTS)

.venv-py38/installed: pyproject.toml
	PYENV_VERSION=3.8 python3.8 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --editable '.[tflite,video,mqtt]' pytest
	touch $@

.venv-py313/installed: pyproject.toml
	PYENV_VERSION=3.13 python3.13 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --editable '.[litert,video,mqtt]' pytest
	touch $@

test-aarch64: .venv-aarch64/installed
	.venv-aarch64/python $(DEVICE_TESTS)

.venv-aarch64/installed: tests/device/make_aarch64.sh pyproject.toml
	PYTHON=$(PYTHON) $< .venv-aarch64

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
