//! The `rillgate` crate on 32-bit Arm Linux, which has no 128-bit compare-and-swap.

#![cfg(target_arch = "arm")]

use rillgate::Limiter;

#[test]
fn shared_memory_is_refused_with_the_reason() {
    let error = Limiter::builder("1/s").store("shm://arm32").name("api").build().unwrap_err();
    assert_eq!(
        error.to_string(),
        "store shm://arm32: shared memory is not supported on a processor with no 128-bit \
         compare-and-swap"
    );
}
