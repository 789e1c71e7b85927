//! A limiter of any algorithm, with or without keys.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;
use core::time::Duration;

use rillgate_core::algorithm::{Mechanism, Sliding, WORDS};
use rillgate_core::limit::{Limit, Verb, reserve};
use rillgate_core::slot::{Alone, Place};
use rillgate_core::sync::{AtomicU64, Word};
use rillgate_core::{Clock, Grant, Options, Outcome, Policy, Rate, Status, table};

use super::algorithms::rillgate_core_algorithm;
use super::keys::{KeyEntry, Keys};
use super::{Refused, ask, status};
use crate::pointers::{self, Bad, Growing, Out, Pocket, Storage, need};
use crate::status::{given, rillgate_status};

/// One rate limit, applied to each key separately.
pub struct rillgate_core_limiter {
    word: Word,
    booked: Word,
    parameters: [u64; WORDS],
    ring: &'static [AtomicU64],
    keys: Option<&'static Keys>,
    act: Act,
}

/// A limiter's rate and options. The hosted options of the same names say more.
#[repr(C)]
#[allow(missing_docs)]
pub struct rillgate_core_limiter_options {
    pub size: usize,
    /// The address of one of the rillgate_core_ algorithms. It has no default.
    pub algorithm: Option<&'static rillgate_core_algorithm>,
    /// The rate is `count` in each `period`.
    pub count: u64,
    pub period: u64,
    pub burst: u64,
    pub queue: u64,
    pub warmup: u64,
    /// The cold factor, in thousandths.
    pub cold_factor_thousandths: u32,
    pub buckets: u32,
    pub start_empty: bool,
    pub has_queue: bool,
    /// How many keys are live at once, for a _keyed algorithm. Past that, some keys are refused early
    /// and none gets more than its limit.
    pub max_keys: usize,
    /// A random number, if strangers choose the keys.
    pub secret: u64,
}

// SAFETY: its size is first, and every field may be zero.
unsafe impl Growing for rillgate_core_limiter_options {}

/// What a decision needs in order to be settled.
#[repr(C)]
pub struct rillgate_core_receipt {
    opaque: [u64; 12],
}

// SAFETY: it is an array of `u64`, with a tag of its own.
unsafe impl Pocket for rillgate_core_receipt {
    type Value = (Target, Grant);
    const TAG: u64 = u64::from_le_bytes(*b"rgc.recp");
}

/// The answer to a call. The fields are those of a rillgate_decision.
#[repr(C)]
#[allow(missing_docs)]
pub struct rillgate_core_decision {
    pub allowed: bool,
    pub degraded: bool,
    pub limit: u64,
    pub remaining: u64,
    pub retry_after: u64,
    pub reset_after: u64,
    receipt: MaybeUninit<rillgate_core_receipt>,
}

/// Reads the time in nanoseconds.
pub type rillgate_core_now = Option<unsafe extern "C" fn() -> u64>;

/// A limiter, and one of its keys or none.
#[derive(Clone, Copy)]
pub(crate) struct Target(&'static rillgate_core_limiter, Option<KeyEntry>);

/// All that is compiled for each mechanism.
#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    Take(u64, u64),
    Decide(Verb, u64, u64),
    Refund(Grant, u64, &'a dyn Fn() -> u64),
}

pub(super) type Act = fn(Target, Request<'_>) -> Outcome;

pub(super) fn act<M: Mechanism>(Target(limiter, _): Target, request: Request<'_>) -> Outcome {
    serve::<M>(limiter, Alone { word: &limiter.word, rings: limiter.ring }, request)
}

pub(super) fn act_keyed<M: Mechanism>(target: Target, request: Request<'_>) -> Outcome {
    match target {
        Target(limiter, Some(entry)) => serve::<M>(limiter, entry, request),
        Target(_, None) => act::<M>(target, request),
    }
}

fn serve<M: Mechanism>(
    limiter: &rillgate_core_limiter,
    place: impl Place + Copy,
    request: Request<'_>,
) -> Outcome {
    let source = &M::from_words(|index| limiter.parameters.get(index).copied().unwrap_or(0));
    let limit = Limit { source, place, booked: Alone::bare(&limiter.booked) };
    match request {
        Request::Take(cost, now) => limit.run::<false>(&now, Verb::Take, cost),
        Request::Decide(verb, cost, now) => limit.run::<true>(&now, verb, cost),
        Request::Refund(grant, real, now) => {
            limit.give_back(&now, grant, real);
            Outcome::default()
        }
    }
}

impl Target {
    unsafe fn new(
        limiter: Option<&'static rillgate_core_limiter>,
        key: *const c_void,
        key_len: usize,
    ) -> Result<Self, Bad> {
        let limiter = need!(limiter);
        let Some(key) = pointers::key(key, key_len)? else { return Ok(Self(limiter, None)) };
        Ok(Self(limiter, Some(limiter.keys.ok_or(Bad("the algorithm takes no keys"))?.entry(key))))
    }

    fn run(self, verb: Verb, cost: u64, now: u64) -> Outcome {
        (self.0.act)(self, Request::Decide(verb, cost, now))
    }
}

fn decide(
    target: Result<Target, Bad>,
    (verb, cost, now): (Verb, u64, u64),
    decision: Out<'_, rillgate_core_decision>,
) -> rillgate_status {
    status(|| {
        let decision = need!(decision);
        let outcome = target.map(|target| target.run(verb, cost, now));
        let Outcome { allowed, degraded, is_taken, grant, status, .. } =
            outcome.unwrap_or_default();
        let Status { limit, remaining, retry_after, reset_after } = status;
        let mut receipt = MaybeUninit::uninit();
        Pocket::put(&mut receipt, target.ok().filter(|_| is_taken).map(|target| (target, grant)));
        decision.write(rillgate_core_decision {
            allowed,
            degraded,
            limit,
            remaining,
            retry_after,
            reset_after,
            receipt,
        });
        Ok(target.map(|_| ())?)
    })
}

#[inline(always)]
fn policy(
    it: &rillgate_core_limiter_options,
) -> Result<(&'static rillgate_core_algorithm, Policy), Refused> {
    let algorithm = it.algorithm;
    let algorithm = need!(algorithm);
    if algorithm.keys.is_some() != (it.max_keys > 0) {
        return Err(Refused::config(
            "max_keys and a _keyed algorithm go together: write both, or neither",
        ));
    }
    let options = Options {
        algorithm: Some(algorithm.algorithm),
        burst: given(it.burst),
        start_empty: it.start_empty,
        buckets: given(it.buckets),
        queue: given(it.queue).or(it.has_queue.then_some(0)),
        warmup: given(it.warmup).map(Duration::from_nanos),
        cold_factor_thousandths: given(it.cold_factor_thousandths),
    };
    let policy = Policy::new(Rate::new(it.count, Duration::from_nanos(it.period)), options);
    Ok((algorithm, policy.map_err(|error| Refused::config(error.summary()))?))
}

/// Makes a limiter in `storage`, which RILLGATE_CORE_LIMITER_SIZE sizes and which must then stay where
/// it is. Too little is RILLGATE_BAD_ARGUMENT. Its time starts at zero, and it needs no closing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_limiter_init(
    storage: *mut c_void,
    size: usize,
    options: *const rillgate_core_limiter_options,
    limiter: Option<&mut MaybeUninit<*mut rillgate_core_limiter>>,
) -> rillgate_status {
    status(|| {
        let handle = need!(limiter).write(core::ptr::null_mut());
        let (mut storage, options) = (Storage::new(storage, size)?, pointers::options(options)?);
        let (&rillgate_core_algorithm { parameters, act, keys, .. }, policy) = policy(&options)?;
        let (cells, _) = Sliding::cells(&policy);
        let keys = keys.map(|make| make(&mut storage, options.max_keys, options.secret, cells));
        let (keys, ring) = (keys.transpose()?, storage.fill(cells, AtomicU64::default)?);
        let (word, booked, parameters) = (Word::new(), Word::new(), parameters(&policy));
        let made =
            storage.place(rillgate_core_limiter { word, booked, parameters, ring, keys, act })?;
        *handle = core::ptr::from_ref(made).cast_mut();
        Ok(())
    })
}

/// Writes what is wrong with a limiter's options, or "", into a buffer of `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_limiter_explain(
    options: *const rillgate_core_limiter_options,
    buffer: *mut c_char,
    size: usize,
) {
    let checked = pointers::options(options).map_err(Refused::from).and_then(|it| policy(&it));
    pointers::copy_text(checked.err().map_or("", |Refused(_, text)| text), buffer, size);
}

/// Takes `cost` if it fits at the time `now`. A stale time never lets the limit be exceeded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_limiter_try_acquire(
    limiter: Option<&'static rillgate_core_limiter>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    now: u64,
) -> bool {
    ask(|| {
        let target = Target::new(limiter, key, key_len)?;
        Ok((target.0.act)(target, Request::Take(cost, now)).allowed)
    })
}

/// Takes `cost` if it fits, and says where the key stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_limiter_decide(
    limiter: Option<&'static rillgate_core_limiter>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    now: u64,
    decision: Option<&mut MaybeUninit<rillgate_core_decision>>,
) -> rillgate_status {
    decide(Target::new(limiter, key, key_len), (Verb::Take, cost, now), decision)
}

/// Says whether `cost` would fit, and takes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_limiter_peek(
    limiter: Option<&'static rillgate_core_limiter>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    now: u64,
    decision: Option<&mut MaybeUninit<rillgate_core_decision>>,
) -> rillgate_status {
    decide(Target::new(limiter, key, key_len), (Verb::Peek, cost, now), decision)
}

/// Takes `cost` whether or not it fits. `decision` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_limiter_charge(
    limiter: Option<&'static rillgate_core_limiter>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    now: u64,
    decision: Option<&mut MaybeUninit<rillgate_core_decision>>,
) -> rillgate_status {
    let unwanted = &mut MaybeUninit::uninit();
    let decision = decision.or(Some(unwanted));
    decide(Target::new(limiter, key, key_len), (Verb::Charge, cost, now), decision)
}

/// Books `cost`, and writes how long to wait before going. If that would be more than `max_wait`, it
/// books nothing and fails with RILLGATE_RATE_LIMITED. A window books only what fits now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_limiter_reserve(
    limiter: Option<&'static rillgate_core_limiter>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    now: u64,
    max_wait: u64,
    wait: Option<&mut MaybeUninit<u64>>,
) -> rillgate_status {
    super::answer(wait, || {
        let target = Target::new(limiter, key, key_len)?;
        let booked = reserve(&now, max_wait, |verb, now| target.run(verb, cost, now));
        booked.ok_or(Refused(crate::status::RILLGATE_RATE_LIMITED, "rate limited"))
    })
}

/// Corrects a call to its real cost, once. A refund must know of every decision before it, so this
/// reads the time for itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_decision_settle(
    decision: Option<&mut rillgate_core_decision>,
    real_cost: u64,
    now: rillgate_core_now,
) -> rillgate_status {
    status(|| {
        let now = need!(now);
        let clock = || now();
        let Some((target, grant)) = Pocket::take(&mut need!(decision).receipt) else {
            return Ok(());
        };
        let _ = match real_cost.checked_sub(grant.cost()) {
            Some(more) => target.run(Verb::Charge, more, clock.now()),
            None => (target.0.act)(target, Request::Refund(grant, real_cost, &clock)),
        };
        Ok(())
    })
}

/// Forgets what a key has used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_limiter_reset(
    limiter: Option<&'static rillgate_core_limiter>,
    key: *const c_void,
    key_len: usize,
) -> rillgate_status {
    status(|| {
        match Target::new(limiter, key, key_len)? {
            Target(_, Some(entry)) => entry.reset(),
            Target(limiter, None) => Alone::bare(&limiter.word).reset(),
        }
        Ok(())
    })
}

/// Forgets what every key has used.
#[unsafe(no_mangle)]
pub extern "C" fn rillgate_core_limiter_clear(
    limiter: Option<&rillgate_core_limiter>,
) -> rillgate_status {
    status(|| {
        let limiter = need!(limiter);
        Alone::bare(&limiter.word).reset();
        limiter.keys.into_iter().for_each(|keys| table::clear(&keys.table));
        Ok(())
    })
}
