//! The smallest limiter.

use core::mem::MaybeUninit;

use rillgate_core::TokenBucket;

use super::{Refused, status};
use crate::pointers::{Home, need};
use crate::status::{given, rillgate_status};

/// A token bucket with no keys, in the least flash and RAM. One that is all zeros refuses everything.
#[repr(C, align(16))]
pub struct rillgate_core_bucket {
    opaque: [u64; 8],
}

// SAFETY: it is all integers and a flag.
unsafe impl Home for rillgate_core_bucket {
    type Tenant = TokenBucket;
}

/// Makes a full bucket that gains `count` in each `period` and holds `burst`, or with 0 the count.
#[unsafe(no_mangle)]
pub extern "C" fn rillgate_core_bucket_init(
    bucket: Option<&mut MaybeUninit<rillgate_core_bucket>>,
    count: u64,
    period: u64,
    burst: u64,
) -> rillgate_status {
    status(|| {
        let made = TokenBucket::from_integers(count, period, given(burst).unwrap_or(count.max(1)));
        let made = made.ok_or(Refused::config("the rate or the burst is out of range"))?;
        Home::settle(need!(bucket), made);
        Ok(())
    })
}

/// Takes `cost` if it is in the bucket at the time `now`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_bucket_try_acquire(
    bucket: *mut rillgate_core_bucket,
    cost: u64,
    now: u64,
) -> bool {
    Home::tenant(bucket).is_ok_and(|bucket| bucket.try_acquire(now, cost))
}
