# Each target sets up what it needs inside the checkout, under .venv and .cache.

# With no SHELL of its own, the make of macOS starts simple commands itself, and does not look at the PATH below.
SHELL := /usr/bin/env bash
PYTHON ?= python3
DEMO_DIR ?= .cache/demo
SCENARIO ?= default
BIN := $(CURDIR)/.venv/bin
COLLECTIONS := $(CURDIR)/.cache/collections
COLLECTION := $(COLLECTIONS)/ansible_collections/feastops/k8s
FEASTS := .cache/feast/quick .cache/feast-oldest/quick .cache/feast-previous/quick

export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/tools:$(COLLECTIONS)
export ANSIBLE_COLLECTIONS_PATH := $(COLLECTIONS)
export ANSIBLE_HOME := $(CURDIR)/.cache/ansible
export ANSIBLE_LOCALHOST_WARNING := false
export ANSIBLE_INVENTORY_UNPARSED_WARNING := false
export MOLECULE_GLOB := molecule/*/molecule.yml
export UV_CACHE_DIR ?= $(CURDIR)/.cache/uv
# Container images often set this, and each start of Feast or of a playbook would then compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE
# With more memory to spare, the servers of Kubernetes need a fifth less CPU. Benchmarks keep Go's default.
test molecule: export GOGC := 400
test-%: export GOGC := 400
# Tests start Feast with its run-time type checks already compiled. Benchmarks start it as it comes.
test: export LAB_QUICK_FEAST := 1
test-%: export LAB_QUICK_FEAST := 1

.PHONY: test test-pods bench demo demo-stop molecule lint sanity generate setup lock

test: setup $(FEASTS) .cache/bench/ready
	pytest --numprocesses 2 --dist loadfile tests/unit tests/integration --ignore tests/integration/packaging $(ARGS)

# The collection as people get and start it: from a tarball or git, in AWX, in the demo and under molecule.
.PHONY: test-packaging
test-packaging: setup .cache/bench/ready
	pytest --numprocesses 2 --dist loadfile tests/integration/packaging $(ARGS)

# Fleets: marking, pruning and waves.
.PHONY: test-fleets
test-fleets: setup
	pytest --numprocesses 2 --dist loadfile tests/fleets $(ARGS)

# Whole releases, with a stand-in for the kubelet.
.PHONY: test-releases
test-releases: setup $(FEASTS)
	pytest --numprocesses 3 tests/releases $(ARGS)

# Feast's servers as processes: who they let in, and that their answers are Feast's own.
.PHONY: test-serving
test-serving: setup $(FEASTS)
	pytest --numprocesses 2 --dist loadfile tests/serving $(ARGS)

# Alerts, the dashboard and the standing probe, under a real Prometheus and kube-state-metrics.
.PHONY: test-monitoring
test-monitoring: setup .cache/feast/quick
	python -m lab.kube_state_metrics
	pytest tests/monitoring $(ARGS)

# The program that materializes, as a process on real Feast and its databases.
.PHONY: test-materializing
test-materializing: setup $(FEASTS)
	pytest --numprocesses 2 tests/materializing $(ARGS)

# The core tests on the oldest and on the newest versions that we support. Each takes half, unless FAULTS_ALL is set.
.PHONY: test-versions
CORE := tests/unit/test_input.py tests/unit/test_validation.py tests/integration/test_recordings.py \
  tests/integration/test_playbook.py tests/integration/test_ownership.py tests/integration/test_scaling.py \
  -k 'not openshift and not addons and not one_clear_message'
test-versions: setup .cache/oldest/ready .cache/newest/ready
	KUBERNETES_VERSION=1.29.4 .cache/oldest/bin/pytest --numprocesses 2 --dist loadfile --share=1/2 $(CORE)
	.cache/newest/bin/pytest --numprocesses 2 --dist loadfile --share=2/2 $(CORE)

.cache/oldest/ready: tools/requirements/oldest.txt .venv/ready
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .cache/oldest
	$(BIN)/uv pip install --quiet --python .cache/oldest/bin/python --requirement $<
	touch $@

# On this Python, the same pins give the newest ansible-core.
.cache/newest/ready: tools/requirements/dev.txt .venv/ready
	$(BIN)/uv venv --quiet --clear --python "$$(python -c 'import lab.programs as p; print(p.python("3.13"))')" .cache/newest
	$(BIN)/uv pip install --quiet --python .cache/newest/bin/python --requirement $<
	touch $@

# The pod tier waits much, for probes and for servers that drain, so it has more workers than CI has cores.
# The node's network has no way out, so the operator's runtime is built before the tests enter it.
test-pods: setup $(FEASTS)
	python -m lab.operator_sdk
	python -m lab run --cluster $(or $(CLUSTER),node) -- \
	  pytest --numprocesses 3 --dist loadfile tests/pods $(ARGS)

demo: setup
	@$(BIN)/python -m demo --directory '$(DEMO_DIR)' $(if $(CLUSTER),--cluster $(CLUSTER))

demo-stop: setup
	@$(BIN)/python -m demo --directory '$(DEMO_DIR)' --stop

# The node is reachable only from its own network, so molecule runs inside that.
molecule: setup
	$(if $(filter operator,$(SCENARIO)),python -m lab.operator_image .cache/operator-image.tar)
	$(if $(filter node operator,$(SCENARIO)),$(if $(filter node,$(LAB_CLUSTER)),,python -m lab run --cluster node --)) \
	  molecule test --scenario-name $(SCENARIO)

lint: setup
	ruff check .
	ruff format --check .
	mypy --package ansible_collections.feastops.k8s.plugins --package bench --package demo --package lab --package generate \
	  --package sanity --package feast_operator
	mypy runtime operator/callback_plugins
	PYTHONPATH="$$PYTHONPATH:operator" lint-imports --no-logo --cache-dir .cache/import-linter
	ansible-lint --offline </dev/null
	"$$(python -c 'from lab import programs; print(programs.actionlint())')" .github/workflows/*.yml examples/reviewing/preview.yml

sanity: .cache/sanity/ready
	PATH='$(CURDIR)/.cache/sanity/bin':"$$PATH" python -m sanity $(ARGS) </dev/null

.cache/sanity/ready: tools/requirements/sanity.txt .venv/ready
	$(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python .cache/sanity
	$(BIN)/uv pip install --quiet --python .cache/sanity/bin/python --requirement $<
	touch $@

# For a shorter run: make bench ARGS='--sizes 1 100'
bench: setup .cache/bench/ready
	@ANSIBLE_COLLECTIONS_PATH=$(COLLECTIONS):$(CURDIR)/.cache/bench python -m bench $(ARGS)

.PHONY: test-operator bench-operator
test-operator: setup
	python -m lab.operator_sdk
	pytest --numprocesses 2 --dist loadfile tests/operator $(ARGS)

# In CI these take a sample of the specs, modes, stores and versions, and of the writes at which a run is stopped.
.PHONY: test-walks
test-walks: setup $(FEASTS)
	FAULTS_ALL=1 pytest --numprocesses 2 --dist loadfile \
	  tests/operator/test_{walks,upgrade,takeover,other_peoples_things,wanted_and_deployed,cases}.py $(ARGS)
	FAULTS_ALL=1 pytest --numprocesses 2 \
	  tests/integration/faults/test_{transitions,interruptions}.py tests/integration/test_recordings.py $(ARGS)
	FAULTS_ALL=1 pytest --numprocesses 3 tests/releases --ignore tests/releases/test_oracle.py $(ARGS)
	FAULTS_ALL=1 pytest --numprocesses 2 --dist loadfile tests/serving/test_{access,registry_outage}.py $(ARGS)
	FAULTS_ALL=1 pytest --numprocesses 2 tests/materializing $(ARGS)
	FAULTS_ALL=1 $(MAKE) test-versions

.PHONY: test-oracle
test-oracle: setup .cache/feast/quick
	FAULTS_ALL=1 pytest --numprocesses 2 tests/releases/test_oracle.py $(ARGS)

bench-operator: setup
	@python -m bench.operator_costs $(ARGS)

.PHONY: bench-serving bench-access
bench-serving: setup .cache/feast/ready .cache/feast-previous/ready
	@python -m bench.serving $(ARGS)

bench-access: setup .cache/feast/ready
	@python -m bench.access $(ARGS)

.PHONY: bench-materializing
bench-materializing: setup .cache/feast/ready
	@python -m bench.materializing $(ARGS)

.PHONY: bench-releases
bench-releases: setup
	@python -m lab run --cluster node -- python -m bench.releases $(ARGS)

.PHONY: bench-backups
bench-backups: setup
	@python -m lab run --cluster node -- python -m bench.backups $(ARGS)

generate: setup
	python -m generate

# For OLM: make bundle IMAGE=<the operator's image>
.PHONY: bundle
bundle: setup
	@python -m generate.bundle --image='$(IMAGE)' --directory='$(or $(BUNDLE_DIR),build/olm)'

setup: .venv/ready
	@mkdir -p $(COLLECTION)
	@for entry in galaxy.yml meta playbooks plugins roles; do ln -sfn ../../../../../$$entry $(COLLECTION)/$$entry; done

# Makes .venv anew on conda-forge's Python, which needs a fifth less CPU than one built without profiling, as by pyenv.
.PHONY: setup-for-speed
setup-for-speed: .cache/installer/ready

.cache/installer/ready: tools/requirements/dev.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --constraint $< py-rattler
	python=$$($(@D)/bin/python -c 'import lab.programs as p; print(p.python("3.11"))') \
	  && rm -rf .venv && $(MAKE) setup PYTHON="$$python"
	touch $@

.venv/ready: tools/requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint $< uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement $<
	touch $@

.cache/feast/ready: tools/requirements/feast-drivers.txt .venv/ready
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .cache/feast
	$(BIN)/uv pip install --quiet --python .cache/feast/bin/python --requirement $<
	touch $@

.cache/feast-%/ready: tools/requirements/feast-%.txt .venv/ready
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --requirement $<
	touch $@

$(FEASTS): %/quick: %/ready tools/lab/node/type_checks.py
	python -m lab.node.type_checks $*
	touch $@

# Only kubernetes.core and awx.awx are kept of the package's collections. They run on the ansible-core in .venv.
.cache/bench/ready: tools/requirements/bench.txt .venv/ready
	rm -rf .cache/bench
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target .cache/bench --no-deps --constraint $< ansible
	find .cache/bench/ansible_collections -mindepth 1 -maxdepth 1 ! -name kubernetes ! -name awx -exec rm -rf {} +
	touch $@

lock: .venv/ready
	for name in bench dev feast feast-drivers feast-previous feast-oldest oldest sanity; do \
	  $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
	    tools/requirements/$$name.in --output-file tools/requirements/$$name.txt || exit; \
	done
