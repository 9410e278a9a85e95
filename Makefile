# The steps are phony: each command checks its own inputs and journal, and costs nothing for work already done.
#
#   make synth label train eval [DATA=ESConv.json] [OUT=data] [CONFIG=my.yaml] [SEED=42]
#     MODEL= CONCURRENCY= BUDGET= LIMIT= DRY_RUN=1 RETRY_FAILED=1 MAX_TOKENS= CHECKPOINTS=  for synth and label
#     BATCH=1 CANCEL_BATCHES=1                                                             for synth and label
#     VOTES=                                                                               for label
#     LABELED=folder                                                                       for train and eval

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PINS ?= requirements-dev.lock
LOWEST ?= .venv-lowest
TORCH := torch==2.13.0
PIP_INSTALL = $(BIN)/pip install -qq -c $(PINS)

# Values reach the commands as they were typed, whatever quotes or dollar signs they hold.
quoted = '$(subst ','\'',$1)'
flag = $(if $(value $2),--$1=$(call quoted,$(value $2)$3))
switch = $(if $(filter-out 0 no false,$(value $2)),--$1)

JOB = $(call flag,config,CONFIG) $(call flag,out-dir,OUT)
CALLS = $(JOB) $(call flag,input,DATA) $(call flag,seed,SEED) $(call flag,model,MODEL) \
	$(call flag,concurrency,CONCURRENCY) $(call flag,budget,BUDGET) $(call flag,limit,LIMIT) \
	$(call flag,max-tokens,MAX_TOKENS) $(call flag,checkpoints,CHECKPOINTS) \
	$(call switch,dry-run,DRY_RUN) $(call switch,retry-failed,RETRY_FAILED) \
	$(call switch,batch,BATCH) $(call switch,cancel-batches,CANCEL_BATCHES)
# A dry run trains nothing, even as part of `make label train eval DRY_RUN=1`.
TRAINER = $(if $(call switch,dry-run,DRY_RUN),echo "Dry run: skipping trainer",exec $(BIN)/trainer)

# Make takes any name, so a misspelt BUDGET would mean no budget. A calling Makefile's variables are its own affair.
OF_JOB := DATA OUT CONFIG SEED MODEL CONCURRENCY BUDGET LIMIT DRY_RUN RETRY_FAILED MAX_TOKENS CHECKPOINTS BATCH \
	CANCEL_BATCHES LABELED VOTES
KNOWN := $(OF_JOB) PYTHON VENV PINS LOWEST UPGRADE ONLY
GIVEN := $(foreach name,$(.VARIABLES),$(if $(findstring command line,$(origin $(name))),$(name)))
UNKNOWN := $(filter-out $(KNOWN) BIN SHELL OPENAI_% HF_% PIP_%,$(if $(filter 0,$(MAKELEVEL)),$(GIVEN)))
$(if $(UNKNOWN),$(error $(UNKNOWN): no such variable. They are: $(KNOWN)))

# Nor may a target drop one: the demo would ignore a BUDGET too.
ignored = $(strip $(if $(filter $1,$(MAKECMDGOALS)),$(foreach name,$2,$(if $(value $(name)),$(name)))))
refuse = $(if $(call ignored,$1,$2),$(error `make $1` does not take $(call ignored,$1,$2). $3))
$(call refuse,demo,$(filter-out CONFIG OUT MODEL,$(OF_JOB)),It takes only CONFIG OUT MODEL: use `make all` for the rest)
$(call refuse,all,LABELED,To use those labels: make train eval LABELED=folder)

.PHONY: help install demo synth label train eval all status test test-live test-lowest lint lock bench
.NOTPARALLEL:

help:
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1\t\2/p' Makefile | expand -t 16

install: $(VENV)/.installed ## create .venv from the lock file, with the CPU build of torch where there is no GPU

$(VENV)/.installed: pyproject.toml $(PINS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON=.")'
	$(PYTHON) -m venv $(VENV)
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		echo "No GPU found: installing the CPU build of torch"; \
		$(PIP_INSTALL) '$(TORCH)+cpu' 2>/dev/null \
		|| $(PIP_INSTALL) '$(TORCH)+cpu' --extra-index-url https://download.pytorch.org/whl/cpu \
		|| echo "The CPU build cannot be had here, so the default build follows (several GB)."; \
	fi
	$(PIP_INSTALL) -e '.[local,parquet,ray,service,train,dev]'
	@touch $@

demo: install ## all seven steps on the starter set, with no key
	@exec $(BIN)/labeler demo $(JOB) $(call flag,model,MODEL)

synth: install ## steps 1 and 2: sample dialogues and inject violations
	@exec $(BIN)/labeler all --steps sample synth $(CALLS)

label: install ## steps 3 to 5: split, choose turns and judge them
	@exec $(BIN)/labeler all --steps split turns judge $(CALLS) $(call flag,votes,VOTES)

train: install ## step 6: train the detector
	@$(TRAINER) train $(JOB) $(call flag,seed,SEED) $(call flag,input-dir,LABELED)

eval: install ## step 7: score it
	@$(TRAINER) eval $(JOB) $(call flag,test-data,LABELED,/labeled_turns_test.jsonl)

all: install ## steps 1 to 7
	@exec $(BIN)/labeler all $(CALLS)

status: install ## progress, failures and cost
	@exec $(BIN)/labeler status $(call flag,config,CONFIG) $(call flag,checkpoints,CHECKPOINTS)

test: install ## the tests: no key, no GPU, no download
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 3

# Schemathesis caps jsonschema-rs below our lower bound, so it gets an environment of its own.
test-live: install ## what needs downloads: `transformers serve`, Schemathesis and an install from git
	$(PIP_INSTALL) 'transformers[serving]'
	$(PYTHON) -m venv $(VENV)/schemathesis
	$(VENV)/schemathesis/bin/pip install -qq schemathesis==4.32.5
	$(BIN)/pytest -q -m live

test-lowest: $(LOWEST)/bounds.txt ## the tests, with every dependency at its lower bound
	$(MAKE) test VENV=$(LOWEST) PINS=$<

$(LOWEST)/bounds.txt: pyproject.toml
	@mkdir -p $(LOWEST)
	grep -oE '"[][a-z0-9-]+>=[0-9.]+' $< | sed -E 's/"//; s/\[.*\]//; s/>=/==/' | sort -u > $@

lock: ## bring the lock file in line with pyproject.toml; UPGRADE=1 also takes the newest releases
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -qq uv
	echo '$(TORCH)' | $(BIN)/uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 -c - \
		--no-annotate --custom-compile-command 'make lock' $(call switch,upgrade,UPGRADE) -o $(PINS)

lint: install ## ruff and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install ## the engine beside its peers; ONLY="cpu grid" runs some parts
	$(PIP_INSTALL) matplotlib
	$(BIN)/python -m benchmarks.engine $(ONLY) $(call flag,esconv,DATA)
