//! The clock over a 32-bit counter that wraps.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

use std::cell::OnceCell;
use std::num::NonZeroU32;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use rillgate_core::{Clock, Rate, Ticks, TokenBucket};

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1000 * MILLISECOND;
const TURN: u64 = 1 << 32;

/// A clock that sees only the low half of the true count of ticks.
fn clock(hertz: u32, count: &AtomicU64) -> Ticks<impl Fn() -> u32> {
    Ticks::with(NonZeroU32::new(hertz).unwrap(), || count.load(SeqCst) as u32)
}

/// What a new clock reads at each of these true counts in turn.
fn readings<const N: usize>(hertz: u32, counts: [u64; N]) -> [u64; N] {
    let count = AtomicU64::new(0);
    let clock = &clock(hertz, &count);
    counts.map(|ticks| {
        count.store(ticks, SeqCst);
        clock.now()
    })
}

#[test]
fn a_bucket_keeps_its_rate_across_the_wrap() {
    static MILLIS: AtomicU64 = AtomicU64::new(0);
    static CLOCK: Ticks = Ticks::new(1000, || MILLIS.load(SeqCst) as u32);
    static BUCKET: TokenBucket = TokenBucket::new(Rate::per_second(1), 1);

    for (millis, is_admitted) in [(4_294_966_796, true), (499, false), (500, true), (500, false)] {
        MILLIS.store(millis, SeqCst);
        assert_eq!(BUCKET.try_acquire(&CLOCK, 1), is_admitted, "at {millis}");
    }
}

#[test]
fn a_watch_crystal_counts_whole_seconds() {
    // A tick is 30,517.578125 ns, and a turn is 131,072 s.
    assert_eq!(
        readings(32_768, [0, 1, 64, 32_768, TURN - 1, TURN]),
        [0, 30_517, 1_953_125, SECOND, 131_072 * SECOND - 30_518, 131_072 * SECOND]
    );
}

#[test]
fn no_speed_drifts_by_more_than_a_nanosecond() {
    let mut random = fastrand::Rng::with_seed(32);
    for hertz in [1, 3, 100, 1024, 32_768, 1_000_000, 11_059_200, 168_000_000, u32::MAX] {
        let count = AtomicU64::new(0);
        let clock = &clock(hertz, &count);
        // Fifty years, or as far as 10,000 readings can go.
        let longest_gap = (50 * 365 * 86_400 * u64::from(hertz) / 5000).min(TURN - 1);
        for _ in 0..10_000 {
            count.fetch_add(random.u64(..=longest_gap), SeqCst);
            let exact = u128::from(count.load(SeqCst)) * u128::from(SECOND) / u128::from(hertz);
            let now = u128::from(clock.now());
            assert!(now == exact || now == exact + 1, "{now} for {exact} at {hertz} Hz");
        }
    }
}

#[test]
fn idleness_of_just_under_a_turn_loses_nothing() {
    let counts = [7, TURN + 6, 2 * TURN + 5, 3 * TURN + 4];
    assert_eq!(readings(1000, counts), counts.map(|millis| millis * MILLISECOND));
}

#[test]
fn longer_idleness_loses_whole_turns_and_no_more() {
    assert_eq!(
        readings(1000, [7, TURN + 7, 4 * TURN + 10, 4 * TURN + 11]),
        [7, 7, 10, 11].map(|millis| millis * MILLISECOND)
    );
}

/// The readings of an interrupt at `later` that comes just after a call has read the counter, of that
/// call, and of the next.
fn interrupted(clock: &Ticks<impl Fn() -> u32>, count: &AtomicU64, later: u64) -> [u64; 3] {
    let inner = OnceCell::new();
    let outer = clock.now_by(|read| {
        let counter = read();
        inner.get_or_init(|| {
            count.store(later, SeqCst);
            clock.now()
        });
        counter
    });
    [inner.into_inner().unwrap(), outer, clock.now()].map(|time| time / MILLISECOND)
}

#[test]
fn an_interrupt_that_reads_a_later_time_is_not_taken_for_a_wrap() {
    let count = AtomicU64::new(TURN - 1);
    let clock = &clock(1000, &count);
    clock.now();
    assert_eq!(interrupted(clock, &count, TURN + 5), [TURN + 5; 3]);
}

/// The interrupt's reading is the first to count, so it loses a turn. Giving that back afterwards
/// would refill every limit that it had used.
#[test]
fn a_first_reading_that_is_interrupted_across_the_wrap_does_not_leap() {
    for after in [0, 5] {
        let count = AtomicU64::new(TURN - 1);
        assert_eq!(interrupted(&clock(1000, &count), &count, TURN + after), [after; 3]);
    }
}

#[test]
fn threads_each_read_a_time_from_within_their_call() {
    // Each thread reads after each of its own steps, so the four never leave a turn unread.
    const STEP: u64 = TURN / 16 + 1;
    const STEPS: u64 = 20_000;
    let count = AtomicU64::new(0);
    let clock = &clock(1_000_000_000, &count);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..STEPS {
                    let stepped = count.fetch_add(STEP, SeqCst) + STEP;
                    let now = clock.now();
                    assert!(stepped <= now && now <= count.load(SeqCst));
                }
            });
        }
    });
    assert_eq!(clock.now(), 4 * STEPS * STEP);
}

#[test]
#[should_panic = "hertz is zero"]
fn a_speed_of_zero_is_refused() {
    Ticks::new(0, || 0);
}
