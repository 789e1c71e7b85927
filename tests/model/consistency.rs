//! A limiter's answers agree with each other to the nanosecond, with no tolerance.
//!
//! Each run has a twin, which is spared every peek and every call that is refused.

use std::time::Duration;

use rillgate::{Algorithm, Call, Decision, Standing};

use crate::run::{END, Op, Run, call, runs};

const MIX: &[(Op, usize)] = &[
    (Op::Advance, 30),
    (Op::Decide, 30),
    (Op::TryAcquire, 10),
    (Op::Reserve, 6),
    (Op::Charge, 3),
    (Op::Settle, 12),
    (Op::Pause, 1),
    (Op::Reset, 1),
    (Op::SetRate, 2),
];

for_algorithms!(retry_after_is_exact, |algorithm| play(algorithm, retry_after_is_exact));
for_algorithms!(remaining_is_what_fits, |algorithm| play(algorithm, remaining_is_what_fits));
for_algorithms!(peeks_and_refusals_change_nothing, |algorithm| play(algorithm, twins_agree));

fn retry_after_is_exact(run: &Run, call: Call<'_>, _twin: Call<'_>) {
    let (now, ready) = (run.now(), run.after(call.peek().retry_after()));
    if (now + 1..=END).contains(&ready) {
        run.go_to(ready - 1);
        assert_eq!(call.peek().retry_after(), Some(Duration::from_nanos(1)));
        assert!(!call.try_acquire(), "admitted a nanosecond before {ready}");
        run.go_to(ready);
        assert!(call.peek().allowed(), "refused at {ready}");
        run.go_to(now);
    }
}

fn remaining_is_what_fits(run: &Run, call: Call<'_>, _twin: Call<'_>) {
    let decision = call.peek();
    let remaining = decision.remaining();
    assert_eq!(remaining >= 1, call.cost(1).peek().allowed(), "{decision:?}");
    assert!(remaining <= decision.limit(), "{decision:?}");
    assert_eq!(Some(remaining), decision.limits().map(|limit| limit.remaining).min());
    let algorithm = run.config.limits[0].algorithm;
    if remaining >= 1 && (algorithm.is_window() || algorithm == Algorithm::TokenBucket) {
        assert!(call.cost(remaining).peek().allowed(), "{decision:?}");
        assert!(!call.cost(remaining + 1).peek().allowed(), "{decision:?}");
    }
}

fn twins_agree(_run: &Run, call: Call<'_>, twin: Call<'_>) {
    assert_eq!(standings(&call.peek()), standings(&twin.peek()));
}

fn standings(decision: &Decision<'_>) -> Vec<Standing> {
    decision.limits().collect()
}

/// Plays random steps, and after each gives `check` some call and the same on the twin.
fn play(algorithm: Algorithm, check: fn(&Run, Call<'_>, Call<'_>)) {
    for mut run in runs(algorithm, 300) {
        let limiters = [(); 2].map(|()| run.builder().max_keys(100).build().unwrap());
        let (keys, mut held) = (run.rng.usize(..3)..3, Vec::new());
        for _ in 0..200 {
            let (key, cost) = (run.rng.usize(keys.clone()), run.cost());
            let calls @ [call, twin] = limiters.each_ref().map(|it| call(it, key, cost));
            let foreseen = call.peek();
            match run.op(MIX) {
                Op::Advance => run.advance(),
                Op::Decide => {
                    let decision = call.decide();
                    let id = run.record("decide", key, cost, &decision);
                    assert_eq!(decision.allowed(), foreseen.allowed());
                    if decision.allowed() {
                        assert_eq!(decision.remaining(), call.peek().remaining());
                        held.push((id, cost, [decision, twin.decide()]));
                    } else {
                        assert_eq!(standings(&decision), standings(&foreseen));
                        decision.settle(cost / 2);
                    }
                }
                Op::TryAcquire => {
                    let allowed = call.try_acquire();
                    run.note(format_args!("key {key} try_acquire {cost}: {allowed}"));
                    assert_eq!(allowed, foreseen.allowed());
                    assert!(!allowed || twin.decide().allowed());
                }
                Op::Reserve => {
                    let decision = call.reserve(run.max_wait()).unwrap();
                    let id = run.record("reserve", key, cost, &decision);
                    if decision.allowed() {
                        assert_eq!(Some(decision.wait()), foreseen.retry_after());
                        held.push((id, cost, [decision, twin.reserve(None).unwrap()]));
                    }
                }
                Op::Charge => {
                    let decisions = calls.map(Call::charge);
                    held.push((run.record("charge", key, cost, &decisions[0]), cost, decisions));
                }
                Op::Settle => {
                    let Some((id, charged, decisions)) = run.pick(&mut held) else { continue };
                    let real = run.lower_cost(charged + charged / 4);
                    run.note(format_args!("settle #{id} from {charged} to {real}"));
                    decisions.into_iter().for_each(|decision| decision.settle(real));
                }
                Op::Pause => {
                    let span = Duration::from_nanos(run.span());
                    run.note(format_args!("key {key} pause {span:?}"));
                    calls.into_iter().for_each(|call| call.pause(span));
                }
                Op::Reset => {
                    run.note(format_args!("key {key} reset"));
                    calls.into_iter().for_each(Call::reset);
                }
                Op::SetRate => run.set_rate(&limiters.each_ref()),
                Op::Rewind => unreachable!(),
            }
            foreseen.settle(cost + 1);
            check(&run, call, twin);
        }
    }
}
