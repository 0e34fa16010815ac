ERRAND = target/debug/errand

.PHONY: build demo test test-tools lint bench compare soak fuzz dist

build:
	cargo build --locked --workspace --bin errand

# The first run makes changes, and the second finds nothing to do.
demo: build
	@scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && for run in first second; do \
	    $(ERRAND) playbook -i localhost, -c local -e "root=$$scratch" examples/site.yml || exit; \
	done

test: test-tools
	cargo test --locked --workspace

test-tools:
	tests/install-packages
	tests/install-cross-toolchain
	tests/install-ansible
	tests/install-ansible-runner
	tests/install-oci-sdk
	tests/install-openssh

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features errand-fuzz/entry -- --deny warnings
	bin=$$(tests/install-python-linters) && $$bin/ruff format --check && $$bin/ruff check && $$bin/mypy

# SECTIONS chooses parts of it.
bench:
	tests/install-packages
	tests/install-ansible
	tests/install-mitogen
	cargo build --locked --release --workspace --bin errand
	ERRAND_BINARY="$(CURDIR)/target/release/errand" cargo run --locked --quiet --bin benchmark -- $(SECTIONS)

# errand beside ansible-core on other people's content. SECTIONS and ROLES choose parts of it.
compare:
	tests/install-packages
	tests/install-ansible
	tests/install-real-content
	cargo build --locked --release --workspace --bin errand
	ERRAND_BINARY="$(CURDIR)/target/release/errand" cargo run --locked --quiet --bin compare -- $(SECTIONS)

soak:
	tests/install-packages
	cargo test --locked --workspace --test soak

# SECONDS is the time for each target, and TARGETS chooses among the folders of fuzz/seeds.
SECONDS = 60
fuzz:
	fuzz/run $(SECONDS) $(TARGETS)

# A release binary with a runner for every architecture that has a toolchain here, as a tarball and a .deb.
dist:
	scripts/build-runners target/dist/runners
	ERRAND_RUNNERS_DIR="$(CURDIR)/target/dist/runners" cargo build --locked --release --workspace --bin errand
	cp target/release/errand target/dist/errand
	scripts/pack target/dist/errand target/dist
