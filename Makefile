PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
SOURCE := cli compiler runtime specs verify

# The specs whose output is committed, for each target at orders 1 and 2.
HEADLINE := falcon.fpr arx.ksa arx.chacha20 kem.cbd
each_headline = for target in c m4; do for order in 1 2; do for spec in $(HEADLINE); do \
	echo $$spec --target $$target --order $$order --out generated/$$target/order$$order $(1); \
	done; done; done | xargs -P 2 -L 1 $(BIN)/maskc compile

.PHONY: demo test test-slow lint digests generated check-generated performance check-performance

demo: $(INSTALLED)
	$(BIN)/maskc compile examples/fpr_mul.mask --target m4 --out build/demo
	$(BIN)/maskc verify examples/fpr_mul.mask --target m4
	$(BIN)/maskc run examples/fpr_mul.mask mul 1.5 2.25 --target m4
	$(BIN)/maskc bench examples/fpr_mul.mask --target m4

test: $(INSTALLED)
	$(BIN)/pytest -q -n auto -m "not slow"

test-slow: $(INSTALLED)
	$(BIN)/pytest -q -n auto -m slow

# mypy finds the `maskc` namespace through a link to the checkout.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	scratch=$$(mktemp -d) && ln -s "$(CURDIR)" $$scratch/maskc && cd $$scratch && \
		"$(abspath $(BIN))/mypy" --strict --config-file maskc/pyproject.toml \
		--cache-dir "$(CURDIR)/.mypy_cache" $(SOURCE:%=-p maskc.%); \
		status=$$?; rm -r $$scratch; exit $$status

generated: $(INSTALLED) digests
	$(call each_headline)

# A citation holds only for the texts that are listed here.
digests:
	cd specs && sha256sum $(sort $(patsubst specs/%,%,$(wildcard specs/*/*.mask))) > SHA256SUMS

check-generated: $(INSTALLED)
	$(call each_headline,--check)

performance: $(INSTALLED)
	$(BIN)/python benchmarks/table.py --write

check-performance: $(INSTALLED)
	$(BIN)/python benchmarks/table.py

$(INSTALLED): setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[run,rtl,editor,cluster,dev]"
	touch $@
