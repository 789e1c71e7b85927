//! The examples, and the page that quotes them.

use std::fs;

use runner::{M0, M4F, root};

/// Three at once and then one each 500 ms, across the wrap.
const LOG: &str = "\
overrun at 4294966296 ms
overrun at 4294966297 ms
overrun at 4294966298 ms
overrun at 4294966796 ms
overrun at 0 ms
overrun at 500 ms
overrun at 1000 ms
";

/// By its last try, at 3599.6 s, the bucket has had 36,000 + 35,996 ms. That is 179 packets.
const RADIO: &str = "\
hour 0: sliding_window 36000 ms, token_bucket 71600 ms
hour 1: sliding_window 36000 ms, token_bucket 36000 ms
hour 2: sliding_window 36000 ms, token_bucket 36000 ms
";

fn assert_prints(example: &str, expected: &str) {
    for chip in [M0, M4F] {
        assert_eq!(chip.boot(&chip.rust(example)), expected, "Rust on {}", chip.target);
        let image = chip.c(&[&format!("examples/{example}.c"), "guarded.c"]);
        let image = image.unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(chip.boot(&image), expected, "C on {}", chip.target);
    }
}

#[test]
fn an_interrupt_logs_two_lines_a_second_while_its_counter_wraps() {
    assert_prints("log", LOG);
}

#[test]
fn a_window_holds_a_radio_to_one_percent_where_a_bucket_allows_two() {
    assert_prints("radio", RADIO);
}

#[test]
fn the_manual_quotes_only_code_that_is_run() {
    let read = |path: &str| fs::read_to_string(root().join(path)).unwrap();
    let sources = [
        "rust/examples/log.rs",
        "rust/examples/radio.rs",
        "c/examples/log.c",
        "c/examples/radio.c",
        "c/guarded.c",
    ];
    let sources = sources.map(|path| read(&format!("tests/firmware/{path}")));
    let page = read("docs/firmware.md");
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let code: Vec<_> = blocks.filter(|(language, _)| ["rust", "c"].contains(language)).collect();
    assert_eq!(code.len(), sources.len());
    for (_, block) in code {
        assert!(sources.iter().any(|source| source.contains(block)), "no example has:\n{block}");
    }
    assert!(page.contains(RADIO));
}
