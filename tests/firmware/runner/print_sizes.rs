//! Prints the table of sizes in docs/firmware.md.

use runner::{LANGUAGES, PARTS, size};

fn main() {
    println!("| | Rust flash | Rust RAM | C flash | C RAM |\n|---|--:|--:|--:|--:|");
    for part in PARTS {
        let [rust, c] = LANGUAGES.map(|language| size(language, part));
        println!("| `{part}` | {} | {} | {} | {} |", rust.flash, rust.ram, c.flash, c.ram);
    }
}
