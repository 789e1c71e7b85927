//! A limit whose policy is chosen, and changed, at run time.

use core::borrow::Borrow;

use crate::algorithm::{Bucket, Fixed, Mechanism, Sliding, Time, Tokens, WarmUp};
use crate::limit::{Grant, Limit, Outcome, Verb};
pub use crate::published::Published;
use crate::published::Typed;
use crate::slot::Place;
use crate::table::{self, Memory};
use crate::time::{Clock, Start};
use crate::{Algorithm, Policy};

/// Which mechanism a limit runs on. It is fixed for the limit's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Prepaid,
    Tokens,
    Time,
    Fixed,
    Sliding,
    WarmUp,
}

impl Kind {
    fn of(policy: &Policy) -> Self {
        use Algorithm::*;
        match policy.algorithm() {
            // Room that follows the rate is a span of time, so counting in time rescales it.
            SmoothBursty if policy.options().burst.is_none() => Self::Time,
            TokenBucket => Self::Prepaid,
            LeakyBucket | SmoothBursty => Self::Tokens,
            FixedWindow => Self::Fixed,
            SlidingWindow | SlidingLog | SlidingCounter => Self::Sliding,
            SmoothWarmingUp => Self::WarmUp,
        }
    }
}

/// Evaluates `$body` with `$M` as the limit's mechanism and `$source` as its parameters.
macro_rules! dispatch {
    ($live:ident, |$source:ident: $M:ident| $body:expr) => {
        dispatch!(@ $live, $source, $M, $body,
            Prepaid: Bucket<Tokens, true>, Tokens: Bucket<Tokens, false>, Time: Bucket<Time, false>,
            Fixed: Fixed, Sliding: Sliding, WarmUp: WarmUp)
    };
    (@ $live:ident, $source:ident, $M:ident, $body:expr, $($kind:ident: $mechanism:ty),*) => {
        match $live.kind {$(
            Kind::$kind => {
                type $M = $mechanism;
                let $source = $live.published.borrow().typed::<$M>();
                $body
            }
        )*}
    };
}

/// Something that depends only on a limit's mechanism. See [`Live::choose`].
pub trait Choice {
    /// The one for `M`.
    fn of<M: Mechanism>() -> Self;
}

/// The parameters of one limit. Its keys' states are elsewhere: each call names the [`Place`]s of
/// its key's state and of its last reservation, as in a [`Limit`].
#[derive(Debug)]
pub struct Live<P = Published> {
    kind: Kind,
    published: P,
    start: Start,
}

impl Live {
    /// A limit that is made at `start`.
    pub fn new(policy: &Policy, start: Start) -> Self {
        Self::new_in(Published::default(), policy, start)
    }
}

impl<W: Borrow<Published>> Live<W> {
    /// A limit that is made at `start`, in memory that nobody else can see yet.
    pub fn new_in(published: W, policy: &Policy, start: Start) -> Self {
        let live = Self::over(published, policy, start);
        dispatch!(live, |source: M| source.init(&M::new(policy, start)));
        live
    }

    /// The limit that was made in `published` at `start`, from a policy of the same
    /// [shape](Policy::shape).
    pub fn over(published: W, policy: &Policy, start: Start) -> Self {
        Self { kind: Kind::of(policy), published, start }
    }

    /// Changes the rate or burst, keeping what every key has used.
    ///
    /// `policy` must have the [shape](Policy::shape) of this limit's own, or come from
    /// [`Policy::with_rate`] on it. Callers of this must take turns. Decisions go on meanwhile.
    pub fn set(&self, policy: &Policy, clock: &impl Clock) {
        dispatch!(self, |source: M| source.publish(&M::new(policy, self.start), clock));
    }

    /// Makes the choice for this limit's mechanism. That lets a caller pick, once, code that was
    /// compiled for just that mechanism.
    pub fn choose<C: Choice>(&self) -> C {
        dispatch!(self, |_source: M| C::of::<M>())
    }

    /// The limit on one place. `M` must be the mechanism that [`choose`](Self::choose) names.
    #[inline(always)]
    pub fn limit<M: Mechanism, P, B>(&self, (place, booked): (P, B)) -> Limit<Typed<'_, M>, P, B> {
        Limit { source: self.published.borrow().typed(), place, booked }
    }

    /// Decides a call. See [`Limit::run`].
    #[inline(always)]
    pub fn run<const REPORT: bool>(
        &self,
        places: (impl Place + Copy, impl Place + Copy),
        clock: &impl Clock,
        verb: Verb,
        cost: u64,
    ) -> Outcome {
        dispatch!(self, |_source: M| self.limit::<M, _, _>(places).run::<REPORT>(clock, verb, cost))
    }

    /// Corrects a grant to its real cost. See [`Limit::settle`].
    pub fn settle(
        &self,
        places: (impl Place + Copy, impl Place + Copy),
        clock: &impl Clock,
        grant: Grant,
        real: u64,
    ) {
        dispatch!(self, |_source: M| self.limit::<M, _, _>(places).settle(clock, grant, real));
    }

    /// How many keys in `memory` have usage that has not drained.
    pub fn live_keys(&self, memory: &impl Memory, clock: &impl Clock) -> usize {
        let now = clock.now();
        dispatch!(self, |source: M| table::live_keys(memory, &source.get(clock).0, now))
    }
}
