//! Decisions allocate nothing, and a limiter gives back all that it took.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rillgate::{Algorithm, Call, decide_all};

use crate::support::*;

// Each thread has its own counts, so that tests can run side by side.
thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
    static FREED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promises are the ones that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        FREED.set(FREED.get() + layout.size());
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes that `work` allocates, and those that it frees.
fn measure(work: impl FnOnce()) -> (usize, usize) {
    let before = (ALLOCATED.get(), FREED.get());
    work();
    (ALLOCATED.get() - before.0, FREED.get() - before.1)
}

fn use_every_verb(call: Call<'_>, algorithm: Algorithm) {
    let _ = (call.try_acquire(), call.peek().limits().count());
    call.cost(2).decide().settle(1);
    call.charge().settle(2);
    if !algorithm.is_window() {
        call.reserve(Some(SECOND)).unwrap().refund();
    }
}

#[test]
fn decisions_allocate_nothing_once_the_table_exists() {
    for algorithm in Algorithm::ALL {
        for rate in ["10/s", "10/s; 20/2s", "8/s; 9/s; 10/s; 11/s; 12/s; 13/s; 14/s; 15/s"] {
            let (limiter, clock) = manual(rate, algorithm);
            limiter.key("banned").pause(YEAR);
            let run = |keys: std::ops::Range<u32>| {
                for key in keys {
                    clock.advance(300 * MILLISECOND);
                    let [alone, keyed] = both_calls(&limiter);
                    for call in [alone, keyed, limiter.key(key), limiter.key("banned")] {
                        use_every_verb(call, algorithm);
                    }
                }
            };
            run(0..10);
            assert_eq!(measure(|| run(10..500)), (0, 0), "{rate} {algorithm}");
        }
    }
}

#[test]
fn deciding_a_few_limiters_together_allocates_nothing() {
    let (users, _) = manual("10/s; 100/minute", Algorithm::SlidingWindow);
    let (hosts, _) = manual("10/s", Algorithm::TokenBucket);
    let decide = |key: u32| decide_all([users.key(key), hosts.key(key), hosts.cost(1)]).settle(2);
    decide(0);
    assert_eq!(measure(|| (1..100).for_each(decide)), (0, 0));
}

#[test]
fn a_flood_of_a_full_table_allocates_nothing() {
    for algorithm in Algorithm::ALL {
        let (limiter, clock) = sized("5/s", algorithm, 20);
        let flood = |keys: std::ops::Range<u32>| {
            for key in keys {
                clock.advance(MILLISECOND);
                use_every_verb(limiter.key(key), algorithm);
            }
        };
        flood(0..3000);
        assert_eq!(measure(|| flood(3000..10_000)), (0, 0), "{algorithm}");
    }
}

#[test]
fn stats_account_for_the_memory_held_and_a_drop_frees_it() {
    for algorithm in Algorithm::ALL {
        let mut reported = 0;
        let (allocated, freed) = measure(|| {
            // Small enough that nothing is mapped behind the allocator's back.
            let (limiter, clock) = sized("10/minute", algorithm, 5000);
            for key in 0..10_000 {
                clock.advance(MILLISECOND);
                limiter.key(key % 5000).charge();
                limiter.key(key).pause(SECOND);
            }
            reported = limiter.stats().bytes;
        });
        assert_eq!(allocated, freed, "{algorithm}");
        assert!(allocated.abs_diff(reported) < 4096, "{algorithm}: {reported} of {allocated}");
    }
}
