TOOLS := $(CURDIR)/.tools
TARGET := $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)
export PATH := $(if $(KUBEBUILDER_ASSETS),$(KUBEBUILDER_ASSETS):)$(TOOLS)/kube/bin:$(TOOLS)/helm/bin:$(PATH):$(TOOLS)/oci/bin:$(TOOLS)/debian/usr/bin:$(TOOLS)/python/bin:$(TOOLS)/node/node_modules/.bin:$(TOOLS)/deny/bin:$(TOOLS)/actionlint/bin:$(TOOLS)/go/bin

BUNDLED := operator servicemesh virtualization powervs-machines hypervisor-sync fulfillment manifests helm
FOR_TESTS := probe probe-controller proposer day-two credentials drain manifest-installer migration
# Without the paths of this checkout and of the crate cache in them, builds are byte-identical.
REMAP := --remap-path-prefix=$(or $(CARGO_HOME),$(HOME)/.cargo)/registry/src=crates --remap-path-prefix=$(CURDIR)=.
WASM := RUSTFLAGS="$(REMAP)" cargo build --locked --target wasm32-wasip2 --profile guest

.PHONY: build demo demo-tenants bench cluster test test-guests test-sdks test-starters test-traces test-chart-powers test-charts test-install lint guests dist
.PHONY: fuzz advisories lint-workflows image test-image

# The same selection of packages as the tests, so that both share one build of the dependencies.
build:
	cargo build --locked --workspace --bins --examples

demo: build
	tools/setup.sh cluster
	$(TARGET)/debug/testbed tools/demo.sh $(TARGET)/debug/host

demo-tenants: build
	tools/setup.sh cluster
	$(TARGET)/debug/testbed tools/demo-tenants.sh $(TARGET)/debug/host

# dd drops the host from the page cache, as its resident size depends on how it got there.
bench: test-guests
	tools/setup.sh registry languages helm
	$(WASM) -p database
	cargo build --locked --release -p kubehost -p benches --bins
	sync && dd if=$(TARGET)/release/host iflag=nocache count=0 status=none
	$(TARGET)/release/bench $(ARGS)

cluster: build
	tools/setup.sh cluster
	$(TARGET)/debug/testbed

test-guests:
	tools/setup.sh rust cluster
	$(WASM) $(addprefix -p ,$(FOR_TESTS))

test-sdks:
	tools/setup.sh languages
	PYTHONPATH=guests/sdk/python python3 -B -m unittest discover --start-directory tests/sdk/python
	node --test tests/sdk/js/sdk.test.mjs
	cd guests/sdk/go && go test ./...

test: test-guests test-sdks
	tools/setup.sh registry languages metrics helm
	cargo test --locked --workspace $(ARGS)

test-starters: test-guests
	tools/setup.sh languages
	cargo test --locked --workspace --test e2e authoring:: -- --ignored

test-traces: test-guests
	cargo test --locked --workspace --test olm-traces

# RENDERED_CHARTS names a folder in which each file is the output of one `helm template`.
test-chart-powers:
	@test -d "$(RENDERED_CHARTS)" || { echo "set RENDERED_CHARTS to a folder of rendered charts" >&2; exit 1; }
	tools/setup.sh cluster
	cargo test --locked --workspace --lib powers::tests::server::charts -- --ignored --nocapture

# CONTRIBUTING.md says what the folder CHARTS holds.
test-charts: test-guests
	@test -d "$(CHARTS)" || { echo "set CHARTS to a folder of charts" >&2; exit 1; }
	tools/setup.sh helm helm3
	cargo test --locked --workspace --test e2e charts::public -- --ignored --nocapture
	PATH="$(TOOLS)/helm3/bin:$$PATH" cargo test --locked --workspace --test e2e charts::takeover

test-install:
	tools/setup.sh cluster
	$(MAKE) build
	$(TARGET)/debug/testbed tools/test-install.sh

lint: lint-workflows
	tools/setup.sh rust languages deny
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --test olm-traces -- -D warnings
	cargo clippy --locked --target wasm32-wasip2 -p probe -p probe-controller -- -D warnings
	cargo deny --log-level error check licenses bans sources
	tools/lint-languages.sh

# Each file ends in a custom section of 81 bytes that holds the hash of its sources.
guests:
	tools/setup.sh rust
	$(WASM) $(addprefix -p ,$(BUNDLED))
	for name in $(BUNDLED); do \
		{ cat "$(TARGET)/wasm32-wasip2/guest/$$(echo $$name | tr - _).wasm" && printf '\000\121\020kubehost-sources' && \
		tools/guest-sources.sh $$name; } > guests/$$name.wasm || exit 1; \
	done

# SECONDS is for each target. ARGS may name some of the folders in fuzz/inputs.
fuzz:
	tools/fuzz.sh $(or $(SECONDS),900) $(ARGS)

# It fetches the RustSec database, so it is no part of `make lint`.
advisories:
	tools/setup.sh deny
	cargo deny --log-level error check advisories

lint-workflows:
	tools/setup.sh workflows
	actionlint .github/workflows/*.yaml examples/workflows/*.yaml

image:
	cargo build --locked --release --bin host
	tools/image.sh $(TARGET)/release/host

test-image: build image
	tools/setup.sh cluster
	$(TARGET)/debug/testbed tools/test-image.sh $(TARGET)/release/host

dist:
	cargo build --locked --release --bin host
	tools/dist.sh $(TARGET)/release/host
