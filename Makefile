PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/holdsup demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench ARGS="--relations relations/factual --text corpus.jsonl"
bench: .venv/installed-dev .venv-peers/installed
	$(PIP) accelerate ahocorasick-rs hyperscan
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable ".[dev,cluster]"
	touch $@

# linear-relational needs transformers 4, so the peers have an environment of their own.
# With 4.57 its Jacobians are wrong, since the cache that it reuses grows on every call.
.venv-peers/installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet torch==2.13.0 transformers==4.46.3 linear-relational==0.6.2 luria==1.2.0 dvc==3.68.0
	touch $@
