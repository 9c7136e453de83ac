PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/base.installed
	$(BIN)/python scripts/demo_images.py demo/photos
	$(BIN)/uvea analyze demo/photos -o demo/results --manifest demo/photos/index.csv --masks

test: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
