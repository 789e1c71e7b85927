//! Semaphores in fixed storage, used as firmware uses them.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

use rillgate_core::{KeyedSemaphore, Secret, Semaphore};

const SECRET: Secret = Secret::new(0x5eed);

#[test]
fn a_static_semaphore_is_weighted_and_can_be_resized() {
    static DMA: Semaphore = Semaphore::new(5);
    let three = DMA.try_acquire(3).unwrap();
    assert!(DMA.try_acquire(3).is_none() && DMA.try_acquire(u64::MAX).is_none());
    assert_eq!(DMA.available(), 2);
    DMA.resize(2);
    assert!(DMA.available() == 0 && DMA.try_acquire(1).is_none());
    drop(three);
    assert_eq!(DMA.available(), 2);
}

#[test]
fn each_key_of_a_static_semaphore_has_the_whole_capacity() {
    static PEERS: KeyedSemaphore<4> = KeyedSemaphore::new(2, SECRET);
    let (a, _b) = (PEERS.try_acquire("a", 2).unwrap(), PEERS.try_acquire("b", 1).unwrap());
    assert!(PEERS.try_acquire("a", 1).is_none());
    PEERS.resize(3);
    assert_eq!(["a", "b", "c"].map(|key| PEERS.available(key)), [1, 2, 3]);
    drop(a);
    assert_eq!(PEERS.available("a"), 3);
}

#[test]
fn a_full_table_refuses_a_new_key_until_a_slot_is_released() {
    static PEERS: KeyedSemaphore<1> = KeyedSemaphore::new(1, SECRET);
    let mut held: Vec<_> = (0..4_u32).map(|key| PEERS.try_acquire(key, 1).unwrap()).collect();
    assert!(PEERS.try_acquire(4_u32, 1).is_none());
    held.pop();
    assert!((4..1000_u32).all(|key| PEERS.try_acquire(key, 1).is_some()));
    assert!((0..3_u32).all(|key| PEERS.available(key) == 0));
}
