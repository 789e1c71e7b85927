//! Races a timer interrupt against the main loop, on each kind of limiter. It has the entry point,
//! and prints what runner/races.rs judges.

#![no_std]

#[cfg_attr(target_arch = "arm", path = "cortex_m.rs")]
#[cfg_attr(target_arch = "riscv32", path = "riscv.rs")]
mod board;
mod race;
mod subjects;

fn main() -> ! {
    subjects::prepare();
    for subject in &subjects::ALL {
        race::run(subject);
    }
    semihosting::process::exit(0)
}
