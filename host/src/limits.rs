//! The blueprint of a limiter: its checked limits, and how they are laid out and declared.

use std::sync::Arc;

use rillgate_core::Policy;

use crate::limiter::Shared;
use crate::redis::Terms;
use crate::store::{Blueprint, Ground};

/// A limiter's limits, in the order written.
#[derive(Clone, Debug)]
pub(crate) struct Limits(pub Vec<Policy>);

/// Numbers as text, for a shape or a setting.
pub(crate) fn spell(numbers: impl IntoIterator<Item = u64>) -> String {
    numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(",")
}

/// A fraction in its lowest terms.
pub(crate) fn lowest_terms(above: u128, below: u128) -> (u128, u128) {
    let (mut divisor, mut rest) = (above, below);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    (above / divisor, below / divisor)
}

/// Makes something of each item in the order of `rank`, and returns them in their own order. So a
/// layout does not depend on the order in which its parts were written.
pub(crate) fn in_order<T, K: Ord, U>(
    items: &[T],
    rank: impl Fn(&T) -> K,
    mut make: impl FnMut(&T) -> U,
) -> Vec<U> {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_key(|&index| rank(&items[index]));
    let mut made: Vec<_> = order.into_iter().map(|index| (index, make(&items[index]))).collect();
    made.sort_by_key(|&(index, _)| index);
    made.into_iter().map(|(_, it)| it).collect()
}

/// The order in which limits are laid out.
pub(crate) fn rank(policy: &Policy) -> (&'static str, [u64; 7]) {
    (policy.algorithm().name(), policy.shape())
}

impl Limits {
    /// The limits in the order that they are laid out.
    pub fn ranked(&self) -> Vec<Policy> {
        let mut policies = self.0.clone();
        policies.sort_by_key(rank);
        policies
    }

    fn spell(&self, describe: impl Fn(&Policy) -> String) -> String {
        self.ranked().iter().map(describe).collect::<Vec<_>>().join(";")
    }
}

impl Blueprint for Limits {
    type Made = Shared;

    const KIND: &'static str = "limiter";

    fn shape(&self) -> String {
        self.spell(|policy| format!("{}:{}", policy.algorithm(), spell(policy.shape())))
    }

    fn setting(&self) -> String {
        self.spell(|policy| spell(policy.setting()))
    }

    fn assemble(&self, ground: &mut Ground) -> Arc<Shared> {
        Arc::new_cyclic(|this| Shared::new(&self.0, ground, this))
    }

    fn terms(&self) -> Terms {
        Terms { limits: self.ranked(), ..Terms::default() }
    }

    fn declare(&self, shared: &Shared) {
        shared.set(&self.0);
    }

    fn is_met_by(&self, shared: &Shared) -> bool {
        shared.gates.iter().map(|gate| rank(&gate.opened_with)).eq(self.0.iter().map(rank))
    }
}
