PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
EXTRAS := .venv/installed-extras

.PHONY: demo test lint app install

demo: $(INSTALLED)
	$(BIN)/foice demo

app: $(INSTALLED)
	$(BIN)/foice app

test: $(EXTRAS)
	$(BIN)/pytest -n 2 --dist worksteal

lint: $(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

# The old `datasets` goes in a folder of its own, for the test of the classic loading script.
$(EXTRAS): $(INSTALLED) requirements-dev.txt
	$(BIN)/pip install -r requirements.txt -r requirements-dev.txt
	$(BIN)/pip install pyworld==0.3.5 || echo "pyworld needs a C++ compiler here, so the WORLD test will skip."
	$(BIN)/pip install --no-deps --upgrade --target .venv/datasets3 datasets==3.6.0 dill==0.3.8 multiprocess==0.70.16
	npm install --silent --prefix .venv/node @gradio/client@2.7.0 || echo "The test of the JavaScript snippet needs npm, and will skip."
	touch $@
