# Tests on other processors. .ci/cross installs what they need, and docs/firmware.md describes them.

# The toolchain that .ci/cross makes, or else your own with `rustup target add`.
CROSS_PATH := $(CURDIR)/target/cross/rust/bin:$(CURDIR)/target/cross/bin:$(PATH)
firmware firmware-parts firmware-sizes cross: export PATH := $(CROSS_PATH)
# `cargo clippy` would look in ~/.cargo/bin first, and might find another toolchain.
CROSS_CLIPPY := cargo-clippy clippy

M0 := thumbv6m-none-eabi
M4F := thumbv7em-none-eabihf
RV32 := riscv32imc-unknown-none-elf
CHIPS := --target $(M0) --target $(M4F) --target $(RV32)
FIRMWARE := --locked --quiet --manifest-path tests/firmware/Cargo.toml --target-dir target/firmware-tests
IMAGES := $(FIRMWARE) --release -p firmware
UNGUARDED := --no-default-features --features unguarded --example unguarded

.PHONY: firmware firmware-parts firmware-sizes cross

firmware: firmware-parts
	$(MAKE) --no-print-directory freestanding TARGET=$(M4F)
	cargo build $(IMAGES) --target $(M0) --target $(M4F) --example races --example log --example radio
	cargo build $(IMAGES) --target $(RV32) --example races
	cargo build $(IMAGES) --target $(M0) --example everything
	cargo build $(IMAGES) $(CHIPS) $(UNGUARDED)
	cargo test $(FIRMWARE) -p runner
	cargo fmt --check --manifest-path tests/firmware/Cargo.toml -p firmware -p runner
	$(CROSS_CLIPPY) $(FIRMWARE) -p runner --all-targets -- -D warnings
	$(CROSS_CLIPPY) $(IMAGES) --target $(M0) --examples -- -D warnings
	$(CROSS_CLIPPY) $(IMAGES) --target $(RV32) $(UNGUARDED) -- -D warnings
	$(CROSS_CLIPPY) --locked --quiet -p rillgate-c -p rillgate-core --no-default-features \
		--profile firmware --target $(M0) -- -D warnings

firmware-parts:
	$(MAKE) --no-print-directory freestanding TARGET=$(M0)
	cargo build $(IMAGES) --target $(M0) --example parts

firmware-sizes: firmware-parts
	cargo run $(FIRMWARE) -p runner

ARM64 := aarch64-unknown-linux-gnu
ARM32 := armv7-unknown-linux-gnueabihf

cross: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER := aarch64-linux-gnu-gcc
cross: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER := qemu-aarch64 -L /usr/aarch64-linux-gnu
cross: export CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_LINKER := arm-linux-gnueabihf-gcc
cross: export CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_RUNNER := qemu-arm -L /usr/arm-linux-gnueabihf
cross: export CARGO_PROFILE_TEST_DEBUG := false
cross:
	cargo test --locked --quiet -p rillgate-core --lib --tests --target $(ARM64) --target $(ARM32)
	CARGO_PROFILE_TEST_OPT_LEVEL=0 cargo test --locked --quiet -p rillgate-tests --target $(ARM32) --test arm32
	cargo build --locked --quiet -p rillgate-core --target wasm32-unknown-unknown
	$(CROSS_CLIPPY) --locked --quiet -p rillgate \
		--target x86_64-pc-windows-msvc --target aarch64-apple-darwin -- -D warnings
