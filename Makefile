PYTHON ?= python3
VENV ?= .venv
FLOORS_VENV ?= .venv-floors
BIN := $(VENV)/bin

.PHONY: demo test test-floors lint benchmark install requirements

demo: install
	$(BIN)/offlabel

test: install
	$(BIN)/pytest -n 2 --dist worksteal

# Installs the lowest version that pyproject.toml allows of each direct dependency.
test-floors: $(VENV)/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FLOORS_VENV)
	$(BIN)/uv pip install --quiet --python $(FLOORS_VENV) --resolution lowest-direct \
		--editable '.[test$(EXTRAS:%=,%)]'
	$(FLOORS_VENV)/bin/pytest -n 2 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Does not apply the pins to an existing $(VENV), so its GPU or TPU builds of JAX and PyTorch stay.
benchmark:
	test -x $(BIN)/pip || $(MAKE) install
	$(BIN)/pip install --quiet --editable .
	$(BIN)/offlabel --experiment=benchmark $(FLAGS)

install: $(VENV)/.installed

# Keeps the present pins where pyproject.toml allows them.
requirements: $(VENV)/.dev
	$(BIN)/uv pip compile --quiet pyproject.toml --extra test --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make requirements" --output-file requirements.txt

$(VENV)/.installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "offlabel needs Python 3.11 or newer; name one: make PYTHON=python3.12"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --constraint requirements.txt --editable '.[dev]'
	touch $@
