//! Rust's part in shared.test.mjs.

use std::error::Error;
use std::{env, fs, io};

use rillgate::Limiter;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().collect();
    let [_, store, file, rate, tries] = &arguments[..] else {
        return Err("give a store, a file, a rate and a number of tries".into());
    };
    let limiter = Limiter::builder(rate).store(store).name("façade").build()?;
    println!("ready");
    io::read_to_string(io::stdin())?;

    for line in fs::read(file)?.split_inclusive(|&byte| byte == b'\n') {
        let bytes = &line[..line.len() - 1];
        // Only a key with a lone surrogate cannot be text.
        let call = str::from_utf8(bytes).map_or(limiter.key(bytes), |text| limiter.key(text));
        println!("{}", (0..tries.parse::<u32>()?).filter(|_| call.try_acquire()).count());
    }
    Ok(())
}
