//! `include/rillgate.h` is what cbindgen writes. `make header` rewrites it.

use std::{env, fs};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_header_has_not_drifted_from_the_code() {
    let config = cbindgen::Config::from_file(format!("{CRATE}/cbindgen.toml")).unwrap();
    let builder =
        cbindgen::Builder::new().with_config(config).with_src(format!("{CRATE}/src/lib.rs"));
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);
    let path = format!("{CRATE}/../include/rillgate.h");
    if env::var_os("WRITE_HEADER").is_some() {
        fs::write(&path, &header).unwrap();
    }
    assert!(fs::read(&path).unwrap() == header, "the header is out of date: run `make header`");
}
