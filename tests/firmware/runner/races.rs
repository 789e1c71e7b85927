//! A timer interrupt and the main loop share each kind of limiter. rust/src/race.rs says how.

use runner::{Chip, M0, M4F, RV32};

/// Each is a second long, and is used up.
const ROUNDS: u32 = 2000;

const TOTALS: [(&str, u32); 13] = [
    ("sliding_window", 5 * ROUNDS),
    ("sliding_log", 5 * ROUNDS),
    ("sliding_counter", 5 * ROUNDS),
    ("fixed_window", 5 * ROUNDS),
    // A burst of seven, then three a second.
    ("token_bucket", 7 + 3 * (ROUNDS - 1)),
    ("leaky_bucket", ROUNDS),
    // Three stored and one on credit, then three a second.
    ("smooth_bursty", 4 + 3 * (ROUNDS - 1)),
    // The cold call costs 1.8 s, which skips a round. Each later one costs from 0.9 to 0.95 s.
    ("smooth_warming_up", ROUNDS - 1),
    // Three keys at two a second.
    ("keyed", 6 * ROUNDS),
    ("semaphore", 4 * ROUNDS),
    // Three probes, which time out each second.
    ("breaker_probes", 3 * ROUNDS),
    // It opens on its 10,000th failure, so it must have counted every one.
    ("breaker_failures", 10_000),
    // A burst of 100, then one for each round of 2²⁶ ticks: 32 wraps.
    ("ticks", 100 + (ROUNDS - 1)),
];

struct Race {
    name: &'static str,
    expected: u32,
    by_main: u32,
    by_interrupt: u32,
    /// Calls that an interrupt was admitted to while the main loop was inside one.
    nested: u32,
}

fn races(chip: &Chip, image: &str) -> Vec<Race> {
    let printed = chip.boot(image);
    print!("{printed}");
    assert_eq!(printed.lines().count(), TOTALS.len());
    let race = |(line, (name, expected)): (&str, (&'static str, u32))| {
        let counts = line.strip_prefix(name).unwrap().split_whitespace();
        let counts: Vec<u32> = counts.map(|count| count.parse().unwrap()).collect();
        let [by_main, by_interrupt, nested] = counts.try_into().unwrap();
        Race { name, expected, by_main, by_interrupt, nested }
    };
    printed.lines().zip(TOTALS).map(race).collect()
}

fn assert_exact(chip: &Chip, image: &str) {
    for Race { name, expected, by_main, by_interrupt, nested } in races(chip, image) {
        assert_eq!(by_main + by_interrupt, expected, "{name}");
        assert!(by_main >= 100 && nested >= 100, "{name} was hardly raced");
    }
}

/// The control: the same races must fail when nothing keeps the interrupt out. It has to land within
/// a few instructions, so a race of long calls may escape.
fn assert_updates_are_lost(chip: &Chip, image: &str) {
    let mut exact = races(chip, image);
    exact.retain(|race| race.by_main + race.by_interrupt == race.expected);
    assert!(exact.len() <= 2, "{} races needed no critical section", exact.len());
}

macro_rules! on {
    ($($module:ident: $chip:ident, $guarded:expr, $unguarded:expr;)*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn an_interrupt_and_the_main_loop_admit_exact_totals() {
                assert_exact(&$chip, &$guarded);
            }

            #[test]
            fn with_an_empty_critical_section_they_do_not() {
                assert_updates_are_lost(&$chip, &$unguarded);
            }
        }
    )*};
}

fn in_c(chip: &Chip, hooks: &str) -> String {
    chip.c(&["race.c", "subjects.c", hooks]).unwrap_or_else(|error| panic!("{error}"))
}

on! {
    rust_on_cortex_m0: M0, M0.rust("races"), M0.rust("unguarded");
    rust_on_cortex_m4f: M4F, M4F.rust("races"), M4F.rust("unguarded");
    rust_on_rv32: RV32, RV32.rust("races"), RV32.rust("unguarded");
    c_on_cortex_m0: M0, in_c(&M0, "guarded.c"), in_c(&M0, "unguarded.c");
    c_on_cortex_m4f: M4F, in_c(&M4F, "guarded.c"), in_c(&M4F, "unguarded.c");
}
