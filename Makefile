# docs/building.md describes these targets.

KCC_TOOLCHAIN ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kcc-toolchain
export KCC_TOOLCHAIN
export PATH := $(KCC_TOOLCHAIN)/python/bin:$(KCC_TOOLCHAIN)/bin:$(HOME)/.cargo/bin:$(PATH)

KCC := target/release/kcc

.PHONY: build run test lint dist setup setup-tests
.NOTPARALLEL:

build: setup
	cargo build --release --locked --package kcc

run: build
	$(KCC) build examples/saxpy.k --out-dir target/examples
	$(KCC) run examples/saxpy.k --grid 4 --block 256 a=2 'x=arange:f32[1000]' 'y=ones:f32[1000]'

test: setup-tests
	cargo build --workspace --all-targets --locked
	cargo test --workspace --locked --no-fail-fast
	pytest --quiet tests/cpython
	pytest --quiet tests/embedding
	scripts/test-python --quiet
	scripts/test-emulated

lint: setup-tests
	scripts/lint

dist: build setup-tests
	rm -rf target/dist
	scripts/dist $(KCC) target/dist
	scripts/wheel $(KCC) target/dist --release
	scripts/check-packages tarball wheel

setup:
	@scripts/setup

setup-tests:
	@scripts/setup --tests
