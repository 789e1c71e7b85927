//! Never over: what each key was admitted, net of refunds, is within its algorithm's bound.
//!
//! A history is within the bound if an exact limiter, given only the calls that really went and
//! at their real costs, would have admitted every one. For a token bucket that says that no span
//! holds more than the burst and what refills in it, and for a sliding window no more than the
//! count. A limiter that warms up is held to the spacing of its full rate.

use std::ops::Range;
use std::time::Duration;

use rillgate::{Algorithm, Decision};

use crate::config::Limit;
use crate::exact::{FEW, model};
use crate::run::{END, Op, Run, call, runs};

/// What a test throws at a limiter.
#[derive(Clone, Copy)]
struct Scenario {
    mix: &'static [(Op, usize)],
    /// Whether there are many more keys than slots.
    is_crowded: bool,
}

const REFUNDS: &[(Op, usize)] = &[(Op::Advance, 5), (Op::Decide, 12), (Op::Settle, 6)];
const RESERVATIONS: &[(Op, usize)] =
    &[(Op::Advance, 6), (Op::Decide, 8), (Op::Reserve, 10), (Op::Settle, 14)];
const PAUSES: &[(Op, usize)] =
    &[(Op::Advance, 8), (Op::Decide, 8), (Op::Reserve, 8), (Op::Settle, 12), (Op::Pause, 1)];
const REWINDS: &[(Op, usize)] = &[(Op::Advance, 6), (Op::Rewind, 2), (Op::Decide, 12)];
const REWOUND_REFUNDS: &[(Op, usize)] =
    &[(Op::Advance, 6), (Op::Rewind, 2), (Op::Decide, 12), (Op::Settle, 5)];

fn roomy(mix: &'static [(Op, usize)]) -> impl Fn(Algorithm) {
    move |algorithm| Scenario { mix, is_crowded: false }.check(algorithm)
}

fn crowded(mix: &'static [(Op, usize)]) -> impl Fn(Algorithm) {
    move |algorithm| Scenario { mix, is_crowded: true }.check(algorithm)
}

for_algorithms!(holds_with_refunds, roomy(REFUNDS));
for_algorithms!(holds_with_refunds_among_reservations, roomy(RESERVATIONS), buckets);
for_algorithms!(holds_with_reservations_behind_pauses, roomy(PAUSES), buckets);
for_algorithms!(holds_when_the_clock_goes_back, roomy(REWINDS));
for_algorithms!(holds_with_refunds_when_the_clock_goes_back, roomy(REWOUND_REFUNDS));
for_algorithms!(holds_in_a_full_table, crowded(REFUNDS));
for_algorithms!(holds_in_a_full_table_with_pauses_and_reservations, crowded(PAUSES));
for_algorithms!(holds_in_a_full_table_when_the_clock_goes_back, crowded(REWINDS));

/// A call that was admitted.
struct Admission {
    id: usize,
    key: usize,
    /// What it cost in the end.
    cost: u64,
    /// When it was told to go.
    at: u64,
    /// The latest time that the limiter can have taken it for, given that the clock went back.
    latest: u64,
}

impl Scenario {
    fn check(self, algorithm: Algorithm) {
        for mut run in runs(algorithm, if algorithm.is_window() { 400 } else { 200 }) {
            let made = run.now();
            // A table for one key has four slots and one floor, so its hash decides nothing.
            let (max_keys, keys) = match self.is_crowded {
                true => (1, 1..run.rng.usize(6..=12)),
                false => (100, run.rng.choice([0..1, 1..2, 0..3]).unwrap()),
            };
            let mut history = self.play(&mut run, max_keys, keys.clone());
            sort_by_turn(&mut history);
            for (key, limit) in
                keys.flat_map(|key| run.config.limits.iter().map(move |it| (key, it)))
            {
                let went = history.iter().filter(|it| it.key == key && it.cost > 0);
                assert_within_bound(&run, *limit, made, went);
            }
        }
    }

    fn play(self, run: &mut Run, max_keys: usize, keys: Range<usize>) -> Vec<Admission> {
        let limiter = run.builder().max_keys(max_keys).build().unwrap();
        let mut history: Vec<Admission> = Vec::new();
        let mut held: Vec<(usize, Decision<'_>)> = Vec::new();
        let (mut pauses, mut latest) = (vec![0; keys.end], vec![run.now(); keys.end]);
        for _ in 0..run.rng.usize(20..=if self.is_crowded { 400 } else { 150 }) {
            let (key, cost) = (run.rng.usize(keys.clone()), run.cost());
            let (call, op) = (call(&limiter, key, cost), run.op(self.mix));
            match op {
                Op::Advance => run.advance(),
                Op::Rewind => {
                    let span = run.span().saturating_mul(run.rng.u64(1..=4));
                    run.go_to(run.now().saturating_sub(span));
                }
                Op::Pause => {
                    let span = Duration::from_nanos(run.span());
                    run.note(format_args!("key {key} pause {span:?}"));
                    call.pause(span);
                    pauses[key] = pauses[key].max(run.after(Some(span)));
                }
                Op::Settle => {
                    let Some((index, decision)) = run.pick(&mut held) else { continue };
                    let Admission { id, cost, .. } = &mut history[index];
                    let real = run.lower_cost(*cost);
                    run.note(format_args!("settle #{id} from {cost} to {real}"));
                    decision.settle(real);
                    *cost = real;
                }
                _ => {
                    let within_range = Some(Duration::from_nanos(END - run.now()));
                    let (verb, decision) = match op {
                        Op::Reserve => ("reserve", call.reserve(within_range).unwrap()),
                        _ => ("decide", call.decide()),
                    };
                    let id = run.record(verb, key, cost, &decision);
                    if decision.allowed() {
                        let at = run.after(Some(decision.wait()));
                        assert!(at >= pauses[key].max(pauses[0]), "#{id} goes during a pause");
                        // Keys that share slots may also share the latest time that they saw.
                        let latest = &mut latest[if self.is_crowded { 0 } else { key }];
                        *latest = run.now().max(*latest);
                        held.push((history.len(), decision));
                        history.push(Admission { id, key, cost, at, latest: at.max(*latest) });
                    }
                }
            }
        }
        history
    }
}

/// Puts calls in the order they go. Turns that are only a few nanoseconds apart cannot be told
/// apart, and stay in the order they were given.
fn sort_by_turn(history: &mut [Admission]) {
    for index in 0..history.len() {
        let Admission { key, latest, .. } = history[index];
        let earlier = history[..index].iter().filter(|it| it.key == key).map(|it| it.latest);
        history[index].latest = earlier.filter(|&it| it <= latest + FEW).fold(latest, u64::max);
    }
    history.sort_by_key(|admission| admission.latest);
}

/// Gives each call the earliest instant that the bound allows, which must not be too late for it.
fn assert_within_bound<'a>(
    run: &Run,
    mut limit: Limit,
    made: u64,
    went: impl Iterator<Item = &'a Admission>,
) {
    if limit.algorithm == Algorithm::SmoothWarmingUp {
        limit.algorithm = Algorithm::LeakyBucket;
    }
    // A bucket refills from when it is made. A window needs no start, and takes any time as given.
    let mut now = if limit.algorithm.is_window() { 0 } else { made };
    let mut model = model(limit, &run.config.options, now);
    for &Admission { id, key, cost, at, latest } in went {
        model.advance(now.max(at));
        now = *model.ready_at(cost).start();
        assert!(
            now <= latest,
            "#{id} on key {key} went at {:?} with cost {cost}, and {} has no room until {:?}",
            Duration::from_nanos(latest),
            limit.rate,
            Duration::from_nanos(now),
        );
        model.advance(now);
        model.take(id, now, cost);
    }
}
