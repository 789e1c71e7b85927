//! What the other callers do while the victim is stopped, and afterwards.

use crate::ledger::Key;
use crate::stage::Stage;

pub type Script = fn(&Stage);

/// A named script.
pub type Interlude = (&'static str, Script);

/// A key that is used beside the victim's.
pub const NEIGHBOUR: Key = Some(1);

/// `count` keys that no scene starts with.
pub fn strangers(count: u32) -> impl Iterator<Item = Key> {
    (100..100 + count).map(Some)
}

pub const ALL: &[Interlude] = &[
    ("only time passes", |stage| stage.advance_ms(1000)),
    ("one call", |stage| _ = stage.try_acquire(stage.props.key)),
    ("a call is refunded", |stage| stage.take_and_refund(stage.props.key)),
    ("the key is used up", drain_both),
    ("the key is used up for two periods", |stage| {
        for _ in 0..6 {
            stage.drain(stage.props.key);
            stage.advance_ms(350);
        }
        stage.drain(stage.props.key);
    }),
    ("strangers take the drained slots", |stage| {
        drain_both(stage);
        stage.advance_ms(3000);
        stage.crowd();
        strangers(4).for_each(|key| stage.drain(key));
    }),
    ("strangers displace the key", |stage| {
        drain_both(stage);
        stage.crowd();
        strangers(6).for_each(|key| stage.drain(key));
    }),
    ("the rate is set again", |stage| {
        stage.advance_ms(100);
        stage.set_rate(stage.props.rates);
        drain_both(stage);
    }),
];

fn drain_both(stage: &Stage) {
    stage.drain(stage.props.key);
    stage.drain(NEIGHBOUR);
}

/// Takes all that is to be had for over a period, and again when everything has drained.
pub fn aftermath(stage: &Stage) {
    drain_both(stage);
    if stage.is_crowded() {
        strangers(4).for_each(|key| stage.drain(key));
    }
    for step in [50, 200, 350, 300, 100, 150] {
        stage.advance_ms(step);
        stage.drain(stage.props.key);
    }
    stage.rest();
    drain_both(stage);
    stage.assert_never_over();
}
