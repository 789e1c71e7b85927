//! Too little shared memory is an error at open and a full table later, never a signal.

use std::path::{Path, PathBuf};
use std::{fs, thread};

use rillgate::Algorithm::{self, SlidingLog, SlidingWindow, TokenBucket};
use rillgate::{Budget, CircuitBreaker, Limiter, ManualClock, Semaphore, remove_store};
use rustix::fs::{FallocateFlags, fallocate, statvfs};
use rustix::process::Resource;

use crate::image::Image;
use crate::sandbox::{ROOM, sandboxed};
use crate::specimens;
use crate::support::{
    DIRECTORY, SECOND, STORE, admitted, assert_unavailable, bytes_of, edit, file_of, files, manual,
    shared, spend, with_limit,
};

const FULL: &str = "does not fit in shared memory";

/// Takes up all but `spare` bytes with a file.
fn fill(spare: u64) -> PathBuf {
    let (path, space) = (Path::new(DIRECTORY).join("filler"), statvfs(DIRECTORY).unwrap());
    let len = space.f_bavail * space.f_frsize - spare;
    fallocate(edit(&path), FallocateFlags::empty(), 0, len).unwrap();
    path
}

/// Deletes the filler, and waits out the second for which a refusal of room is remembered.
fn make_room(filler: PathBuf) {
    fs::remove_file(filler).unwrap();
    thread::sleep(SECOND + SECOND / 10);
}

#[test]
fn a_container_holds_500_quiet_limiters_of_any_algorithm() {
    sandboxed(|| {
        let clock = ManualClock::new();
        for algorithm in Algorithm::ALL {
            let open = |number: u32| manual(&number.to_string(), "100/minute", algorithm, &clock);
            let limiters: Vec<_> = (0..500).map(|it| open(it).build().unwrap()).collect();
            for _ in 0..3 {
                clock.advance(7 * SECOND);
                for limiter in &limiters {
                    assert!((0..5).all(|key| limiter.key(key).try_acquire()));
                }
            }
            assert!(limiters.iter().all(|limiter| limiter.stats().degraded == 0));
            let bytes: u64 = files().iter().map(|path| bytes_of(path)).sum();
            println!("{algorithm}: {} bytes each", bytes / 500);
            remove_store(STORE).unwrap();
        }
    });
}

#[test]
fn every_other_kind_starts_small_enough_for_500_to_fit() {
    sandboxed(|| {
        let budget = Budget::builder().rate("calls", "9/s").rate("tokens", "900/s").concurrency(4);
        for path in [
            file_of(|| Semaphore::builder(4).store(STORE).name("semaphore").build()),
            file_of(|| Semaphore::adaptive().store(STORE).name("adaptive").build()),
            file_of(|| budget.store(STORE).name("budget").build()),
            file_of(|| CircuitBreaker::builder().store(STORE).name("breaker").build()),
        ] {
            println!("{}: {} bytes", path.display(), bytes_of(&path));
            assert!(bytes_of(&path) < ROOM / 500);
        }
    });
}

#[test]
fn a_semaphore_takes_room_in_proportion_to_the_permits_held() {
    sandboxed(|| {
        let semaphore = Semaphore::builder(1000).store(STORE).name("pool").build().unwrap();
        let _held: Vec<_> = (0..1000).map(|_| semaphore.try_acquire().unwrap()).collect();
        // A record takes 32 bytes.
        let bytes = bytes_of(files().first().unwrap());
        assert!(bytes <= 8 * 32 * 1000, "{bytes} bytes");
    });
}

/// Brings `keys` keys to a limit of 3 an hour, twice, and checks that none gets more than that.
/// It returns how many got all of it.
fn flood(limiter: &Limiter, clock: &ManualClock, keys: usize) -> usize {
    let mut taken = vec![0; keys];
    for _ in 0..2 {
        for (key, taken) in taken.iter_mut().enumerate() {
            *taken += admitted(limiter.key(key as u64), 2);
        }
        // Far enough for a window's next bucket, and not for a bucket's next token.
        clock.advance(400 * SECOND);
    }
    assert_eq!(taken.iter().position(|&taken| taken > 3), None, "a key got more than its limit");
    taken.iter().filter(|&&taken| taken == 3).count()
}

/// A slot takes 16 bytes and a ring about a hundred more, so only a bucket has room for them all.
fn survives_a_million_keys(algorithm: Algorithm, least_keys: usize) {
    let clock = ManualClock::new();
    let limiter = manual("busy", "3/hour", algorithm, &clock).build().unwrap();
    let served = flood(&limiter, &clock, 1_000_000);
    let bytes = bytes_of(files().first().unwrap());
    println!("{algorithm}: {bytes} bytes, {served} keys served in full, {:?}", limiter.stats());
    assert!(limiter.stats().keys >= least_keys && bytes < ROOM);
    assert_eq!(spend(shared("neighbour", "5/day"), 1), 4);
}

#[test]
fn a_container_holds_a_token_bucket_flooded_with_keys() {
    sandboxed(|| survives_a_million_keys(TokenBucket, 1_000_000));
}

#[test]
fn a_container_holds_a_sliding_window_flooded_with_keys() {
    sandboxed(|| survives_a_million_keys(SlidingWindow, 100_000));
}

#[test]
fn a_container_holds_a_sliding_log_flooded_with_keys() {
    sandboxed(|| survives_a_million_keys(SlidingLog, 100_000));
}

#[test]
fn no_room_is_an_error_for_a_new_segment_and_none_for_an_old_one() {
    sandboxed(|| {
        spend(shared("old", "5/day"), 1);
        for (spare, left) in [(0, 3), (4096, 2)] {
            let (filler, before) = (fill(spare), files());
            assert_unavailable(shared("new", "5/day").build(), FULL);
            assert_unavailable(Semaphore::builder(1).store(STORE).name("new").build(), FULL);
            assert_eq!(files(), before);
            assert_eq!(spend(shared("old", "5/day"), 1), left);
            fs::remove_file(filler).unwrap();
        }
        assert_eq!(spend(shared("new", "5/day"), 1), 4);
    });
}

#[test]
fn a_copy_with_holes_and_no_room_to_fill_them_is_an_error() {
    sandboxed(|| {
        let specimen = specimens::all().into_iter().find(|it| it.name() == "rings").unwrap();
        Image::stored("rings").put_in_place();
        fill(0);
        assert_unavailable(specimen.exercise(&mut fastrand::Rng::with_seed(0)), FULL);
    });
}

#[test]
fn every_call_returns_when_there_is_no_room_to_grow() {
    sandboxed(|| {
        let specimens = specimens::all();
        specimens.iter().for_each(|specimen| _ = specimen.make());
        fill(0);
        for (specimen, seed) in specimens.iter().flat_map(|it| (0..20).map(move |seed| (it, seed)))
        {
            println!("{}, seed {seed}", specimen.name());
            specimen.exercise(&mut fastrand::Rng::with_seed(seed)).unwrap();
        }
    });
}

#[test]
fn a_table_with_no_room_is_full_and_grows_when_room_returns() {
    sandboxed(|| {
        let clock = ManualClock::new();
        let open = |it: Algorithm| manual(it.name(), "3/hour", it, &clock).build().unwrap();
        let limiters = [TokenBucket, SlidingWindow, SlidingLog].map(open);
        let filler = fill(0);
        for limiter in &limiters {
            assert_eq!(admitted(limiter.key("throttled"), 5), 3);
            let slots = limiter.stats().slots;
            flood(limiter, &clock, 5000);
            assert!(!limiter.key("throttled").try_acquire());
            assert!(limiter.key("newcomer").decide().degraded());
            assert_eq!(limiter.stats().slots, slots);
        }
        make_room(filler);
        clock.advance(3 * 3600 * SECOND);
        for limiter in &limiters {
            let degraded = limiter.stats().degraded;
            assert_eq!(flood(limiter, &clock, 5000), 5000);
            assert_eq!(limiter.stats().degraded, degraded);
        }
    });
}

#[test]
fn a_throttled_key_stays_throttled_when_its_full_table_grows_again() {
    sandboxed(|| {
        let clock = ManualClock::new();
        let open = |it: Algorithm| manual(it.name(), "3/hour", it, &clock).build().unwrap();
        let limiters = [TokenBucket, SlidingWindow, SlidingLog].map(open);
        let round = |it: &Limiter| Vec::from_iter((0..2000).map(|key| admitted(it.key(key), 2)));
        let filler = fill(0);
        let before = limiters.each_ref().map(round);
        make_room(filler);
        for (limiter, before) in limiters.iter().zip(before) {
            assert!(round(limiter).iter().zip(before).all(|(after, before)| before + after <= 3));
        }
    });
}

#[test]
fn a_log_with_no_room_for_wider_rings_keeps_its_bound() {
    sandboxed(|| {
        let clock = ManualClock::new();
        let limiter = manual("log", "200/minute", SlidingLog, &clock).build().unwrap();
        fill(0);
        // A call every 100 ms, so that 600 in a row lie within a minute.
        let step = |_| {
            clock.advance(SECOND / 10);
            limiter.key("ann").try_acquire()
        };
        let answers: Vec<_> = (0..3000).map(step).collect();
        let most = answers.windows(600).map(|span| span.iter().filter(|&&it| it).count()).max();
        assert_eq!(most, Some(200));
    });
}

#[test]
fn a_semaphore_with_no_room_refuses_until_room_returns() {
    sandboxed(|| {
        let semaphore = Semaphore::builder(1000).store(STORE).name("pool").build().unwrap();
        let unkeyed = || Vec::from_iter((0..1001).filter_map(|_| semaphore.try_acquire()));
        let keyed = || Vec::from_iter((0..1000).filter_map(|it| semaphore.key(it).try_acquire()));
        let filler = fill(0);
        assert!((1..1000).contains(&unkeyed().len()));
        assert!((1..1000).contains(&keyed().len()));
        assert_eq!(semaphore.available(), 1000);
        make_room(filler);
        assert_eq!((unkeyed().len(), keyed().len()), (1000, 1000));
    });
}

#[test]
fn a_new_shape_takes_the_room_of_the_last_one_once_that_is_unused() {
    sandboxed(|| {
        let old = shared("api", "5/day").build().unwrap();
        assert!((0..10_000).all(|key| old.key(key).try_acquire()));
        fill(0);
        assert_unavailable(shared("other", "5/hour").build(), FULL);
        drop(old);
        assert_unavailable(shared("other", "5/hour").build(), FULL);
        assert_eq!(spend(shared("api", "5/hour"), 1), 4);
    });
}

#[test]
fn a_limit_on_file_size_is_an_error_at_open_and_a_full_table_later() {
    sandboxed(|| {
        let clock = ManualClock::new();
        let open = || manual("api", "3/hour", SlidingWindow, &clock).build();
        assert_unavailable(with_limit(Resource::Fsize, 1024, open), "too large");
        assert!(files().is_empty());
        with_limit(Resource::Fsize, 256 << 10, || {
            let limiter = open().unwrap();
            flood(&limiter, &clock, 50_000);
            assert!(limiter.stats().degraded > 0);
        });
    });
}
