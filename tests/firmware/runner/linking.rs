//! What a program gets when it links the core, and how large that is.

use runner::{Chip, LANGUAGES, M0, M4F, PARTS, run, size};

fn symbols(options: &str, file: &str) -> Vec<String> {
    let names = run(&format!("arm-none-eabi-nm --demangle --format=just-symbols {options} {file}"));
    names.lines().map(str::to_owned).collect()
}

/// Cortex-M0 has no floating point of its own, so it calls `__aeabi_fmul`, `__aeabi_ui2d` and so on.
fn is_float(symbol: &str) -> bool {
    symbol.strip_prefix("__aeabi_").is_some_and(|name| {
        name.starts_with(['f', 'd']) || name.ends_with("2f") || name.ends_with("2d")
    })
}

fn is_unwanted(symbol: &str) -> bool {
    is_float(symbol) || ["panic", "unwind", "alloc", "fmt"].iter().any(|it| symbol.contains(it))
}

/// Links one function of everything.rs.
fn link_rust(entry: &str) -> Result<String, String> {
    M0.link(&[], &format!("-Wl,-e,{entry} {}", M0.rust("libeverything.a")))
}

fn assert_lean(file: &str) {
    let mut found = symbols("", file);
    assert!(found.iter().any(|symbol| symbol.contains("rillgate_core")), "{found:?}");
    found.retain(|symbol| is_unwanted(symbol));
    assert!(found.is_empty(), "{file} has {found:#?}");
}

#[test]
fn no_rust_call_links_a_panic_an_allocator_formatting_or_a_float() {
    assert_lean(&link_rust("everything").unwrap_or_else(|error| panic!("{error}")));
}

#[test]
fn careless_rust_is_found_to_link_a_panic_and_a_float() {
    let error = link_rust("careless").unwrap_err();
    assert!(error.contains("undefined reference to `a_panic_is_reachable'"), "{error}");

    let found = symbols("", &link_rust("careless,--defsym=a_panic_is_reachable=1").unwrap());
    assert!(found.iter().any(|symbol| is_float(symbol)), "{found:?}");
    assert!(found.iter().any(|it| it.contains("panic_fmt") && is_unwanted(it)), "{found:?}");
}

#[test]
fn the_c_library_has_no_panic_allocator_formatting_or_float() {
    for library in [M0, M4F].iter().map(Chip::c_library) {
        assert_lean(&library);
    }
}

#[test]
fn the_c_library_needs_only_its_two_hooks_and_exports_only_its_own_names() {
    for library in [M0, M4F].iter().map(Chip::c_library) {
        let needed = symbols("--undefined-only", &library);
        assert_eq!(needed, ["rillgate_enter_critical", "rillgate_leave_critical"]);
        let exported = symbols("--defined-only --extern-only", &library);
        assert!(exported.iter().all(|it| it.starts_with("rillgate_core_")), "{exported:?}");
    }
}

#[test]
fn a_token_bucket_takes_2_kib_of_flash_and_64_bytes_of_ram_at_most() {
    for language in LANGUAGES {
        let size = size(language, "token_bucket");
        assert!(size.flash <= 2048 && size.ram <= 64, "{language:?}: {size:?}");
    }
}

#[test]
fn each_measured_part_links_with_no_libc() {
    for (language, part) in LANGUAGES.iter().flat_map(|&it| PARTS.map(|part| (it, part))) {
        let size = size(language, part);
        assert!(size.flash > 100 && size.ram >= 16, "{language:?} {part} was optimised away");
    }
}
