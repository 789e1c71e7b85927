//! A limiter's calls that return a decision, and settling one.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use rillgate::{Call, Decision, Share, StoreError};

use super::limiter::{call, is_remote, rillgate_limiter};
use super::redis::remotely;
use super::{answer, guard, nanoseconds};
use crate::pointers::{self, Bad, Out, Pocket, need};
use crate::status::rillgate_status;

/// The most limits in one rate, and in one call of rillgate_decide_all.
pub const RILLGATE_MAX_LIMITS: usize = 8;

const _: () = assert!(RILLGATE_MAX_LIMITS == rillgate::MAX_LIMITS);

/// Where a key stands against one limit. The fields are those of a rillgate_decision.
#[repr(C)]
#[allow(missing_docs)]
pub struct rillgate_standing {
    pub allowed: bool,
    pub limit: u64,
    pub remaining: u64,
    pub retry_after: u64,
    pub reset_after: u64,
}

/// What a decision needs in order to be settled.
#[repr(C)]
pub struct rillgate_receipt {
    opaque: [u64; 22],
}

// SAFETY: it is an array of `u64`, with a tag of its own.
unsafe impl Pocket for rillgate_receipt {
    type Value = Share<'static>;
    const TAG: u64 = u64::from_le_bytes(*b"rg.share");
}

/// The answer to a call, which describes its tightest limit. It needs no freeing.
#[repr(C)]
pub struct rillgate_decision {
    /// Whether the call may go.
    pub allowed: bool,
    /// Whether the table was full, so that the key may have been refused early, or Redis was not reached.
    pub degraded: bool,
    /// How many calls of cost 1 an idle key admits at once.
    pub limit: u64,
    /// How many would be admitted now.
    pub remaining: u64,
    /// The shortest wait after which the same call would be admitted, or RILLGATE_FOREVER.
    pub retry_after: u64,
    /// The wait until all that is used is free again.
    pub reset_after: u64,
    /// How long `acquire` waited, or how long a reservation must sleep before it goes.
    pub wait: u64,
    /// How many limits rillgate_decision_standing can describe. It is 0 once the decision is settled.
    pub limits: usize,
    /// The library's own.
    receipts: [MaybeUninit<rillgate_receipt>; RILLGATE_MAX_LIMITS],
}

impl rillgate_decision {
    /// Starts as a refusal, so that after an error nothing is allowed and nothing is settled.
    #[inline(always)]
    fn refuse(out: &mut MaybeUninit<Self>) -> &mut Self {
        let this = out.as_mut_ptr();
        // SAFETY: zeros are a value of each field before the receipts, which need none.
        unsafe {
            this.cast::<u8>().write_bytes(0, std::mem::offset_of!(Self, receipts));
            &mut *this
        }
    }

    #[inline(always)]
    fn record(&mut self, decision: &mut Decision<'static>) {
        (self.allowed, self.degraded) = (decision.allowed(), decision.degraded());
        (self.limit, self.remaining) = (decision.limit(), decision.remaining());
        self.retry_after = nanoseconds(decision.retry_after());
        self.reset_after = nanoseconds(decision.reset_after());
        self.wait = nanoseconds(Some(decision.wait()));
        decision.take_shares(|share| {
            Pocket::put(&mut self.receipts[self.limits], Some(share));
            self.limits += 1;
        });
    }
}

/// A limiter, a key and a cost.
#[repr(C)]
#[allow(missing_docs)]
pub struct rillgate_call {
    pub limiter: Option<&'static rillgate_limiter>,
    pub key: *const c_void,
    pub key_len: usize,
    pub cost: u64,
}

#[inline(always)]
fn decide(
    decision: Out<'_, rillgate_decision>,
    (call, is_remote): (Result<Call<'static>, Bad>, bool),
    verb: impl FnOnce(Call<'static>) -> Decision<'static>,
    twin: impl AsyncFnOnce(Call<'static>) -> Result<Decision<'static>, StoreError>,
) -> rillgate_status {
    guard(|| {
        let out = rillgate_decision::refuse(need!(decision));
        let call = call?;
        if is_remote {
            return remotely(async move || twin(call).await.map(|mut it| out.record(&mut it)));
        }
        out.record(&mut verb(call));
        Ok(())
    })
}

/// Takes `cost` if every limit has room, and says where the key stands. A refusal is RILLGATE_OK.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_limiter_decide(
    limiter: Option<&'static rillgate_limiter>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    decision: Option<&mut MaybeUninit<rillgate_decision>>,
) -> rillgate_status {
    decide(
        decision,
        (call(limiter, key, key_len, cost), is_remote(limiter)),
        Call::decide,
        Call::decide_async,
    )
}

/// Says whether `cost` would fit, and takes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_limiter_peek(
    limiter: Option<&'static rillgate_limiter>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    decision: Option<&mut MaybeUninit<rillgate_decision>>,
) -> rillgate_status {
    decide(
        decision,
        (call(limiter, key, key_len, cost), is_remote(limiter)),
        Call::peek,
        Call::peek_async,
    )
}

/// Takes `cost` whether or not it fits, which may leave a debt. `decision` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_limiter_charge(
    limiter: Option<&'static rillgate_limiter>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    decision: Option<&mut MaybeUninit<rillgate_decision>>,
) -> rillgate_status {
    let unwanted = &mut MaybeUninit::uninit();
    let call = (call(limiter, key, key_len, cost), is_remote(limiter));
    decide(decision.or(Some(unwanted)), call, Call::charge, Call::charge_async)
}

/// Books the first turn that is free, unless it is more than `max_wait` away. If the decision is
/// allowed, sleep for its `wait` and then go. Windows take no reservations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_limiter_reserve(
    limiter: Option<&'static rillgate_limiter>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    max_wait: u64,
    decision: Option<&mut MaybeUninit<rillgate_decision>>,
) -> rillgate_status {
    guard(|| {
        let out = rillgate_decision::refuse(need!(decision));
        out.record(&mut call(limiter, key, key_len, cost)?.reserve(super::timeout(max_wait))?);
        Ok(())
    })
}

/// Waits for its turn, in order of arrival, and takes `cost`. It fails with RILLGATE_RATE_LIMITED or
/// RILLGATE_COST_TOO_LARGE, and `decision` then has only a `retry_after`. `decision` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_limiter_acquire(
    limiter: Option<&'static rillgate_limiter>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    timeout: u64,
    decision: Option<&mut MaybeUninit<rillgate_decision>>,
) -> rillgate_status {
    guard(|| {
        let unwanted = &mut MaybeUninit::uninit();
        let out = rillgate_decision::refuse(decision.unwrap_or(unwanted));
        let acquired = call(limiter, key, key_len, cost)?.acquire(super::timeout(timeout));
        let mut decision =
            acquired.inspect_err(|it| out.retry_after = nanoseconds(it.retry_after()))?;
        out.record(&mut decision);
        Ok(())
    })
}

/// Decides several calls as one: all are charged, or none is. They may have RILLGATE_MAX_LIMITS
/// limits in all. Calls on the same limiter and key become one, of the sum of their costs. If any
/// is on Redis, they are taken one by one, and refunded if a later one refuses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_decide_all(
    calls: *const rillgate_call,
    count: usize,
    decision: Option<&mut MaybeUninit<rillgate_decision>>,
) -> rillgate_status {
    guard(|| {
        let out = rillgate_decision::refuse(need!(decision));
        let (mut checked, mut limits) = ([None; RILLGATE_MAX_LIMITS], 0);
        let calls = pointers::array(calls, count)?.unwrap_or_default();
        for (index, it) in calls.iter().enumerate() {
            let call = call(it.limiter, it.key, it.key_len, it.cost)?;
            limits += it.limiter.map_or(0, |limiter| limiter.limits);
            if limits > RILLGATE_MAX_LIMITS {
                return Err(Bad("the calls have more than 8 limits in all").into());
            }
            checked[index] = Some(call);
        }
        let checked = checked.into_iter().flatten();
        if calls.iter().any(|it| is_remote(it.limiter)) {
            out.record(&mut remotely(|| rillgate::decide_all_async(checked))?);
        } else {
            out.record(&mut rillgate::decide_all(checked));
        }
        Ok(())
    })
}

/// Describes one of a decision's limits, counting from 0 in the order written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_decision_standing(
    decision: Option<&rillgate_decision>,
    index: usize,
    standing: Option<&mut MaybeUninit<rillgate_standing>>,
) -> rillgate_status {
    answer(standing, || {
        let decision = need!(decision);
        let receipt = decision.receipts.get(index).filter(|_| index < decision.limits);
        let share = receipt.and_then(|it| Pocket::take(&mut std::ptr::read(it)));
        let it = share.ok_or(Bad("index is not below the decision's limits"))?.standing();
        let (retry_after, reset_after) = (nanoseconds(it.retry_after), nanoseconds(it.reset_after));
        let rillgate::Standing { allowed, limit, remaining, .. } = it;
        Ok(rillgate_standing { allowed, limit, remaining, retry_after, reset_after })
    })
}

/// Corrects a call to its real cost: charges the difference, or gives back what is still counted of
/// it. It does nothing to a decision that was refused, only peeked at, or already settled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_decision_settle(
    decision: Option<&mut rillgate_decision>,
    real_cost: u64,
) -> rillgate_status {
    guard(|| {
        let decision = need!(decision);
        let receipts = decision.receipts.iter_mut().take(std::mem::take(&mut decision.limits));
        receipts.filter_map(|it| Pocket::take(it)).for_each(|share| share.settle(real_cost));
        Ok(())
    })
}

/// Settles for nothing. To count only failures, decide first and refund on success.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_decision_refund(
    decision: Option<&mut rillgate_decision>,
) -> rillgate_status {
    rillgate_decision_settle(decision, 0)
}
