//! The counts under express-rate-limit.

use rillgate::Tally;

use crate::hot::Context;
use crate::units::milliseconds;

/// By the verb, adds a hit, reads, takes a hit off, resets, or clears every key. The first two post the
/// count as the cost, and the wait until it is forgotten.
#[inline]
pub fn count(context: &Context, key: Option<&[u8]>) -> Option<()> {
    let (board, key) = (context.board(), key?);
    let tally = context.objects.find::<Tally>(board.id.get())?;
    let post = |hits: rillgate::Hits| {
        board.cost.set(hits.count as f64);
        board.reset_after.set(milliseconds(Some(hits.reset_after)));
    };
    match board.verb.get() as u8 {
        0 => post(tally.add(key, 1)),
        1 => post(tally.get(key)),
        2 => tally.subtract(key, 1),
        3 => tally.reset(key),
        _ => tally.clear(),
    }
    Some(())
}
