ERRAND = target/debug/errand
ARCH := $(shell uname -m | sed s/arm64/aarch64/)
HOST_PROGRAMS = errand-runner $(basename $(notdir $(wildcard module-runner/src/bin/*.rs)))
TEST_PROGRAMS = target/debug/test-programs

.PHONY: build runner demo unit quick test test-tools test-programs static-program lint bench compare soak fuzz dist

build: runner
	cargo build --locked --workspace --bin errand

# A debug errand uploads the newest runner and packs that lie beside it. The tests read the .d file to see that they are
# current.
runner:
	@mkdir -p target/debug
	@built=$$(scripts/build-static $(ARCH) runner-dev errand-module-runner) || { [ $$? = 3 ]; exit; }; \
	for program in $(HOST_PROGRAMS); do \
	    to=target/debug/$$program-$(ARCH); \
	    { [ $$to -nt "$$built/$$program" ] || { cp "$$built/$$program" $$to.new && mv $$to.new $$to && \
	        cp "$$built/$$program.d" $$to.d; } && touch $$to; } || exit; \
	done

# The first run makes changes, and the second finds nothing to do.
demo: build
	@scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && for run in first second; do \
	    $(ERRAND) playbook -i localhost, -c local -e "root=$$scratch" examples/site.yml || exit; \
	done

# After an edit: builds errand, its runner and the unit tests side by side, and runs those whose names hold ONLY.
unit:
	$(MAKE) --no-print-directory runner & cargo test --locked --quiet --workspace --lib --test program $(ONLY); \
	    tested=$$?; wait $$! && exit $$tested

# The unit tests and the recorded cases. They need nothing installed, and no Docker.
quick: runner
	cargo test --locked --workspace --lib --bins --test program --test conformance

test: test-tools
	tests/run

# What the tests with real hosts send to them.
test-programs: runner
	@mkdir -p $(TEST_PROGRAMS)
	built=$$(scripts/build-static $(ARCH) runner-dev errand-example-modules) && \
	    for name in filehash kvfile portcheck; do cp "$$built/$$name" "$$built/$$name.d" $(TEST_PROGRAMS); done
	PROFILE=runner-dev scripts/build-runners $(TEST_PROGRAMS) aarch64

# errand as the packages have it. Cargo leaves it in place of the usual one, which the second line brings back.
static-program:
	@mkdir -p $(TEST_PROGRAMS)
	PROFILE=dev scripts/build-controller linux-$(ARCH) $(TEST_PROGRAMS)/errand-static
	cargo build --locked --workspace --bin errand

test-tools:
	tests/install-packages
	tests/install-nextest
	tests/install-cross-toolchain
	tests/install-ansible
	tests/install-ansible-runner
	tests/install-ansible-tools
	tests/install-moto
	tests/install-devices
	tests/install-kubernetes
	tests/install-oci-sdk
	tests/install-openssh
	tests/install-sops

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features errand-fuzz/entry -- --deny warnings
	bin=$$(tests/install-python-linters) && $$bin/ruff format --check && $$bin/ruff check && $$bin/mypy && \
	    $$bin/mypy --config-file controller/bridge/python/worker/mypy.ini

# SECTIONS chooses parts of it.
bench:
	tests/install-packages
	tests/install-ansible
	tests/install-ansible-tools
	tests/install-mitogen
	tests/install-real-content
	tests/install-volant
	cargo build --locked --release --workspace --bin errand
	ERRAND_BINARY="$(CURDIR)/target/release/errand" cargo run --locked --quiet --bin benchmark -- $(SECTIONS)

# errand beside ansible-core on other people's content. SECTIONS and ROLES choose parts of it.
compare:
	tests/install-packages
	tests/install-ansible
	tests/install-real-content
	cargo build --locked --release --workspace --bin errand
	ERRAND_BINARY="$(CURDIR)/target/release/errand" cargo run --locked --quiet --bin compare -- $(SECTIONS)

soak: build
	tests/install-packages
	cargo test --locked --workspace --test soak --test resume_soak --test undo_soak

# SECONDS is the time for each target, and TARGETS chooses among the folders of fuzz/seeds.
SECONDS = 60
fuzz:
	fuzz/run $(SECONDS) $(TARGETS)

# Wheels, tarballs and .debs, for every platform that has a toolchain here, or for PLATFORMS.
dist:
	scripts/dist $(PLATFORMS)
