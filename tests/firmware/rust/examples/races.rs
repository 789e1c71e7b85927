//! The races, with the critical section of the `cortex-m` or `riscv` crate.

#![no_std]
#![no_main]

use firmware as _;
