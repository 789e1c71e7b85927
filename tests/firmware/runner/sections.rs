//! No build for a microcontroller has a lock that an interrupt could meet held: it has the
//! program's critical section, or it does not link.

use std::fs;

use runner::{M0, M4F, attempt, root, run};

const WORKSPACE: &str = "--locked --manifest-path tests/firmware/Cargo.toml";

/// Every target where an interrupt handler runs the program's code, and no atomic is 128 bits wide.
fn narrow_bare_targets() -> Vec<String> {
    let is_narrow_and_bare = |target: &&str| {
        let cfg = run(&format!("rustc --print cfg --target {target}"));
        let has = |key: &str, value: &str| cfg.contains(&format!("target_{key}=\"{value}\""));
        let is_bare = ["none", "espidf", "nuttx", "rtems", "uefi"].iter().any(|os| has("os", os));
        is_bare && !has("has_atomic", "128") && !has("family", "wasm")
    };
    let all = run("rustc --print target-list");
    // AVR's compiler wants to be told which chip, and the others are plainly hosted.
    let skipped = ["avr", "linux", "apple", "windows", "bsd"];
    let candidates = all.lines().filter(|target| !skipped.iter().any(|it| target.contains(it)));
    candidates.filter(is_narrow_and_bare).map(str::to_owned).collect()
}

fn dependencies(targets: &[String]) -> String {
    let targets = targets.join(" --target ");
    run(&format!("cargo tree {WORKSPACE} -p rillgate-core -e normal --target {targets}"))
}

#[test]
fn no_bare_target_depends_on_portable_atomic_for_a_wide_word() {
    let targets = narrow_bare_targets();
    for known in ["thumbv7m-none-eabi", "riscv32imac-unknown-none-elf", "riscv32imc-esp-espidf"] {
        assert!(targets.iter().any(|target| target == known), "{targets:?}");
    }
    let tree = dependencies(&targets);
    assert!(tree.contains("critical-section") && !tree.contains("portable-atomic"), "{tree}");
    assert!(dependencies(&["armv7-unknown-linux-gnueabihf".into()]).contains("portable-atomic"));
}

fn assert_documented(error: &str, message: &str) {
    assert!(error.contains(message), "{error}");
    assert!(fs::read_to_string(root().join("docs/firmware.md")).unwrap().contains(message));
}

/// On a chip with a 32-bit compare-and-swap, where a lock could have been built from it.
#[test]
fn rust_with_no_critical_section_does_not_link() {
    let built = attempt(&format!(
        "cargo build {WORKSPACE} --target-dir target/firmware-tests --release --target {} \
         -p firmware --no-default-features --example races",
        M4F.target
    ));
    assert_documented(&built.unwrap_err(), "undefined symbol: _critical_section_1_0_acquire");
}

#[test]
fn c_with_no_hooks_does_not_link() {
    for chip in [M0, M4F] {
        let error = chip.c(&["examples/log.c"]).unwrap_err();
        assert_documented(&error, "undefined reference to `rillgate_enter_critical'");
    }
}
