//! Chooses the link script.

use std::env;

fn main() {
    let is_arm = env::var("CARGO_CFG_TARGET_ARCH").unwrap() == "arm";
    println!("cargo::rerun-if-changed=link");
    println!("cargo::rustc-link-search={}/link", env::var("CARGO_MANIFEST_DIR").unwrap());
    // cortex-m-rt's link.x includes memory.x.
    println!("cargo::rustc-link-arg=-T{}", if is_arm { "link.x" } else { "riscv.x" });
}
